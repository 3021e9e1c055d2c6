//! What was found out about a program's parallelism, as plain data and in words.

use serde::{Deserialize, Serialize};

use super::{Entry, ScalingPoint};
use crate::support::units;

/// A program that is not this much faster than on one worker does not count as parallel.
pub const PARALLEL_SPEEDUP: f64 = 1.2;
/// A run with this much processor time for each second has used more than one core.
const SEVERAL_CORES: f64 = 1.1;

/// What was measured for `speed.parallel` and `scaling`, besides the scaling points.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Parallelism {
    /// The cores that its timed runs could use.
    pub cores: usize,
    /// The time on one worker that the speedups of the scaling points rest on.
    pub one_worker_s: f64,
    pub one_worker: OneWorker,
    /// The scaling points are for cases with this many times the work of the suite's.
    pub growth: Option<f64>,
    /// Other software took cores that the program needed.
    pub was_busy: bool,
    /// It is built to start threads, or runs as several ranks.
    #[serde(default)]
    pub has_workers: bool,
    /// All its `cores` are hardware threads of one physical core.
    pub shares_one_core: bool,
    /// For a program that is judged as a GPU program.
    pub gpu: Option<GpuWork>,
}

impl Parallelism {
    pub fn is_on_gpu(&self) -> bool {
        self.gpu.is_some_and(|gpu| gpu.does_the_work)
    }

    /// What a reader of the scaling points must know. Each is a clause.
    pub fn caveats(&self) -> Vec<String> {
        let conduct = match self.one_worker {
            OneWorker::Works => None,
            OneWorker::Idles => Some("it is idle for much of its time"),
            OneWorker::Stalls => Some("it uses far more processor time than on two"),
            OneWorker::Fails => Some("it fails, as a program with a master rank may"),
        };
        let counted = units::time(self.one_worker_s);
        let conduct =
            conduct.map(|how| format!("on one worker {how}, so that run counts as {counted}"));
        let load = "other software kept the machine busy, so a quiet run may show more";
        let growth = self.growth.map(|growth| {
            format!("its runs are very short, so it was timed again on cases with {growth:.0} times the work")
        });
        growth
            .into_iter()
            .chain(conduct)
            .chain(self.was_busy.then(|| load.to_owned()))
            .collect()
    }
}

/// What a program does when it has one worker.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OneWorker {
    #[default]
    Works,
    /// It leaves the processor unused for much of its time.
    Idles,
    /// It uses far more processor time than two workers do together.
    Stalls,
    /// An MPI program that needs at least two ranks.
    Fails,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct GpuWork {
    pub does_the_work: bool,
    /// `None` where they cannot be timed.
    pub kernels: Option<KernelTimes>,
}

/// Sums over one run of each ranked case.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct KernelTimes {
    pub launches: u64,
    pub kernel_s: f64,
    pub judged_s: f64,
}

impl GpuWork {
    /// A clause about the program.
    pub fn describe(&self) -> String {
        match self.kernels {
            Some(KernelTimes { launches: 0, .. }) => "it launches no kernel".to_owned(),
            Some(times) => format!(
                "its {} on the GPU {} {}{} of its {}",
                units::count(times.launches as usize, "kernel run"),
                if times.launches == 1 { "takes" } else { "take" },
                if self.does_the_work { "" } else { "only " },
                units::time(times.kernel_s),
                units::time(times.judged_s),
            ),
            None if self.does_the_work => "its answers need its kernels on the GPU".to_owned(),
            None => "it launches no kernel that its answers need".to_owned(),
        }
    }
}

impl ScalingPoint {
    pub fn uses_several_cores(&self) -> bool {
        self.cpu_s > Some(SEVERAL_CORES * self.time_s)
    }

    fn uses_one_core(&self) -> bool {
        self.cpu_s.is_some() && !self.uses_several_cores() && !self.is_parallel()
    }
}

impl Entry {
    /// The point that shows whether it is parallel on `workers`. A program without threads that uses
    /// one of many cores does the same with fewer.
    pub fn evidence_for(&self, workers: usize) -> Option<&ScalingPoint> {
        let found = self.parallelism?;
        let on_more = (self.scaling_on(found.cores))
            .filter(|point| workers <= found.cores && !found.has_workers && point.uses_one_core());
        self.scaling_on(workers).or(on_more)
    }

    /// A clause that says why the program does not count as parallel on `workers`, if it was
    /// measured there and does not.
    pub fn lack_of_parallelism(&self, workers: usize) -> Option<String> {
        let found = self.parallelism?;
        if let Some(gpu) = found.gpu {
            return (!gpu.does_the_work).then(|| gpu.describe());
        }
        let point = self
            .evidence_for(workers)
            .filter(|point| workers > 1 && !point.is_parallel())?;
        let lack = format!(
            "on {} cores it is {} as fast as on one ({} against {}); parallel means at least {PARALLEL_SPEEDUP}× and 1 ms less",
            point.workers,
            units::factor(point.speedup),
            units::time(point.time_s),
            units::time(found.one_worker_s),
        );
        Some([vec![lack], found.caveats()].concat().join("; "))
    }
}
