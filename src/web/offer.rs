//! A problem as the site presents it.

use std::io::{Cursor, Write};

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use zip::write::SimpleFileOptions;

use crate::config::Config;
use crate::problems;
use crate::programs::{Source, statement, write_project};
use crate::support::error::{Context, Result};
use crate::support::files::Scratch;

pub struct Offer {
    pub name: String,
    pub about: String,
    /// HTML.
    pub statement: String,
    pub toolchains: Vec<String>,
    /// A zip for each toolchain that has a starter.
    pub starters: Vec<(String, Vec<u8>)>,
}

impl Offer {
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
        let command = match problems::find(name) {
            Some(_) => format!("podium judge {name} ."),
            None => format!("podium submit {name} . --practice"),
        };
        let mut starters = Vec::new();
        for &toolchain in &toolchains {
            let scratch = Scratch::new()?;
            let folder = scratch.path().join(format!("{name}-{toolchain}"));
            if write_project(config, name, toolchain, &folder, &command).is_ok() {
                let project = Source::read(&folder, &[])?;
                starters.push((toolchain.to_owned(), zipped(&project)?));
            }
        }
        Ok(Self {
            name: name.to_owned(),
            about: spec.summary(name).to_owned(),
            statement: as_html(&statement),
            toolchains: toolchains.into_iter().map(str::to_owned).collect(),
            starters,
        })
    }
}

/// HTML in `markdown` stays text, and its title gives way to the page's.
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

/// The files in a folder with the source's name.
pub fn zipped(source: &Source) -> Result<Vec<u8>> {
    let pack = || -> zip::result::ZipResult<Vec<u8>> {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let folder = source
            .name
            .replace(|letter: char| !letter.is_alphanumeric(), "-");
        for (path, bytes) in &source.files {
            zip.start_file(
                format!("{folder}/{}", path.display()),
                SimpleFileOptions::default(),
            )?;
            zip.write_all(bytes)?;
        }
        Ok(zip.finish()?.into_inner())
    };
    pack().cannot("make a zip")
}
