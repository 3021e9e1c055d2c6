//! A case that is ready to run: its staged inputs and its answer key.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use super::inputs::Inputs;
use super::runnable::Runnable;
use crate::config::CaseSpec;
use crate::problems::AnswerKey;

pub struct Case {
    pub name: String,
    pub spec: CaseSpec,
    /// Nothing of its input, answer or output may be shown.
    pub hidden: bool,
    pub inputs: Inputs,
    pub input_bytes: u64,
    pub public_bytes: u64,
    pub key: AnswerKey,
    /// What the reference wrote to `{output}`. The key then only sums that up.
    pub answer_file: Option<Vec<u8>>,
    /// The smaller case on which the reference is timed instead.
    pub slice: Option<Box<Case>>,
    /// The variant that is timed instead of the reference.
    pub baseline: Option<Runnable>,
    /// Seconds that the reference's process takes, once known.
    pub reference_s: OnceLock<f64>,
    pub set_up_times: Mutex<SetUpTimes>,
}

/// Seconds until the staff's programs reach the start mark, by the program's name and a number of ranks.
type SetUpTimes = BTreeMap<(String, usize), Vec<f64>>;
