//! The folder through which one job array gets its work and hands back its results.
//!
//! ```text
//! manifest.json   what each task is to run; written last
//! ID.source       a submission's files
//! ID.result       its results, renamed into place by the task; ID.done once they are stored
//! task-N.log      what a task printed
//! ```

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::json_file::{read, write};
use super::landmarks::ClusterLandmarks;
use crate::config::Config;
use crate::course::suite_result::KnownLandmarks;
use crate::course::{Grader, Job, SuiteResult};
use crate::judge::{Events, Fingerprint};
use crate::programs::Source;
use crate::runner::{Allocation, Isolation};
use crate::support::error::{Context, Error, Result};

const MANIFEST: &str = "manifest.json";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub config: PathBuf,
    pub sandbox: Isolation,
    pub known_landmarks: Vec<KnownLandmarks>,
    pub tasks: Vec<Vec<Ticket>>,
    /// Where the array was sent, if not to the local cluster.
    #[serde(default)]
    pub clusters: Option<String>,
    /// For each task, if it has more than one.
    #[serde(default)]
    pub nodes: Option<usize>,
    /// The folder through which tasks share their landmarks.
    #[serde(default)]
    pub shared_landmarks: Option<PathBuf>,
}

/// A job, with its fingerprint on each suite at the time when it was sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub job: Job,
    pub fingerprints: Vec<Fingerprint>,
}

pub struct Batch {
    pub folder: PathBuf,
    pub manifest: Manifest,
}

/// A `Source`, with names that JSON can hold whatever their bytes.
type Parcel = (String, Vec<(OsString, Vec<u8>)>);

impl Batch {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            manifest: read(&folder.join(MANIFEST))?,
            folder: folder.to_owned(),
        })
    }

    pub fn write(&self, source_of: impl Fn(&Job) -> Result<Source>) -> Result<()> {
        for Ticket { job, .. } in self.manifest.tasks.iter().flatten() {
            let Source { name, files } = source_of(job)?;
            let files = files.into_iter().map(|(path, bytes)| (path.into(), bytes));
            let parcel: Parcel = (name, files.collect());
            write(&self.file(job, "source"), &parcel)?;
        }
        write(&self.folder.join(MANIFEST), &self.manifest)
    }

    /// Also the name of its job array.
    pub fn name(&self) -> &str {
        let name = self.folder.file_name().and_then(|name| name.to_str());
        name.unwrap_or_default()
    }

    fn file(&self, job: &Job, kind: &str) -> PathBuf {
        self.folder.join(format!("{}.{kind}", job.submission))
    }

    pub fn result(&self, job: &Job) -> Option<Vec<SuiteResult>> {
        read(&self.file(job, "result")).ok()
    }

    pub fn mark_done(&self, job: &Job) -> Result<()> {
        fs::rename(self.file(job, "result"), self.file(job, "done")).cannot("file a result")
    }

    pub fn is_done(&self, job: &Job) -> bool {
        self.file(job, "done").exists()
    }

    pub fn last_line(&self, task: usize) -> String {
        let log = fs::read(self.folder.join(format!("task-{task}.log"))).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let last = log.lines().rfind(|line| !line.trim().is_empty());
        let silence = "it left no log; can the nodes reach podium and the course folder?";
        last.unwrap_or(silence).to_owned()
    }

    /// Whether the task's log shows that podium failed there, or that Slurm stopped the task.
    pub fn has_failed(&self, task: usize) -> bool {
        let last = self.last_line(task);
        last.starts_with("error:") || last.contains("error: *** JOB")
    }

    /// A change to the folder makes NFS forget which of its files were missing.
    pub fn refresh(&self) {
        let _ = tempfile::NamedTempFile::new_in(&self.folder);
    }

    /// What a node does. A task that Slurm starts again skips what it has finished.
    pub fn run_task(&self, task: usize, events: Events) -> Result<()> {
        let tickets = self.manifest.tasks.get(task);
        let tickets =
            tickets.ok_or_else(|| Error::input(format_args!("there is no task {task}")))?;
        let is_due =
            |Ticket { job, .. }: &&Ticket| self.result(job).is_none() && !self.is_done(job);
        let (tickets, mut work) = (Vec::from_iter(tickets.iter().filter(is_due)), Vec::new());
        for Ticket { job, .. } in &tickets {
            let (name, files): Parcel = read(&self.file(job, "source"))?;
            let files = files.into_iter().map(|(path, bytes)| (path.into(), bytes));
            let files = files.collect();
            work.push((job.clone(), Source { name, files }));
        }
        let config = Config::load(Some(&self.manifest.config))?;
        let relay = |_, event| events(event);
        let mut grader = Grader::new(&config, self.manifest.sandbox, Some(&self.folder), &relay)?;
        let folder = self.manifest.shared_landmarks.clone();
        let patience = Duration::from_mins(config.slurm.minutes_per_submission.get().into());
        let landmarks = ClusterLandmarks::prepare(
            &folder.unwrap_or_else(|| self.folder.join("landmarks")),
            &mut grader,
            (tickets.iter()).map(|ticket| (&ticket.job, &ticket.fingerprints[..])),
            &self.manifest.known_landmarks,
            (patience, events),
        )?;
        grader.run(&work, &landmarks.known, &mut |job, mut results| {
            results
                .iter_mut()
                .for_each(|result| landmarks.complete(result));
            write(&self.file(job, "result"), &results)?;
            // The other submissions go to a new task, whose nodes work.
            Allocation::loss().map_or(Ok(()), |cause| Err(Error::failure(cause)))
        })
    }
}
