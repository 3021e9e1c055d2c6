//! Judging on a Slurm cluster. The nodes see only files; the process that submits keeps the store.

mod batch;
mod commands;
mod json_file;
mod landmarks;
mod options;
mod shortage;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use batch::Batch;

use self::batch::{Manifest, Ticket};
use self::commands::Array;
use self::shortage::{NodeShortage, is_unusual};
use super::executor::{Delivery, Executor, Progress};
use crate::config::{Config, GpuUse};
use crate::course::grader::JobEvents;
use crate::course::job::Fingerprints;
use crate::course::{Job, Store};
use crate::judge::{Event, Needs};
use crate::runner::Isolation;
use crate::support::error::{Error, Result};
use crate::support::files::remove_all;
use crate::support::units::count;

/// Slurm's default `MaxArraySize` allows one more.
const MAX_ARRAY: usize = 1000;
/// How long squeue may keep failing, as it does while the controller restarts.
const OUTAGE: Duration = Duration::from_secs(600);

pub struct Cluster<'a> {
    config: &'a Config,
    store: &'a Store,
    folder: PathBuf,
    sandbox: Isolation,
    capacity: usize,
    events: JobEvents<'a>,
    progress: &'a dyn Fn(Progress),
    batches: Vec<Batch>,
    /// For each submission, how many tasks have ended without its result.
    losses: HashMap<i64, u16>,
    /// When each task was first seen to have ended. Its files may show much later, as over NFS.
    ended: HashMap<(String, usize), Instant>,
    /// Since when each array has waited for something other than its turn.
    starved: HashMap<String, Instant>,
    /// Slurm's reasons for such waits that the user has been warned of.
    told_reasons: HashSet<String>,
    /// The submissions that the cluster cannot give their nodes.
    on_one_node: HashSet<i64>,
    last_sent: Instant,
    failing_since: Option<Instant>,
}

impl<'a> Cluster<'a> {
    /// Picks up whatever an earlier `Cluster` of this `name` left running.
    pub fn new(
        config: &'a Config,
        store: &'a Store,
        name: &str,
        sandbox: Isolation,
        capacity: usize,
        events: JobEvents<'a>,
        progress: &'a dyn Fn(Progress),
    ) -> Result<Self> {
        let folder = store.path().with_added_extension("slurm").join(name);
        let created = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder);
        let entries = created.and_then(|()| fs::read_dir(&folder));
        let mut batches = Vec::new();
        for entry in entries
            .map_err(|cause| Error::unwritable(&folder, &cause))?
            .flatten()
        {
            match Batch::open(&entry.path()) {
                Ok(batch) => batches.push(batch),
                // It was never submitted.
                Err(_) => remove_all(&entry.path()),
            }
        }
        if !batches.is_empty() {
            let arrays = count(batches.len(), "job array");
            progress(Progress::Note(format!("picking up {arrays}")));
        }
        Ok(Self {
            config,
            store,
            folder,
            sandbox,
            capacity,
            events,
            progress,
            batches,
            losses: HashMap::new(),
            ended: HashMap::new(),
            starved: HashMap::new(),
            told_reasons: HashSet::new(),
            on_one_node: HashSet::new(),
            last_sent: Instant::now(),
            failing_since: None,
        })
    }

    /// Delivers what has finished, submits what is new or was lost, and cancels the arrays that hold
    /// none of `jobs`.
    fn look(
        &mut self,
        jobs: &[Job],
        deliver: &mut dyn FnMut(&Job, Delivery) -> Result<()>,
    ) -> Result<()> {
        // Asked first, so that a task which has ended has also written all that it will.
        let Some(unfinished) = self.unfinished()? else {
            return Ok(());
        };
        let (mut unsent, mut fingerprints) = (BTreeMap::new(), Fingerprints::new(self.config));
        for job in jobs {
            let own = job
                .suites
                .iter()
                .map(|suite| fingerprints.of(job, suite, None));
            unsent.insert(
                job.submission,
                Ticket {
                    job: job.clone(),
                    fingerprints: own.collect::<Result<_>>()?,
                },
            );
            (self.events)(job.submission, Event::Stage("on the cluster".to_owned()));
        }
        let given_up = self.give_up_on_starved_arrays();
        let (mut lost, mut ended, mut in_use) = (BTreeMap::new(), HashMap::new(), HashSet::new());
        for batch in &self.batches {
            batch.refresh();
            for (index, tickets) in batch.manifest.tasks.iter().enumerate() {
                let task = (batch.name().to_owned(), index);
                let since = self.ended.get(&task).copied();
                let has_shown_all = || {
                    let delay = self.config.slurm.file_delay.0;
                    since.is_some_and(|since| since.elapsed() >= delay || batch.has_failed(index))
                };
                // Slurm lists a job whose node is lost until it has given that node up.
                let is_unfinished = unfinished.contains(&task)
                    && !(batch.manifest.nodes.is_some() && batch.has_failed(index));
                for ticket @ Ticket { job, .. } in tickets {
                    if unsent.get(&job.submission) != Some(ticket) || batch.is_done(job) {
                        continue;
                    } else if let Some(results) = batch.result(job) {
                        deliver(job, Delivery::Judged(results))?;
                        batch.mark_done(job)?;
                        self.losses.remove(&job.submission);
                        self.on_one_node.remove(&job.submission);
                    } else if is_unfinished && given_up.contains(batch.name()) {
                        self.on_one_node.insert(job.submission);
                        continue;
                    } else if is_unfinished || !has_shown_all() {
                        in_use.insert(batch.folder.clone());
                    } else {
                        lost.insert(job.submission, batch.last_line(index));
                        continue;
                    }
                    unsent.remove(&job.submission);
                }
                if !is_unfinished {
                    ended.insert(task, since.unwrap_or_else(Instant::now));
                }
            }
        }
        self.ended = ended;
        for batch in self
            .batches
            .extract_if(.., |batch| !in_use.contains(&batch.folder))
        {
            if unfinished.iter().any(|(name, _)| name == batch.name()) {
                commands::cancel(batch.name(), batch.manifest.clusters.as_deref());
            }
            remove_all(&batch.folder);
        }
        for (job, last_line) in self.count_losses(lost, &mut unsent) {
            deliver(
                &job,
                Delivery::Abandoned(format!("no Slurm task finished it: {last_line}")),
            )?;
        }
        if self.batches.is_empty() && unsent.is_empty() {
            remove_all(&self.shared_landmarks());
        }
        self.submit(unsent.into_values().collect())
    }

    fn shared_landmarks(&self) -> PathBuf {
        self.folder.with_added_extension("landmarks")
    }

    /// The names of the arrays that have waited long enough for nodes that the cluster lacks.
    /// Any other unusual wait gets a warning.
    fn give_up_on_starved_arrays(&mut self) -> HashSet<String> {
        let (mut starved, mut given_up) = (HashMap::new(), HashSet::new());
        for batch in &self.batches {
            let (name, clusters) = (batch.name().to_owned(), batch.manifest.clusters.as_deref());
            let nodes = batch.manifest.nodes;
            let is_worth_asking =
                nodes.is_some() || self.last_sent.elapsed() >= self.config.slurm.node_wait.0;
            let pending = is_worth_asking.then(|| commands::why_pending(&name, clusters));
            let Some((partition, reason)) = pending.flatten() else {
                continue;
            };
            let shortage =
                nodes.and_then(|nodes| NodeShortage::of(nodes, (&partition, &reason), clusters));
            if shortage.is_none() && !is_unusual(&reason) {
                continue;
            }
            let since = self
                .starved
                .get(&name)
                .copied()
                .unwrap_or_else(Instant::now);
            let is_overdue = since.elapsed() >= self.config.slurm.node_wait.0;
            match nodes.zip(shortage) {
                Some((nodes, shortage)) if is_overdue || !shortage.may_pass => {
                    self.warn_of_shortage(nodes, &shortage.cause);
                    given_up.insert(name);
                    continue;
                }
                None if is_overdue && self.told_reasons.insert(reason.clone()) => {
                    (self.progress)(Progress::Warning(format!(
                        "Slurm does not start job array {name}, and its reason is {reason}; podium goes on waiting"
                    )));
                }
                _ => {}
            }
            starved.insert(name, since);
        }
        self.starved = starved;
        given_up
    }

    fn warn_of_shortage(&self, nodes: usize, cause: &str) {
        (self.progress)(Progress::Warning(format!(
            "Slurm cannot give a job {nodes} nodes: {cause}; the programs that need them are skipped"
        )));
    }

    /// `None` while Slurm does not answer.
    fn unfinished(&mut self) -> Result<Option<HashSet<(String, usize)>>> {
        let mut names: BTreeMap<Option<&str>, Vec<&str>> = BTreeMap::new();
        for batch in &self.batches {
            let clusters = batch.manifest.clusters.as_deref();
            names.entry(clusters).or_default().push(batch.name());
        }
        let listings = names
            .iter()
            .map(|(clusters, names)| commands::unfinished(names, *clusters));
        match (listings.collect::<Result<Vec<_>>>(), self.failing_since) {
            (Ok(tasks), _) => {
                self.failing_since = None;
                return Ok(Some(tasks.into_iter().flatten().collect()));
            }
            (Err(error), None) => {
                (self.progress)(Progress::Warning(format!("{error}; trying again")));
                self.failing_since = Some(Instant::now());
            }
            (Err(error), Some(since)) if since.elapsed() > OUTAGE => return Err(error),
            (Err(_), Some(_)) => {}
        }
        Ok(None)
    }

    /// Takes the jobs that have had all their tries out of `unsent`, each with its task's last line.
    fn count_losses(
        &mut self,
        mut lost: BTreeMap<i64, String>,
        unsent: &mut BTreeMap<i64, Ticket>,
    ) -> Vec<(Job, String)> {
        // Another array may have taken one over already.
        lost.retain(|submission, _| unsent.contains_key(submission));
        let (mut abandoned, mut retried) = (Vec::new(), Vec::new());
        for (submission, last_line) in lost {
            let losses = self.losses.entry(submission).or_default();
            if *losses < self.config.slurm.retries {
                *losses += 1;
                retried.push(last_line);
            } else {
                self.losses.remove(&submission);
                abandoned.extend(
                    unsent
                        .remove(&submission)
                        .map(|ticket| (ticket.job, last_line)),
                );
            }
        }
        if let Some(last_line) = retried.first() {
            let submissions = count(retried.len(), "submission");
            (self.progress)(Progress::Warning(format!(
                "a Slurm task ended early ({last_line}); sending {submissions} again"
            )));
        }
        abandoned
    }

    /// A part without a toolchain of its own may need whatever the whole hand-in does.
    fn needs_gpu(&self, job: &Job) -> bool {
        let mut toolchains = job.suites.iter().filter_map(|run| {
            job.part(self.config, run)
                .toolchain
                .or(job.toolchain.clone())
        });
        toolchains.any(|name| {
            self.config
                .toolchains
                .get(&name)
                .is_some_and(|own| own.gpu == GpuUse::Required)
        })
    }

    fn needs(&self, job: &Job) -> Needs {
        let parts = job.suites.iter().map(|run| job.part(self.config, run));
        let nodes = parts.map(|part| self.config.most_nodes(&part)).max();
        let needs = job.needs_of_rivals(self.config).and(Needs {
            gpu: self.needs_gpu(job),
            nodes: nodes.unwrap_or(1),
        });
        match self.on_one_node.contains(&job.submission) {
            true => Needs { nodes: 1, ..needs },
            false => needs,
        }
    }

    fn submit(&mut self, tickets: Vec<Ticket>) -> Result<()> {
        let mut kinds: BTreeMap<(Needs, usize), Vec<Ticket>> = BTreeMap::new();
        for ticket in tickets {
            let needs = self.needs(&ticket.job);
            // A retry goes alone, in case it was a companion that brought the task down.
            let per_task = match self.losses.contains_key(&ticket.job.submission) {
                true => 1,
                false => self.config.slurm.submissions_per_task.get().into(),
            };
            kinds.entry((needs, per_task)).or_default().push(ticket);
        }
        for ((needs, per_task), tickets) in kinds {
            for tickets in tickets.chunks(per_task * MAX_ARRAY) {
                let tasks = Vec::from_iter(tickets.chunks(per_task).map(<[_]>::to_vec));
                match self.submit_array(tasks.clone(), needs) {
                    // One node can still judge the other parts.
                    Err(refusal) if needs.nodes > 1 => {
                        self.submit_array(tasks, Needs { nodes: 1, ..needs })?;
                        self.warn_of_shortage(needs.nodes, &refusal.to_string());
                    }
                    submitted => submitted?,
                }
            }
        }
        Ok(())
    }

    fn submit_array(&mut self, tasks: Vec<Vec<Ticket>>, needs: Needs) -> Result<()> {
        let folder = tempfile::Builder::new()
            .prefix("podium-")
            .rand_bytes(10)
            .tempdir_in(&self.folder);
        let folder = folder.map_err(|cause| Error::unwritable(&self.folder, &cause))?;
        let batch = Batch {
            folder: folder.path().to_owned(),
            manifest: Manifest {
                config: self.config.file().unwrap_or_default(),
                sandbox: self.sandbox,
                known_landmarks: self.store.known_landmarks()?,
                tasks,
                clusters: options::clusters(&self.config.slurm),
                nodes: Some(needs.nodes).filter(|&nodes| nodes > 1),
                shared_landmarks: Some(self.shared_landmarks()),
            },
        };
        batch.write(|job| self.store.source_of(job.submission))?;
        let array = Array {
            name: batch.name(),
            folder: &batch.folder,
            tasks: batch.manifest.tasks.len(),
            submissions_per_task: batch.manifest.tasks[0].len(),
            needs,
        };
        array.submit(&self.config.slurm)?;
        let (name, tasks) = (array.name, count(array.tasks, "task"));
        (self.progress)(Progress::Note(format!(
            "submitted job array {name} with {tasks}"
        )));
        let _ = folder.keep();
        self.last_sent = Instant::now();
        self.batches.push(batch);
        Ok(())
    }
}

impl Executor for Cluster<'_> {
    fn capacity(&self) -> usize {
        self.capacity
    }

    fn is_detached(&self) -> bool {
        true
    }

    fn advance(
        &mut self,
        jobs: &[Job],
        deliver: &mut dyn FnMut(&Job, Delivery) -> Result<()>,
    ) -> Result<Duration> {
        self.look(jobs, deliver)?;
        // The longer the tasks take, the less often the controller is asked.
        Ok((self.last_sent.elapsed() / 20).clamp(Duration::from_secs(1), Duration::from_secs(20)))
    }
}
