//! The most that this machine could do, to set a measured rate against.

use std::hint::black_box;
use std::time::Instant;

use cudarc::driver::CudaContext;
use cudarc::driver::sys::CUdevice_attribute as Attribute;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

/// What one unit of work needs at the least, of whatever bounds it.
#[derive(Clone, Copy)]
pub enum Bound {
    /// 32-bit arithmetic operations.
    Operations(f64),
    /// Bytes from the GPU's memory.
    GpuBytes(f64),
}

impl Bound {
    /// Units a second on one core.
    pub fn core_limit(self) -> Option<f64> {
        let Self::Operations(each) = self else {
            return None;
        };
        let trials = (0..5).map(|_| dispatch!(Level::new(), simd => operations_per_second(simd)));
        Some(trials.fold(0.0, f64::max) / each)
    }

    /// Units a second at the GPU's highest clocks.
    pub fn gpu_limit(self) -> Option<f64> {
        let gpu = CudaContext::new(0).ok()?;
        let read = |attribute| gpu.attribute(attribute).ok().map(f64::from);
        Some(match self {
            // A multiprocessor issues to four warps of 32 a cycle.
            Self::Operations(each) => {
                let lanes = 128.0 * read(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
                lanes * 1e3 * read(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / each
            }
            // Two transfers a cycle.
            Self::GpuBytes(each) => {
                let bus_bytes = read(Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)? / 8.0;
                2.0 * bus_bytes * 1e3 * read(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?
                    / each
            }
        })
    }
}

/// Additions and exclusive-ors on the widest vectors, in enough chains to fill every pipe.
#[inline(always)]
fn operations_per_second<S: Simd>(simd: S) -> f64 {
    const ROUNDS: usize = 5_000_000;
    const CHAINS: usize = 6;
    let mut chains = black_box([[S::u32s::splat(simd, 1); 2]; CHAINS]);
    let mut registers = chains;
    let start = Instant::now();
    for _ in 0..ROUNDS {
        for [sum, mix] in &mut registers {
            *sum += *mix;
            *mix ^= *sum;
        }
    }
    chains = registers;
    black_box(&chains);
    (ROUNDS * CHAINS * 2 * S::u32s::LEN) as f64 / start.elapsed().as_secs_f64()
}
