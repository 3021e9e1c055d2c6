//! Launches kernels/deti.cu, with one thread block for each matrix of candidates.

use std::sync::Arc;

use cudarc::driver::{CudaFunction, CudaStream, DeviceRepr, LaunchConfig, PushKernelArg};

use super::candidate::LastByte;
use super::input::CoinQuery;
use super::matrix::{self, SIDE};
use super::seq::{self, INITIAL, State};
use crate::gpu::{Gpu, Kernel};
use crate::problems::search::{self, GpuHits, Search, Tally};
use crate::support::error::Result;

/// A launch of this many candidates takes about 65 ms on an H100.
const CHUNK: u64 = 1 << 32;
/// The prefix and the tag fill this many words of the message.
const FIXED_WORDS: usize = 11;

pub fn kernel() -> Kernel {
    search::kernel("deti.cu", include_str!("../../../kernels/deti.cu"))
}

#[repr(C)]
struct KernelQuery {
    fixed_words: [u32; FIXED_WORDS],
    /// The state of SHA-1 after the rounds that read the fixed words.
    state: State,
    mask: u32,
    one: u32,
}

// SAFETY: plain 32-bit words, laid out like `Query` in kernels/deti.cu.
unsafe impl DeviceRepr for KernelQuery {}

impl KernelQuery {
    fn new(query: &CoinQuery) -> Self {
        let block = seq::block(&query.candidate(0));
        let fixed_words = std::array::from_fn(|t| block[t]);
        let round = |state, word| seq::round(0, state, word);
        Self {
            fixed_words,
            state: fixed_words.into_iter().fold(INITIAL, round),
            mask: query.mask(),
            one: 1,
        }
    }
}

pub struct Searcher {
    stream: Arc<CudaStream>,
    plain: CudaFunction,
    scan: CudaFunction,
    hits: GpuHits,
}

impl Searcher {
    pub fn load(gpu: &Gpu) -> Result<Self> {
        let module = gpu.load(&kernel())?;
        Ok(Self {
            stream: gpu.stream.clone(),
            plain: module.load_function("deti_plain")?,
            scan: module.load_function("deti_scan")?,
            hits: GpuHits::new(gpu)?,
        })
    }

    pub fn run(&mut self, query: &CoinQuery, search: Search) -> Result<Tally> {
        let function = match query.last_byte {
            LastByte::Digit => &self.plain,
            LastByte::Any => &self.scan,
        };
        let (kernel_query, tile_len) = (KernelQuery::new(query), matrix::tile_len(query));
        search.on_gpu(&mut self.hits, CHUNK, |launch| {
            let tiles = launch.span.last() / tile_len - launch.span.first / tile_len + 1;
            let shape = LaunchConfig {
                grid_dim: (SIDE as u32, tiles as u32, 1),
                block_dim: (SIDE as u32, 1, 1),
                shared_mem_bytes: 0,
            };
            let mut call = self.stream.launch_builder(function);
            // SAFETY: the arguments match the kernel's, which writes only through `launch`.
            unsafe { call.arg(launch).arg(&kernel_query).launch(shape) }?;
            Ok(())
        })
    }
}
