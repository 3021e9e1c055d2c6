//! Usage and findings from the timed runs alone.

use super::results::{Cause, Finding, ThreadUse, Usage};
use super::traced_run::Subject;
use crate::config::ProgramChoice;
use crate::judge::flags::READ_BYTES_PER_S;
use crate::judge::results::Sample;
use crate::judge::series::lacks_cores;
use crate::judge::statistics::{SHORTEST, median};
use crate::judge::{CaseResult, SuiteRun};
use crate::programs::is_compiled;
use crate::runner::{Counters, Run, ThreadTime};
use crate::support::units::{count, percent, quantity, time};

/// The kernel's accounts of threads are too coarse for a shorter run.
const SHORTEST_S: f64 = 0.02;
/// The threads that were seen must account for this part of the processor time.
const LEAST_SEEN: f64 = 0.7;
/// A thread is active if it works for this part of the busiest thread's time.
const ACTIVE: f64 = 0.02;
const ONE_CORE: f64 = 1.15;
pub(super) const NOTABLE_SERIAL: f64 = 0.3;
pub(super) const NOTABLE_IMBALANCE: f64 = 0.25;
pub(super) const ASK_FOR_LINE: &str = " --explain names the line.";
pub(super) const READING_ADVICE: &str = "Reading is timed too. Read each file with one call, convert the numbers with a loop of \
    your own instead of the C library, and read files or pieces in parallel.";
const LEAST_COST: f64 = 0.1;
const NOTABLE_READING: f64 = 0.5;
/// Less time than this outside a program's own timer is not worth a word.
const LEAST_READING_S: f64 = 0.002;

/// `threads` is how many threads the run was offered.
pub fn usage_of(run: &Run, threads: usize) -> Option<Usage> {
    let observed = run.observed.as_ref()?;
    let (cpu_s, judged_s) = (
        observed.cpu.as_secs_f64(),
        run.timing.judged().as_secs_f64().max(SHORTEST),
    );
    Some(Usage {
        cpu_s,
        busy_cores: cpu_s / judged_s,
        peak_memory_bytes: observed.peak_memory,
        counters: observed.counters,
        threads: thread_use(&observed.threads, threads, cpu_s, judged_s),
        reading_s: observed.reading.as_secs_f64(),
    })
}

/// The medians of the samples that have a usage.
pub fn summarise(samples: &[Sample]) -> Option<Usage> {
    let usages = || samples.iter().filter_map(|sample| sample.usage);
    let middle = |of: fn(Usage) -> f64| median(usages().map(of));
    Some(Usage {
        cpu_s: middle(|usage| usage.cpu_s)?,
        busy_cores: middle(|usage| usage.busy_cores)?,
        peak_memory_bytes: middle(|usage| usage.peak_memory_bytes as f64)? as u64,
        counters: (usages().map(|usage| usage.counters))
            .find(|own| *own != Counters::default())
            .unwrap_or_default(),
        threads: None,
        reading_s: middle(|usage| usage.reading_s)?,
    })
}

fn thread_use(
    threads: &[ThreadTime],
    offered: usize,
    cpu_s: f64,
    judged_s: f64,
) -> Option<ThreadUse> {
    let running = |thread: &ThreadTime| thread.running.as_secs_f64();
    let seen_s: f64 = threads.iter().map(running).sum();
    let busiest = threads.iter().max_by_key(|thread| thread.running)?;
    if seen_s <= LEAST_SEEN * cpu_s {
        return None;
    }
    // This stretches what was seen to the whole run.
    let per_second = (cpu_s / seen_s).max(1.0) / judged_s;
    let slowdown = 1.0 + busiest.queued.div_duration_f64(busiest.running);
    // On a busy machine, equal work takes unequal time, and threads that take work as they become
    // free do unequal work. So only what shows in both counts.
    let by_work = shape(threads, offered, |thread| {
        running(thread) * slowdown * per_second
    });
    let by_time = shape(threads, offered, |thread| {
        (thread.running + thread.queued).as_secs_f64() * per_second
    });
    Some(ThreadUse {
        active: by_work.active.max(by_time.active),
        wanted_cores: by_work.wanted_cores.max(by_time.wanted_cores),
        serial: by_work.serial.min(by_time.serial),
        imbalance: by_work.imbalance.min(by_time.imbalance),
    })
}

/// `share` is the part of the run's time in which a thread had work.
fn shape(threads: &[ThreadTime], offered: usize, share: impl Fn(&ThreadTime) -> f64) -> ThreadUse {
    let shares = |is_first| {
        Vec::from_iter(
            threads
                .iter()
                .filter(|thread| thread.is_first == is_first)
                .map(&share),
        )
    };
    let longest = |shares: &[f64]| shares.iter().copied().fold(0.0, f64::max);
    let (first, mut parallel) = (longest(&shares(true)), shares(false));
    let least_active = ACTIVE * first.max(longest(&parallel));
    // Among threads that come and go, totals do not show who worked alone.
    let is_steady = (2..=offered + 1).contains(&threads.len());
    let alone = match threads.len() > offered {
        true => first,
        // The first thread takes its share of the parallel work too.
        false => first - longest(&parallel),
    };
    let serial = if is_steady {
        alone.min(1.0 - longest(&parallel)).max(0.0)
    } else {
        0.0
    };
    // Otherwise the first thread only starts the others, and waits for them.
    if parallel.len() < offered && first - serial > ACTIVE {
        parallel.push(first - serial);
    }
    let mean = parallel.iter().sum::<f64>() / parallel.len().max(1) as f64;
    ThreadUse {
        active: threads
            .iter()
            .filter(|thread| share(thread) >= least_active)
            .count(),
        wanted_cores: threads.iter().map(&share).sum(),
        serial,
        imbalance: if is_steady {
            longest(&parallel) - mean
        } else {
            0.0
        },
    }
}

pub(super) fn findings(subject: &Subject, run: &SuiteRun) -> Vec<Finding> {
    let Some(result) = run.entry.case(&subject.case.name) else {
        return Vec::new();
    };
    let reading = reading(subject, result);
    let reading_share = reading.as_ref().map_or(0.0, |finding| finding.cost);
    let has_threads = !subject.on_gpu
        && subject.ranks == 1
        && subject.cores() > 1
        && subject.judged_s >= SHORTEST_S;
    let threads = has_threads.then(|| threads(subject, run, result, reading_share));
    reading.into_iter().chain(threads.flatten()).collect()
}

fn reading(subject: &Subject, result: &CaseResult) -> Option<Finding> {
    let (bytes, outside_s) = (
        subject.case.input_bytes,
        subject.judged_s - result.reported_s?,
    );
    // A timer that is simply wrong leaves such a gap too.
    let is_reading =
        (bytes as f64 / READ_BYTES_PER_S).max(result.usage?.reading_s) > outside_s / 2.0;
    let share = outside_s / subject.judged_s;
    let is_notable = share >= NOTABLE_READING && outside_s >= LEAST_READING_S;
    (is_notable && is_reading && bytes > 0 && subject.case.answer_file.is_none()).then(|| {
        let text = format!(
            "{} of the judged time ({}) passed outside the program's own timer, where it reads {} of input. {READING_ADVICE}",
            percent(share), time(outside_s), quantity(bytes as f64, "B")
        );
        subject.finding(Cause::ReadingDominates, share, text)
    })
}

/// Where a project has several programs, the pragmas may be another one's.
fn ignores_its_pragmas(subject: &Subject, run: &SuiteRun) -> bool {
    let is_whole =
        (run.contestant.part.as_ref()).is_some_and(|part| part.choice == ProgramChoice::default());
    let hand_in = run.contestant.hand_in.as_ref().filter(|_| is_whole);
    let has_pragma = |code: &Vec<u8>| {
        code.split(|&byte| byte == b'\n')
            .any(|line| line.trim_ascii_start().starts_with(b"#pragma omp parallel"))
    };
    hand_in.is_some_and(|own| {
        own.files
            .iter()
            .any(|(path, code)| is_compiled(path) && has_pragma(code))
    }) && subject
        .runnable
        .toolchain()
        .is_some_and(|own| own.build_tool().is_some())
        && !subject.runnable.has_openmp()
}

fn threads(
    subject: &Subject,
    run: &SuiteRun,
    result: &CaseResult,
    reading_share: f64,
) -> Option<Finding> {
    let (cores, busy) = (subject.cores(), result.usage?.busy_cores);
    let uses = Vec::from_iter(
        result
            .samples
            .iter()
            .filter_map(|sample| sample.usage?.threads),
    );
    let middle = |of: fn(&ThreadUse) -> f64| median(uses.iter().map(of));
    let is_quiet = run.free_cores.is_some() && !lacks_cores(cores, run.free_cores);
    let wanted_cores = middle(|own| own.wanted_cores).or(is_quiet.then_some(busy))?;
    let active = middle(|own| own.active as f64).map_or(0, |active| active as usize);
    let busy = format!("Only {busy:.1} of your {cores} cores were busy");
    let idle = 1.0 - 1.0 / cores as f64;
    let serial = middle(|own| own.serial).unwrap_or(0.0) - reading_share;
    let imbalance = middle(|own| own.imbalance).unwrap_or(0.0);

    let takes_turns =
        serial < NOTABLE_SERIAL && imbalance < NOTABLE_IMBALANCE && reading_share == 0.0;

    let (cause, cost, text) = if wanted_cores <= ONE_CORE && (active == 1 || takes_turns) {
        let why = match active {
            1 if ignores_its_pragmas(subject, run) => {
                "it was built without OpenMP, so its `#pragma omp` lines do nothing. Add -fopenmp where you compile and link"
            }
            1 => {
                "one thread did all the work. Divide the main loop among threads, for instance with `#pragma omp parallel for`"
            }
            _ => {
                "its threads hardly ever worked at the same time. Look for a lock around the work, or for work outside the parallel loops"
            }
        };
        let text = format!(
            "{busy}, because {why}. Up to {} of the time could be saved.{ASK_FOR_LINE}",
            percent(idle * (1.0 - reading_share))
        );
        (Cause::OneThread, idle * (1.0 - reading_share), text)
    } else if imbalance >= NOTABLE_IMBALANCE && imbalance >= serial * idle {
        (
            Cause::Imbalance,
            imbalance,
            format!("{busy}. {}", uneven_work(imbalance)),
        )
    } else if serial >= NOTABLE_SERIAL {
        let text = format!(
            "{busy}. For {} of the time, the first thread worked alone. Make that work parallel too. If it is parallel already, that thread has too large a share, or holds a lock.{ASK_FOR_LINE}",
            percent(serial)
        );
        (Cause::SerialPart, serial * idle, text)
    } else if active > 1 && 2 * active <= cores && wanted_cores > 0.7 * active as f64 {
        let text = format!(
            "{busy}, because only {} had work. Do not fix the number of threads in the program: OpenMP takes it from OMP_NUM_THREADS, and other programs from PODIUM_THREADS.",
            count(active, "thread")
        );
        (Cause::FewThreads, 1.0 - active as f64 / cores as f64, text)
    } else {
        return None;
    };
    (cost >= LEAST_COST).then(|| subject.finding(cause, cost, text))
}

pub(super) fn uneven_work(imbalance: f64) -> String {
    format!(
        "Some threads got much more work than others, and an even division would save {} of the time. \
         Hand out smaller pieces as threads become free, for instance with `schedule(dynamic)`.",
        percent(imbalance)
    )
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// On a machine so busy that each thread gets only `pace` of a core.
    fn of(work_s: &[f64], offered: usize, judged_s: f64, pace: f64) -> ThreadUse {
        let thread = |(index, &work_s): (usize, &f64)| ThreadTime {
            is_first: index == 0,
            running: Duration::from_secs_f64(work_s),
            queued: Duration::from_secs_f64(work_s / pace - work_s),
        };
        let threads = Vec::from_iter(work_s.iter().enumerate().map(thread));
        thread_use(&threads, offered, work_s.iter().sum(), judged_s / pace).unwrap()
    }

    #[test]
    fn a_thread_that_other_software_holds_back_is_no_sign_of_a_serial_part() {
        let thread = |is_first, running_ms| ThreadTime {
            is_first,
            running: Duration::from_millis(running_ms),
            queued: Duration::from_millis(1000 - running_ms),
        };
        let found = thread_use(&[thread(true, 1000), thread(false, 100)], 2, 1.1, 1.0).unwrap();
        assert_eq!(
            (found.wanted_cores, found.serial, found.imbalance),
            (2.0, 0.0, 0.0)
        );
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn the_shape_of_a_run_does_not_depend_on_the_machines_load(pace in 0.1..=1.0_f64) {
            for (work_s, offered, expected) in [
                (&[1.0, 1.0, 1.0, 1.0][..], 4, [4.0, 0.0, 0.0]),
                (&[1.0, 0.5, 0.5, 0.5], 4, [2.5, 0.5, 0.0]),
                (&[0.25, 0.5, 0.75, 1.0], 4, [2.5, 0.0, 0.375]),
                // The first thread starts the workers, and waits for them.
                (&[0.0, 1.0, 1.0], 2, [2.0, 0.0, 0.0]),
                (&[0.0, 1.0, 1.0], 4, [2.0, 0.0, 0.0]),
                (&[0.5, 0.5, 0.5], 2, [1.5, 0.5, 0.0]),
                (&[0.1, 0.4, 0.4, 0.5, 0.5], 2, [1.9, 0.0, 0.0]),
                // They take turns at a lock.
                (&[0.5, 0.5], 2, [1.0, 0.0, 0.0]),
                (&[1.0], 4, [1.0, 0.0, 0.0]),
            ] {
                let found = of(work_s, offered, 1.0, pace);
                let found = [found.wanted_cores, found.serial, found.imbalance];
                prop_assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{work_s:?}: {found:?}");
            }
        }
    }
}
