//! A graded class as plain data: a row for each student, and the leaderboards.

use jiff::Timestamp;

use super::boards::{Board, Ranks, boards};
use super::class::{Class, Group};
use super::freshness::{Freshness, Staleness};
use super::scorer::{Scored, Scorer, View};
use super::{
    Round, Score, Store, Student, Submission, SuiteResult, Unmatched, fold, unchanged_starters,
};
use crate::config::Config;
use crate::judge::{Entry, Flag, Verdict};
use crate::support::error::{Exit, Result};

#[derive(Debug, Clone)]
pub struct Gradebook {
    /// The course's title, which may be empty.
    pub title: String,
    pub problem: String,
    /// The names of the assignment's parts, if it has any.
    pub parts: Vec<String>,
    /// Sorted by name.
    pub rows: Vec<Row>,
    /// Sorted by part, or else by toolchain.
    pub boards: Vec<Board>,
    pub unmatched: Vec<Unmatched>,
    /// For staff, such as an extension for a name that no student has.
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Row {
    pub student: Student,
    /// The name to show, which tells namesakes apart.
    pub label: String,
    pub team: Option<String>,
    /// The name on the leaderboards, which a team shares.
    pub pseudonym: String,
    pub deadline: Option<Timestamp>,
    /// The submission that counts.
    pub submission: Option<Submission>,
    /// Part by part, its result on each suite of the rubric, the ranked one first.
    pub results: Vec<SuiteResult>,
    pub score: Score,
    /// Why `podium grade` may give other points.
    pub stale: Option<Staleness>,
}

impl Row {
    fn fewest_cores(&self) -> Option<usize> {
        let machines = self.results.iter().map(|result| &result.landmarks.machine);
        machines.map(|machine| machine.cores).min()
    }

    pub fn was_graded_on_fewer_than(&self, cores: usize) -> bool {
        self.score.points.is_some() && self.fewest_cores().is_some_and(|own| own < cores)
    }

    /// On the ranked suite, with its rank on its leaderboard. An assignment with several parts has none.
    pub fn entry(&self) -> Option<&Entry> {
        self.ranked()
            .next()
            .filter(|_| self.score.subtotals.len() < 2)
            .map(|result| &result.entry)
    }

    /// Each part's result on its ranked suite.
    pub fn ranked(&self) -> impl Iterator<Item = &SuiteResult> {
        self.results
            .chunk_by(|a, b| a.entry.part == b.entry.part)
            .map(|part| &part[0])
    }

    pub fn entry_of(&self, part: &str) -> Option<&Entry> {
        self.ranked()
            .map(|result| &result.entry)
            .find(|entry| entry.part.as_deref() == Some(part))
    }

    /// On the ranked suite. Of several parts, the first that is not accepted decides.
    pub fn verdict(&self) -> Option<Verdict> {
        let verdict = self
            .ranked()
            .map(|result| result.entry.verdict)
            .min_by_key(|verdict| *verdict == Verdict::Accepted);
        verdict.filter(|own| {
            *own != Verdict::Accepted || self.ranked().count() >= self.score.subtotals.len()
        })
    }

    /// An assignment's named parts each have their own.
    pub fn toolchain(&self) -> Option<&str> {
        self.submission
            .as_ref()?
            .toolchain
            .as_deref()
            .filter(|_| self.score.subtotals.is_empty())
    }

    /// Whether other software took cores while its parallelism was measured.
    pub fn was_timed_on_busy_machine(&self) -> bool {
        let mut measured = self
            .results
            .iter()
            .filter_map(|result| result.entry.parallelism);
        measured.any(|found| found.was_busy)
    }
}

impl Gradebook {
    /// The exit status, as for `podium judge`. A student who handed in nothing does not change it.
    pub fn exit(&self) -> Exit {
        let exit = |row: &Row| match (&row.submission, row.score.points) {
            (None, _) => Exit::Success,
            _ if matches!(row.stale, Some(Staleness::PassedOver(_))) => Exit::JudgeFailed,
            (Some(submission), None) if submission.refusal.is_none() => Exit::JudgeFailed,
            _ if row.verdict().is_some()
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
        let class = Class::load(store, config, problem)?;

        let toolchain = view.toolchain.map(|name| config.toolchain(name));
        let toolchain = toolchain.transpose()?.map(|(name, _)| name);
        let scorer = Scorer {
            store,
            config,
            problem,
            view: View { toolchain, ..view },
            freshness: Freshness::default(),
        };
        let (boards, ranks) = boards(&scorer, &class)?;
        let mut rows = Vec::new();
        for group in &class.groups {
            rows.extend(rows_of(&scorer, group, &ranks)?);
        }
        rows.sort_by_cached_key(|row| fold(&row.label));
        let counted = rows.iter().map(|row| (&row.student, &row.submission));
        let starters = unchanged_starters::warning(store, config, problem, counted)?;
        let warnings = [
            class.warnings,
            scorer.freshness.errors(),
            doubts(config, problem, &rows),
            Vec::from_iter(starters),
            Vec::from_iter(unread_commits(store, problem, &rows)?),
        ]
        .concat();
        Ok(Self {
            title: config.course.title.clone(),
            problem: problem.to_owned(),
            parts: config
                .parts(problem, None)
                .into_iter()
                .filter_map(|part| part.name)
                .collect(),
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
    let with_flag = |flag: Flag| {
        let has_it = |row: &&Row| {
            row.results
                .iter()
                .any(|result| result.entry.flags.contains(&flag))
        };
        rows.iter().filter(has_it).count()
    };
    let most_cores = rows.iter().filter_map(Row::fewest_cores).max().unwrap_or(0);
    let had_fewer_cores = |row: &&Row| row.was_graded_on_fewer_than(most_cores);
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
        (
            rows.iter().filter(|row| row.stale.is_some()).count(),
            "grades are stale, so they may not be what the present settings give; run `podium grade`",
        ),
        (
            rows.iter()
                .filter(|row| row.was_timed_on_busy_machine())
                .count(),
            "grades may be too low, because other software kept the machine busy while their parallelism \
             was measured. The CSV export flags them; run `podium grade --again STUDENT` on a quiet machine",
        ),
        (
            with_flag(Flag::ShortRuns),
            "grades may be too low, because their runs are too short to show parallelism. They have the flag \
             `short-runs`; give the suite larger cases, or let its cases grow with `grow_power`",
        ),
        (
            with_flag(Flag::FasterWhenRepeated),
            "grades may be too high, because a first run took far longer than its repeats. They have the flag \
             `faster-when-repeated`; check that those programs keep no answer between runs",
        ),
        (
            with_flag(Flag::GpuDisturbed),
            "grades may be wrong, because the GPU was throttled or busy while they were judged. They have the \
             flag `gpu-disturbed`; run `podium grade --again STUDENT` when the GPU is free",
        ),
        (
            rows.iter().filter(had_fewer_cores).count(),
            "grades were measured on fewer cores than the others, as happens with another number of slots. \
             Set a new `draw`, and grade the whole class in one way",
        ),
    ];
    let present = counts.into_iter().filter(|(count, _)| *count > 0);
    present
        .map(|(count, doubt)| format!("{count} of the {doubt}"))
        .collect()
}

/// A clone's last commit in time is stored only if the deadline was known when the clone was read.
fn unread_commits(store: &Store, problem: &str, rows: &[Row]) -> Result<Option<String>> {
    let mut count = 0;
    for row in rows.iter().filter(|row| row.score.days_late > 0) {
        if let Some((submission, due)) = row.submission.as_ref().zip(row.deadline) {
            count += usize::from(store.has_unread_commits(problem, submission.student, due)?);
        }
    }
    Ok((count > 0).then(|| format!(
        "{count} of the grades may be too low: their git clones were read before the deadline was set or moved \
         earlier, so commits that came in time are missing. Give `podium grade` the folder with the clones again"
    )))
}

/// A row for each member. The online judge shows a student their own from here too.
pub(super) fn rows_of(scorer: &Scorer, group: &Group, ranks: &Ranks) -> Result<Vec<Row>> {
    let (submission, results, score, stale) = match scorer.counted(group)? {
        Some(Scored {
            submission,
            mut results,
            score,
            stale,
        }) => {
            for part in results.chunk_by_mut(|a, b| a.entry.part == b.entry.part) {
                let ranked = &mut part[0].entry;
                ranked.rank = ranks.get(&(submission.id, ranked.part.clone())).copied();
            }
            let submission = Submission {
                submitted_at: group.deadline.submitted_at(submission),
                ..submission.clone()
            };
            (Some(submission), results, score, stale)
        }
        None => {
            let parts = scorer.config.parts(scorer.problem, scorer.view.toolchain);
            (
                None,
                Vec::new(),
                Score::sum(&parts, |part| {
                    Score::ungraded(&part.rubric, "no submission")
                }),
                None,
            )
        }
    };
    let row = |student: &Student| Row {
        student: student.clone(),
        label: group.labels[&student.id].clone(),
        team: group.team.clone(),
        pseudonym: group.pseudonym.clone(),
        deadline: group.deadline.due,
        submission: submission.clone(),
        results: results.clone(),
        score: match group.override_for(student.id) {
            Some((points, why)) => score.clone().overridden(points, why),
            None => score.clone(),
        },
        stale,
    };
    Ok(group.members.iter().map(row).collect())
}
