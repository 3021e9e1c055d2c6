//! A new problem's folder, and the lines of judge.toml that name it.

use std::fs;
use std::path::Path;

use crate::config::{Config, is_plain_name};
use crate::programs::write_new_files;
use crate::support::embedded::reference_folder;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::text::{self, quote};

/// Writes a working problem into the folder `name` beside `settings`, and adds it to that file.
pub fn write_problem(settings: &Path, name: &str) -> Result<()> {
    let config = match settings.exists() {
        true => Config::load(Some(settings))?,
        false => Config::defaults()?,
    };
    if name == "all" || !is_plain_name(name) {
        return Err(Error::input(format_args!(
            "{} cannot be a problem's name: use letters, digits, `-`, `_` and `.`, and not `all`",
            quote(name)
        )));
    } else if config.problem(name).is_ok() {
        return Err(Error::input(format_args!(
            "there is a problem `{name}` already"
        )));
    }
    let old = fs::read(settings).unwrap_or_default();
    let key = match name
        .chars()
        .all(|letter| letter.is_ascii() && letter != '.')
    {
        true => name.to_owned(),
        false => format!("\"{name}\""),
    };
    let gap = if old.is_empty() { "" } else { "\n" };
    let lines = format!("{gap}[problems.{key}]\nfrom = \"{name}\"\n");
    let is_plain = !text::is_utf16(&old) && (name.is_ascii() || str::from_utf8(&old).is_ok());
    let joined = format!(
        "{}\n{lines}",
        text::with_plain_line_ends(&text::decode(&old))
    );
    if !is_plain || toml::de::DeTable::parse(&joined).is_err() {
        let cause = "podium cannot add a section to this file; save it as UTF-8, with a `[problems.NAME]` heading for each problem";
        return Err(Error::in_file(settings, cause));
    }
    let template = reference_folder("problem").into_iter();
    let files = template.map(|(path, text)| (path, text.replace("{problem}", name).into()));
    write_new_files(&files.collect(), &settings.with_file_name(name))?;
    files::append_lines(settings, lines.as_bytes())
}
