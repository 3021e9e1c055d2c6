//! The one list of the store's schema changes.

use rusqlite::{Connection, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

/// Only ever append to this list: stores in use have run the steps before.
const STEPS: &[M] = &[
    M::up(include_str!("1.sql")),
    M::up(include_str!("2.sql")),
    M::up(include_str!("3.sql")),
    M::up(include_str!("4.sql")),
    M::up(include_str!("5.sql")),
    M::up(include_str!("6.sql")),
];

/// The error completes a sentence about the store's file.
pub fn run(connection: &mut Connection) -> Result<(), String> {
    let version = |query| {
        connection
            .query_row(query, [], |row| row.get::<_, u32>(0))
            .unwrap_or(0)
    };
    // `sqlite3 .dump` keeps this table, but loses the version that the library goes by.
    let recorded = version("SELECT version FROM schema_versions WHERE part = 'course'");
    let known = version("PRAGMA user_version");
    if recorded.max(known) as usize > STEPS.len() {
        return Err("a newer podium wrote this store; upgrade podium".to_owned());
    } else if recorded > known.max(1) {
        connection
            .pragma_update(None, "user_version", recorded)
            .map_err(|cause| cause.to_string())?;
    }
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    let mut migrate = || Migrations::from_slice(STEPS).to_latest(connection);
    // The first try fails if another podium has run the same steps at the same moment.
    migrate()
        .or_else(|_| migrate())
        .map_err(|cause| format!("cannot upgrade this store, so it is unchanged: {cause}"))
}
