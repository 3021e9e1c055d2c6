//! Whether a rubric means the same in a slot as on the whole machine.

use std::collections::BTreeSet;

use crate::config::{Config, GpuUse, Part, Scale, Variant};
use crate::problems::Hardware;
use crate::support::units::count;

const REMEDY: &str = "use fewer slots, or a rubric that fits one; `podium init --slots N` writes such a rubric, and a new `draw` runs a graded class again";

/// What staff must know before `problem` is judged in slots of so many `cores`.
pub fn slot_warnings(config: &Config, problem: &str, cores: usize) -> BTreeSet<String> {
    let parts = config
        .toolchains
        .keys()
        .flat_map(|name| config.parts(problem, Some(name)));
    let is_for_cores = |part: &Part| {
        let toolchain = part
            .toolchain
            .as_ref()
            .and_then(|name| config.toolchains.get(name));
        toolchain.is_none_or(|toolchain| toolchain.gpu != GpuUse::Required)
    };
    let mut findings = BTreeSet::new();
    for Part { rubric, .. } in parts.filter(is_for_cores) {
        let speed = &rubric.speed;
        let needed = rubric
            .scaling
            .map_or(1 + usize::from(speed.parallel), |scaling| scaling.workers);
        if needed > cores {
            findings.insert(format!("needs {needed} cores to measure parallelism, so right programs get a verdict but no grade"));
        }
        let top = match &speed.scale {
            Scale::Curve { to, .. } => *to,
            Scale::Thresholds(steps) => steps.last().map_or(0.0, |[speedup, _]| *speedup),
        };
        // A rival that uses all cores slows down in a slot too.
        let rival = config
            .problem(problem)
            .and_then(|(_, spec)| spec.variant(&speed.against));
        let keeps_its_time = match rival {
            Ok(Variant::BuiltIn(hardware)) => hardware != Hardware::AllCores,
            Ok(Variant::Rung(rung)) => rung.file.ends_with(".cu"),
            _ => true,
        };
        if keeps_its_time && speed.scale.most() > 0.0 && top > cores as f64 {
            findings.insert(format!(
                "gives all points for speed at {top}× the speed of {}, so programs may earn less than on the whole machine",
                speed.against
            ));
        }
    }
    let sentence = |finding| {
        format!(
            "a slot has {}, but the rubric of {problem} {finding}; {REMEDY}",
            count(cores, "core")
        )
    };
    findings.into_iter().map(sentence).collect()
}
