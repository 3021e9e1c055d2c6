//! `podium mine`

use std::path::PathBuf;

use clap::Args;

use super::vault::DEFAULT_VAULT;
use crate::mining::{self, MiningOptions};
use crate::problems::EngineChoice;
use crate::problems::deti::{LastByte, Tag};
use crate::support::error::{Error, Exit, Result};
use crate::support::output::Output;
use crate::support::text::quote;

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// The number of candidates to try; 0 goes on until Ctrl+C [default: 0]
    attempts: Option<String>,
    /// Try all 256 values of the last byte, not only 64 printable ones
    #[arg(value_name = "scan", value_parser = ["scan"], ignore_case = true, hide_possible_values = true)]
    scan: Option<String>,
    /// Your mark in each coin: 1 to 32 printable ASCII characters
    #[arg(long, default_value = "podium")]
    tag: Tag,
    /// The file that coins are added to
    #[arg(long, value_name = "FILE", default_value = DEFAULT_VAULT)]
    vault: PathBuf,
    /// The CSV file that records the time and the coins of each batch
    #[arg(long, value_name = "FILE", default_value = "cuda_kernel_stats.csv")]
    stats: PathBuf,
    /// Search from this candidate [default: a range that no miner of this vault has searched]
    #[arg(long, value_name = "INDEX")]
    start: Option<u64>,
    #[command(flatten)]
    engine: EngineChoice,
}

pub fn run(command: Arguments, out: &mut Output) -> Result<Exit> {
    let (attempts, scan) = match (command.attempts.as_deref(), command.scan.is_some()) {
        (None, _) => (0, false),
        (Some(word), false) if word.eq_ignore_ascii_case("scan") => (0, true),
        (Some(word), scan) => (parse_attempts(word)?, scan),
    };
    let options = MiningOptions {
        attempts,
        tag: command.tag,
        last_byte: if scan { LastByte::Any } else { LastByte::Digit },
        start: command.start,
        vault: command.vault,
        statistics: command.stats,
    };
    mining::mine(&options, &command.engine.start()?, out)?;
    Ok(Exit::Success)
}

fn parse_attempts(word: &str) -> Result<u64> {
    word.parse().map_err(|_| {
        let word = quote(word);
        Error::input(format_args!(
            "ATTEMPTS must be a whole number that fits in 64 bits, not {word}"
        ))
    })
}
