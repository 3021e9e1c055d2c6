//! A problem as the site presents it.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::config::{Config, LeaderboardSpec};
use crate::programs::hand_in::HandIn;
use crate::programs::{starter_toolchains, statement, write_project};
use crate::support::error::Result;
use crate::support::files::Scratch;

pub struct ServedProblem {
    pub name: String,
    pub about: String,
    /// HTML.
    pub statement: String,
    pub toolchains: Vec<String>,
    pub leaderboard: LeaderboardSpec,
    /// A zip for each toolchain that has a starter.
    pub starters: Vec<(String, Vec<u8>)>,
}

impl ServedProblem {
    pub fn all(config: &Config) -> Result<Vec<Self>> {
        let names = config.served_problems()?;
        names
            .into_iter()
            .map(|name| Self::of(config, name))
            .collect()
    }

    fn of(config: &Config, name: &str) -> Result<Self> {
        let (_, spec) = config.problem(name)?;
        let statement = statement(config, name)?.unwrap_or_default();
        let toolchains = config.served_toolchains(name)?;
        // A student has no judge.toml that describes a course's own problem.
        let command = match spec.is_built_in() {
            true => format!("podium judge {name} ."),
            false => format!("podium submit {name} . --practice"),
        };
        let mut starters = Vec::new();
        let offered = starter_toolchains(config, spec);
        for &toolchain in toolchains.iter().filter(|name| offered.contains(name)) {
            let scratch = Scratch::new()?;
            let folder = scratch.path().join(format!("{name}-{toolchain}"));
            if write_project(config, name, toolchain, &folder, &command).is_ok() {
                let project = HandIn::read(config, &folder, &[])?.source;
                starters.push((toolchain.to_owned(), project.zipped()?));
            }
        }
        Ok(Self {
            name: name.to_owned(),
            about: spec.about.clone(),
            statement: as_html(&statement),
            toolchains: toolchains.into_iter().map(str::to_owned).collect(),
            starters,
            leaderboard: config.leaderboard(name)?,
        })
    }
}

/// HTML in `markdown` stays text, and its title is dropped because the page has one.
fn as_html(markdown: &str) -> String {
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::Heading {
            level: HeadingLevel::H1,
            ..
        }) => Event::Html("<h2>".into()),
        Event::End(TagEnd::Heading(HeadingLevel::H1)) => Event::Html("</h2>".into()),
        other => other,
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}
