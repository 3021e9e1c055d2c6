//! Makes one `Run` out of what happened on each node.

use libc::{SIGKILL, SIGTERM};

use super::messages::NodeRun;
use crate::runner::blame::fatal_signal;
use crate::runner::{Ending, Limit, Process, Run};
use crate::support::content_hash::ContentHash;
use crate::support::error::{Error, Result};

pub fn hash_of(answer_file: &[u8]) -> String {
    ContentHash::default().with(answer_file).key()
}

/// `run` is the head's. If it `was_cut_short` by podium, its own ending means nothing.
pub fn combine(
    process: &Process,
    (mut run, mut was_cut_short): (Run, bool),
    others: Vec<(&str, NodeRun)>,
) -> Result<Run> {
    for other in others.iter().filter_map(|(_, other)| other.run.as_ref()) {
        run.timing.paused |= other.timing.paused;
        run.timing.cpu = (run.timing.cpu).map(|cpu| cpu + other.timing.cpu.unwrap_or_default());
        let is_the_cause = match other.ending {
            Ending::Exited(0) => false,
            _ if was_cut_short => true,
            // All that mpirun can say then is that it has lost a daemon.
            Ending::Exceeded(_) => !matches!(run.ending, Ending::Exceeded(_)),
            _ if matches!(fatal_signal(other), Some(SIGKILL | SIGTERM)) => {
                !matches!(run.ending, Ending::Exceeded(_) | Ending::Exited(0))
            }
            _ => false,
        };
        if is_the_cause {
            (run.ending, was_cut_short) = (other.ending.clone(), false);
            run.stderr.push(other.stderr.text().as_bytes());
        }
    }
    let answer_hash = run.answer_file.as_deref().map(hash_of);
    for (name, other) in others {
        let fault = match (&run.ending, other.shortage) {
            _ if process.mark.as_ref().is_some_and(|mark| mark.ends_run) => continue,
            (Ending::Exited(0), _) if other.run.is_none() => {
                "the toolchain's `run` started no rank there; it must start them with the mpirun of \
                 Open MPI or MPICH, and name no hosts"
                    .to_owned()
            }
            (Ending::Exited(0), _) if other.answer_hash.is_some() && other.answer_hash != answer_hash => {
                "a rank wrote to the answer's file there, but the nodes share no folder, so only the \
                 node of rank 0 can write the answer"
                    .to_owned()
            }
            (Ending::Exited(0) | Ending::Exceeded(Limit::Memory | Limit::Output | Limit::Processes), _)
            | (_, None) => continue,
            (ending, Some(lack)) => format!(
                "{lack}; that may be why the program failed (it {})",
                ending.describe(process)
            ),
        };
        return Err(Error::failure(format_args!("on {name}: {fault}")));
    }
    Ok(run)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ended(ending: Ending) -> Run {
        Run {
            ending,
            timing: Default::default(),
            peak_memory: 0,
            observed: None,
            answer: Default::default(),
            answer_file: None,
            stdout: Default::default(),
            stderr: Default::default(),
        }
    }

    fn node(ending: Ending) -> NodeRun {
        NodeRun {
            run: Some(ended(ending)),
            ..NodeRun::default()
        }
    }

    fn ending_of(head: Run, was_cut_short: bool, other: NodeRun) -> Result<Ending> {
        let others = vec![("good", node(Ending::Exited(0))), ("n2", other)];
        Ok(combine(&Process::default(), (head, was_cut_short), others)?.ending)
    }

    #[test]
    fn the_ending_is_that_of_the_node_where_the_trouble_began() {
        use Ending::*;
        for (head, was_cut_short, other, expected) in [
            (Exited(0), false, Exited(0), Exited(0)),
            (Exited(5), false, Exited(1), Exited(5)),
            (Exited(0), true, Exited(127), Exited(127)),
            (
                Exited(0),
                false,
                Exceeded(Limit::Disk),
                Exceeded(Limit::Disk),
            ),
            (Exited(1), false, Signalled(SIGKILL), Signalled(SIGKILL)),
            // The shell that starts the daemon reports its signal.
            (Exited(1), false, Exited(137), Exited(137)),
            (
                Exceeded(Limit::Time),
                false,
                Signalled(SIGKILL),
                Exceeded(Limit::Time),
            ),
        ] {
            assert_eq!(
                ending_of(ended(head), was_cut_short, node(other)).unwrap(),
                expected
            );
        }
    }

    #[test]
    fn what_a_node_could_not_give_is_an_error_and_no_verdict() {
        let short = || NodeRun {
            shortage: Some("the disk is full".into()),
            ..node(Ending::Exited(0))
        };
        let with_answer = |text: &[u8]| NodeRun {
            answer_hash: Some(hash_of(text)),
            ..node(Ending::Exited(0))
        };
        for (head, other, fault) in [
            (0, NodeRun::default(), Some("started no rank")),
            (1, short(), Some("the disk is full")),
            (0, short(), None),
            (0, with_answer(b"a part"), Some("share no folder")),
            (0, with_answer(b"all"), None),
        ] {
            let mut head = ended(Ending::Exited(head));
            head.answer_file = Some(b"all".to_vec());
            match (ending_of(head, false, other), fault) {
                (Err(error), Some(fault)) => assert!(error.to_string().contains(fault), "{error}"),
                (found, _) => assert!(found.is_ok() && fault.is_none(), "{found:?}"),
            }
        }
    }
}
