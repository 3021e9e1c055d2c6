//! How threads and ranks divide their time, and what keeps them from working together.

use std::collections::BTreeSet;

use super::code::{Code, at, directive};
use super::results::{Cause, Finding, Place, Worker};
use super::samples::{self, Activity, Profile, Sample};
use super::timed::{NOTABLE_IMBALANCE, NOTABLE_SERIAL, uneven_work};
use super::traced_run::{Subject, largest, totals};
use crate::judge::runnable::Workers;
use crate::judge::shared_cores;
use crate::support::error::{Error, Result};
use crate::support::units::{count, factor, percent};

const MOST_LISTED: usize = 64;
const NOTABLE_LOCKING: f64 = 0.15;
const NOTABLE_WAITING: f64 = 0.25;
/// Work is inflated if it grows by the first factor, and by the second beyond a plain loop's.
const NOTABLE_INFLATION: f64 = 1.5;
const BEYOND_THE_MACHINE: f64 = 1.3;
/// A program with more work than this is not run on a single worker.
const LONGEST_ALONE_S: f64 = 20.0;
const CONFIRMATIONS: usize = 2;

pub fn table(profile: &Profile) -> Vec<Worker> {
    let worker = |&(rank, thread): &(usize, usize)| {
        let own = profile
            .samples
            .iter()
            .filter(|sample| (sample.rank, sample.thread) == (rank, thread));
        let (computing, waiting): (Vec<_>, Vec<_>) = own.partition(|sample| sample.is_computing());
        let mut waiting_s = totals(
            waiting
                .iter()
                .map(|sample| (sample.activity.name().to_owned(), sample.span_s)),
        );
        waiting_s.truncate(MOST_LISTED);
        Worker {
            rank,
            thread,
            computing_s: computing
                .iter()
                .fold(0.0, |sum, sample| sum + sample.span_s),
            waiting_s,
        }
    };
    let all = BTreeSet::from_iter(
        profile
            .samples
            .iter()
            .map(|sample| (sample.rank, sample.thread)),
    );
    all.iter().take(MOST_LISTED).map(worker).collect()
}

pub fn findings(subject: &Subject, profile: &Profile, code: &Code) -> Result<Vec<Finding>> {
    let is_working = |sample: &&Sample| !matches!(sample.activity, Activity::Asleep);
    let workers = profile
        .samples
        .iter()
        .filter(is_working)
        .map(|sample| (sample.rank, sample.thread));
    // A program may start its threads anew for each step, or more of them than it was offered.
    let working = profile.samples.iter().filter(is_working);
    let at_once = working.map(|sample| sample.span_s).sum::<f64>() / profile.time_s;
    let most = (subject.ranks * subject.threads).max(at_once.round() as usize);
    let workers = BTreeSet::from_iter(workers).len().min(most);
    if workers < 2 {
        return Ok(Vec::new());
    }
    let team = Team {
        subject,
        profile,
        code,
        workers,
    };
    let mut found = Vec::from_iter(
        [team.lock_contention(), team.mpi_waiting()]
            .into_iter()
            .flatten(),
    );
    // Threads that wait for a lock take turns unevenly, and ranks that wait have been dealt with.
    if found.is_empty() && subject.ranks == 1 {
        let (serial, parallel) = team.serial_and_parallel();
        let (serial_share, thread_shares) = team.critical_path(&serial, &parallel);
        found.extend(team.serial_part(&serial, serial_share));
        found.extend(team.imbalance(&parallel, &thread_shares));
    }
    if found.is_empty() {
        found.extend(team.barrier_waiting());
    }
    found.extend(team.work_inflation()?);
    Ok(found)
}

struct Team<'a> {
    subject: &'a Subject<'a>,
    profile: &'a Profile,
    code: &'a Code,
    workers: usize,
}

/// The innermost line on which `samples` spend most time.
fn busiest_place<'a>(samples: impl IntoIterator<Item = &'a Sample>) -> Option<&'a Place> {
    let placed = samples
        .into_iter()
        .filter_map(|sample| Some((sample.places.first()?, sample.span_s)));
    largest(placed).map(|(place, _)| place)
}

impl Team<'_> {
    fn doing(&self, is_wanted: impl Fn(&Activity) -> bool) -> Vec<&Sample> {
        Vec::from_iter(
            self.profile
                .samples
                .iter()
                .filter(|sample| is_wanted(&sample.activity)),
        )
    }

    /// The part of all workers' time that `waiting` takes, and the least that is surely the
    /// program's own doing. While other software keeps one worker from its core, all may wait for it.
    fn share_of(&self, waiting: &[&Sample]) -> (f64, f64) {
        let kept_off_s = self.profile.kept_off_s();
        let waiting_s: f64 = waiting.iter().map(|sample| sample.span_s).sum();
        let all_s = self.workers as f64 * self.profile.time_s;
        let share = (waiting_s / all_s).min(1.0);
        // Workers lose their cores while they wait, too, and then delay the next step.
        let lost = kept_off_s / (kept_off_s + self.profile.computing_s());
        (
            share,
            share * (1.0 - lost) - (self.workers - 1).min(3) as f64 * kept_off_s / all_s,
        )
    }

    fn lock_contention(&self) -> Option<Finding> {
        let locked = self.doing(|activity| matches!(activity, Activity::Lock(_)));
        let (share, _) = self.share_of(&locked);
        let (kind, _) = largest(
            locked
                .iter()
                .map(|sample| (sample.activity.name(), sample.span_s)),
        )?;
        // Waking the next thread takes time too, but the line to change is the one that takes the lock.
        let releases = |place: &Place| {
            ["unlock", "unset"]
                .iter()
                .any(|word| self.code.quote(place).contains(word))
        };
        let taking = locked
            .iter()
            .filter(|sample| !sample.places.first().is_some_and(releases));
        let place = busiest_place(taking.copied())
            .or(busiest_place(locked))
            .cloned();
        let text = format!(
            "Only {:.1} of your {} threads were computing at a time. {} of their time went to waiting{} (`{kind}`). \
             Let each thread collect a result of its own, and combine them once at the end, as OpenMP's `reduction` does.",
            self.profile
                .computing()
                .map(|sample| sample.span_s)
                .sum::<f64>()
                / self.profile.time_s,
            self.workers,
            percent(share),
            at(place.as_ref())
        );
        (share >= NOTABLE_LOCKING).then(|| {
            self.subject
                .finding(Cause::LockContention, share, text)
                .at(place.as_ref())
        })
    }

    fn mpi_waiting(&self) -> Option<Finding> {
        let work = totals(
            self.profile
                .computing()
                .map(|sample| (sample.rank, sample.cpu_s)),
        );
        let &(busiest, most_s) = work.first()?;
        let mean_s = self.profile.computing_s() / self.subject.ranks as f64;
        // Unlike waiting, processor time shows uneven work on a busy machine too.
        let is_uneven = 1.0 - mean_s / most_s >= NOTABLE_WAITING;
        // Ending MPI takes its time in any program, but ranks that finish early wait there too.
        let waiting = self.doing(|activity| matches!(activity, Activity::Mpi(call) if is_uneven || call != "MPI_Finalize"));
        let calls = waiting.iter().map(|sample| {
            (
                (sample.activity.name(), sample.places.first()),
                sample.span_s,
            )
        });
        let ((call, place), _) = largest(calls)?;
        // Only one thread of a rank calls MPI, but the others wait meanwhile.
        let ranks = Team {
            workers: self.subject.ranks,
            ..*self
        };
        let (share, sure_share) = ranks.share_of(&waiting);
        let advice = match is_uneven {
            true => format!("Rank {busiest} computed {} as long as the average rank, so the others wait for it. Divide the work evenly.", factor(most_s / mean_s)),
            false => "Send fewer and larger messages, use one collective call for many single ones, and compute while messages travel.".to_owned(),
        };
        let text = format!(
            "The ranks spent {} of their time in MPI calls, and most of that in {call}{}. {advice}",
            percent(share),
            at(place)
        );
        let is_notable = sure_share >= NOTABLE_WAITING || (is_uneven && share >= NOTABLE_WAITING);
        is_notable.then(|| {
            self.subject
                .finding(Cause::MpiWaiting, share, text)
                .at(place)
        })
    }

    /// The work in code that only the first thread runs, while no other computes, and the rest.
    fn serial_and_parallel(&self) -> (Vec<&Sample>, Vec<&Sample>) {
        let others = || self.profile.computing().filter(|sample| sample.thread > 0);
        let shared = BTreeSet::from_iter(others().map(|sample| &sample.places[..]));
        let step = |time_s: f64| (time_s / self.profile.period_s) as u64;
        let busy_steps = BTreeSet::from_iter(others().map(|sample| step(sample.time_s)));
        self.profile.computing().partition(|sample| {
            // The first thread's stack goes on into the caller of the parallel code.
            let is_shared =
                (1..=sample.places.len()).any(|depth| shared.contains(&sample.places[..depth]));
            sample.thread == 0 && !is_shared && !busy_steps.contains(&step(sample.time_s))
        })
    }

    /// How long the run would take with a core for each thread: its serial part, and each thread's work.
    fn critical_path(&self, serial: &[&Sample], parallel: &[&Sample]) -> (f64, Vec<f64>) {
        let threads = totals(parallel.iter().map(|sample| (sample.thread, sample.cpu_s)));
        let kept_off_s = self.profile.kept_off_s();
        let pace = self.profile.computing_s() / (self.profile.computing_s() + kept_off_s);
        let serial_s: f64 = serial.iter().map(|sample| sample.cpu_s).sum();
        let time_s = (self.profile.time_s * pace)
            .max(serial_s + threads.first().map_or(0.0, |busiest| busiest.1));
        (
            serial_s / time_s,
            threads.iter().map(|(_, cpu_s)| cpu_s / time_s).collect(),
        )
    }

    fn serial_part(&self, serial: &[&Sample], share: f64) -> Option<Finding> {
        // A function that the threads call too is not the cause, but the line that calls it is.
        let others = self.profile.computing().filter(|sample| sample.thread > 0);
        let shared = BTreeSet::from_iter(others.flat_map(|sample| &sample.places));
        let own = serial.iter().filter_map(|sample| {
            Some((
                sample.places.iter().find(|place| !shared.contains(place))?,
                sample.span_s,
            ))
        });
        let place = largest(own).map(|(place, _)| place);
        let text = format!(
            "For {} of the time, the first thread worked alone, mostly{}. However many cores you add, that part stays. Make it parallel too.",
            percent(share),
            at(Some(place?))
        );
        let cost = share * (1.0 - 1.0 / self.workers as f64);
        (share >= NOTABLE_SERIAL).then(|| {
            self.subject
                .finding(Cause::SerialPart, cost, text)
                .at(place)
        })
    }

    /// `threads` has each thread's part of the critical path, the largest first.
    fn imbalance(&self, parallel: &[&Sample], threads: &[f64]) -> Option<Finding> {
        let mean = threads.iter().sum::<f64>() / self.workers as f64;
        let imbalance = threads.first()? - mean;
        // Threads that take work as they become free do unequal work on a busy machine, but in equal time.
        let spans = totals(parallel.iter().map(|sample| (sample.thread, sample.span_s)));
        let mean_s = spans.iter().map(|(_, span_s)| span_s).sum::<f64>() / self.workers as f64;
        let imbalance = imbalance.min((spans.first()?.1 - mean_s) / self.profile.time_s);
        let place = self.parallel_loop();
        let text = format!(
            "In the parallel code{}, the busiest thread computed {} as long as the average one. {}",
            at(place.as_ref()),
            factor(threads[0] / mean),
            uneven_work(imbalance)
        );
        (imbalance >= NOTABLE_IMBALANCE).then(|| {
            self.subject
                .finding(Cause::Imbalance, imbalance, text)
                .at(place.as_ref())
        })
    }

    /// The OpenMP loop that takes most time, or else the outermost line of the threads' work.
    fn parallel_loop(&self) -> Option<Place> {
        let others = self.profile.computing().filter(|sample| sample.thread > 0);
        let (place, _) =
            largest(others.filter_map(|sample| Some((sample.places.last()?, sample.span_s))))?;
        let above = &self.code.lines_of(&place.file)[..place.line];
        let is_loop = |text: &String| {
            directive(text).is_some_and(|words| {
                ["parallel", "for", "do"]
                    .iter()
                    .any(|word| words.starts_with(word))
            })
        };
        let line = above
            .iter()
            .rposition(is_loop)
            .map_or(place.line, |index| index + 1);
        Some(Place {
            line,
            ..place.clone()
        })
    }

    fn barrier_waiting(&self) -> Option<Finding> {
        // Under MPI, or beside a serial part, threads wait for the first one, which has other causes.
        let waiting = self.doing(|activity| *activity == Activity::Barrier);
        let waiting = Vec::from_iter(waiting.into_iter().filter(|sample| sample.thread == 0));
        let first = Team {
            workers: self.subject.ranks,
            ..*self
        };
        let (share, _) = first.share_of(&waiting);
        let (_, sure_share) = self.share_of(&waiting);
        let place = busiest_place(waiting).cloned();
        let text = format!(
            "The first thread spent {} of its time on starting the other threads and waiting for them, mostly{}. The pieces of work \
             between two barriers are too small or uneven. Make an outer loop parallel, or keep one parallel region around many steps.",
            percent(share),
            at(Some(place.as_ref()?))
        );
        let is_notable = sure_share * self.workers as f64 >= NOTABLE_WAITING * first.workers as f64;
        is_notable.then(|| {
            self.subject
                .finding(Cause::BarrierWaiting, share, text)
                .at(place.as_ref())
        })
    }

    /// Compares the work with that on a single worker.
    fn work_inflation(&self) -> Result<Option<Finding>> {
        if self.profile.computing_s() > LONGEST_ALONE_S {
            return Ok(None);
        }
        let slower = Subject {
            judged_s: self.subject.judged_s * self.workers as f64 / 2.0,
            ..*self.subject
        };
        let work_with =
            |subject, workers| Ok::<_, Error>(samples::take(subject, workers, self.code)?.ok());
        let Some(alone) = work_with(&slower, Workers::Forced(1))? else {
            return Ok(None);
        };
        let (mut alone_s, mut together_s) = (alone.computing_s(), self.profile.computing_s());
        // The machine's pace can change between two runs, so the least ratio of several counts.
        for _ in 0..CONFIRMATIONS {
            if together_s >= NOTABLE_INFLATION * alone_s {
                together_s = work_with(self.subject, self.subject.workers)?
                    .map_or(0.0, |again| together_s.min(again.computing_s()));
                alone_s = work_with(&slower, Workers::Forced(1))?
                    .map_or(f64::MAX, |again| alone_s.max(again.computing_s()));
            }
        }
        let inflation = together_s / alone_s;
        // Hardware threads of one core slow each other down, whatever the program does.
        if !inflation.is_finite()
            || inflation < NOTABLE_INFLATION
            || inflation < BEYOND_THE_MACHINE * shared_cores::slowdown(self.subject.cores())
        {
            return Ok(None);
        }
        let lines =
            [(self.profile, 1.0), (&alone, -1.0)]
                .into_iter()
                .flat_map(|(profile, sign)| {
                    profile.computing().filter_map(move |sample| {
                        Some((sample.places.first()?, sign * sample.cpu_s))
                    })
                });
        let place = largest(lines).map(|(place, _)| place);
        let (worker, advice) = match self.subject.ranks {
            1 => (
                "thread",
                "Threads that write to the same cache line slow each other down (false sharing, or an atomic update), so let each work on local variables. Otherwise they may wait for memory, or repeat each other's work.",
            ),
            _ => (
                "rank",
                "The ranks may repeat each other's work, or wait for memory.",
            ),
        };
        let text = format!(
            "On {} the same work took {} as much processor time as on one, and most of the extra time was{}. {advice}",
            count(self.workers, worker),
            factor(inflation),
            place.map_or(" in libraries".to_owned(), |place| at(Some(place)))
        );
        let computing: f64 = self.profile.computing().map(|sample| sample.span_s).sum();
        let cost = (1.0 - 1.0 / inflation)
            * (computing / (self.workers as f64 * self.profile.time_s)).min(1.0);
        Ok(Some(
            self.subject
                .finding(Cause::WorkInflation, cost, text)
                .at(place),
        ))
    }
}
