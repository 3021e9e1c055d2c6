//! The CUDA device. The driver and NVRTC are loaded at run time, so building needs neither.

mod card;
mod limits;
mod nvml;
mod nvrtc;
mod nvrtc_search;
mod resources;

pub use card::Card;
pub use nvml::{GpuState, GpuWatch};
pub use nvrtc_search::cupti_candidates;

use std::ffi::c_int;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, CudaModule, CudaStream, DriverError, result};
use cudarc::nvrtc::Ptx;

pub use limits::{Limits, Pacer};
pub use nvrtc::{Kernel, Nvrtc};
pub use resources::{Launch, Resources};

use crate::support::cache;
use crate::support::content_hash::ContentHash;
use crate::support::error::{Error, Result};

/// The properties of the first GPU. `CUDA_VISIBLE_DEVICES` chooses which GPU is first.
#[derive(Debug, Clone)]
pub struct Device {
    pub name: String,
    /// The compute capability, such as 90 for `sm_90`.
    pub architecture: u32,
    pub multiprocessors: u32,
    /// The newest major version of CUDA that the driver runs, if it says.
    pub newest_cuda: Option<u32>,
}

impl Device {
    /// Looks for a GPU without creating a context on it.
    pub fn find() -> Result<Self> {
        // SAFETY: this only loads NVIDIA's driver library, whose initialisers are sound.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::failure("no NVIDIA driver on this machine"));
        }
        result::init().map_err(|error| match error.0 {
            CUresult::CUDA_ERROR_NO_DEVICE => Error::failure("no NVIDIA GPU is visible"),
            code => Error::failure(format_args!("the NVIDIA driver does not start ({code:?})")),
        })?;
        let device = result::device::get(0)?;
        // SAFETY: `device` came from the driver just above.
        let read = |attribute| unsafe { result::device::get_attribute(device, attribute) };
        let major = read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        Ok(Self {
            name: result::device::get_name(device)?,
            architecture: (10 * major + minor) as u32,
            multiprocessors: read(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u32,
            newest_cuda: newest_cuda(),
        })
    }
}

/// cudarc's own binding would panic on a driver without this function.
fn newest_cuda() -> Option<u32> {
    type GetVersion = unsafe extern "C" fn(*mut c_int) -> c_int;
    let mut version = 0;
    // SAFETY: the driver is present, and `GetVersion` is the signature that cuda.h gives.
    unsafe { sys::culib().get::<GetVersion>("cuDriverGetVersion").ok()?(&mut version) };
    // CUDA 12.4 is 12040.
    (version > 0).then_some(version as u32 / 1000)
}

/// An open GPU with a compiler for it.
pub struct Gpu {
    pub device: Device,
    pub stream: Arc<CudaStream>,
    pub limits: Limits,
    nvrtc: Nvrtc,
}

impl Gpu {
    pub fn open() -> Result<Self> {
        let device = Device::find()?;
        let nvrtc = Nvrtc::for_device(Some(&device))?;
        let stream = CudaContext::new(0)?.default_stream();
        // The first allocation sets up the driver's memory pool. Doing it here keeps it untimed.
        drop(stream.alloc_zeros::<u8>(1)?);
        Ok(Self {
            device,
            limits: Limits::of(stream.context())?,
            stream,
            nvrtc,
        })
    }

    /// Compiles `kernel` for this device, or takes it from the cache, and loads it.
    pub fn load(&self, kernel: &Kernel) -> Result<Arc<CudaModule>> {
        let architecture = self.device.architecture;
        let key = ContentHash::default()
            .with(&kernel.source)
            .with(architecture.to_le_bytes())
            .with(self.nvrtc.identity())
            .key();
        let image = match cache::load("kernels", &key) {
            Some(image) => image,
            None => {
                let image = self.nvrtc.compile_for_driver(kernel, architecture)?;
                cache::store("kernels", &key, &image);
                image
            }
        };
        Ok(self.stream.context().load_module(Ptx::from_binary(image))?)
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        match error.0 {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                Self::failure("the GPU has too little free memory for this input")
            }
            CUresult::CUDA_ERROR_LAUNCH_TIMEOUT => Self::failure(
                "a display's watchdog ended a kernel that ran too long; use a GPU without a display, or --variant rayon",
            ),
            code => Self::failure(format_args!("CUDA failed with {code:?}")),
        }
    }
}
