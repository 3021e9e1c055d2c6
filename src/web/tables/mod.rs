//! The online judge's own tables in the course's store.

pub mod jobs;
pub mod tokens;

use crate::config::Config;
use crate::course::Store;
use crate::support::error::Result;

/// Only ever append to this list: stores in use have run the steps before.
const SCHEMA: [&str; 1] = [include_str!("schema-1.sql")];

pub fn open(config: &Config) -> Result<Store> {
    let store = Store::open(config)?;
    store.migrate("web", &SCHEMA)?;
    Ok(store)
}
