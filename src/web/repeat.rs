//! What a student needs to run a failed public case at home.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::refusal::{Refusal, WebResult};
use super::site::Site;
use super::view::UserView;

use crate::course::{Detail, Pack, Submission, SuiteResult};
use crate::judge::Entry;
use crate::programs::Source;
use crate::programs::hand_in::{Files, file_name};
use crate::support::error::Result;
use crate::support::text::{read_bytes, shell_line};

/// The folders of the download that hold the student's program and the failing input.
const PROGRAM: &str = "submission";
const INPUT: &str = "input";
/// A larger input is left out. The command makes it again.
const MAX_INPUT_BYTES: u64 = 64 << 20;
const PATIENCE: Duration = Duration::from_secs(5);

impl Site {
    pub fn pack(self: &Arc<Self>, problem: &str) -> WebResult<Arc<Files>> {
        let name = self.served(problem)?.name.clone();
        if !self.config.serve.packs {
            return Err(Refusal::missing("this course offers no packs"));
        }
        let (site, key) = (self.clone(), name.clone());
        let load = move || Ok(Pack::of(&site.config, &name)?.files);
        Ok(self.packs.get(&key, 0, PATIENCE, load)?.value)
    }
}

/// The judge gives an entry a command only if it failed a case that is not hidden.
fn public_failure(results: &[SuiteResult]) -> Option<&Entry> {
    results
        .iter()
        .map(|result| &result.entry)
        .find(|entry| entry.repeat.is_some())
}

impl UserView<'_> {
    /// The judge's own command, changed to run in the folder of `repeat_kit`.
    pub fn repeat_command(
        &self,
        submission: &Submission,
        results: &[SuiteResult],
    ) -> Result<Option<Vec<String>>> {
        let is_offered =
            self.site.config.serve.packs && self.site.served(&submission.problem).is_ok();
        let failure = public_failure(results).filter(|_| is_offered);
        let words = failure
            .and_then(|entry| shlex::split(entry.repeat.as_ref()?))
            .unwrap_or_default();
        let (Some(entry), [podium, judge, problem, _program, rest @ ..]) = (failure, &words[..])
        else {
            return Ok(None);
        };
        let mut command = vec![
            podium.clone(),
            judge.clone(),
            problem.clone(),
            PROGRAM.to_owned(),
        ];
        command.extend(rest.iter().take_while(|word| *word != "--").cloned());
        command.extend(
            entry
                .toolchain
                .iter()
                .filter(|_| entry.part.is_none())
                .flat_map(|name| ["--toolchain".to_owned(), name.clone()]),
        );
        let job = self.store.server_job(submission.id)?;
        command.extend(
            job.filter(|job| job.round.diagnostics().0)
                .map(|_| "--sanitize".to_owned()),
        );
        if self.store.own_arguments(submission.id)?.is_some() {
            command.push("--".to_owned());
            command.extend(self.failing_input(submission, entry)?.0);
        }
        Ok(Some(command))
    }

    /// The failing case's arguments, and the files that they name below `INPUT`.
    fn failing_input(
        &self,
        submission: &Submission,
        entry: &Entry,
    ) -> Result<(Vec<String>, Files)> {
        let (mut words, mut files) = (Vec::new(), Files::new());
        if let Some(case) = self.store.own_case(submission.id)? {
            for word in &case.arguments {
                let input = case
                    .inputs
                    .get(word)
                    .map(|bytes| (format!("{INPUT}/{word}"), bytes.clone()));
                words.push(input.as_ref().map_or(word, |(path, _)| path).clone());
                files.extend(input);
            }
            return Ok((words, files));
        }
        // These words are the judge's, and the program that failed could read each file among them.
        for word in entry
            .input
            .as_deref()
            .and_then(shlex::split)
            .unwrap_or_default()
        {
            let original = Path::new(&word);
            if !original.is_absolute() {
                words.push(word);
                continue;
            }
            let path = format!("{INPUT}/{}-{}", words.len() + 1, file_name(&word));
            let fits = original
                .metadata()
                .is_ok_and(|found| found.is_file() && found.len() <= MAX_INPUT_BYTES);
            let bytes = fits
                .then(|| read_bytes(original, MAX_INPUT_BYTES).ok())
                .flatten();
            files.extend(bytes.map(|bytes| (path.clone(), bytes)));
            words.push(path);
        }
        Ok((words, files))
    }

    /// The failing input, with its arguments in a file beside it.
    pub fn input_files(&self, submission: &Submission) -> WebResult<Files> {
        let results = self.store.results(submission.id, Detail::Full)?;
        let failure = public_failure(&results);
        let entry = failure.ok_or_else(|| {
            Refusal::missing(format_args!(
                "submission {} failed no public case",
                submission.id
            ))
        })?;
        let (words, mut files) = self.failing_input(submission, entry)?;
        let mut note = format!("{}\n", shell_line(&words));
        for absent in words
            .iter()
            .filter(|word| word.starts_with(&format!("{INPUT}/")) && !files.contains_key(*word))
        {
            note += &format!(
                "# {absent} is left out: it is too large, or the server no longer has it.\n"
            );
        }
        files.insert("arguments.txt".to_owned(), note.into_bytes());
        Ok(files)
    }

    /// The problem's pack, the submission's files and the failing input.
    pub fn repeat_kit(&self, submission: &Submission) -> WebResult<Files> {
        let mut files = self.input_files(submission)?;
        files.extend(Files::clone(&*self.site.pack(&submission.problem)?));
        let Source { files: program, .. } = self.store.source(submission)?;
        files.extend(
            program
                .into_iter()
                .map(|(path, bytes)| (format!("{PROGRAM}/{}", path.display()), bytes)),
        );
        Ok(files)
    }
}
