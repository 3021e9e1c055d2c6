//! Merges a course's judge.toml and its problem.toml files into the defaults, and records each key's
//! file and line for error messages.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::{PROBLEM_FILE, Problem, edit_paths};
use crate::support::error::{Context, Error, Result};
use crate::support::text::{self, line_at};

const DEFAULTS: &str = include_str!("../../judge.toml");
const MAX_BYTES: u64 = 4 << 20;
/// The values of these keys are names or keywords, so their letter case is ignored.
const KEYWORD_KEYS: [&str; 13] = [
    "generator_prints",
    "start",
    "against",
    "baseline",
    "cases",
    "checks",
    "clock",
    "counts",
    "fields",
    "gpu",
    "kind",
    "like",
    "suite",
];
/// The keys of a case that change only how it is scored.
const SCORING_KEYS: [&str; 3] = ["group", "grow", "grow_power"];
/// The only table whose keys are case-sensitive.
const ENVIRONMENT: &str = "env";
/// The number of keys in `problems.NAME`.
const PROBLEM_DEPTH: usize = 2;

#[derive(Debug, Default)]
pub struct Origin {
    pub file: PathBuf,
    pub folder: Option<PathBuf>,
    /// All that the course sets. `None` if a `toml::Table` cannot hold one of its numbers.
    pub written: Option<toml::Table>,
    lines: BTreeMap<Vec<String>, usize>,
    /// Each problem.toml, with its keys as they would be in judge.toml.
    included: Vec<Origin>,
}

impl Origin {
    pub fn line_of(&self, keys: &[&str]) -> Option<usize> {
        let mut included = self.included.iter();
        (self.own_line(keys)).or_else(|| included.find_map(|other| other.own_line(keys)))
    }

    fn own_line(&self, keys: &[&str]) -> Option<usize> {
        let keys = Vec::from_iter(keys.iter().map(ToString::to_string));
        self.lines.get(&keys).copied()
    }

    pub fn fault(&self, keys: &[&str], cause: impl Display) -> Error {
        let at = |file: &Path, line, keys: &[&str]| match keys {
            [] => Error::at_line(file, line, &cause),
            _ => Error::at_line(file, line, format_args!("{}: {cause}", keys.join("."))),
        };
        let at_depth = |depth: usize| {
            let own = self.own_line(&keys[..depth]);
            let included = self.included.iter().find_map(|other| {
                let line = other.own_line(&keys[..depth])?;
                Some(at(&other.file, line, &keys[PROBLEM_DEPTH..]))
            });
            // judge.toml overrides a problem's keys, but the problem as a whole is in its folder.
            match own.map(|line| at(&self.file, line, keys)) {
                Some(own) if depth != PROBLEM_DEPTH => Some(own),
                own => included.or(own),
            }
        };
        ((1..=keys.len()).rev().find_map(at_depth))
            .unwrap_or_else(|| Error::input(format_args!("{}: {cause}", keys.join("."))))
    }
}

pub fn read<T: DeserializeOwned>(file: Option<&Path>) -> Result<(T, Origin)> {
    let text = file.map(read_text).transpose()?.unwrap_or_default();
    let folder = file.map(|file| {
        std::path::absolute(file).and_then(|file| file.parent().unwrap_or(&file).canonicalize())
    });
    let mut origin = Origin {
        file: file.unwrap_or(Path::new("judge.toml")).to_owned(),
        folder: folder.transpose().cannot("find the folder of judge.toml")?,
        ..Origin::default()
    };
    Ok((parse(&text, &mut origin)?, origin))
}

fn parse<T: DeserializeOwned>(text: &str, origin: &mut Origin) -> Result<T> {
    let course = parse_layer(text, &[], origin)?;
    let folders = read_problem_folders(&course, origin)?.to_string();
    let mut written = DeTable::parse(&folders).cannot("merge the problems' folders")?;
    overlay(written.get_mut(), course, false);
    origin.written = Deserialize::deserialize(Deserializer::from(written.clone())).ok();
    let mut merged = DeTable::parse(DEFAULTS).cannot("read the default judge.toml")?;
    super::later_toolchains::give_way(merged.get_mut(), written.get_ref());
    overlay(merged.get_mut(), written.into_inner(), false);
    inherit(merged.get_mut(), origin)?;
    // The defaults and each problem.toml are valid, so every error is in the course's file.
    T::deserialize(Deserializer::from(merged)).map_err(|error| located(&error, text, origin))
}

/// The keys in `text`, which belong below the keys in `path`.
fn parse_layer<'a>(text: &'a str, path: &[String], origin: &mut Origin) -> Result<DeTable<'a>> {
    let table = DeTable::parse(text).map_err(|error| located(&error, text, origin))?;
    let newlines: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    normalise(table.into_inner(), path, &newlines, origin)
}

fn located(error: &toml::de::Error, text: &str, origin: &Origin) -> Error {
    let line = line_at(text, error.span().map_or(0, |span| span.start));
    Error::at_line(&origin.file, line, in_toml_terms(error.message()))
}

/// The problems that `course` names with `from`, as if they were written in judge.toml.
fn read_problem_folders(course: &DeTable, origin: &mut Origin) -> Result<toml::Table> {
    let listed = course.get("problems");
    let listed = listed.and_then(|problems| problems.get_ref().as_table());
    let mut problems = toml::Table::new();
    for (name, keys) in listed.into_iter().flatten() {
        let (name, from) = (name.get_ref(), keys.get_ref().get("from"));
        if let Some(from) = from.and_then(|from| from.get_ref().as_str()) {
            let keys = read_problem_folder(name, Path::new(from), origin)?;
            problems.insert(name.to_string(), keys.into());
        }
    }
    Ok(toml::Table::from_iter([(
        "problems".to_owned(),
        problems.into(),
    )]))
}

fn read_problem_folder(name: &str, from: &Path, course: &mut Origin) -> Result<toml::Table> {
    let from = from.strip_prefix(".").unwrap_or(from);
    let folder = course.file.with_file_name("").join(from);
    let file = folder.join(PROBLEM_FILE);
    if !file.is_file() {
        let cause = format!("there is no file {}", file.display());
        return Err(course.fault(&["problems", name, "from"], cause));
    }
    let (text, path) = (read_text(&file)?, ["problems", name].map(String::from));
    let mut own = Origin {
        file,
        lines: BTreeMap::from([(path.to_vec(), 1)]),
        ..Origin::default()
    };
    let keys = Spanned::new(0..0, parse_layer(&text, &path, &mut own)?);
    for (key, cause) in [
        ("from", "`from` belongs in the course's judge.toml"),
        (
            "problems",
            "this file holds the keys of `[problems.NAME]` without that heading; write `[cases]` for `[problems.NAME.cases]`",
        ),
    ] {
        if let Some(line) = own.line_of(&["problems", name, key]) {
            return Err(Error::at_line(&own.file, line, cause));
        }
    }
    let mut keys = Problem::deserialize(Deserializer::from(keys.clone()))
        .and_then(|_| toml::Table::deserialize(Deserializer::from(keys)))
        .map_err(|error| located(&error, &text, &own))?;
    edit_paths(&mut keys, &mut |mention, path| {
        if mention.is_path(&folder.join(&path)) {
            *path = from.join(&path).to_string_lossy().into_owned();
        }
        Ok(())
    })?;
    course.included.push(own);
    Ok(keys)
}

/// A file that is UTF-8 except for a few bytes is decoded in some other encoding. That is harmless
/// in comments, but it would garble a name in a key or value, so such a file is refused.
fn read_text(file: &Path) -> Result<String> {
    let bytes = text::read_bytes(file, MAX_BYTES)?;
    let text = text::with_plain_line_ends(&text::decode_file(file, &bytes)?);
    let has_accents = |table: toml::Table| !table.to_string().is_ascii();
    if let Err(invalid) = str::from_utf8(&bytes)
        && !text::is_utf16(&bytes)
        && bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii())
        && text.parse().is_ok_and(has_accents)
    {
        let line = line_at(&String::from_utf8_lossy(&bytes), invalid.valid_up_to());
        let cause = "this line is not UTF-8, but other parts of the file are; save it all as UTF-8";
        return Err(Error::at_line(file, line, cause));
    }
    Ok(text)
}

/// Replaces the Rust types in serde's messages with words that the author of a judge.toml knows.
fn in_toml_terms(message: &str) -> String {
    let message = message
        .replace("unknown field", "unknown key")
        .replace("missing field", "missing key");
    let Some((found, wanted)) = message.rsplit_once(", expected ") else {
        return message;
    };
    let wanted = match wanted {
        "f64" => "a number",
        "u16" => "a whole number from 0 to 65535",
        "a nonzero u16" => "a whole number from 1 to 65535",
        "u32" | "u64" | "usize" => "a whole number, 0 or more",
        "a nonzero u32" | "a nonzero usize" => "a whole number, 1 or more",
        "a boolean" => "true or false",
        "a string" | "path string" => "text in quotes",
        "a sequence" => "a list in [ ]",
        _ if wanted == "a map" || wanted.starts_with("struct ") => "a table of keys",
        other => other,
    };
    format!("{found}, expected {wanted}")
}

/// Puts keys and keywords in lower case, and notes each key's line.
fn normalise<'a>(
    table: DeTable<'a>,
    path: &[String],
    newlines: &[usize],
    origin: &mut Origin,
) -> Result<DeTable<'a>> {
    let mut normal = DeTable::new();
    for (mut key, mut value) in table {
        if path.last().is_none_or(|parent| parent != ENVIRONMENT) {
            *key.get_mut() = key.get_ref().to_lowercase().into();
        }
        let path = [path, &[key.get_ref().to_string()]].concat();
        let line = 1 + newlines.partition_point(|&newline| newline < key.span().start);
        let earlier = origin.lines.insert(path.clone(), line);
        // A staff variant or a toolchain may be called `gpu`, and the value here is a path or a target.
        let is_path = matches!(&path[..], [_, _, table, _] if ["variants", "starter", "targets"].contains(&&**table));
        match value.get_mut() {
            DeValue::Table(inner) => {
                *inner = normalise(std::mem::take(inner), &path, newlines, origin)?
            }
            _ if earlier.is_some() => {
                let line = line.max(earlier.unwrap_or(line));
                return Err(Error::at_line(
                    &origin.file,
                    line,
                    format_args!("`{key}` is set twice"),
                ));
            }
            other if KEYWORD_KEYS.contains(&key.get_ref().as_ref()) && !is_path => lower(other),
            _ => {}
        }
        overlay(&mut normal, DeTable::from_iter([(key, value)]), false);
    }
    Ok(normal)
}

fn lower(value: &mut DeValue) {
    match value {
        DeValue::String(word) => *word = word.to_lowercase().into(),
        DeValue::Array(items) => items.iter_mut().for_each(|item| lower(item.get_mut())),
        _ => {}
    }
}

/// Merges tables key by key. A case is replaced as a whole, because its keys depend on each other,
/// unless only `SCORING_KEYS` are given for it.
fn overlay<'a>(under: &mut DeTable<'a>, over: DeTable<'a>, whole_entries: bool) {
    for (key, value) in over {
        let (span, holds_cases) = (value.span(), key.get_ref() == "cases");
        match (
            under.get_mut(&key).map(Spanned::get_mut),
            value.into_inner(),
        ) {
            (Some(DeValue::Table(old)), DeValue::Table(new))
                if !whole_entries
                    || new
                        .keys()
                        .all(|key| SCORING_KEYS.contains(&&**key.get_ref())) =>
            {
                overlay(old, new, holds_cases)
            }
            (_, value) => drop(under.insert(key, Spanned::new(span, value))),
        }
    }
}

/// A toolchain with `like = "other"` inherits from `other` every key that it does not set itself.
fn inherit(root: &mut DeTable, origin: &Origin) -> Result<()> {
    let Some(DeValue::Table(toolchains)) = root.get_mut("toolchains").map(Spanned::get_mut) else {
        return Ok(());
    };
    let written = toolchains.clone();
    for (name, toolchain) in toolchains.iter_mut() {
        let DeValue::Table(own) = toolchain.get_mut() else {
            continue;
        };
        let mut ancestors = 0;
        while let Some(like) = own.remove("like") {
            ancestors += 1;
            let parent = like
                .get_ref()
                .as_str()
                .and_then(|parent| written.get(parent)?.get_ref().as_table());
            let mut combined = parent
                .filter(|_| ancestors <= written.len())
                .cloned()
                .ok_or_else(|| {
                    origin.fault(
                        &["toolchains", name.get_ref(), "like"],
                        "expected the name of another toolchain",
                    )
                })?;
            // `detect` is not inherited, or both toolchains would match the same submissions.
            combined.remove("detect");
            overlay(&mut combined, std::mem::take(own), false);
            *own = combined;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::config::Config;
    use crate::testing::{feed_damaged_files, seeded};

    const COURSE: &str = r#"
        clock = "reported" # by their own word
        limits = { time_limit = 2.5, memory_mb = 512 }
        course = { title = "PAR", time_zone = "UTC" }
        teams = { red = ["a", "b"], blue = ["c"] }
        slurm = { nodes = 2, options = "--account='a b'" }
        serve = { problems = ["mine"], toolchains = ["c", "own"] }
        toolchains.own = { like = "c", run = "{program} {args}", env.A = "1" }
        [problems.mine]
        reference = "a.c"
        fields = ["integer", { relative = 1e-4 }]
        cases.a = { args = "1", kind = "check" }
        suites.quick = { cases = ["a"], budget = 1 }
        [grading.storms]
        deadline = 2027-03-01T18:00:00
        late = { percent_per_day = 12.5, max_days = 3 }
        speed = { against = "tuned", curve = { from = 1, to = 8, points = 40 } }
        toolchains.own = { correctness.full = 5, speed.thresholds = [[2, 10], [4, 20]] }
        students.a = { deadline = "2027-03-09", points = 1, reason = "ill" }
    "#;

    #[test]
    fn a_damaged_course_is_usable_or_refused_with_a_line() {
        feed_damaged_files(&[COURSE], 2000, |path| {
            let config = Config::load(Some(path))?;
            for problem in config.served_problems()?.into_iter().chain(["storms"]) {
                let suites = config.problem(problem)?.1.suites();
                for toolchain in config.served_toolchains(problem)? {
                    let wanted = config.rubric(problem, Some(toolchain)).suites();
                    assert!(wanted.iter().all(|suite| suites.contains_key(suite)));
                }
                if let Some(due) = config.grading(problem).deadline {
                    assert!(
                        config
                            .course
                            .local_time(config.course.instant(due))
                            .contains(':')
                    );
                }
            }
            Ok(())
        });
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn a_damaged_file_is_read_or_refused_with_a_line(at in any::<prop::sample::Index>(), damage in "[ -~\n]{0,3}") {
            let mut letters: Vec<char> = DEFAULTS.chars().collect();
            let at = at.index(letters.len());
            letters.splice(at..=at, damage.chars());
            if let Err(error) = parse::<Config>(&String::from_iter(letters), &mut Origin::default()) {
                let message = error.to_string();
                prop_assert!(message.split(':').nth(1).unwrap().parse::<usize>().is_ok(), "{message}");
            }
        }
    }
}
