//! A download may be read many times. Files that were stored before stay one submission.

use std::path::Path;

use super::contents::program_of;
use crate::config::{Config, Counts};
use crate::course::{Detail, Store, Submission};
use crate::judge::Verdict;
use crate::programs::hand_in::{HandIn, Reader, archive_stem};
use crate::programs::{Source, detect_as_first_released, is_code};
use crate::support::error::Result;

/// Stores of schema 1 hold refusals that end like this. Such hand-ins are accepted today.
const LIFTED_REFUSALS: [&str; 2] = ["is a link, not a plain file", "more than 64 MiB"];

/// Stores the versions of one student's work that the store lacks.
pub struct Keeper<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub intake: i64,
    /// Whether the files chose the toolchain, and not a flag or the settings.
    pub detects: bool,
    /// The origin of this student's submissions from this download, without the name of an attempt.
    pub origin: &'a str,
    /// The student's submissions from before this intake that no version has been matched with.
    pub earlier: Vec<Submission>,
}

impl Keeper<'_> {
    /// Returns whether a submission was added.
    pub fn keep(&mut self, mut draft: Submission, source: &Source) -> Result<bool> {
        let is_attempt = draft.origin != self.origin && draft.submitted_at.is_some();
        if is_attempt && draft.refusal.is_none() {
            self.forget_refusals(&draft)?;
        }
        let same = match is_attempt {
            true => self.same_attempt(&draft, source)?,
            false => self.same_files(&draft, source)?,
        };
        let Some(old) = same else {
            return self.add(draft, source, None).map(|_| true);
        };
        let is_copy = |own: &mut Submission| own.id == old.id || old.copies.contains(&own.id);
        let copies = Vec::from_iter(self.earlier.extract_if(.., is_copy));
        let at = match is_attempt {
            true => draft.submitted_at,
            // The same files were there at the earlier of the two times.
            false => old.submitted_at.into_iter().chain(draft.submitted_at).min(),
        };
        let mut chosen = copies.iter().find(|own| own.toolchain == draft.toolchain);
        // A new default toolchain does not take over a hand-in that has its grade.
        let former = detect_as_first_released(self.config, source).filter(|_| self.detects);
        if chosen.is_none()
            && let Some(graded) = copies
                .iter()
                .find(|own| former.is_some() && own.toolchain.as_deref() == former)
            && self.is_worth_keeping(graded)?
        {
            draft.toolchain = graded.toolchain.clone();
            chosen = Some(graded);
        }
        if chosen.is_none() && !self.is_worth_keeping(&old)? {
            chosen = Some(&old);
        }
        for own in &copies {
            let is_chosen = chosen.is_some_and(|chosen| chosen.id == own.id);
            let wanted = Submission {
                toolchain: if is_chosen { &draft } else { own }.toolchain.clone(),
                submitted_at: at,
                marked_late: draft.marked_late,
                ..own.clone()
            };
            if wanted != *own {
                self.store.amend(self.intake, &wanted)?;
            }
        }
        // Among the copies, the one for the toolchain of the latest intake counts.
        let to_end = self.config.grading(&draft.problem).counts != Counts::First;
        let counting = if to_end {
            copies.last()
        } else {
            copies.first()
        };
        let id = match chosen {
            Some(chosen) => chosen.id,
            None => {
                let copy = Submission {
                    submitted_at: at,
                    origin: old.origin.clone(),
                    ..draft
                };
                self.add(copy, source, Some(old.id))?
            }
        };
        if counting.is_some_and(|counting| counting.id != id) {
            self.store.reorder_copies(self.intake, id, to_end)?;
        }
        Ok(chosen.is_none())
    }

    fn add(&self, draft: Submission, source: &Source, copy_of: Option<i64>) -> Result<i64> {
        let id = self.store.submit(draft, source)?.id;
        self.store.note_added(self.intake, id, copy_of).map(|()| id)
    }

    /// Whether `old` has a result with a toolchain that the course still has.
    fn is_worth_keeping(&self, old: &Submission) -> Result<bool> {
        let is_known =
            (old.toolchain.as_ref()).is_some_and(|name| self.config.toolchains.contains_key(name));
        let results = self.store.results(old.id, Detail::Brief)?;
        Ok(is_known
            && results
                .iter()
                .any(|result| result.entry.verdict.is_judged()))
    }

    /// An attempt or a clone that can be read now must not stay refused.
    fn forget_refusals(&mut self, draft: &Submission) -> Result<()> {
        let is_lifted = |old: &mut Submission| {
            old.refusal.is_some() && [self.origin, &draft.origin].contains(&&*old.origin)
        };
        (self.earlier.extract_if(.., is_lifted))
            .try_for_each(|old| self.store.forget_refusal(old.id))
    }

    /// For an attempt with a time: the same one, or the same program as it was stored with a later
    /// time or with none. That happens when a deadline moves, or an older podium read the clone.
    fn same_attempt(&self, draft: &Submission, source: &Source) -> Result<Option<Submission>> {
        let is_same = |old: &&Submission| {
            (old.origin == draft.origin || old.submitted_at == draft.submitted_at)
                && (&old.source_hash, &old.refusal) == (&draft.source_hash, &draft.refusal)
        };
        if let Some(old) = self.earlier.iter().rfind(is_same) {
            return Ok(Some(old.clone()));
        }
        let may_be_same = |old: &&Submission| {
            let attempt = old.origin.strip_prefix(self.origin);
            attempt.is_some_and(|attempt| attempt.is_empty() || attempt.starts_with(", commit"))
                && old.refusal.is_none()
                && old
                    .submitted_at
                    .is_none_or(|at| Some(at) >= draft.submitted_at)
        };
        let program = program_of(self.config, source);
        for old in self.earlier.iter().filter(may_be_same) {
            if !program.is_empty() && program_of(self.config, &self.store.source(old)?) == program {
                return Ok(Some(old.clone()));
            }
        }
        Ok(None)
    }

    /// The last submission from the same download, and the last one of all, are compared with `source`.
    fn same_files(&self, draft: &Submission, source: &Source) -> Result<Option<Submission>> {
        let (store, last) = (self.store, self.earlier.last());
        let from_there = self.earlier.iter().rfind(|old| old.origin == draft.origin);
        for old in from_there.into_iter().chain(last) {
            let is_from_schema_1 = store.was_read_under_schema_1(old.id)?;
            let is_lifted =
                |refusal: &String| LIFTED_REFUSALS.iter().any(|end| refusal.ends_with(end));
            let is_same = if is_from_schema_1
                && old.origin == draft.origin
                && old.refusal.as_ref().is_some_and(is_lifted)
            {
                // It keeps its place, so that it does not displace the copy that staff have mended.
                store.lift_refusal(old.id, draft.refusal.as_deref(), source)?;
                true
            } else if old.refusal != draft.refusal {
                false
            } else {
                old.source_hash == draft.source_hash
                    || (is_from_schema_1
                        && reads_the_same(store, self.config, old, source, last == Some(old))?)
            };
            if is_same {
                return Ok(Some(old.clone()));
            }
        }
        Ok(None)
    }
}

/// Schema 1 had other rules for empty folders, archives and encodings. The same hand-in must not
/// become a new submission for that alone, unless the old rules may be why it failed to build.
fn reads_the_same(
    store: &Store,
    config: &Config,
    old: &Submission,
    new: &Source,
    is_last: bool,
) -> Result<bool> {
    let stored = store.source(old)?;
    let files = stored
        .files
        .iter()
        .map(|(path, bytes)| (path.to_string_lossy().into_owned(), bytes.clone()));
    let Ok(HandIn { source: today, .. }) = HandIn::of(config, Reader::default(), files.collect())
    else {
        return Ok(false);
    };
    let results = store.results(old.id, Detail::Brief)?;
    if is_last
        && results
            .iter()
            .any(|result| result.entry.verdict == Verdict::CompileError)
    {
        return Ok(stored.converted().files == new.files);
    }
    let has_archive = new
        .files
        .keys()
        .any(|path| archive_stem(&path.to_string_lossy()).is_some());
    let may_differ =
        |path: &Path, bytes: &[u8]| !is_code(path) && (bytes.is_empty() || has_archive);
    let is_within = |one: &Source, other: &Source| {
        one.files.iter().all(|(path, bytes)| {
            other
                .files
                .get(path)
                .map_or(may_differ(path, bytes), |own| own == bytes)
        })
    };
    Ok(is_within(&today, new) && is_within(new, &today))
}
