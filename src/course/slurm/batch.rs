//! The folder through which one job array gets its work and hands back its results.
//!
//! ```text
//! manifest.json   what each task is to run; written last
//! ID.source       a submission's files
//! ID.result       its outcomes, renamed into place by the task; ID.done once they are stored
//! task-N.log      what a task printed
//! ```

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::course::{Grader, Order, SuiteResult};
use crate::judge::{Event, Judge, SandboxPolicy};
use crate::programs::Source;
use crate::runner::Isolation;
use crate::support::error::{Context, Error, Result};
use crate::support::files;

const MANIFEST: &str = "manifest.json";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub config: PathBuf,
    pub sandbox: Isolation,
    pub known_landmarks: Vec<(String, String)>,
    pub tasks: Vec<Vec<Ticket>>,
}

/// An order, and a fingerprint of the settings under which it was given.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub order: Order,
    pub settings: String,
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

    pub fn write(&self, source_of: impl Fn(&Order) -> Result<Source>) -> Result<()> {
        for Ticket { order, .. } in self.manifest.tasks.iter().flatten() {
            let Source { name, files } = source_of(order)?;
            let files = files.into_iter().map(|(path, bytes)| (path.into(), bytes));
            let parcel: Parcel = (name, files.collect());
            write(&self.file(order, "source"), &parcel)?;
        }
        write(&self.folder.join(MANIFEST), &self.manifest)
    }

    /// Also the name of its job array.
    pub fn name(&self) -> &str {
        let name = self.folder.file_name().and_then(|name| name.to_str());
        name.unwrap_or_default()
    }

    fn file(&self, order: &Order, kind: &str) -> PathBuf {
        self.folder.join(format!("{}.{kind}", order.submission))
    }

    pub fn result(&self, order: &Order) -> Option<Vec<SuiteResult>> {
        read(&self.file(order, "result")).ok()
    }

    pub fn mark_done(&self, order: &Order) -> Result<()> {
        fs::rename(self.file(order, "result"), self.file(order, "done")).cannot("file a result")
    }

    pub fn is_done(&self, order: &Order) -> bool {
        self.file(order, "done").exists()
    }

    pub fn last_words(&self, task: usize) -> String {
        let log = fs::read(self.folder.join(format!("task-{task}.log"))).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let last = log.lines().rfind(|line| !line.trim().is_empty());
        let silence = "it left no log; can the nodes reach podium and the course folder?";
        last.unwrap_or(silence).to_owned()
    }

    /// What a node does. A task that Slurm starts again skips what it has finished.
    pub fn run_task(&self, task: usize, events: &(dyn Fn(Event) + Sync)) -> Result<()> {
        let tickets = self.manifest.tasks.get(task);
        let tickets =
            tickets.ok_or_else(|| Error::input(format_args!("there is no task {task}")))?;
        let mut work = Vec::new();
        for Ticket { order, .. } in tickets {
            if self.result(order).is_none() && !self.is_done(order) {
                let (name, files): Parcel = read(&self.file(order, "source"))?;
                let files = files.into_iter().map(|(path, bytes)| (path.into(), bytes));
                let files = files.collect();
                work.push((order.clone(), Source { name, files }));
            }
        }
        let config = Config::load(Some(&self.manifest.config))?;
        let mut judge = Judge::new(
            &config,
            SandboxPolicy::Exactly(self.manifest.sandbox),
            events,
        )?;
        judge.keep_private(&self.folder);
        judge.keep_private(&config.resolve(&config.course.store));
        let mut grader = Grader::new(&judge);
        grader.known_landmarks = self.manifest.known_landmarks.clone();
        grader.run(&work, &mut |order, outcomes| {
            write(&self.file(order, "result"), &outcomes)
        })
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let file = File::open(path).map_err(|cause| Error::unreadable(path, &cause))?;
    serde_json::from_reader(BufReader::new(file)).map_err(|cause| Error::in_file(path, cause))
}

fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    files::write(path, |file| Ok(serde_json::to_writer(file, value)?))
}
