//! What a program may use at every level of the sandbox.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::process::Gid;

use crate::runner::Confinement;

pub const NOBODY: u32 = 65534;
/// Visible, read-only, to every program.
pub const SYSTEM_FOLDERS: [&str; 11] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    "/opt",
    "/sys",
    "/nix/store",
];
const PLAIN_DEVICES: [&str; 5] = ["null", "zero", "full", "random", "urandom"];
/// Files and folders that a program may create.
pub const MAX_FILES: u64 = 50_000;

/// How the names of a GPU's devices start: on a PC, under WSL, and the rest on a Jetson.
const GPU_DEVICES: [&str; 7] = [
    "nvidia",
    "dxg",
    "nvmap",
    "nvhost-",
    "nvgpu",
    "nvsciipc",
    "host1x-fence",
];

/// The devices in /dev that a program may use.
pub fn devices(confinement: &Confinement) -> Vec<PathBuf> {
    let mut devices = Vec::from(PLAIN_DEVICES.map(|name| Path::new("/dev").join(name)));
    if confinement.gpu {
        devices.extend(gpu_devices(Path::new("/dev"), confinement.only_gpu));
    }
    devices
}

fn gpu_devices(dev: &Path, only_gpu: Option<u32>) -> Vec<PathBuf> {
    let mut devices = entries_starting_with(dev, &GPU_DEVICES);
    let number = |path: &Path| {
        path.file_name()?
            .to_str()?
            .strip_prefix("nvidia")?
            .parse()
            .ok()
    };
    devices.retain(|path| {
        only_gpu
            .zip(number(path))
            .is_none_or(|(own, found): (u32, u32)| own == found)
    });
    // On a Jetson, CUDA opens the render nodes too.
    if dev.join("nvmap").exists() {
        devices.extend(entries_starting_with(&dev.join("dri"), &["renderD"]));
    }
    devices
}

fn entries_starting_with(folder: &Path, starts: &[&str]) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_wanted = |name: &str| starts.iter().any(|start| name.starts_with(start));
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(is_wanted))
        .map(|entry| entry.path())
        .collect()
}

/// The groups that a program needs to open its devices, such as `video` on a Jetson.
pub fn device_groups(confinement: &Confinement) -> Vec<Gid> {
    let devices = devices(confinement).into_iter();
    let groups = devices
        .filter_map(|device| device.metadata().ok())
        .filter(|found| found.mode() & 0o004 == 0 && ![0, NOBODY].contains(&found.gid()))
        .map(|found| found.gid());
    BTreeSet::from_iter(groups)
        .into_iter()
        .map(Gid::from_raw)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_is_shown_its_own_gpu_and_no_other() {
        let dev = tempfile::tempdir().unwrap();
        for name in ["nvidia0", "nvidia1", "nvidia10", "nvidia-uvm", "nvidiactl"] {
            fs::write(dev.path().join(name), "").unwrap();
        }
        let mut found = gpu_devices(dev.path(), Some(1));
        found.sort();
        assert_eq!(
            found,
            ["nvidia-uvm", "nvidia1", "nvidiactl"].map(|name| dev.path().join(name))
        );
    }

    #[test]
    fn a_jetsons_gpu_devices_are_shown_and_no_others() {
        let dev = tempfile::tempdir().unwrap();
        let shown = |names: &[&str]| {
            for name in names {
                fs::create_dir_all(dev.path().join(name)).unwrap();
            }
            let mut found = gpu_devices(dev.path(), None);
            found.sort();
            Vec::from_iter(
                found
                    .iter()
                    .map(|path| path.file_name().unwrap().to_owned()),
            )
        };
        let pc = ["nvidia0", "nvme0", "nvram", "dri/card0", "dri/renderD128"];
        assert_eq!(shown(&pc), ["nvidia0"]);
        assert_eq!(
            shown(&["nvmap", "nvhost-gpu", "nvgpu"]),
            ["renderD128", "nvgpu", "nvhost-gpu", "nvidia0", "nvmap"]
        );
    }
}
