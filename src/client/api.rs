//! What travels between `podium serve` and its clients. docs/api.md describes it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::course::{JobState, Queue};
use crate::judge::{Report, Verdict};

pub const PREFIX: &str = "/api/v1";
/// Names one upload, so that sending it again makes no second submission.
pub const IDEMPOTENCY_KEY: &str = "idempotency-key";

/// How a submission is to be judged.
#[derive(Debug, Clone, Default)]
pub struct UploadOptions {
    pub queue: Queue,
    pub toolchain: Option<String>,
    pub sanitize: bool,
    pub profile: bool,
}

/// The course as one person sees it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Course {
    pub title: String,
    pub you: String,
    pub staff: bool,
    pub upload_bytes: u64,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Problem {
    pub name: String,
    pub about: String,
    pub toolchains: Vec<String>,
    /// With the person's extension, if they have one.
    pub deadline: Option<Timestamp>,
    pub ranked_is_open: bool,
    pub practice_left: u32,
    pub ranked_left: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Submission {
    pub id: i64,
    pub student: String,
    pub problem: String,
    pub queue: Queue,
    pub name: String,
    pub toolchain: Option<String>,
    /// A download from an LMS may not say.
    pub submitted_at: Option<Timestamp>,
    pub late: bool,
    pub state: JobState,
    /// While it waits: 1 is next.
    pub position: Option<usize>,
    /// While it runs: what the judge has begun so far.
    pub stages: Vec<String>,
    pub verdict: Option<Verdict>,
    pub speedup: Option<f64>,
    /// Why there is no report, if the judge itself failed.
    pub failure: Option<String>,
    /// Why a new run might give another verdict or time.
    #[serde(default)]
    pub stale: Option<String>,
    /// What the upload held that is not judged, in sentences. Lists leave them out.
    #[serde(default)]
    pub left_out: Vec<String>,
    /// One for each suite, the ranked one first. Lists leave them out.
    pub reports: Vec<Report>,
}

/// The body of every answer that is not a success.
#[derive(Debug, Serialize, Deserialize)]
pub struct Refused {
    pub error: String,
}

/// An upload may exceed `upload_bytes` by this much, for what the server drops from it: a `.git`
/// folder, built programs, a report beside the project.
pub const DROPPED_BYTES: u64 = 64 << 20;

pub fn too_large(upload_bytes: u64) -> String {
    format!(
        "a submission may hold at most {} KiB; leave out inputs, results and built programs",
        upload_bytes >> 10
    )
}
