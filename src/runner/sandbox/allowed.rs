//! What a program may use at every level of the sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use crate::runner::Confinement;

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

/// The devices in /dev that a program may use.
pub fn devices(confinement: &Confinement) -> Vec<PathBuf> {
    let mut devices = Vec::from(PLAIN_DEVICES.map(|name| Path::new("/dev").join(name)));
    if confinement.gpu {
        let entries = fs::read_dir("/dev").into_iter().flatten().flatten();
        // Under WSL the GPU is `dxg`.
        let is_gpu = |name: &str| name.starts_with("nvidia") || name == "dxg";
        devices.extend(
            entries
                .filter(|entry| entry.file_name().to_str().is_some_and(is_gpu))
                .map(|entry| entry.path()),
        );
    }
    devices
}
