//! The machine's GPUs one by one, for dividing them among slots.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::Mutex;

use cudarc::driver::result::device;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::{Device, nvml};
use crate::support::mutex::lock;

/// The cards on which podium holds a context.
static HELD: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

#[derive(Debug, Clone)]
pub struct Card {
    /// Its place among the GPUs that podium sees.
    pub ordinal: usize,
    name: String,
    /// As `CUDA_VISIBLE_DEVICES` takes it. Unlike an ordinal, it means the same card in a sandbox.
    pub uuid: String,
    /// The N of its /dev/nvidiaN, if NVML says.
    pub device_number: Option<u32>,
    /// Several processes may use it at once. Clusters often forbid that.
    pub is_shared: bool,
}

impl Card {
    /// The first GPU, and the others of its model. Times from another model could not be compared.
    pub fn alike() -> Vec<Self> {
        let mut all = Self::all();
        let model = all.first().map(|first| first.name.clone());
        all.retain(|card| Some(&card.name) == model.as_ref());
        all
    }

    pub fn all() -> Vec<Self> {
        let mut count = 0;
        if Device::find().is_ok()
            && let Some(get) =
                function::<unsafe extern "C" fn(*mut c_int) -> c_int>("cuDeviceGetCount")
        {
            // SAFETY: that is the signature in cuda.h, and the call writes one number.
            unsafe { get(&mut count) };
        }
        (0..count).map_while(Self::at).collect()
    }

    fn at(ordinal: c_int) -> Option<Self> {
        type GetUuid = unsafe extern "C" fn(*mut [u8; 16], c_int) -> c_int;
        let (device, mut bytes) = (device::get(ordinal).ok()?, [0; 16]);
        let (name, get_uuid) = (
            device::get_name(device).ok()?,
            function::<GetUuid>("cuDeviceGetUuid_v2")?,
        );
        // SAFETY: `device` came from the driver, and a `CUuuid` has 16 bytes.
        let (status, mode) = unsafe {
            let mode = device::get_attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_MODE);
            (get_uuid(&mut bytes, device), mode.ok()?)
        };
        let hex = format!("{:032x}", u128::from_be_bytes(bytes));
        let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|range| &hex[range]);
        let kind = if name.contains(" MIG ") { "MIG" } else { "GPU" };
        let uuid = format!("{kind}-{}", groups.join("-"));
        (status == 0).then(|| Self {
            ordinal: ordinal as usize,
            name,
            device_number: nvml::device_number(&uuid),
            uuid,
            is_shared: mode == sys::CUcomputemode::CU_COMPUTEMODE_DEFAULT as i32,
        })
    }

    /// Opens a context that lasts as long as podium. Beside it, every CUDA program starts sooner.
    pub fn hold_open(&self) {
        type Retain = unsafe extern "C" fn(*mut *mut c_void, c_int) -> c_int;
        let mut held = lock(&HELD);
        if self.is_shared
            && held.insert(self.ordinal)
            && let Some(retain) = function::<Retain>("cuDevicePrimaryCtxRetain")
            && let Ok(device) = device::get(self.ordinal as c_int)
        {
            // SAFETY: that is the signature in cuda.h. A failure only makes programs start later.
            unsafe { retain(&mut null_mut(), device) };
        }
    }
}

/// A function of the driver, once `Device::find` has succeeded. cudarc panics where one is missing.
fn function<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the driver stays loaded, and each caller gives the type that cuda.h has.
    unsafe { sys::culib().get::<F>(name).ok().map(|symbol| *symbol) }
}
