//! The partial sandbox's Landlock rules: as much as this kernel can enforce.

use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError,
    Scope, path_beneath_rules,
};

use super::allowed::{SYSTEM_FOLDERS, devices};
use crate::runner::Confinement;

const NEWEST_USED: ABI = ABI::V6;

/// Landlock's ABI version, or 0 without it.
pub fn landlock_version() -> i64 {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory and creates nothing.
    unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0_usize,
            0_usize,
            ASK_FOR_VERSION,
        )
    }
    .max(0)
}

pub fn prepare(confinement: &Confinement, folder: &Path) -> Result<RulesetCreated, RulesetError> {
    let system = SYSTEM_FOLDERS
        .into_iter()
        .chain(["/proc"])
        .map(PathBuf::from);
    let readable = system.chain(confinement.readable.iter().cloned());
    let mut usable = devices(confinement);
    // CUDA names its threads through /proc.
    usable.extend(confinement.gpu.then(|| "/proc".into()));
    usable.extend(confinement.network.iter().flat_map(|own| own.pipes.clone()));
    let mut writable = vec![folder.to_owned()];
    if confinement.loopback {
        usable.extend(["/dev/ptmx", "/dev/pts"].map(PathBuf::from));
        writable.push("/dev/shm".into());
    }
    let use_files = AccessFs::ReadDir
        | AccessFs::ReadFile
        | AccessFs::WriteFile
        | AccessFs::Truncate
        | AccessFs::IoctlDev;
    Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST_USED))?
        .scope(Scope::from_all(NEWEST_USED))?
        .create()?
        .add_rules(path_beneath_rules(
            readable,
            AccessFs::from_read(NEWEST_USED),
        ))?
        .add_rules(path_beneath_rules(usable, use_files))?
        .add_rules(path_beneath_rules(
            writable,
            AccessFs::from_all(NEWEST_USED),
        ))
}
