//! `podium mine`: searches batch after batch, and banks what each one finds.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::batch_log::BatchLog;
use super::coin::{Coin, NotACoin};
use super::ground;
use super::statistics::Statistics;
use super::vault::Vault;
use crate::problems::Engine;
use crate::problems::deti::{Job, LastByte, Solver, Tag};
use crate::problems::search::{Progress, Search, Span};
use crate::support::error::{Error, Result};
use crate::support::interrupt;
use crate::support::output::Output;
use crate::support::text::printable;

pub struct Plan {
    /// 0 to go on until interrupted.
    pub attempts: u64,
    pub tag: Tag,
    pub last_byte: LastByte,
    /// The first candidate, in place of new ground.
    pub start: Option<u64>,
    pub vault: PathBuf,
    pub statistics: PathBuf,
}

struct Miner<'a> {
    plan: &'a Plan,
    solver: Solver,
    vault: Vault,
    log: BatchLog,
    statistics: Statistics,
    new_coins: u64,
    progress: Progress,
    stop: &'static AtomicBool,
    out: &'a mut Output,
}

pub fn mine(plan: &Plan, engine: &Engine, out: &mut Output) -> Result<()> {
    let chosen = plan.chosen_range()?;
    let vault = Vault::open(&plan.vault)?;
    let mut miner = Miner {
        plan,
        solver: Solver::new(engine)?,
        log: BatchLog::create(&plan.statistics, &vault.real_path()?)?,
        vault,
        statistics: Statistics::default(),
        new_coins: 0,
        progress: Progress::new(plan.attempts, "H"),
        stop: interrupt::stop_gently(),
        out,
    };
    let started = Instant::now();
    miner.work(chosen)?;
    miner.report(started.elapsed())
}

impl Plan {
    fn chosen_range(&self) -> Result<Option<Span>> {
        let (first, end) = (self.start.unwrap_or(0), ground::everything(self.last_byte));
        if first.saturating_add(self.attempts.max(1)) > end {
            let last = end - 1;
            return Err(Error::input(format_args!(
                "this search would go past the last candidate, which is {last}"
            )));
        }
        let len = end - first;
        Ok(self.start.map(|first| Span { first, len }))
    }
}

impl Miner<'_> {
    fn work(&mut self, chosen: Option<Span>) -> Result<()> {
        let claim = |miner: &Self| ground::claim_plot(&miner.vault, miner.plan.last_byte);
        let first_plot = chosen.map_or_else(|| claim(self), Ok)?;
        let (variant, _) = pace(&self.solver);
        let (tag, vault) = (self.plan.tag, self.plan.vault.display());
        self.say(format!(
            "Mining with {variant} for tag `{tag}` into {vault}, from candidate {}. Ctrl+C stops.",
            first_plot.first
        ))?;
        self.search(first_plot)?;
        while chosen.is_none() && self.attempts_left() > 0 {
            self.search(claim(self)?)?;
        }
        Ok(())
    }

    fn attempts_left(&self) -> u64 {
        match self.plan.attempts {
            _ if self.stop.load(Ordering::SeqCst) => 0,
            0 => u64::MAX,
            limit => limit - self.statistics.attempts,
        }
    }

    fn search(&mut self, plot: Span) -> Result<()> {
        let (_, batch_len) = pace(&self.solver);
        for Span { first, len } in plot.chunks(batch_len) {
            match len.min(self.attempts_left()) {
                0 => break,
                len => self.search_batch(Span { first, len })?,
            }
        }
        Ok(())
    }

    fn search_batch(&mut self, range: Span) -> Result<()> {
        let Plan { tag, last_byte, .. } = *self.plan;
        let job = Job {
            tag,
            last_byte,
            range,
            bits: 32,
        };
        let mut finds = Vec::new();
        let search = Search::silent(range).with_listener(|hits| {
            finds.extend_from_slice(hits);
            Ok(())
        });
        let started = Instant::now();
        self.solver.run(&job, search)?;
        let time = started.elapsed();

        // Every coin is banked before any failure, even a closed pipe, may end the run.
        let banked: Vec<_> = finds.iter().map(|&hit| self.bank(&job, hit)).collect();
        let (mut coins, mut failures) = (0, Vec::new());
        for outcome in banked {
            match outcome {
                Ok(Some(news)) => {
                    coins += 1;
                    self.say(news)?;
                }
                Ok(None) => {}
                Err(failure) => failures.push(failure.to_string()),
            }
        }
        if !failures.is_empty() {
            return Err(Error::failure(failures.join("\n")));
        }
        self.statistics.add(range.len, time, coins);
        self.progress
            .note(format_args!("coins: {}", self.statistics.coins));
        self.progress.advance(range.len);
        self.log.add(time, coins)
    }

    /// Checks a find, stores it and returns the news. `None` if the rules do not count it.
    fn bank(&mut self, job: &Job, index: u64) -> Result<Option<String>> {
        let coin = match Coin::verify(job.candidate(index)) {
            Ok(coin) => coin,
            // One of the 256 values in a scan is a newline, which no coin may hold.
            Err(NotACoin::Newline) => return Ok(None),
            Err(cause) => {
                return Err(Error::failure(format_args!(
                    "candidate {index} was reported, but {cause}; is the hardware sound?"
                )));
            }
        };
        let is_new = self.vault.deposit(coin).map_err(|cause| {
            Error::failure(format_args!("{cause}; this coin is not saved: {coin}"))
        })?;
        self.new_coins += u64::from(is_new);
        let fate = if is_new { "saved" } else { "known" };
        Ok(Some(format!("Coin {fate}: {coin}")))
    }

    fn say(&mut self, text: String) -> Result<()> {
        self.progress.make_way_for(|| {
            self.out.line(printable(&text))?;
            self.out.flush()
        })
    }

    fn report(self, elapsed: Duration) -> Result<()> {
        drop(self.progress);
        let (statistics, seconds) = (&self.statistics, elapsed.as_secs_f64());
        let rate = statistics.attempts as f64 / seconds / 1e6;
        let totals = [
            format!("\nAttempts: {}", statistics.attempts),
            format!("Time: {seconds:.2} s"),
            format!("Rate: {rate:.2} MH/s"),
            format!("Coins: {} ({} new)", statistics.coins, self.new_coins),
            format!(
                "Batches: {} (in {})",
                statistics.batches,
                self.log.path.display()
            ),
        ];
        let mut lines = totals.into_iter().chain(statistics.histograms());
        lines.try_for_each(|line| self.out.line(printable(&line)))
    }
}

/// The variant's name, and a batch that takes it about a tenth of a second: the longest that a
/// coin or Ctrl+C has to wait.
fn pace(solver: &Solver) -> (&'static str, u64) {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = || rayon::current_num_threads().min(cores()) as u64;
    match solver {
        Solver::Seq => ("seq", 1 << 19),
        Solver::Tuned => ("tuned", 1 << 24),
        Solver::Rayon => ("rayon", threads() << 24),
        Solver::Cuda(_) => ("cuda", 1 << 32),
    }
}
