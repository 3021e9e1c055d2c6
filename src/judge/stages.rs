//! The order of judging. The reference's times set everyone's time limits, so it must run first.
//! Each type here exists only once the reference has had its turn.

use super::case_run::Role;
use super::explain::{self, Wanted};
use super::timing::{self, Effort};
use super::{
    Baseline, Contestant, Entry, Judge, PreparedSuite, Report, SuiteRun, checks, diagnose,
    parallelism, problem, rank, sanitize,
};
use crate::config::{CaseKind, REFERENCE, Rubric};
use crate::programs::Source;
use crate::support::error::Result;

/// A suite whose reference has run the checks.
pub struct CheckedSuite<'a> {
    suite: PreparedSuite<'a>,
    /// The reference's run comes first.
    runs: Vec<SuiteRun>,
    baselines: Vec<EarlierVersion>,
}

/// What a program is compared with. It is timed, but not ranked.
struct EarlierVersion {
    /// The program's place among the runs.
    of: usize,
    contestant: Contestant,
    commit: Option<String>,
}

impl<'a> CheckedSuite<'a> {
    /// Checks the reference, and then `variants`.
    pub fn start(
        judge: &Judge,
        suite: PreparedSuite<'a>,
        variants: Vec<Contestant>,
    ) -> Result<Self> {
        let mut reference = reference_run(&suite);
        checks::run_all(judge, &suite, &mut reference)?;
        let mut checked = Self {
            suite,
            runs: vec![reference],
            baselines: Vec::new(),
        };
        for variant in variants {
            checked.add(judge, variant, None)?;
        }
        Ok(checked)
    }

    /// Checks one more contestant, and first under sanitizers if `sanitize` has its source.
    pub fn add(
        &mut self,
        judge: &Judge,
        contestant: Contestant,
        sanitize: Option<&Source>,
    ) -> Result<()> {
        self.runs
            .push(check(judge, &self.suite, contestant, sanitize)?);
        Ok(())
    }

    /// Has `contestant` take turns with the program that was added last, if that has passed so far.
    pub fn add_baseline(&mut self, contestant: Contestant, commit: Option<String>) {
        let of = self.runs.len() - 1;
        if self.runs[of].entry.is_accepted() {
            self.baselines.push(EarlierVersion {
                of,
                contestant,
                commit,
            });
        }
    }

    /// Checks the variants in `wanted`, or else the problem's landmarks.
    pub fn add_variants(&mut self, judge: &Judge, wanted: Option<&[String]>) -> Result<()> {
        let mut variants = self.suite.variants(judge, wanted)?.into_iter();
        variants.try_for_each(|variant| self.add(judge, variant, None))
    }

    /// The report so far, if there are programs and the judging of each has ended with a rejection.
    pub fn final_report(&self, judge: &Judge) -> Option<Report> {
        let mut programs = self
            .runs
            .iter()
            .filter(|run| !run.entry.built_in)
            .peekable();
        let is_out = |run: &SuiteRun| run.runnable().is_none() && run.entry.verdict.is_judged();
        let entries = || self.runs.iter().map(|run| run.entry.clone()).collect();
        (programs.peek().is_some() && programs.all(is_out))
            .then(|| self.suite.report(judge, entries()))
    }

    /// Times all its contestants against each other.
    pub fn time(self, judge: &Judge) -> Result<TimedSuite<'a>> {
        let Self {
            suite,
            mut runs,
            baselines,
        } = self;
        let ranked = runs.len();
        runs.extend(
            (baselines.iter()).map(|earlier| SuiteRun::new(&suite, earlier.contestant.clone())),
        );
        for place in baselines
            .iter()
            .map(|earlier| earlier.of)
            .chain(ranked..runs.len())
        {
            runs[place].is_compared = true;
        }
        timing::time(judge, &suite, &mut runs, Effort::UntilSteady)?;
        for (EarlierVersion { of, commit, .. }, run) in
            baselines.into_iter().zip(runs.split_off(ranked))
        {
            let entry = &mut runs[of].entry;
            entry.baseline = Some(Baseline::of(entry, run.entry, commit, suite.options.clock));
        }
        Ok(TimedSuite { suite, runs })
    }
}

/// A suite whose reference has been timed. Further contestants can be judged on it one by one.
pub struct TimedSuite<'a> {
    suite: PreparedSuite<'a>,
    runs: Vec<SuiteRun>,
}

impl TimedSuite<'_> {
    /// Times its contestants with each number of `workers`, and with `profile` profiles them. A
    /// program that `rubric_of` has a rubric for is measured as that asks.
    pub fn diagnose(
        &mut self,
        judge: &Judge,
        workers: &[usize],
        profile: bool,
        rubric_of: &dyn Fn(&Entry) -> Option<Rubric>,
    ) -> Result<()> {
        for run in &mut self.runs {
            if let Some(rubric) = rubric_of(&run.entry).filter(|_| !run.entry.built_in) {
                parallelism::measure(judge, &self.suite, run, (&rubric, workers))?;
            }
            if !workers.is_empty() && run.entry.parallelism.is_none() {
                parallelism::scale(judge, &self.suite, run, workers)?;
            }
            if profile && !run.entry.built_in {
                diagnose::profile(judge, &self.suite, run)?;
            }
        }
        Ok(())
    }

    /// Says why its programs are slow.
    pub fn explain(&mut self, judge: &Judge, wanted: Wanted) -> Result<()> {
        let mut runs = self.runs.iter_mut();
        runs.try_for_each(|run| explain::add_to(judge, &self.suite, run, wanted))
    }

    /// False once an input has gone from the disk, so that the suite must be prepared again.
    pub fn is_intact(&self) -> bool {
        self.suite
            .cases
            .iter()
            .all(|case| case.inputs.check_files().is_ok())
    }

    pub fn report(&self, judge: &Judge) -> Report {
        self.suite.report(
            judge,
            self.runs.iter().map(|run| run.entry.clone()).collect(),
        )
    }

    /// Times `program`, which has passed, in turn with an `earlier` version of it.
    pub fn compare(
        &self,
        judge: &Judge,
        program: Contestant,
        earlier: Contestant,
    ) -> Result<Baseline> {
        let suite = &self.suite;
        let mut runs = [program, earlier].map(|contestant| SuiteRun::new(suite, contestant));
        runs.iter_mut().for_each(|run| run.is_compared = true);
        for case in suite.cases_of_kind(CaseKind::Ranked) {
            timing::time_on(judge, suite, case, &mut runs, Effort::UntilSteady)?;
        }
        let [program, earlier] = runs.map(|run| run.entry);
        Ok(Baseline::of(&program, earlier, None, suite.options.clock))
    }

    /// Checks a further contestant. Several may be checked at once.
    pub fn check(
        &self,
        judge: &Judge,
        contestant: Contestant,
        sanitize: Option<&Source>,
    ) -> Result<SuiteRun> {
        check(judge, &self.suite, contestant, sanitize)
    }

    /// The variant `name` at this moment, from a few runs or, if `is_thorough`, from as many as a
    /// submission gets. It has no `time_s` if it cannot run here.
    pub fn time_variant(&self, judge: &Judge, name: &str, is_thorough: bool) -> Result<Entry> {
        let suite = &self.suite;
        let mut run = [match name {
            REFERENCE => reference_run(suite),
            _ => SuiteRun::new(suite, problem::contestant(judge, suite.problem.spec, name)?),
        }];
        run[0].is_fresh |= is_thorough;
        let effort = if is_thorough {
            Effort::Half
        } else {
            Effort::Brief
        };
        for case in suite.cases_of_kind(CaseKind::Ranked) {
            timing::time_on(judge, suite, case, &mut run, effort)?;
        }
        let [SuiteRun { entry, .. }] = run;
        let time_s = rank::ranked_time(&entry, suite.options.clock);
        Ok(Entry { time_s, ..entry })
    }

    /// Times a contestant that `check` has checked.
    pub fn time(&self, judge: &Judge, run: &mut SuiteRun) -> Result<()> {
        timing::time(judge, &self.suite, std::slice::from_mut(run), Effort::Brief)
    }

    /// See `timing::needs_fresh_rival`.
    pub fn needs_fresh_rival(&self, run: &SuiteRun, rival_s: f64) -> bool {
        timing::needs_fresh_rival(&self.suite, run, rival_s)
    }

    /// After `time`, measures whatever else `rubric` needs.
    pub fn finish(
        &self,
        judge: &Judge,
        mut run: SuiteRun,
        profile: bool,
        rubric: Option<&Rubric>,
    ) -> Result<Entry> {
        if let Some(rubric) = rubric {
            parallelism::measure(judge, &self.suite, &mut run, (rubric, &[]))?;
        }
        let wanted = Wanted {
            explanation: profile,
            assembly: profile,
            profile_file: None,
        };
        explain::add_to(judge, &self.suite, &mut run, wanted)?;
        if profile {
            diagnose::profile(judge, &self.suite, &mut run)?;
        }
        Ok(run.entry)
    }
}

fn check(
    judge: &Judge,
    suite: &PreparedSuite,
    contestant: Contestant,
    sanitize: Option<&Source>,
) -> Result<SuiteRun> {
    let mut run = SuiteRun::new(suite, contestant);
    if let Some(source) = sanitize {
        sanitize::check(judge, suite, &mut run, source)?;
    }
    checks::run_all(judge, suite, &mut run).map(|()| run)
}

fn reference_run(suite: &PreparedSuite) -> SuiteRun {
    let mut reference = SuiteRun::new(suite, suite.problem.reference.clone());
    reference.mode.role = Role::Reference;
    reference
}
