//! How many ranks and threads a run gets, and on how many nodes.

use std::num::NonZeroU16;

use crate::config::Toolchain;
use crate::runner::Allocation;

/// How many threads or ranks a run gets.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Workers {
    /// What the toolchain says, or one per core.
    Default,
    /// This many at each level, whatever the cores: for checks of how work is divided.
    Forced(usize),
    /// As on a machine with this many cores.
    Scaled(usize),
    /// `--ranks` and `--threads`; 0 leaves one to the toolchain.
    Chosen { ranks: usize, threads: usize },
}

impl Workers {
    /// A case's own `threads` hold, except while scaling is measured.
    pub fn on_case(self, threads: Option<NonZeroU16>) -> Self {
        match (self, threads) {
            (Self::Scaled(_), _) | (_, None) => self,
            (_, Some(count)) => Self::Forced(count.get().into()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Layout {
    /// On all nodes together.
    pub ranks: usize,
    /// In each rank.
    pub threads: usize,
    /// Each has at least one rank.
    pub nodes: usize,
}

impl Layout {
    /// `cores` are those of one node.
    pub fn of(toolchain: &Toolchain, cores: usize, workers: Workers) -> Self {
        let or = |chosen: usize, fallback: usize| if chosen > 0 { chosen } else { fallback };
        let (node_cores, nodes) = (cores_on_a_node(toolchain, cores), toolchain.node_count());
        let (ranks, threads) = (fixed_ranks(toolchain), usize::from(toolchain.threads));
        let is_pure_mpi = toolchain.mpi && threads == 1;
        let (ranks, threads) = match workers {
            Workers::Default => (ranks, threads),
            Workers::Forced(count) | Workers::Scaled(count) if is_pure_mpi => (count, 1),
            Workers::Forced(count) => (count, count),
            Workers::Scaled(count) if !toolchain.mpi => (1, count),
            Workers::Scaled(count) if count.is_multiple_of(ranks) => (ranks, count / ranks),
            Workers::Scaled(count) => (count, 1),
            Workers::Chosen {
                ranks: r,
                threads: t,
            } => (
                if r > 0 { r.max(nodes) } else { ranks },
                if is_pure_mpi { 1 } else { or(t, threads) },
            ),
        };
        let ranks = match toolchain.mpi {
            true => or(ranks, (node_cores / threads.max(1)).max(1) * nodes),
            false => 1,
        };
        Self {
            ranks,
            threads: or(threads, node_cores / ranks.div_ceil(nodes)).max(1),
            nodes: nodes.min(ranks),
        }
    }

    pub fn most_on_a_node(self) -> usize {
        self.ranks.div_ceil(self.nodes)
    }

    /// The first nodes take what does not divide evenly.
    pub fn ranks_by_node(self) -> Vec<usize> {
        let on = |node: usize| (self.ranks - node).div_ceil(self.nodes);
        (0..self.nodes).map(on).collect()
    }
}

/// How many of a node's `cores` the toolchain's programs get.
pub fn cores_on_a_node(toolchain: &Toolchain, cores: usize) -> usize {
    match toolchain.cores {
        0 => cores,
        most => cores.min(most.into()),
    }
}

/// The toolchain's `ranks`, but at least one for each node. 0 leaves them to the machine.
pub fn fixed_ranks(toolchain: &Toolchain) -> usize {
    match toolchain.ranks {
        0 => 0,
        ranks => toolchain.node_count().max(ranks.into()),
    }
}

/// Why a program that compiles with `toolchain` cannot have its nodes here.
pub fn lack_of_nodes(toolchain: &Toolchain) -> Option<String> {
    let nodes = Some(toolchain.node_count()).filter(|&nodes| nodes > 1)?;
    if let Some(cause) = toolchain.spreading_fault() {
        return Some(format!("it compiles, but {cause}"));
    }
    let cause = Allocation::nodes(nodes).err()?;
    Some(format!(
        "it compiles, but needs {nodes} nodes, and {cause}. `grade` and `serve` ask for nodes with --slurm. \
         Run `judge` under `salloc --nodes={nodes} --exclusive`, or on one machine with --nodes 1"
    ))
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use proptest::prelude::*;

    use super::*;
    use crate::config::Config;
    use crate::testing::seeded;

    const THREE_RANKS: Workers = Workers::Chosen {
        ranks: 3,
        threads: 0,
    };

    fn layouts(nodes: u16, cores: usize, workers: Workers) -> [Layout; 3] {
        static DEFAULTS: LazyLock<Config> = LazyLock::new(|| Config::defaults().unwrap());
        let toolchains = &DEFAULTS.toolchains;
        ["openmp", "mpi", "mpi-openmp"].map(|name| {
            Layout::of(
                &toolchains[name].on_nodes(NonZeroU16::new(nodes)),
                cores,
                workers,
            )
        })
    }

    #[test]
    fn ranks_and_threads_follow_the_toolchain() {
        for (nodes, workers, expected) in [
            (1, Workers::Default, [(1, 16), (16, 1), (2, 8)]),
            (1, Workers::Forced(3), [(1, 3), (3, 1), (3, 3)]),
            (1, Workers::Scaled(1), [(1, 1), (1, 1), (1, 1)]),
            (1, Workers::Scaled(3), [(1, 3), (3, 1), (3, 1)]),
            (1, Workers::Scaled(4), [(1, 4), (4, 1), (2, 2)]),
            (1, THREE_RANKS, [(1, 16), (3, 1), (3, 5)]),
            (2, THREE_RANKS, [(1, 16), (3, 1), (3, 8)]),
            (4, THREE_RANKS, [(1, 16), (4, 1), (4, 16)]),
            (4, Workers::Default, [(1, 16), (64, 1), (4, 16)]),
            (4, Workers::Scaled(2), [(1, 2), (2, 1), (2, 1)]),
            (4, Workers::Scaled(32), [(1, 32), (32, 1), (4, 8)]),
        ] {
            let found = layouts(nodes, 16, workers).map(|layout| (layout.ranks, layout.threads));
            assert_eq!(found, expected, "{workers:?} on {nodes}");
        }
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn every_node_gets_its_share_of_the_ranks(nodes in 1..9_u16, cores in 1..65_usize, count in 1..200_usize) {
            let chosen = Workers::Chosen { ranks: count, threads: 0 };
            for workers in [Workers::Default, chosen, Workers::Forced(count), Workers::Scaled(count)] {
                let [threaded, with_mpi @ ..] = layouts(nodes, cores, workers);
                prop_assert_eq!(threaded.nodes, 1);
                for layout in with_mpi {
                    let shares = layout.ranks_by_node();
                    let used = match workers {
                        Workers::Forced(_) | Workers::Scaled(_) => count.min(nodes.into()),
                        _ => nodes.into(),
                    };
                    prop_assert_eq!((shares.len(), shares.iter().sum()), (used, layout.ranks));
                    prop_assert!(shares[0] == layout.most_on_a_node() && shares[0] - shares[used - 1] <= 1);
                    prop_assert!(workers != Workers::Scaled(count) || layout.ranks * layout.threads == count);
                }
            }
        }
    }
}
