//! What staff did on the online judge, with who, when and why.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone)]
pub struct Decision {
    pub problem: Option<String>,
    pub student: Option<i64>,
    pub action: Action,
    /// The id of a member of the staff.
    pub made_by: i64,
    pub made_at: Timestamp,
    pub reason: String,
}

/// The store keeps these as JSON, so their names must not change.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Action {
    /// It holds for the student's whole team. `None` withdraws the last one.
    Extension {
        deadline: Option<Timestamp>,
    },
    /// `None` withdraws the last one.
    Override {
        points: Option<f64>,
    },
    NewToken,
    RevokeToken,
    /// `None` is the whole class.
    Rejudge {
        submission: Option<i64>,
    },
    FinalGrading {
        submissions: usize,
    },
}
