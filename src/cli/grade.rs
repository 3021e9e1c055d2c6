//! `podium grade`, and the hidden `podium slurm-task` that a cluster's nodes run.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use clap::Args;
use jiff::tz::TimeZone;

use super::ConfigFlag;
use crate::config::Config;
use crate::course::queue::{self, Again, Batch, Owner, Place, Shared, Worker};
use crate::course::{
    Detail, Gradebook, Intake, Labels, Layout, Round, Store, Student, View, adopt_secret,
    open_store, slot_warnings,
};
use crate::judge::Event;
use crate::machine::Machine;
use crate::report::class_terminal;
use crate::report::intake::{DryRun, summary};
use crate::report::progress::Progress;
use crate::runner::{Isolation, Slot};
use crate::support::error::{Error, Exit, Result};
use crate::support::files::Scratch;
use crate::support::output::{Output, remark, warn};
use crate::support::units::count;

#[derive(Args)]
pub struct Arguments {
    /// A problem from `podium list`
    problem: String,
    /// A download from Canvas, Moodle, Blackboard, Brightspace, ILIAS or Gradescope, or a zip or
    /// folder with an entry for each student
    /// [default: the submissions already stored]
    source: Option<PathBuf>,
    /// Build these submissions with this toolchain, whatever their files suggest
    #[arg(long, requires = "source")]
    toolchain: Option<String>,
    /// Show who handed in which files for which toolchain; store and run nothing
    #[arg(long, requires = "source", conflicts_with = "again")]
    dry_run: bool,
    /// Read the download in this layout, even if it looks wrong
    #[arg(long, value_enum, ignore_case = true, requires = "source")]
    layout: Option<Layout>,
    /// The folder in the download that has the students' entries; `.` is its top
    #[arg(long, value_name = "FOLDER", requires = "source")]
    inside: Option<String>,
    /// The zone of the times in Blackboard's and Brightspace's names [default: the course's]
    #[arg(long, value_name = "ZONE", requires = "source", value_parser = TimeZone::get)]
    time_zone: Option<TimeZone>,
    /// Run this student's submission again, and let the new result count
    #[arg(long, value_name = "STUDENT")]
    again: Vec<String>,
    /// Run every rejected submission again, such as after you have mended the machine
    #[arg(long)]
    again_rejected: bool,
    #[command(flatten)]
    secret: NewSecretFlag,
    /// Judge on a Slurm cluster's nodes instead of this machine
    #[arg(long)]
    slurm: bool,
    #[command(flatten)]
    slots: SlotsFlag,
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

#[derive(Args)]
pub struct SlotsFlag {
    /// Judge N submissions at once, each on an equal share of the cores and on at most one GPU;
    /// `podium doctor` suggests a number
    #[arg(
        long = "slots",
        value_name = "N",
        default_value = "1",
        conflicts_with = "slurm"
    )]
    pub count: NonZeroU16,
}

#[derive(Args)]
pub struct NewSecretFlag {
    /// Accept that the course's secret has changed, which makes every result on hidden cases stale
    #[arg(long)]
    pub new_secret: bool,
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let config = arguments.config.load()?;
    let problem = config.problem(&arguments.problem)?.0;
    let toolchain = arguments
        .toolchain
        .as_ref()
        .map(|name| config.toolchain(name))
        .transpose()?;
    if toolchain.is_some() && config.has_parts(problem) {
        return Err(config.fault(
            &["grading", problem, "parts"],
            "each part has its own toolchain, so leave out --toolchain",
        ));
    }
    let read = |store: &Store, source| {
        let intake = Intake {
            store,
            config: &config,
            problem,
            toolchain: toolchain.map(|(name, _)| name),
            layout: arguments.layout,
            inside: arguments.inside.as_deref(),
            time_zone: arguments.time_zone.as_ref(),
        };
        (intake.read(source)).inspect(|reading| reading.warnings.iter().for_each(warn))
    };
    if let Some(source) = arguments.source.as_ref().filter(|_| arguments.dry_run) {
        let scratch = Scratch::new()?;
        let reading = read(&Store::scratch_copy(&config, scratch.path())?, source)?;
        return out
            .line(DryRun(&reading, &config.course))
            .map(|()| Exit::Success);
    }
    let slots = Slot::divide(arguments.slots.count)?;
    let is_hidden = Round::for_grades(&config, problem)
        .draw(&config)?
        .is_hidden();
    let store = open_store(&config)?;
    let _only_grader = queue::lock(&store, Owner::Grade(problem))?;
    adopt_secret(&store, &config, arguments.secret.new_secret)?;
    if let Some(source) = &arguments.source {
        remark(summary(&read(&store, source)?));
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
    let again = Again {
        students: again.collect::<Result<_>>()?,
        rejected: arguments.again_rejected,
    };
    let jobs = queue::enqueue_final_jobs(&store, &config, problem, &again)?;
    remark(format_args!("{} to judge", count(jobs, "submission")));
    if jobs > 0 {
        Slot::describe_all().into_iter().for_each(remark);
        if let Some(slot) = slots.first() {
            slot_warnings(&config, problem, slot.cores.count())
                .into_iter()
                .for_each(warn);
        }
        arguments.judge(&config, &store, problem, jobs)?;
    }
    let view = View {
        toolchain: None,
        detail: Detail::Brief,
    };
    let book = Gradebook::load(&store, &config, problem, view)?;
    book.warnings.iter().for_each(warn);
    if !arguments.slurm {
        let cores = slots.first().map(|slot| slot.cores.count());
        warn_of_fewer_cores(&book, cores.unwrap_or_else(|| Machine::detect(None).cores));
    }
    out.line(class_terminal::Class(&book))?;
    Ok(book.exit())
}

/// Staff who grade again with fewer slots must not believe that the programs ran on more cores.
fn warn_of_fewer_cores(book: &Gradebook, cores: usize) {
    let had_fewer = (book.rows.iter()).filter(|row| row.was_graded_on_fewer_than(cores));
    if let kept @ 1.. = had_fewer.count() {
        warn(format_args!(
            "{kept} of the grades were kept from a run on fewer than the {} that podium has now; a new `draw` in judge.toml runs the whole class again",
            count(cores, "core")
        ));
    }
}

impl Arguments {
    fn judge(&self, config: &Config, store: &Store, problem: &str, jobs: usize) -> Result<()> {
        let (progress, finished) = (Progress::start(), AtomicUsize::new(0));
        let labels = Labels::among(&store.students()?);
        let author = |store: &Store, submission| {
            let found = store.submission(submission).ok().flatten();
            let student = found.and_then(|found| store.student(found.student).ok());
            labels.of(&student.unwrap_or_default())
        };
        // A line for each submission is enough for a log.
        let on_event = |_, event| match event {
            Event::Stage(text) => progress.show(Event::Step(text)),
            Event::Step(_) | Event::Failed(_) => {}
            other => progress.show(other),
        };
        let on_progress = |store: &Store, news: queue::Progress| {
            progress.show(match news {
                queue::Progress::Judged(id, results) => {
                    let verdicts = Vec::from_iter(
                        results
                            .iter()
                            .map(|result| result.entry.verdict.to_string()),
                    );
                    Event::Stage(format!(
                        "[{}/{jobs}] {}: {}",
                        finished.fetch_add(1, Relaxed) + 1,
                        author(store, id),
                        verdicts.join(", ")
                    ))
                }
                queue::Progress::Failed(id, cause) => {
                    Event::Warning(format!("{}: {cause}", author(store, id)))
                }
                queue::Progress::Note(text) => Event::Stage(text),
                queue::Progress::Warning(text) => Event::Warning(text),
            });
        };
        let place = Place {
            on_slurm: self.slurm,
            sandbox: self.sandbox.level,
            private: self.source.as_deref(),
            shared: &Shared::default(),
        };
        let work = || {
            let store = Store::open(config)?;
            let on_progress = |news: queue::Progress| on_progress(&store, news);
            Worker::new(
                &store,
                config,
                Owner::Grade(problem),
                &place,
                &on_event,
                &on_progress,
            )?
            .finish()
        };
        Slot::in_each(work).map(drop)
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
