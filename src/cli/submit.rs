//! `podium submit`

use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use clap::Args;
use zip::ZipArchive;

use crate::client::api::{self, Submission, UploadOptions};
use crate::client::{Account, Client};
use crate::course::Queue;
use crate::judge::{Event, OwnCase, Report};
use crate::programs::Source;
use crate::programs::hand_in::{Reader, file_name};
use crate::report::progress::Progress;
use crate::report::terminal;
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::files::Scratch;
use crate::support::output::{Output, remark, warn};
use crate::support::text::{one_line, read_bytes, shell_line};

#[derive(Args)]
pub struct Arguments {
    /// A problem of the course
    #[arg(required_unless_present_any = ["follow", "repeat"])]
    problem: Option<String>,
    /// A source file, a project folder or an archive
    #[arg(required_unless_present_any = ["follow", "repeat"])]
    path: Option<PathBuf>,
    /// Practise on a case of your own: the arguments that the program gets. Files among them are sent too
    #[arg(last = true, value_name = "ARGS", requires = "problem")]
    own_case: Vec<String>,

    /// Use the public cases, with full feedback and no effect on rank or grade
    #[arg(long)]
    practice: bool,
    /// Practise, and also run the checks under sanitizers
    #[arg(long)]
    sanitize: bool,
    /// Practise, and say where the time goes, with the assembly and with what perf or ncu print
    #[arg(long, visible_aliases = ["explain", "assembly"])]
    profile: bool,
    /// Practise, and say whether it is faster than your earlier submission with this number
    #[arg(long, value_name = "NUMBER", conflicts_with_all = ["own_case", "follow", "repeat"])]
    baseline: Option<i64>,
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
    /// Download a submission that failed a public case into a new folder, and run that case here
    #[arg(long, value_name = "NUMBER", conflicts_with_all = ["problem", "practice", "sanitize", "profile", "toolchain", "no_wait", "follow", "json"])]
    repeat: Option<i64>,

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

    let mut id = arguments.follow.or(arguments.repeat).unwrap_or_default();
    if let (Some(problem), Some(source)) = (&arguments.problem, &source) {
        let received = client.submit(
            &course,
            problem,
            source,
            &arguments.options(course.input_bytes)?,
        )?;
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
        // Someone who waits is told what has really happened.
        if let Some(warning) = received.warning.filter(|_| arguments.no_wait) {
            show(Event::Warning(one_line(&warning)));
        }
    }
    if arguments.no_wait {
        return out.line(id).map(|()| Exit::Success);
    }
    let mut judged = client.follow(id).map_err(|error| match error {
        Error::Failure(cause) => Error::failure(format_args!(
            "{cause}; to go on, run `podium submit --follow {id}`"
        )),
        other => other,
    })?;
    let kit = arguments
        .repeat
        .map(|id| client.repeat_kit(id))
        .transpose()?;
    drop(progress);
    if let Some(kit) = kit {
        return repeat(&judged, &kit);
    }
    for entry in judged
        .reports
        .iter_mut()
        .flat_map(|report| &mut report.entries)
    {
        if let Some(command) = &mut entry.repeat {
            *command += &format!(" --server {}", shell_line([&account.server]));
        }
    }
    let exit = print(&judged, arguments.json, out);
    out.flush()?;
    tell_grade(&judged);
    exit
}

/// Unpacks `kit` here, and runs the submission's command in it.
fn repeat(judged: &Submission, kit: &[u8]) -> Result<Exit> {
    let (folder, words) = (
        PathBuf::from(api::repeat_folder(judged.id)),
        judged.repeat.as_deref().unwrap_or_default(),
    );
    let Some((_, flags)) = words
        .split_first()
        .filter(|(_, flags)| flags.first().is_some_and(|verb| verb == "judge"))
    else {
        return Err(Error::input(format_args!(
            "submission {} has no failure that can be repeated",
            judged.id
        )));
    };
    let by_hand = one_line(&format!("cd {} && {}", folder.display(), shell_line(words)));
    if folder.symlink_metadata().is_ok() {
        return Err(Error::in_file(
            &folder,
            format_args!("it exists already; remove it, or run: {by_hand}"),
        ));
    }
    let scratch = Scratch::inside(Path::new("."))?;
    let unpacked =
        ZipArchive::new(Cursor::new(kit)).and_then(|mut zip| zip.extract(scratch.path()));
    unpacked.cannot("unpack the download")?;
    fs::rename(scratch.path().join(&folder), &folder)
        .map_err(|cause| Error::unwritable(&folder, &cause))?;
    drop(scratch);
    remark(format_args!("running: {by_hand}"));
    let podium = env::current_exe().cannot("find podium")?;
    let status = Command::new(podium)
        .args(flags)
        .current_dir(&folder)
        .status();
    let code = status.cannot("run podium judge")?.code();
    let exits = [Exit::Success, Exit::Rejected, Exit::BadInput];
    Ok(exits
        .into_iter()
        .find(|&exit| code == Some(exit as i32))
        .unwrap_or(Exit::JudgeFailed))
}

fn tell_grade(judged: &Submission) {
    if let Some(grade) = &judged.grade {
        let points = match (&grade.not_graded, grade.submission) {
            (Some(why), _) => format!("not graded: {why}"),
            (None, Some(counted)) => format!("{} points, for submission {counted}", grade.total()),
            (None, None) => format!("{} points", grade.total()),
        };
        remark(one_line(&format!(
            "the grade for {} is now: {points}",
            judged.problem
        )));
        if let Some(earned) = grade.graded_parts() {
            remark(one_line(&format!("the other parts earn: {earned}")));
        }
        if let Some(why) = &grade.stale {
            warn(one_line(&format!("this grade may change: {why}")));
        }
    }
    if let Some(warning) = &judged.warning {
        warn(one_line(warning));
    }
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

fn print(judged: &Submission, json: bool, out: &mut Output) -> Result<Exit> {
    if let Some(cause) = &judged.failure {
        return Err(Error::failure(cause));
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
    fn options(&self, input_bytes: u64) -> Result<UploadOptions> {
        let own_case = (!self.own_case.is_empty())
            .then(|| own_case(&self.own_case, input_bytes))
            .transpose()?;
        let is_practice = self.practice
            || self.sanitize
            || self.profile
            || self.baseline.is_some()
            || own_case.is_some();
        Ok(UploadOptions {
            queue: if is_practice {
                Queue::Practice
            } else {
                Queue::Ranked
            },
            toolchain: self.toolchain.clone(),
            sanitize: self.sanitize,
            profile: self.profile,
            baseline: self.baseline,
            own_case,
        })
    }
}

/// A word that names a file here becomes that file's bare name, and the file goes with it.
fn own_case(words: &[String], max_bytes: u64) -> Result<OwnCase> {
    if max_bytes == 0 {
        return Err(Error::input("this course does not run your own cases"));
    }
    let mut case = OwnCase::default();
    for word in words {
        let path = Path::new(word);
        if !path.is_file() {
            case.arguments.push(word.clone());
            continue;
        }
        let (name, bytes) = (file_name(word), read_bytes(path, max_bytes)?);
        if *case
            .inputs
            .entry(name.to_owned())
            .or_insert_with(|| bytes.clone())
            != bytes
        {
            return Err(Error::in_file(
                path,
                "another input file has the same name; rename one of them",
            ));
        }
        case.arguments.push(name.to_owned());
    }
    Ok(case)
}
