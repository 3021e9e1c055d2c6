//! The programs that a course's problem names. Its generator and validator run outside the sandbox.

use std::fs;
use std::path::Path;
use std::time::Duration;

use rustix::fs::Access;

use super::contestant::Contestant;
use super::context::Judge;
use super::results::Verdict;
use super::runnable::Runnable;
use super::verify::Rejection;

use crate::programs::hand_in::HandIn;
use crate::programs::{Source, Tools};
use crate::runner::{self, Ending, Process};
use crate::support::error::{Context, Error, Result};
use crate::support::files::Scratch;
use crate::support::text::{self, printable};

/// A Kattis validator's two exit statuses. Any other means that it is broken.
const ACCEPTED: i32 = 42;
const WRONG_ANSWER: i32 = 43;
const NOTHING: &str = "/dev/null";
const SHOWN_LINES: usize = 12;
/// Programs whose arguments name the program to run, without their version numbers.
const INTERPRETERS: [&str; 22] = [
    "python", "pypy", "sh", "bash", "dash", "zsh", "perl", "ruby", "node", "deno", "java",
    "Rscript", "julia", "lua", "php", "awk", "gawk", "env", "nice", "timeout", "uv", "dotnet",
];

/// The program that the settings name at `keys`.
pub fn read(judge: &Judge, keys: &[&str], path: &Path) -> Result<Source> {
    let hand_in = HandIn::read(judge.config, &judge.config.resolve(path), &[]);
    let hand_in = hand_in.map_err(|error| judge.config.fault(keys, error))?;
    Ok(hand_in.source)
}

/// Turns a compile error into a fault at `keys` in the settings.
pub fn compiled(judge: &Judge, keys: &[&str], built: Contestant) -> Result<Contestant> {
    match &built.runnable {
        Err(failure) if failure.verdict.is_judged() => {
            let lines = [&failure.cause].into_iter().chain(&built.remarks);
            let lines = Vec::from_iter(lines.chain([&failure.output]).map(String::as_str));
            Err(judge.config.fault(keys, lines.join("\n").trim_end()))
        }
        _ => Ok(built),
    }
}

/// Like `compiled`, for a program without which nothing can be judged.
pub fn needed(judge: &Judge, keys: &[&str], built: Contestant) -> Result<Runnable> {
    let runnable = compiled(judge, keys, built)?.runnable;
    runnable.map_err(|failure| Error::failure(judge.config.fault(keys, failure.cause)))
}

/// A generator or a validator.
pub struct StaffTool {
    /// The program, or an interpreter with its script.
    command: Vec<String>,
    flags: Vec<String>,
    time_limit: Duration,
}

impl StaffTool {
    /// A word that names a file of the course becomes its full path, and a source or project is built.
    pub fn load(
        judge: &Judge,
        keys: &[&str],
        words: &[String],
        time_limit: Duration,
    ) -> Result<Self> {
        let resolve = |word: &String| match judge.config.resolve(word) {
            path if path.is_file() => path.to_string_lossy().into_owned(),
            _ => word.clone(),
        };
        let mut command = Vec::from_iter(words.iter().map(resolve));
        let (first, path) = (&words[0], judge.config.resolve(&words[0]));
        let mut flags = command.split_off(program_length(&command));
        if path.exists() && !runs_in_place(judge, &path) {
            let built = Contestant::build_alone(judge, &read(judge, keys, &path)?, None)?;
            if let Runnable::Program { program, .. } = needed(judge, keys, built)? {
                flags.splice(..0, command.drain(1..));
                command = program.command(&[], 1, 1);
            }
        } else if !path.is_file() && !Tools::default().add(first) {
            let cause =
                format!("`{first}` is neither a file of the course nor a program on the PATH");
            return Err(judge.config.fault(keys, cause));
        }
        Ok(Self {
            command,
            flags,
            time_limit,
        })
    }

    /// Runs it as a generator, which prints `input`.
    pub fn generate(&self, words: &[String], seed: u64, input: &Path) -> Result<()> {
        let command = [
            &self.command,
            &self.flags,
            words,
            &["--seed".to_owned(), seed.to_string()],
        ]
        .concat();
        match self.run(&command, Path::new(NOTHING), input)? {
            (Ending::Exited(0), _) => Ok(()),
            (_, how) => Err(Error::input(format_args!("the generator {how}"))),
        }
    }

    /// Runs it as a validator. The outer error is the judge's own failure.
    pub fn validate(
        &self,
        input: Option<&Path>,
        expected: &[u8],
        result: &[u8],
    ) -> Result<Result<(), Rejection>> {
        let (scratch, nothing) = (Scratch::new()?, Path::new(NOTHING));
        let [answer, output, feedback] =
            ["answer", "output", "feedback/"].map(|name| scratch.path().join(name));
        fs::write(&answer, expected)
            .and_then(|()| fs::write(&output, result))
            .and_then(|()| fs::create_dir(&feedback))
            .cannot("prepare the validator's files")?;
        let files = [input.unwrap_or(nothing), &answer, &feedback]
            .map(|path| path.to_string_lossy().into_owned());
        let command = [&self.command[..], &files, &self.flags].concat();
        match self.run(&command, &output, nothing)? {
            (Ending::Exited(ACCEPTED), _) => Ok(Ok(())),
            (Ending::Exited(WRONG_ANSWER), _) => {
                let read = |name| {
                    fs::read(feedback.join(name))
                        .ok()
                        .filter(|bytes| !bytes.is_empty())
                };
                let message = read("teammessage.txt").or_else(|| read("judgemessage.txt"));
                let message = message.map_or("the validator rejects its answer".into(), |bytes| {
                    printable(text::decode(&bytes).trim())
                });
                Ok(Err(Rejection::new(Verdict::WrongAnswer, message)))
            }
            (_, how) => Err(Error::failure(format_args!(
                "the validator must exit with 42 or 43, but it {how}"
            ))),
        }
    }

    /// Returns how the command ended, and that in words with what it printed on standard error.
    fn run(&self, command: &[String], stdin: &Path, stdout: &Path) -> Result<(Ending, String)> {
        let redirect = [
            "/bin/sh",
            "-c",
            r#"in=$1 out=$2; shift 2; exec "$@" <"$in" >"$out""#,
            "podium",
        ]
        .map(String::from);
        let files = [stdin, stdout].map(|path| path.to_string_lossy().into_owned());
        let process = Process::trusted([&redirect[..], &files, command].concat(), self.time_limit);
        let run = runner::run(&process)?;
        let how = format!(
            "{}\n{}",
            run.ending.describe(&process),
            run.stderr.shown(SHOWN_LINES)
        );
        Ok((run.ending, how))
    }
}

/// How many of a command's words name the program: one, or all up to an interpreter's script. The
/// course's files have absolute paths here.
fn program_length(command: &[String]) -> usize {
    let is_interpreter = |word: &str| {
        let name = word.rsplit('/').next().unwrap_or_default();
        INTERPRETERS
            .contains(&name.trim_end_matches(|letter: char| letter.is_numeric() || letter == '.'))
    };
    if !is_interpreter(&command[0]) {
        // An installed program that is given a file first is taken for an interpreter too.
        let is_installed = !command[0].contains('/');
        return 1 + usize::from(
            is_installed && command.get(1).is_some_and(|word| word.starts_with('/')),
        );
    }
    let names_script = |&index: &usize| {
        let (before, word) = (command[index - 1].as_str(), &command[index]);
        let is_file = word.starts_with('/') && !is_interpreter(word);
        ["-m", "-c"].contains(&before) || (is_file && !["-cp", "-classpath"].contains(&before))
    };
    // Without a file, as in `java Check --strict`, the flags start at the first long one.
    let script_end = (1..command.len()).find(names_script).map(|index| index + 1);
    let first_flag = || command.iter().position(|word| word.starts_with("--"));
    script_end.or_else(first_flag).unwrap_or(command.len())
}

/// A script runs where it lies, so that it finds the files beside it. One that needs converting, as
/// from Windows line endings, runs from a copy.
fn runs_in_place(judge: &Judge, path: &Path) -> bool {
    let is_as_saved = |HandIn { source, .. }| {
        let read = source.executable().map(|name| &source.files[name]);
        read.is_some() && read == fs::read(path).ok().as_ref()
    };
    path.is_file()
        && rustix::fs::access(path, Access::EXEC_OK).is_ok()
        && HandIn::read(judge.config, path, &[]).is_ok_and(is_as_saved)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_start_after_the_program_or_its_script() {
        for line in [
            "/course/check |",
            "/course/check | --table /course/table.txt",
            "/course/check | /course/table.txt float_tolerance 1e-6",
            "check | --table /course/table.txt",
            "mono /course/check.exe | strict",
            "python3 /course/check.py |",
            "/usr/bin/python3.12 -u /course/check.py | --table /course/table.txt",
            "python3 -m checker | --table /course/table.txt",
            "env A=1 /usr/bin/python3 /course/check.py | strict",
            "awk -f /course/check.awk | strict",
            "java -cp /course/check.jar Check | --strict",
        ] {
            let mut words = Vec::from_iter(line.split(' ').map(String::from));
            let expected = words.iter().position(|word| word == "|").unwrap();
            words.remove(expected);
            assert_eq!(program_length(&words), expected, "{line}");
        }
    }
}
