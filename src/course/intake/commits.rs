//! Chooses the commits of a git clone that become submissions.

use std::path::{Path, PathBuf};

use super::contents::{lacking, program_of};
use super::git::{Commit, Repository};
use super::pieces::Attempt;
use super::work::Work;
use crate::config::Config;
use crate::course::Deadline;
use crate::programs::Source;
use crate::programs::hand_in::{HandIn, LeftOut, Reader, Refusable, is_folder_mark};
use crate::support::text::quote;

/// Of more late commits than this, only the last of each day is read.
const MAX_LATE_COMMITS: usize = 100;
/// How far back podium looks for the commit that last changed a program, where there is no deadline.
const MAX_NOTE_COMMITS: usize = 20;
const SHORT_HASH: usize = 10;

pub struct History<'a> {
    config: &'a Config,
    problem: &'a str,
    repository: Repository,
    /// Oldest first.
    commits: Vec<Commit>,
    /// The files in the clone's folder.
    present: &'a Source,
}

impl<'a> History<'a> {
    pub fn of(
        config: &'a Config,
        problem: &'a str,
        repository: Repository,
        present: &'a Source,
    ) -> Refusable<Self> {
        Ok(Self {
            config,
            problem,
            commits: repository.history()?,
            repository,
            present,
        })
    }

    /// Without a deadline, or without a committed program, the files in the folder are the only version.
    pub fn add_to(&self, work: &mut Work, deadline: &Deadline) -> Refusable {
        let last = self
            .commits
            .last()
            .map(|last| self.source(last))
            .transpose()?;
        let last = last.unwrap_or_default();
        let uncommitted = self.uncommitted(&last);
        if deadline.due.is_none() || program_of(self.config, &last).is_empty() {
            let at = match uncommitted.first() {
                None => self.last_change(&last).map(|commit| commit.at),
                Some(path) => {
                    work.remarks.push(format!(
                        "has not committed {path}; the files are graded as they are, without a time"
                    ));
                    None
                }
            };
            return work.add(
                self.config,
                Attempt {
                    at,
                    ..Attempt::default()
                },
                Ok(self.present.clone()),
            );
        } else if let Some(path) = lacking(&last, self.present) {
            return Err(format!(
                "its last commit needs {}, which is not committed",
                quote(path.to_string_lossy().as_bytes())
            ));
        }
        let reason = "has changes that are not committed, and only commits are graded";
        work.left_out
            .extend(uncommitted.into_iter().map(|path| LeftOut { path, reason }));
        self.add_commits(work, deadline)
    }

    /// Adds the last commit in time, and the later ones.
    fn add_commits(&self, work: &mut Work, deadline: &Deadline) -> Refusable {
        let days = |commit: &Commit| deadline.lateness_at(commit.at).days;
        let in_time = self.commits.partition_point(|commit| days(commit) == 0);
        if in_time == 0 && self.repository.is_shallow() {
            return Err("the clone is shallow, and lacks the commits from before the deadline; run `git fetch --unshallow` in it".to_owned());
        }
        let wanted = &self.commits[in_time.saturating_sub(1)..];
        let are_few = wanted.len() <= MAX_LATE_COMMITS;
        for commit in wanted
            .chunk_by(|a, b| !are_few && days(a) == days(b))
            .filter_map(<[_]>::last)
        {
            let source = self.source(commit);
            // A merge is as old as the branch that had its program already.
            let merged = commit
                .merged
                .iter()
                .filter_map(|hash| self.repository.commit(hash));
            let same = merged.filter(|other| {
                source
                    .as_ref()
                    .is_ok_and(|own| self.has_program(other, own))
            });
            let at = same.map(|other| other.at).fold(commit.at, Ord::min);
            let before = work.versions.last().and_then(|version| version.attempt.at);
            let attempt = Attempt {
                at: Some(at).max(before),
                is_late: false,
                name: format!("commit {}", &commit.hash[..SHORT_HASH]),
            };
            work.add(self.config, attempt, source)?;
        }
        Ok(())
    }

    fn source(&self, commit: &Commit) -> Refusable<Source> {
        let mut reader = Reader::default().for_problem(self.config, self.problem);
        let files = self.repository.files(commit, &mut reader)?;
        let mut source = HandIn::of(self.config, reader, files)?.source;
        // git keeps no empty folder, such as a Makefile's `bin/`.
        let is_mark = |path: &&PathBuf| is_folder_mark(&path.to_string_lossy());
        for mark in self.present.files.keys().filter(is_mark) {
            if !mark
                .ancestors()
                .any(|folder| source.files.contains_key(folder))
            {
                source.files.insert(mark.clone(), Vec::new());
            }
        }
        Ok(source)
    }

    fn has_program(&self, commit: &Commit, source: &Source) -> bool {
        (self.source(commit))
            .is_ok_and(|own| program_of(self.config, &own) == program_of(self.config, source))
    }

    /// The commit from which on the program has been that of `last`.
    fn last_change(&self, last: &Source) -> Option<&Commit> {
        let earlier = self.commits.iter().rev().skip(1).take(MAX_NOTE_COMMITS);
        (earlier
            .take_while(|commit| self.has_program(commit, last))
            .last())
        .or(self.commits.last())
    }

    /// The program's files that differ between the clone's folder and the `last` commit.
    fn uncommitted(&self, last: &Source) -> Vec<String> {
        // git may change line endings when it checks files out.
        let text = |source: &Source, path: &Path| {
            let bytes = source.files.get(path)?.iter().copied();
            Some(Vec::from_iter(bytes.filter(|&byte| byte != b'\r')))
        };
        let mut paths = Vec::from_iter(
            [self.present, last]
                .into_iter()
                .flat_map(|own| program_of(self.config, own))
                .map(|(path, _)| path),
        );
        paths.sort();
        paths.dedup();
        let changed = paths
            .into_iter()
            .filter(|path| text(self.present, path) != text(last, path));
        changed
            .map(|path| path.to_string_lossy().into_owned())
            .collect()
    }
}
