//! The head's connection to another node: an srun, and threads that read and write its streams.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::copies;
use super::messages::{self, ToHead, ToNode};
use crate::runner::allocation::{Allocation, NODE_FLAG, own_path, srun};
use crate::support::error::{Context, Error, Result};

/// Slurm may take this long to start podium on a node.
const LONGEST_START: Duration = Duration::from_secs(60);
/// After its first word, a node that is silent for this long is lost.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
/// srun gets this long to end by itself.
const LONGEST_END: Duration = Duration::from_secs(5);

enum Parcel {
    Message(ToNode),
    Files(Vec<PathBuf>),
}

pub struct Link {
    pub name: String,
    srun: Child,
    /// What srun, and podium on the node, printed on standard error.
    log: File,
    outbox: Option<Sender<Parcel>>,
    opened_at: Instant,
    heard_at: Option<Instant>,
    pub longest_silence: Duration,
    is_lost: bool,
}

impl Link {
    /// `deliver` gets each of the node's messages, and then `None`.
    pub fn open(
        name: &str,
        interface: Option<&str>,
        deliver: impl Fn(Option<ToHead>) + Clone + Send + 'static,
    ) -> Result<Self> {
        let (podium, log) = (own_path()?, tempfile::tempfile().cannot("create a file")?);
        // When podium dies, srun's input ends, and the node cleans up. A signal would prevent that.
        let mut srun = srun()
            .arg(format!("--nodelist={name}"))
            .arg(format!("--immediate={}", LONGEST_START.as_secs()))
            .arg(podium)
            .arg(NODE_FLAG)
            .args(interface)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log.try_clone().cannot("create a file")?)
            .spawn()
            .cannot("run Slurm's srun")?;
        let (streams, (outbox, parcels)) =
            (srun.stdin.take().zip(srun.stdout.take()), mpsc::channel());
        let link = Self {
            name: name.to_owned(),
            srun,
            log,
            outbox: Some(outbox),
            opened_at: Instant::now(),
            heard_at: None,
            longest_silence: Duration::ZERO,
            is_lost: false,
        };
        let (input, output) = streams.ok_or_else(|| Error::failure("srun has no streams"))?;
        let complain = deliver.clone();
        let write = move || {
            let mut input = BufWriter::with_capacity(1 << 16, input);
            match (parcels.iter()).try_for_each(|parcel| write_parcel(parcel, &mut input)) {
                // The reader notices when srun has ended.
                Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                    complain(Some(ToHead::Failed(format!(
                        "its files cannot be sent: {cause}"
                    ))));
                }
                _ => {}
            }
        };
        let read = move || {
            let mut output = BufReader::new(output);
            while let Some(message) = messages::read(&mut output) {
                deliver(Some(message));
            }
            deliver(None);
        };
        (thread::Builder::new().spawn(write))
            .and_then(|_| thread::Builder::new().spawn(read))
            .cannot("start a thread")?;
        Ok(link)
    }

    /// Never waits, even if the node is lost.
    pub fn send(&self, message: ToNode) {
        self.post(Parcel::Message(message));
    }

    pub fn send_files(&self, paths: Vec<PathBuf>) {
        self.post(Parcel::Files(paths));
    }

    fn post(&self, parcel: Parcel) {
        let _ = self.outbox.as_ref().map(|outbox| outbox.send(parcel));
    }

    pub fn note_heard(&mut self) {
        let silence = self
            .heard_at
            .replace(Instant::now())
            .map(|then| then.elapsed());
        self.longest_silence = self.longest_silence.max(silence.unwrap_or_default());
    }

    /// Fails if the node has been silent for too long.
    pub fn check(&mut self) -> Result<()> {
        let (since, most) = match self.heard_at {
            Some(then) => (then, LONGEST_SILENCE),
            None => (self.opened_at, LONGEST_START),
        };
        match since.elapsed() > most {
            true => Err(self.lost(&format!("it did not answer for {} s", most.as_secs()))),
            false => Ok(()),
        }
    }

    /// Gives the node up. `sign` says what shows that it is gone.
    pub fn lost(&mut self, sign: &str) -> Error {
        let mut log = Vec::new();
        let _ = (self.log.rewind()).and_then(|()| (&self.log).take(1024).read_to_end(&mut log));
        let log = String::from_utf8_lossy(&log).replace("error: ", "");
        // On some clusters, srun always remarks on --cpu-bind.
        let lines = log.lines().filter(|line| !line.contains("cpu binding"));
        let said = String::from_iter(lines.take(3).map(|line| format!("; {line}")));
        let cause = format!("the node {} was lost: {sign}{said}", self.name);
        Allocation::note_loss(&cause);
        self.is_lost = true;
        Error::Failure(cause)
    }
}

fn write_parcel(parcel: Parcel, stream: &mut impl Write) -> io::Result<()> {
    match parcel {
        Parcel::Message(message) => messages::write(stream, &message),
        Parcel::Files(paths) => paths.iter().try_for_each(|path| copies::send(path, stream)),
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.outbox = None;
        let start = Instant::now();
        while !self.is_lost && start.elapsed() < LONGEST_END {
            match self.srun.try_wait() {
                Ok(None) => thread::sleep(Duration::from_millis(2)),
                _ => return,
            }
        }
        let _ = self.srun.kill().and_then(|()| self.srun.wait());
    }
}
