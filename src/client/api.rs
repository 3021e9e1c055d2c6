//! What travels between `podium serve` and its clients. docs/api.md describes it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::course::{JobState, Queue, Subtotal};
use crate::judge::{OwnCase, Report, Verdict};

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
    /// For practice, in place of the public cases.
    pub own_case: Option<OwnCase>,
    /// For practice, the number of an earlier submission to time it against.
    pub baseline: Option<i64>,
}

/// The course as one person sees it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Course {
    pub title: String,
    pub you: String,
    pub staff: bool,
    pub upload_bytes: u64,
    /// For the input files of an own case. 0 if the course runs no such case.
    #[serde(default)]
    pub input_bytes: u64,
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Problem {
    pub name: String,
    pub about: String,
    pub toolchains: Vec<String>,
    /// With the person's extension, if they have one.
    pub deadline: Option<Timestamp>,
    /// The last moment for a ranked submission.
    pub closes_at: Option<Timestamp>,
    pub ranked_is_open: bool,
    pub practice_left: u32,
    pub ranked_left: u32,
    /// `None` for staff.
    pub grade: Option<Grade>,
}

/// A student's row of the gradebook.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grade {
    /// `None` is "not graded", which is never a zero.
    pub points: Option<f64>,
    pub out_of: f64,
    pub not_graded: Option<String>,
    pub parts: Vec<GradePart>,
    /// One for each named part of the assignment.
    #[serde(default)]
    pub subtotals: Vec<Subtotal>,
    /// The number of the submission that counts.
    pub submission: Option<i64>,
    pub stale: Option<String>,
    /// It rests on the running leaderboard's cases, and not on the final ones.
    pub provisional: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GradePart {
    pub name: String,
    pub points: f64,
    /// `None` for a penalty or an override.
    pub out_of: Option<f64>,
    pub reason: String,
}

impl Grade {
    /// The submission whose points a new one would take away, if the last counts. It may still wait.
    pub fn at_stake(&self) -> Option<i64> {
        let is_overridden = self.parts.iter().any(|part| part.name == "override");
        self.submission
            .filter(|_| self.points != Some(0.0) && !is_overridden)
    }

    /// The points of each part that has some, while another part leaves the student without a total.
    pub fn graded_parts(&self) -> Option<String> {
        let each = self.subtotals.iter().filter(|_| self.points.is_none());
        let each = Vec::from_iter(
            each.filter_map(|own| Some(format!("{} {} of {}", own.part, own.points?, own.out_of))),
        );
        (!each.is_empty()).then(|| each.join(", "))
    }

    pub fn total(&self) -> String {
        let graded = |points| format!("{points} of {}", self.out_of);
        self.points.map_or("not graded".to_owned(), graded)
    }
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
    /// While it waits: about how long until the judge starts on it.
    pub wait_s: Option<f64>,
    /// Those of the student's own case, if it runs on one.
    pub arguments: Option<Vec<String>>,
    /// The reader's present grade, or for staff its author's. Only a ranked submission has it, when it is new or done. Lists leave it out.
    pub grade: Option<Grade>,
    /// Comes with `grade`, if this submission takes the place of a better one.
    pub warning: Option<String>,
    /// Whether it failed a case whose input it may have. Lists leave it out.
    #[serde(default)]
    pub has_public_failure: bool,
    /// The command that runs that case again in `repeat_folder`. Lists leave it out.
    pub repeat: Option<Vec<String>>,
    /// While it runs: what the judge has begun so far.
    pub stages: Vec<String>,
    pub verdict: Option<Verdict>,
    pub speedup: Option<f64>,
    /// For an assignment with parts.
    #[serde(default)]
    pub parts: Vec<PartVerdict>,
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

/// On the part's ranked suite.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PartVerdict {
    pub part: String,
    pub verdict: Verdict,
    pub speedup: Option<f64>,
}

/// The body of every answer that is not a success.
#[derive(Debug, Serialize, Deserialize)]
pub struct Refused {
    pub error: String,
}

/// An upload may exceed `upload_bytes` by this much, for what the server drops from it: a `.git`
/// folder, built programs, a report beside the project.
pub const DROPPED_BYTES: u64 = 64 << 20;

/// The folder in the download that repeats a submission's failure.
pub fn repeat_folder(id: i64) -> String {
    format!("repeat-{id}")
}

pub fn too_large(upload_bytes: u64) -> String {
    format!(
        "a submission may hold at most {} KiB; leave out inputs, results and built programs",
        upload_bytes >> 10
    )
}
