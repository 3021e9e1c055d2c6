//! Builds the DAG on the GPU, with kernels/progpow_dag.cu.

use cudarc::driver::{CudaFunction, CudaSlice, LaunchConfig, PushKernelArg};

use super::dag::ROW_BYTES;
use super::item::ITEMS_PER_ROW;
use super::pages::HugePages;
use crate::gpu::{Gpu, Kernel};
use crate::support::error::Result;

pub const KECCAK: &str = include_str!("../../../kernels/progpow_keccak.cuh");
const BUILD_THREADS: u32 = 128;
/// Under a watchdog, a launch builds a multiple of this many rows.
const FEWEST_ROWS: u64 = 1 << 10;

pub fn kernel() -> Kernel {
    let source = include_str!("../../../kernels/progpow_dag.cu");
    Kernel {
        name: "progpow_dag.cu",
        source: format!("#define THREADS {BUILD_THREADS}\n{KECCAK}#line 1\n{source}"),
    }
}

pub struct DagBuilder<'a> {
    gpu: &'a Gpu,
    function: CudaFunction,
    light_cache: CudaSlice<u8>,
    light_items: u32,
}

impl<'a> DagBuilder<'a> {
    pub fn load(gpu: &'a Gpu, light_cache: &HugePages) -> Result<Self> {
        Ok(Self {
            gpu,
            function: gpu.load(&kernel())?.load_function("build_items")?,
            light_cache: gpu.stream.clone_htod(light_cache.bytes())?,
            light_items: light_cache.items().len() as u32,
        })
    }

    /// Fills `bytes` with the rows from `first_row` on.
    pub fn download(&self, first_row: u32, bytes: &mut [u8]) -> Result<()> {
        let built = self.build(first_row, (bytes.len() / ROW_BYTES) as u32)?;
        self.gpu.stream.memcpy_dtoh(&built, bytes)?;
        Ok(self.gpu.stream.synchronize()?)
    }

    /// Builds `rows` rows, from `first_row` on, in the memory of the GPU.
    pub fn build(&self, first_row: u32, rows: u32) -> Result<CudaSlice<u8>> {
        let stream = &self.gpu.stream;
        let mut items = stream.alloc_zeros(rows as usize * ROW_BYTES)?;
        self.gpu
            .limits
            .pacer()
            .run(rows.into(), FEWEST_ROWS, |part| {
                let mut built = items.slice_mut(part.start as usize * ROW_BYTES..);
                let [first, count] = [
                    first_row + part.start as u32,
                    (part.end - part.start) as u32,
                ]
                .map(|rows| rows * ITEMS_PER_ROW as u32);
                let grid = LaunchConfig {
                    grid_dim: (count.div_ceil(BUILD_THREADS), 1, 1),
                    block_dim: (BUILD_THREADS, 1, 1),
                    shared_mem_bytes: 0,
                };
                let mut builder = stream.launch_builder(&self.function);
                builder
                    .arg(&self.light_cache)
                    .arg(&self.light_items)
                    .arg(&first)
                    .arg(&count)
                    .arg(&mut built);
                // SAFETY: these are the arguments of `build_items`, and `built` has room for `count`.
                unsafe { builder.launch(grid) }?;
                Ok(stream.synchronize()?)
            })?;
        Ok(items)
    }
}
