//! Judging on a Slurm cluster. Nodes see only files; the process that submits keeps the store.

mod batch;
mod commands;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use batch::Batch;

use self::batch::{Manifest, Ticket};
use self::commands::Array;
use super::order::{recipe, setup};
use super::{Order, Round, Store, SuiteResult};
use crate::config::{Config, GpuUse};
use crate::judge::Event;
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
    events: &'a (dyn Fn(Event) + Sync),
    batches: Vec<Batch>,
    /// By submission, the tasks that ended without its result.
    losses: HashMap<i64, u16>,
    /// Tasks that had ended at the last look. They get one more, for their files to cross NFS.
    ended: HashSet<(String, usize)>,
    setups: BTreeMap<(String, String, Round), String>,
    failing_since: Option<Instant>,
}

/// A submission whose tasks were lost too often, and what the last one said.
pub type Abandoned = (i64, String);

impl<'a> Cluster<'a> {
    /// Picks up whatever an earlier `Cluster` of this `name` left running.
    pub fn new(
        config: &'a Config,
        store: &'a Store,
        name: &str,
        sandbox: Isolation,
        events: &'a (dyn Fn(Event) + Sync),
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
            events(Event::Stage(format!("picking up {arrays}")));
        }
        Ok(Self {
            config,
            store,
            folder,
            sandbox,
            events,
            batches,
            losses: HashMap::new(),
            ended: HashSet::new(),
            setups: BTreeMap::new(),
            failing_since: None,
        })
    }

    /// Records each order's outcomes as they arrive, and then tells `done`.
    pub fn judge_all(
        &mut self,
        orders: &[Order],
        done: &mut dyn FnMut(&Order, &[SuiteResult]),
    ) -> Result<Vec<Abandoned>> {
        let (mut waiting, mut abandoned) = (orders.to_vec(), Vec::new());
        let (store, started) = (self.store, Instant::now());
        loop {
            let mut settled = HashSet::new();
            let given_up = self.advance(&waiting, &mut |order, outcomes| {
                store.record(order.submission, &outcomes)?;
                settled.insert(order.submission);
                done(order, &outcomes);
                Ok(())
            })?;
            settled.extend(given_up.iter().map(|(submission, _)| *submission));
            abandoned.extend(given_up);
            waiting.retain(|order| !settled.contains(&order.submission));
            if waiting.is_empty() {
                return Ok(abandoned);
            }
            // The longer it takes, the less often the controller is asked.
            let pause = started.elapsed().as_secs_f64() / 20.0;
            std::thread::sleep(Duration::from_secs_f64(pause.clamp(0.5, 20.0)));
        }
    }

    /// One step that does not wait: delivers what has finished, submits what is new or was lost,
    /// and cancels arrays that serve none of `orders`, which must be all that are still wanted.
    pub fn advance(
        &mut self,
        orders: &[Order],
        deliver: &mut dyn FnMut(&Order, Vec<SuiteResult>) -> Result<()>,
    ) -> Result<Vec<Abandoned>> {
        // Asked first, so that a task which has ended has also written all that it will.
        let Some(unfinished) = self.unfinished()? else {
            return Ok(Vec::new());
        };
        let mut unsent = BTreeMap::new();
        for order in orders {
            unsent.insert(order.submission, self.ticket(order)?);
        }
        let (mut lost, mut ended, mut in_use) = (BTreeMap::new(), HashSet::new(), HashSet::new());
        for batch in &self.batches {
            for (index, tickets) in batch.manifest.tasks.iter().enumerate() {
                let task = (batch.name().to_owned(), index);
                for ticket @ Ticket { order, .. } in tickets {
                    if unsent.get(&order.submission) != Some(ticket) || batch.is_done(order) {
                        continue;
                    } else if let Some(outcomes) = batch.result(order) {
                        deliver(order, outcomes)?;
                        batch.mark_done(order)?;
                        self.losses.remove(&order.submission);
                    } else if unfinished.contains(&task) || !self.ended.contains(&task) {
                        in_use.insert(batch.folder.clone());
                    } else {
                        lost.insert(order.submission, batch.last_words(index));
                        continue;
                    }
                    unsent.remove(&order.submission);
                }
                ended.extend((!unfinished.contains(&task)).then_some(task));
            }
        }
        self.ended = ended;
        for batch in self
            .batches
            .extract_if(.., |batch| !in_use.contains(&batch.folder))
        {
            if unfinished.iter().any(|(name, _)| name == batch.name()) {
                // Without its folder, a task that escapes this fails at once.
                let _ = commands::cancel(batch.name());
            }
            remove_all(&batch.folder);
        }
        let abandoned = self.count_losses(lost, &mut unsent);
        self.submit(unsent.into_values().collect())?;
        Ok(abandoned)
    }

    /// `None` while Slurm does not answer.
    fn unfinished(&mut self) -> Result<Option<HashSet<(String, usize)>>> {
        let names = Vec::from_iter(self.batches.iter().map(Batch::name));
        if names.is_empty() {
            return Ok(Some(HashSet::new()));
        }
        match (commands::unfinished(&names), self.failing_since) {
            (Ok(tasks), _) => {
                self.failing_since = None;
                return Ok(Some(tasks));
            }
            (Err(error), None) => {
                (self.events)(Event::Warning(format!("{error}; trying again")));
                self.failing_since = Some(Instant::now());
            }
            (Err(error), Some(since)) if since.elapsed() > OUTAGE => return Err(error),
            (Err(_), Some(_)) => {}
        }
        Ok(None)
    }

    fn ticket(&mut self, order: &Order) -> Result<Ticket> {
        let mut settings = recipe(self.config, order.toolchain.as_deref());
        for suite in &order.suites {
            let key = (order.problem.clone(), suite.clone(), order.round.clone());
            if !self.setups.contains_key(&key) {
                let draw = order.round.draw(self.config)?;
                let setup = setup(self.config, &order.problem, suite, &draw)?;
                self.setups.insert(key.clone(), setup);
            }
            settings += &self.setups[&key];
        }
        let order = order.clone();
        Ok(Ticket { order, settings })
    }

    /// Takes those out of `unsent` that have had all their tries.
    fn count_losses(
        &mut self,
        mut lost: BTreeMap<i64, String>,
        unsent: &mut BTreeMap<i64, Ticket>,
    ) -> Vec<Abandoned> {
        // Another array may have taken one over already.
        lost.retain(|submission, _| unsent.contains_key(submission));
        let (mut abandoned, mut retried) = (Vec::new(), Vec::new());
        for (submission, last_words) in lost {
            let losses = self.losses.entry(submission).or_default();
            if *losses < self.config.slurm.retries {
                *losses += 1;
                retried.push(last_words);
            } else {
                self.losses.remove(&submission);
                unsent.remove(&submission);
                abandoned.push((submission, last_words));
            }
        }
        if let Some(last_words) = retried.first() {
            let submissions = count(retried.len(), "submission");
            (self.events)(Event::Warning(format!(
                "a Slurm task ended early ({last_words}); sending {submissions} again"
            )));
        }
        abandoned
    }

    fn submit(&mut self, tickets: Vec<Ticket>) -> Result<()> {
        let mut kinds: BTreeMap<(bool, usize), Vec<Ticket>> = BTreeMap::new();
        for ticket in tickets {
            let toolchain = ticket.order.toolchain.as_ref();
            let toolchain = toolchain.and_then(|name| self.config.toolchains.get(name));
            let needs_gpu = toolchain.is_some_and(|toolchain| toolchain.gpu == GpuUse::Required);
            // A retry goes alone, in case it was a companion that brought the task down.
            let per_task = match self.losses.contains_key(&ticket.order.submission) {
                true => 1,
                false => self.config.slurm.submissions_per_task.get().into(),
            };
            kinds.entry((needs_gpu, per_task)).or_default().push(ticket);
        }
        for ((needs_gpu, per_task), tickets) in kinds {
            for tickets in tickets.chunks(per_task * MAX_ARRAY) {
                self.submit_array(
                    tickets.chunks(per_task).map(<[_]>::to_vec).collect(),
                    needs_gpu,
                )?;
            }
        }
        Ok(())
    }

    fn submit_array(&mut self, tasks: Vec<Vec<Ticket>>, needs_gpu: bool) -> Result<()> {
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
                known_landmarks: self.store.complete_landmarks()?,
                tasks,
            },
        };
        batch.write(|order| self.store.source_of(order))?;
        let array = Array {
            name: batch.name(),
            folder: &batch.folder,
            tasks: batch.manifest.tasks.len(),
            submissions_per_task: batch.manifest.tasks[0].len(),
            needs_gpu,
        };
        array.submit(&self.config.slurm)?;
        let (name, tasks) = (array.name, count(array.tasks, "task"));
        (self.events)(Event::Stage(format!(
            "submitted job array {name} with {tasks}"
        )));
        let _ = folder.keep();
        self.batches.push(batch);
        Ok(())
    }
}
