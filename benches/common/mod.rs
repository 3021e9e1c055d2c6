//! What the benchmarks share. Each times a real program by the `Time:` line it prints, which
//! covers its hot loop alone, so our variants and their peers are measured the same way.
#![allow(dead_code, reason = "each benchmark uses its own part")]

#[path = "../../tests/common/mod.rs"]
pub mod harness;

use std::path::Path;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput};
use harness::{PODIUM, Workspace, finish, variants};

/// Programs that run side by side on one input.
pub struct Contest<'a> {
    group: BenchmarkGroup<'a, WallTime>,
    workspace: &'a Workspace,
    arguments: String,
    result: Option<String>,
}

impl<'a> Contest<'a> {
    /// `work` is the number of pairs, hashes or the like in one run.
    pub fn new(
        criterion: &'a mut Criterion,
        workspace: &'a Workspace,
        name: &str,
        arguments: &str,
        work: u64,
    ) -> Self {
        let mut group = criterion.benchmark_group(name);
        group
            .sample_size(10)
            .sampling_mode(SamplingMode::Flat)
            .warm_up_time(Duration::from_millis(1))
            .measurement_time(Duration::from_secs(2))
            .throughput(Throughput::Elements(work));
        let arguments = arguments.trim().to_owned();
        Self {
            group,
            workspace,
            arguments,
            result: None,
        }
    }

    /// Times each variant of `problem` that this machine can run, apart from `except`.
    pub fn variants(&mut self, problem: &str, except: &[&str]) -> &mut Self {
        for variant in variants()
            .into_iter()
            .filter(|variant| !except.contains(variant))
        {
            self.time(
                variant,
                Path::new(PODIUM),
                &format!("solve {problem} --variant {variant}"),
            );
        }
        self
    }

    pub fn peer(&mut self, name: &str, program: &Path) -> &mut Self {
        self.time(name, program, "");
        self
    }

    fn time(&mut self, name: &str, program: &Path, flags: &str) {
        let mut command = self
            .workspace
            .program(program, &format!("{flags} {}", self.arguments));
        let mut run = || {
            let finished = finish(&mut command).success();
            let time = finished
                .stdout
                .lines()
                .find_map(|line| line.strip_prefix("Time:"));
            let seconds = time.expect("a Time: line").trim().parse().expect("seconds");
            let result = finished.result();
            assert_eq!(
                self.result.get_or_insert_with(|| result.clone()),
                &result,
                "{name}"
            );
            Duration::from_secs_f64(seconds)
        };
        self.group.bench_function(name, |bencher| {
            bencher.iter_custom(|runs| (0..runs).map(|_| run()).sum());
        });
    }
}
