//! `podium judge`

use std::io::Write;
use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::ConfigFlag;
use crate::config::{Clock, Config, Seconds};
use crate::judge::{
    Contest, Contestant, Draw, Event, Judge, Options, Report, SandboxPolicy, Selection,
};
use crate::problems::Variant;
use crate::programs::Source;
use crate::report::progress::Progress;
use crate::report::review::Review;
use crate::report::saved::Request;
use crate::report::{github, scaling, terminal};
use crate::runner::Isolation;
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::files;
use crate::support::output::{Output, remark};
use crate::support::text::one_line;

const ALL: &str = "all";

type Entrant = (Contestant, Source);

#[derive(Args)]
pub struct Arguments {
    /// A problem from `podium list`, or `all`
    problem: String,
    /// Source files, project folders or executables to judge beside the built-in variants
    #[arg(value_name = "PATH")]
    programs: Vec<PathBuf>,
    /// One case of your own, instead of a suite: the arguments that a program gets
    #[arg(last = true, value_name = "ARGS", conflicts_with = "case")]
    own_case: Vec<String>,

    /// The cases to run [default: quick]
    #[arg(long)]
    suite: Option<String>,
    /// Run only this case
    #[arg(long)]
    case: Option<String>,
    /// Built-in variants to run besides seq, or `none` [default: all]
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        value_enum,
        ignore_case = true
    )]
    variants: Option<Vec<Wanted>>,
    /// Build the programs with this toolchain, whatever their files suggest
    #[arg(long)]
    toolchain: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigFlag,

    /// Timed runs per case [default: until steady, within the suite's budget]
    #[arg(long, value_name = "N", help_heading = "Timing")]
    runs: Option<NonZeroU16>,
    /// The clock to rank by [default: judged]
    #[arg(long, value_enum, ignore_case = true, help_heading = "Timing")]
    clock: Option<Clock>,
    /// The time limit for one run
    #[arg(long, value_name = "SECONDS", help_heading = "Timing")]
    time_limit: Option<Seconds>,
    /// Threads for rayon and OpenMP [default: one per core]
    #[arg(long, value_name = "N", value_parser = worker_count, help_heading = "Timing")]
    threads: Option<NonZeroU16>,
    /// Ranks for MPI
    #[arg(long, value_name = "N", value_parser = worker_count, help_heading = "Timing")]
    ranks: Option<NonZeroU16>,
    /// Time the reference again instead of taking it from the cache
    #[arg(long, help_heading = "Timing")]
    fresh: bool,

    /// Generate new inputs from this number, instead of the public or hidden ones
    #[arg(long, help_heading = "Feedback")]
    seed: Option<u64>,
    /// Also run the checks under address and undefined-behaviour sanitizers, or compute-sanitizer
    #[arg(long, help_heading = "Feedback")]
    sanitize: bool,
    /// Also time the programs and rayon with these numbers of threads or ranks, such as 1,2,4,8
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = worker_count, help_heading = "Feedback")]
    scale: Vec<NonZeroU16>,
    /// Draw the scaling as a chart
    #[arg(
        long,
        value_name = "FILE.svg",
        requires = "scale",
        help_heading = "Feedback"
    )]
    plot: Option<PathBuf>,
    /// Also run the programs under perf or ncu
    #[arg(long, help_heading = "Feedback")]
    profile: bool,

    /// Also write a report as junit, markdown, gradescope or html; may be repeated
    #[arg(long, value_name = "FORMAT=FILE", help_heading = "CI")]
    report: Vec<Request>,
    /// Exit with status 1 unless every program given, or else the fastest variant, has this speedup
    #[arg(long, value_name = "X", value_parser = speedup, help_heading = "CI")]
    min_speedup: Option<f64>,

    /// Explain failures on hidden cases too
    #[arg(long, help_heading = "Staff")]
    reveal: bool,
    /// The sandbox to use [default: full; without a course secret, the best there is]
    #[arg(
        long,
        value_enum,
        ignore_case = true,
        value_name = "LEVEL",
        help_heading = "Staff"
    )]
    sandbox: Option<Isolation>,
}

#[derive(Clone, Copy)]
struct Wanted(Option<Variant>);

impl ValueEnum for Wanted {
    fn value_variants<'a>() -> &'a [Self] {
        use Variant::{Cuda, Rayon, Seq, Tuned};
        &[
            Self(Some(Seq)),
            Self(Some(Tuned)),
            Self(Some(Rayon)),
            Self(Some(Cuda)),
            Self(None),
        ]
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        Some(
            self.0
                .map_or("none".to_owned(), |variant| variant.to_string())
                .into(),
        )
    }
}

fn worker_count(text: &str) -> Result<NonZeroU16, &'static str> {
    text.parse()
        .ok()
        .filter(|count: &NonZeroU16| count.get() <= 4096)
        .ok_or("expected a number from 1 to 4096")
}

fn speedup(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches(['x', '×']).parse().ok();
    number
        .filter(|speedup| (1e-9..1e12).contains(speedup))
        .ok_or("expected a positive number, such as 1.5")
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let Some(log) = github::Log::pause(arguments.json, out)? else {
        let (reports, _) = judge_and_print(arguments, str::to_owned, out)?;
        return Ok(arguments.exit(&reports));
    };
    let judged = judge_and_print(arguments, github::defuse, out);
    let mut annotations = Vec::new();
    if let Ok((reports, entrants)) = &judged {
        let reviews = arguments.reviews(reports);
        github::append_summary(&reviews);
        for review in &reviews {
            for entry in review.subjects() {
                let mut given = arguments.programs.iter().zip(entrants);
                let found = given.find(|(_, (contestant, _))| contestant.name == entry.name);
                let origin = found.map(|(path, (_, source))| (path.as_path(), source));
                annotations.extend(github::annotations(review, entry, origin));
            }
        }
    }
    log.resume(&annotations, out)?;
    let (reports, _) = judged.map_err(|error| match error {
        Error::Input(cause) => Error::Input(github::defuse(&cause)),
        Error::Failure(cause) => Error::Failure(github::defuse(&cause)),
        Error::OutputClosed => error,
    })?;
    Ok(arguments.exit(&reports))
}

/// Whatever is printed passes through `for_log`.
fn judge_and_print(
    arguments: &Arguments,
    for_log: fn(&str) -> String,
    out: &mut Output,
) -> Result<(Vec<Report>, Vec<Entrant>)> {
    let config = arguments.config.load()?;
    let problems = arguments.problems(&config)?;
    for request in &arguments.report {
        request.prepare(&config, &arguments.programs)?;
    }
    let draw = match arguments.seed {
        Some(seed) => Draw::Fresh(seed),
        None => Draw::of_course(&config, "")?,
    };
    // With a secret at hand, the programs are taken to be other people's.
    let level = arguments
        .sandbox
        .or(draw.is_hidden().then_some(Isolation::Full));
    let progress = Progress::start();
    let show = |event| {
        progress.show(match event {
            Event::Stage(text) => Event::Stage(for_log(&text)),
            Event::Warning(text) => Event::Warning(for_log(&text)),
            Event::Step(_) | Event::Waiting => event,
        });
    };
    let mut judge = Judge::new(
        &config,
        level.map_or(SandboxPolicy::BestEffort, SandboxPolicy::Exactly),
        &show,
    )?;
    if arguments
        .scale
        .iter()
        .any(|count| usize::from(count.get()) > judge.machine.cores)
    {
        show(Event::Warning(format!(
            "--scale goes beyond this machine's {} cores",
            judge.machine.cores
        )));
    }
    if let Some(warning) = arguments.vet_programs(&config, &draw)? {
        show(Event::Warning(warning));
    }
    let entrants = arguments.enter(&mut judge)?;

    let mut reports = Vec::new();
    for problem in problems {
        let options = arguments.options(&config, problem, draw.clone(), &entrants)?;
        let report = arguments.hold(&Contest::open(&judge, problem, options)?, &entrants)?;
        if !arguments.json {
            let text = for_log(&terminal::Text(&report).to_string());
            progress.pause(|| out.line(text).and_then(|()| out.flush()))?;
        }
        reports.push(report);
    }
    drop(judge);
    drop(progress);

    if arguments.json {
        let json = match &reports[..] {
            [report] if !arguments.wants_all() => serde_json::to_string_pretty(report),
            _ => serde_json::to_string_pretty(&reports),
        };
        out.line(for_log(&json.cannot("write JSON")?))?;
    }
    if let Some(path) = &arguments.plot {
        files::write(path, |file| write!(file, "{}", scaling::chart(&reports)))?;
    }
    let reviews = arguments.reviews(&reports);
    for review in &reviews {
        for entry in review.subjects() {
            if let Some(shortfall) = review.shortfall(entry) {
                remark(for_log(&format!(
                    "too slow: {}: {shortfall}",
                    one_line(&entry.name)
                )));
            }
        }
    }
    for request in &arguments.report {
        request.save(&reviews, &config)?;
    }
    Ok((reports, entrants))
}

impl Arguments {
    fn reviews<'a>(&self, reports: &'a [Report]) -> Vec<Review<'a>> {
        let min_speedup = self.min_speedup;
        Vec::from_iter(reports.iter().map(|report| Review {
            report,
            min_speedup,
        }))
    }

    fn exit(&self, reports: &[Report]) -> Exit {
        let worst = self.reviews(reports).iter().map(Review::exit).max();
        worst.unwrap_or(Exit::Success)
    }

    fn wants_all(&self) -> bool {
        self.problem.eq_ignore_ascii_case(ALL)
    }

    fn problems<'a>(&self, config: &'a Config) -> Result<Vec<&'a str>> {
        if !self.wants_all() {
            return Ok(vec![config.problem(&self.problem)?.0]);
        } else if !self.programs.is_empty() || !self.own_case.is_empty() || self.case.is_some() {
            return Err(Error::input(
                "programs and cases belong to one problem; name it instead of `all`",
            ));
        }
        // Not every problem has every suite.
        let suite = self.suite.as_ref().map(|suite| suite.to_lowercase());
        let offering = config.problems.iter().filter(|(_, spec)| {
            suite
                .as_ref()
                .is_none_or(|suite| spec.suites().contains_key(suite))
        });
        let names: Vec<&str> = offering.map(|(name, _)| name.as_str()).collect();
        match (names.is_empty(), suite) {
            (true, Some(suite)) => Err(Error::input(format_args!(
                "no problem has a suite `{suite}`"
            ))),
            _ => Ok(names),
        }
    }

    /// A submission must not choose the judge's settings, nor point it at the user's own files.
    fn vet_programs(&self, config: &Config, draw: &Draw) -> Result<Option<String>> {
        if let Some(link) = self
            .programs
            .iter()
            .find(|path| draw.is_hidden() && path.is_symlink())
        {
            return Err(Error::in_file(
                link,
                "with a course secret, a submission may not be a link",
            ));
        }
        let implicit = config.folder().filter(|_| self.config.config.is_none());
        let holds_settings = |path: &&PathBuf| {
            implicit
                .zip(path.canonicalize().ok())
                .is_some_and(|(folder, real)| folder.starts_with(real))
        };
        let cause = "./judge.toml is part of a submission, and settings can change verdicts and run commands";
        match self.programs.iter().find(holds_settings) {
            Some(_) if Draw::is_given_by_environment() => Err(Error::input(format_args!(
                "{cause}; name the course's file with --config"
            ))),
            Some(_) => Ok(Some(format!("{cause}; --config chooses another file"))),
            None => Ok(None),
        }
    }

    /// Builds the given programs. Each gets a name of its own.
    fn enter(&self, judge: &mut Judge) -> Result<Vec<Entrant>> {
        self.toolchain
            .as_ref()
            .map(|name| judge.config.toolchain(name))
            .transpose()?;
        let private = Vec::from_iter(
            judge
                .config
                .secret_file()
                .and_then(|file| file.canonicalize().ok()),
        );
        let sources = self
            .programs
            .iter()
            .map(|path| Source::read(path, &private))
            .collect::<Result<Vec<_>>>()?;
        self.programs
            .iter()
            .for_each(|path| judge.keep_private(path));

        let mut taken: Vec<String> = Variant::value_variants()
            .iter()
            .map(Variant::to_string)
            .collect();
        let mut entrants = Vec::new();
        for (path, source) in self.programs.iter().zip(sources) {
            let mut contestant = judge.enter(&source, self.toolchain.as_deref(), false)?;
            let path = path.to_string_lossy().into_owned();
            let numbered = (2..).map(|number| format!("{} ({number})", source.name));
            let mut names = [source.name.clone(), path.clone()]
                .into_iter()
                .chain(numbered);
            contestant.name = names.find(|name| !taken.contains(name)).unwrap_or_default();
            taken.push(contestant.name.clone());
            contestant.entered_as = vec![path];
            entrants.push((contestant, source));
        }
        Ok(entrants)
    }

    fn options(
        &self,
        config: &Config,
        problem: &str,
        draw: Draw,
        entrants: &[Entrant],
    ) -> Result<Options> {
        let selection = match (&self.case, &self.own_case[..]) {
            (Some(name), _) => Selection::Named(name.clone()),
            (None, []) => Selection::Suite,
            (None, words) => Selection::Own(words.to_vec()),
        };
        // A toolchain's own suite applies if all the programs agree on it.
        let suite_of = |(contestant, _): &Entrant| {
            config
                .toolchains
                .get(contestant.toolchain.as_ref()?)?
                .suite
                .clone()
        };
        let suites = config.problem(problem)?.1.suites();
        let agreed = entrants.first().and_then(suite_of).filter(|first| {
            suites.contains_key(first)
                && entrants
                    .iter()
                    .all(|other| suite_of(other).as_ref() == Some(first))
        });
        Ok(Options {
            suite: self.suite.clone().or(agreed),
            selection,
            draw,
            runs: self.runs,
            time_limit: self.time_limit,
            ranks: self.ranks,
            threads: self.threads,
            fresh: self.fresh,
            reveal: self.reveal,
            repeat_flags: self.repeat_flags(),
            ..Options::new(self.clock.unwrap_or(config.clock))
        })
    }

    /// The flags that bear on a verdict.
    fn repeat_flags(&self) -> Vec<String> {
        fn name(value: impl ValueEnum) -> Option<String> {
            Some(value.to_possible_value()?.get_name().to_owned())
        }
        let valued = [
            (
                "--config",
                self.config
                    .config
                    .as_ref()
                    .map(|path| path.display().to_string()),
            ),
            ("--suite", self.suite.clone()),
            ("--toolchain", self.toolchain.clone()),
            ("--clock", self.clock.and_then(name)),
            ("--sandbox", self.sandbox.and_then(name)),
            ("--seed", self.seed.map(|seed| seed.to_string())),
            ("--threads", self.threads.map(|count| count.to_string())),
            ("--ranks", self.ranks.map(|count| count.to_string())),
            (
                "--time-limit",
                self.time_limit
                    .map(|limit| limit.0.as_secs_f64().to_string()),
            ),
        ];
        let valued = valued
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
            .flatten();
        let switches = [("--sanitize", self.sanitize), ("--reveal", self.reveal)];
        valued
            .chain(
                switches
                    .into_iter()
                    .filter(|(_, on)| *on)
                    .map(|(flag, _)| flag.to_owned()),
            )
            .collect()
    }

    fn hold(&self, contest: &Contest, entrants: &[Entrant]) -> Result<Report> {
        let wanted: Option<Vec<Variant>> = self
            .variants
            .as_ref()
            .map(|listed| listed.iter().filter_map(|wanted| wanted.0).collect());
        let mut trials = contest.check_built_in(wanted.as_deref())?;
        for (contestant, source) in entrants {
            let mut trial = contest.trial(contestant.clone());
            if self.sanitize {
                contest.sanitize(&mut trial, source)?;
            }
            contest.check(&mut trial)?;
            trials.push(trial);
        }
        contest.time(&mut trials)?;
        let counts: Vec<usize> = self.scale.iter().map(|count| count.get().into()).collect();
        for trial in &mut trials {
            if !counts.is_empty() {
                contest.scale(trial, &counts)?;
            }
            if self.profile && !trial.entry.built_in {
                contest.profile(trial)?;
            }
        }
        Ok(contest.report(trials))
    }
}
