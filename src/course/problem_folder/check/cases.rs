//! Whether the cases can be trusted: they repeat, they differ between draws, and they can be timed.

use std::num::NonZeroU16;
use std::thread;
use std::time::Duration;

use super::{Checker, Outcome, explain};
use crate::config::{CaseKind, Clock, REFERENCE};
use crate::judge::{Contestant, Draw, Entry, Flag, NO_MARK, PreparedSuite, Report};
use crate::support::error::Result;
use crate::support::units::{count, time};

const RUNS: Option<NonZeroU16> = NonZeroU16::new(3);
/// With a shorter reference, even a modest speedup is lost in the noise of starting threads.
const SHORTEST_REFERENCE_S: f64 = 0.02;
const SHORTEST_SOLUTION_S: f64 = 0.002;
/// `time(NULL)`, the usual bad seed, changes once a second.
const CLOCK_TICK: Duration = Duration::from_secs(1);
/// Two draws may give the same answer by chance, so a third is tried then.
const DRAWS: u64 = 3;

impl Checker<'_> {
    /// `None` if the reference or the generator does not repeat itself, which spoils all other checks.
    pub(super) fn public_cases(
        &mut self,
        suite: &str,
        programs: Vec<Contestant>,
    ) -> Result<Option<Report>> {
        let options = self.options(suite, Draw::Public, RUNS);
        let prepared = PreparedSuite::prepare(self.judge, self.problem, options)?;
        let first = prepared.generate_again(self.judge)?;
        thread::sleep(CLOCK_TICK);
        let second = prepared.generate_again(self.judge)?;
        if let Some((case, _)) = first.iter().find(|(case, hash)| second[*case] != **hash) {
            let text = format!(
                "{suite}: the generator gives the case `{case}` another input each time; its output must depend only on its words and `--seed`"
            );
            return self.say(Outcome::Failed, text).map(|()| None);
        }
        let report = self.judge(prepared, programs)?;
        let reference = report.entries.iter().find(|entry| entry.name == REFERENCE);
        match reference.filter(|entry| !entry.is_accepted()) {
            Some(entry) => {
                let fault = match explain(entry) {
                    cause if cause.contains(NO_MARK) => cause,
                    cause => format!("the reference does not repeat its own answer: {cause}"),
                };
                let text = format!("{suite}: {fault}");
                return self.say(Outcome::Failed, text).map(|()| None);
            }
            None if reference.is_some_and(|entry| entry.flags.contains(&Flag::AnswersVary)) => {
                let text =
                    format!("{suite}: the reference's answers pass, but differ between runs");
                self.say(Outcome::Note, text)?;
            }
            None => {
                let cases = count(report.cases.len(), "case");
                self.say(
                    Outcome::Passed,
                    format!("{suite}: the reference repeats itself on {cases}"),
                )?;
            }
        }
        Ok(Some(report))
    }

    /// Compares draws with each other, and not with the public one: a generator that reads its seed
    /// as an `int` may take every large seed for the same.
    pub(super) fn draws_differ(&mut self, suite: &str, public: &Report) -> Result<()> {
        let ranked = public
            .cases
            .iter()
            .filter(|case| case.kind == CaseKind::Ranked);
        let mut fixed = Vec::from_iter(ranked.map(|case| case.case.as_str()));
        let timed = fixed.len();
        if timed == 0 {
            fixed.extend(public.cases.iter().map(|case| case.case.as_str()));
        }
        let (total, first) = (
            fixed.len(),
            self.answers(self.judge, suite, Draw::Fresh(0))?,
        );
        for seed in 1..DRAWS {
            if !fixed.is_empty() {
                let other = self.answers(self.judge, suite, Draw::Fresh(seed))?;
                fixed.retain(|case| first.get(*case) == other.get(*case));
            }
        }
        let advice = match fixed
            .iter()
            .any(|case| self.problem.cases[*case].is_drawn())
        {
            true => {
                "Generate the case from all 63 bits of the seed, and let the answer depend on it"
            }
            false => "Only a case with `generate`, or with {seed} in its `args`, is drawn anew",
        };
        let text = format!(
            "{suite}: every draw gives the same answer to {}, so a program could print that from a table. {advice}",
            fixed.join(", ")
        );
        // One fast answer from a table lifts the mean of all timed cases. Of checks, one hidden is enough.
        match fixed.len() == total || (timed > 0 && !fixed.is_empty()) {
            true => self.say(Outcome::Failed, text),
            false => self.say(
                Outcome::Passed,
                format!("{suite}: hidden draws have different answers"),
            ),
        }
    }

    pub(super) fn cases_last(&mut self, suite: &str, report: &Report) -> Result<()> {
        let mut shortest = None::<f64>;
        for case in report
            .cases
            .iter()
            .filter(|case| case.kind == CaseKind::Ranked)
        {
            // The least of the runs, because a busy machine only adds time.
            let least = |entry: &Entry| {
                let samples = entry
                    .case(&case.case)
                    .filter(|_| entry.is_accepted())?
                    .samples
                    .iter();
                let times = samples.filter_map(|sample| match report.clock {
                    Clock::Judged => Some(sample.judged_s),
                    Clock::Reported => sample.reported_s,
                });
                times.reduce(f64::min)
            };
            for (entry, seconds) in report
                .entries
                .iter()
                .filter_map(|own| Some((own, least(own)?)))
            {
                let (name, took) = (&case.case, time(seconds));
                if entry.name == REFERENCE {
                    shortest = Some(shortest.map_or(seconds, |other| other.min(seconds)));
                    if seconds < SHORTEST_REFERENCE_S {
                        let needed = time(SHORTEST_REFERENCE_S);
                        self.say(Outcome::Failed, format!("{suite}: the case `{name}` is too short to time: the reference takes {took}, and needs at least {needed}. Make it larger, or give it `kind = \"check\"`"))?;
                        break;
                    }
                } else if seconds < SHORTEST_SOLUTION_S {
                    self.say(Outcome::Note, format!("{suite}: {} takes only {took} on `{name}`, so the best programs' times will be noisy", entry.name))?;
                }
            }
        }
        match shortest {
            None => self.say(Outcome::Note, format!("{suite}: no case is timed, so nobody gets a speedup")),
            Some(seconds) if seconds < SHORTEST_REFERENCE_S => Ok(()),
            Some(seconds) => self.say(Outcome::Passed, format!("{suite}: the cases last long enough to time; the reference's shortest takes {}", time(seconds))),
        }
    }
}
