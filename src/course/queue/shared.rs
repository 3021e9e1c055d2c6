//! What the workers of one process share. There is one worker in each slot.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use crate::course::ready_suite::SharedLandmarks;
use crate::support::mutex::lock;

#[derive(Default)]
pub struct Shared {
    /// The slot that works on each submission. Any other running job was cut off.
    pub(super) claims: Mutex<BTreeMap<i64, usize>>,
    pub(super) landmarks: SharedLandmarks,
    /// The slots that have prepared their suites.
    pub(super) ready: Mutex<BTreeSet<usize>>,
    /// One worker has met an error that ends the command.
    pub(super) has_failed: AtomicBool,
}

/// Wakes the workers when there may be a new job.
#[derive(Default)]
pub struct Notifier {
    count: Mutex<u64>,
    changed: Condvar,
}

impl Notifier {
    pub fn notify(&self) {
        *lock(&self.count) += 1;
        self.changed.notify_all();
    }

    /// Returns at once if there was a notification after the one that the caller has `seen`.
    pub(super) fn wait(&self, seen: &mut u64, longest: Duration) {
        let waited = self
            .changed
            .wait_timeout_while(lock(&self.count), longest, |count| count == seen);
        *seen = waited.map_or(*seen, |(count, _)| *count);
    }
}
