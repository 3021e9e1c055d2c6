//! `podium intake`: takes back what `podium grade` has read.

use clap::{Args, Subcommand};

use super::ConfigFlag;
use crate::course::queue::{self, Owner};
use crate::course::{IntakeStep, Store, Student, open_existing_store};
use crate::report::intake::Steps;
use crate::support::error::{Error, Exit, Result};
use crate::support::output::Output;
use crate::support::text::one_line;
use crate::support::units::count;

#[derive(Args)]
#[command(mut_arg("config", |flag| flag.global(true)))]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    config: ConfigFlag,
}

#[derive(Subcommand)]
enum Action {
    /// List the downloads that were read and the students who were removed, with their numbers
    List { problem: String },
    /// Set aside what a download added, and take back what it changed
    Undo {
        problem: String,
        /// From `podium intake list` [default: the latest download]
        number: Option<i64>,
    },
    /// Set aside all of one student's submissions for a problem
    Remove {
        problem: String,
        /// A name, email, LMS id or pseudonym
        student: String,
    },
    /// Bring back what `undo` or `remove` set aside, with its results
    Restore {
        problem: String,
        /// From `podium intake list` [default: what was set aside last]
        number: Option<i64>,
    },
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let config = arguments.config.load()?;
    let (Action::List { problem }
    | Action::Undo { problem, .. }
    | Action::Remove { problem, .. }
    | Action::Restore { problem, .. }) = &arguments.action;
    let (problem, store) = (config.problem(problem)?.0, open_existing_store(&config)?);
    let is_change = !matches!(arguments.action, Action::List { .. });
    let _only_grader = is_change
        .then(|| queue::lock(&store, Owner::Grade(problem)))
        .transpose()?;
    let steps = store.intake_steps(problem)?;
    out.line(match &arguments.action {
        Action::List { .. } if steps.is_empty() => format!("No download was read for {problem}."),
        Action::List { .. } => Steps(&steps, &config.course).to_string(),
        Action::Undo { number, .. } => undo(&store, problem, &steps, *number)?,
        Action::Remove { student, .. } => remove(&store, problem, student)?,
        Action::Restore { number, .. } => restore(&store, problem, &steps, *number)?,
    })?;
    Ok(Exit::Success)
}

fn undo(store: &Store, problem: &str, steps: &[IntakeStep], number: Option<i64>) -> Result<String> {
    let mut open = steps
        .iter()
        .filter(|step| !step.is_removal && step.set_aside_at.is_none());
    let step = (open.rfind(|step| number.is_none_or(|number| number == step.id)))
        .ok_or_else(|| none_left("download", "undone", problem, number))?;
    store.undo_intake(step.id)?;
    Ok(format!(
        "Undid the intake of {}, which had added {}. {}",
        one_line(&step.subject),
        count(step.submissions as usize, "submission"),
        way_back(problem, step.id)
    ))
}

fn remove(store: &Store, problem: &str, who: &str) -> Result<String> {
    let students = store.students_of(problem)?;
    let student = Student::find(&students, who)?;
    let name = one_line(&student.identity.label());
    if store
        .newest_submissions(Some(&[student.id]), problem, i64::MAX, 1)?
        .is_empty()
    {
        return Err(Error::input(format_args!(
            "{name} has no submission for {problem}; `podium roster remove` takes a student off the roster"
        )));
    }
    let step = store.remove_student(problem, student)?;
    let roster = if student.enrolled {
        ", who stays on the roster"
    } else {
        ""
    };
    Ok(format!(
        "Removed the submissions of {name}{roster}. {}",
        way_back(problem, step)
    ))
}

fn restore(
    store: &Store,
    problem: &str,
    steps: &[IntakeStep],
    number: Option<i64>,
) -> Result<String> {
    let is_meant = |step: &&IntakeStep| {
        step.set_aside_at.is_some() && number.is_none_or(|number| number == step.id)
    };
    let step = (steps
        .iter()
        .filter(is_meant)
        .max_by_key(|step| step.set_aside_at))
    .ok_or_else(|| none_left("download or student", "restored", problem, number))?;
    store.restore_step(step.id)?;
    Ok(format!("Restored {}.", one_line(&step.subject)))
}

fn none_left(what: &str, done: &str, problem: &str, number: Option<i64>) -> Error {
    let number = number
        .map(|number| format!(" with the number {number}"))
        .unwrap_or_default();
    Error::input(format_args!(
        "no {what}{number} can be {done}; `podium intake list {problem}` shows what there is"
    ))
}

fn way_back(problem: &str, step: i64) -> String {
    format!("Nothing is deleted: `podium intake restore {problem} {step}` takes this back.")
}
