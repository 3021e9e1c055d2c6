//! The host side of kernels/search.cuh.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtrMut, DeviceRepr};

use super::span::Span;
use super::tally::{Hits, Tally};
use crate::gpu::{Gpu, Kernel, Pacer};
use crate::support::error::Result;

/// The tally has three words: the count, the complement of the smallest hit, and the sum. All start
/// at zero.
const TALLY_WORDS: usize = 3;
/// A launch that has more hits to list than this is repeated in pieces.
const LIST_ROOM: usize = 1 << 16;

/// A problem's CUDA source, with kernels/search.cuh in front of it.
pub fn kernel(name: &'static str, source: &str) -> Kernel {
    let shared = include_str!("../../../kernels/search.cuh");
    let source = format!("{shared}#line 1\n{source}");
    Kernel { name, source }
}

/// A kernel's `Launch` argument: what to search, and where to report.
#[repr(C)]
pub struct Launch {
    pub span: Span,
    record: u64,
    room: u64,
}

// SAFETY: four 64-bit words, laid out like `Launch` in kernels/search.cuh.
unsafe impl DeviceRepr for Launch {}

/// The device memory that kernels report to. Allocate it before opening any input.
pub struct GpuHits {
    stream: Arc<CudaStream>,
    record: CudaSlice<u64>,
    pacer: Pacer,
}

impl GpuHits {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let stream = gpu.stream.clone();
        let record = stream.alloc_zeros(TALLY_WORDS + LIST_ROOM)?;
        // The first copy to the host sets up the driver's staging buffer, which must not be timed.
        stream.clone_dtoh(&record.slice(..TALLY_WORDS))?;
        Ok(Self {
            stream,
            record,
            pacer: gpu.limits.pacer(),
        })
    }

    /// Searches a span in one launch, or under a watchdog in several, each of whole `step`s. The
    /// tally is always complete, but the list holds at most `LIST_ROOM` hits.
    pub(super) fn collect(
        &mut self,
        span: Span,
        step: u64,
        listed: bool,
        mut start: impl FnMut(&Launch) -> Result<()>,
    ) -> Result<Hits> {
        let stream = &self.stream;
        stream.memset_zeros(&mut self.record.slice_mut(..TALLY_WORDS))?;
        let room = if listed { LIST_ROOM as u64 } else { 0 };
        let (record, in_use) = self.record.device_ptr_mut(stream);
        self.pacer.run(span.len, step, |part| {
            let span = Span {
                first: span.first.wrapping_add(part.start),
                len: part.end - part.start,
            };
            start(&Launch { span, record, room })?;
            Ok(stream.synchronize()?)
        })?;
        drop(in_use);

        let words = stream.clone_dtoh(&self.record.slice(..TALLY_WORDS))?;
        let tally = Tally {
            count: words[0],
            first: (words[0] > 0).then_some(!words[1]),
            sum: words[2],
        };
        let stored = words[0].min(room) as usize;
        let copy = || stream.clone_dtoh(&self.record.slice(TALLY_WORDS..TALLY_WORDS + stored));
        let list = (stored > 0).then(copy).transpose()?;
        Ok(Hits { tally, list })
    }
}
