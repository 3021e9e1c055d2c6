//! The most that a program's hardware could do, to set its rate against.

use std::hint::black_box;
use std::sync::OnceLock;
use std::time::Instant;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::results::Capacity;
use super::traced_run::Subject;
use crate::gpu::Resources;
use crate::machine::physical_cores;
use crate::support::error::Result;

pub fn of(subject: &Subject) -> Result<Capacity> {
    let problem = subject.suite.problem.spec;
    let least_operations = match (problem.code, problem.work_unit.as_deref()) {
        (Some(code), _) => code.least_operations,
        // A multiply-add counts as two.
        (None, Some(unit)) if unit.eq_ignore_ascii_case("FLOP") => Some(0.5),
        (None, _) => None,
    };
    let operations_per_s = match (least_operations, subject.on_gpu) {
        (None, _) => None,
        (_, true) => Resources::find().ok().map(|gpu| gpu.operations_per_s),
        (_, false) => {
            Some(core_operations_per_s(subject)? * subject.cores().min(physical_cores()) as f64)
        }
    };
    Ok(Capacity {
        cores: subject.cores(),
        on_gpu: subject.on_gpu,
        limit_per_s: operations_per_s
            .zip(least_operations)
            .map(|(all, each)| all / each * subject.runnable.nodes() as f64),
    })
}

fn core_operations_per_s(subject: &Subject) -> Result<f64> {
    static MEASURED: OnceLock<f64> = OnceLock::new();
    if let Some(&known) = MEASURED.get() {
        return Ok(known);
    }
    let _machine = subject.judge.own_machine()?;
    let trials = (0..10).map(|_| dispatch!(Level::new(), simd => multiply_adds_per_s(simd)));
    Ok(*MEASURED.get_or_init(|| trials.fold(0.0, f64::max)))
}

/// Of 32-bit numbers on the widest vectors, in enough chains to fill every pipe.
#[inline(always)]
fn multiply_adds_per_s<S: Simd>(simd: S) -> f64 {
    const ROUNDS: usize = 300_000;
    const CHAINS: usize = 10;
    let half = black_box(S::f32s::splat(simd, 0.5));
    let mut chains = black_box([half; CHAINS]);
    let start = Instant::now();
    for _ in 0..ROUNDS {
        for chain in &mut chains {
            *chain = chain.mul_add(half, half);
        }
    }
    black_box(chains);
    (ROUNDS * CHAINS * S::f32s::LEN) as f64 / start.elapsed().as_secs_f64()
}
