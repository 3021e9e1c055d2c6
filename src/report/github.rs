//! GitHub Actions: the step summary, annotations, and a log in which only podium gives commands.

use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::review::Review;
use super::{markdown, wording};
use crate::judge::Entry;
use crate::programs::Source;
use crate::support::environment::variable;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::output::{Output, remark, warn};
use crate::support::text::printable;

/// GitHub drops a step's whole summary if it is longer.
const MAX_SUMMARY_BYTES: u64 = 1 << 20;
const MAX_MESSAGE_LETTERS: usize = 4000;

/// The log of a workflow's step. The runner obeys commands that it finds there, so its reading of
/// them is paused while someone else's text may be printed.
pub struct Log {
    token: String,
    /// Standard output may be taken by JSON. The runner reads both streams.
    on_stderr: bool,
}

impl Log {
    /// `None` outside GitHub Actions.
    pub fn pause(on_stderr: bool, out: &mut Output) -> Result<Option<Self>> {
        if variable("GITHUB_ACTIONS").is_none_or(|value| value != "true") {
            return Ok(None);
        }
        // `RandomState` takes its keys from the system, so no program can foresee them.
        let [one, other] = [0, 1].map(|half| RandomState::new().hash_one(half));
        let log = Self {
            token: format!("{one:016x}{other:016x}"),
            on_stderr,
        };
        log.give(&format!("::stop-commands::{}", log.token), out)?;
        Ok(Some(log))
    }

    pub fn resume(self, annotations: &[String], out: &mut Output) -> Result<()> {
        self.give(&format!("::{}::", self.token), out)?;
        annotations.iter().try_for_each(|line| self.give(line, out))
    }

    fn give(&self, command: &str, out: &mut Output) -> Result<()> {
        match self.on_stderr {
            true => remark(command),
            false => out.line(command)?,
        }
        out.flush()
    }
}

/// Spoils both forms of command. The pause alone is not enough, because the runner reads standard
/// output and standard error in no fixed order. The spelling is JSON's, so JSON keeps its meaning.
pub fn defuse(text: &str) -> String {
    let defuse_line = |line: &str| match line.trim_start().starts_with("::") {
        true => line.replacen("::", "\\u003a:", 1),
        false => line.to_owned(),
    };
    String::from_iter(text.split_inclusive('\n').map(defuse_line)).replace("##[", "##\\u005b")
}

pub fn append_summary(reviews: &[Review]) {
    let Some(path) = variable("GITHUB_STEP_SUMMARY") else {
        return;
    };
    let summary = markdown::of_reviews(reviews);
    let appended = files::open_to_append(Path::new(&path)).and_then(|mut file| {
        let fits = file.metadata()?.len() + (summary.len() as u64) < MAX_SUMMARY_BYTES;
        let too_long = "podium's report is too long for a summary; the log has it.\n";
        write!(file, "\n{}", if fits { &summary } else { too_long })
    });
    if let Err(cause) = appended {
        warn(Error::unwritable(Path::new(&path), &cause));
    }
}

/// The annotations for `entry`. A program that was given has the `origin` it was read from.
pub fn annotations(
    review: &Review,
    entry: &Entry,
    origin: Option<(&Path, &Source)>,
) -> Vec<String> {
    let title = |what: &str| ("title", format!("{}: {what}", entry.name));
    let first = if let Some(shortfall) = review.shortfall(entry) {
        command("error", &[title("too slow")], &shortfall)
    } else if entry.is_accepted() {
        command(
            "notice",
            &[title(&review.report.problem)],
            &wording::outcome(entry),
        )
    } else {
        let mut properties = vec![title(&entry.verdict.to_string())];
        let place = origin.zip(entry.output.as_ref());
        if let Some((file, line)) = place.and_then(|(origin, output)| blamed_place(output, origin))
        {
            properties.extend([
                ("file", file.display().to_string()),
                ("line", line.to_string()),
            ]);
        }
        let level = if entry.verdict.is_judged() {
            "error"
        } else {
            "warning"
        };
        command(level, &properties, &wording::failure(entry))
    };
    let flags = entry
        .flags
        .iter()
        .map(|flag| command("warning", &[title(&flag.to_string())], flag.explanation()));
    [first].into_iter().chain(flags).collect()
}

/// The submitted file and line that a compiler or sanitizer blames.
fn blamed_line<'a>(output: &str, source: &'a Source) -> Option<(&'a PathBuf, u32)> {
    let from_error = output
        .lines()
        .skip_while(|line| !line.to_lowercase().contains("error"));
    from_error.flat_map(str::split_whitespace).find_map(|word| {
        // `main.c:12:5:` from most tools, `main.cu(12):` from nvcc.
        let mut parts = word.split([':', '(', ')']);
        let (named, line) = (Path::new(parts.next()?), parts.next()?.parse().ok()?);
        Some((
            source.files.keys().find(|file| named.ends_with(file))?,
            line,
        ))
    })
}

/// `blamed_line`, with the file's path in the repository.
fn blamed_place(output: &str, (path, source): (&Path, &Source)) -> Option<(PathBuf, u32)> {
    let (file, line) = blamed_line(output, source)?;
    let full = if path.is_dir() {
        path.join(file)
    } else {
        path.to_owned()
    };
    let full = Some(full)
        .filter(|full| full.ends_with(file))?
        .canonicalize()
        .ok()?;
    let root = variable("GITHUB_WORKSPACE").map_or(PathBuf::from("."), PathBuf::from);
    Some((
        full.strip_prefix(root.canonicalize().ok()?)
            .ok()?
            .to_owned(),
        line,
    ))
}

fn command(level: &str, properties: &[(&str, String)], message: &str) -> String {
    let escape = |text: &str| {
        let text = String::from_iter(defuse(&printable(text)).chars().take(MAX_MESSAGE_LETTERS));
        text.replace('%', "%25").replace('\n', "%0A")
    };
    let property = |(key, value): &(&str, String)| {
        format!(
            "{key}={}",
            escape(value).replace(':', "%3A").replace(',', "%2C")
        )
    };
    let properties = Vec::from_iter(properties.iter().map(property)).join(",");
    format!("::{level} {properties}::{}", escape(message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::feed_damaged;

    #[test]
    fn damaged_compiler_output_blames_no_file_but_a_submitted_one() {
        let source = Source {
            name: String::new(),
            files: [("lib/a.c".into(), Vec::new())].into(),
        };
        let seeds = [
            "note: b.h:1\n./lib/a.c:12:5: error: x",
            "lib/a.c(12): Error: \u{e9}",
        ];
        feed_damaged(&seeds, 1000, |bytes| {
            let output = String::from_utf8_lossy(bytes);
            let Some((file, line)) = blamed_line(&output, &source) else {
                return false;
            };
            assert!(file == Path::new("lib/a.c") && output.contains(&line.to_string()));
            true
        });
    }

    #[test]
    fn an_annotation_is_one_line_with_its_own_properties() {
        let line = command("error", &[("title", "a,file=b::c".into())], "100%\r\nnext");
        assert_eq!(line, "::error title=a%2Cfile=b%3A%3Ac::100%25\\x0d%0Anext");
    }

    #[test]
    fn defusing_spoils_commands_and_keeps_code_and_json() {
        let spoiled = defuse("std::sort\n \t::error::x\n a ###[group]");
        assert_eq!(
            spoiled,
            "std::sort\n \t\\u003a:error::x\n a ###\\u005bgroup]"
        );
        let value = serde_json::json!({ "output": "\n::a\\##[b" });
        let parsed: serde_json::Value =
            serde_json::from_str(&defuse(&format!("{value:#}"))).unwrap();
        assert_eq!(parsed, value);
    }
}
