//! Judging: cases → build → run → verify → statistics → rank.
//!
//! A `Judge` holds what all problems share. A suite then goes through three types, which keep the
//! steps in order: `PreparedSuite` has its cases, `CheckedSuite` has run the reference on the
//! checks, and `TimedSuite` has timed it and yields the `Report`.

mod baseline;
mod blame;
mod case;
mod case_run;
mod checks;
mod comparison;
mod contestant;
mod context;
mod diagnose;
mod draw;
mod event;
pub mod explain;
mod failure;
pub mod fingerprint;
mod flags;
mod gpu_work;
mod growth;
mod inputs;
mod named_files;
mod options;
mod outputs;
mod own_case;
mod parallel_results;
mod parallelism;
mod part_source;
mod preparation;
mod problem;
mod races;
mod rank;
mod results;
mod runnable;
mod sanitize;
mod scaling;
mod self_test;
mod series;
mod set_up;
mod shared_cores;
mod short_runs;
mod staff_tools;
mod stages;
mod start;
mod statistics;
mod suite;
mod suite_run;
mod tally;
mod timing;
mod values;
mod verify;
mod warm_up;

pub use comparison::{Baseline, Change, Comparison};
pub use contestant::Contestant;
pub use context::{Judge, SandboxPolicy};
pub use draw::Draw;
pub use event::{Event, Events};
pub use fingerprint::Fingerprint;
pub use named_files::imported_by;
pub use options::{Options, Selection};
pub use own_case::OwnCase;
pub use parallel_results::Parallelism;
pub use rank::{drift, rank, ranked_time};
pub use results::{CaseResult, Entry, Flag, Report, ScalingPoint, Verdict};
pub use runnable::Workers;
pub use self_test::SelfTest;
pub use stages::{CheckedSuite, TimedSuite};
pub use suite::PreparedSuite;
pub use suite_run::SuiteRun;
pub use tally::{Eligibility, Tally};
