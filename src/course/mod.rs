//! A course: who handed in what, what the judge found, and what that is worth.
//!
//! ```text
//! hand-in → Submission → queue → executor (this machine, or Slurm) → SuiteResult → Score → Gradebook
//! ```
//!
//! The store holds facts only. Points and ranks are worked out from them and judge.toml whenever
//! a `Gradebook` is loaded, so a new rubric needs no new run.

mod boards;
mod ci;
mod class;
mod deadline;
mod decision;
mod freshness;
mod gradebook;
mod grader;
mod identity;
mod init;
mod intake;
mod job;
mod mentions;
mod own_case;
mod own_grade;
mod points;
mod problem_folder;
pub mod queue;
mod ready_suite;
pub mod roster;
mod roster_sheet;
mod round;
mod scorer;
mod search;
mod secret_guard;
mod slot_fit;
mod store;
mod student;
mod submission;
mod suite_result;
mod unchanged_starters;
mod upgrade;

pub use boards::Board;
pub use class::{Class, check_class};
pub use deadline::Deadline;
pub use decision::{Action, Decision};
pub use freshness::{Freshness, Staleness};
pub use gradebook::{Gradebook, Row};
pub use grader::Grader;
pub use identity::{Identity, as_moodle_writes, fold};
pub use init::write_course;
pub use intake::{Intake, Layout, Reading, Taken};
pub use job::{Job, JobState, PartSuite};
pub use own_grade::OwnGrade;
pub use points::{Award, Item, Score, Subtotal, SuiteVerdict};
pub use problem_folder::{Outcome, Pack, check_problem, write_problem};
pub use round::Round;
pub use scorer::View;
pub use search::{Search, without_accents};
pub use secret_guard::{adopt_secret, check_secret};
pub use slot_fit::slot_warnings;
pub use store::{Account, CommonFailure, DatedTime, Detail, SESSION_LIFE, Store};
pub use student::{Labels, Student};
pub use submission::{IntakeStep, Queue, Submission, Unmatched};
pub use suite_result::SuiteResult;
pub use upgrade::{open_existing_store, open_store};
