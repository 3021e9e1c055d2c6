//! Whether a stored result still rests on the course's present settings and files.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::round::Round;
use super::submission::Submission;
use super::suite_result::SuiteResult;
use crate::config::Config;
use crate::judge::{Entry, fingerprint};
use crate::support::error::Result;
use crate::support::mutex::lock;

/// A fingerprint is kept for this many times as long as it took to read the course's files.
const KEPT_FOR: u32 = 50;
const KEPT_AT_LEAST: Duration = Duration::from_millis(200);

/// Why a result, or a grade, may differ from what a new run would give. Students may see it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Staleness {
    Cases,
    Toolchain,
    Draw,
    Suite,
    /// The present fingerprint cannot be worked out.
    Unknown,
    /// With `counts = "best"`.
    RivalIsStale,
    /// This submission might count instead.
    PassedOver(i64),
}

impl fmt::Display for Staleness {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Cases => "the cases or limits have changed since it was judged",
            Self::Toolchain => "the toolchain's settings have changed since it was judged",
            Self::Draw => "the course has drawn new hidden cases since it was judged",
            Self::Suite => "the course uses other suites than when it was judged",
            Self::Unknown => "podium cannot read a file that it was judged with",
            Self::RivalIsStale => {
                "another submission may be the best, and its result is from older settings"
            }
            Self::PassedOver(id) => {
                return write!(
                    out,
                    "submission {id} may count instead, but the judge could not run it"
                );
            }
        })
    }
}

/// Use it with one `Config` only. It notices when the files that the settings name change.
#[derive(Default, Clone)]
pub struct Freshness(Arc<Mutex<HashMap<Subject, Kept>>>);

#[derive(PartialEq, Eq, Hash)]
enum Subject {
    /// The problem, the suite and the draw's label.
    Cases(String, String, Option<String>),
    /// The problem, the part and the toolchain.
    Program(String, Option<String>, Option<String>),
}

struct Kept {
    fingerprint: Result<String, String>,
    until: Instant,
}

impl Freshness {
    /// `None` if all of a submission's `results` are current.
    pub fn of(
        &self,
        config: &Config,
        submission: &Submission,
        results: &[SuiteResult],
    ) -> Option<Staleness> {
        results
            .iter()
            .find_map(|result| self.of_result(config, submission, result))
    }

    pub fn of_result(
        &self,
        config: &Config,
        submission: &Submission,
        result: &SuiteResult,
    ) -> Option<Staleness> {
        let Submission {
            problem, toolchain, ..
        } = submission;
        let round = result.round(config, submission);
        if matches!(round, Round::Final(_)) && round != Round::for_grades(config, problem) {
            return Some(Staleness::Draw);
        }
        let subject = Subject::Cases(
            problem.clone(),
            result.suite.clone(),
            round.label().map(str::to_owned),
        );
        let cases = self.current(subject, || {
            let draw = round.draw(config)?;
            fingerprint::of_cases(config, config.problem(problem)?.1, &result.suite, &draw)
        });
        let Entry {
            part,
            toolchain: built_with,
            ..
        } = &result.entry;
        let used = if part.is_some() {
            built_with
        } else {
            toolchain
        };
        let built = self.current(
            Subject::Program(problem.clone(), part.clone(), used.clone()),
            || {
                let part = config.part(problem, part.as_deref(), toolchain.as_deref());
                fingerprint::of_part(config, &part, built_with.as_deref())
            },
        );
        match cases.zip(built) {
            None => Some(Staleness::Unknown),
            Some((cases, _)) if cases != result.fingerprint.cases => Some(Staleness::Cases),
            Some((_, built)) if built != result.fingerprint.toolchain => Some(Staleness::Toolchain),
            Some(_) => None,
        }
    }

    /// Why some results are `Staleness::Unknown`. This is for staff.
    pub fn errors(&self) -> Vec<String> {
        let kept = lock(&self.0);
        let mut errors = Vec::from_iter(
            kept.values()
                .filter_map(|kept| kept.fingerprint.clone().err()),
        );
        errors.sort();
        errors.dedup();
        errors
    }

    fn current(
        &self,
        subject: Subject,
        work_out: impl FnOnce() -> Result<String>,
    ) -> Option<String> {
        let (mut all, start) = (lock(&self.0), Instant::now());
        if let Some(kept) = all.get(&subject).filter(|kept| start < kept.until) {
            return kept.fingerprint.clone().ok();
        }
        let fingerprint = work_out().map_err(|error| error.to_string());
        let until = Instant::now() + KEPT_AT_LEAST.max(start.elapsed() * KEPT_FOR);
        all.insert(
            subject,
            Kept {
                fingerprint: fingerprint.clone(),
                until,
            },
        );
        fingerprint.ok()
    }
}
