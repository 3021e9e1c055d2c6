//! Environment variables.

use std::ffi::OsString;

/// The variable's value. An empty one counts as not set, because CI systems pass a missing value
/// as the empty string.
pub fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
