//! Switches from rounds, which suit shallow systems, to splitters, which suit deep ones.

use super::lts::Lts;
use super::refinement::Refinement;
use super::splitters;

/// The result of the rounds: a partition that keeps equivalent states together, but whose classes
/// may still be too large.
pub struct PartialRefinement {
    pub class: Vec<u32>,
    pub rounds: usize,
    /// Whether exact comparison found that no class can be split.
    pub is_stable: bool,
}

impl PartialRefinement {
    /// Finishes the partition with splitters, if the rounds spent their budget or met a hash
    /// collision.
    pub fn finish(self, lts: &Lts) -> Refinement {
        let Self {
            class,
            rounds,
            is_stable,
        } = self;
        let (class, splitters) = if is_stable {
            (class, 0)
        } else {
            splitters::refine(lts, class)
        };
        Refinement {
            class,
            rounds,
            splitters,
        }
    }
}

/// Decides when to stop running rounds.
///
/// A round passes over the whole system, even if it moves only a few states, and a deep system
/// needs about as many rounds as it has states. Splitters run on one thread, and preparing them
/// costs as much as dozens of rounds. So every round spends some of a budget, and a round that
/// moves fewer states spends more.
pub struct RoundBudget {
    states: usize,
    left: usize,
}

impl RoundBudget {
    /// `speed` is how many times faster a round runs than on one core.
    pub fn new(states: usize, speed: usize) -> Self {
        Self {
            states,
            left: 64 * speed.max(1),
        }
    }

    /// Charges for a round that moved `moved` states, and returns whether any budget is left.
    pub fn allows_another_round(&mut self, moved: usize) -> bool {
        let halvings = (self.states / moved).ilog2() as usize;
        self.left = self.left.saturating_sub(halvings.saturating_sub(3).max(1));
        self.left > 0
    }
}
