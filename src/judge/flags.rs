//! Finds the times that are odd enough to earn a flag.

use super::case::Case;
use super::results::{CaseResult, Flag};
use super::runnable::Runnable;
use super::statistics::median;

/// A slow reader, such as `fscanf`, on a slow machine.
pub const READ_BYTES_PER_S: f64 = 20e6;
const LOAD_BYTES_PER_S: f64 = 200e6;
/// How late the judge can wake on a busy machine.
const SLACK_S: f64 = 0.005;
const PLAIN_STARTUP_S: f64 = 0.15;
/// The start-up time that is allowed with a CUDA context or `mpirun`.
const HEAVY_STARTUP_S: f64 = 2.0;
/// A first run is far slower than the median if it takes this many times as long, and so much longer.
const FIRST_RUN_FACTOR: f64 = 1.5;
const FIRST_RUN_SLACK_S: f64 = 0.02;

/// The flags that a timed case's medians earn.
pub fn of_times(result: &CaseResult, case: &Case, runnable: &Runnable) -> Vec<Flag> {
    let Some(judged) = result.judged_s else {
        return Vec::new();
    };
    let unexplained = judged - SLACK_S - case.input_bytes as f64 / READ_BYTES_PER_S;
    let startup = median(result.samples.iter().filter_map(|sample| sample.startup_s));
    let usual_startup = case.public_bytes as f64 / LOAD_BYTES_PER_S
        + if runnable.starts_slowly() {
            HEAVY_STARTUP_S
        } else {
            PLAIN_STARTUP_S
        };
    // Any other program need not print a time, and its clock includes writing a file and exiting.
    let prints_answer = case.answer_file.is_none() && case.inputs.result_label.is_none();
    let mut later = result.samples.iter().map(|sample| sample.judged_s);
    let is_first_far_slower = later
        .next()
        .zip(median(later))
        .is_some_and(|(first, later)| {
            first > later * FIRST_RUN_FACTOR && first > later + FIRST_RUN_SLACK_S
        });
    let flags = [
        (
            Flag::FasterWhenRepeated,
            is_first_far_slower && runnable.can_remember(),
        ),
        (
            Flag::NoReportedTime,
            result.reported_s.is_none() && prints_answer,
        ),
        (
            Flag::ReportedTimeTooLow,
            result
                .reported_s
                .is_some_and(|reported| reported < unexplained / 2.0 && prints_answer),
        ),
        (
            Flag::ReportedTimeTooHigh,
            result
                .reported_s
                .is_some_and(|reported| reported > judged * 1.05 + SLACK_S),
        ),
        (
            Flag::SlowSetUp,
            median(result.samples.iter().filter_map(|sample| sample.charged_s))
                .is_some_and(|charged| charged > 0.0),
        ),
        (
            Flag::SlowStart,
            startup.is_some_and(|startup| startup > usual_startup),
        ),
    ];
    flags
        .into_iter()
        .filter_map(|(flag, earned)| earned.then_some(flag))
        .collect()
}
