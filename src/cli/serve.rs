//! `podium serve`

use clap::Args;

use super::ConfigFlag;
use super::grade::{NewSecretFlag, SlotsFlag};
use crate::support::error::{Exit, Result};
use crate::support::output::{Output, warn};
use crate::web::{self, Settings};

#[derive(Args)]
pub struct Arguments {
    /// Where to listen; port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Keep one core for answering requests, and give programs the others
    #[arg(long, conflicts_with = "slurm")]
    own_core: bool,
    /// Judge on the cluster that judge.toml's [slurm] describes
    #[arg(long)]
    slurm: bool,
    #[command(flatten)]
    slots: SlotsFlag,
    #[command(flatten)]
    secret: NewSecretFlag,
    #[command(flatten)]
    config: ConfigFlag,
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let settings = Settings {
        listen: arguments.listen.clone(),
        slurm: arguments.slurm,
        own_core: arguments.own_core,
        slots: arguments.slots.count,
        new_secret: arguments.secret.new_secret,
    };
    let stopped = web::serve(arguments.config.load()?, &settings, |address| {
        if !address.ip().is_loopback() {
            warn(
                "tokens cross the network unencrypted; listen on loopback, behind a proxy that speaks HTTPS",
            );
        }
        out.line(format_args!("listening on http://{address}"))?;
        out.flush()
    });
    stopped.map(|never| match never {})
}
