//! The files that `podium judge --report FORMAT=FILE` saves.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::ValueEnum;

use super::html::feedback;
use super::review::Review;
use super::{gradescope, junit, markdown};
use crate::config::{Config, FILE_NAME};
use crate::judge::Report;
use crate::support::error::{Error, Result};
use crate::support::files;

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Junit,
    Markdown,
    Gradescope,
    Html,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub format: Format,
    pub path: PathBuf,
}

impl FromStr for Request {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (format, path) = text.split_once('=').unwrap_or_default();
        match Format::from_str(format, true) {
            Ok(format) if !path.is_empty() => Ok(Self {
                format,
                path: path.into(),
            }),
            _ => Err(
                "expected junit, markdown, gradescope or html, then = and a file, as in junit=report.xml",
            ),
        }
    }
}

impl Request {
    /// Fails before the judging rather than after it.
    pub fn prepare(&self, config: &Config, programs: &[PathBuf]) -> Result<()> {
        if self.format == Format::Gradescope && programs.len() != 1 {
            return Err(Error::input(
                "a gradescope report is about one program; give exactly one",
            ));
        }
        check_destination(&self.path, config, programs)?;
        let folder = self.path.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(folder).map_err(|cause| Error::unwritable(&self.path, &cause))
    }

    /// `rubric_reports` are those of the rubric's suites that `reviews` lack.
    pub fn save(
        &self,
        reviews: &[Review],
        rubric_reports: &[Report],
        config: &Config,
    ) -> Result<()> {
        let text = match self.format {
            Format::Junit => junit::of_reviews(reviews),
            Format::Markdown => markdown::of_reviews(reviews),
            Format::Html => feedback::page(reviews),
            Format::Gradescope => {
                let results = |review| {
                    format!(
                        "{:#}\n",
                        gradescope::autograde(review, rubric_reports, config)
                    )
                };
                reviews.iter().map(results).collect()
            }
        };
        files::write(&self.path, |file| file.write_all(text.as_bytes()))
    }
}

/// Refuses a destination that is a folder, one of `inputs`, or a file that the course depends on.
pub fn check_destination(path: &Path, config: &Config, inputs: &[PathBuf]) -> Result<()> {
    let Ok(real) = path.canonicalize() else {
        return Ok(());
    };
    let own = [
        config.resolve(FILE_NAME),
        config.file().unwrap_or_default(),
        config.resolve(&config.course.store),
    ];
    let mut kept = own
        .into_iter()
        .chain(config.secret_file())
        .chain(inputs.iter().cloned());
    if real.is_dir() {
        Err(Error::in_file(
            path,
            "this is a folder; name a file to write",
        ))
    } else if kept.any(|kept| kept.canonicalize().is_ok_and(|kept| kept == real)) {
        Err(Error::in_file(
            path,
            "podium reads this file; write to another",
        ))
    } else {
        Ok(())
    }
}
