//! Finds out whether a program does its work on the GPU, with extra runs that are not timed.

use std::env;
use std::path::PathBuf;

use super::case::Case;
use super::case_run::{CaseRun, Role, RunMode};
use super::parallel_results::{GpuWork, KernelTimes};
use super::runnable::Runnable;
use super::{Event, Judge, PreparedSuite, SuiteRun, Verdict};
use crate::config::CaseKind;
use crate::gpu::cupti_candidates;
use crate::programs::shared_library;
use crate::support::environment::variable;
use crate::support::error::Result;

const METER_SOURCE: &str = "kernel_meter.c";
const METER_LINE: &str = "podium-kernels:";
const CUPTI_VARIABLE: &str = "PODIUM_CUPTI";
/// The driver then ignores compiled kernels, and may not compile any either. With lazy loading,
/// everything but a launch still works.
const WITHOUT_KERNELS: [(&str, &str); 4] = [
    ("CUDA_FORCE_PTX_JIT", "1"),
    ("CUDA_DISABLE_PTX_JIT", "1"),
    ("CUDA_CACHE_DISABLE", "1"),
    ("CUDA_MODULE_LOADING", "LAZY"),
];
/// Kernels do the work if they take this part of the program's time, or else this long.
const LEAST_SHARE: f64 = 0.01;
const LEAST_KERNEL_S: f64 = 0.001;

/// `None` if the judge could not find out.
pub fn measure(judge: &Judge, suite: &PreparedSuite, run: &SuiteRun) -> Result<Option<GpuWork>> {
    let cases = Vec::from_iter(suite.cases_of_kind(CaseKind::Ranked));
    let Some(runnable) = run.runnable().filter(|_| !cases.is_empty()) else {
        return Ok(None);
    };
    let _machine = judge.own_machine()?;
    judge.tell(Event::Stage(format!(
        "watching the kernels of {}",
        run.entry.name
    )));
    let mode = RunMode::new(run.mode.workers, Role::Instrumented);
    let run_on = |runnable: &Runnable, case: &Case| CaseRun::of(judge, suite, runnable, case, mode);

    let metered = with_meter(judge, runnable)?.and_then(|metered| {
        let mut total = KernelTimes::default();
        for case in &cases {
            let case_run = run_on(&metered, case);
            let (launches, kernel_s) = case_run
                .outcome
                .ok()
                .and(read_meter(&case_run.printed[0]))?;
            total.launches += launches;
            total.kernel_s += kernel_s;
            total.judged_s += run.entry.case(&case.name)?.judged_s?;
        }
        // The program can forge these figures, and further digits could smuggle a hidden input out.
        let rounded = |figure: f64| format!("{figure:.2e}").parse().unwrap_or(0.0);
        Some(KernelTimes {
            launches: rounded(total.launches as f64) as u64,
            kernel_s: rounded(total.kernel_s),
            ..total
        })
    });
    if let Some(times) = metered {
        return Ok(Some(GpuWork {
            does_the_work: times.kernel_s >= LEAST_KERNEL_S.min(LEAST_SHARE * times.judged_s),
            kernels: metered,
        }));
    }

    // Without CUPTI, the question is whether it can find its answers while no kernel can start.
    let blocked = with_settings(runnable, WITHOUT_KERNELS, []);
    let mut failures = cases
        .iter()
        .filter_map(|case| run_on(&blocked, case).outcome.err());
    let failure = failures.next().map(|failure| failure.verdict);
    Ok((failure != Some(Verdict::JudgeError)).then_some(GpuWork {
        does_the_work: failure.is_some(),
        kernels: None,
    }))
}

/// `runnable` with the library that times its kernels. `None` if that cannot be built here.
pub fn with_meter(judge: &Judge, runnable: &Runnable) -> Result<Option<Runnable>> {
    let Ok(Some(library)) = shared_library(&judge.builder()?, METER_SOURCE) else {
        return Ok(None);
    };
    let mut libraries = match variable(CUPTI_VARIABLE) {
        Some(chosen) => vec![PathBuf::from(chosen)],
        None => cupti_candidates(),
    };
    libraries.dedup();
    let listed = env::join_paths(&libraries).unwrap_or_default();
    let settings = [
        ("CUDA_INJECTION64_PATH", &*library.to_string_lossy()),
        (CUPTI_VARIABLE, &listed.to_string_lossy()),
    ];
    let files = libraries
        .into_iter()
        .filter(|path| path.is_absolute() && path.is_file());
    Ok(Some(with_settings(
        runnable,
        settings,
        files.chain(library.parent().map(PathBuf::from)),
    )))
}

fn with_settings<'a>(
    runnable: &Runnable,
    settings: impl IntoIterator<Item = (&'a str, &'a str)>,
    readable: impl IntoIterator<Item = PathBuf>,
) -> Runnable {
    let mut runnable = runnable.clone();
    if let Runnable::Program {
        program,
        confinement,
        ..
    } = &mut runnable
    {
        let settings = settings.into_iter();
        (program.toolchain.env).extend(settings.map(|(name, value)| (name.into(), value.into())));
        confinement.readable.extend(readable);
    }
    runnable
}

/// The launches and their seconds, over all processes that the meter reported on.
fn read_meter(stderr: &str) -> Option<(u64, f64)> {
    let of_line = |line: &str| {
        let (launches, nanoseconds) = line.strip_prefix(METER_LINE)?.trim().split_once(' ')?;
        let launches: u32 = launches.parse().ok()?;
        Some((
            launches.into(),
            nanoseconds.parse::<u64>().ok()? as f64 / 1e9,
        ))
    };
    let each = stderr.lines().filter_map(of_line);
    each.reduce(|a: (u64, f64), b| (a.0 + b.0, a.1 + b.1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::feed_damaged;

    const PRINTED: &str = "hello\npodium-kernels: 3 1500000000\n\npodium-kernels: 1 500000000\n";

    #[test]
    fn the_meters_lines_add_up_and_damaged_ones_are_left_out() {
        assert_eq!(read_meter(PRINTED), Some((4, 2.0)));
        feed_damaged(&[PRINTED, "podium-kernels: 0 0"], 1000, |bytes| {
            let read = read_meter(&String::from_utf8_lossy(bytes));
            assert!(read.is_none_or(|(_, seconds)| seconds.is_finite()));
            read.is_some()
        });
    }
}
