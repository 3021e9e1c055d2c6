//! `podium cache`

use clap::Args;

use crate::report::table::Table;
use crate::support::error::{Exit, Result};
use crate::support::output::{Output, remark};
use crate::support::text::one_line;
use crate::support::{cache, eviction, units};

#[derive(Args)]
pub struct Arguments {
    /// Remove everything in it; podium makes each entry again when it is needed
    #[arg(long)]
    clear: bool,
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let limit = eviction::limit()?;
    if arguments.clear {
        eviction::clear(|| remark("waiting for another podium process that is using the cache"))?;
    }
    let entries = eviction::entries();
    let size = |bytes: u64| {
        format!(
            "{} MiB",
            units::significant(bytes as f64 / f64::from(1 << 20))
        )
    };
    let mut table = Table::new(&["folder", ">entries", ">size", "holds"]);
    for (kind, holds) in eviction::KINDS {
        let own = Vec::from_iter(entries.iter().filter(|entry| entry.kind == kind));
        let bytes = own.iter().map(|entry| entry.bytes).sum();
        table.row([
            kind.to_owned(),
            own.len().to_string(),
            size(bytes),
            holds.to_owned(),
        ]);
    }
    out.line(format_args!(
        "{table}\n{} holds {}. The limit is {}; PODIUM_CACHE_MB sets it.",
        one_line(&cache::root()?.display().to_string()),
        size(entries.iter().map(|entry| entry.bytes).sum()),
        size(limit)
    ))?;
    Ok(Exit::Success)
}
