//! Things worth knowing about an entry's times and answers that change no verdict.

use serde::{Deserialize, Serialize};

use super::cases::Case;
use super::launch::Launch;
use super::results::CaseResult;
use super::statistics::median;

/// A slow reader, such as `fscanf`, on a slow machine.
const READ_BYTES_PER_S: f64 = 20e6;
const LOAD_BYTES_PER_S: f64 = 200e6;
/// How late the judge can wake on a busy machine.
const SLACK_S: f64 = 0.005;
const PLAIN_STARTUP_S: f64 = 0.15;
/// With a CUDA context or `mpirun`.
const HEAVY_STARTUP_S: f64 = 2.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flag {
    ReportedTimeTooLow,
    ReportedTimeTooHigh,
    NoReportedTime,
    SlowStart,
    InputNotOpened,
    ProcessClock,
    AnswersVary,
    Estimated,
}

impl Flag {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Estimated => {
                "it cannot finish some case, so its time there, and 1.0× with it, comes from a slice or from a faster variant"
            }
            Self::ReportedTimeTooLow => {
                "its Time: line is far below what the judge measured. Start CUDA or MPI before opening an \
                 input, wait for the GPU before stopping the timer, and free memory after printing"
            }
            Self::ReportedTimeTooHigh => {
                "its Time: line is above what the judge measured. Is it in seconds, and wall time rather than clock()?"
            }
            Self::NoReportedTime => "it prints no Time: line with a number of seconds",
            Self::SlowStart => {
                "it spends long before opening its input, which the clock leaves out"
            }
            Self::InputNotOpened => {
                "it answered without opening its input, so it is timed from its start"
            }
            Self::ProcessClock => {
                "the temporary folder's file system has no leases, so times include start-up; point TMPDIR at a local disk"
            }
            Self::AnswersVary => {
                "its answers pass but differ between runs: a changing order of additions, or a race"
            }
        }
    }
}

impl std::fmt::Display for Flag {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.serialize(out)
    }
}

/// The flags that a timed case's medians earn.
pub fn of_times(result: &CaseResult, case: &Case, launch: &Launch) -> Vec<Flag> {
    let Some(judged) = result.judged_s else {
        return Vec::new();
    };
    let unexplained = judged - SLACK_S - case.input_bytes as f64 / READ_BYTES_PER_S;
    let startup = median(result.samples.iter().filter_map(|sample| sample.startup_s));
    let usual_startup = case.public_bytes as f64 / LOAD_BYTES_PER_S
        + if launch.starts_slowly() {
            HEAVY_STARTUP_S
        } else {
            PLAIN_STARTUP_S
        };
    let flags = [
        (Flag::NoReportedTime, result.reported_s.is_none()),
        (
            Flag::ReportedTimeTooLow,
            result
                .reported_s
                .is_some_and(|reported| reported < unexplained / 2.0),
        ),
        (
            Flag::ReportedTimeTooHigh,
            result
                .reported_s
                .is_some_and(|reported| reported > judged * 1.05 + SLACK_S),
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
