//! `podium submit`

use std::path::{Path, PathBuf};

use clap::Args;

use crate::client::api::{Submission, UploadOptions};
use crate::client::{Account, Client};
use crate::course::Queue;
use crate::judge::{Event, Report};
use crate::programs::Source;
use crate::programs::hand_in::Reader;
use crate::report::progress::Progress;
use crate::report::terminal;
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::output::{Output, remark, warn};
use crate::support::text::one_line;

#[derive(Args)]
pub struct Arguments {
    /// A problem of the course
    #[arg(required_unless_present = "follow")]
    problem: Option<String>,
    /// A source file, a project folder or an archive
    #[arg(required_unless_present = "follow")]
    path: Option<PathBuf>,

    /// Use the public cases, with full feedback and no effect on rank or grade
    #[arg(long)]
    practice: bool,
    /// Practise, and also run the checks under sanitizers
    #[arg(long)]
    sanitize: bool,
    /// Practise, and also run under perf or ncu
    #[arg(long)]
    profile: bool,
    /// Build with this toolchain, whatever the files suggest
    #[arg(long)]
    toolchain: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Print the submission's number instead of waiting for its verdict
    #[arg(long, conflicts_with = "json")]
    no_wait: bool,
    /// Wait for an earlier submission, or print its report again
    #[arg(long, value_name = "NUMBER", conflicts_with_all = ["problem", "practice", "sanitize", "profile", "toolchain", "no_wait"])]
    follow: Option<i64>,

    /// The judge's address
    #[arg(
        long,
        value_name = "URL",
        env = "PODIUM_SERVER",
        help_heading = "Account"
    )]
    server: Option<String>,
    /// The token that the course's staff gave you
    #[arg(
        long,
        env = "PODIUM_TOKEN",
        hide_env_values = true,
        help_heading = "Account"
    )]
    token: Option<String>,
    /// Keep the server and token for next time
    #[arg(long, help_heading = "Account")]
    remember: bool,
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let account = Account::choose(arguments.server.as_deref(), arguments.token.as_deref())?;
    let source = arguments
        .path
        .as_ref()
        .map(|path| gather(path))
        .transpose()?;
    let progress = Progress::start();
    let show = |event| progress.show(event);
    let note = |text: String| progress.pause(|| remark(one_line(&text)));
    if account.is_exposed() {
        show(Event::Warning(
            "without https://, others on the network can read your token".into(),
        ));
    }
    let (client, course) = Client::connect(&account, &show)?;
    if arguments.remember {
        note(format!(
            "the server and token are kept in {}",
            account.remember()?.display()
        ));
    }

    let mut id = arguments.follow.unwrap_or_default();
    if let (Some(problem), Some(source)) = (&arguments.problem, &source) {
        let received = client.submit(&course, problem, source, &arguments.options())?;
        id = received.id;
        let (queue, server) = (received.queue, &account.server);
        note(format!(
            "{queue} submission {id} is received: {server}/submissions/{id}"
        ));
        for item in &received.left_out {
            show(Event::Warning(one_line(item)));
        }
        if received.late {
            show(Event::Warning("it came after the deadline".into()));
        }
    }
    if arguments.no_wait {
        return out.line(id).map(|()| Exit::Success);
    }
    let judged = client.follow(id).map_err(|error| match error {
        Error::Failure(cause) => Error::failure(format_args!(
            "{cause}; to go on, run `podium submit --follow {id}`"
        )),
        other => other,
    })?;
    drop(progress);
    print(judged, arguments.json, out)
}

/// The server picks the project out of these files, because that depends on the course's toolchains.
fn gather(path: &Path) -> Result<Source> {
    let mut reader = Reader::default();
    let files = reader
        .read_path(path, &[])
        .map_err(|cause| Error::in_file(path, cause))?;
    reader.left_out.iter().for_each(warn);
    Ok(Source {
        name: Source::name_of(path),
        ..Source::from_files(files)
    })
}

fn print(judged: Submission, json: bool, out: &mut Output) -> Result<Exit> {
    if let Some(cause) = judged.failure {
        return Err(Error::Failure(cause));
    }
    if let Some(why) = &judged.stale {
        warn(one_line(&format!("this result is stale: {why}")));
    }
    match (json, &judged.reports[..]) {
        (true, [one]) => out.line(serde_json::to_string_pretty(one).cannot("write JSON")?)?,
        (true, all) => out.line(serde_json::to_string_pretty(all).cannot("write JSON")?)?,
        (false, all) => all
            .iter()
            .try_for_each(|report| out.line(terminal::Text(report)))?,
    }
    Ok(judged
        .reports
        .iter()
        .map(Report::exit)
        .max()
        .unwrap_or(Exit::JudgeFailed))
}

impl Arguments {
    fn options(&self) -> UploadOptions {
        let is_practice = self.practice || self.sanitize || self.profile;
        UploadOptions {
            queue: if is_practice {
                Queue::Practice
            } else {
                Queue::Ranked
            },
            toolchain: self.toolchain.clone(),
            sanitize: self.sanitize,
            profile: self.profile,
        }
    }
}
