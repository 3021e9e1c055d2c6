//! Takes jobs through the judge: builds and checks side by side, timed runs alone. It needs no
//! store, so it also runs on a cluster's nodes.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Once};

use jiff::Timestamp;
use rayon::prelude::*;

use super::job::{EarlierSubmission, Fingerprints, Job};
use super::own_case;
use super::ready_suite::{ReadySuite, SharedLandmarks, SuiteKey};
use super::round::Round;
use super::suite_result::{KnownLandmarks, SuiteResult};
use crate::config::{Config, GpuUse, REFERENCE, Rubric};
use crate::judge::{
    Contestant, Event, Fingerprint, Judge, Report, SandboxPolicy, SelfTest, SuiteRun, Verdict,
    ranked_time,
};
use crate::programs::{Author, Instrumentation, Source};
use crate::runner::{Isolation, Slot};
use crate::support::error::{Context, Error, Result};
use crate::support::eviction::CacheInUse;
use crate::support::text::shell_line;

/// Points are settled when the ends of a time's interval differ by at most this part of the rubric's
/// total: for a grade, and before the final grading.
const FINAL_MARGIN: f64 = 0.005;
const PROVISIONAL_MARGIN: f64 = 0.03;
/// Beside others, a program gets this part of its overtime. If it uses any, it is checked again alone.
const OVERTIME_BESIDE_OTHERS: f64 = 1.0 / 3.0;

/// Gets each of the judge's events, with the submission that it is about.
pub type JobEvents<'a> = &'a (dyn Fn(i64, Event) + Sync);

/// Keeps each suite ready between jobs, so make one and keep it.
pub struct Grader<'a> {
    judge: Judge<'a>,
    events: JobEvents<'a>,
    suites: BTreeMap<SuiteKey, ReadySuite<'a>>,
    /// Explains failures on hidden cases. Such results must not be stored.
    pub reveal: bool,
    /// With the graders of the other slots.
    pub landmarks: Option<&'a SharedLandmarks>,
    core_warning: Once,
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
            landmarks: None,
            core_warning: Once::new(),
        })
    }

    /// As many as there are cores, and memory for their programs.
    pub fn parallel_jobs(&self) -> usize {
        let machine = &self.judge.machine;
        let own_memory = machine.memory_bytes / Slot::all().len().max(1) as u64;
        let fitting = own_memory / self.judge.config.limits.memory_mb.bytes();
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
            self.prepare(job, &mut current, known)?;
        }
        let threads = self.parallel_jobs().min(batch.len().max(1));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        let checked: Vec<Vec<SuiteRun>> = pool.cannot("start threads")?.install(|| {
            let each = batch.par_iter().with_max_len(1);
            each.map(|(job, source)| self.check(job, source, threads == 1))
                .collect::<Result<_>>()
        })?;
        for ((job, source), mut runs) in batch.iter().zip(checked) {
            // Its neighbours may have slowed it down, so it is checked again without them.
            if threads > 1 && runs.iter().any(SuiteRun::may_have_been_hindered) {
                runs = self.check(job, source, true)?;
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

    /// Does ahead of time what a job like this one would have to wait for.
    pub fn prepare_for(&mut self, job: &Job, known: &[KnownLandmarks]) -> Result<()> {
        let (config, _cache) = (self.judge.config, CacheInUse::new()?);
        if suite_keys(job).any(|key| !self.suites.contains_key(&key)) {
            self.prepare(job, &mut Fingerprints::new(config), known)?;
        }
        let has_gpu = self.judge.machine.gpu.is_some()
            && Slot::of_this_thread().is_none_or(|slot| slot.gpu.is_some());
        // The first test of another toolchain takes only a moment.
        let mut slow = job.gpu_toolchains(config);
        slow.retain(|name| has_gpu && config.toolchains[name].gpu == GpuUse::Required);
        for name in slow {
            self.for_job(job, |judge| SelfTest::ahead_of_use(judge, &name))?;
        }
        Ok(())
    }

    /// The landmarks of each suite that is prepared, with the fingerprint of its cases.
    pub fn prepared_landmarks(&self) -> Vec<(String, Arc<Report>)> {
        let of = |ready: &ReadySuite| (ready.fingerprint.clone(), ready.landmarks.clone());
        self.suites.values().map(of).collect()
    }

    pub fn hardware_id(&self) -> String {
        self.judge.machine.hardware_id()
    }

    fn prepare(
        &mut self,
        job: &Job,
        current: &mut Fingerprints,
        known: &[KnownLandmarks],
    ) -> Result<()> {
        let config = self.judge.config;
        // Before the variants run, so that they are timed under the same conditions as submissions.
        Slot::gpu_of_this_thread().inspect(|card| card.hold_open());
        for (key, suite) in suite_keys(job).zip(&job.suites) {
            let Fingerprint { cases, .. } = current.of(job, suite, None)?;
            let is_current =
                |ready: &ReadySuite| ready.fingerprint == cases && ready.timed.is_intact();
            if !self.suites.get(&key).is_some_and(is_current) {
                self.suites.remove(&key);
                let alone = SharedLandmarks::default();
                let landmarks = (known, self.landmarks.unwrap_or(&alone));
                let ready = self.for_job(job, |judge| {
                    ReadySuite::prepare((judge, config), (&key, &cases), landmarks, self.reveal)
                })?;
                self.suites.insert(key, ready);
            }
        }
        Ok(())
    }

    fn warn_of_few_cores(&self, job: &Job, rubric: &Rubric, nodes: usize) {
        let cores = self.judge.machine.cores * nodes;
        if let Some(scaling) = rubric.scaling.filter(|scaling| scaling.workers > cores)
            // With slots, the command has said so at its start.
            && Slot::all().is_empty()
        {
            let warning = format!(
                "the rubric's scaling needs {} cores and podium has {cores} here, so right programs are not graded",
                scaling.workers
            );
            self.core_warning
                .call_once(|| (self.events)(job.submission, Event::Warning(warning)));
        }
    }

    fn check(&self, job: &Job, source: &Source, is_alone: bool) -> Result<Vec<SuiteRun>> {
        let sanitize =
            matches!(job.round, Round::Practice { sanitize: true, .. }).then_some(source);
        self.for_job(job, |judge| {
            let judge = &mut judge.clone();
            if !is_alone {
                judge.overtime = judge
                    .overtime
                    .map(|whole| whole.mul_f64(OVERTIME_BESIDE_OTHERS));
            }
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
        mut run: SuiteRun,
        fingerprint: Fingerprint,
    ) -> Result<SuiteResult> {
        let (ready, profile) = (
            &self.suites[key],
            matches!(job.round, Round::Practice { profile: true, .. }),
        );
        let rubric = Some(rubric).filter(|rubric| rubric.suite == key.1);
        rubric.inspect(|rubric| self.warn_of_few_cores(job, rubric, run.entry.nodes.unwrap_or(1)));
        // With landmarks from the store, the rival has no time from this sitting yet.
        let rival_s = rubric.map(|rubric| ready.last_baseline_s(&rubric.speed.against));
        let (stakes, is_final) = (
            rubric.cloned().zip(rival_s),
            matches!(job.round, Round::Final(_)),
        );
        let toolchain =
            (run.entry.toolchain.as_ref()).and_then(|name| self.judge.config.toolchains.get(name));
        run.needs_several_cores = rubric.is_some_and(|rubric| rubric.speed.parallel)
            && toolchain.is_some_and(|toolchain| toolchain.gpu == GpuUse::Hidden);
        run.is_final = is_final;
        run.is_settled = Some(Arc::new(move |interval_s| {
            (stakes.as_ref()).is_none_or(|(rubric, rival_s)| {
                rival_s.is_some_and(|rival_s| {
                    has_settled_points((rubric, rival_s), interval_s, is_final)
                })
            })
        }));
        let entry = self.for_job(job, |judge| {
            let program = run.contestant.clone();
            ready.timed.time(judge, &mut run)?;
            // The rival runs at once, so that both times are from the same state of the machine.
            if ranked_time(&run.entry, ready.landmarks.clock).is_some() {
                let rival = rubric.map_or(REFERENCE, |rubric| &rubric.speed.against);
                ready.add_baselines(judge, &mut run, rival)?;
            }
            let mut entry = ready.timed.finish(judge, run, profile, rubric)?;
            if let Some(earlier) = job.baseline.as_ref().filter(|_| entry.is_accepted()) {
                let earlier = build_baseline(judge, job, earlier, entry.part.as_deref())?;
                entry.baseline = Some(ready.timed.compare(judge, program, earlier)?);
            }
            entry.forget_processor_times();
            Ok::<_, Error>(entry)
        })?;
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

fn build_baseline(
    judge: &Judge,
    job: &Job,
    earlier: &EarlierSubmission,
    part: Option<&str>,
) -> Result<Contestant> {
    let source = Source {
        name: format!("submission {}", earlier.id),
        files: earlier.files.clone(),
    };
    let problem = (judge.config.problem(&job.problem)?.1, Author::Student);
    let part = judge
        .config
        .part(&job.problem, part, earlier.toolchain.as_deref());
    Contestant::build_part(judge, problem, &source, &part, Instrumentation::None)
}

/// Whether both ends of the interval of an entry's time earn nearly the same points for speed.
fn has_settled_points(
    (rubric, rival_s): (&Rubric, f64),
    interval_s: [f64; 2],
    is_final: bool,
) -> bool {
    let [most, least] = interval_s.map(|time_s| rubric.speed.scale.apply(rival_s / time_s).0);
    let margin = if is_final {
        FINAL_MARGIN
    } else {
        PROVISIONAL_MARGIN
    };
    most - least <= margin * rubric.total()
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
