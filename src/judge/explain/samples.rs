//! Samples the stacks of a program's threads, and says for each sample what the thread did, and
//! where. reference/projects/podium_sampler.c takes the samples.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use super::code::Code;
use super::results::Place;
use super::traced_run::{BINUTILS, Measured, Subject, largest};
use crate::judge::case_run::Role;
use crate::judge::runnable::Workers;
use crate::programs::{loads_glibc, preload_library, shared_library};
use crate::runner::Process;
use crate::support::error::Context;

const SAMPLER: &str = "podium_sampler.c";
const SAMPLES_A_THREAD: f64 = 1000.0;
/// A sample takes about ten microseconds.
const PERIODS_S: Range<f64> = 0.000_25..0.1;
const LEAST_COMPUTING: f64 = 0.3;
const LEAST_TICKS: f64 = 40.0;
/// The program could write the trace itself, so what is kept of it is bounded.
const MOST_SAMPLES: usize = 200_000;
const MOST_ADDRESSES: usize = 16;
const MOST_PLACES: usize = 12;
const MOST_NAME_LETTERS: usize = 300;
const MOST_WORKERS: usize = 4096;
const OPENMP_RUNTIMES: [&str; 4] = ["libgomp", "libomp", "libiomp", "libtbb"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Computing,
    /// With the kind of lock.
    Lock(String),
    /// For other threads: at a barrier, or for the next parallel region.
    Barrier,
    /// With the function's name.
    Mpi(String),
    Gpu,
    Asleep,
}

impl Activity {
    pub fn name(&self) -> &str {
        match self {
            Self::Computing => "computing",
            Self::Lock(name) | Self::Mpi(name) => name,
            Self::Barrier => "barriers",
            Self::Gpu => "CUDA calls",
            Self::Asleep => "asleep",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Sample {
    pub rank: usize,
    pub thread: usize,
    /// From the start of the judge's clock.
    pub time_s: f64,
    /// The time that it stands for.
    pub span_s: f64,
    /// The part of that in which the thread was on a core.
    pub cpu_s: f64,
    pub activity: Activity,
    /// The library that the program had called.
    pub library: Option<String>,
    /// The innermost address in the program, and the function that it was compiled into.
    pub address: Option<(u64, String)>,
    /// The stack's lines in the program's own files, innermost first.
    pub places: Vec<Place>,
    /// How many of `places` are in the function that ran, and not in one of its callers.
    pub inlined_places: usize,
    /// It was in an intrinsic function for vectors.
    pub is_simd: bool,
}

impl Sample {
    pub fn is_computing(&self) -> bool {
        self.activity == Activity::Computing
    }
}

pub struct Profile {
    pub samples: Vec<Sample>,
    /// On the judge's clock.
    pub time_s: f64,
    pub period_s: f64,
}

impl Profile {
    pub fn computing(&self) -> impl Iterator<Item = &Sample> {
        self.samples.iter().filter(|sample| sample.is_computing())
    }

    pub fn computing_s(&self) -> f64 {
        self.computing().map(|sample| sample.cpu_s).sum()
    }

    /// Whether faster code could save much. Otherwise even its busiest thread mostly waits.
    pub fn mostly_computes(&self) -> bool {
        let threads = self
            .computing()
            .map(|sample| ((sample.rank, sample.thread), sample.span_s));
        largest(threads)
            .is_some_and(|(_, computing_s)| computing_s >= LEAST_COMPUTING * self.time_s)
    }

    /// The time in which threads had work but no core.
    pub fn kept_off_s(&self) -> f64 {
        self.computing()
            .map(|sample| sample.span_s - sample.cpu_s)
            .sum()
    }

    pub fn has_lines(&self) -> bool {
        let placed = self.computing().filter(|sample| !sample.places.is_empty());
        placed.map(|sample| sample.cpu_s).sum::<f64>() >= self.computing_s() / 2.0
    }

    pub fn is_rough(&self) -> bool {
        self.time_s < LEAST_TICKS * self.period_s
    }
}

/// A line of the sampler's trace.
struct Tick<'a> {
    rank: usize,
    thread: usize,
    time_ns: u64,
    span_ns: u64,
    busy: f64,
    call: &'a str,
    library: &'a str,
    addresses: Vec<u64>,
}

/// A function at an address, and the path and line in it. Inlining gives an address several.
type Frame<'a> = (&'a str, &'a str, usize);

/// Runs the program once with `workers`.
pub fn take(subject: &Subject, workers: Workers, code: &Code) -> Measured<Profile> {
    let executable = match subject.executable() {
        Ok(path) if loads_glibc(&std::fs::read(path).cannot("read a built program")?) => path,
        Ok(_) => {
            return Ok(Err(
                "that works only for a compiled program that is linked dynamically".to_owned(),
            ));
        }
        Err(cause) => return Ok(Err(cause)),
    };
    let Some(sampler) = shared_library(&subject.judge.builder()?, SAMPLER)? else {
        return Ok(Err(
            "`cc` is not on the PATH; install gcc (Debian and Ubuntu: apt install build-essential)"
                .to_owned(),
        ));
    };
    let period_s = (subject.judged_s / SAMPLES_A_THREAD).clamp(PERIODS_S.start, PERIODS_S.end);
    let prepare = |process: &mut Process| {
        preload_library(process, &sampler);
        process.environment.extend([
            (
                "PODIUM_SAMPLED".to_owned(),
                executable.to_string_lossy().into_owned(),
            ),
            (
                "PODIUM_SAMPLE_NS".to_owned(),
                format!("{:.0}", period_s * 1e9),
            ),
        ]);
    };
    let traces = match subject.trace(subject.runnable, (workers, Role::Traced), &prepare)? {
        Ok(traces) if traces.files.is_empty() => {
            return Ok(Err(
                "it left no samples; it must return from main or call exit, not _exit".to_owned(),
            ));
        }
        Ok(traces) => traces,
        Err(cause) => return Ok(Err(cause)),
    };
    let text = traces.text();
    let ticks = read_ticks(&text);
    let frames = look_up(subject, executable, &ticks)?;
    Ok(frames.map(|frames| profile(&ticks, &frames, code, &traces.clock_ns, period_s)))
}

fn look_up(subject: &Subject, executable: &Path, ticks: &[Tick]) -> Measured<String> {
    let addresses = BTreeSet::from_iter(ticks.iter().flat_map(|tick| &tick.addresses));
    let input = String::from_iter(addresses.iter().map(|address| format!("{address:#x}\n")));
    let command = [
        "addr2line",
        "--addresses",
        "--functions",
        "--inlines",
        "--exe",
        &executable.to_string_lossy(),
    ];
    subject.run_tool(&command, &input, BINUTILS)
}

/// A line that makes no sense is left out.
fn read_ticks(text: &str) -> Vec<Tick<'_>> {
    fn tick(line: &str) -> Option<Tick<'_>> {
        let mut words = line.split(' ');
        let mut number = || words.next()?.parse::<u64>().ok();
        let [rank, thread, time_ns, span_ns, busy] =
            [number()?, number()?, number()?, number()?, number()?];
        let is_short = |word: &&str| word.len() <= 64;
        let tick = Tick {
            rank: rank as usize,
            thread: thread as usize,
            time_ns,
            span_ns,
            busy: (busy as f64 / 1000.0).min(1.0),
            call: words.next().filter(is_short)?,
            library: words.next().filter(is_short)?,
            addresses: words
                .take(MOST_ADDRESSES)
                .map(|word| u64::from_str_radix(word, 16).ok())
                .collect::<Option<_>>()?,
        };
        (tick.rank.max(tick.thread) < MOST_WORKERS).then_some(tick)
    }
    text.lines().filter_map(tick).take(MOST_SAMPLES).collect()
}

/// addr2line prints each address, and then two lines for each frame, innermost first.
fn read_frames(printed: &str) -> BTreeMap<u64, Vec<Frame<'_>>> {
    let (mut frames, mut lines, mut address) = (BTreeMap::<_, Vec<_>>::new(), printed.lines(), 0);
    while let Some(line) = lines.next() {
        if let Some(digits) = line.strip_prefix("0x") {
            address = u64::from_str_radix(digits, 16).unwrap_or(0);
        } else if let Some(place) = lines.next() {
            let place = place.split(" (discriminator").next().unwrap_or_default();
            let (path, number) = place.rsplit_once(':').unwrap_or_default();
            frames
                .entry(address)
                .or_default()
                .push((line, path, number.parse().unwrap_or(0)));
        }
    }
    frames
}

fn profile(
    ticks: &[Tick],
    printed_frames: &str,
    code: &Code,
    clock_ns: &Range<u64>,
    period_s: f64,
) -> Profile {
    let frames = read_frames(printed_frames);
    let own_places = |frames: &Vec<Frame>| {
        Vec::from_iter(
            frames
                .iter()
                .filter_map(|&(_, path, line)| code.place(path, line)),
        )
    };
    let places = BTreeMap::from_iter(
        frames
            .iter()
            .map(|(address, frames)| (address, own_places(frames))),
    );
    let sample = |tick: &Tick| {
        // A tick stands for the time before it.
        let (start, end) = (
            tick.time_ns
                .saturating_sub(tick.span_ns)
                .max(clock_ns.start),
            tick.time_ns.min(clock_ns.end),
        );
        let span_s = end.checked_sub(start).filter(|&span| span > 0)? as f64 / 1e9;
        let stack = Vec::from_iter(
            tick.addresses
                .iter()
                .filter_map(|address| frames.get(address))
                .flatten()
                .take(MOST_ADDRESSES * MOST_PLACES),
        );
        let function = |&address: &u64| {
            Some((
                address,
                frames
                    .get(&address)?
                    .last()?
                    .0
                    .chars()
                    .take(MOST_NAME_LETTERS)
                    .collect(),
            ))
        };
        let activity = activity(tick, &stack);
        let own = tick
            .addresses
            .iter()
            .filter_map(|address| places.get(address));
        let mut own = Vec::from_iter(own.flatten().take(MOST_PLACES).cloned());

        if activity == Activity::Gpu && own.len() > 1 && code.quote(&own[0]).contains("__global__")
        {
            // nvcc puts the code that starts a kernel on that kernel's first line.
            let stub = own[0].clone();
            own.retain(|place| *place != stub);
        }
        let inlined = tick
            .addresses
            .first()
            .and_then(|address| places.get(address))
            .map_or(0, Vec::len)
            .min(own.len());
        let directive = match &activity {
            Activity::Lock(kind) => kind.strip_prefix("omp "),
            other => (*other == Activity::Barrier && tick.call != "barrier").then_some(""),
        };
        let near = |(depth, place): (usize, &Place)| {
            Some((depth, code.directive_near(place, directive?)?))
        };
        if let Some((depth, place)) = own[..inlined].iter().enumerate().find_map(near) {
            own.splice(..=depth, [place]);
        }
        Some(Sample {
            rank: tick.rank,
            thread: tick.thread,
            time_s: (start - clock_ns.start) as f64 / 1e9,
            span_s,
            cpu_s: span_s * tick.busy,
            activity,
            library: (tick.library != "-").then(|| {
                tick.library
                    .split('.')
                    .next()
                    .unwrap_or_default()
                    .to_owned()
            }),
            address: tick.addresses.first().and_then(function),
            places: own,
            inlined_places: if tick.library == "-" { inlined } else { 0 },
            is_simd: stack.first().is_some_and(|(_, path, _)| {
                path.ends_with("intrin.h") || path.ends_with("arm_neon.h")
            }),
        })
    };
    Profile {
        samples: ticks.iter().filter_map(sample).collect(),
        time_s: clock_ns.end.saturating_sub(clock_ns.start) as f64 / 1e9,
        period_s,
    }
}

fn activity(tick: &Tick, stack: &[&Frame]) -> Activity {
    let is_in = |words: &[&str]| {
        stack
            .iter()
            .any(|(function, ..)| words.iter().any(|word| function.contains(word)))
    };
    if tick.call.starts_with("MPI_") {
        Activity::Mpi(tick.call.to_owned())
    } else if tick.library.starts_with("libcu") || is_in(&["libcudart", "cudaLaunchKernel"]) {
        Activity::Gpu
    } else if let Some(kind) = tick.call.strip_prefix("lock:") {
        Activity::Lock(kind.replace('_', " "))
    } else if is_in(&[
        "lock_contended",
        "5Mutex4wake",
        "read_contended",
        "write_contended",
    ]) {
        // Rust's locks are compiled into the program.
        Activity::Lock("mutex".to_owned())
    } else if tick.call == "barrier"
        || OPENMP_RUNTIMES
            .iter()
            .any(|name| tick.library.starts_with(name))
    {
        Activity::Barrier
    } else if tick.call == "sleep" && tick.library != "-" {
        Activity::Asleep
    } else {
        Activity::Computing
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::explain::code::tests::code_of;
    use crate::testing::feed_damaged;

    const TRACE: &str = "0 0 900 500 1000 - - 10\n0 0 1400 500 500 - libm.so.6 10 20\n\
                         1 2 3000 1500 0 lock:omp_critical libgomp.so.1 20\n";
    const FRAMES: &str =
        "0x0010\nshare\n/w/a.c:1 (discriminator 2)\nmain._omp_fn.0\n/w/a.c:2\n0x0020\nmain\n??:?\n";

    fn read(trace: &str, frames: &str) -> Profile {
        profile(
            &read_ticks(trace),
            frames,
            &code_of(&[("a.c", "x\ny")]),
            &(1000..2000),
            1e-3,
        )
    }

    #[test]
    fn only_the_time_on_the_judges_clock_counts() {
        let [computing, locked] = &read(TRACE, FRAMES).samples[..] else {
            panic!()
        };
        assert_eq!(
            (computing.span_s, computing.cpu_s, locked.span_s),
            (4e-7, 2e-7, 5e-7)
        );
        assert_eq!(
            Vec::from_iter(computing.places.iter().map(|place| place.line)),
            [1, 2]
        );
        assert_eq!(computing.address, Some((0x10, "main._omp_fn.0".to_owned())));
        assert_eq!(
            (computing.activity.name(), locked.activity.name()),
            ("computing", "omp critical")
        );
    }

    #[test]
    fn a_damaged_trace_gives_only_times_within_the_run() {
        feed_damaged(&[format!("{TRACE}={FRAMES}")], 1000, |bytes| {
            let text = String::from_utf8_lossy(bytes);
            let (trace, frames) = text.split_once('=').unwrap_or_default();
            let samples = read(trace, frames).samples;
            assert!(
                samples
                    .iter()
                    .all(|own| own.cpu_s <= own.span_s && own.time_s + own.span_s <= 1.001e-6)
            );
            samples.len() == 2
        });
    }
}
