//! Reads an Aldebaran file on the GPU, with kernels/bisim_input.cu.
//!
//! It reports no faults in the file. It only declines, and then input.rs reads the file and says
//! what is wrong. It also declines what is rare: pipes, unusual line ends, very long lines, millions
//! of labels, mostly unused states, and a text that does not fit in the GPU's memory.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cudarc::driver::sys::{CUdeviceptr, CUstream};
use cudarc::driver::{CudaFunction, CudaSlice, DeviceRepr, PinnedHostSlice, PushKernelArg, result};

use super::cuda::{DeviceLts, THREADS, address, grid};
use super::input::{SHORTEST_TRANSITION, find_header};
use super::lts::is_sparse;
use super::syntax::Header;
use crate::gpu::{Gpu, Kernel};
use crate::support::error::Result;
use crate::support::mutex::lock;

/// Each reader copies the file through a pinned buffer of this size, which stays in its cache.
const BUFFER_BYTES: usize = 1 << 20;
/// More readers than this only wait for the bus.
const MAX_READERS: usize = 12;
const BYTES_PER_THREAD: usize = 32;
const MAX_LINE: usize = 4096;
const MAX_LABEL_SLOTS: usize = 1 << 22;
const SCAN_BLOCKS: usize = 1024;
/// This is cuda.h's `CU_STREAM_PER_THREAD`. With it, a reader waits only for its own copy.
const OWN_STREAM: CUstream = 2 as CUstream;

pub fn kernel() -> Kernel {
    let source = include_str!("../../../kernels/bisim_input.cu");
    Kernel {
        name: "bisim_input.cu",
        source: format!(
            "#define THREADS {THREADS}\n#define BYTES_PER_THREAD {BYTES_PER_THREAD}\n\
             #define MAX_LINE {MAX_LINE}\n#line 1\n{source}"
        ),
    }
}

/// This has the same layout as `Reading` in the kernel.
#[repr(C)]
struct Reading {
    header_end: u64,
    len: u64,
    states: u32,
    label_slots: u32,
    arrays: [CUdeviceptr; 7],
}

// SAFETY: `Reading` is plain numbers in C layout, without padding.
unsafe impl DeviceRepr for Reading {}

pub struct Reader<'a> {
    gpu: &'a Gpu,
    count_lines: CudaFunction,
    sum_degrees: CudaFunction,
    find_ends: CudaFunction,
    parse_lines: CudaFunction,
    buffers: Vec<Mutex<PinnedHostSlice<u8>>>,
}

impl<'a> Reader<'a> {
    pub fn load(gpu: &'a Gpu) -> Result<Self> {
        let module = gpu.load(&kernel())?;
        let buffers = (0..rayon::current_num_threads().min(MAX_READERS)).map(|_| {
            // SAFETY: any bits are valid bytes, and each is written before it is read.
            unsafe {
                gpu.stream
                    .context()
                    .alloc_pinned_with_flags(BUFFER_BYTES, 0)
            }
            .map(Mutex::new)
        });
        let reader = Self {
            gpu,
            count_lines: module.load_function("count_lines")?,
            sum_degrees: module.load_function("sum_degrees")?,
            find_ends: module.load_function("find_ends")?,
            parse_lines: module.load_function("parse_lines")?,
            buffers: buffers.collect::<Result<_, _>>()?,
        };
        // A thread's stream is made at its first use, which must not be timed.
        reader.on_each_thread(|_| {
            // SAFETY: the stream is valid on every thread that has a context.
            unsafe { result::stream::synchronize(OWN_STREAM) }?;
            Ok(true)
        })?;
        Ok(reader)
    }

    /// Returns `None` if it declines the file, whose position it leaves unchanged.
    pub fn read(&self, file: &File) -> Result<Option<DeviceLts>> {
        let Some((header, header_end, len)) = usual_header(file) else {
            return Ok(None);
        };
        let (states, transitions) = (header.states as usize, header.transitions as usize);
        let label_slots = MAX_LABEL_SLOTS.min(2 * transitions);
        if len + 4 * states + 8 * transitions + 8 * label_slots > self.gpu.limits.memory / 8 * 7 {
            return Ok(None);
        }
        let stream = &self.gpu.stream;
        let threads = len.div_ceil(BYTES_PER_THREAD);
        // SAFETY: any bits are valid bytes. `upload` writes the text, and the kernels ignore the rest.
        let text = unsafe { stream.alloc::<u8>(threads * BYTES_PER_THREAD) }?;
        stream.synchronize()?;
        if !self.upload(file, len, &text)? {
            return Ok(None);
        }

        let mut lts = DeviceLts {
            states,
            transitions,
            label_limit: label_slots,
            max_degree: 0,
            offsets: stream.alloc_zeros(states + 1)?,
            labels: stream.alloc_zeros(transitions)?,
            targets: stream.alloc_zeros(transitions)?,
        };
        let names = stream.alloc_zeros::<u64>(label_slots)?;
        let sums = stream.alloc_zeros::<u32>(SCAN_BLOCKS)?;
        let report = stream.alloc_zeros::<u64>(3)?;
        let reading = Reading {
            header_end: header_end as u64,
            len: len as u64,
            states: header.states,
            label_slots: label_slots as u32,
            arrays: [
                address(&text),
                address(&names),
                address(&lts.offsets),
                address(&lts.labels),
                address(&lts.targets),
                address(&sums),
                address(&report),
            ],
        };
        let launch = |function, threads| {
            // SAFETY: every kernel takes one `Reading`, whose arrays have the sizes that the kernel
            // describes. `parse_lines` runs only if they have a place for each line.
            unsafe {
                stream
                    .launch_builder(function)
                    .arg(&reading)
                    .launch(grid(threads))
            }
        };
        let usual_count = [0, transitions as u64];
        launch(&self.count_lines, threads)?;
        if stream.clone_dtoh(&report)?[..2] != usual_count {
            return Ok(None);
        }
        launch(&self.sum_degrees, SCAN_BLOCKS * THREADS)?;
        launch(&self.find_ends, SCAN_BLOCKS * THREADS)?;
        launch(&self.parse_lines, threads)?;
        let report = stream.clone_dtoh(&report)?;
        lts.max_degree = report[2] as u32;
        Ok((report[..2] == usual_count).then_some(lts))
    }

    /// Copies the first `len` bytes of the file. Returns whether it could read them all.
    fn upload(&self, file: &File, len: usize, text: &CudaSlice<u8>) -> Result<bool> {
        let (next, text) = (AtomicUsize::new(0), address(text));
        self.on_each_thread(|buffer| {
            loop {
                let start = next.fetch_add(buffer.len(), Relaxed);
                if start >= len {
                    return Ok(true);
                }
                let piece_len = buffer.len().min(len - start);
                let piece = &mut buffer[..piece_len];
                if file.read_exact_at(piece, start as u64).is_err() {
                    return Ok(false);
                }
                // SAFETY: `text` has at least `len` bytes, and the buffer is not touched until the
                // copy has ended.
                unsafe {
                    result::memcpy_htod_async(text + start as u64, piece, OWN_STREAM)?;
                    result::stream::synchronize(OWN_STREAM)?;
                }
            }
        })
    }

    /// Runs `work` on each thread that has a buffer, and returns whether it was true on all.
    fn on_each_thread(&self, work: impl Fn(&mut [u8]) -> Result<bool> + Sync) -> Result<bool> {
        let (context, buffers) = (self.gpu.stream.context(), &self.buffers);
        let outcomes = rayon::broadcast(|thread| {
            let Some(buffer) = buffers.get(thread.index()) else {
                return Ok(true);
            };
            context.bind_to_thread()?;
            work(lock(buffer).as_mut_slice()?)
        });
        outcomes
            .into_iter()
            .try_fold(true, |all, outcome| Ok(all & outcome?))
    }
}

/// Returns the header of a regular file, the offset at which its line ends, and the file's length.
fn usual_header(file: &File) -> Option<(Header, usize, usize)> {
    let len = file.metadata().ok().filter(|about| about.is_file())?.len() as usize;
    let start = &mut [0; MAX_LINE][..len.min(MAX_LINE)];
    file.read_exact_at(start, 0).ok()?;
    let (header, end) = find_header(Path::new(""), start).ok()?;
    let is_usual = matches!(start[end..], [b'\n', ..] | [b'\r', b'\n', ..])
        && (1..=len / SHORTEST_TRANSITION).contains(&(header.transitions as usize))
        && !is_sparse(header);
    is_usual.then_some((header, end, len))
}
