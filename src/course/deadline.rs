//! The one rule for lateness, which grades and the online judge share.

use jiff::{SignedDuration, Timestamp};

use super::identity::{Identity, fold};
use super::submission::Submission;
use super::{Action, Store};
use crate::config::{Config, CourseSpec, Exception, Late, Moment};
use crate::support::error::Result;

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// When a student or a team must hand in one problem, and what it costs to be late.
#[derive(Debug, Clone, Copy, Default)]
pub struct Deadline {
    /// With their extension, if they have one.
    pub due: Option<Timestamp>,
    pub is_extended: bool,
    pub rule: Late,
    /// When judge.toml says that their last submission came.
    stated_time: Option<Timestamp>,
    last_submission: Option<i64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Lateness {
    /// Each day that has begun counts.
    pub days: u32,
    pub percent_off: f64,
    /// It came after `late.max_days`, and counts only if there is nothing earlier.
    pub is_too_late: bool,
}

impl Deadline {
    /// `exceptions` are those of all the members, because a team hands in together.
    pub fn new(
        config: &Config,
        problem: &str,
        exceptions: &[&Exception],
        last_submission: Option<i64>,
    ) -> Self {
        let (grading, instant) = (config.grading(problem), |moment| {
            config.course.instant(moment)
        });
        let extension = exceptions
            .iter()
            .filter_map(|own| own.deadline)
            .map(instant)
            .max();
        Self {
            due: extension.max(grading.deadline.map(instant)),
            is_extended: extension.is_some(),
            rule: grading.late,
            stated_time: exceptions.iter().find_map(|own| own.submitted).map(instant),
            last_submission,
        }
    }

    /// For someone who may have no submission yet. Extensions are found by the spellings in `[teams]`.
    pub fn of_person(
        store: &Store,
        config: &Config,
        problem: &str,
        person: &Identity,
    ) -> Result<Self> {
        let mut names = Vec::from_iter(person.aliases().chain([fold(&person.label())]));
        let mut teams = (config.teams.iter())
            .map(|(team, members)| Vec::from_iter(members.iter().chain([team]).map(|n| fold(n))));
        let team = teams.find(|team| team.iter().any(|name| names.contains(name)));
        names.extend(team.iter().flatten().cloned());
        let all = config.grading(problem).students.iter();
        let own = all.filter(|(who, _)| names.contains(&fold(who)));
        let mut own = Vec::from_iter(own.map(|(_, own)| own.clone()));
        let mut granted = None;
        for decision in store.decisions(Some(problem))? {
            if let (Action::Extension { deadline }, Some(id)) = (decision.action, decision.student)
            {
                let holder = store.student(id)?.identity;
                // A namesake's extension is not theirs.
                let is_mate = team
                    .iter()
                    .flatten()
                    .any(|name| holder.aliases().any(|alias| alias == *name));
                if holder == *person || is_mate {
                    granted = deadline.map(Moment::Exact);
                }
            }
        }
        if granted.is_some() {
            own.push(Exception::default());
            own.iter_mut().for_each(|own| own.deadline = granted);
        }
        Ok(Self::new(config, problem, &Vec::from_iter(&own), None))
    }

    pub fn submitted_at(&self, submission: &Submission) -> Option<Timestamp> {
        let is_last = (self.last_submission)
            .is_some_and(|last| last == submission.id || submission.copies.contains(&last));
        self.stated_time
            .filter(|_| is_last)
            .or(submission.submitted_at)
    }

    pub fn lateness(&self, submission: &Submission) -> Lateness {
        match self.submitted_at(submission).zip(self.due) {
            Some((at, _)) => self.lateness_at(at),
            // The LMS knows nothing of an extension that only judge.toml grants.
            None if submission.marked_late && !self.is_extended => {
                self.after(self.rule.marked_days)
            }
            None => Lateness::default(),
        }
    }

    /// The lateness of a submission that comes at the time `at`.
    pub fn lateness_at(&self, at: Timestamp) -> Lateness {
        let days = |start| at.duration_since(start).div_duration_f64(DAY).ceil() as u32;
        self.after(self.end_of_day(0).map_or(0, days))
    }

    /// The last moment that is not too late.
    pub fn closes_at(&self) -> Option<Timestamp> {
        self.end_of_day(self.rule.max_days?)
    }

    /// Why `submission` is late, in words.
    pub fn explain(&self, submission: &Submission, course: &CourseSpec) -> String {
        match self.submitted_at(submission).zip(self.due) {
            Some((at, due)) => format!(
                "handed in {}, due {}",
                course.local_time(at),
                course.local_time(due)
            ),
            None => "marked late".to_owned(),
        }
    }

    fn end_of_day(&self, days_late: u32) -> Option<Timestamp> {
        let minutes = i64::from(self.rule.grace_minutes) + 24 * 60 * i64::from(days_late);
        Some(
            self.due?
                .checked_add(SignedDuration::from_mins(minutes))
                .unwrap_or(Timestamp::MAX),
        )
    }

    fn after(&self, days: u32) -> Lateness {
        let is_too_late = self.rule.max_days.is_some_and(|most| days > most);
        let percent_off = if is_too_late {
            100.0
        } else {
            self.rule.percent_per_day.0 * f64::from(days)
        };
        Lateness {
            days,
            percent_off,
            is_too_late,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn the_queue_closes_exactly_when_a_submission_stops_counting(grace_minutes in 0..3000_u32, most in 0..30_u32) {
            let rule = Late { grace_minutes, max_days: Some(most), ..Late::default() };
            let deadline = Deadline { due: Some(Timestamp::UNIX_EPOCH), rule, ..Deadline::default() };
            let last = deadline.closes_at().unwrap();
            prop_assert_eq!(last.as_second(), i64::from(60 * grace_minutes + 86_400 * most));
            let percent_off = 10.0 * f64::from(most);
            prop_assert_eq!(deadline.lateness_at(last), Lateness { days: most, percent_off, is_too_late: false });
            let next = deadline.lateness_at(last + SignedDuration::from_millis(1));
            prop_assert_eq!(next, Lateness { days: most + 1, percent_off: 100.0, is_too_late: true });
        }
    }
}
