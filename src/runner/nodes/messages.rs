//! What the head and another node tell each other, as lines of JSON through srun's standard streams.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::address::Address;
use crate::machine::Machine;
use crate::runner::clock::Moment;
use crate::runner::process::Inquiry;
use crate::runner::{Process, Run};

/// A node says something at least this often.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// In the order in which they are sent. The end of the stream ends the run.
#[derive(Serialize, Deserialize)]
pub enum ToNode {
    Prepare(Box<Preparation>),
    /// Runs this shell command in the sandbox.
    Start(String),
    /// The clock has been read, so the files that wait for this moment may be opened.
    Reached(Moment),
    /// The run is over on the head. The daemon gets this long to end by itself.
    Stop(Duration),
}

#[derive(Serialize, Deserialize)]
pub struct Preparation {
    /// Its command is still to come.
    pub process: Process,
    pub inquiry: Inquiry,
    /// A temporary folder of the head's that is new in this run.
    pub new_folder: PathBuf,
    /// The same on two nodes only if one kernel runs both.
    pub boot_id: String,
}

#[derive(Serialize, Deserialize)]
pub enum ToHead {
    Hello(Hello),
    /// The head answers with a tar archive for each.
    Lacks(Vec<PathBuf>),
    /// `is_watched` says that no input can be opened here without the head knowing.
    Ready {
        is_watched: bool,
    },
    /// A rank waits to open a file until the head has `Reached` this moment.
    Opening(Moment),
    /// None of the run's processes or files is left on the node.
    Ended(Box<NodeRun>),
    Failed(String),
    Alive,
}

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub machine: Machine,
    pub address: Address,
}

#[derive(Default, Serialize, Deserialize)]
pub struct NodeRun {
    /// `None` if mpirun started nothing here.
    pub run: Option<Run>,
    /// The hash of the answer's file, if a rank wrote one here.
    pub answer_hash: Option<String>,
    /// What the node lacks of all that the limits promise.
    pub shortage: Option<String>,
}

pub fn write(stream: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line).and_then(|()| stream.flush())
}

/// `None` at the end of the stream. Other lines are passed over, such as those of a cluster's prolog.
pub fn read<T: DeserializeOwned>(stream: &mut impl BufRead) -> Option<T> {
    let mut lines = stream.split(b'\n').map_while(Result::ok);
    lines.find_map(|line| serde_json::from_slice(&line).ok())
}
