//! Shows progress on standard error: as a bar on a terminal, and otherwise as an occasional line.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::support::mutex;
use crate::support::output::remark;
use crate::support::units::quantity;

/// A search that ends within this time shows no bar.
const FIRST_DRAWING: Duration = Duration::from_secs(1);
const BETWEEN_DRAWINGS: Duration = Duration::from_millis(200);
const BETWEEN_LOG_LINES: Duration = Duration::from_secs(5);

pub struct Progress(Option<Mutex<ProgressState>>);

struct ProgressState {
    /// This is 0 for a search without an end.
    total: u64,
    done: u64,
    unit: &'static str,
    note: String,
    started: Instant,
    next_showing: Duration,
    on_terminal: bool,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn hidden() -> Self {
        Self(None)
    }

    /// `total` is 0 for a search without end.
    pub fn new(total: u64, unit: &'static str) -> Self {
        let on_terminal = console::Term::stderr().is_term() && !console::is_dumb();
        Self(Some(Mutex::new(ProgressState {
            total,
            done: 0,
            unit,
            note: String::new(),
            started: Instant::now(),
            next_showing: match on_terminal {
                true => FIRST_DRAWING,
                false => BETWEEN_LOG_LINES,
            },
            on_terminal,
            bar: None,
        })))
    }

    pub fn advance(&self, amount: u64) {
        if let Some(mut state) = self.state() {
            state.done += amount;
            let elapsed = state.started.elapsed();
            if elapsed >= state.next_showing {
                state.show(elapsed);
            }
        }
    }

    /// Shows `note` after the rate from now on.
    pub fn note(&self, note: impl std::fmt::Display) {
        if let Some(mut state) = self.state() {
            state.note = format!(", {note}");
        }
    }

    /// Hides the bar while `print` runs.
    pub fn suspend_for<T>(&self, print: impl FnOnce() -> T) -> T {
        match self.state().and_then(|state| state.bar.clone()) {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    fn state(&self) -> Option<MutexGuard<'_, ProgressState>> {
        self.0.as_ref().map(mutex::lock)
    }
}

impl ProgressState {
    fn show(&mut self, elapsed: Duration) {
        let status = self.status(elapsed);
        if !self.on_terminal {
            self.next_showing = elapsed + BETWEEN_LOG_LINES.max(elapsed / 10);
            return remark(status);
        }
        self.next_showing = elapsed + BETWEEN_DRAWINGS;
        let bar = self.bar.get_or_insert_with(|| {
            let template = match self.total {
                0 => "{spinner} {wide_msg}",
                _ => "{bar:20} {wide_msg}",
            };
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            ProgressBar::new(self.total).with_style(style)
        });
        bar.set_position(self.done);
        bar.set_message(status);
    }

    fn status(&self, elapsed: Duration) -> String {
        let (done, unit) = (self.done as f64, self.unit);
        let per_second = done / elapsed.as_secs_f64();
        let rate = format!("{}/s{}", quantity(per_second, unit), self.note);
        if self.total == 0 {
            return format!("{}, {rate}", quantity(done, unit));
        }
        let percent = 100.0 * done / self.total as f64;
        let left = (self.total - self.done) as f64 / per_second;
        let left = HumanDuration(Duration::from_secs(left.min(1e12) as u64));
        format!("{percent:.1}%, {rate}, {left} left")
    }
}

impl Drop for ProgressState {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
