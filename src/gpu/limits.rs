//! What a small card cannot do, and how the built-in variants stay within that.

use std::ops::Range;
use std::time::{Duration, Instant};

use cudarc::driver::sys::CUdevice_attribute as Attribute;
use cudarc::driver::{CudaContext, result};

use crate::support::error::{Error, Result};

/// A display's watchdog ends a kernel after two seconds or more. This is far less, because equal
/// amounts of work may take unequal times.
const SAFE_LAUNCH: Duration = Duration::from_millis(100);

/// Tests lower these, to make a large card act like a small one.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The bytes of memory that were free when the GPU was opened.
    pub memory: usize,
    /// The bytes of shared memory that one block may have.
    pub shared_memory: usize,
    /// How long a launch should take at most. A card without a watchdog has no such limit.
    pub launch_time: Option<Duration>,
}

impl Limits {
    pub(super) fn of(context: &CudaContext) -> Result<Self> {
        let shared_memory =
            context.attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let watchdog = context.attribute(Attribute::CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)?;
        Ok(Self {
            memory: result::mem_get_info()?.0,
            shared_memory: shared_memory as usize,
            launch_time: (watchdog != 0).then_some(SAFE_LAUNCH),
        })
    }

    /// Refuses work that needs more memory than the card has free.
    pub fn require(&self, bytes: usize, purpose: &str) -> Result<()> {
        if bytes <= self.memory {
            return Ok(());
        }
        Err(Error::failure(format_args!(
            "the GPU needs {} MiB of memory for {purpose}, but has only {} MiB free; use --variant rayon",
            bytes.div_ceil(1 << 20),
            self.memory >> 20
        )))
    }

    pub fn pacer(&self) -> Pacer {
        Pacer {
            launch_time: self.launch_time,
            steps: 1,
        }
    }
}

/// Cuts work into launches that end before a watchdog would end them. It starts with little work,
/// and learns from each launch how much the card can do in time.
pub struct Pacer {
    launch_time: Option<Duration>,
    /// The size of the next launch.
    steps: u64,
}

impl Pacer {
    /// Calls `launch` for consecutive parts of `0..total`, which start at multiples of `step`.
    /// `launch` must wait for its kernel. Without a watchdog, there is only one part.
    pub fn run(
        &mut self,
        total: u64,
        step: u64,
        mut launch: impl FnMut(Range<u64>) -> Result<()>,
    ) -> Result<()> {
        let Some(limit) = self.launch_time else {
            return launch(0..total);
        };
        let mut done = 0;
        while done < total {
            let len = (self.steps * step).min(total - done);
            let start = Instant::now();
            launch(done..done + len)?;
            self.steps = next_size(len.div_ceil(step), start.elapsed(), limit);
            done += len;
        }
        Ok(())
    }
}

/// A launch may shrink at once, but grows only gradually, because the next work may be harder.
fn next_size(steps: u64, took: Duration, limit: Duration) -> u64 {
    let in_time = steps as f64 * limit.div_duration_f64(took);
    (in_time as u64).clamp(1, 2 * steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SMALL: Limits = Limits {
        memory: 8 << 30,
        shared_memory: 64 << 10,
        launch_time: Some(SAFE_LAUNCH),
    };

    fn parts(launch_time: Option<Duration>) -> Vec<(u64, u64)> {
        let mut parts = Vec::new();
        let limits = Limits {
            launch_time,
            ..SMALL
        };
        let note = |part: Range<u64>| {
            parts.push((part.start, part.end));
            Ok(())
        };
        limits.pacer().run(35, 10, note).unwrap();
        parts
    }

    #[test]
    fn launches_cover_the_work_in_whole_steps() {
        assert_eq!(parts(None), [(0, 35)]);
        assert_eq!(parts(Some(Duration::MAX)), [(0, 10), (10, 30), (30, 35)]);
        let single_steps = [(0, 10), (10, 20), (20, 30), (30, 35)];
        assert_eq!(parts(Some(Duration::ZERO)), single_steps);
    }

    #[test]
    fn the_next_launch_is_sized_to_end_in_time() {
        let after = |millis| next_size(64, Duration::from_millis(millis), SAFE_LAUNCH);
        assert_eq!([0, 10, 100, 400, 60_000].map(after), [128, 128, 64, 16, 1]);
    }

    #[test]
    fn too_little_memory_is_refused_with_both_amounts() {
        assert!(SMALL.require(8 << 30, "the layer").is_ok());
        assert_eq!(
            SMALL.require(9 << 30, "the layer").unwrap_err().to_string(),
            "the GPU needs 9216 MiB of memory for the layer, but has only 8192 MiB free; use --variant rayon"
        );
    }
}
