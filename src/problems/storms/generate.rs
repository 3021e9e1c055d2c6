//! Generates random storms whose answer does not depend on rounding.

use std::io::Write;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use clap::{Args, value_parser};
use fearless_simd::{Level, dispatch};

use super::answer::AcceptedPeaks;
use super::distances::{TableLayout, distance};
use super::input::{MAX_PARTICLES, MAX_SIZE, Particle, Scenario};
use super::peak::Peak;
use super::tiles::{self, Impacts, Threads};
use crate::problems::{Argument, Tolerance};
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::random::Random;

/// With positions up to this limit, a program can compute distances in an `int` without overflow.
const MAX_POSITION: i64 = (1 << 30) - 1;
const MAX_DRAWS: usize = 20;
/// This is the statement's tolerance. A course's own tolerance is not used here, because a seed
/// must always give the same inputs.
const TOLERANCE: Tolerance = Tolerance {
    relative: 5e-5,
    absolute: 1e-6,
};

#[derive(Args)]
#[command(allow_negative_numbers = true)]
pub struct GenOptions {
    /// The number of cells in the layer
    #[arg(long, alias = "size", default_value_t = 30_000, value_parser = value_parser!(u32).range(1..=MAX_SIZE as i64))]
    cells: u32,
    /// The number of storms, each in its own file
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u16).range(1..=10_000))]
    storms: u16,
    /// The number of particles in each storm
    #[arg(long, default_value_t = 5_000, value_parser = value_parser!(u32).range(..=MAX_PARTICLES as i64))]
    particles: u32,
    /// The lowest energy
    #[arg(long, value_name = "ENERGY", default_value_t = 50)]
    min_energy: i32,
    /// The highest energy
    #[arg(long, value_name = "ENERGY", default_value_t = 249)]
    max_energy: i32,
    /// The lowest position, which may lie outside the layer
    #[arg(long, value_name = "POSITION", default_value_t = 0, value_parser = value_parser!(i64).range(-MAX_POSITION..=MAX_POSITION))]
    min_position: i64,
    /// The highest position [default: the last cell]
    #[arg(long, value_name = "POSITION", value_parser = value_parser!(i64).range(-MAX_POSITION..=MAX_POSITION))]
    max_position: Option<i64>,
}

pub fn write(options: &GenOptions, seed: u64, folder: &Path) -> Result<Vec<Argument>> {
    let scenario = options.draw(seed)?;
    let mut arguments = vec![Argument::Text(scenario.size.to_string())];
    let digits = scenario.storms.len().to_string().len();
    for (number, storm) in (1..).zip(&scenario.storms) {
        let name = format!("storm-{number:0digits$}.txt");
        files::write(&folder.join(&name), |file| {
            writeln!(file, "{}", storm.len())?;
            storm
                .iter()
                .try_for_each(|hit| writeln!(file, "{} {}", hit.position, hit.energy))
        })?;
        arguments.push(Argument::Input(name.into()));
    }
    Ok(arguments)
}

impl GenOptions {
    fn draw(&self, seed: u64) -> Result<Scenario> {
        let last_cell = MAX_POSITION.min(i64::from(self.cells) - 1);
        let positions = range(
            "position",
            self.min_position,
            self.max_position.unwrap_or(last_cell),
        )?;
        let energies = range("energy", self.min_energy.into(), self.max_energy.into())?;
        if usize::from(self.storms) * self.particles as usize > MAX_PARTICLES {
            return Err(Error::input(format_args!(
                "gen writes at most {MAX_PARTICLES} particles in all"
            )));
        }
        let mut random = Random::new(seed);
        let mut particle = || Particle {
            position: random.within(positions.clone()) as i32,
            energy: random.within(energies.clone()) as i32,
        };
        for _ in 0..MAX_DRAWS {
            let mut storm = || Arc::new((0..self.particles).map(|_| particle()).collect());
            let storms = (0..self.storms).map(|_| storm()).collect();
            let scenario = Scenario {
                size: self.cells as usize,
                storms,
            };
            if is_well_conditioned(&scenario)? {
                return Ok(scenario);
            }
        }
        Err(Error::input(format_args!(
            "the answer depended on rounding in all {MAX_DRAWS} random inputs that were tried; \
             use fewer particles, or positions nearer the layer"
        )))
    }
}

fn range(name: &str, min: i64, max: i64) -> Result<RangeInclusive<i64>> {
    if min > max {
        return Err(Error::input(format_args!(
            "--min-{name} ({min}) is above --max-{name} ({max})"
        )));
    }
    Ok(min..=max)
}

/// Whether a program passes if it adds the particles in reverse order, and also if it computes in
/// binary64.
pub fn is_well_conditioned(scenario: &Scenario) -> Result<bool> {
    let reference = AcceptedPeaks::of(scenario, TOLERANCE)?;
    let passes = |peaks: Vec<Peak>| {
        reference
            .iter()
            .zip(peaks)
            .all(|(right, peak)| right.admit(peak))
    };
    let backwards = scenario
        .storms
        .iter()
        .map(|storm| Arc::new(storm.iter().rev().copied().collect()));
    let reversed = Scenario {
        size: scenario.size,
        storms: backwards.collect(),
    };
    let in_binary64 = || {
        tiles::simulate(scenario, &Binary64::new(scenario), Threads::All, |_| {
            Peak::default()
        })
    };
    Ok(passes(super::rayon::peaks(&reversed)?) && passes(in_binary64()?))
}

struct Binary64 {
    size: usize,
    layout: TableLayout,
    attenuations: Vec<f64>,
}

impl Binary64 {
    fn new(scenario: &Scenario) -> Self {
        let layout = TableLayout::new(scenario, Threads::All);
        let attenuations = (0..layout.len())
            .map(|entry| attenuation(layout.distance(entry)))
            .collect();
        Self {
            size: scenario.size,
            layout,
            attenuations,
        }
    }
}

#[inline(always)]
fn attenuation(distance: u32) -> f64 {
    1.0 / f64::from(distance).sqrt()
}

impl Impacts for Binary64 {
    type Cell = f64;

    fn strike(&self, particles: &[Particle], first: usize, cells: &mut [f64]) {
        dispatch!(Level::new(), _ => for &particle in particles {
            let amplitude = f64::from(particle.energy) * 1000.0 / self.size as f64;
            if let Some(entry) = self.layout.entry(particle, first) {
                for (cell, attenuation) in cells.iter_mut().zip(&self.attenuations[entry..]) {
                    *cell += amplitude * attenuation;
                }
            } else {
                for (k, cell) in cells.iter_mut().enumerate() {
                    *cell += amplitude * attenuation(distance(particle, first + k));
                }
            }
        });
    }
}
