//! The host side of kernels/storms.cu.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{
    CudaFunction, CudaModule, CudaSlice, DeviceRepr, HostSlice, LaunchConfig, PinnedHostSlice,
    PushKernelArg, ValidAsZeroBits,
};
use rayon::prelude::*;

use super::input::{Particle, Scenario};
use super::peak::Peak;
use super::tiles::{STORMS_PER_PASS, halo};
use crate::gpu::{Gpu, Kernel};
use crate::support::error::Result;

const THREADS: usize = 256;
const MAX_CELLS_PER_THREAD: usize = 8;
/// A float holds every distance up to this one exactly.
const MAX_FAST_DISTANCE: u32 = 1 << 24;
const MAX_SUSPECTS: u32 = 64;
/// Up to this many particles are gathered in pinned memory, and uploaded in one copy.
const PINNED_PARTICLES: usize = 1 << 19;
const MAX_TABLE: usize = 1 << 16;
/// Filling the table of roots costs as much as adding about this many particles.
const MIN_TABLE_PARTICLES: usize = 1024;

/// This has the same layout as `Pass` in the kernel.
#[repr(C)]
struct Pass {
    first_storm: u32,
    end_storm: u32,
    storm_count: u32,
    size: u32,
    first_block: u32,
    table: u32,
}

// SAFETY: plain 32-bit words in C layout.
unsafe impl DeviceRepr for Pass {}

// SAFETY: a `Particle` is two `i32` in C layout, like the kernel's `int2`.
unsafe impl DeviceRepr for Particle {}
// SAFETY: any bits are two `i32`.
unsafe impl ValidAsZeroBits for Particle {}

pub fn kernel() -> Kernel {
    let source = include_str!("../../../kernels/storms.cu");
    Kernel {
        name: "storms.cu",
        source: format!(
            "#define THREADS {THREADS}\n#define MAX_SUSPECTS {MAX_SUSPECTS}\n\
             #define MAX_TABLE {MAX_TABLE}\n#line 1\n{source}"
        ),
    }
}

pub struct Simulator<'a> {
    gpu: &'a Gpu,
    /// Entry `c` is the kernel that gives each thread `c + 1` cells, and the most roots that fit in
    /// its shared memory.
    passes: Vec<(CudaFunction, usize)>,
    /// Holds one number: the smallest distance at which this GPU's fast division may be wrong.
    reach: CudaSlice<u32>,
    pinned: RefCell<PinnedHostSlice<Particle>>,
}

impl<'a> Simulator<'a> {
    pub fn load(gpu: &'a Gpu) -> Result<Self> {
        let module = gpu.load(&kernel())?;
        let passes = (1..=MAX_CELLS_PER_THREAD).map(|cells| {
            let function = module.load_function(&format!("pass_{cells}"))?;
            let room = gpu
                .limits
                .shared_memory
                .saturating_sub(function.shared_size_bytes()? as usize);
            function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, room as i32)?;
            Ok((function, MAX_TABLE.min(room / size_of::<f32>())))
        });
        // SAFETY: any bits are valid particles, and each is written before it is read.
        let mut pinned = unsafe { gpu.stream.context().alloc_pinned(PINNED_PARTICLES) }?;
        // The first write to each page is slow.
        let nothing = Particle {
            position: 0,
            energy: 0,
        };
        pinned.as_mut_slice()?.fill(nothing);
        Ok(Self {
            gpu,
            pinned: RefCell::new(pinned),
            passes: passes.collect::<Result<_>>()?,
            reach: prove_reach(gpu, &module)?,
        })
    }

    pub fn peaks(&self, scenario: &Scenario) -> Result<Vec<Peak>> {
        let (stream, size) = (&self.gpu.stream, scenario.size);
        let (particles, spans) = self.upload(scenario)?;
        let storm_count = scenario.storms.len();
        let mut peaks = stream.alloc_zeros::<u64>(storm_count)?;
        let layer_cells = if storm_count > STORMS_PER_PASS {
            size
        } else {
            1
        };
        let bytes = particles.num_bytes() + 2 * layer_cells * size_of::<f32>();
        self.gpu.limits.require(bytes, "two copies of the layer")?;
        let mut before = stream.alloc_zeros::<f32>(layer_cells)?;
        let mut after = stream.alloc_zeros::<f32>(layer_cells)?;

        for (pass, storms) in scenario.storms.chunks(STORMS_PER_PASS).enumerate() {
            let (cells, blocks) = self.shape(size, halo(storms.len()));
            let (function, room) = &self.passes[cells - 1];
            // A block's cells may pass the end of the layer.
            let distances = size + cells * THREADS;
            let hits: usize = storms.iter().map(|storm| storm.len()).sum();
            let has_table = distances <= *room && hits >= MIN_TABLE_PARTICLES;
            let table = if has_table { distances } else { 0 };
            let wave = self.gpu.device.multiprocessors.into();
            self.gpu.limits.pacer().run(blocks as u64, wave, |blocks| {
                let first_storm = pass * STORMS_PER_PASS;
                let pass = Pass {
                    first_storm: first_storm as u32,
                    end_storm: (first_storm + storms.len()) as u32,
                    storm_count: storm_count as u32,
                    size: size as u32,
                    first_block: blocks.start as u32,
                    table: table as u32,
                };
                let shape = LaunchConfig {
                    shared_mem_bytes: (table * size_of::<f32>()) as u32,
                    ..grid((blocks.end - blocks.start) as u32)
                };
                let mut launch = stream.launch_builder(function);
                launch
                    .arg(&pass)
                    .arg(&particles)
                    .arg(&spans)
                    .arg(&self.reach);
                launch.arg(&before).arg(&mut after).arg(&mut peaks);
                // SAFETY: the arguments match `PASS` in the kernel, which touches the layers only
                // when there are several passes, and then they have `size` cells.
                unsafe { launch.launch(shape) }?;
                Ok(stream.synchronize()?)
            })?;
            std::mem::swap(&mut before, &mut after);
        }
        Ok(stream.clone_dtoh(&peaks)?.into_iter().map(unpack).collect())
    }

    /// Copies each distinct storm once. Returns the particles, and each storm's start and count.
    fn upload(&self, scenario: &Scenario) -> Result<(CudaSlice<Particle>, CudaSlice<u64>)> {
        let (mut starts, mut distinct, mut total) = (HashMap::new(), Vec::new(), 0);
        let mut spans = Vec::new();
        for storm in &scenario.storms {
            let start = *starts.entry(Arc::as_ptr(storm)).or_insert_with(|| {
                distinct.push((total, storm));
                total += storm.len();
                total - storm.len()
            });
            spans.extend([start as u64, storm.len() as u64]);
        }
        self.gpu
            .limits
            .require(total * size_of::<Particle>(), "the particles")?;
        let stream = &self.gpu.stream;
        // SAFETY: the copies below fill every particle that a span covers.
        let mut particles = unsafe { stream.alloc::<Particle>(total.max(1)) }?;
        let spans = stream.clone_htod(&spans)?;
        if (1..=PINNED_PARTICLES).contains(&total) {
            let mut pinned = self.pinned.borrow_mut();
            let mut free = &mut pinned.as_mut_slice()?[..total];
            let places = distinct.iter().map(|(_, storm)| {
                free.split_off_mut(..storm.len())
                    .expect("a place for each storm")
            });
            (Vec::from_iter(places), &distinct)
                .into_par_iter()
                .for_each(|(place, (_, storm))| place.copy_from_slice(storm));
            // The host prepares the launch while the copy runs.
            // SAFETY: only this stream reads the slice. `_in_use` makes the buffer's next use, and
            // its release, wait for the copy.
            let (gathered, _in_use) = unsafe { pinned.stream_synced_slice(stream) };
            stream.memcpy_htod(&gathered[..total], &mut particles)?;
        } else {
            for (start, storm) in distinct.into_iter().filter(|(_, storm)| !storm.is_empty()) {
                stream.memcpy_htod(
                    storm.as_slice(),
                    &mut particles.slice_mut(start..start + storm.len()),
                )?;
            }
        }
        Ok((particles, spans))
    }

    /// Chooses the cells per thread and the number of blocks that give the busiest multiprocessor
    /// the least work.
    fn shape(&self, size: usize, halo: usize) -> (usize, usize) {
        let blocks = |cells: usize| size.div_ceil(cells * THREADS - 2 * halo);
        let rounds = |cells| blocks(cells).div_ceil(self.gpu.device.multiprocessors as usize);
        // For each particle, a thread runs 12 instructions per cell and one to fetch the particle.
        let cost = |&cells: &usize| rounds(cells) * (12 * cells + 1);
        let cells = (1..=MAX_CELLS_PER_THREAD).min_by_key(cost).unwrap_or(1);
        (cells, blocks(cells))
    }
}

/// Finds the distance up to which the fast division is exact. That division starts from a hardware
/// approximation that no standard defines, so it is tested on this GPU. The test takes under a
/// millisecond.
fn prove_reach(gpu: &Gpu, module: &Arc<CudaModule>) -> Result<CudaSlice<u32>> {
    const SIGNIFICANDS: u32 = 1 << 23;
    let stream = &gpu.stream;
    let mut reach = stream.clone_htod(&[MAX_FAST_DISTANCE])?;
    let mut suspects = stream.alloc_zeros::<u32>(MAX_SUSPECTS as usize + 1)?;
    for (name, threads) in [
        ("find_suspects", MAX_FAST_DISTANCE),
        ("try_suspects", SIGNIFICANDS),
    ] {
        let function = module.load_function(name)?;
        let mut launch = stream.launch_builder(&function);
        // SAFETY: both kernels take a count followed by `MAX_SUSPECTS` slots, and the reach.
        unsafe {
            launch
                .arg(&mut suspects)
                .arg(&mut reach)
                .launch(grid(threads / THREADS as u32))
        }?;
    }
    stream.synchronize()?;
    Ok(reach)
}

fn grid(blocks: u32) -> LaunchConfig {
    LaunchConfig {
        grid_dim: (blocks, 1, 1),
        block_dim: (THREADS as u32, 1, 1),
        shared_mem_bytes: 0,
    }
}

/// Undoes the kernel's `pack`; zero means that there was no peak.
fn unpack(packed: u64) -> Peak {
    match packed {
        0 => Peak::default(),
        _ => Peak {
            position: !(packed as u32) as usize,
            value: f32::from_bits((packed >> 32) as u32).into(),
        },
    }
}
