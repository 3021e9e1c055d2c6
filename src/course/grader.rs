//! Takes submissions through the judge: builds and checks side by side, timed runs alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use rayon::prelude::*;

use super::order::{recipe, setup};
use super::{Order, Round, Store, SuiteResult};
use crate::config::CaseKind;
use crate::judge::{Contest, Draw, Judge, Options, Report, Trial, Verdict};
use crate::programs::Source;
use crate::support::error::{Context, Error, Result};
use crate::support::text::shell_line;

/// Keeps each suite's cases ready between submissions, so make one and keep it.
pub struct Grader<'a> {
    judge: &'a Judge<'a>,
    stages: BTreeMap<StageKey, Stage<'a>>,
    /// Setups and hardware whose variants need no timing, from `Store::complete_landmarks`.
    pub known_landmarks: Vec<(String, String)>,
    /// Explains failures on hidden cases. Such outcomes must not be stored.
    pub reveal: bool,
}

/// Problem, suite and round.
type StageKey = (String, String, Round);

struct Stage<'a> {
    contest: Contest<'a>,
    setup: String,
    draw: Option<String>,
    landmarks: Arc<Report>,
}

impl<'a> Grader<'a> {
    pub fn new(judge: &'a Judge<'a>) -> Self {
        Self {
            judge,
            stages: BTreeMap::new(),
            known_landmarks: Vec::new(),
            reveal: false,
        }
    }

    /// Records each order's outcomes as soon as it has them, and then tells `done`. A failure that
    /// concerns one submission alone is no error but its verdict, `judge-error`.
    pub fn judge_all(
        &mut self,
        store: &Store,
        orders: &[Order],
        done: &mut dyn FnMut(&Order, &[SuiteResult]),
    ) -> Result<()> {
        self.known_landmarks = store.complete_landmarks()?;
        // Enough to keep every core building, and few enough that an interrupt wastes little.
        for batch in orders.chunks(4 * self.judge.machine.cores) {
            let with_source = |order: &Order| Ok((order.clone(), store.source_of(order)?));
            let batch = batch.iter().map(with_source).collect::<Result<Vec<_>>>()?;
            self.run(&batch, &mut |order, outcomes| {
                store.record(order.submission, &outcomes)?;
                done(order, &outcomes);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Judges without a store.
    pub fn run(
        &mut self,
        batch: &[(Order, Source)],
        deliver: &mut dyn FnMut(&Order, Vec<SuiteResult>) -> Result<()>,
    ) -> Result<()> {
        self.judge.isolation()?;
        for key in batch.iter().flat_map(|(order, _)| stage_keys(order)) {
            if !self.stages.contains_key(&key) {
                let stage = self.open(&key)?;
                self.stages.insert(key, stage);
            }
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.workers(batch.len()));
        let checked: Vec<Vec<Trial>> = pool.build().cannot("start threads")?.install(|| {
            let each = batch.par_iter().with_max_len(1);
            each.map(|(order, source)| self.check(order, source))
                .collect::<Result<_>>()
        })?;
        for ((order, source), mut trials) in batch.iter().zip(checked) {
            // Its neighbours may have slowed it down, so it gets the machine to itself.
            let was_slow = |trial: &Trial| trial.entry.verdict == Verdict::TimeLimit;
            if self.workers(batch.len()) > 1 && trials.iter().any(was_slow) {
                trials = self.check(order, source)?;
            }
            let timed = stage_keys(order).zip(trials);
            let outcomes = timed.map(|(key, trial)| self.time(&key, trial));
            deliver(order, outcomes.collect::<Result<_>>()?)?;
        }
        Ok(())
    }

    /// As many as there are cores, and memory for their builds.
    fn workers(&self, submissions: usize) -> usize {
        let machine = &self.judge.machine;
        let fitting = machine.memory_bytes / self.judge.config.limits.memory_mb.bytes();
        machine
            .cores
            .min(fitting as usize)
            .clamp(1, submissions.max(1))
    }

    fn open(&self, (problem, suite, round): &StageKey) -> Result<Stage<'a>> {
        let config = self.judge.config;
        let draw = round.draw(config)?;
        let setup = setup(config, problem, suite, &draw)?;
        let label = match &draw {
            Draw::Hidden { label, .. } => Some(label.clone()),
            _ => None,
        };
        let options = Options {
            suite: Some(suite.clone()),
            draw,
            reveal: self.reveal,
            repeat_flags: vec!["--suite".to_owned(), suite.clone()],
            ..Options::new(config.clock)
        };
        let contest = Contest::open(self.judge, problem, options)?;
        // The reference runs in any case, because the time limits follow from its times.
        let here = (setup.clone(), self.judge.machine.hardware_id());
        let wanted = self.known_landmarks.contains(&here).then_some(&[][..]);
        let mut trials = contest.check_built_in(wanted)?;
        contest.time(&mut trials)?;
        if let Some(cause) = &trials[0].entry.message {
            return Err(Error::failure(format_args!(
                "the reference of {problem} failed: {cause}"
            )));
        }
        let landmarks = contest.report(trials);
        Ok(Stage {
            contest,
            setup,
            draw: label,
            landmarks: Arc::new(landmarks),
        })
    }

    fn check(&self, order: &Order, source: &Source) -> Result<Vec<Trial>> {
        let contestant = self
            .judge
            .enter(source, order.toolchain.as_deref(), false)?;
        let check_on = |key: StageKey| {
            let contest = &self.stages[&key].contest;
            let mut trial = contest.trial(contestant.clone());
            if let Round::Practice { sanitize: true, .. } = order.round {
                contest.sanitize(&mut trial, source)?;
            }
            contest.check(&mut trial).map(|()| trial)
        };
        stage_keys(order).map(check_on).collect()
    }

    fn time(&self, key: &StageKey, mut trial: Trial) -> Result<SuiteResult> {
        let (stage, config) = (&self.stages[key], self.judge.config);
        let passed_checks = trial.entry.is_accepted();
        stage.contest.time(std::slice::from_mut(&mut trial))?;
        if let Round::Practice { profile: true, .. } = key.2 {
            stage.contest.profile(&mut trial)?;
        }
        let toolchain = trial.entry.toolchain.as_deref();
        let commands = toolchain.and_then(|name| config.toolchains.get(name));
        let commands = commands.into_iter().flat_map(|toolchain| {
            let build = toolchain.build.as_deref().map(<[_]>::to_vec);
            build
                .into_iter()
                .chain([toolchain.run_template()])
                .map(command_line)
        });
        // With no checks to pass, merely compiling must not earn their points.
        let mut kinds = stage.landmarks.cases.iter().map(|case| case.kind);
        let has_checks = kinds.any(|kind| kind == CaseKind::Check);
        Ok(SuiteResult {
            suite: key.1.clone(),
            draw: stage.draw.clone(),
            setup: stage.setup.clone(),
            recipe: recipe(config, toolchain),
            commands: commands.collect(),
            judged_at: Timestamp::now(),
            passed_checks: (passed_checks && has_checks) || trial.entry.is_accepted(),
            landmarks: stage.landmarks.clone(),
            entry: trial.entry,
        })
    }
}

/// For reading, so only a word with blanks is quoted.
fn command_line(words: Vec<String>) -> String {
    let quoted = |word: String| match word.contains(char::is_whitespace) {
        true => shell_line([word]),
        false => word,
    };
    Vec::from_iter(words.into_iter().map(quoted)).join(" ")
}

fn stage_keys(order: &Order) -> impl Iterator<Item = StageKey> {
    let key = |suite: &String| (order.problem.clone(), suite.clone(), order.round.clone());
    order.suites.iter().map(key)
}

impl Store {
    pub fn source_of(&self, order: &Order) -> Result<Source> {
        let id = order.submission;
        let missing = || Error::failure(format_args!("the store has no submission {id}"));
        self.source(&self.submission(id)?.ok_or_else(missing)?)
    }
}
