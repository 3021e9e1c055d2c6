//! Generates job files whose first and last nonces are hits, so that a search that is off by one
//! fails.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::{Args, value_parser};

use super::dataset::{Dataset, DatasetChoice, public_file};
use super::epoch::{BLOCKS_PER_EPOCH, Epoch};
use super::input::{LAST_BLOCK, NonceQuery};
use super::program::Program;
use super::tuned::{self, BATCH};
use crate::problems::Argument;
use crate::problems::search::Span;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::random::Random;

/// Up to this many rows, building the dataset is about as fast as computing only the rows that are
/// read.
const MOST_ROWS_TO_BUILD: u32 = 1 << 16;

#[derive(Args)]
pub struct GenOptions {
    /// The number of nonces to try. A few are added so that the last one is a hit
    #[arg(long, default_value_t = 20_000, value_parser = value_parser!(u64).range(1..=1 << 62))]
    attempts: u64,
    /// A number of rows, or `full` for the real DAG
    #[arg(long, value_name = "ROWS", default_value = "65521")]
    dataset: PathBuf,
    /// The block number [default: the seed picks a block of epoch 0]
    #[arg(long, value_parser = value_parser!(u32).range(..=i64::from(LAST_BLOCK)))]
    block: Option<u32>,
    /// About one nonce in this many is a hit
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = value_parser!(u64).range(1..=4096))]
    one_in: u64,
    /// Also write the dataset, which programs other than `podium solve` need as a file
    #[arg(long)]
    save_dataset: bool,
}

pub fn write(options: &GenOptions, seed: u64, folder: &Path) -> Result<Vec<Argument>> {
    let mut random = Random::new(seed);
    let block = options
        .block
        .unwrap_or(random.below(BLOCKS_PER_EPOCH.into()) as u32);
    let epoch = Epoch::of_block(block);
    let DatasetChoice::Rows(rows) = DatasetChoice::parse(&options.dataset, epoch)? else {
        return Err(Error::input("--dataset takes a number of rows, or `full`"));
    };
    let dataset = match rows {
        ..=MOST_ROWS_TO_BUILD => Dataset::open(&DatasetChoice::Rows(rows), epoch, None),
        _ => Dataset::light(epoch, rows),
    };
    let (program, dag) = (Program::for_block(block), dataset?.load()?);

    let header = [(); 8].map(|()| random.word() as u32);
    let share = u64::MAX / options.one_in;
    let target = share - random.below(share / 16);
    let first_hit_from = |mut first: u64| loop {
        let scores = tuned::scores(&program, &dag, &header, first);
        match scores.iter().position(|&score| score < target) {
            Some(offset) => break first.wrapping_add(offset as u64),
            None => first = first.wrapping_add(BATCH as u64),
        }
    };
    let first = first_hit_from(random.word());
    let last = first_hit_from(first.wrapping_add(options.attempts - 1));
    let len = last.wrapping_sub(first) + 1;
    let query = NonceQuery {
        header,
        nonces: Span { first, len },
        target,
    };

    let name = "job.txt";
    files::write(&folder.join(name), |file| write!(file, "{query}"))?;
    let dataset = if options.save_dataset {
        let (cached, name) = (public_file(epoch, rows)?, "dataset.dag");
        files::write(&folder.join(name), |file| {
            io::copy(&mut File::open(cached)?, file).map(drop)
        })?;
        Argument::Public(name.into())
    } else if rows == epoch.rows() {
        Argument::Text("full".into())
    } else {
        Argument::Text(rows.to_string())
    };
    Ok(vec![
        Argument::Text(block.to_string()),
        dataset,
        Argument::Input(name.into()),
    ])
}
