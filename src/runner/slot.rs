//! Slots: equal shares of the machine, in which several submissions are judged at once.
//!
//! A thread belongs to the slot whose cores it is confined to. The threads and programs that it
//! starts inherit those cores, so they belong to the same slot.

use std::num::NonZeroU16;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, OnceLock, PoisonError, RwLock};
use std::time::Duration;
use std::{fmt, process, thread};

use super::{Cores, Process, Run};
use crate::gpu::Card;
use crate::support::error::{Context, Result};

/// As when the main thread panics.
const PANIC_STATUS: i32 = 101;

static SLOTS: OnceLock<Vec<Slot>> = OnceLock::new();

pub struct Slot {
    /// Counts from 0.
    pub index: usize,
    pub cores: Cores,
    /// The slot's own GPU.
    pub gpu: Option<Card>,
    /// What the machine's lock is to a whole machine.
    pub(super) lock: RwLock<()>,
    /// The slot's own runs share this. A run of a slot without a GPU takes it alone.
    gpu_lock: RwLock<()>,
    /// The processor time of its runs so far. The rest of the load on its cores is other software.
    pub(super) time_of_runs: Mutex<Duration>,
}

impl Slot {
    /// Divides this thread's cores and the GPUs. A process does that only once. With a `count` of
    /// one, the machine stays whole and there are no slots.
    pub fn divide(count: NonZeroU16) -> Result<&'static [Self]> {
        if count.get() == 1 {
            return Ok(&[]);
        }
        let (cores, mut gpus) = (
            Cores::of_slots(count.get().into())?,
            Card::alike().into_iter(),
        );
        let slot = |(index, cores)| Self {
            index,
            cores,
            gpu: gpus.next(),
            lock: RwLock::default(),
            gpu_lock: RwLock::default(),
            time_of_runs: Mutex::default(),
        };
        Ok(SLOTS.get_or_init(|| cores.into_iter().enumerate().map(slot).collect()))
    }

    /// Empty while the machine is whole.
    pub fn all() -> &'static [Self] {
        SLOTS.get().map_or(&[], Vec::as_slice)
    }

    /// A sentence for each slot, and for each GPU that none of them has.
    pub fn describe_all() -> Vec<String> {
        let mut lines = Vec::from_iter(Self::all().iter().map(Self::to_string));
        if !lines.is_empty() {
            let is_used = |card: &Card| {
                (Self::all().iter().flat_map(|slot| &slot.gpu)).any(|own| own.uuid == card.uuid)
            };
            let unused = Card::all().into_iter().filter(|card| !is_used(card));
            lines.extend(unused.map(|card| {
                format!(
                    "GPU {} is not used: each slot has at most one, and all must be of one model",
                    card.ordinal
                )
            }));
        }
        lines
    }

    pub fn of_this_thread() -> Option<&'static Self> {
        Self::all()
            .iter()
            .find(|slot| slot.cores.confine_this_thread())
    }

    /// Runs `work` in every slot at once, or just here while the machine is whole.
    pub fn in_each<T: Send>(work: impl Fn() -> Result<T> + Sync) -> Result<Vec<T>> {
        if Self::all().is_empty() {
            return Ok(vec![work()?]);
        }
        // The other slots may never end, so a panic in one must end the process.
        let run = |slot: &Self| {
            panic::catch_unwind(AssertUnwindSafe(|| slot.enter(&work)))
                .unwrap_or_else(|_| process::exit(PANIC_STATUS))
        };
        thread::scope(|scope| {
            let threads = Vec::from_iter(
                Self::all()
                    .iter()
                    .map(|slot| scope.spawn(move || run(slot))),
            );
            threads
                .into_iter()
                .flat_map(|thread| thread.join())
                .collect()
        })
    }

    fn enter<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        self.cores.enter()?;
        // The threads of rayon's global pool would work on another slot's cores.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.cores.count());
        pool.stack_size(8 << 20)
            .build()
            .cannot("start threads")?
            .install(work)
    }

    /// The slot whose GPU this one uses. A slot without a GPU borrows one for single runs, such as
    /// those of the variant that its programs are compared with.
    fn gpu_owner(&self) -> Option<&'static Self> {
        let owners = Self::all().iter().filter(|slot| slot.gpu.is_some());
        owners.cycle().nth(self.index)
    }

    /// The GPU that this thread's programs run on.
    pub fn gpu_of_this_thread() -> Option<&'static Card> {
        static FIRST: OnceLock<Option<Card>> = OnceLock::new();
        match Self::of_this_thread() {
            Some(slot) => slot.gpu_owner()?.gpu.as_ref(),
            None => FIRST
                .get_or_init(|| Card::alike().into_iter().next())
                .as_ref(),
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "slot {} has {}", self.index + 1, self.cores)?;
        match &self.gpu {
            Some(card) => write!(out, " and GPU {}", card.ordinal),
            None => Ok(()),
        }
    }
}

/// Lets `run` run `process` with the GPU of this thread's slot, and with no other.
pub(super) fn with_own_gpu(process: &Process, run: fn(&Process) -> Result<Run>) -> Result<Run> {
    let slots = Slot::of_this_thread().and_then(|slot| Some((slot, slot.gpu_owner()?)));
    let Some((
        slot,
        owner @ Slot {
            gpu: Some(card), ..
        },
    )) = slots
    else {
        return run(process);
    };
    let mut process = process.clone();
    let variable = "CUDA_VISIBLE_DEVICES".to_owned();
    process.environment.insert(variable, card.uuid.clone());
    process.confinement.only_gpu = card.device_number;
    let uses_gpu = process.confinement.gpu && !process.is_build();
    let (gpu, is_own) = (&owner.gpu_lock, owner.index == slot.index);
    let _own = (uses_gpu && is_own).then(|| gpu.read().unwrap_or_else(PoisonError::into_inner));
    let _borrowed =
        (uses_gpu && !is_own).then(|| gpu.write().unwrap_or_else(PoisonError::into_inner));
    run(&process)
}
