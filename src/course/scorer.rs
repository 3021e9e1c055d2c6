//! Scores a group's submissions from their stored results, and picks the one that counts.

use super::class::Group;
use super::freshness::{Freshness, Staleness};
use super::{Detail, PartSuite, Score, Store, Submission, SuiteResult, SuiteVerdict};
use crate::config::{Config, Counts};
use crate::judge::Verdict;
use crate::support::error::Result;

#[derive(Debug, Clone, Copy, Default)]
pub struct View<'a> {
    /// Only submissions with this toolchain, for a course that sets a problem once with each.
    pub toolchain: Option<&'a str>,
    pub detail: Detail,
}

pub struct Scorer<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub problem: &'a str,
    pub view: View<'a>,
    pub freshness: Freshness,
}

/// A submission that might count.
pub struct Scored<'a> {
    pub submission: &'a Submission,
    /// Part by part, on each suite of its rubric, the ranked one first.
    pub results: Vec<SuiteResult>,
    pub score: Score,
    pub stale: Option<Staleness>,
}

impl Scored<'_> {
    fn has_verdict(&self, is_wanted: fn(Verdict) -> bool) -> bool {
        self.results
            .iter()
            .any(|result| is_wanted(result.entry.verdict))
    }

    fn earns_points(&self) -> bool {
        self.score.points.is_some_and(|points| points > 0.0)
    }
}

impl Scorer<'_> {
    pub fn counts_best(&self) -> bool {
        self.config.grading(self.problem).counts == Counts::Best
    }

    pub fn score<'a>(
        &self,
        group: &Group,
        submission: &'a Submission,
        detail: Detail,
    ) -> Result<Scored<'a>> {
        let parts = self
            .config
            .parts(self.problem, submission.toolchain.as_deref());
        let (mut stored, mut results) = (self.store.results(submission.id, detail)?, Vec::new());
        for part in &parts {
            results.extend(PartSuite::all_of(part).map_while(|run| {
                Some(stored.remove(stored.iter().position(|result| run.is_of(result))?))
            }));
        }
        let earned = match &submission.refusal {
            Some(cause) => Score::sum(&parts, |part| {
                Score::ungraded(&part.rubric, format_args!("refused: {cause}"))
            }),
            None => Score::earned_on(
                &parts,
                &Vec::from_iter(results.iter().map(SuiteVerdict::from)),
            ),
        };
        let lateness = group.deadline.lateness(submission);
        let why = || group.deadline.explain(submission, &self.config.course);
        Ok(Scored {
            submission,
            stale: self.freshness.of(self.config, submission, &results),
            results,
            score: earned.penalised(lateness, why),
        })
    }

    /// The submission that counts.
    pub fn counted<'a>(&self, group: &'a Group) -> Result<Option<Scored<'a>>> {
        let candidates = group.candidates(self.config, self.view.toolchain);
        let chosen = match self.counts_best() {
            true => self.best(group, &candidates)?,
            false => self.preferred(group, &candidates)?,
        };
        let in_detail = |(submission, doubt): (&'a Submission, Option<Staleness>)| {
            let scored = self.score(group, submission, self.view.detail)?;
            Ok(Scored {
                stale: scored.stale.or(doubt),
                ..scored
            })
        };
        chosen.map(in_detail).transpose()
    }

    /// An upload that this machine cannot run does not take away the points of the one before it.
    /// Where that one has none, the student is not graded, because the upload may deserve some.
    fn preferred<'a>(
        &self,
        group: &Group,
        candidates: &[&'a Submission],
    ) -> Result<Option<(&'a Submission, Option<Staleness>)>> {
        let Some(&first) = candidates.first() else {
            return Ok(None);
        };
        for &submission in candidates {
            let scored = self.score(group, submission, Detail::Brief)?;
            if submission.id != first.id && scored.earns_points() {
                return Ok(Some((submission, Some(Staleness::PassedOver(first.id)))));
            } else if !scored.has_verdict(|verdict| verdict == Verdict::Skipped)
                || !submission.is_upload()
            {
                break;
            }
        }
        Ok(Some((first, None)))
    }

    /// One that is still to be judged comes first, because it may be the best. One that the judge
    /// could not run comes after those with points, and before a zero.
    fn best<'a>(
        &self,
        group: &Group,
        candidates: &[&'a Submission],
    ) -> Result<Option<(&'a Submission, Option<Staleness>)>> {
        let all = candidates
            .iter()
            .map(|submission| self.score(group, submission, Detail::Brief));
        let all = all.collect::<Result<Vec<_>>>()?;
        let could_not_run = |scored: &Scored| scored.has_verdict(|verdict| !verdict.is_judged());
        let merit = |scored: &Scored| {
            let points = match scored.score.points {
                _ if scored.submission.refusal.is_some() => 0.0,
                None if could_not_run(scored) => f64::MIN_POSITIVE,
                points => points.unwrap_or(f64::INFINITY),
            };
            (
                points,
                scored
                    .results
                    .first()
                    .and_then(|result| result.entry.speedup),
            )
        };
        let best = all.iter().reduce(|best, next| {
            if merit(next) > merit(best) {
                next
            } else {
                best
            }
        });
        Ok(best.map(|best| {
            let mut rivals = all
                .iter()
                .filter(|rival| rival.submission.id != best.submission.id);
            let doubt = rivals.find_map(|rival| match could_not_run(rival) {
                true => Some(Staleness::PassedOver(rival.submission.id)),
                false => rival.stale.map(|_| Staleness::RivalIsStale),
            });
            (
                best.submission,
                doubt.filter(|_| best.score.points.is_some()),
            )
        }))
    }
}
