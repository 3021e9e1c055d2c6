//! `podium show`

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;

use super::ConfigFlag;
use super::grade::SandboxFlag;
use crate::config::Config;
use crate::course::{
    Detail, Gradebook, Grader, Job, Round, Row, Store, Student, Submission, SuiteResult, View,
    check_class, open_existing_store,
};
use crate::report::progress::Progress;
use crate::report::{class_terminal, terminal};
use crate::support::error::{Error, Exit, Result};
use crate::support::files::{self, Scratch};
use crate::support::output::{Output, warn};

#[derive(Args)]
pub struct Arguments {
    /// A problem that has been graded
    problem: String,
    /// A name, LMS id, email or pseudonym [default: the whole class and its leaderboards]
    student: Option<String>,
    /// Count only the submissions with this toolchain
    #[arg(long)]
    toolchain: Option<String>,
    /// Write the submission's files into this folder
    #[arg(long, value_name = "DIR", requires = "student")]
    files: Option<PathBuf>,
    /// Run the submission again on the same cases, and compare; the grade stays as it is
    #[arg(long, requires = "student")]
    replay: bool,
    /// In the replay, explain failures on hidden cases too
    #[arg(long, requires = "replay")]
    reveal: bool,
    #[command(flatten)]
    sandbox: SandboxFlag,
    #[command(flatten)]
    config: ConfigFlag,
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let config = arguments.config.load()?;
    let store = open_existing_store(&config)?;
    check_class(&store, &config, &arguments.problem)?;
    let view = View {
        toolchain: arguments.toolchain.as_deref(),
        detail: if arguments.student.is_some() {
            Detail::Full
        } else {
            Detail::Brief
        },
    };
    let book = Gradebook::load(&store, &config, &arguments.problem, view)?;
    let Some(who) = &arguments.student else {
        book.warnings.iter().for_each(warn);
        for board in &book.boards {
            out.line(class_terminal::Leaderboard(board))?;
        }
        return out
            .line(class_terminal::Class(&book))
            .map(|()| Exit::Success);
    };
    let student = Student::find(book.rows.iter().map(|row| &row.student), who)?;
    let mut exit = Exit::Success;
    for row in book.rows.iter().filter(|row| row.student.id == student.id) {
        out.line(class_terminal::Explanation(&book, row, &config.course))?;
        let nothing = || Error::input("there are no files, because none were handed in or taken");
        let submission = row.submission.as_ref().filter(|s| s.refusal.is_none());
        if let Some(folder) = &arguments.files {
            write_files(&store, submission.ok_or_else(nothing)?, folder)?;
        }
        if arguments.replay {
            out.flush()?;
            exit = arguments.replay(&config, &store, row, submission.ok_or_else(nothing)?, out)?;
        }
    }
    Ok(exit)
}

fn write_files(store: &Store, submission: &Submission, folder: &Path) -> Result<()> {
    let (source, unwritable) = (store.source(submission)?, |e| Error::unwritable(folder, &e));
    fs::create_dir_all(folder).map_err(unwritable)?;
    let scratch = Scratch::inside(folder)?;
    source.unpack(scratch.path()).map_err(unwritable)?;
    for path in source.files.keys() {
        files::set_mode(&scratch.path().join(path), 0o644).map_err(unwritable)?;
    }
    scratch.deliver(folder, false)
}

impl Arguments {
    fn replay(
        &self,
        config: &Config,
        store: &Store,
        row: &Row,
        submission: &Submission,
        out: &mut Output,
    ) -> Result<Exit> {
        let round = match row.results.first().and_then(|result| result.draw.clone()) {
            Some(label) => Round::Final(label),
            None => Round::for_grades(config, &submission.problem),
        };
        let work = (
            Job::new(config, submission, round),
            store.source(submission)?,
        );
        let mut replayed: Vec<SuiteResult> = Vec::new();
        {
            let progress = Progress::start();
            let show = |_, event| progress.show(event);
            let mut grader = Grader::new(config, self.sandbox.level, None, &show)?;
            grader.reveal = self.reveal;
            grader.run(&[work], &[], &mut |_, results| {
                replayed = results;
                Ok(())
            })?;
        }
        let reports = Vec::from_iter(replayed.iter().map(SuiteResult::report));
        for report in &reports {
            out.line(format_args!("Replay of {}", terminal::Text(report)))?;
        }
        out.line(class_terminal::Replay(row, &replayed))?;
        Ok(reports
            .iter()
            .map(|report| report.exit())
            .max()
            .unwrap_or(Exit::Success))
    }
}
