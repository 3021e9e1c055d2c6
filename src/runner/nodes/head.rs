//! The head's side of a run: it prepares the other nodes, runs mpirun, and keeps the clock.

use std::fs::File;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::address::Address;
use super::link::Link;
use super::messages::{HEARTBEAT, Hello, NodeRun, Preparation, ToHead, ToNode};
use super::mpirun::{CommandPipe, Host, Launch};
use super::{node, outcome};
use crate::machine::Machine;
use crate::runner::clock::Moment;
use crate::runner::process::Inquiry;
use crate::runner::spawn::{Lifeline, Supervisor};
use crate::runner::{Allocation, Ending, Process, Run, Spread};
use crate::support::error::{Context, Error, Result};
use crate::support::mutex::lock;

/// When mpirun or one of its daemons has ended, the others get this long to follow.
const GRACE: Duration = Duration::from_secs(5);
/// A longer silence means that the node or the network stood still.
const LONGEST_USUAL_SILENCE: Duration = HEARTBEAT.saturating_mul(3);

/// The numbers are indexes into `Head::links`.
enum Event {
    Node(usize, Option<ToHead>),
    Command(usize, String),
    Reached(Moment),
    Ended(Box<Result<Run>>),
}

/// A run counts only if every node has reported its end. Anything less is an error.
pub fn run(process: &Process, spread: &Spread, inquiry: Inquiry) -> Result<Run> {
    // Two runs could need copies under the same path on a node.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = lock(&TURN);
    let names = Allocation::nodes(spread.ranks.len())
        .map_err(|cause| Error::failure(format_args!("it needs more nodes, but {cause}")))?;
    let mut head = Head::connect(&names[1..], spread)?;
    let machine = Machine::detect(None);
    let cores = process.cores.unwrap_or(usize::MAX).min(machine.cores);

    let hellos = head.gather(|_, message| match message {
        ToHead::Hello(hello) => Some(hello),
        _ => None,
    })?;
    for (name, hello) in names[1..].iter().zip(&hellos) {
        check_alike((&names[0], &machine), (name, &hello.machine), cores)?;
    }
    let launch = Launch::prepare(hosts(names, &hellos, spread)?)?;
    for (index, (link, hello)) in head.links.iter().zip(&hellos).enumerate() {
        let mut process = launch.process_for(index + 1, process, cores);
        process.cores = (process.cores).or((hello.machine.cores > cores).then_some(cores));
        link.send(ToNode::Prepare(Box::new(Preparation {
            process,
            inquiry,
            new_folder: launch.pipes(),
            boot_id: node::boot_id(),
        })));
    }
    let watched = head.gather(|link, message| match message {
        ToHead::Lacks(paths) => {
            link.send_files(paths);
            None
        }
        ToHead::Ready { is_watched } => Some(is_watched),
        _ => None,
    })?;

    let _pipes = head.listen_for_commands(&launch)?;
    let own = launch.process_for(0, process, cores);
    let (mut run, was_cut_short) = head.supervise(&own, inquiry)?;
    if watched.contains(&false) {
        (run.timing.watched, run.timing.first_open, run.timing.marked) = (false, None, None);
    }
    run.timing.paused |=
        (head.links.iter()).any(|link| link.longest_silence > LONGEST_USUAL_SILENCE);
    let others = (head.links.iter()).map(|link| link.name.as_str());
    let others = Vec::from_iter(others.zip(head.runs.into_iter().flatten()));
    outcome::combine(process, (run, was_cut_short), others)
}

/// A program is built for the head's processor, and its time is filed under the head's hardware.
fn check_alike(head: (&str, &Machine), other: (&str, &Machine), cores: usize) -> Result<()> {
    let ((head_name, head), (name, other)) = (head, other);
    if (&head.cpu, &head.simd) == (&other.cpu, &other.simd) && other.cores >= cores {
        return Ok(());
    }
    let describe = |own: &Machine| format!("{} cores of {} with {}", own.cores, own.cpu, own.simd);
    Err(Error::failure(format_args!(
        "the job's nodes differ: {head_name} has {}, and {name} has {}; ask Slurm for whole nodes of \
         one kind, with --exclusive and --constraint",
        describe(head),
        describe(other)
    )))
}

fn hosts(names: Vec<String>, hellos: &[Hello], spread: &Spread) -> Result<Vec<Host>> {
    let others = hellos.iter().map(|hello| hello.address.clone());
    let own = Address::own(
        spread.interface.as_deref(),
        &hellos[0].address.ip.to_string(),
    )?;
    if let Some(index) = others.clone().position(|other| other.ip == own.ip) {
        return Err(Error::failure(format_args!(
            "the nodes {} and {} have the same address, {}",
            names[0],
            names[index + 1],
            own.ip
        )));
    }
    let each = names.into_iter().zip([own].into_iter().chain(others));
    let host = |((name, address), &ranks)| Host {
        name,
        address,
        ranks,
    };
    Ok(each.zip(&spread.ranks).map(host).collect())
}

struct Head {
    links: Vec<Link>,
    /// For each link, what its node reported at its end.
    runs: Vec<Option<NodeRun>>,
    sender: Sender<Event>,
    events: Receiver<Event>,
}

impl Head {
    fn connect(names: &[String], spread: &Spread) -> Result<Self> {
        let (sender, events) = mpsc::channel();
        let open = |(index, name): (usize, &String)| {
            let sender = sender.clone();
            let deliver = move |message| drop(sender.send(Event::Node(index, message)));
            Link::open(name, spread.interface.as_deref(), deliver)
        };
        Ok(Self {
            links: names.iter().enumerate().map(open).collect::<Result<_>>()?,
            runs: names.iter().map(|_| None).collect(),
            sender,
            events,
        })
    }

    /// The next event, or `None` after a heartbeat without one. A failed or lost node is an error.
    fn next(&mut self) -> Result<Option<Event>> {
        let event = self.events.recv_timeout(HEARTBEAT).ok();
        if let Some(Event::Node(index, message)) = &event {
            let link = &mut self.links[*index];
            match message {
                Some(ToHead::Failed(cause)) => {
                    return Err(Error::failure(format_args!("on {}: {cause}", link.name)));
                }
                Some(_) => link.note_heard(),
                None if self.runs[*index].is_none() => return Err(link.lost("podium ended there")),
                None => {}
            }
        }
        let running = self.links.iter_mut().zip(&self.runs);
        (running.filter(|(_, run)| run.is_none())).try_for_each(|(link, _)| link.check())?;
        Ok(event)
    }

    /// Waits until `pick` has taken one message of each node.
    fn gather<T>(&mut self, pick: impl Fn(&Link, ToHead) -> Option<T>) -> Result<Vec<T>> {
        let mut picked = Vec::from_iter(self.links.iter().map(|_| None));
        while picked.iter().any(Option::is_none) {
            if let Some(Event::Node(index, Some(message))) = self.next()?
                && let Some(found) = pick(&self.links[index], message)
            {
                picked[index] = Some(found);
            }
        }
        Ok(picked.into_iter().flatten().collect())
    }

    fn listen_for_commands(&self, launch: &Launch) -> Result<Vec<CommandPipe>> {
        let listen = |(index, host)| {
            let (pipe, sender) = (launch.command_pipe(host)?, self.sender.clone());
            let deliver = move |command| drop(sender.send(Event::Command(index, command)));
            pipe.listen(deliver).cannot("start a thread")?;
            Ok(pipe)
        };
        launch.hosts[1..].iter().enumerate().map(listen).collect()
    }

    /// Gives the head's own run, and whether podium had to end it because another node's had ended.
    fn supervise(&mut self, process: &Process, inquiry: Inquiry) -> Result<(Run, bool)> {
        let (supervisor, lifeline) = Supervisor::start(process, inquiry)?;
        let sender = self.sender.clone();
        thread::scope(|scope| {
            let wait = move || {
                let run = supervisor.finish(|moment| drop(sender.send(Event::Reached(moment))));
                let _ = sender.send(Event::Ended(Box::new(run)));
            };
            (thread::Builder::new().spawn_scoped(scope, wait)).cannot("start a thread")?;
            self.relay(process, lifeline)
        })
    }

    fn relay(&mut self, process: &Process, lifeline: Lifeline) -> Result<(Run, bool)> {
        let (mut lifeline, mut own, mut cut_at) = (Some(lifeline), None, None);
        loop {
            match self.next()? {
                Some(Event::Command(index, command)) => {
                    self.links[index].send(ToNode::Start(command))
                }
                Some(Event::Reached(moment)) => self.tell_all(|| ToNode::Reached(moment)),
                Some(Event::Node(index, Some(ToHead::Opening(moment)))) => {
                    // The supervisor holds this opening up until it has read the clock.
                    let _ = moment.files(process).first().map(File::open);
                    self.links[index].send(ToNode::Reached(moment));
                }
                Some(Event::Node(index, Some(ToHead::Ended(ended)))) => {
                    let wait = match ended.run.as_ref().map(|run| &run.ending) {
                        Some(Ending::Exceeded(_)) => Some(Duration::ZERO),
                        Some(Ending::Exited(0)) => None,
                        _ => Some(GRACE),
                    };
                    cut_at = cut_at.or(wait.map(|wait| Instant::now() + wait));
                    self.runs[index] = Some(*ended);
                }
                Some(Event::Ended(run)) => {
                    let run = (*run)?;
                    let is_complete = run.ending == Ending::Exited(0)
                        && lifeline.is_some()
                        && process.mark.as_ref().is_none_or(|mark| !mark.ends_run);
                    self.tell_all(|| ToNode::Stop(GRACE * u32::from(is_complete)));
                    own = Some((run, lifeline.is_none()));
                }
                Some(Event::Node(..)) | None => {}
            }
            if cut_at.is_some_and(|then| then <= Instant::now()) {
                lifeline = None;
            }
            if let Some(own) = own.take_if(|_| self.runs.iter().all(Option::is_some)) {
                return Ok(own);
            }
        }
    }

    fn tell_all(&self, message: impl Fn() -> ToNode) {
        self.links.iter().for_each(|link| link.send(message()));
    }
}
