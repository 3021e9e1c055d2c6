//! A course: who handed in what, what the judge found, and what that is worth.
//!
//! ```text
//! intake → Store ← Grader (here, or on Slurm)
//!            ↓
//!        Gradebook (points, leaderboards)
//! ```
//!
//! The store holds facts only. Points and ranks are worked out from them and judge.toml whenever
//! a `Gradebook` is loaded, so a new rubric needs no new run.

mod ci;
mod class;
mod gradebook;
mod grader;
mod init;
pub mod intake;
mod order;
pub mod plan;
mod points;
mod records;
pub mod slurm;
mod store;

pub use gradebook::{Board, Gradebook, Row, View};
pub use grader::Grader;
pub use init::write_course;
pub use intake::Intake;
pub use order::{Order, Round};
pub use points::{Part, Score};
pub use records::{Identity, Queue, Student, Submission, SuiteResult, Unmatched, fold};
pub use store::{Detail, Store};
