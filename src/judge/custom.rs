//! A course's own problem: a reference program, a generator and a rule, all named in judge.toml.

use std::fs;
use std::path::Path;

use rustix::fs::Access;

use super::attempt::answer_of;
use super::cases::Case;
use super::inputs::Inputs;
use super::launch::Workers;
use super::problem::Problem;
use super::rank::REFERENCE;
use super::verify::{Rejection, verify};
use super::{Contestant, Judge, Verdict};
use crate::config::{CaseSpec, Limits, ProblemSpec, Words};
use crate::problems::{AnswerKey, Argument, Rule, Token, Tolerance, Variant};
use crate::programs::{Source, Tools};
use crate::runner::{self, Ending, Process, Run};
use crate::support::content_hash::ContentHash;
use crate::support::error::{Context, Error, Result};
use crate::support::files::Scratch;
use crate::support::text::printable;

/// In a generated case's `args`, stands for the file that holds the generator's output.
const INPUT_PLACEHOLDER: &str = "{input}";
const INPUT_NAME: &str = "input.txt";
/// A Kattis validator's two exit statuses. Any other means that it is broken.
const ACCEPTED: i32 = 42;
const WRONG_ANSWER: i32 = 43;

pub struct CustomProblem<'a> {
    judge: &'a Judge<'a>,
    spec: &'a ProblemSpec,
    reference: Contestant,
    generator: Vec<String>,
    validator: Vec<String>,
    identity: ContentHash,
}

impl<'a> CustomProblem<'a> {
    pub fn load(judge: &'a Judge<'a>, name: &str, spec: &'a ProblemSpec) -> Result<Self> {
        let path = spec.reference.as_deref().unwrap_or(Path::new(""));
        let reference = build(judge, &["problems", name, "reference"], path)?;
        let mut identity = ContentHash::default().with(format!(
            "{:?} {:?} {:?}",
            reference.program(),
            spec.fields,
            spec.tolerance
        ));
        let mut command = |key, words: &Option<Words>| {
            let words = words.as_deref().unwrap_or_default();
            tool_command(judge, &["problems", name, key], words, &mut identity)
        };
        let generator = command("generator", &spec.generator)?;
        let validator = command("validator", &spec.validator)?;
        let reference = Contestant {
            name: REFERENCE.to_owned(),
            entered_as: Vec::new(),
            ..reference
        };
        Ok(Self {
            judge,
            spec,
            reference,
            generator,
            validator,
            identity,
        })
    }

    /// For the instructor's programs. Suites share what those make, so the most that any allows.
    fn widest_limits(&self) -> Limits {
        let mut limits = self.judge.config.limits;
        for suite in self.spec.suites().into_values() {
            let longer = suite.time_limit.filter(|own| own.0 > limits.time_limit.0);
            let larger = suite
                .memory_mb
                .filter(|own| own.bytes() > limits.memory_mb.bytes());
            limits.time_limit = longer.unwrap_or(limits.time_limit);
            limits.memory_mb = larger.unwrap_or(limits.memory_mb);
        }
        limits
    }

    /// Runs one of the instructor's programs between two files.
    fn run_tool(
        &self,
        command: &[String],
        arguments: &[String],
        stdin: &Path,
        stdout: &Path,
    ) -> Result<(Run, Process)> {
        let redirect = [
            "/bin/sh",
            "-c",
            r#"in=$1 out=$2; shift 2; exec "$@" <"$in" >"$out""#,
            "podium",
        ]
        .map(String::from);
        let files = [stdin, stdout].map(|path| path.to_string_lossy().into_owned());
        let process = Process::trusted(
            [&redirect[..], &files, command, arguments].concat(),
            self.widest_limits().time_limit.0,
        );
        Ok((runner::run(&process)?, process))
    }

    fn validate(&self, case: &Case, result: &str) -> Result<Result<(), Rejection>> {
        let scratch = Scratch::new()?;
        let [answer, output, feedback] =
            ["answer", "output", "feedback/"].map(|name| scratch.path().join(name));
        fs::write(&answer, case.key.text() + "\n")
            .and_then(|()| fs::write(&output, format!("{result}\n")))
            .and_then(|()| fs::create_dir(&feedback))
            .cannot("prepare the validator's files")?;
        let nothing = Path::new("/dev/null");
        let input = case
            .inputs
            .staged_inputs()
            .into_iter()
            .next()
            .unwrap_or(nothing.to_owned());
        let files = [&input, &answer, &feedback].map(|path| path.to_string_lossy().into_owned());
        // The validator's own flags come after the three paths.
        let flags_from = self
            .validator
            .iter()
            .rposition(|word| Path::new(word).is_absolute())
            .unwrap_or(0)
            + 1;
        let (program, flags) = self.validator.split_at(flags_from);
        let (run, process) =
            self.run_tool(program, &[&files[..], flags].concat(), &output, nothing)?;
        match run.ending {
            Ending::Exited(ACCEPTED) => Ok(Ok(())),
            Ending::Exited(WRONG_ANSWER) => {
                let read = |name| {
                    fs::read(feedback.join(name))
                        .ok()
                        .filter(|bytes| !bytes.is_empty())
                };
                let said = read("teammessage.txt").or_else(|| read("judgemessage.txt"));
                let said = said.map_or("the validator rejects its answer".into(), |bytes| {
                    printable(String::from_utf8_lossy(&bytes).trim())
                });
                Ok(Err(Rejection::new(Verdict::WrongAnswer, said)))
            }
            ending => Err(Error::failure(format_args!(
                "the validator must exit with 42 or 43, but it {}\n{}",
                ending.describe(&process),
                run.stderr.shown(12)
            ))),
        }
    }

    /// `fields` repeats over the tokens. Without it, a tolerance applies to all but integers.
    fn rule(&self, index: usize, text: &str) -> Rule {
        let ProblemSpec {
            fields, tolerance, ..
        } = self.spec;
        match fields.get(index % fields.len().max(1)) {
            Some(field) => field.rule(*tolerance),
            None if text.parse::<i128>().is_ok() => Rule::Integer {
                alternatives: Vec::new(),
            },
            None if *tolerance != Tolerance::default() && text.parse::<f64>().is_ok() => {
                Rule::Number(*tolerance)
            }
            None => Rule::Text,
        }
    }
}

/// Builds the instructor's program that judge.toml names at `keys`.
fn build(judge: &Judge, keys: &[&str], path: &Path) -> Result<Contestant> {
    let fault = |cause: &dyn std::fmt::Display| judge.config.fault(keys, cause);
    let source = Source::read(&judge.config.resolve(path), &[]).map_err(|error| fault(&error))?;
    let contestant = judge.enter(&source, None, false)?;
    match &contestant.launch {
        Ok(_) => Ok(contestant),
        Err(failure) if failure.verdict.is_judged() => Err(fault(&format_args!(
            "{}\n{}",
            failure.cause, failure.output
        ))),
        Err(failure) => Err(Error::failure(fault(&failure.cause))),
    }
}

/// A word that names a file of the course becomes its full path, and a source or project is built.
/// `identity` takes in all that the command depends on.
fn tool_command(
    judge: &Judge,
    keys: &[&str],
    words: &[String],
    identity: &mut ContentHash,
) -> Result<Vec<String>> {
    let mut command = Vec::new();
    for word in words {
        let mut path = judge.config.resolve(word);
        if command.is_empty() && path.exists() {
            let source = Source::read(&path, &[])?;
            *identity = identity.clone().with(source.fingerprint().key());
            // A script runs where it lies, so that it finds the files beside it, unless reading
            // it had to mend it.
            let is_as_saved = |read: &[u8]| fs::read(&path).is_ok_and(|saved| saved == read);
            if path.is_dir()
                || rustix::fs::access(&path, Access::EXEC_OK).is_err()
                || !source.executable().is_some_and(is_as_saved)
            {
                path = build(judge, keys, &path)?
                    .program()
                    .unwrap_or(&path)
                    .to_owned();
            }
        } else if path.is_file() {
            *identity = identity.clone().with_file(&path)?;
        } else if command.is_empty() && !Tools::default().add(word) {
            let cause =
                format!("`{word}` is neither a file of the course nor a program on the PATH");
            return Err(judge.config.fault(keys, cause));
        } else {
            *identity = identity.clone().with(word);
            path = word.into();
        }
        command.push(path.to_string_lossy().into_owned());
    }
    Ok(command)
}

impl Problem for CustomProblem<'_> {
    fn work_unit(&self) -> Option<&str> {
        None
    }

    fn identity(&self) -> ContentHash {
        self.identity.clone()
    }

    fn contestants(&self, _: Option<&[Variant]>) -> Vec<Contestant> {
        vec![self.reference.clone()]
    }

    /// A word that names a file, in `folder` or else in the course's, is an input.
    fn arguments(&self, words: &[String], folder: &Path) -> Result<Vec<Argument>> {
        let sort = |word: &String| {
            let file = [folder.join(word), self.judge.config.resolve(word)]
                .into_iter()
                .find(|path| path.is_file());
            file.map_or_else(|| Argument::Text(word.clone()), Argument::Input)
        };
        Ok(words.iter().map(sort).collect())
    }

    fn generate(
        &self,
        spec: &CaseSpec,
        recipe: &[String],
        seed: u64,
        folder: &Path,
    ) -> Result<Vec<String>> {
        let arguments = [recipe, &["--seed".to_owned(), seed.to_string()]].concat();
        let (run, process) = self.run_tool(
            &self.generator,
            &arguments,
            Path::new("/dev/null"),
            &folder.join(INPUT_NAME),
        )?;
        if run.ending != Ending::Exited(0) {
            return Err(Error::input(format_args!(
                "the generator {}\n{}",
                run.ending.describe(&process),
                run.stderr.shown(12)
            )));
        }
        let name_input = |word: &String| {
            if word == INPUT_PLACEHOLDER {
                INPUT_NAME.to_owned()
            } else {
                word.clone()
            }
        };
        Ok(spec
            .args
            .as_ref()
            .map_or(vec![INPUT_NAME.to_owned()], |words| {
                words.iter().map(name_input).collect()
            }))
    }

    fn answer_key(&self, inputs: &Inputs) -> Result<AnswerKey> {
        let launch = self
            .reference
            .launch
            .as_ref()
            .map_err(|failure| Error::failure(&failure.cause))?;
        let process = launch.process(self.judge, inputs, Workers::Default, self.widest_limits());
        let run = runner::run(&process)?;
        let result = answer_of(&run, &process).map_err(|rejection| {
            Error::input(format_args!(
                "the reference program failed: {}\n{}",
                rejection.cause,
                run.stderr.shown(12)
            ))
        })?;
        let token = |(index, text): (usize, &str)| Token {
            label: String::new(),
            text: text.to_owned(),
            rule: self.rule(index, text),
        };
        Ok(AnswerKey {
            tokens: result
                .split_ascii_whitespace()
                .enumerate()
                .map(token)
                .collect(),
            work: 0.0,
        })
    }

    fn check(&self, case: &Case, result: &str) -> Result<Result<(), Rejection>> {
        match self.validator.is_empty() {
            true => Ok(verify(&case.key, result, self.spec.exact)),
            false => self.validate(case, result),
        }
    }
}
