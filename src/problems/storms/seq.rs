//! The reference variant, which follows the statement line by line.

use super::input::{Particle, Scenario};
use super::peak::Peak;
use super::tiles::zeroed_layer;
use crate::support::error::Result;

pub fn peaks(scenario: &Scenario) -> Result<Vec<Peak>> {
    let mut layer: Vec<f32> = zeroed_layer(scenario.size)?;
    let mut peaks = Vec::new();
    for storm in &scenario.storms {
        for &particle in storm.iter() {
            strike(&mut layer, particle);
        }
        relax(&mut layer);
        peaks.push(highest_peak(&layer));
    }
    Ok(peaks)
}

fn strike(layer: &mut [f32], particle: Particle) {
    let size = layer.len() as f32;
    let energy = particle.energy as f32 * 1000.0;
    for (k, cell) in layer.iter_mut().enumerate() {
        let distance = (i64::from(particle.position) - k as i64).abs() + 1;
        let share = energy / size / (distance as f32).sqrt();
        if share.abs() >= 0.001 / size {
            *cell += share;
        }
    }
}

fn relax(layer: &mut [f32]) {
    let mut old_left = layer[0];
    for k in 1..layer.len() - 1 {
        let old_self = layer[k];
        layer[k] = (old_left + old_self + layer[k + 1]) / 3.0;
        old_left = old_self;
    }
}

fn highest_peak(layer: &[f32]) -> Peak {
    let mut best = Peak::default();
    for k in 1..layer.len() - 1 {
        let value = f64::from(layer[k]);
        if layer[k] > layer[k - 1] && layer[k] > layer[k + 1] && value > best.value {
            best = Peak { position: k, value };
        }
    }
    best
}
