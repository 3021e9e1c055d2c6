//! Merges a course's judge.toml into the defaults, and records each key's line for error messages.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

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

#[derive(Debug, Default)]
pub struct Origin {
    pub file: PathBuf,
    pub folder: Option<PathBuf>,
    lines: BTreeMap<Vec<String>, usize>,
}

impl Origin {
    pub fn line_of(&self, keys: &[&str]) -> Option<usize> {
        self.lines
            .get(&Vec::from_iter(keys.iter().map(ToString::to_string)))
            .copied()
    }

    pub fn fault(&self, keys: &[&str], cause: impl Display) -> Error {
        let cause = format!("{}: {cause}", keys.join("."));
        match (1..=keys.len())
            .rev()
            .find_map(|depth| self.line_of(&keys[..depth]))
        {
            Some(line) => Error::at_line(&self.file, line, cause),
            None => Error::input(cause),
        }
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
        lines: BTreeMap::new(),
    };
    Ok((parse(&text, &mut origin)?, origin))
}

fn parse<T: DeserializeOwned>(text: &str, origin: &mut Origin) -> Result<T> {
    let file = origin.file.clone();
    // The defaults are valid, so every error is in the course's file.
    let located = |error: toml::de::Error| {
        let line = line_at(text, error.span().map_or(0, |span| span.start));
        Error::at_line(&file, line, in_toml_terms(error.message()))
    };
    let mut merged = DeTable::parse(DEFAULTS).cannot("read the default judge.toml")?;
    let course = DeTable::parse(text).map_err(located)?.into_inner();
    let newlines: Vec<usize> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let course = normalise(course, &[], &newlines, origin)?;
    super::later_toolchains::give_way(merged.get_mut(), &course);
    overlay(merged.get_mut(), course, false);
    inherit(merged.get_mut(), origin)?;
    T::deserialize(Deserializer::from(merged)).map_err(located)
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
        // A staff variant may be called `gpu` or `baseline`, and its value is a path.
        let is_variant = matches!(&path[..], [_, _, table, _] if table == "variants");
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
            other if KEYWORD_KEYS.contains(&key.get_ref().as_ref()) && !is_variant => lower(other),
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
