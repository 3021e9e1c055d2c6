//! An intake in the terminal: what a download holds, and what was read or removed so far.

use std::collections::HashSet;
use std::fmt::{self, Formatter};

use console::style;

use super::table::Table;
use crate::config::CourseSpec;
use crate::course::{IntakeStep, Layout, Reading, Taken};
use crate::support::text::one_line;
use crate::support::units::count;

/// The files of one version that a dry run names.
const FILES_SHOWN: usize = 12;

/// One sentence about the layout and the size of the class.
pub fn summary(reading: &Reading) -> String {
    let students: HashSet<i64> = reading.taken.iter().map(|own| own.student.id).collect();
    let layout = match reading.layout {
        Layout::Plain => "an entry for each student".to_owned(),
        lms => format!("{lms}'s layout"),
    };
    let folder = match &*reading.folder {
        "" => String::new(),
        folder => format!(" in `{}`", one_line(folder)),
    };
    let new = reading.taken.iter().filter(|own| own.is_new).count();
    format!(
        "The download has {layout}{folder}: {}, {}",
        count(students.len(), "student"),
        count(new, "new submission")
    )
}

pub struct DryRun<'a>(pub &'a Reading, pub &'a CourseSpec);

impl fmt::Display for DryRun<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self(reading, course) = self;
        let mut table = Table::new(&[
            "student",
            "email",
            "handed in",
            "toolchain",
            "files",
            "notes",
        ]);
        for taken in &reading.taken {
            let (identity, submission) = (&taken.student.identity, &taken.submission);
            let cells = [
                Some(identity.label()),
                identity.email.clone(),
                submission.submitted_at.map(|at| course.local_time(at)),
                submission.toolchain.clone(),
                Some(files(taken)),
                Some(notes(taken)),
            ];
            table.row(cells.map(|cell| one_line(&cell.unwrap_or_default())));
        }
        writeln!(out, "{table}")?;
        if !reading.unmatched.is_empty() {
            writeln!(out, "{}", style("Not in any submission:").yellow())?;
            for item in &reading.unmatched {
                writeln!(
                    out,
                    "  {}: {}",
                    one_line(&item.path),
                    one_line(&item.reason)
                )?;
            }
            writeln!(out)?;
        }
        write!(
            out,
            "{}. This was a dry run, so nothing was stored.",
            summary(reading)
        )
    }
}

fn files(taken: &Taken) -> String {
    let shown = taken
        .files
        .iter()
        .take(FILES_SHOWN)
        .map(|path| path.display().to_string());
    let more = taken.files.len().saturating_sub(FILES_SHOWN);
    Vec::from_iter(shown.chain((more > 0).then(|| format!("and {more} more")))).join(", ")
}

fn notes(taken: &Taken) -> String {
    let notes = [
        // The other attempts are named after their times, which have a column.
        taken
            .attempt
            .starts_with("commit")
            .then(|| taken.attempt.clone()),
        (taken.days_late > 0).then(|| count(taken.days_late as usize, "day") + " late"),
        taken.is_starter.then(|| "the unchanged starter".to_owned()),
        (taken.submission.refusal.as_ref()).map(|why| format!("refused: {why}")),
        (!taken.is_new).then(|| "stored already".to_owned()),
    ];
    Vec::from_iter(notes.into_iter().flatten()).join("; ")
}

pub struct Steps<'a>(pub &'a [IntakeStep], pub &'a CourseSpec);

impl fmt::Display for Steps<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let Self(steps, course) = self;
        let mut table = Table::new(&[">number", "when", "what", ">submissions", "state"]);
        for step in *steps {
            let (verb, state) = match (step.is_removal, step.set_aside_at.is_some()) {
                (false, false) => ("read", ""),
                (false, true) => ("read", "undone"),
                (true, true) => ("removed", ""),
                (true, false) => ("removed", "restored"),
            };
            table.row([
                step.id.to_string(),
                step.made_at
                    .map(|at| course.local_time(at))
                    .unwrap_or_default(),
                format!("{verb} {}", one_line(&step.subject)),
                step.submissions.to_string(),
                state.to_owned(),
            ]);
        }
        write!(out, "{}", table.to_string().trim_end())
    }
}
