//! What else happens on a GPU during a run, from NVML. That library comes with the driver, and is
//! loaded at run time. Without it, nothing is recorded.

use std::collections::BTreeSet;
use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use libloading::Library;
use serde::{Deserialize, Serialize};

use super::Card;

const SM_CLOCK: c_uint = 1;
const MEMORY_CLOCK: c_uint = 2;
/// The reasons for throttling that are heat or a weak power supply. The power cap is not among
/// them, because a program reaches it by its own work.
const SLOWDOWNS: u64 = 0x08 | 0x20 | 0x40 | 0x80;
/// NVML samples the processes' use of the GPU at least this often.
const SAMPLE_PERIOD: Duration = Duration::from_secs(1);
/// An idle desktop uses a few percent.
const BUSY_PERCENT: c_uint = 10;
const MOST_PROCESSES: usize = 1024;

static NVML: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: this loads NVIDIA's library, whose initialisers are sound, and calls it as nvml.h says.
    unsafe {
        let library = Library::new("libnvidia-ml.so.1").ok()?;
        let status = library
            .get::<unsafe extern "C" fn() -> c_int>("nvmlInit_v2")
            .ok()?();
        (status == 0).then_some(library)
    }
});

/// The GPU around one run.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct GpuState {
    /// The clocks as the run ended.
    pub sm_mhz: Option<u32>,
    pub memory_mhz: Option<u32>,
    /// NVML's bits for why the clocks were held down, as the run began or ended.
    pub throttle_reasons: Option<u64>,
    /// Processes besides podium and the program that had the GPU open throughout.
    pub other_processes: usize,
    /// Those of them that were at work on it.
    pub busy_processes: usize,
}

impl GpuState {
    pub fn is_disturbed(&self) -> bool {
        self.busy_processes > 0
            || self
                .throttle_reasons
                .is_some_and(|bits| bits & SLOWDOWNS != 0)
    }
}

/// Start it before a run, and finish it afterwards. It does nothing in between.
pub struct GpuWatch {
    handle: Handle,
    start: SystemTime,
    throttle_reasons: Option<u64>,
    processes: BTreeSet<u32>,
}

impl GpuWatch {
    pub fn start(card: &Card) -> Option<Self> {
        let handle = Handle::of(&card.uuid)?;
        Some(Self {
            start: SystemTime::now(),
            throttle_reasons: handle.throttle_reasons(),
            processes: handle.processes(),
            handle,
        })
    }

    pub fn finish(self) -> GpuState {
        let Self { handle, .. } = self;
        let mut others = &self.processes & &handle.processes();
        others.remove(&std::process::id());
        let busy = match others.is_empty() {
            true => BTreeSet::new(),
            false => handle.busy_since(self.start - SAMPLE_PERIOD),
        };
        GpuState {
            sm_mhz: handle.clock(SM_CLOCK),
            memory_mhz: handle.clock(MEMORY_CLOCK),
            throttle_reasons: (handle.throttle_reasons())
                .map(|now| now | self.throttle_reasons.unwrap_or(0)),
            other_processes: others.len(),
            busy_processes: others.intersection(&busy).count(),
        }
    }
}

pub fn device_number(uuid: &str) -> Option<u32> {
    Handle::of(uuid)?.read("nvmlDeviceGetMinorNumber")
}

/// `nvmlDevice_t`
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Handle(*mut c_void);

/// `nvmlProcessInfo_t`
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct ProcessInfo {
    pid: c_uint,
    memory: u64,
    instances: [c_uint; 2],
}

/// `nvmlProcessUtilizationSample_t`
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct UseSample {
    pid: c_uint,
    time: u64,
    sm_percent: c_uint,
    other_percents: [c_uint; 3],
}

/// `F` must be the type that nvml.h gives the function.
fn function<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the library stays loaded, and calling the function is unsafe in its turn.
    unsafe { NVML.as_ref()?.get::<F>(name).ok().map(|symbol| *symbol) }
}

impl Handle {
    fn of(uuid: &str) -> Option<Self> {
        let get = function::<unsafe extern "C" fn(*const c_char, *mut Self) -> c_int>(
            "nvmlDeviceGetHandleByUUID",
        )?;
        let (uuid, mut handle) = (CString::new(uuid).ok()?, Self(null_mut()));
        // SAFETY: the call reads the text and writes one handle.
        (unsafe { get(uuid.as_ptr(), &mut handle) } == 0).then_some(handle)
    }

    /// For a function that writes one `T`.
    fn read<T: Default>(self, name: &str) -> Option<T> {
        let (get, mut value) = (
            function::<unsafe extern "C" fn(Self, *mut T) -> c_int>(name)?,
            T::default(),
        );
        // SAFETY: each caller names the type that its function writes.
        (unsafe { get(self, &mut value) } == 0).then_some(value)
    }

    fn throttle_reasons(self) -> Option<u64> {
        // CUDA 12.2 gave the function a new name.
        (self.read("nvmlDeviceGetCurrentClocksEventReasons"))
            .or_else(|| self.read("nvmlDeviceGetCurrentClocksThrottleReasons"))
    }

    fn clock(self, which: c_uint) -> Option<u32> {
        let get = function::<unsafe extern "C" fn(Self, c_uint, *mut c_uint) -> c_int>(
            "nvmlDeviceGetClockInfo",
        )?;
        let mut megahertz = 0;
        // SAFETY: the call writes one number.
        (unsafe { get(self, which, &mut megahertz) } == 0).then_some(megahertz)
    }

    fn processes(self) -> BTreeSet<u32> {
        type List = unsafe extern "C" fn(Handle, *mut c_uint, *mut ProcessInfo) -> c_int;
        let lists = ["Compute", "Graphics"]
            .map(|kind| function::<List>(&format!("nvmlDeviceGet{kind}RunningProcesses_v3")));
        // SAFETY: the call writes at most as many items as `count` says.
        let items = |list: List| filled(|count, items| unsafe { list(self, count, items) });
        lists
            .into_iter()
            .flatten()
            .flat_map(items)
            .map(|info| info.pid)
            .collect()
    }

    fn busy_since(self, start: SystemTime) -> BTreeSet<u32> {
        type List = unsafe extern "C" fn(Handle, *mut UseSample, *mut c_uint, u64) -> c_int;
        let microseconds = start
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default()
            .as_micros() as u64;
        // SAFETY: the call writes at most as many items as `count` says.
        let items =
            |list: List| filled(|count, items| unsafe { list(self, items, count, microseconds) });
        let samples = function::<List>("nvmlDeviceGetProcessUtilization")
            .into_iter()
            .flat_map(items);
        samples
            .filter(|sample| sample.sm_percent >= BUSY_PERCENT)
            .map(|sample| sample.pid)
            .collect()
    }
}

/// The items that `fill` writes. It gets the room, and replaces that by the number of items.
fn filled<T: Clone + Default>(fill: impl FnOnce(*mut c_uint, *mut T) -> c_int) -> Vec<T> {
    let (mut items, mut count) = (vec![T::default(); MOST_PROCESSES], MOST_PROCESSES as c_uint);
    let status = fill(&mut count, items.as_mut_ptr());
    items.truncate(if status == 0 { count as usize } else { 0 });
    items
}
