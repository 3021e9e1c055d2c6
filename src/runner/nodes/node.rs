//! Another node's side of a run. It runs mpirun's daemon under the same sandbox and limits as the
//! head, and lets no rank open an input before the head's clock has started.

use std::io;
use std::process::ExitCode;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use std::{env, fs, mem, thread};

use signal_hook::consts::SIGIO;
use signal_hook::iterator::Signals;

use super::address::Address;
use super::copies::{self, Received};
use super::messages::{self, HEARTBEAT, Hello, NodeRun, Preparation, ToHead, ToNode};
use super::outcome::hash_of;
use crate::machine::Machine;
use crate::runner::clock::{Leases, Moment};
use crate::runner::process::Inquiry;
use crate::runner::process_tree::recent_descendants;
use crate::runner::shortage::{out_of_memory_kills, shortage};
use crate::runner::spawn::{Lifeline, Supervisor};
use crate::runner::{Ending, Limit, Observation, Process, Run, processor_time};
use crate::support::error::{Context, Error, Result};
use crate::support::eviction::remove_abandoned;
use crate::support::files::SCRATCH_PREFIX;

/// Slurm chooses the GPUs on each node.
const GPU_CHOICE: &str = "CUDA_VISIBLE_DEVICES";
/// The head ends a run at its time limit. This node does so much later, in case the head is lost.
const EXTRA_TIME: Duration = Duration::from_secs(20);

enum Event {
    Head(ToNode),
    HeadIsGone,
    LeaseBroken,
    Ended(Box<Result<Run>>),
}

pub fn main() -> ExitCode {
    let last_word = match serve() {
        Ok(ended) => ToHead::Ended(Box::new(ended)),
        Err(error) => ToHead::Failed(error.to_string()),
    };
    tell(&last_word);
    ExitCode::SUCCESS
}

pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

/// If the head is gone, the end of standard input or the time limit shows that.
fn tell(message: &ToHead) {
    let _ = messages::write(&mut io::stdout().lock(), message);
}

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let started = thread::Builder::new().spawn(work);
    started.map(drop).cannot("start a thread")
}

fn serve() -> Result<NodeRun> {
    spawn(|| {
        loop {
            thread::sleep(HEARTBEAT);
            tell(&ToHead::Alive);
        }
    })?;
    let head = env::var("SLURM_LAUNCH_NODE_IPADDR").unwrap_or_default();
    tell(&ToHead::Hello(Hello {
        machine: Machine::detect(None),
        address: Address::own(env::args().nth(2).as_deref(), &head)?,
    }));
    remove_abandoned(&env::temp_dir(), SCRATCH_PREFIX);
    let Some(ToNode::Prepare(preparation)) = messages::read(&mut io::stdin().lock()) else {
        return Err(Error::failure("the head sent no run"));
    };
    let Preparation {
        mut process,
        inquiry,
        new_folder,
        boot_id: heads_boot_id,
    } = *preparation;

    let shares_files = new_folder.exists();
    let lacking = copies::lacking(&process, shares_files);
    tell(&ToHead::Lacks(lacking.clone()));
    let copies = (lacking.iter()).map(|path| Received::from(&mut io::stdin().lock(), path));
    let _copies = copies.collect::<Result<Vec<_>>>()?;

    let (sender, events) = mpsc::channel();
    listen(&sender)?;
    let mut leases = Vec::new();
    for moment in Moment::ALL.into_iter().filter(|_| !shares_files) {
        leases.extend(Leases::take(&moment.files(&process))?.map(|held| (moment, held)));
    }
    // The head's own leases reach only as far as its kernel.
    let is_watched =
        leases.len() == Moment::ALL.len() || (shares_files && boot_id() == heads_boot_id);
    tell(&ToHead::Ready { is_watched });

    (process.inputs, process.mark) = (Vec::new(), None);
    (process.observation, process.confinement.only_gpu) = (Observation::None, None);
    process.time_limit += EXTRA_TIME;
    if let (Some(heads), Ok(own)) = (
        process.environment.get_mut(GPU_CHOICE),
        env::var(GPU_CHOICE),
    ) {
        *heads = own;
    }
    let kills_before = out_of_memory_kills();
    let mut daemon = Daemon {
        process: &process,
        inquiry,
        leases,
        lifeline: None,
        is_started: false,
        reached: Vec::new(),
        cpu_before: Duration::ZERO,
    };
    let Some(mut run) = daemon.run(&sender, &events)? else {
        return Ok(NodeRun::default());
    };
    run.timing.cpu = (run.timing.cpu).map(|cpu| cpu.saturating_sub(daemon.cpu_before));
    let mut lack = shortage(&process);
    if out_of_memory_kills() > kills_before {
        match (process.resources).is_some_and(|most| run.peak_memory > most.memory) {
            true => run.ending = Ending::Exceeded(Limit::Memory),
            false => lack = Some("the node ran out of memory".to_owned()),
        }
    }
    Ok(NodeRun {
        // Ranks often all open the file, although only the first writes to it.
        answer_hash: (run.answer_file.as_deref())
            .filter(|file| !file.is_empty())
            .map(hash_of),
        run: Some(run),
        shortage: lack,
    })
}

/// Turns the head's messages, and the kernel's notices about leases, into events.
fn listen(sender: &Sender<Event>) -> Result<()> {
    let mut signals = Signals::new([SIGIO]).cannot("catch signals")?;
    let [for_signals, for_head] = [sender.clone(), sender.clone()];
    spawn(move || (signals.forever()).for_each(|_| drop(for_signals.send(Event::LeaseBroken))))?;
    spawn(move || {
        while let Some(message) = messages::read(&mut io::stdin().lock()) {
            let _ = for_head.send(Event::Head(message));
        }
        let _ = for_head.send(Event::HeadIsGone);
    })
}

struct Daemon<'a> {
    process: &'a Process,
    inquiry: Inquiry,
    leases: Vec<(Moment, Leases)>,
    lifeline: Option<Lifeline>,
    is_started: bool,
    reached: Vec<Moment>,
    /// The processor time that was used before the clock started.
    cpu_before: Duration,
}

impl Daemon<'_> {
    /// `None` if mpirun never asked for it.
    fn run(
        &mut self,
        sender: &Sender<Event>,
        events: &mpsc::Receiver<Event>,
    ) -> Result<Option<Run>> {
        let mut end = Instant::now() + self.process.time_limit;
        loop {
            match events.recv_timeout(end.saturating_duration_since(Instant::now())) {
                Ok(Event::Head(ToNode::Start(command))) => {
                    if !mem::replace(&mut self.is_started, true) {
                        self.start(command, sender.clone())?;
                    }
                }
                Ok(Event::LeaseBroken) => {
                    let wanted = self.leases.iter().filter(|(_, held)| held.challenged());
                    wanted.for_each(|(moment, _)| tell(&ToHead::Opening(*moment)));
                }
                Ok(Event::Head(ToNode::Reached(moment))) => self.reach(moment),
                Ok(Event::Head(ToNode::Stop(grace))) if self.is_started => {
                    end = Instant::now() + grace
                }
                Ok(Event::Ended(run)) => return run.map(Some),
                _ if self.is_started => (self.lifeline, end) = (None, Instant::now() + EXTRA_TIME),
                _ => return Ok(None),
            }
        }
    }

    fn start(&mut self, command: String, sender: Sender<Event>) -> Result<()> {
        let process = Process {
            command: vec!["/bin/sh".to_owned(), "-c".to_owned(), command],
            ..self.process.clone()
        };
        let (supervisor, lifeline) = Supervisor::start(&process, self.inquiry)?;
        self.lifeline = Some(lifeline);
        spawn(move || drop(sender.send(Event::Ended(Box::new(supervisor.finish(drop))))))
    }

    fn reach(&mut self, moment: Moment) {
        self.leases.retain(|(own, _)| *own != moment);
        let is_news = !self.reached.contains(&moment) && !self.reached.contains(&Moment::Mark);
        self.reached.push(moment);
        if is_news && self.process.meters_cpu {
            // The clock runs already, so there is no time to read about every process of the node.
            self.cpu_before = processor_time::of(recent_descendants());
        }
    }
}
