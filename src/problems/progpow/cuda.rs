//! The host side of kernels/progpow.cu.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use cudarc::driver::{CudaFunction, CudaSlice, DeviceRepr, LaunchConfig, PushKernelArg};

use super::cuda_dag::{DagBuilder, KECCAK};
use super::dag::{ROW_BYTES, TABLE_WORDS};
use super::dataset::{Dataset, SLAB_ROWS};
use super::digest::Digest;
use super::input::NonceQuery;
use super::program::{Calc, Fold, Program, ROUNDS, Source, Step};
use crate::gpu::{Gpu, Kernel};
use crate::problems::search::{self, GpuHits, Search, Tally};
use crate::support::error::{Error, Result};

/// A block of this many threads uses all the registers of a multiprocessor.
const THREADS: u32 = 640;
pub const MOST_TABLE_COPIES: u32 = 8;
const NONCES_PER_LAUNCH: u64 = 1 << 26;
const TABLE_BYTES: u32 = 4 * TABLE_WORDS as u32;

#[repr(transparent)]
struct Header(Digest);

// SAFETY: eight words, like the kernel's `Digest`.
unsafe impl DeviceRepr for Header {}

/// Generates the search kernel for one program and one size of dataset.
pub fn search_kernel(program: &Program, rows: u32, table_copies: u32) -> Kernel {
    let (body, tail) = (macro_code(program.body()), macro_code(program.tail()));
    let source = include_str!("../../../kernels/progpow.cu");
    let source = format!(
        "#define ROWS {rows}u\n#define THREADS {THREADS}\n#define TABLE_COPIES {table_copies}\n\
         #define BODY{body}\n#define TAIL{tail}\n{KECCAK}#line 1\n{source}"
    );
    search::kernel("progpow.cu", &source)
}

fn macro_code(steps: &[Step]) -> String {
    let line = |step: &Step| {
        let (x, y) = (format!("r[{}]", step.destination), source_code(step.source));
        let folded = match step.fold {
            Fold::MultiplyAdd => format!("33 * {x} + {y}"),
            Fold::XorMultiply => format!("33 * ({x} ^ {y})"),
            Fold::RotateXor(bits) => format!("rotl({x}, {bits}) ^ {y}"),
        };
        format!(" \\\n    {x} = {folded};")
    };
    steps.iter().map(line).collect()
}

fn source_code(source: Source) -> String {
    match source {
        Source::Table(index) => format!("look_up(table, r[{index}])"),
        Source::Row(word) => format!("row.{}", ["x", "y", "z", "w"][word]),
        Source::Arithmetic(calc, a, b) => match calc {
            Calc::Add => format!("(r[{a}] + r[{b}])"),
            Calc::Multiply => format!("(r[{a}] * r[{b}])"),
            Calc::MultiplyHigh => format!("__umulhi(r[{a}], r[{b}])"),
            Calc::Min => format!("min(r[{a}], r[{b}])"),
            Calc::RotateLeft => format!("rotl(r[{a}], r[{b}])"),
            Calc::RotateRight => format!("rotr(r[{a}], r[{b}])"),
            Calc::And => format!("(r[{a}] & r[{b}])"),
            Calc::Or => format!("(r[{a}] | r[{b}])"),
            Calc::Xor => format!("(r[{a}] ^ r[{b}])"),
            Calc::LeadingZeros => format!("leading_zeros(r[{a}], r[{b}])"),
            Calc::OneBits => format!("(__popc(r[{a}]) + __popc(r[{b}]))"),
        },
    }
}

pub struct Searcher<'a> {
    gpu: &'a Gpu,
    function: CudaFunction,
    grid: LaunchConfig,
    dag: CudaSlice<u8>,
    /// How many of a launch's nonces the warps have taken.
    taken: CudaSlice<u32>,
    hits: GpuHits,
}

impl<'a> Searcher<'a> {
    pub fn load(gpu: &'a Gpu, program: &Program, dataset: &Dataset) -> Result<Self> {
        gpu.limits
            .require(dataset.rows() as usize * ROW_BYTES, "the dataset")?;
        let room = gpu.limits.shared_memory as u32;
        let table_copies = MOST_TABLE_COPIES.min(1 << (room / TABLE_BYTES).ilog2());
        let shared_mem_bytes = table_copies * TABLE_BYTES;
        let module = gpu.load(&search_kernel(program, dataset.rows(), table_copies))?;
        let function = module.load_function("search")?;
        function.set_attribute(
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            shared_mem_bytes as i32,
        )?;
        let dag = match *dataset {
            Dataset::File { ref path, rows } => upload(gpu, path, rows)?,
            Dataset::Light {
                ref light_cache,
                rows,
            } => DagBuilder::load(gpu, light_cache)?.build(0, rows)?,
        };
        Ok(Self {
            gpu,
            function,
            grid: LaunchConfig {
                grid_dim: (gpu.device.multiprocessors, 1, 1),
                block_dim: (THREADS, 1, 1),
                shared_mem_bytes,
            },
            dag,
            taken: gpu.stream.alloc_zeros(1)?,
            // This call also waits until the dataset is on the GPU.
            hits: GpuHits::new(gpu)?,
        })
    }

    pub fn search(&mut self, query: &NonceQuery, search: Search) -> Result<Tally> {
        let (stream, header) = (&self.gpu.stream, Header(query.header));
        search.on_gpu(&mut self.hits, NONCES_PER_LAUNCH, |launch| {
            stream.memset_zeros(&mut self.taken)?;
            let mut builder = stream.launch_builder(&self.function);
            builder
                .arg(launch)
                .arg(&header)
                .arg(&query.target)
                .arg(&self.dag);
            builder.arg(&(ROUNDS as u32)).arg(&mut self.taken);
            // SAFETY: these are the arguments of `search`, which was compiled for this DAG's rows.
            unsafe { builder.launch(self.grid) }?;
            Ok(())
        })
    }
}

/// Copies a dataset piece by piece, so that the host never holds all of it.
fn upload(gpu: &Gpu, path: &Path, rows: u32) -> Result<CudaSlice<u8>> {
    let unreadable = |cause| Error::unreadable(path, &cause);
    let mut file = File::open(path).map_err(unreadable)?;
    let mut dag = gpu.stream.alloc_zeros(rows as usize * ROW_BYTES)?;
    let mut slab = vec![0; SLAB_ROWS as usize * ROW_BYTES];
    for start in (0..dag.len()).step_by(slab.len()) {
        slab.truncate(dag.len() - start);
        file.read_exact(&mut slab).map_err(unreadable)?;
        gpu.stream
            .memcpy_htod(&slab, &mut dag.slice_mut(start..start + slab.len()))?;
    }
    Ok(dag)
}
