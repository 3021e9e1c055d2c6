//! Lets one task prepare a suite's cases and time its variants, while the others wait for it.
//!
//! The cases reach the others through the cache. The variants' times lie in a folder that all the
//! arrays share, until the store has them.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::json_file::{read, write};
use crate::course::suite_result::KnownLandmarks;
use crate::course::{Grader, Job, SuiteResult};
use crate::judge::{Event, Events, Fingerprint, Report};
use crate::support::content_hash::ContentHash;
use crate::support::error::Result;

#[derive(Serialize, Deserialize)]
struct Published {
    /// The cases' fingerprint.
    cases: String,
    report: Arc<Report>,
}

pub struct ClusterLandmarks {
    /// The store's, and those that tasks have published.
    pub known: Vec<KnownLandmarks>,
    published: Vec<Published>,
}

impl ClusterLandmarks {
    /// Returns when the landmarks of `jobs` are known for this hardware, whichever task timed
    /// them. After `patience`, this task stops waiting for another.
    pub fn prepare<'a>(
        folder: &Path,
        grader: &mut Grader,
        jobs: impl Iterator<Item = (&'a Job, &'a [Fingerprint])>,
        stored: &[KnownLandmarks],
        (patience, events): (Duration, Events),
    ) -> Result<Self> {
        let mut shared = Self {
            known: stored.to_vec(),
            published: Vec::new(),
        };
        let hardware = grader.hardware_id();
        let mut turn = None;
        for (job, fingerprints) in jobs.filter(|(job, _)| job.own_case.is_none()) {
            if !shared.covers(fingerprints, &hardware) {
                turn.get_or_insert_with(|| wait_for_turn(folder, patience, events));
                let files = fs::read_dir(folder).into_iter().flatten().flatten();
                files
                    .filter_map(|file| read(&file.path()).ok())
                    .for_each(|found| shared.add(found));
            }
            if shared.covers(fingerprints, &hardware) {
                continue;
            }
            grader.prepare_for(job, &shared.known)?;
            for (cases, report) in grader.prepared_landmarks() {
                if !shared.knows(&cases, &hardware) {
                    let name = ContentHash::default().with(&cases).with(&hardware).key();
                    let published = Published { cases, report };
                    // Without the file, other tasks only do the work again.
                    let _ = write(&folder.join(name), &published);
                    shared.add(published);
                }
            }
        }
        Ok(shared)
    }

    fn covers(&self, fingerprints: &[Fingerprint], hardware: &str) -> bool {
        (fingerprints.iter()).all(|own| self.knows(&own.cases, hardware))
    }

    fn knows(&self, cases: &str, hardware: &str) -> bool {
        (self.known.iter()).any(|known| known.cases == cases && known.hardware == hardware)
    }

    fn add(&mut self, published: Published) {
        let timed = published
            .report
            .entries
            .iter()
            .filter(|entry| entry.is_accepted());
        self.known.push(KnownLandmarks {
            cases: published.cases.clone(),
            hardware: published.report.machine.hardware_id(),
            variants: timed.map(|entry| entry.name.clone()).collect(),
        });
        self.published.push(published);
    }

    /// The task that timed the variants may deliver later or never, so each result carries them.
    pub fn complete(&self, result: &mut SuiteResult) {
        let fuller = self.published.iter().find(|Published { cases, report }| {
            *cases == result.fingerprint.cases
                && report.machine.hardware_id() == result.landmarks.machine.hardware_id()
                && report.entries.len() > result.landmarks.entries.len()
        });
        if let Some(fuller) = fuller {
            result.landmarks = fuller.report.clone();
        }
    }
}

/// The turn lasts until the file is closed. `None` on a file system without locks.
fn wait_for_turn(folder: &Path, patience: Duration, events: Events) -> Option<File> {
    fs::create_dir_all(folder).ok()?;
    let lock = File::options()
        .append(true)
        .create(true)
        .open(folder.join("lock"))
        .ok()?;
    let is_taken = || matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
    let start = Instant::now();
    if is_taken() {
        events(Event::Stage(
            "waiting for the task that prepares the cases".to_owned(),
        ));
        while is_taken() && start.elapsed() < patience {
            thread::sleep(Duration::from_millis(250));
        }
    }
    // A change to the folder makes NFS list it anew.
    let _ = tempfile::NamedTempFile::new_in(folder);
    Some(lock)
}
