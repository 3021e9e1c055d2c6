//! `podium mine` searches one batch of candidates after another, and stores the coins it finds.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::batch_log::BatchLog;
use super::coin::{Coin, NotACoin};
use super::ranges;
use super::statistics::Statistics;
use super::vault::Vault;
use crate::problems::Engine;
use crate::problems::deti::{CoinQuery, LastByte, Solver, Tag};
use crate::problems::search::{Progress, Search, Span};
use crate::support::error::{Error, Result};
use crate::support::interrupt;
use crate::support::output::Output;
use crate::support::text::printable;

pub struct MiningOptions {
    /// The number of candidates to try. With 0, the miner runs until it is interrupted.
    pub attempts: u64,
    pub tag: Tag,
    pub last_byte: LastByte,
    /// The first candidate to try. With `None`, the miner reserves ranges that are not yet
    /// searched.
    pub start: Option<u64>,
    pub vault: PathBuf,
    pub statistics: PathBuf,
}

struct Miner<'a> {
    options: &'a MiningOptions,
    solver: Solver,
    vault: Vault,
    log: BatchLog,
    statistics: Statistics,
    new_coins: u64,
    progress: Progress,
    stop: &'static AtomicBool,
    out: &'a mut Output,
}

pub fn mine(options: &MiningOptions, engine: &Engine, out: &mut Output) -> Result<()> {
    let chosen = options.chosen_range()?;
    let vault = Vault::open(&options.vault)?;
    let mut miner = Miner {
        options,
        solver: Solver::new(engine)?,
        log: BatchLog::create(&options.statistics, &vault.real_path()?)?,
        vault,
        statistics: Statistics::default(),
        new_coins: 0,
        progress: Progress::new(options.attempts, "H"),
        stop: interrupt::stop_gently(),
        out,
    };
    let started = Instant::now();
    miner.work(chosen)?;
    miner.report(started.elapsed())
}

impl MiningOptions {
    fn chosen_range(&self) -> Result<Option<Span>> {
        let (first, end) = (
            self.start.unwrap_or(0),
            ranges::candidate_count(self.last_byte),
        );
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
        let reserve = |miner: &Self| ranges::reserve_next(&miner.vault, miner.options.last_byte);
        let first_range = chosen.map_or_else(|| reserve(self), Ok)?;
        let (variant, _) = name_and_batch_len(&self.solver);
        let (tag, vault) = (self.options.tag, self.options.vault.display());
        self.print_line(format!(
            "Mining with {variant} for tag `{tag}` into {vault}, from candidate {}. Ctrl+C stops.",
            first_range.first
        ))?;
        self.search(first_range)?;
        while chosen.is_none() && self.attempts_left() > 0 {
            self.search(reserve(self)?)?;
        }
        Ok(())
    }

    fn attempts_left(&self) -> u64 {
        match self.options.attempts {
            _ if self.stop.load(Ordering::SeqCst) => 0,
            0 => u64::MAX,
            limit => limit - self.statistics.attempts,
        }
    }

    fn search(&mut self, range: Span) -> Result<()> {
        let (_, batch_len) = name_and_batch_len(&self.solver);
        for Span { first, len } in range.chunks(batch_len) {
            match len.min(self.attempts_left()) {
                0 => break,
                len => self.search_batch(Span { first, len })?,
            }
        }
        Ok(())
    }

    fn search_batch(&mut self, range: Span) -> Result<()> {
        let MiningOptions { tag, last_byte, .. } = *self.options;
        let query = CoinQuery {
            tag,
            last_byte,
            range,
            bits: 32,
        };
        let mut hits = Vec::new();
        let search = Search::silent(range).with_listener(|more| {
            hits.extend_from_slice(more);
            Ok(())
        });
        let started = Instant::now();
        self.solver.run(&query, search)?;
        let time = started.elapsed();

        // Store every coin first, because any later failure, even a closed pipe, ends the run.
        let stored: Vec<_> = hits.iter().map(|&hit| self.store(&query, hit)).collect();
        let (mut coins, mut failures) = (0, Vec::new());
        for outcome in stored {
            match outcome {
                Ok(Some(message)) => {
                    coins += 1;
                    self.print_line(message)?;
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

    /// Verifies a hit, stores it and returns the message to print. Returns `None` if the hit is not
    /// a valid coin because it contains a newline.
    fn store(&mut self, query: &CoinQuery, index: u64) -> Result<Option<String>> {
        let coin = match Coin::verify(query.candidate(index)) {
            Ok(coin) => coin,
            // A scan also tries a newline as the last byte, but a coin may not contain one there.
            Err(NotACoin::Newline) => return Ok(None),
            Err(cause) => {
                return Err(Error::failure(format_args!(
                    "the search reported candidate {index}, but {cause}; the hardware may be faulty"
                )));
            }
        };
        let is_new = self.vault.deposit(coin).map_err(|cause| {
            Error::failure(format_args!("{cause}; this coin is not saved: {coin}"))
        })?;
        self.new_coins += u64::from(is_new);
        let status = if is_new { "saved" } else { "known" };
        Ok(Some(format!("Coin {status}: {coin}")))
    }

    fn print_line(&mut self, text: String) -> Result<()> {
        self.progress.suspend_for(|| {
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

/// Returns the variant's name, and a batch length that takes it about a tenth of a second. A new
/// coin or Ctrl+C waits for at most one batch.
fn name_and_batch_len(solver: &Solver) -> (&'static str, u64) {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = || rayon::current_num_threads().min(cores()) as u64;
    match solver {
        Solver::Seq => ("seq", 1 << 19),
        Solver::Tuned => ("tuned", 1 << 24),
        Solver::Rayon => ("rayon", threads() << 24),
        Solver::Cuda(_) => ("cuda", 1 << 32),
    }
}
