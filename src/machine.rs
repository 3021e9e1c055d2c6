//! Describes the machine on which times are measured.

use std::collections::BTreeSet;
use std::fmt;
use std::fs;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use crate::gpu::Device;
use crate::support::content_hash::ContentHash;
use crate::support::units::count;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub cpu: String,
    /// Logical processors that podium may use; with slots, those of one slot.
    pub cores: usize,
    pub simd: String,
    pub memory_bytes: u64,
    pub gpu: Option<String>,
    pub os: String,
}

impl Machine {
    pub fn detect(gpu: Option<&Device>) -> Self {
        let cpu = field("/proc/cpuinfo", "model name");
        let kibibytes = field("/proc/meminfo", "MemTotal")
            .and_then(|total| total.split(' ').next()?.parse::<u64>().ok());
        let system = rustix::system::uname();
        Self {
            cpu: cpu.unwrap_or_else(|| std::env::consts::ARCH.to_owned()),
            cores: std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
            simd: simd().to_owned(),
            memory_bytes: kibibytes.unwrap_or(0) << 10,
            gpu: gpu.map(|device| device.name.clone()),
            os: format!(
                "{} {}",
                system.sysname().to_string_lossy(),
                system.release().to_string_lossy()
            ),
        }
    }

    /// A hash of the hardware. Times can be compared only between machines with the same id.
    pub fn hardware_id(&self) -> String {
        let parts = [
            &self.cpu,
            &self.simd,
            &self.cores.to_string(),
            &self.gpu.clone().unwrap_or_default(),
        ];
        parts
            .into_iter()
            .fold(ContentHash::default(), ContentHash::with)
            .key()
    }
}

/// The cores that this thread may use. The hardware threads of one core count once.
pub fn physical_cores() -> usize {
    let logical = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let allowed = field("/proc/thread-self/status", "Cpus_allowed_list").unwrap_or_default();
    let siblings = processors_in(&allowed).map(|cpu| {
        fs::read_to_string(format!(
            "/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
        ))
    });
    let distinct = siblings
        .collect::<Result<BTreeSet<_>, _>>()
        .ok()
        .filter(|all| !all.is_empty());
    distinct.map_or(logical, |all| all.len().min(logical))
}

/// The numbers in one of the kernel's lists, such as `0-3,8`.
pub fn processors_in(list: &str) -> impl Iterator<Item = usize> {
    let ranges = list.trim().split(',').filter_map(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(first.parse::<usize>().ok()?..=last.parse().ok()?)
    });
    ranges.flatten()
}

impl fmt::Display for Machine {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            cpu, cores, simd, ..
        } = self;
        let cores = count(*cores, "core");
        let gibibytes = self.memory_bytes as f64 / f64::from(1 << 30);
        let gpu = self.gpu.as_deref().unwrap_or("no GPU");
        write!(out, "{cpu}, {cores}, {simd}, {gibibytes:.0} GiB, {gpu}")
    }
}

/// The value of the first `name: value` line in a file of /proc.
fn field(path: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs
        .find(|(key, _)| key.trim() == name)
        .map(|(_, value)| value.trim().to_owned())
}

fn simd() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    return match fearless_simd::Level::new() {
        level if level.as_avx512().is_some() => "AVX-512",
        level if level.as_avx2().is_some() => "AVX2",
        _ => "SSE",
    };
    #[cfg(not(target_arch = "x86_64"))]
    if cfg!(target_arch = "aarch64") {
        "NEON"
    } else {
        "no SIMD"
    }
}
