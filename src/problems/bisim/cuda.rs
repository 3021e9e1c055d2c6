//! The host side of kernels/bisim.cu. The GPU runs the rounds. When they move only a few states,
//! the host finishes the work with splitters.

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaFunction, CudaSlice, DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg};
use rayon::prelude::*;

use super::lts::{Lts, PARALLEL_CHUNK};
use super::memory;
use super::switch::{PartialRefinement, RoundBudget};
use crate::gpu::{Gpu, Kernel};
use crate::support::error::Result;

const THREADS: u32 = 256;
/// A state with more transitions than this is *heavy*, and gets one thread for each transition.
const MAX_LIGHT_DEGREE: u32 = 32;

pub fn kernel() -> Kernel {
    let source = include_str!("../../../kernels/bisim.cu");
    Kernel {
        name: "bisim.cu",
        source: format!("#define MAX_LIGHT_DEGREE {MAX_LIGHT_DEGREE}\n#line 1\n{source}"),
    }
}

pub struct Kernels<'a> {
    gpu: &'a Gpu,
    hash_states: CudaFunction,
    hash_heavy: CudaFunction,
    elect: CudaFunction,
    adopt: CudaFunction,
    verify_states: CudaFunction,
    verify_heavy: CudaFunction,
}

impl<'a> Kernels<'a> {
    pub fn load(gpu: &'a Gpu) -> Result<Self> {
        let module = gpu.load(&kernel())?;
        Ok(Self {
            gpu,
            hash_states: module.load_function("hash_states")?,
            hash_heavy: module.load_function("hash_heavy")?,
            elect: module.load_function("elect")?,
            adopt: module.load_function("adopt")?,
            verify_states: module.load_function("verify_states")?,
            verify_heavy: module.load_function("verify_heavy")?,
        })
    }

    pub fn upload(&self, lts: &Lts) -> Result<Device<'_>> {
        let stream = &self.gpu.stream;
        let (states, transitions) = (lts.states(), lts.transitions());
        let has_heavy = lts
            .offsets
            .par_windows(2)
            .with_min_len(PARALLEL_CHUNK)
            .any(|ends| ends[1] - ends[0] > MAX_LIGHT_DEGREE);
        // CUDA cannot allocate an empty array.
        let copy =
            |array: &[u32]| stream.clone_htod(if array.is_empty() { &[0][..] } else { array });
        let device = Device {
            kernels: self,
            states: states as u32,
            transitions: transitions as u32,
            has_heavy,
            offsets: copy(&lts.offsets)?,
            labels: copy(&lts.labels)?,
            targets: copy(&lts.targets)?,
            class: stream.alloc_zeros(states)?,
            hashes: stream.alloc_zeros(states)?,
            sizes: stream.alloc_zeros(states)?,
            sets: stream.alloc_zeros(if has_heavy { 2 * transitions } else { 1 })?,
            tickets: stream.alloc_zeros(2 * states)?,
            slots: stream.alloc_zeros(states)?,
            count: stream.alloc_zeros(1)?,
        };
        stream.synchronize()?;
        Ok(device)
    }
}

/// A transition system in the GPU's memory. `System` in the kernel describes the arrays.
pub struct Device<'a> {
    kernels: &'a Kernels<'a>,
    states: u32,
    transitions: u32,
    has_heavy: bool,
    offsets: CudaSlice<u32>,
    labels: CudaSlice<u32>,
    targets: CudaSlice<u32>,
    class: CudaSlice<u32>,
    hashes: CudaSlice<u64>,
    sizes: CudaSlice<u32>,
    sets: CudaSlice<u64>,
    tickets: CudaSlice<u32>,
    slots: CudaSlice<u32>,
    count: CudaSlice<u32>,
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

impl Device<'_> {
    /// Does on the GPU what [`super::rounds::refine`] does on the CPU.
    pub fn refine(mut self, hash_mask: u64) -> Result<PartialRefinement> {
        let (kernels, system) = (self.kernels, self.system(hash_mask));
        let stream = &kernels.gpu.stream;
        let (states, heavy_threads) = (
            self.states,
            if self.has_heavy { self.transitions } else { 0 },
        );
        let launch = |function, threads: u32| -> Result<()> {
            if threads > 0 {
                let grid = LaunchConfig {
                    grid_dim: (threads.div_ceil(THREADS), 1, 1),
                    block_dim: (THREADS, 1, 1),
                    shared_mem_bytes: 0,
                };
                // SAFETY: every kernel takes one `System`, whose arrays `upload` sized as the kernel
                // describes. They live as long as `self`, and all work is on this one stream.
                unsafe { stream.launch_builder(function).arg(&system).launch(grid) }?;
            }
            Ok(())
        };

        let mut budget = RoundBudget::new(states as usize, self.speed());
        let mut rounds = 0;
        let is_stable = loop {
            rounds += 1;
            launch(&kernels.hash_states, states)?;
            if self.has_heavy {
                stream.memset_zeros(&mut self.sets)?;
            }
            launch(&kernels.hash_heavy, heavy_threads)?;
            launch(&kernels.elect, states)?;
            launch(&kernels.adopt, states)?;
            let moved = stream.clone_dtoh(&self.count)?[0];
            if moved == 0 {
                launch(&kernels.verify_states, states)?;
                launch(&kernels.verify_heavy, heavy_threads)?;
                break stream.clone_dtoh(&self.count)?[0] == 0;
            }
            if !budget.allows_another_round(moved as usize) {
                break false;
            }
        };
        let mut class = memory::zeroed(states as usize);
        stream.memcpy_dtoh(&self.class, &mut class)?;
        stream.synchronize()?;
        Ok(PartialRefinement {
            class,
            rounds,
            is_stable,
        })
    }

    fn system(&self, hash_mask: u64) -> System {
        fn address<T>(array: &CudaSlice<T>) -> CUdeviceptr {
            array.device_ptr(array.stream()).0
        }
        System {
            states: self.states,
            transitions: self.transitions,
            hash_mask,
            arrays: [
                address(&self.offsets),
                address(&self.labels),
                address(&self.targets),
                address(&self.class),
                address(&self.hashes),
                address(&self.sizes),
                address(&self.sets),
                address(&self.tickets),
                address(&self.slots),
                address(&self.count),
            ],
        }
    }

    /// Estimates how many times faster a round is on this GPU than on one core. That is about the
    /// number of multiprocessors, but less for a small system, where launching takes most of the
    /// time.
    fn speed(&self) -> usize {
        const ITEMS_PER_LAUNCH_DELAY: usize = 30_000;
        let items = self.states as usize + self.transitions as usize;
        (items / ITEMS_PER_LAUNCH_DELAY).min(self.kernels.gpu.device.multiprocessors as usize)
    }
}
