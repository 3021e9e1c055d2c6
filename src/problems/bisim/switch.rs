//! Chooses among the algorithms: rounds for shallow systems, then paths and splitters for deep ones.

use super::lts::Lts;
use super::refinement::Refinement;
use super::splitters;

/// A round is *narrow* if it finds fewer new classes than this.
const FEW_CLASSES: usize = 16;
/// This many narrow rounds suggest a deep system, and cost about half as much as following paths.
const NARROW_ROUNDS: usize = 8;

/// Two states that were taken to be equivalent; see paths.rs.
pub type Assumption = [u32; 2];

/// What a round did.
pub struct Progress {
    pub moved: usize,
    pub new_classes: usize,
}

/// The steps of a refinement, on the processor or on the GPU. At first all states form one class.
pub trait Refiner {
    type Error;
    fn budget(&self) -> RoundBudget;
    /// Splits the classes by the hashes of their states' signatures.
    fn round(&mut self) -> Result<Progress, Self::Error>;
    /// Compares signatures exactly, after a round in which no state moved.
    fn is_stable(&mut self) -> Result<bool, Self::Error>;
    /// Splits the classes by the hashes of their states' paths, and returns what that assumed.
    /// Returns `None` if it has split nothing.
    fn follow_paths(&mut self) -> Result<Option<Vec<Assumption>>, Self::Error>;
    fn into_classes(self) -> Result<Vec<u32>, Self::Error>;
}

/// Refines until no state moves or the budget of rounds is spent.
pub fn refine<R: Refiner>(mut refiner: R) -> Result<PartialRefinement, R::Error> {
    let mut budget = refiner.budget();
    let (mut rounds, mut narrow_rounds) = (0, 0);
    let (mut has_tried_paths, mut assumptions) = (false, Vec::new());
    let is_stable = loop {
        rounds += 1;
        let Progress { moved, new_classes } = refiner.round()?;
        if moved == 0 {
            break refiner.is_stable()?;
        }
        narrow_rounds += usize::from(new_classes < FEW_CLASSES);
        let mut goes_on = budget.allows_another_round(moved);
        // If rounds move so few states that the budget ends first, splitters have little work too.
        // Then paths pay only because they run in parallel.
        let wants_paths = narrow_rounds == NARROW_ROUNDS || (!goes_on && budget.speed > 1);
        if wants_paths && !has_tried_paths {
            has_tried_paths = true;
            if let Some(assumed) = refiner.follow_paths()? {
                (assumptions, budget, goes_on) = (assumed, refiner.budget(), true);
            }
        }
        if !goes_on {
            break false;
        }
    };
    Ok(PartialRefinement {
        class: refiner.into_classes()?,
        rounds,
        is_stable,
        assumptions,
    })
}

/// A partition whose classes may still be too large. It keeps equivalent states together, if its
/// assumptions are true.
pub struct PartialRefinement {
    pub class: Vec<u32>,
    pub rounds: usize,
    /// Whether exact comparison found that no class can be split.
    pub is_stable: bool,
    pub assumptions: Vec<Assumption>,
}

impl PartialRefinement {
    /// Returns the partition if it needs no more work.
    pub fn into_finished(self) -> Result<Refinement, Self> {
        if !self.is_stable || !hold(&self.assumptions, &self.class) {
            return Err(self);
        }
        Ok(Refinement {
            class: self.class,
            rounds: self.rounds,
            splitters: 0,
        })
    }

    /// Finishes the partition with splitters, if the rounds spent their budget or met a hash
    /// collision. After a wrong assumption, the splitters start again from one class.
    pub fn finish(self, lts: &Lts) -> Refinement {
        let (mut class, mut splitters) = match self.is_stable {
            true => (self.class, 0),
            false => splitters::refine(lts, self.class),
        };
        if !hold(&self.assumptions, &class) {
            class.fill(0);
            (class, splitters) = splitters::refine(lts, class);
        }
        Refinement {
            class,
            rounds: self.rounds,
            splitters,
        }
    }
}

/// States in one class of a stable partition are equivalent, however that partition was found. So
/// this proves the assumptions.
fn hold(assumptions: &[Assumption], stable: &[u32]) -> bool {
    assumptions
        .iter()
        .all(|&[a, b]| stable[a as usize] == stable[b as usize])
}

/// Decides when to stop running rounds.
///
/// A round passes over the whole system, even if it moves only a few states, and a deep system
/// needs about as many rounds as it has states. Splitters run on one thread, and preparing them
/// costs as much as dozens of rounds. So every round spends some of a budget, and a round that
/// moves fewer states spends more.
pub struct RoundBudget {
    states: usize,
    speed: usize,
    left: usize,
}

impl RoundBudget {
    /// `speed` is how many times faster a round runs than on one core.
    pub fn new(states: usize, speed: usize) -> Self {
        Self {
            states,
            speed,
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
