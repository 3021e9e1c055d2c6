//! `podium grade`, and the hidden `podium slurm-task` that it has a cluster's nodes run.

use std::path::PathBuf;

use clap::Args;

use super::ConfigFlag;
use crate::config::Config;
use crate::course::slurm::{Batch, Cluster};
use crate::course::{
    Detail, Gradebook, Grader, Intake, Order, Round, Store, Student, SuiteResult, View, plan,
};
use crate::judge::{Event, Judge, SandboxPolicy};
use crate::report::class_terminal;
use crate::report::progress::Progress;
use crate::runner::Isolation;
use crate::support::error::{Error, Exit, Result};
use crate::support::output::{Output, remark, warn};
use crate::support::units::count;

#[derive(Args)]
pub struct Arguments {
    /// A problem from `podium list`
    problem: String,
    /// A Canvas or Moodle download, or a zip or folder with an entry for each student
    /// [default: the submissions already stored]
    source: Option<PathBuf>,
    /// Build these submissions with this toolchain, whatever their files suggest
    #[arg(long, requires = "source")]
    toolchain: Option<String>,
    /// Run this student's submission again, and let the new result count
    #[arg(long, value_name = "STUDENT")]
    again: Vec<String>,
    /// Judge on a Slurm cluster's nodes instead of this machine
    #[arg(long)]
    slurm: bool,
    #[command(flatten)]
    sandbox: SandboxFlag,
    #[command(flatten)]
    config: ConfigFlag,
}

#[derive(Args)]
pub struct SandboxFlag {
    /// The sandbox that students' programs run in
    #[arg(
        long = "sandbox",
        value_enum,
        ignore_case = true,
        default_value = "full"
    )]
    pub level: Isolation,
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let config = arguments.config.load()?;
    let problem = config.problem(&arguments.problem)?.0;
    let toolchain = arguments
        .toolchain
        .as_ref()
        .or(config.grading(problem).toolchain.as_ref());
    let toolchain = toolchain.map(|name| config.toolchain(name)).transpose()?;
    let is_hidden = Round::for_grades(&config, problem)
        .draw(&config)?
        .is_hidden();
    let store = Store::open(&config)?;
    let _claim = plan::claim(&store, problem)?;
    if let Some(source) = &arguments.source {
        let intake = Intake {
            store: &store,
            config: &config,
            problem,
            toolchain: toolchain.map(|(name, _)| name),
        };
        intake.read(source)?;
    }
    let students = store.students_of(problem)?;
    if students.is_empty() {
        return Err(Error::input(format_args!(
            "no submission for {problem} is stored; name the zip or folder that has them"
        )));
    } else if !is_hidden {
        warn("the course has no secret, so programs can know their inputs; `podium init` adds one");
    }
    let again = arguments
        .again
        .iter()
        .map(|who| Ok(Student::find(&students, who)?.id));
    let orders = plan::due(
        &store,
        &config,
        problem,
        &again.collect::<Result<Vec<_>>>()?,
    )?;
    remark(format_args!(
        "{} to judge",
        count(orders.len(), "submission")
    ));
    if !orders.is_empty() {
        arguments.judge(&config, &store, problem, &orders)?;
    }
    let view = View {
        toolchain: None,
        detail: Detail::Brief,
    };
    let book = Gradebook::load(&store, &config, problem, view)?;
    book.warnings.iter().for_each(warn);
    out.line(class_terminal::Class(&book))?;
    Ok(book.exit())
}

impl Arguments {
    fn judge(&self, config: &Config, store: &Store, problem: &str, orders: &[Order]) -> Result<()> {
        let progress = Progress::start();
        let author = |submission| {
            let found = store.submission(submission).ok().flatten();
            let student = found.and_then(|found| store.student(found.student).ok());
            student.unwrap_or_default().identity.label()
        };
        let mut finished = 0;
        let mut done = |order: &Order, outcomes: &[SuiteResult]| {
            finished += 1;
            let verdicts = Vec::from_iter(outcomes.iter().map(|o| o.entry.verdict.to_string()));
            let (total, who) = (orders.len(), author(order.submission));
            let line = format!("[{finished}/{total}] {who}: {}", verdicts.join(", "));
            progress.show(Event::Stage(line));
        };
        if self.slurm {
            let show = |event| progress.show(event);
            let name = format!("grade-{problem}");
            let mut cluster = Cluster::new(config, store, &name, self.sandbox.level, &show)?;
            for (submission, last_words) in cluster.judge_all(orders, &mut done)? {
                let who = author(submission);
                show(Event::Warning(format!(
                    "no Slurm task finished {who}: {last_words}"
                )));
            }
            return Ok(());
        }
        // A line for each submission is enough for a log.
        let show = |event| match event {
            Event::Stage(text) => progress.show(Event::Step(text)),
            Event::Step(_) => {}
            other => progress.show(other),
        };
        let mut judge = Judge::new(config, SandboxPolicy::Exactly(self.sandbox.level), &show)?;
        judge.keep_private(store.path());
        self.source.iter().for_each(|path| judge.keep_private(path));
        Grader::new(&judge).judge_all(store, orders, &mut done)
    }
}

#[derive(Args)]
pub struct TaskArguments {
    folder: PathBuf,
}

pub fn run_task(arguments: &TaskArguments) -> Result<Exit> {
    let index = std::env::var("SLURM_ARRAY_TASK_ID")
        .ok()
        .and_then(|id| id.parse().ok());
    let index = index.ok_or_else(|| Error::input("only `podium grade --slurm` starts this"))?;
    let progress = Progress::start();
    Batch::open(&arguments.folder)?.run_task(index, &|event| progress.show(event))?;
    Ok(Exit::Success)
}
