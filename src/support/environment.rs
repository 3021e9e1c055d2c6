//! Environment variables. CI systems set one that has no value to the empty string.

use std::ffi::OsString;

/// `None` if it is not set, or empty.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
