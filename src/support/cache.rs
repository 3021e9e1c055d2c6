//! The cache folder. Everything in it can be made again, so a damaged entry counts as missing.

use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;
use std::{env, fs};

use etcetera::{BaseStrategy, choose_base_strategy};
use rustix::fs::{Access, access};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::environment::variable;
use super::error::{Context, Error, Result};
use super::files;
use super::output::warn;

/// The cache's own folder, created on first use.
pub fn root() -> Result<&'static Path> {
    static ROOT: OnceLock<Option<PathBuf>> = OnceLock::new();
    ROOT.get_or_init(choose_root).as_deref().ok_or_else(|| {
        Error::failure("there is no folder to cache in; set PODIUM_CACHE_DIR to a writable one")
    })
}

fn choose_root() -> Option<PathBuf> {
    let wanted = variable("PODIUM_CACHE_DIR")
        .map(PathBuf::from)
        .or_else(|| Some(choose_base_strategy().ok()?.cache_dir().join("podium")));
    if let Some(Ok(root)) = wanted.as_deref().map(make_writable) {
        return Some(root);
    }
    let user = rustix::process::geteuid().as_raw();
    let fallback = make_writable(&env::temp_dir().join(format!("podium-cache-{user}"))).ok()?;
    if let Some(wanted) = wanted {
        let (wanted, fallback) = (wanted.display(), fallback.display());
        warn(format_args!(
            "cannot write to {wanted}; caching in {fallback}"
        ));
    }
    // Another user could have created this folder, so its owner is checked.
    (fs::metadata(&fallback).ok()?.uid() == user).then_some(fallback)
}

fn make_writable(path: &Path) -> io::Result<PathBuf> {
    let mut builder = fs::DirBuilder::new();
    builder.recursive(true).mode(0o700).create(path)?;
    access(path, Access::WRITE_OK)?;
    fs::canonicalize(path)
}

/// The folder for one kind of entry.
pub fn folder(kind: &str) -> Result<PathBuf> {
    let path = root()?.join(kind);
    fs::create_dir_all(&path).cannot(format_args!("create {}", path.display()))?;
    Ok(path)
}

/// Moves an entry that is a folder to the end of the line for eviction. Reading a file does the
/// same for that file.
pub fn mark_used(folder: &Path) {
    let _ = fs::File::open(folder).and_then(|folder| folder.set_modified(SystemTime::now()));
}

/// The bytes that `store` saved, unless they are missing or damaged.
pub fn load(kind: &str, key: &str) -> Option<Vec<u8>> {
    let entry = fs::read(root().ok()?.join(kind).join(key)).ok()?;
    let (checksum, bytes) = entry.split_at_checked(Sha256::output_size())?;
    (checksum == Sha256::digest(bytes).as_slice()).then(|| bytes.to_vec())
}

/// Saves a small entry. A failure is only a warning, because the entry can be made again.
pub fn store(kind: &str, key: &str, bytes: &[u8]) {
    let stored = folder(kind).and_then(|folder| {
        files::write(&folder.join(key), |file| {
            file.write_all(&Sha256::digest(bytes))?;
            file.write_all(bytes)
        })
    });
    if let Err(error) = stored {
        warn(error);
    }
}

pub fn load_json<T: DeserializeOwned>(kind: &str, key: &str) -> Option<T> {
    serde_json::from_slice(&load(kind, key)?).ok()
}

pub fn store_json(kind: &str, key: &str, value: &impl Serialize) {
    if let Ok(bytes) = serde_json::to_vec(value) {
        store(kind, key, &bytes);
    }
}
