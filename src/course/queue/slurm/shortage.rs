//! Finds out whether a job array waits for more nodes than the cluster can give. Slurm would keep it
//! waiting for ever.

use super::commands;
use crate::support::units::count;

/// How the states of a node start that takes no jobs. A `*` after a state means that it does not answer.
const OUT_OF_ORDER: [&str; 6] = ["down", "drain", "fail", "future", "inval", "unknown"];

/// Slurm's reasons for a wait that ends by itself.
const USUAL_REASONS: [&str; 4] = ["None", "Priority", "Resources", "JobArrayTaskLimit"];

/// A limit on the user or the account may end with another job, or never. Only the user can tell.
pub fn is_unusual(reason: &str) -> bool {
    !USUAL_REASONS.contains(&reason)
}

#[derive(Debug, PartialEq)]
pub struct NodeShortage {
    pub cause: String,
    /// The nodes exist, so they may come back.
    pub may_pass: bool,
}

impl NodeShortage {
    /// `None` also while Slurm does not answer.
    pub fn of(
        nodes: usize,
        (partition, reason): (&str, &str),
        clusters: Option<&str>,
    ) -> Option<Self> {
        let states = commands::node_states(partition, clusters).ok()?;
        Self::from(
            nodes,
            (partition, reason),
            &Vec::from_iter(states.into_values()),
        )
    }

    fn from(nodes: usize, (partition, reason): (&str, &str), states: &[String]) -> Option<Self> {
        let is_broken = |state: &str| {
            state.contains('*') || OUT_OF_ORDER.iter().any(|start| state.starts_with(start))
        };
        let working = states.iter().filter(|state| !is_broken(state)).count();
        let (cause, may_pass) = if (1..nodes).contains(&states.len()) {
            (format!("has only {}", count(states.len(), "node")), false)
        } else if working < nodes.min(states.len()) {
            (
                format!("has only {} in working order", count(working, "node")),
                true,
            )
        } else if ["PartitionConfig", "PartitionNodeLimit"].contains(&reason)
            || reason.contains("PerJob")
        {
            (format!("does not allow such a job ({reason})"), true)
        } else {
            return None;
        };
        let cause = format!("the partition {partition} {cause}");
        Some(Self { cause, may_pass })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_wait_that_cannot_end_is_a_shortage() {
        for (reason, states, expected) in [
            ("Resources", "allocated mixed idle~", None),
            ("Priority", "allocated reserved down*", None),
            ("Resources", "", None),
            ("PartitionConfig", "idle", Some(("only 1 node", false))),
            (
                "Resources",
                "idle completing* drained",
                Some(("1 node in working order", true)),
            ),
            ("QOSMaxJobsPerUserLimit", "idle idle", None),
            (
                "AssocMaxCpuPerJobLimit",
                "idle idle",
                Some(("does not allow", true)),
            ),
            (
                "QOSMaxNodePerJobLimit",
                "idle idle",
                Some(("does not allow", true)),
            ),
        ] {
            let states = Vec::from_iter(states.split_whitespace().map(String::from));
            let found = NodeShortage::from(2, ("p", reason), &states);
            assert_eq!(found.is_some(), expected.is_some(), "{reason} {states:?}");
            if let Some((found, (words, may_pass))) = found.zip(expected) {
                assert!(
                    found.cause.contains(words) && found.may_pass == may_pass,
                    "{found:?}"
                );
            }
        }
    }
}
