//! `tuned` on all cores. Its tiles are independent, so there is no barrier between storms.

use super::input::Scenario;
use super::peak::Peak;
use super::tiles::Threads;
use super::tuned;
use crate::support::error::Result;

pub fn peaks(scenario: &Scenario) -> Result<Vec<Peak>> {
    tuned::peaks_on(scenario, Threads::All)
}
