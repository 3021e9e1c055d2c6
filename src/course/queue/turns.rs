//! Whose submission is judged next.
//!
//! The two queues alternate. Within one, everybody gets a turn before anybody gets a second, and
//! whoever has gone longest without one is first.

use std::collections::HashMap;

use crate::course::store::{Owner, Waiting};
use crate::course::{Queue, Store};
use crate::support::error::Result;

/// The submissions that wait, the next one first.
pub fn waiting_line(store: &Store, owner: Owner) -> Result<Vec<i64>> {
    let waiting = store.waiting_jobs(owner)?;
    Ok(match owner {
        Owner::Server => order(waiting, store.latest_turn()?),
        Owner::Grade(_) => waiting.iter().map(|job| job.id).collect(),
    })
}

/// The order in which `waiting` will be judged if nothing else arrives. `latest` had the last turn.
fn order(mut waiting: Vec<Waiting>, latest: Queue) -> Vec<i64> {
    waiting.sort_by_key(|job| (job.rejudged, job.id));
    let mut rounds = HashMap::new();
    waiting.sort_by_cached_key(|job| {
        let next = rounds.len();
        let (arrival, round) = rounds
            .entry((job.student, job.queue as u8))
            .or_insert((next, 0));
        *round += 1;
        (*round, job.last_turn, *arrival)
    });
    let mut places = HashMap::new();
    waiting.sort_by_cached_key(|job| {
        let place = places.entry(job.queue as u8).or_insert(0);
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
        assert_eq!(order(waiting.clone(), Queue::Ranked), [1, 4, 5, 2, 3]);
        waiting[3].last_turn = 1;
        waiting[0].rejudged = true;
        assert_eq!(order(waiting, Queue::Ranked), [2, 5, 4, 3, 1]);
    }

    #[test]
    fn the_queues_alternate() {
        use Queue::{Practice, Ranked};
        let waiting = jobs([(1, Practice), (2, Practice), (3, Practice), (4, Ranked)]);
        assert_eq!(order(waiting, Practice), [4, 1, 2, 3]);
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn the_positions_shown_come_true(owners in prop::collection::vec((0..5_i64, any::<bool>()), 0..30)) {
            let queue = |ranked| if ranked { Queue::Ranked } else { Queue::Practice };
            let mut waiting = jobs(owners.into_iter().map(|(student, ranked)| (student, queue(ranked))));
            let mut latest = Queue::Ranked;
            for (turn, promised) in (1..).zip(order(waiting.clone(), latest)) {
                prop_assert_eq!(order(waiting.clone(), latest)[0], promised);
                let served = waiting.extract_if(.., |job| job.id == promised).next().unwrap();
                latest = served.queue;
                for job in &mut waiting {
                    if (job.student, job.queue) == (served.student, served.queue) {
                        job.last_turn = turn;
                    }
                }
            }
        }
    }
}
