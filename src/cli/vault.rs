//! `podium vault`

use std::path::PathBuf;

use clap::Args;

use crate::mining;
use crate::support::error::{Exit, Result};
use crate::support::output::Output;

pub const DEFAULT_VAULT: &str = "deti_coins_v2_vault.txt";

#[derive(Args)]
pub struct Arguments {
    /// The vault to check
    #[arg(default_value = DEFAULT_VAULT)]
    file: PathBuf,
}

pub fn run(command: &Arguments, out: &mut Output) -> Result<Exit> {
    mining::audit(&command.file, out)
}
