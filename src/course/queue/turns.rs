//! Whose submission is judged next.
//!
//! The two queues alternate. Within one, the student who has used the judge for the least time in
//! the last hour is first. Among equals, it is whoever has gone longest without a turn.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::course::store::{Owner, Usage, Waiting};
use crate::course::{Queue, Store};
use crate::support::error::Result;

/// Time that was used longer ago is forgotten.
const MEMORY: Duration = Duration::from_secs(3600);

/// By student and queue.
type Usages = HashMap<(i64, Queue), Usage>;

/// The submissions that wait, the next one first.
pub fn waiting_line(store: &Store, owner: Owner) -> Result<Vec<i64>> {
    let waiting = store.waiting_jobs(owner)?;
    Ok(match owner {
        Owner::Server if !waiting.is_empty() => {
            let used = store.judging_times(Timestamp::now() - MEMORY)?;
            order(waiting, &used, store.latest_turn()?)
        }
        _ => waiting.iter().map(|job| job.id).collect(),
    })
}

/// Those of `waiting_line` that may start now. A running job cannot be interrupted, so one student
/// gets at most half of the `slots`.
pub fn may_start(store: &Store, owner: Owner, slots: usize) -> Result<Vec<i64>> {
    let mut line = waiting_line(store, owner)?;
    if owner == Owner::Server && slots > 1 && !line.is_empty() {
        let mut running = HashMap::new();
        for ((student, _), usage) in store.judging_times(Timestamp::now())? {
            *running.entry(student).or_insert(0) += usage.running as usize;
        }
        let has_share = |job: &Waiting| running.get(&job.student) >= Some(&(slots / 2));
        let held_back = store.waiting_jobs(owner)?.into_iter().filter(has_share);
        let held_back = HashSet::<i64>::from_iter(held_back.map(|job| job.id));
        line.retain(|id| !held_back.contains(id));
    }
    Ok(line)
}

/// The order in which `waiting` will be judged if nothing else arrives. `latest` had the last turn.
fn order(mut waiting: Vec<Waiting>, used: &Usages, latest: Queue) -> Vec<i64> {
    let mean =
        |milliseconds: i64, jobs: i64| milliseconds.checked_div(jobs).map(|each| each.max(1));
    let total = |of: fn(&Usage) -> i64| used.values().map(of).sum();
    let usual = mean(total(|own| own.milliseconds), total(|own| own.finished)).unwrap_or(1);
    waiting.sort_by_key(|job| (job.rejudged, job.id));
    let mut ahead = HashMap::new();
    waiting.sort_by_cached_key(|job| {
        let own = used
            .get(&(job.student, job.queue))
            .copied()
            .unwrap_or_default();
        let next = ahead.len();
        let (arrival, count) = ahead
            .entry((job.student, job.queue))
            .or_insert((next, own.running));
        // A student's unfinished jobs are expected to take as long as their earlier ones.
        let expected = *count * mean(own.milliseconds, own.finished).unwrap_or(usual);
        *count += 1;
        (own.milliseconds + expected, *count, job.last_turn, *arrival)
    });
    let mut places = HashMap::new();
    waiting.sort_by_cached_key(|job| {
        let place = places.entry(job.queue).or_insert(0);
        *place += 1;
        (*place, job.queue == latest)
    });
    waiting.into_iter().map(|job| job.id).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn jobs(owners: impl IntoIterator<Item = (i64, Queue)>) -> Vec<Waiting> {
        let job = |(id, (student, queue))| Waiting {
            id,
            student,
            queue,
            rejudged: false,
            last_turn: 0,
        };
        (1..).zip(owners).map(job).collect()
    }

    #[test]
    fn a_flood_from_one_student_delays_another_by_one_turn() {
        let mut waiting = jobs([7, 7, 7, 8, 9].map(|student| (student, Queue::Ranked)));
        assert_eq!(
            order(waiting.clone(), &Usages::new(), Queue::Ranked),
            [1, 4, 5, 2, 3]
        );
        waiting[3].last_turn = 1;
        waiting[0].rejudged = true;
        assert_eq!(
            order(waiting, &Usages::new(), Queue::Ranked),
            [2, 5, 4, 3, 1]
        );
    }

    #[test]
    fn a_student_whose_programs_are_slow_gets_fewer_turns() {
        let waiting = jobs([7, 7, 8, 8, 8, 8, 9].map(|student| (student, Queue::Ranked)));
        let once = |milliseconds| Usage {
            milliseconds,
            finished: 1,
            running: 0,
        };
        let used = [
            ((7, Queue::Ranked), once(35_000)),
            ((8, Queue::Ranked), once(10_000)),
        ];
        assert_eq!(
            order(waiting, &used.into(), Queue::Ranked),
            [7, 3, 4, 5, 1, 6, 2]
        );
    }

    #[test]
    fn the_queues_alternate() {
        use Queue::{Practice, Ranked};
        let waiting = jobs([(1, Practice), (2, Practice), (3, Practice), (4, Ranked)]);
        assert_eq!(order(waiting, &Usages::new(), Practice), [4, 1, 2, 3]);
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn the_positions_shown_come_true(owners in prop::collection::vec((0..5_i64, any::<bool>()), 0..30)) {
            let queue = |ranked| if ranked { Queue::Ranked } else { Queue::Practice };
            let mut waiting = jobs(owners.into_iter().map(|(student, ranked)| (student, queue(ranked))));
            let (mut latest, mut used) = (Queue::Ranked, Usages::new());
            for (turn, promised) in (1..).zip(order(waiting.clone(), &used, latest)) {
                prop_assert_eq!(order(waiting.clone(), &used, latest)[0], promised);
                let served = waiting.extract_if(.., |job| job.id == promised).next().unwrap();
                latest = served.queue;
                let own = used.entry((served.student, served.queue)).or_default();
                (own.milliseconds, own.finished) = (own.milliseconds + 5000, own.finished + 1);
                for job in &mut waiting {
                    if (job.student, job.queue) == (served.student, served.queue) {
                        job.last_turn = turn;
                    }
                }
            }
        }
    }
}
