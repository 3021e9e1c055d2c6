//! The judge's events on standard error: one live line on a terminal, plain lines in a pipe.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::judge::Event;
use crate::runner::MachineLock;
use crate::support::output::{remark, warn};
use crate::support::text::one_line;

/// The line is redrawn rarely, because drawing takes processor time from a timed run.
const TICK: Duration = Duration::from_secs(1);
const WAITING: &str = "waiting for another podium process to finish with this machine";

fn waiting() -> String {
    let holders = MachineLock::holders().filter(|holders| !holders.is_empty());
    holders.map_or(WAITING.to_owned(), |holders| {
        one_line(&format!("{WAITING}: {holders}"))
    })
}

pub struct Progress(ProgressBar);

impl Progress {
    pub fn start() -> Self {
        let style =
            ProgressStyle::with_template("{spinner:.cyan} {elapsed:>4} {prefix} {wide_msg:.dim}");
        let bar = ProgressBar::new_spinner()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        Self(bar)
    }

    pub fn show(&self, event: Event) {
        let Self(bar) = self;
        match event {
            Event::Warning(text) => bar.suspend(|| warn(text)),
            Event::Stage(text) if bar.is_hidden() => remark(one_line(&text)),
            Event::Waiting if bar.is_hidden() => remark(waiting()),
            Event::Stage(text) => {
                bar.set_prefix(one_line(&text));
                bar.set_message("");
                bar.force_draw();
            }
            Event::Step(text) => bar.set_message(one_line(&text)),
            Event::Waiting => bar.set_message(waiting()),
            Event::Failed(text) => bar.suspend(|| remark(one_line(&text))),
        }
    }

    /// Hides the progress line while `print` writes ordinary output.
    pub fn pause<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
