//! The change from rounds, which suit shallow systems, to splitters, which suit deep ones.

use super::lts::Lts;
use super::refinement::Refinement;
use super::splitters;

/// What rounds leave: a partition that keeps equivalent states together.
pub struct PartialRefinement {
    pub class: Vec<u32>,
    pub rounds: usize,
    /// Whether exact comparison found that no class can be split.
    pub is_stable: bool,
}

impl PartialRefinement {
    /// Lets splitters do what the rounds left undone, for lack of patience or by a collision.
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

/// Decides when to stop making rounds.
///
/// A round costs a pass over the whole system however few states it moves, and a deep system needs
/// about as many rounds as it has states. Splitters cost as much as dozens of rounds just to start,
/// and run on one thread. So every round uses up some patience, and more the thinner it was.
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

    /// Whether another round is worth trying after one that moved `moved` states.
    pub fn allows_another_round(&mut self, moved: usize) -> bool {
        let halvings = (self.states / moved).ilog2() as usize;
        self.left = self.left.saturating_sub(halvings.saturating_sub(3).max(1));
        self.left > 0
    }
}
