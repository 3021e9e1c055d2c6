//! `podium doctor`

use std::num::NonZeroU16;

use clap::Args;
use console::style;

use super::ConfigFlag;
use crate::doctor::{self, Finding, State};
use crate::report::table::Table;
use crate::support::error::{Exit, Result};
use crate::support::output::Output;
use crate::support::text::one_line;

#[derive(Args)]
pub struct Arguments {
    /// Compile every built-in kernel with NVRTC for these architectures, such as 75,90; needs no GPU
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    compile_kernels: Vec<u32>,
    /// Measure how much N slots slow each other down [default: the suggested number]
    #[arg(long, value_name = "N", conflicts_with = "compile_kernels")]
    slots: Option<NonZeroU16>,
    #[command(flatten)]
    config: ConfigFlag,
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let findings = match &arguments.compile_kernels[..] {
        [] => doctor::examine(
            &arguments.config.load()?,
            arguments.slots.map(|count| count.get().into()),
        )?,
        architectures => doctor::compile_kernels(architectures)?,
    };
    let mut table = Table::new(&["part", "state", "detail"]);
    for Finding {
        part,
        state,
        detail,
    } in findings
    {
        let label = match state {
            State::Works => style("ok").green(),
            State::Missing => style("missing").yellow(),
            State::Broken => style("broken").red(),
            State::Noisy => style("noisy").yellow(),
            State::Untested => style("untested").yellow(),
        };
        table.row([one_line(&part), label.to_string(), one_line(&detail)]);
    }
    out.line(table.to_string().trim_end())?;
    Ok(Exit::Success)
}
