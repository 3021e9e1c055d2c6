//! Takes jobs through the judge: builds and checks side by side, timed runs alone. It needs no
//! store, so it also runs on a cluster's nodes.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rayon::prelude::*;

use super::job::{Fingerprints, Job};
use super::own_case;
use super::round::Round;
use super::suite_result::{KnownLandmarks, SuiteResult};
use crate::config::{Config, REFERENCE, Rubric};
use crate::judge::{
    CheckedSuite, Contestant, Draw, Entry, Event, Fingerprint, Judge, Options, PreparedSuite,
    Report, SandboxPolicy, SuiteRun, TimedSuite, Verdict, ranked_time,
};
use crate::programs::{Author, Instrumentation, Source};
use crate::runner::Isolation;
use crate::support::error::{Context, Error, Result};
use crate::support::eviction::CacheInUse;
use crate::support::mutex::lock;
use crate::support::text::shell_line;

/// A variant's time is trusted for this many times as long as it took to measure, within a limit.
const BASELINE_LIFE_FACTOR: u32 = 10;
const LONGEST_BASELINE_LIFE: Duration = Duration::from_secs(1800);

/// Gets each of the judge's events, with the submission that it is about.
pub type JobEvents<'a> = &'a (dyn Fn(i64, Event) + Sync);

/// Keeps each suite ready between jobs, so make one and keep it.
pub struct Grader<'a> {
    judge: Judge<'a>,
    events: JobEvents<'a>,
    suites: BTreeMap<SuiteKey, ReadySuite<'a>>,
    /// Explains failures on hidden cases. Such results must not be stored.
    pub reveal: bool,
    core_warning: Once,
}

/// Problem, suite and round.
type SuiteKey = (String, String, Round);

struct ReadySuite<'a> {
    timed: TimedSuite<'a>,
    fingerprint: String,
    draw: Option<String>,
    landmarks: Arc<Report>,
    /// The variants' latest times, and until when each is trusted.
    baselines: Mutex<BTreeMap<String, (Option<f64>, Instant)>>,
}

impl ReadySuite<'_> {
    /// Adds the present times of `variants` to `entry`, because the store's may be from another day.
    fn add_baselines(&self, judge: &Judge, entry: &mut Entry, variants: [&str; 2]) -> Result<()> {
        let (mut known, asked) = (lock(&self.baselines), Instant::now());
        for name in variants {
            if known.get(name).is_none_or(|(_, until)| *until < asked) {
                let start = Instant::now();
                let time = self.timed.time_variant(judge, name)?;
                known.insert(name.to_owned(), (time, trusted_until(start)));
            }
            entry
                .baselines_s
                .extend(known[name].0.map(|time| (name.to_owned(), time)));
        }
        Ok(())
    }
}

/// For a time whose measuring began at `start` and has just ended.
fn trusted_until(start: Instant) -> Instant {
    Instant::now() + LONGEST_BASELINE_LIFE.min(start.elapsed() * BASELINE_LIFE_FACTOR)
}

impl<'a> Grader<'a> {
    /// Programs can see neither the course's store nor `private`.
    pub fn new(
        config: &'a Config,
        sandbox: Isolation,
        private: Option<&Path>,
        events: JobEvents<'a>,
    ) -> Result<Self> {
        let mut judge = Judge::new(config, SandboxPolicy::Exactly(sandbox), &|_| ())?;
        let store = config.resolve(&config.course.store);
        let paths = [Some(&*store), store.parent(), private];
        paths
            .into_iter()
            .flatten()
            .for_each(|path| judge.keep_private(path));
        Ok(Self {
            judge,
            events,
            suites: BTreeMap::new(),
            reveal: false,
            core_warning: Once::new(),
        })
    }

    /// As many as there are cores, and memory for their programs.
    pub fn parallel_jobs(&self) -> usize {
        let machine = &self.judge.machine;
        let fitting = machine.memory_bytes / self.judge.config.limits.memory_mb.bytes();
        machine.cores.min(fitting as usize).max(1)
    }

    /// Gives `deliver` each job's results as soon as it has them. What is wrong with one submission
    /// alone is its verdict, and not an error.
    pub fn run(
        &mut self,
        batch: &[(Job, Source)],
        known: &[KnownLandmarks],
        deliver: &mut dyn FnMut(&Job, Vec<SuiteResult>) -> Result<()>,
    ) -> Result<()> {
        let (_cache, mut is_sound) = (CacheInUse::new()?, true);
        let ran = self.run_batch(batch, known, &mut |job, results| {
            is_sound &= results
                .iter()
                .all(|result| result.entry.verdict != Verdict::JudgeError);
            deliver(job, results)
        });
        // The fault may lie in the staged cases, so the next try gets new ones.
        if ran.is_err() || !is_sound {
            self.suites.clear();
        }
        ran
    }

    fn run_batch(
        &mut self,
        batch: &[(Job, Source)],
        known: &[KnownLandmarks],
        deliver: &mut dyn FnMut(&Job, Vec<SuiteResult>) -> Result<()>,
    ) -> Result<()> {
        let (own, batch): (Vec<_>, Vec<_>) =
            batch.iter().partition(|(job, _)| job.own_case.is_some());
        for (job, source) in own {
            let each = job
                .own_case
                .iter()
                .flat_map(|case| job.suites.iter().map(move |own| (own, case)));
            let run = |(own, case)| {
                self.for_job(job, |judge| {
                    own_case::judge(judge, (job, own), source, case)
                })
            };
            deliver(job, each.map(run).collect::<Result<_>>()?)?;
        }
        // Taken before anything runs, so that a file which changes meanwhile makes the result stale.
        let mut current = Fingerprints::new(self.judge.config);
        for (job, _) in &batch {
            let own = job.suites.iter().map(|suite| current.of(job, suite, None));
            let own = own.collect::<Result<Vec<_>>>()?;
            for (key, Fingerprint { cases, .. }) in suite_keys(job).zip(&own) {
                if self
                    .suites
                    .get(&key)
                    .is_none_or(|ready| ready.fingerprint != *cases || !ready.timed.is_intact())
                {
                    let ready =
                        self.for_job(job, |judge| self.prepare(judge, &key, cases, known))?;
                    self.suites.insert(key, ready);
                }
            }
        }
        let threads = self.parallel_jobs().min(batch.len().max(1));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let checked: Vec<Vec<SuiteRun>> = pool.cannot("start threads")?.install(|| {
            let each = batch.par_iter().with_max_len(1);
            each.map(|(job, source)| self.check(job, source))
                .collect::<Result<_>>()
        })?;
        for ((job, source), mut runs) in batch.iter().zip(checked) {
            // Its neighbours may have slowed it down, so it is checked again without them.
            if threads > 1
                && (runs.iter().flat_map(|run| &run.entry.cases))
                    .any(|case| case.verdict == Verdict::TimeLimit)
            {
                runs = self.check(job, source)?;
            }
            let mut results = Vec::new();
            for ((wanted, key), run) in job.suites.iter().zip(suite_keys(job)).zip(runs) {
                let fingerprint = current.of(job, wanted, run.entry.toolchain.as_deref())?;
                results.push(self.time(
                    job,
                    &job.part(self.judge.config, wanted).rubric,
                    &key,
                    run,
                    fingerprint,
                )?);
            }
            deliver(job, results)?;
        }
        Ok(())
    }

    /// Lends `work` a judge whose events are about `job`.
    fn for_job<T>(&self, job: &Job, work: impl FnOnce(&Judge) -> T) -> T {
        work(
            &self
                .judge
                .reporting_to(&|event| (self.events)(job.submission, event)),
        )
    }

    fn prepare(
        &self,
        judge: &Judge,
        (problem, suite, round): &SuiteKey,
        cases: &str,
        known: &[KnownLandmarks],
    ) -> Result<ReadySuite<'a>> {
        judge.isolation()?;
        let config = self.judge.config;
        let draw = round.draw(config)?;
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
        let prepared = PreparedSuite::prepare(judge, config.problem(problem)?.1, options)?;
        let mut variants = prepared.variants(judge, None)?;
        let is_complete = |known: &KnownLandmarks| {
            let mut runnable = variants.iter().filter(|variant| variant.runnable.is_ok());
            (known.cases == cases && known.hardware == judge.machine.hardware_id())
                && runnable.all(|variant| known.variants.contains(&variant.name))
        };
        // The reference runs in any case, because the time limits follow from its times.
        if known.iter().any(is_complete) {
            variants.clear();
        }
        let checked = CheckedSuite::start(judge, prepared, variants)?;
        let start = Instant::now();
        let timed = checked.time(judge)?;
        let landmarks = timed.report(judge);
        // Each variant had only its share of that time.
        let life = start.elapsed() * BASELINE_LIFE_FACTOR / landmarks.entries.len().max(1) as u32;
        let until = Instant::now() + LONGEST_BASELINE_LIFE.min(life);
        let baselines = landmarks.entries.iter();
        let baselines = baselines.map(|entry| (entry.name.clone(), (entry.time_s, until)));
        let baselines = Mutex::new(baselines.collect());
        let reference = landmarks
            .entries
            .iter()
            .find(|entry| entry.name == REFERENCE);
        if let Some(cause) = reference.and_then(|entry| entry.message.as_ref()) {
            return Err(Error::failure(format_args!(
                "the reference of {problem} failed: {cause}"
            )));
        }
        Ok(ReadySuite {
            timed,
            fingerprint: cases.to_owned(),
            draw: label,
            landmarks: Arc::new(landmarks),
            baselines,
        })
    }

    fn warn_of_few_cores(&self, job: &Job, rubric: &Rubric) {
        let cores = self.judge.machine.cores;
        if let Some(scaling) = rubric.scaling.filter(|scaling| scaling.workers > cores) {
            let warning = format!(
                "the rubric's scaling needs {} cores and podium has {cores} here, so right programs are not graded",
                scaling.workers
            );
            self.core_warning
                .call_once(|| (self.events)(job.submission, Event::Warning(warning)));
        }
    }

    fn check(&self, job: &Job, source: &Source) -> Result<Vec<SuiteRun>> {
        let sanitize =
            matches!(job.round, Round::Practice { sanitize: true, .. }).then_some(source);
        self.for_job(job, |judge| {
            let problem = (judge.config.problem(&job.problem)?.1, Author::Student);
            let (mut keys, mut runs) = (suite_keys(job), Vec::new());
            for suites in job.suites.chunk_by(|a, b| a.part == b.part) {
                let part = job.part(judge.config, &suites[0]);
                let contestant =
                    Contestant::build_part(judge, problem, source, &part, Instrumentation::None)?;
                for key in keys.by_ref().take(suites.len()) {
                    runs.push(self.suites[&key].timed.check(
                        judge,
                        contestant.clone(),
                        sanitize,
                    )?);
                }
            }
            Ok(runs)
        })
    }

    fn time(
        &self,
        job: &Job,
        rubric: &Rubric,
        key: &SuiteKey,
        run: SuiteRun,
        fingerprint: Fingerprint,
    ) -> Result<SuiteResult> {
        let (ready, profile) = (
            &self.suites[key],
            matches!(job.round, Round::Practice { profile: true, .. }),
        );
        let rubric = Some(rubric).filter(|rubric| rubric.suite == key.1);
        rubric.inspect(|rubric| self.warn_of_few_cores(job, rubric));
        let entry = self.for_job(job, |judge| {
            let mut entry = ready.timed.time_for_points(judge, run, profile, rubric)?;
            if ranked_time(&entry, ready.landmarks.clock).is_some() {
                let rival = rubric.map_or(REFERENCE, |rubric| &rubric.speed.against);
                ready.add_baselines(judge, &mut entry, [REFERENCE, rival])?;
            }
            Ok::<_, Error>(entry)
        })?;
        let toolchain = entry
            .toolchain
            .as_ref()
            .and_then(|name| self.judge.config.toolchains.get(name));
        let commands = toolchain.into_iter().flat_map(|toolchain| {
            let build = toolchain.build.as_deref().map(<[_]>::to_vec);
            build
                .into_iter()
                .chain([toolchain.run_template()])
                .map(command_line)
        });
        Ok(SuiteResult {
            suite: key.1.clone(),
            draw: ready.draw.clone(),
            fingerprint,
            commands: commands.collect(),
            judged_at: Timestamp::now(),
            passed_checks: ready.landmarks.passed_checks(&entry),
            landmarks: ready.landmarks.clone(),
            entry,
        })
    }
}

/// This is for people to read, so only a word with blanks is quoted.
fn command_line(words: Vec<String>) -> String {
    let quoted = |word: String| match word.contains(char::is_whitespace) {
        true => shell_line([word]),
        false => word,
    };
    Vec::from_iter(words.into_iter().map(quoted)).join(" ")
}

fn suite_keys(job: &Job) -> impl Iterator<Item = SuiteKey> {
    // Practice with and without sanitizers runs the same cases.
    let round = match job.round {
        Round::Practice { .. } => Round::PLAIN_PRACTICE,
        ref other => other.clone(),
    };
    job.suites
        .iter()
        .map(move |own| (job.problem.clone(), own.suite.clone(), round.clone()))
}
