//! Stores a sorted download student by student, inside the intake's transaction.

use std::collections::BTreeSet;
use std::path::Path;

use super::attempts::Gatherer;
use super::contents::{Programs, program_of};
use super::doubts;
use super::layouts::Layout;
use super::owners::Owners;
use super::pieces::{Attempts, Sorted};
use super::reading::{Reading, Taken};
use super::reread::Keeper;
use super::work::{Version, Work};
use crate::config::Config;
use crate::course::{Deadline, Identity, Store, Submission};
use crate::programs::hand_in::{LeftOut, archive_stem};
use crate::programs::{Source, Starters, choose_toolchain, detect};
use crate::support::error::{Error, Result};
use crate::support::text::{one_line, quote};

const NO_PROGRAM: &str = "it holds no program that a toolchain recognises";
/// How many entries or students a message lists.
const LISTED: usize = 10;

pub struct Run<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub problem: &'a str,
    pub toolchain: Option<&'a str>,
    /// The download's name.
    pub label: &'a str,
    pub intake: i64,
    pub gatherer: Gatherer<'a>,
    pub owners: Owners<'a>,
    pub starters: Starters,
    pub sorted: Sorted,
    pub taken: Vec<Taken>,
    /// For each student, by name.
    pub programs: Vec<(String, Programs)>,
}

impl Run<'_> {
    pub fn take(&mut self, who: &Identity, attempts: &Attempts) -> Result<()> {
        let Self {
            store,
            config,
            problem,
            ..
        } = *self;
        let known = match self.owners.look_up(who)? {
            Ok(known) => known,
            Err(reason) => return self.leave_out(attempts, &reason),
        };
        let person = known.as_ref().map_or(who, |known| &known.identity);
        let deadline = Deadline::of_person(store, config, problem, person)?;
        let mut work = self.gatherer.work(attempts, &deadline)?;
        let origin = format!("{}: {}", self.label, who.label());
        let mut drafts = self.drafts(&mut work, &origin)?;
        let is_plain = self.gatherer.layout == Layout::Plain;
        let has_no_program =
            |(draft, _): &(Submission, _)| draft.refusal.as_deref() == Some(NO_PROGRAM);
        // A stray README or sheet is not a student.
        if is_plain && is_stray(attempts) && drafts.iter().all(has_no_program) {
            return self.leave_out(attempts, NO_PROGRAM);
        }
        let student = self.owners.keep(who, known.as_ref())?;
        let earlier = store.ranked_submissions(problem, Some(student.id))?;
        if work.is_clone {
            store.note_clone(problem, student.id, deadline.due)?;
        }
        if let ([only], Some(last), false) = (&mut drafts[..], earlier.last(), is_plain)
            && let Some(stored) = self.unchanged_program(only, last)?
        {
            only.0 = Submission {
                origin: origin.clone(),
                ..last.clone()
            };
            only.1 = stored;
            work.remarks.push("has handed in again without a change to the program, so the earlier hand-in stands".to_owned());
        }
        for (draft, _) in &mut drafts {
            draft.student = student.id;
            if is_plain && draft.submitted_at.is_none() {
                stay_late(draft, &earlier, &deadline);
            }
        }
        if let Some((last, _)) = drafts.last()
            && let Some(step) = store.removal_of(last)?
        {
            let reason = format!(
                "its student was removed; `podium intake restore {problem} {step}` undoes that"
            );
            return self.leave_out(attempts, &reason);
        }
        let mut keeper = Keeper {
            store,
            config,
            intake: self.intake,
            detects: self.toolchain.is_none() && config.grading(self.problem).toolchain.is_none(),
            origin: &origin,
            earlier,
        };
        for (draft, source) in drafts {
            self.taken.push(Taken {
                student: student.clone(),
                attempt: draft.origin[origin.len()..]
                    .trim_start_matches(", ")
                    .to_owned(),
                days_late: deadline.lateness(&draft).days,
                is_starter: self.starters.are_all(&source.files),
                is_new: keeper.keep(draft.clone(), &source)?,
                files: source.files.into_keys().collect(),
                submission: draft,
            });
        }
        let name = who.label();
        for LeftOut { path, reason } in work.left_out {
            self.sorted.leave_out(
                &path,
                format_args!("in the hand-in of {name}, this {reason}"),
            );
        }
        work.remarks.extend(
            (work.programs.are_many() && !self.config.has_parts(self.problem))
                .then(|| doubts::holds(&work.programs)),
        );
        (self.sorted.warnings).extend(work.remarks.iter().map(|remark| format!("{name} {remark}")));
        self.programs.push((name, work.programs));
        Ok(())
    }

    /// Canvas and Moodle give only a student's newest upload, which may be just a report. Returns the
    /// files of `last` if the `draft` would spoil that submission without changing its program.
    fn unchanged_program(
        &self,
        (draft, source): &(Submission, Source),
        last: &Submission,
    ) -> Result<Option<Source>> {
        let has_no_program = draft
            .refusal
            .as_ref()
            .is_some_and(|why| why.starts_with(NO_PROGRAM));
        let is_newly_late =
            draft.marked_late && !last.marked_late && draft.source_hash != last.source_hash;
        let is_undated = |own: &Submission| own.submitted_at.is_none();
        if !(has_no_program || is_newly_late)
            || last.refusal.is_some()
            || !is_undated(draft)
            || !is_undated(last)
        {
            return Ok(None);
        }
        let stored = self.store.source(last)?;
        let is_same = program_of(self.config, &stored) == program_of(self.config, source);
        Ok((has_no_program || is_same).then_some(stored))
    }

    /// A submission for each of the versions in `work`, with its files. It has no student yet.
    fn drafts(&self, work: &mut Work, origin: &str) -> Result<Vec<(Submission, Source)>> {
        let mut drafts = Vec::new();
        for Version { attempt, source } in work.versions.drain(..) {
            let (source, toolchain, refusal) = match source {
                Ok(source) => match self.toolchain_for(&source)? {
                    Some(toolchain) => (source, Some(toolchain.to_owned()), None),
                    None => {
                        let hint = work.left_out.first().map(|item| format!("; {item}"));
                        (
                            Source::default(),
                            None,
                            Some(format!("{NO_PROGRAM}{}", hint.unwrap_or_default())),
                        )
                    }
                },
                Err(cause) => (Source::default(), None, Some(cause)),
            };
            let draft = Submission {
                problem: self.problem.to_owned(),
                source_hash: source.hash().key(),
                toolchain,
                origin: match &*attempt.name {
                    "" => origin.to_owned(),
                    name => format!("{origin}, {name}"),
                },
                submitted_at: attempt.at,
                marked_late: attempt.is_late,
                refusal,
                ..Submission::default()
            };
            drafts.push((draft, source));
        }
        // With `counts = "first"`, a first attempt without a program would keep the student from a grade.
        let is_empty = |(draft, _): &(Submission, _)| {
            draft
                .refusal
                .as_ref()
                .is_some_and(|why| why.starts_with(NO_PROGRAM))
        };
        let first = drafts.iter().position(|draft| !is_empty(draft));
        Ok(drafts.split_off(first.unwrap_or(0)))
    }

    /// `None` if there is nothing to build, even where the toolchain is given.
    fn toolchain_for(&self, source: &Source) -> Result<Option<&str>> {
        let has_source = |name: &&str| {
            let extensions = &self.config.toolchains[*name].sources;
            detect(self.config, source).is_some()
                || source.with_extensions(extensions).next().is_some()
        };
        Ok(choose_toolchain(self.config, self.problem, self.toolchain, source)?.filter(has_source))
    }

    fn leave_out(&mut self, attempts: &Attempts, reason: &str) -> Result<()> {
        for part in attempts.values().flatten() {
            self.sorted.leave_out(&part.entry.name, reason);
        }
        Ok(())
    }

    pub fn finish(self, path: &Path, folder: String) -> Result<Reading> {
        let Self { store, problem, .. } = self;
        let Sorted {
            mut unmatched,
            mut warnings,
            ..
        } = self.sorted;
        if self.taken.is_empty() {
            let listed = unmatched.iter().take(LISTED);
            let listed = listed.map(|item| format!("\n  {}: {}", quote(&item.path), item.reason));
            let cause = format!("there is no submission in it{}", String::from_iter(listed));
            return Err(Error::in_file(path, cause));
        }
        for item in &mut unmatched {
            item.path = format!("{}/{}", self.label, item.path);
        }
        store.set_unmatched(problem, self.label, &unmatched)?;

        // An earlier reading may have made up students, who would get a grade too.
        let (submissions, from_here) = (
            store.ranked_submissions(problem, None)?,
            format!("{}: ", self.label),
        );
        let is_gone =
            |own: &&Submission| own.origin.starts_with(&from_here) && !self.owners.has(own.student);
        let gone = BTreeSet::from_iter(submissions.iter().filter(is_gone).map(|own| own.student));
        let names = gone
            .iter()
            .take(LISTED)
            .map(|&id| Ok(store.student(id)?.identity.label()));
        let names = names.collect::<Result<Vec<_>>>()?.join(", ");
        warnings.extend((!gone.is_empty()).then(|| format!(
            "{} no longer has {} of the students that were read from it before, such as {names}; \
             `podium intake remove {problem} STUDENT` takes out one who does not belong",
            self.label,
            gone.len()
        )));
        Ok(Reading {
            layout: self.gatherer.layout,
            folder,
            taken: self.taken,
            unmatched,
            warnings: warnings
                .iter()
                .chain(&self.owners.warnings)
                .map(|text| one_line(text))
                .collect(),
        })
    }
}

fn is_stray(attempts: &Attempts) -> bool {
    let mut entries = attempts.values().flatten().map(|part| &part.entry);
    !entries.any(|entry| entry.is_folder || archive_stem(&entry.name).is_some())
}

/// A hand-in that staff mended in a plain folder is as late as the one that it replaces.
fn stay_late(draft: &mut Submission, earlier: &[Submission], deadline: &Deadline) {
    draft.marked_late = earlier.last().is_some_and(|last| last.marked_late);
    let times = earlier
        .iter()
        .filter(|own| own.origin != "online")
        .filter_map(|own| own.submitted_at);
    let latest = times.max_by_key(|&at| (!deadline.lateness_at(at).is_too_late, at));
    draft.submitted_at = latest.filter(|&at| deadline.lateness_at(at).days > 0);
}
