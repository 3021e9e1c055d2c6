//! What the benchmarks share. Each times a real program by the `Time:` line it prints, which
//! covers its hot loop alone, so our variants and their peers are measured the same way.
#![allow(dead_code, reason = "each benchmark uses its own part")]

pub mod hardware;
#[path = "../../tests/common/mod.rs"]
pub mod harness;

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput};
use hardware::Bound;
use harness::{PODIUM, Workspace, finish, variants};

/// Programs that run side by side on one input.
pub struct Contest<'a> {
    group: BenchmarkGroup<'a, WallTime>,
    workspace: &'a Workspace,
    arguments: String,
    result: Option<String>,
    name: String,
    work: f64,
    /// On the processor, and on the GPU.
    bounds: Option<[Bound; 2]>,
    /// Each program's median seconds.
    medians: Vec<(String, f64)>,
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
            name: name.to_owned(),
            work: work as f64,
            bounds: None,
            medians: Vec::new(),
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

    /// Adds each variant's share of the hardware's limit to the summary.
    pub fn bounded_by(&mut self, cpu: Bound, gpu: Bound) -> &mut Self {
        self.bounds = Some([cpu, gpu]);
        self
    }

    pub fn peer(&mut self, name: &str, program: &Path) -> &mut Self {
        self.time(name, program, "");
        self
    }

    /// For a peer that takes too long for criterion's ten runs. Call it after `variants`.
    pub fn slow_peer(&mut self, name: &str, program: &Path) -> &mut Self {
        if !self.medians.is_empty() {
            let seconds = run(
                &mut self.workspace.program(program, &self.arguments),
                &mut self.result,
            );
            self.medians.push((name.to_owned(), seconds));
        }
        self
    }

    fn time(&mut self, name: &str, program: &Path, flags: &str) {
        let mut command = self
            .workspace
            .program(program, &format!("{flags} {}", self.arguments));
        let mut times: Vec<f64> = Vec::new();
        self.group.bench_function(name, |bencher| {
            bencher.iter_custom(|runs| {
                let first = times.len();
                times.extend((0..runs).map(|_| run(&mut command, &mut self.result)));
                Duration::from_secs_f64(times[first..].iter().sum())
            });
        });
        // There are none if criterion's filter left this program out.
        times.sort_by(f64::total_cmp);
        self.medians.extend(
            times
                .get(times.len() / 2)
                .map(|&median| (name.to_owned(), median)),
        );
    }

    fn limit(&self, variant: &str, cores: f64) -> Option<f64> {
        let [cpu, gpu] = self.bounds?;
        match variant {
            "tuned" => cpu.core_limit(),
            "rayon" => Some(cpu.core_limit()? * cores),
            "cuda" => gpu.gpu_limit(),
            _ => None,
        }
    }
}

/// The program's reported seconds. Its result must be the `agreed` one, or becomes that.
fn run(command: &mut Command, agreed: &mut Option<String>) -> f64 {
    let finished = finish(command).success();
    let time = finished
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("Time:"));
    let seconds = time.expect("a Time: line").trim().parse().expect("seconds");
    let result = finished.result();
    assert_eq!(
        agreed.get_or_insert_with(|| result.clone()),
        &result,
        "{command:?}"
    );
    seconds
}

/// Prints each variant's ratio to every peer, and its share of the hardware's limit.
impl Drop for Contest<'_> {
    fn drop(&mut self) {
        let cores = std::thread::available_parallelism().map_or(1, usize::from) as f64;
        let is_fast = |name: &str| ["tuned", "rayon", "cuda"].contains(&name);
        for (name, seconds) in &self.medians {
            let rate = self.work / seconds;
            let mut line = format!(
                "= {} {name}: {:.3} ms, {rate:.3e}/s",
                self.name,
                1e3 * seconds
            );
            for (other, slower) in self.medians.iter().filter(|_| is_fast(name)) {
                if !is_fast(other) {
                    line += &format!(", {:.1}× {other}", slower / seconds);
                } else if name == "rayon" && other == "tuned" {
                    line += &format!(", {:.2} × {cores} cores × tuned", slower / seconds / cores);
                }
            }
            let share = self
                .limit(name, cores)
                .map(|limit| format!(", {:.0}% of the limit", 100.0 * rate / limit));
            println!("{line}{}", share.unwrap_or_default());
        }
    }
}
