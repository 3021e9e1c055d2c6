//! Builds the answer key: the peak of each storm, and the other positions that a correct program
//! can report because it rounds differently.

use super::input::Scenario;
use super::peak::{Peak, peaks_above};
use super::tiles::{self, Observer, Threads};
use super::tuned::Tuned;
use crate::problems::{AnswerKey, Rule, Token, Tolerance};
use crate::support::error::Result;

pub fn result_line(peaks: &[Peak]) -> String {
    let pairs = peaks
        .iter()
        .map(|peak| format!("{} {:.6}", peak.position, peak.value));
    Vec::from_iter(pairs).join(" ")
}

/// The highest peak of a storm and its *rivals*. A rival is a peak, or a cell next to a peak, whose
/// value is within the tolerance of the highest.
#[derive(Clone)]
pub struct AcceptedPeaks {
    tolerance: Tolerance,
    best: Peak,
    rivals: Vec<Peak>,
}

impl AcceptedPeaks {
    pub fn of(scenario: &Scenario, tolerance: Tolerance) -> Result<Vec<Self>> {
        let blank = |_| Self {
            tolerance,
            best: Peak::default(),
            rivals: Vec::new(),
        };
        tiles::simulate(
            scenario,
            &Tuned::new(scenario, Threads::All),
            Threads::All,
            blank,
        )
    }

    pub fn admit(&self, answer: Peak) -> bool {
        let mut places = self.rivals.iter().chain([&self.best]);
        self.tolerance.admits(answer.value, self.best.value)
            && places.any(|place| place.position == answer.position)
    }

    fn tokens(&self, storm: usize) -> [Token; 2] {
        let others = self
            .rivals
            .iter()
            .filter(|rival| rival.position != self.best.position);
        let mut alternatives: Vec<i64> = others.map(|rival| rival.position as i64).collect();
        alternatives.dedup();
        let position = Token {
            label: format!("position of storm {storm}"),
            text: self.best.position.to_string(),
            rule: Rule::Integer { alternatives },
        };
        let value = Token {
            label: format!("value of storm {storm}"),
            text: format!("{:.6}", self.best.value),
            rule: Rule::Number(self.tolerance),
        };
        [position, value]
    }
}

impl Observer<f32> for AcceptedPeaks {
    fn see(&mut self, first: usize, cells: &[f32]) {
        let mut found = Self {
            rivals: Vec::new(),
            ..*self
        };
        for k in peaks_above(0.0, cells) {
            let near = [k - 1, k, k + 1].map(|k| Peak {
                position: first + k,
                value: cells[k].into(),
            });
            Observer::<f32>::merge(&mut found.best, near[1]);
            found.rivals.extend(near);
        }
        self.merge(found);
    }

    fn merge(&mut self, mut right: Self) {
        let (tolerance, best) = (self.tolerance, self.best.value.max(right.best.value));
        let is_near = |rival: &Peak| tolerance.admits(rival.value, best);
        if right.best.value > self.best.value {
            self.best = right.best;
            self.rivals.retain(is_near);
        }
        right.rivals.retain(is_near);
        self.rivals.extend(right.rivals);
    }
}

pub fn key(scenario: &Scenario, tolerance: Tolerance) -> Result<AnswerKey> {
    let storms = (1..).zip(AcceptedPeaks::of(scenario, tolerance)?);
    Ok(AnswerKey {
        tokens: storms
            .flat_map(|(storm, accepted)| accepted.tokens(storm))
            .collect(),
        work: scenario.size as f64 * scenario.particles() as f64,
    })
}
