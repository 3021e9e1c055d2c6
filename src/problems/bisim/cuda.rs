//! The host side of kernels/bisim.cu. The GPU runs the rounds and follows paths. If that is not
//! enough, the host finishes the work with splitters.

use std::collections::HashMap;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaFunction, CudaSlice, DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg};
use rayon::prelude::*;

use super::lts::{Lts, PARALLEL_CHUNK};
use super::paths::{SAMPLE_STEP, doublings};
use super::switch::{self, Assumption, PartialRefinement, Progress, Refiner, RoundBudget};
use crate::gpu::{Gpu, Kernel};
use crate::problems::memory;
use crate::support::error::{Error, Result};

pub const THREADS: usize = 256;
/// A state with more transitions than this is *heavy*, and gets one thread for each transition.
const MAX_LIGHT_DEGREE: u32 = 32;
const KERNELS: [&str; 15] = [
    "hash_states",
    "hash_heavy",
    "elect",
    "adopt",
    "verify_states",
    "verify_heavy",
    "count_uses",
    "choose_labels",
    "choose_successors",
    "start_paths",
    "end_forked_paths",
    "list_assumptions",
    "double_paths",
    "test_assumptions",
    "hash_paths",
];

pub fn kernel() -> Kernel {
    let source = include_str!("../../../kernels/bisim.cu");
    Kernel {
        name: "bisim.cu",
        source: format!(
            "#define MAX_LIGHT_DEGREE {MAX_LIGHT_DEGREE}\n#define SAMPLE_STEP {SAMPLE_STEP}\n#line 1\n{source}"
        ),
    }
}

/// A transition system in the GPU's memory, with the arrays of an [`Lts`].
pub struct DeviceLts {
    pub states: usize,
    pub transitions: usize,
    /// Every label's number is below this.
    pub label_limit: usize,
    pub max_degree: u32,
    pub offsets: CudaSlice<u32>,
    pub labels: CudaSlice<u32>,
    pub targets: CudaSlice<u32>,
}

pub struct Kernels<'a> {
    gpu: &'a Gpu,
    functions: HashMap<&'static str, CudaFunction>,
}

impl<'a> Kernels<'a> {
    pub fn load(gpu: &'a Gpu) -> Result<Self> {
        let module = gpu.load(&kernel())?;
        let functions = KERNELS.map(|name| Ok((name, module.load_function(name)?)));
        Ok(Self {
            gpu,
            functions: functions.into_iter().collect::<Result<_>>()?,
        })
    }

    pub fn upload(&self, lts: &Lts) -> Result<DeviceLts> {
        let degrees = lts.offsets.par_windows(2).map(|ends| ends[1] - ends[0]);
        let max_degree = degrees.with_min_len(PARALLEL_CHUNK).max().unwrap_or(0);
        let bytes = bytes_for_rounds(lts.states(), lts.transitions(), max_degree);
        self.gpu.limits.require(bytes, "this system")?;
        // CUDA cannot allocate an empty array.
        let copy = |array: &[u32]| {
            self.gpu
                .stream
                .clone_htod(if array.is_empty() { &[0][..] } else { array })
        };
        Ok(DeviceLts {
            states: lts.states(),
            transitions: lts.transitions(),
            label_limit: lts.label_names.len(),
            max_degree,
            offsets: copy(&lts.offsets)?,
            labels: copy(&lts.labels)?,
            targets: copy(&lts.targets)?,
        })
    }

    /// Does on the GPU what [`super::rounds::refine`] does on the CPU.
    pub fn refine(&self, lts: &DeviceLts, hash_mask: u64) -> Result<PartialRefinement> {
        let (stream, states) = (&self.gpu.stream, lts.states);
        let bytes = bytes_for_rounds(states, lts.transitions, lts.max_degree);
        self.gpu.limits.require(bytes, "this system")?;
        let heavy_threads = if lts.max_degree > MAX_LIGHT_DEGREE {
            lts.transitions
        } else {
            0
        };
        let rounds = Rounds {
            kernels: self,
            lts,
            hash_mask,
            heavy_threads,
            spare_bytes: self.gpu.limits.memory - bytes,
            class: stream.alloc_zeros(states)?,
            hashes: stream.alloc_zeros(states)?,
            sizes: stream.alloc_zeros(states)?,
            sets: stream.alloc_zeros(1.max(2 * heavy_threads))?,
            tickets: stream.alloc_zeros(2 * states)?,
            slots: stream.alloc_zeros(states)?,
            count: stream.alloc_zeros(2)?,
        };
        switch::refine(rounds)
    }
}

/// The size of the arrays of `System`.
fn bytes_for_rounds(states: usize, transitions: usize, max_degree: u32) -> usize {
    32 * states + transitions * if max_degree > MAX_LIGHT_DEGREE { 24 } else { 8 }
}

pub fn address<T>(array: &CudaSlice<T>) -> CUdeviceptr {
    array.device_ptr(array.stream()).0
}

pub fn grid(threads: usize) -> LaunchConfig {
    LaunchConfig {
        grid_dim: (threads.div_ceil(THREADS) as u32, 1, 1),
        block_dim: (THREADS as u32, 1, 1),
        shared_mem_bytes: 0,
    }
}

/// This has the same layout as `System` in the kernel.
#[repr(C)]
struct System {
    states: u32,
    transitions: u32,
    hash_mask: u64,
    arrays: [CUdeviceptr; 10],
}

// SAFETY: `System` is plain numbers in C layout, without padding.
unsafe impl DeviceRepr for System {}

/// This has the same layout as `Paths` in the kernel.
#[repr(C)]
struct Paths {
    choices: [CUdeviceptr; 4],
    jumps: CUdeviceptr,
    doubled: CUdeviceptr,
    assumptions: CUdeviceptr,
}

// SAFETY: `Paths` is plain numbers in C layout, without padding.
unsafe impl DeviceRepr for Paths {}

/// `System` in the kernel describes the arrays.
struct Rounds<'a> {
    kernels: &'a Kernels<'a>,
    lts: &'a DeviceLts,
    hash_mask: u64,
    heavy_threads: usize,
    spare_bytes: usize,
    class: CudaSlice<u32>,
    hashes: CudaSlice<u64>,
    sizes: CudaSlice<u32>,
    sets: CudaSlice<u64>,
    tickets: CudaSlice<u32>,
    slots: CudaSlice<u32>,
    count: CudaSlice<u32>,
}

impl Rounds<'_> {
    /// `paths` must be given to exactly the kernels that take it.
    fn launch(&self, name: &str, threads: usize, paths: Option<&Paths>) -> Result<()> {
        if threads == 0 {
            return Ok(());
        }
        let system = System {
            states: self.lts.states as u32,
            transitions: self.lts.transitions as u32,
            hash_mask: self.hash_mask,
            arrays: [
                address(&self.lts.offsets),
                address(&self.lts.labels),
                address(&self.lts.targets),
                address(&self.class),
                address(&self.hashes),
                address(&self.sizes),
                address(&self.sets),
                address(&self.tickets),
                address(&self.slots),
                address(&self.count),
            ],
        };
        let mut launch = self
            .kernels
            .gpu
            .stream
            .launch_builder(&self.kernels.functions[name]);
        launch.arg(&system);
        if let Some(paths) = paths {
            launch.arg(paths);
        }
        // SAFETY: these are the kernel's arguments. Their arrays have the sizes that it describes,
        // and are freed in order with it, because all work is on this one stream.
        unsafe { launch.launch(grid(threads)) }?;
        Ok(())
    }

    fn counts(&self) -> Result<[usize; 2]> {
        let counts = self.kernels.gpu.stream.clone_dtoh(&self.count)?;
        Ok([counts[0] as usize, counts[1] as usize])
    }

    fn regroup(&self) -> Result<Progress> {
        self.launch("elect", self.lts.states, None)?;
        self.launch("adopt", self.lts.states, None)?;
        let [moved, new_classes] = self.counts()?;
        Ok(Progress { moved, new_classes })
    }
}

impl Refiner for Rounds<'_> {
    type Error = Error;

    /// A round is about as many times faster than on one core as there are multiprocessors, but
    /// less for a small system, where launching takes most of the time.
    fn budget(&self) -> RoundBudget {
        const ITEMS_PER_LAUNCH_DELAY: usize = 30_000;
        let speed = (self.lts.states + self.lts.transitions) / ITEMS_PER_LAUNCH_DELAY;
        let most = self.kernels.gpu.device.multiprocessors as usize;
        RoundBudget::new(self.lts.states, speed.min(most).max(2))
    }

    fn round(&mut self) -> Result<Progress> {
        self.launch("hash_states", self.lts.states, None)?;
        if self.heavy_threads > 0 {
            self.kernels.gpu.stream.memset_zeros(&mut self.sets)?;
        }
        self.launch("hash_heavy", self.heavy_threads, None)?;
        self.regroup()
    }

    fn is_stable(&mut self) -> Result<bool> {
        self.launch("verify_states", self.lts.states, None)?;
        self.launch("verify_heavy", self.heavy_threads, None)?;
        Ok(self.counts()?[0] == 0)
    }

    fn follow_paths(&mut self) -> Result<Option<Vec<Assumption>>> {
        let stream = &self.kernels.gpu.stream;
        let &DeviceLts {
            states,
            transitions,
            label_limit,
            ..
        } = self.lts;
        if 4 * label_limit + 29 * states + 8 * transitions > self.spare_bytes {
            return Ok(None);
        }
        let bytes = |count| stream.alloc_zeros::<u8>(count);
        let choices = [
            bytes(4 * label_limit)?,
            bytes(8 * states)?,
            bytes(4 * states)?,
            bytes(states)?,
        ];
        let jumps = [bytes(8 * states)?, bytes(8 * states)?];
        let assumptions = stream.alloc_zeros::<u32>(2 * transitions)?;
        let mut paths = Paths {
            choices: choices.each_ref().map(address),
            jumps: address(&jumps[0]),
            doubled: address(&jumps[1]),
            assumptions: address(&assumptions),
        };
        stream.memset_zeros(&mut self.count)?;
        for (name, threads) in [
            ("count_uses", transitions.div_ceil(SAMPLE_STEP)),
            ("choose_labels", transitions),
            ("choose_successors", transitions),
            ("start_paths", states),
            ("end_forked_paths", transitions),
            ("list_assumptions", transitions),
        ] {
            self.launch(name, threads, Some(&paths))?;
        }
        let [assumed, _] = self.counts()?;
        for _ in 0..doublings(states) {
            stream.memset_zeros(&mut self.count)?;
            self.launch("double_paths", states, Some(&paths))?;
            std::mem::swap(&mut paths.jumps, &mut paths.doubled);
            self.launch("test_assumptions", assumed, Some(&paths))?;
            match self.counts()? {
                [_, 1] => return Ok(None),
                [0, _] => break,
                _ => {}
            }
        }
        self.launch("hash_paths", states, Some(&paths))?;
        stream.memset_zeros(&mut self.count)?;
        if self.regroup()?.moved == 0 {
            return Ok(None);
        }
        let words = stream.clone_dtoh(&assumptions.slice(..1.max(2 * assumed)))?;
        Ok(Some(words.as_chunks().0.to_vec()))
    }

    fn into_classes(self) -> Result<Vec<u32>> {
        let stream = &self.kernels.gpu.stream;
        let mut class = memory::zeroed(self.lts.states);
        stream.memcpy_dtoh(&self.class, &mut class)?;
        stream.synchronize()?;
        Ok(class)
    }
}
