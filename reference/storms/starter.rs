//! Energy storms: a correct sequential program to start from. The rules are in statement.md.
//! Usage: PROGRAM SIZE STORM_FILE...

use std::error::Error;
use std::time::Instant;

struct Particle {
    position: i64,
    energy: i32,
}

// ==== PARALLELISE FROM HERE ====

/// Returns the position and value of each storm's peak.
fn simulate(size: usize, storms: &[Vec<Particle>]) -> Vec<(usize, f32)> {
    let mut layer = vec![0.0_f32; size];
    let mut peaks = Vec::new();
    for storm in storms {
        // 1. Every particle adds energy to every cell.
        let amplitude = |particle: &Particle| particle.energy as f32 * 1000.0 / size as f32;
        let amplitudes: Vec<f32> = storm.iter().map(amplitude).collect();
        for (k, cell) in layer.iter_mut().enumerate() {
            let mut sum = *cell;
            for (particle, amplitude) in storm.iter().zip(&amplitudes) {
                let distance = (particle.position - k as i64).abs() + 1;
                let share = amplitude / (distance as f32).sqrt();
                if share.abs() >= 0.001 / size as f32 {
                    sum += share;
                }
            }
            *cell = sum;
        }

        // 2. Each interior cell becomes the mean of three.
        let old = layer.clone();
        for k in 1..size - 1 {
            layer[k] = (old[k - 1] + old[k] + old[k + 1]) / 3.0;
        }

        // 3. The highest positive cell that is above both neighbours.
        let mut best = (0, 0.0);
        for k in 1..size - 1 {
            if layer[k] > layer[k - 1] && layer[k] > layer[k + 1] && layer[k] > best.1 {
                best = (k, layer[k]);
            }
        }
        peaks.push(best);
    }
    peaks
}

// ==== PARALLELISE UP TO HERE ====

fn read_storm(path: &str) -> Result<Vec<Particle>, Box<dyn Error>> {
    let text = std::fs::read_to_string(path)?;
    let mut words = text.trim_start_matches('\u{feff}').split_ascii_whitespace();
    let mut next =
        || -> Result<i32, Box<dyn Error>> { Ok(words.next().ok_or("too few pairs")?.parse()?) };
    let mut storm = Vec::new();
    for _ in 0..next()? {
        let (position, energy) = (next()?.into(), next()?);
        storm.push(Particle { position, energy });
    }
    Ok(storm)
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let size = arguments
        .next()
        .ok_or("usage: PROGRAM SIZE STORM_FILE...")?
        .parse()?;
    // The judge's clock starts when the first file is opened.
    let storms: Result<Vec<_>, _> = arguments.map(|path| read_storm(&path)).collect();
    let storms = storms?;

    let start = Instant::now();
    let peaks = simulate(size, &storms);
    println!("\nTime: {:.6}", start.elapsed().as_secs_f64());
    let mut line = String::from("Result:");
    for (position, value) in peaks {
        line += &format!(" {position} {value:.6}");
    }
    println!("{line}");
    Ok(())
}
