//! How each system names the entries of a download. docs/intake.md describes the rules.

mod blackboard;
mod brightspace;
mod canvas;
mod gradescope;
mod ilias;
mod moodle;
mod plain;

use std::collections::HashSet;
use std::fmt;

use clap::ValueEnum;
use jiff::Timestamp;
use jiff::civil::DateTime;

pub use self::canvas::before_renaming;
pub use self::plain::one_project_in;
use super::download::{Download, Entry};
use super::pieces::Sorted;
use crate::programs::hand_in::Refusable;

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Layout {
    Canvas,
    Moodle,
    Blackboard,
    Brightspace,
    Ilias,
    Gradescope,
    /// A file, folder, archive or git clone for each student
    Plain,
}

impl fmt::Display for Layout {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Canvas => "Canvas",
            Self::Moodle => "Moodle",
            Self::Blackboard => "Blackboard",
            Self::Brightspace => "Brightspace",
            Self::Ilias => "ILIAS",
            Self::Gradescope => "Gradescope",
            Self::Plain => "plain",
        })
    }
}

/// What the names in a download do not say.
pub struct Context<'a> {
    /// The Canvas ids on the roster.
    pub enrolled: &'a HashSet<String>,
    /// The instant that a time without a zone means, and the abbreviation of that zone.
    pub local: &'a dyn Fn(DateTime) -> (Timestamp, String),
}

impl Layout {
    /// The system that named at least half of the `entries` in `folder`.
    pub fn of(folder: &str, entries: &[Entry]) -> Option<Self> {
        let mut voters = Vec::from_iter(entries.iter().filter(|entry| entry.may_hold_program()));
        if voters.is_empty() {
            voters.extend(entries.iter().filter(|entry| !entry.holds_no_file()));
        }
        let are_most = |is_named: &dyn Fn(&Entry) -> bool| {
            let count = voters.iter().filter(|entry| is_named(entry)).count();
            count > 0 && 2 * count >= voters.len()
        };
        // Canvas comes last, because other systems' names can have two numbers in a row too.
        if gradescope::has_metadata(entries) || are_most(&gradescope::is_named) {
            Some(Self::Gradescope)
        } else if are_most(&moodle::is_named) {
            Some(Self::Moodle)
        } else if are_most(&|entry| blackboard::is_named(entry, entries)) {
            Some(Self::Blackboard)
        } else if are_most(&brightspace::is_named) {
            Some(Self::Brightspace)
        } else if are_most(&ilias::is_named) && ilias::is_likely(folder, entries) {
            Some(Self::Ilias)
        } else {
            are_most(&canvas::is_named).then_some(Self::Canvas)
        }
    }

    /// The system that named `entry`, if no student would choose such a name.
    pub fn evident_in(entry: &Entry) -> Option<Self> {
        let signs = [
            (Self::Moodle, moodle::is_named(entry)),
            (Self::Blackboard, blackboard::is_named(entry, &[])),
            (Self::Brightspace, brightspace::is_named(entry)),
        ];
        (signs.into_iter()).find_map(|(layout, is_evident)| is_evident.then_some(layout))
    }

    /// Whether its names have times without a zone.
    pub fn has_local_times(self) -> bool {
        matches!(self, Self::Blackboard | Self::Brightspace)
    }

    /// The error says why the whole download cannot be read.
    pub fn sort(
        self,
        download: &mut Download,
        entries: &[Entry],
        context: &Context,
    ) -> Refusable<Sorted> {
        let (mut sorted, mut named) = (Sorted::default(), Vec::new());
        for entry in entries {
            if entry.name.contains('/') {
                sorted.leave_out(&entry.name, "it leads out of the download");
            } else if !entry.holds_no_file() {
                named.push(entry);
            }
        }
        let strangers = match self {
            Self::Canvas => canvas::sort(named, context.enrolled, &mut sorted),
            Self::Moodle => moodle::sort(named, &mut sorted),
            Self::Blackboard => blackboard::sort(named, download, context.local, &mut sorted)?,
            Self::Brightspace => brightspace::sort(named, context.local, &mut sorted)?,
            Self::Ilias => ilias::sort(named, &mut sorted),
            Self::Gradescope => gradescope::sort(named, download, &mut sorted)?,
            Self::Plain => plain::sort(named, &mut sorted),
        };
        let reason = match self {
            Self::Plain => "it is not named after a student".to_owned(),
            lms => format!("it is not named as {lms} names a hand-in"),
        };
        for entry in strangers {
            sorted.leave_out(&entry.name, &reason);
        }
        for entry in entries.iter().filter(|entry| entry.holds_no_file()) {
            // Moodle adds a folder for each way of handing in, used or not.
            if !moodle::owner(entry).is_some_and(|who| sorted.students.contains_key(&who)) {
                sorted.leave_out(&entry.name, "it holds no file");
            }
        }
        Ok(sorted)
    }
}
