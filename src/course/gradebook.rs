//! A graded class as plain data: a row for each student, and the leaderboards.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Serialize;

use super::class::{Class, Group};
use super::store::brief;
use super::{
    Detail, Round, Score, Store, Student, Submission, SuiteResult, SuiteVerdict, Unmatched, fold,
};
use crate::config::{Config, Counts};
use crate::judge::{Entry, Report, rank};
use crate::support::error::{Exit, Result};

#[derive(Debug, Clone, Serialize)]
pub struct Gradebook {
    /// The course's title, which may be empty.
    pub title: String,
    pub problem: String,
    /// Sorted by name.
    pub rows: Vec<Row>,
    /// Sorted by toolchain.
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
    /// The submission that counts.
    pub submission: Option<Submission>,
    /// Its result on each suite of the rubric, the ranked one first.
    pub results: Vec<SuiteResult>,
    pub score: Score,
}

impl Row {
    /// On the ranked suite, with its rank on its leaderboard.
    pub fn entry(&self) -> Option<&Entry> {
        self.results.first().map(|result| &result.entry)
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
struct Scored<'a> {
    submission: &'a Submission,
    results: Vec<SuiteResult>,
    score: Score,
}

/// The toolchain, the cases' fingerprint and the hardware.
type BoardKey = (String, String, String);

impl Gradebook {
    /// The exit status, as for `podium judge`. A student who handed in nothing does not change it.
    pub fn exit(&self) -> Exit {
        let exit = |row: &Row| match (&row.submission, row.score.points) {
            (None, _) => Exit::Success,
            (Some(submission), None) if submission.refusal.is_none() => Exit::JudgeFailed,
            _ if row.entry().is_some()
                && row.results.iter().all(|result| result.entry.is_accepted()) =>
            {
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
        let scorer = Scorer {
            store,
            config,
            problem,
            view: View { toolchain, ..view },
        };
        let (boards, ranks) = scorer.boards(&class)?;
        let mut rows = Vec::new();
        for group in &class.groups {
            rows.extend(scorer.rows(group, &ranks)?);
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

/// Warnings about grades that may not be what the course intends.
fn doubts(config: &Config, problem: &str, rows: &[Row]) -> Vec<String> {
    let is_undated = |row: &&Row| {
        let undated = |s: &Submission| s.submitted_at.is_none() && !s.marked_late;
        // Canvas would have marked it.
        let is_from_canvas = row.student.identity.canvas_id.is_some();
        row.deadline.is_some() && !is_from_canvas && row.submission.iter().any(undated)
    };
    let wanted = Round::for_grades(config, problem);
    let is_provisional = |row: &&Row| {
        let mut draws = row.results.iter().filter_map(|result| result.draw.clone());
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

struct Scorer<'a> {
    store: &'a Store,
    config: &'a Config,
    problem: &'a str,
    view: View<'a>,
}

impl Scorer<'_> {
    fn counts_best(&self) -> bool {
        self.config.grading(self.problem).counts == Counts::Best
    }

    fn score<'a>(
        &self,
        group: &Group,
        submission: &'a Submission,
        detail: Detail,
    ) -> Result<Scored<'a>> {
        let rubric = self
            .config
            .rubric(self.problem, submission.toolchain.as_deref());
        let mut stored = self.store.results(submission.id, detail)?;
        let results = Vec::from_iter(rubric.suites().iter().map_while(|suite| {
            let index = stored.iter().position(|result| result.suite == *suite)?;
            Some(stored.remove(index))
        }));
        let earned = match &submission.refusal {
            Some(cause) => Score::ungraded(&rubric, format_args!("refused: {cause}")),
            None => Score::earned(
                &rubric,
                &Vec::from_iter(results.iter().map(SuiteVerdict::from)),
            ),
        };
        let lateness = group.deadline.lateness(submission);
        let why = || group.deadline.explain(submission, &self.config.course);
        Ok(Scored {
            submission,
            results,
            score: earned.penalised(lateness, why),
        })
    }

    /// The submission that counts. With `best`, one that is not graded yet comes first: it may be the best.
    fn counted<'a>(&self, group: &'a Group) -> Result<Option<&'a Submission>> {
        let candidates = group.candidates(self.config, self.view.toolchain);
        if !self.counts_best() {
            return Ok(candidates.first().copied());
        }
        let merit = |scored: &Scored| {
            let points = match scored.submission.refusal {
                Some(_) => 0.0,
                None => scored.score.points.unwrap_or(f64::INFINITY),
            };
            (
                points,
                scored
                    .results
                    .first()
                    .and_then(|result| result.entry.speedup),
            )
        };
        let mut best = None;
        for submission in candidates {
            let merit = merit(&self.score(group, submission, Detail::Brief)?);
            if best.is_none_or(|(most, _)| merit > most) {
                best = Some((merit, submission));
            }
        }
        Ok(best.map(|(_, submission)| submission))
    }

    fn rows(&self, group: &Group, ranks: &HashMap<i64, usize>) -> Result<Vec<Row>> {
        let (submission, results, score) = match self.counted(group)? {
            Some(submission) => {
                let mut scored = self.score(group, submission, self.view.detail)?;
                if let Some(ranked) = scored.results.first_mut() {
                    ranked.entry.rank = ranks.get(&submission.id).copied();
                }
                let submission = Submission {
                    submitted_at: group.deadline.submitted_at(submission),
                    ..submission.clone()
                };
                (Some(submission), scored.results, scored.score)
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
            deadline: group.deadline.due,
            submission: submission.clone(),
            results: results.clone(),
            score: match group.override_for(student.id) {
                Some((points, why)) => score.clone().overridden(points, why),
                None => score.clone(),
            },
        };
        Ok(group.members.iter().map(row).collect())
    }

    /// The group's result on a leaderboard. A submission that still waits displaces nothing.
    fn standing(
        &self,
        group: &Group,
        candidates: &[&Submission],
    ) -> Result<Option<(i64, SuiteResult)>> {
        let mut best: Option<(i64, SuiteResult)> = None;
        for submission in candidates {
            let mut results = self
                .score(group, submission, Detail::Brief)?
                .results
                .into_iter();
            let Some(result) = results
                .next()
                .filter(|result| result.entry.verdict.is_judged())
            else {
                continue;
            };
            let is_faster =
                |(_, rival): &(_, SuiteResult)| result.entry.speedup > rival.entry.speedup;
            if best.as_ref().is_none_or(is_faster)
                && !group.deadline.lateness(submission).is_too_late
            {
                best = Some((submission.id, result));
            }
            if !self.counts_best() {
                break;
            }
        }
        Ok(best.filter(|(_, result)| result.entry.time_s.is_some()))
    }

    /// The boards, and the rank of each submission on them.
    fn boards(&self, class: &Class) -> Result<(Vec<Board>, HashMap<i64, usize>)> {
        let mut fields: BTreeMap<BoardKey, (Report, Vec<(i64, Entry)>)> = BTreeMap::new();
        for group in &class.groups {
            for (toolchain, candidates) in group.by_toolchain(self.config) {
                if self
                    .view
                    .toolchain
                    .is_some_and(|wanted| wanted != toolchain)
                {
                    continue;
                }
                let Some((id, result)) = self.standing(group, &candidates)? else {
                    continue;
                };
                let hardware = result.landmarks.machine.hardware_id();
                let (_, field) = fields
                    .entry((toolchain.to_owned(), result.fingerprint.cases, hardware))
                    .or_insert_with(|| (Report::clone(&result.landmarks), Vec::new()));
                let (name, flags) = (group.pseudonym.clone(), Default::default());
                field.push((
                    id,
                    Entry {
                        name,
                        flags,
                        ..result.entry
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
