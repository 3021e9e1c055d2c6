//! The flags of `podium judge`, and what they choose.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use crate::cli::ConfigFlag;
use crate::config::{Clock, Config, Problem, Seconds, check_target, pick_variant};
use crate::judge::{Draw, Options, Selection};
use crate::report::saved::Request;
use crate::runner::Isolation;
use crate::support::error::{Error, Result};
use crate::support::text::shell_line;

const ALL: &str = "all";
const NO_VARIANT: &str = "none";

#[derive(Args)]
pub struct Arguments {
    /// A problem from `podium list`, or `all`
    pub(super) problem: String,
    /// Source files, project folders, archives or executables to judge beside the built-in variants
    #[arg(value_name = "PATH")]
    pub(super) programs: Vec<PathBuf>,
    /// One case of your own, instead of a suite: the arguments that a program gets
    #[arg(last = true, value_name = "ARGS", conflicts_with = "case")]
    pub(super) own_case: Vec<String>,

    /// The cases to run [default: quick]
    #[arg(long)]
    pub(super) suite: Option<String>,
    /// Run only this case
    #[arg(long)]
    pub(super) case: Option<String>,
    /// The problem's variants to run besides seq (tuned, rayon, cuda, a rung or a course's own), or `none` [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = lower_case)]
    pub(super) variants: Option<Vec<String>>,
    /// Also rank the rungs of the problem's ladder: solutions that each add one idea
    #[arg(long)]
    pub(super) ladder: bool,
    /// Build the programs with this toolchain, whatever their files suggest
    #[arg(long)]
    pub(super) toolchain: Option<String>,
    /// In a project with several programs, judge this one: a target of make or CMake, a source file or a folder; may be repeated
    #[arg(long, value_name = "NAME", value_parser = check_target, requires = "programs", conflicts_with = "part")]
    pub(super) target: Vec<String>,
    /// Judge only this part of the assignment [default: all that judge.toml names]
    #[arg(long, value_name = "NAME", requires = "programs")]
    pub(super) part: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    pub(super) json: bool,
    #[command(flatten)]
    pub(super) config: ConfigFlag,

    /// Timed runs per case [default: until steady, within the suite's budget]
    #[arg(long, value_name = "N", help_heading = "Timing")]
    pub(super) runs: Option<NonZeroU16>,
    /// The clock to rank by [default: judged]
    #[arg(long, value_enum, ignore_case = true, help_heading = "Timing")]
    pub(super) clock: Option<Clock>,
    /// The time limit for one run
    #[arg(long, value_name = "SECONDS", help_heading = "Timing")]
    pub(super) time_limit: Option<Seconds>,
    /// Threads for rayon and OpenMP [default: one per core]
    #[arg(long, value_name = "N", value_parser = worker_count, help_heading = "Timing")]
    pub(super) threads: Option<NonZeroU16>,
    /// Ranks for MPI
    #[arg(long, value_name = "N", value_parser = worker_count, help_heading = "Timing")]
    pub(super) ranks: Option<NonZeroU16>,
    /// Spread MPI programs over this many nodes of the Slurm job that podium runs in [default: as judge.toml says]
    #[arg(long, value_name = "N", value_parser = worker_count, help_heading = "Timing")]
    pub(super) nodes: Option<NonZeroU16>,
    /// Time the variants at full length again instead of taking their times from the cache
    #[arg(long, help_heading = "Timing")]
    pub(super) fresh: bool,

    /// Show the points that the rubric gives each program on this machine
    #[arg(long, requires = "programs", conflicts_with_all = ["case", "own_case", "fail_fast", "sanitize", "threads", "ranks"], help_heading = "Feedback")]
    pub(super) points: bool,
    /// Stop judging a program at its first failure
    #[arg(long, help_heading = "Feedback")]
    pub(super) fail_fast: bool,
    /// Generate new inputs from this number, instead of the public or hidden ones
    #[arg(long, help_heading = "Feedback")]
    pub(super) seed: Option<u64>,
    /// Also run the checks under sanitizers, which find memory errors and races
    #[arg(long, help_heading = "Feedback")]
    pub(super) sanitize: bool,
    /// Time an earlier version in turn with each program, and say whether the program is faster or slower
    #[arg(
        long,
        value_name = "PATH|GIT-REVISION",
        requires = "programs",
        help_heading = "Feedback"
    )]
    pub(super) baseline: Option<PathBuf>,
    /// Also time the programs and rayon with these numbers of threads or ranks, such as 1,2,4,8
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = worker_count, help_heading = "Feedback")]
    pub(super) scale: Vec<NonZeroU16>,
    /// Draw the scaling as a chart
    #[arg(
        long,
        value_name = "FILE.svg",
        requires = "scale",
        help_heading = "Feedback"
    )]
    pub(super) plot: Option<PathBuf>,
    /// Say where the time goes: hot lines, each thread's or rank's share, kernels and copies
    #[arg(long, requires = "programs", help_heading = "Feedback")]
    pub(super) explain: bool,
    /// Explain, and show the machine code of the hottest function or kernel
    #[arg(long, requires = "programs", help_heading = "Feedback")]
    pub(super) assembly: bool,
    /// Save a report of perf or ncu on the program, for those tools' own viewers
    #[arg(
        long,
        value_name = "FILE",
        requires = "programs",
        help_heading = "Feedback"
    )]
    pub(super) save_profile: Option<PathBuf>,
    /// Also run the programs under perf or ncu, and show what those print
    #[arg(long, help_heading = "Feedback")]
    pub(super) profile: bool,

    /// Also write a report as junit, markdown, gradescope or html; may be repeated
    #[arg(long, value_name = "FORMAT=FILE", help_heading = "CI")]
    pub(super) report: Vec<Request>,
    /// Exit with status 1 unless every program given, or else the fastest variant, has this speedup
    #[arg(long, value_name = "X", value_parser = speedup, help_heading = "CI")]
    pub(super) min_speedup: Option<f64>,
    /// Exit with status 1 if a program is slower than its baseline by more than this, such as 10% or 1.1x
    #[arg(long, value_name = "LIMIT", value_parser = slowdown, requires = "baseline", help_heading = "CI")]
    pub(super) max_slowdown: Option<f64>,

    /// Explain failures on hidden cases too
    #[arg(long, help_heading = "Staff")]
    pub(super) reveal: bool,
    /// The sandbox to use [default: full; without a course secret, the best there is]
    #[arg(
        long,
        value_enum,
        ignore_case = true,
        value_name = "LEVEL",
        help_heading = "Staff"
    )]
    pub(super) sandbox: Option<Isolation>,
}

fn lower_case(text: &str) -> Result<String, Infallible> {
    Ok(text.to_lowercase())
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

/// A bare 5 could mean 5% or five times, and the second would let every slowdown pass.
fn slowdown(text: &str) -> Result<f64, &'static str> {
    let number = |text: &str| text.parse::<f64>().ok();
    let factor = match (text.strip_suffix('%'), text.strip_suffix(['x', '×'])) {
        (Some(percent), _) => number(percent).map(|percent| (100.0 + percent) / 100.0),
        (_, Some(factor)) => number(factor),
        _ => number(text).filter(|&factor| factor < 2.0),
    };
    factor
        .filter(|factor| (1.0..1e12).contains(factor))
        .ok_or("expected a percentage such as 10%, or a factor such as 1.1x")
}

impl Arguments {
    pub(super) fn wants_all(&self) -> bool {
        self.problem.eq_ignore_ascii_case(ALL)
    }

    pub(super) fn problems<'a>(&self, config: &'a Config) -> Result<Vec<&'a str>> {
        if !self.wants_all() {
            return match config.problem(&self.problem) {
                Ok((name, _)) => Ok(vec![name]),
                Err(unknown) if Path::new(&self.problem).exists() => {
                    Err(Error::input(format_args!(
                        "{unknown}. The problem comes first, as in `podium judge storms {}`",
                        shell_line([&self.problem])
                    )))
                }
                Err(unknown) => Err(unknown),
            };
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

    /// A variant that only another problem has is no error, so that one command line suits them all.
    /// A rung must be one of `judged`.
    pub(super) fn check_variants(&self, config: &Config, judged: &[&str]) -> Result<()> {
        let all = config
            .problems
            .values()
            .flat_map(|problem| problem.variants());
        let names = all.map(|(name, _)| name).chain([NO_VARIANT]);
        let known = BTreeMap::from_iter(names.map(|name| (name.to_owned(), ())));
        let rungs = Vec::from_iter(
            judged
                .iter()
                .flat_map(|name| config.choosable_rungs(&config.problems[*name])),
        );
        let mut chosen = self.variants.iter().flatten();
        chosen.try_for_each(|name| pick_variant(name, &known, &rungs, drop))
    }

    /// With `all`, a problem that offers no ladder is judged without one.
    pub(super) fn check_ladder(&self, config: &Config) -> Result<()> {
        if !self.ladder || self.wants_all() {
            return Ok(());
        }
        let (name, problem) = config.problem(&self.problem)?;
        if problem.rungs().is_empty() {
            let others = config
                .problems
                .values()
                .filter(|other| !other.rungs().is_empty());
            let others = Vec::from_iter(others.map(|other| other.name.as_str())).join(", ");
            Err(Error::input(format_args!(
                "{name} has no ladder; these problems have one: {others}"
            )))
        } else if problem.ladder == Some(false) {
            Err(problem.fault(config, &["ladder"], "this course does not offer the ladder"))
        } else {
            Ok(())
        }
    }

    /// The variants that the ranking shows.
    pub(super) fn shown_variants(&self, config: &Config, problem: &Problem) -> Vec<String> {
        let mut names = (self.variants.clone()).unwrap_or_else(|| config.landmarks(problem));
        if self.ladder && problem.ladder != Some(false) {
            names.extend(problem.rungs().iter().map(|rung| rung.name.to_owned()));
        }
        names
    }

    pub(super) fn options(
        &self,
        config: &Config,
        draw: Draw,
        usual_suite: Option<String>,
    ) -> Options {
        let selection = match (&self.case, &self.own_case[..]) {
            (Some(name), _) => Selection::Named(name.clone()),
            (None, []) => Selection::Suite,
            (None, words) => Selection::Own(words.to_vec()),
        };
        Options {
            suite: self.suite.clone().or(usual_suite),
            selection,
            draw,
            runs: self.runs,
            time_limit: self.time_limit,
            ranks: self.ranks,
            threads: self.threads,
            fresh: self.fresh,
            reuses_times: !(self.programs.is_empty() || self.fresh || self.points)
                && self.runs.is_none()
                && self.min_speedup.is_none(),
            fail_fast: self.fail_fast,
            reveal: self.reveal,
            repeat_flags: self.repeat_flags(),
            ..Options::new(self.clock.unwrap_or(config.clock))
        }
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
            ("--nodes", self.nodes.map(|count| count.to_string())),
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
}
