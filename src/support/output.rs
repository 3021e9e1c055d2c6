//! Standard output and warnings, without the panic that `println!` has for a closed pipe.

use std::fmt::Display;
use std::io::{self, BufWriter, Stdout, Write};
use std::time::Duration;

use console::style;

use super::error::{Error, Result};
use super::text::printable;

pub struct Output(BufWriter<Stdout>);

impl Output {
    pub fn stdout() -> Self {
        Self(BufWriter::new(io::stdout()))
    }

    /// Writes one line. It is buffered until `flush` or `answer`.
    pub fn line(&mut self, text: impl Display) -> Result<()> {
        writeln!(self.0, "{text}").map_err(output_error)
    }

    /// Prints the `Time:` and `Result:` lines and flushes them. This stops the judge's clock, so
    /// call it before freeing anything large.
    pub fn answer(&mut self, elapsed: Duration, tokens: impl Display) -> Result<()> {
        let seconds = elapsed.as_secs_f64();
        self.line(format_args!("\nTime: {seconds:.6}\nResult: {tokens}"))?;
        self.flush()
    }

    pub fn flush(&mut self) -> Result<()> {
        self.0.flush().map_err(output_error)
    }
}

fn output_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Error::OutputClosed,
        _ => Error::failure(format_args!("cannot write the output: {error}")),
    }
}

/// Writes a line to standard error. A failure is ignored, because it cannot be reported anywhere.
pub fn remark(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub fn warn(text: impl Display) {
    let label = style("warning:").for_stderr().yellow().bold();
    remark(format_args!("{label} {}", printable(&text.to_string())));
}
