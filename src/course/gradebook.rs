//! A graded class as plain data: a row for each student, and the leaderboards.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use super::class::{Class, Group};
use super::store::brief;
use super::{Detail, Round, Score, Store, Student, Submission, SuiteResult, Unmatched, fold};
use crate::config::{Config, Counts};
use crate::judge::{Entry, Report, rank};
use crate::support::error::{Exit, Result};

#[derive(Debug, Clone, Serialize)]
pub struct Gradebook {
    /// The course's; may be empty.
    pub title: String,
    pub problem: String,
    /// By name.
    pub rows: Vec<Row>,
    /// By toolchain.
    pub boards: Vec<Board>,
    pub unmatched: Vec<Unmatched>,
    /// For staff, such as an extension for a name that no student has.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Row {
    pub student: Student,
    pub team: Option<String>,
    /// The name on the leaderboards, which a team shares.
    pub pseudonym: String,
    pub deadline: Option<Timestamp>,
    /// The one that counts.
    pub submission: Option<Submission>,
    /// Its outcome on each suite of the rubric, the ranked one first.
    pub outcomes: Vec<SuiteResult>,
    pub score: Score,
}

impl Row {
    /// On the ranked suite, with its rank on its leaderboard.
    pub fn entry(&self) -> Option<&Entry> {
        self.outcomes.first().map(|outcome| &outcome.entry)
    }
}

/// One toolchain on one set of cases on one kind of hardware. It is safe to publish.
#[derive(Debug, Clone, Serialize)]
pub struct Board {
    pub toolchain: String,
    /// The accepted programs under their pseudonyms, fastest first, and among them the built-in
    /// variants, which have no rank. Entries are `Detail::Brief`.
    pub report: Report,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct View<'a> {
    /// Only submissions with this toolchain, for a course that sets a problem once with each.
    pub toolchain: Option<&'a str>,
    pub detail: Detail,
}

/// A submission that might count.
struct Marked<'a> {
    submission: &'a Submission,
    outcomes: Vec<SuiteResult>,
    score: Score,
}

/// Toolchain, setup and hardware.
type BoardKey = (String, String, String);

impl Gradebook {
    /// As for `podium judge`. A student who handed in nothing does not bear on it.
    pub fn exit(&self) -> Exit {
        let exit = |row: &Row| match (&row.submission, row.score.points) {
            (None, _) => Exit::Success,
            (Some(submission), None) if submission.refusal.is_none() => Exit::JudgeFailed,
            _ if row.entry().is_some() && row.outcomes.iter().all(|o| o.entry.is_accepted()) => {
                Exit::Success
            }
            _ => Exit::Rejected,
        };
        self.rows.iter().map(exit).max().unwrap_or(Exit::Success)
    }

    pub fn load(store: &Store, config: &Config, problem: &str, view: View) -> Result<Self> {
        let problem = config.problem(problem)?.0;
        let toolchain = view.toolchain.map(|name| config.toolchain(name));
        let toolchain = toolchain.transpose()?.map(|(name, _)| name);
        let class = Class::load(store, config, problem)?;
        let marker = Marker {
            store,
            config,
            problem,
            view: View { toolchain, ..view },
        };
        let (boards, ranks) = marker.boards(&class)?;
        let mut rows = Vec::new();
        for group in &class.groups {
            rows.extend(marker.rows(group, &ranks)?);
        }
        rows.sort_by_cached_key(|row| fold(&row.student.identity.label()));
        let warnings = [class.warnings, doubts(config, problem, &rows)].concat();
        Ok(Self {
            title: config.course.title.clone(),
            problem: problem.to_owned(),
            rows,
            boards,
            unmatched: store.unmatched(problem)?,
            warnings,
        })
    }
}

/// What could make these grades other than the course means them to be.
fn doubts(config: &Config, problem: &str, rows: &[Row]) -> Vec<String> {
    let is_undated = |row: &&Row| {
        let undated = |s: &Submission| s.submitted_at.is_none() && !s.marked_late;
        // Canvas would have marked it.
        let is_from_canvas = row.student.identity.canvas_id.is_some();
        row.deadline.is_some() && !is_from_canvas && row.submission.iter().any(undated)
    };
    let wanted = Round::for_grades(config, problem);
    let is_provisional = |row: &&Row| {
        let mut draws = row
            .outcomes
            .iter()
            .filter_map(|outcome| outcome.draw.clone());
        draws.any(|label| Round::Final(label) != wanted)
    };
    let counts = [
        (
            rows.iter().filter(is_undated).count(),
            "submissions do not say when they came and count as on time; set `submitted` in \
             judge.toml for those that were late",
        ),
        (
            rows.iter().filter(is_provisional).count(),
            "grades do not rest on the final draw of hidden cases yet; run `podium grade`",
        ),
    ];
    let present = counts.into_iter().filter(|(count, _)| *count > 0);
    present
        .map(|(count, doubt)| format!("{count} of the {doubt}"))
        .collect()
}

struct Marker<'a> {
    store: &'a Store,
    config: &'a Config,
    problem: &'a str,
    view: View<'a>,
}

impl Marker<'_> {
    fn counts_best(&self) -> bool {
        self.config.grading(self.problem).counts == Counts::Best
    }

    fn mark<'a>(
        &self,
        group: &Group,
        submission: &'a Submission,
        detail: Detail,
    ) -> Result<Marked<'a>> {
        let rubric = self
            .config
            .rubric(self.problem, submission.toolchain.as_deref());
        let mut stored = self.store.outcomes(submission.id, detail)?;
        let outcomes = Vec::from_iter(rubric.suites().iter().map_while(|suite| {
            let index = stored.iter().position(|outcome| outcome.suite == *suite)?;
            Some(stored.remove(index))
        }));
        let earned = match &submission.refusal {
            Some(cause) => Score::ungraded(&rubric, format_args!("refused: {cause}")),
            None => Score::earned(&rubric, &outcomes),
        };
        let late = group.lateness(self.config, submission);
        let per_day = self.config.grading(self.problem).late.percent_per_day.0;
        let percent = match late.is_excluded {
            true => 100.0,
            false => per_day * f64::from(late.days),
        };
        Ok(Marked {
            submission,
            outcomes,
            score: earned.penalised(late.days, percent, &late.reason),
        })
    }

    /// While one submission is not graded, the best is not known.
    fn counted<'a>(&self, group: &'a Group) -> Result<Option<&'a Submission>> {
        let claimants = group.claimants(self.config, self.view.toolchain);
        if !self.counts_best() {
            return Ok(claimants.first().copied());
        }
        let merit = |marked: &Marked| {
            let points = match marked.submission.refusal {
                Some(_) => 0.0,
                None => marked.score.points.unwrap_or(f64::INFINITY),
            };
            (
                points,
                marked.outcomes.first().and_then(|o| o.entry.speedup),
            )
        };
        let mut best = None;
        for submission in claimants {
            let merit = merit(&self.mark(group, submission, Detail::Brief)?);
            if best.is_none_or(|(most, _)| merit > most) {
                best = Some((merit, submission));
            }
        }
        Ok(best.map(|(_, submission)| submission))
    }

    fn rows(&self, group: &Group, ranks: &HashMap<i64, usize>) -> Result<Vec<Row>> {
        let (submission, outcomes, score) = match self.counted(group)? {
            Some(submission) => {
                let mut marked = self.mark(group, submission, self.view.detail)?;
                if let Some(ranked) = marked.outcomes.first_mut() {
                    ranked.entry.rank = ranks.get(&submission.id).copied();
                }
                let submission = Submission {
                    submitted_at: group.submitted_at(self.config, submission),
                    ..submission.clone()
                };
                (Some(submission), marked.outcomes, marked.score)
            }
            None => {
                let rubric = self.config.rubric(self.problem, self.view.toolchain);
                (None, Vec::new(), Score::ungraded(&rubric, "no submission"))
            }
        };
        let row = |student: &Student| Row {
            student: student.clone(),
            team: group.team.clone(),
            pseudonym: group.pseudonym.clone(),
            deadline: group.deadline(self.config, self.config.grading(self.problem)),
            submission: submission.clone(),
            outcomes: outcomes.clone(),
            score: match group.override_for(student.id) {
                Some((points, why)) => score.clone().overridden(points, why),
                None => score.clone(),
            },
        };
        Ok(group.members.iter().map(row).collect())
    }

    /// What stands on a leaderboard for a group. A submission that still waits displaces nothing.
    fn standing(
        &self,
        group: &Group,
        claimants: &[&Submission],
    ) -> Result<Option<(i64, SuiteResult)>> {
        let mut best: Option<(i64, SuiteResult)> = None;
        for submission in claimants {
            let mut outcomes = self
                .mark(group, submission, Detail::Brief)?
                .outcomes
                .into_iter();
            let Some(outcome) = outcomes.next().filter(|o| o.entry.verdict.is_judged()) else {
                continue;
            };
            let is_faster =
                |(_, rival): &(_, SuiteResult)| outcome.entry.speedup > rival.entry.speedup;
            if best.as_ref().is_none_or(is_faster)
                && !group.lateness(self.config, submission).is_excluded
            {
                best = Some((submission.id, outcome));
            }
            if !self.counts_best() {
                break;
            }
        }
        Ok(best.filter(|(_, outcome)| outcome.entry.time_s.is_some()))
    }

    /// The boards, and the rank of each submission on them.
    fn boards(&self, class: &Class) -> Result<(Vec<Board>, HashMap<i64, usize>)> {
        let mut fields: BTreeMap<BoardKey, (Report, Vec<(i64, Entry)>)> = BTreeMap::new();
        for group in &class.groups {
            for (toolchain, claimants) in group.contests(self.config) {
                if self
                    .view
                    .toolchain
                    .is_some_and(|wanted| wanted != toolchain)
                {
                    continue;
                }
                let Some((id, outcome)) = self.standing(group, &claimants)? else {
                    continue;
                };
                let hardware = outcome.landmarks.machine.hardware_id();
                let (_, field) = fields
                    .entry((toolchain.to_owned(), outcome.setup, hardware))
                    .or_insert_with(|| (Report::clone(&outcome.landmarks), Vec::new()));
                let (name, flags) = (group.pseudonym.clone(), Default::default());
                field.push((
                    id,
                    Entry {
                        name,
                        flags,
                        ..outcome.entry
                    },
                ));
            }
        }
        let mut ranks = HashMap::new();
        let board =
            |((toolchain, ..), (mut report, field)): (BoardKey, (Report, Vec<(i64, Entry)>))| {
                // Students are ranked among themselves, and then sorted in among the landmarks.
                let mut entries = Vec::from_iter(field.iter().map(|(_, entry)| entry.clone()));
                rank(&mut entries, report.clock);
                let places: HashMap<String, Option<usize>> = entries
                    .into_iter()
                    .map(|entry| (entry.name, entry.rank))
                    .collect();
                ranks.extend(
                    field
                        .iter()
                        .filter_map(|(id, e)| Some((*id, places[&e.name]?))),
                );
                let landmarks = report.entries.iter().filter(|e| e.is_accepted()).map(brief);
                report.entries = landmarks.chain(field.into_iter().map(|(_, e)| e)).collect();
                rank(&mut report.entries, report.clock);
                for entry in &mut report.entries {
                    entry.rank = places.get(&entry.name).copied().flatten();
                }
                Board { toolchain, report }
            };
        let boards = fields.into_iter().map(board).collect();
        Ok((boards, ranks))
    }
}
