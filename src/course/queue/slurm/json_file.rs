//! The files through which the login node and the tasks pass values.

use std::fs;
use std::io::Write;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::support::error::{Error, Result};
use crate::support::files;

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).map_err(|cause| Error::unreadable(path, &cause))?;
    serde_json::from_slice(&bytes).map_err(|cause| Error::in_file(path, cause))
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    files::write(path, |file| file.write_all(&serde_json::to_vec(value)?))
}
