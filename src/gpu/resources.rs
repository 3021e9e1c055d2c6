//! How much a GPU can hold and compute at once.

use cudarc::driver::result;
use cudarc::driver::sys::CUdevice_attribute as Attribute;

use super::Device;
use crate::support::error::Result;

const WARP: f64 = 32.0;
/// A warp gets its registers in units of this many.
const REGISTER_UNIT: f64 = 256.0;
/// These have 64 lanes for 32-bit numbers in a multiprocessor, and all others have 128.
const NARROW_ARCHITECTURES: [u32; 5] = [60, 70, 72, 75, 80];

#[derive(Debug, Clone, Copy)]
pub struct Resources {
    pub multiprocessors: u32,
    /// Multiply-adds of 32-bit numbers, at its highest clock.
    pub operations_per_s: f64,
    /// These four are for one multiprocessor.
    threads: f64,
    blocks: f64,
    registers: f64,
    shared_bytes: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// For each thread.
    pub registers: u32,
    /// For each block.
    pub shared_bytes: u32,
}

impl Resources {
    /// Those of the first GPU.
    pub fn find() -> Result<Self> {
        let found = Device::find()?;
        let device = result::device::get(0)?;
        // SAFETY: `device` came from the driver just above.
        let read =
            |attribute| unsafe { result::device::get_attribute(device, attribute) }.map(f64::from);
        let lanes = if NARROW_ARCHITECTURES.contains(&found.architecture) {
            64.0
        } else {
            128.0
        };
        let kilohertz = read(Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?;
        Ok(Self {
            multiprocessors: found.multiprocessors,
            operations_per_s: f64::from(found.multiprocessors) * lanes * kilohertz * 1e3,
            threads: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            blocks: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
            registers: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?,
            shared_bytes: read(
                Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
            )?,
        })
    }

    /// The part of the GPU's warps that `launch` can have at once, given its needs and its grid.
    pub fn occupancy(&self, launch: Launch) -> f64 {
        let size = |sides: [u32; 3]| sides.iter().map(|&side| f64::from(side)).product::<f64>();
        let warps = (size(launch.block) / WARP).ceil().max(1.0);
        let warp_registers =
            (f64::from(launch.registers) * WARP / REGISTER_UNIT).ceil() * REGISTER_UNIT;
        let fitting = [
            self.threads / WARP / warps,
            self.registers / warp_registers / warps,
            self.shared_bytes / f64::from(launch.shared_bytes),
        ];
        let resident = fitting.into_iter().fold(self.blocks, f64::min).floor();
        resident.min(size(launch.grid) / f64::from(self.multiprocessors)) * warps * WARP
            / self.threads
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scarcest_resource_sets_the_occupancy() {
        let h100 = Resources {
            multiprocessors: 132,
            operations_per_s: 0.0,
            threads: 2048.0,
            blocks: 32.0,
            registers: 65536.0,
            shared_bytes: 233_472.0,
        };
        for (blocks, threads, registers, shared_bytes, expected) in [
            (9999, 256, 32, 0, 1.0),
            (9999, 256, 33, 0, 0.75),
            (9999, 32, 16, 0, 0.5),
            (9999, 256, 32, 100_000, 0.25),
            (66, 1024, 32, 0, 0.25),
        ] {
            let launch = Launch {
                grid: [blocks, 1, 1],
                block: [threads, 1, 1],
                registers,
                shared_bytes,
            };
            assert_eq!(h100.occupancy(launch), expected, "{launch:?}");
        }
    }
}
