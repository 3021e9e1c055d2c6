//! The host side of kernels/storms.cu.

use std::collections::HashMap;
use std::sync::Arc;

use cudarc::driver::{
    CudaFunction, CudaModule, CudaSlice, DeviceRepr, LaunchConfig, PushKernelArg,
};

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

// SAFETY: a `Particle` is two `i32` in C layout, like the kernel's `int2`.
unsafe impl DeviceRepr for Particle {}

pub fn kernel() -> Kernel {
    let source = include_str!("../../../kernels/storms.cu");
    Kernel {
        name: "storms.cu",
        source: format!(
            "#define THREADS {THREADS}\n#define MAX_SUSPECTS {MAX_SUSPECTS}\n#line 1\n{source}"
        ),
    }
}

pub struct Simulator<'a> {
    gpu: &'a Gpu,
    /// Entry `c` is the kernel that gives each thread `c + 1` cells.
    passes: Vec<CudaFunction>,
    /// Holds one number: the smallest distance at which this GPU's fast division may be wrong.
    reach: CudaSlice<u32>,
}

impl<'a> Simulator<'a> {
    pub fn load(gpu: &'a Gpu) -> Result<Self> {
        let module = gpu.load(&kernel())?;
        let passes =
            (1..=MAX_CELLS_PER_THREAD).map(|cells| module.load_function(&format!("pass_{cells}")));
        Ok(Self {
            gpu,
            passes: passes.collect::<Result<_, _>>()?,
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
        let mut before = stream.alloc_zeros::<f32>(layer_cells)?;
        let mut after = stream.alloc_zeros::<f32>(layer_cells)?;

        for first in (0..storm_count).step_by(STORMS_PER_PASS) {
            let end = storm_count.min(first + STORMS_PER_PASS);
            let (cells, blocks) = self.shape(size, halo(end - first));
            let [size, first, end, storm_count] = [size, first, end, storm_count].map(|n| n as u32);
            let mut launch = stream.launch_builder(&self.passes[cells - 1]);
            launch
                .arg(&particles)
                .arg(&spans)
                .arg(&first)
                .arg(&end)
                .arg(&storm_count);
            launch
                .arg(&size)
                .arg(&self.reach)
                .arg(&before)
                .arg(&mut after)
                .arg(&mut peaks);
            // SAFETY: the arguments match `PASS` in the kernel, which touches the layers only
            // when there are several passes, and then they have `size` cells.
            unsafe { launch.launch(grid(blocks as u32)) }?;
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
        let stream = &self.gpu.stream;
        // SAFETY: the loop below fills every particle that a span covers.
        let mut particles = unsafe { stream.alloc::<Particle>(total.max(1)) }?;
        for (start, storm) in distinct.into_iter().filter(|(_, storm)| !storm.is_empty()) {
            stream.memcpy_htod(
                storm.as_slice(),
                &mut particles.slice_mut(start..start + storm.len()),
            )?;
        }
        Ok((particles, stream.clone_htod(&spans)?))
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
