//! `podium judge`

mod arguments;
mod baseline;
mod programs;
mod revision;
mod rubrics;

use std::io::Write;

pub use arguments::Arguments;

use self::programs::{GivenProgram, agreed_suite};
use crate::config::{Config, Problem, Rubric};
use crate::judge::explain::Wanted;
use crate::judge::{
    CheckedSuite, Contestant, Draw, Entry, Event, Judge, Options, PreparedSuite, Report,
    SandboxPolicy, Selection,
};
use crate::report::points::Total;
use crate::report::progress::Progress;
use crate::report::review::Review;
use crate::report::saved::check_destination;
use crate::report::{github, scaling, terminal};
use crate::runner::{Allocation, Isolation};
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::eviction::CacheInUse;
use crate::support::files;
use crate::support::output::{Output, remark};
use crate::support::text::one_line;

/// Makes text safe for the log that it is printed to.
type ForLog = fn(&str) -> String;

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let Some(log) = github::Log::pause(arguments.json, out)? else {
        let (reports, _) = judge_and_print(arguments, str::to_owned, out)?;
        return Ok(arguments.exit(&reports));
    };
    let judged = judge_and_print(arguments, github::defuse, out);
    let mut annotations = Vec::new();
    if let Ok((reports, programs)) = &judged {
        let reviews = arguments.reviews(reports);
        github::append_summary(&reviews);
        annotations = annotate(&reviews, programs);
    }
    log.resume(&annotations, out)?;
    let (reports, _) = judged.map_err(|error| match error {
        Error::Input(cause) => Error::Input(github::defuse(&cause)),
        Error::Failure(cause) => Error::Failure(github::defuse(&cause)),
        Error::OutputClosed => error,
    })?;
    Ok(arguments.exit(&reports))
}

fn annotate(reviews: &[Review], programs: &[GivenProgram]) -> Vec<String> {
    let mut annotations = Vec::new();
    for review in reviews {
        for entry in review.subjects() {
            let given = programs
                .iter()
                .find(|given| given.contestant.name == entry.name);
            let origin = given.map(|given| (given.path.as_path(), &given.source));
            annotations.extend(github::annotations(review, entry, origin));
        }
    }
    annotations
}

/// Whatever is printed passes through `for_log`.
fn judge_and_print(
    arguments: &Arguments,
    for_log: ForLog,
    out: &mut Output,
) -> Result<(Vec<Report>, Vec<GivenProgram>)> {
    let mut config = arguments.config.load()?;
    arguments
        .nodes
        .inspect(|&nodes| config.override_nodes(nodes));
    let problems = arguments.problems(&config)?;
    let parts = problems
        .iter()
        .flat_map(|problem| config.parts(problem, None));
    let nodes = parts
        .map(|part| config.most_nodes(&part))
        .max()
        .unwrap_or(1);
    if nodes > 1 {
        Allocation::enter()?;
    }
    arguments.check_variants(&config, &problems)?;
    arguments.check_ladder(&config)?;
    for request in &arguments.report {
        request.prepare(&config, &arguments.programs)?;
    }
    for path in arguments.plot.iter().chain(&arguments.save_profile) {
        check_destination(path, &config, &arguments.programs)?;
    }
    let draw = match arguments.seed {
        Some(seed) => Draw::Fresh(seed),
        None => Draw::of_course(&config, "")?,
    };
    // A user who has the course's secret is staff, so the programs are other people's.
    let level = arguments
        .sandbox
        .or(draw.is_hidden().then_some(Isolation::Full));
    let _cache = CacheInUse::new()?;
    let progress = Progress::start();
    let show = |event| {
        progress.show(match event {
            Event::Stage(text) => Event::Stage(for_log(&text)),
            Event::Warning(text) => Event::Warning(for_log(&text)),
            Event::Failed(text) => Event::Failed(for_log(&text)),
            Event::Step(_) | Event::Waiting => event,
        });
    };
    let mut judge = Judge::new(
        &config,
        level.map_or(SandboxPolicy::BestEffort, SandboxPolicy::Exactly),
        &show,
    )?;
    let cores = judge.machine.cores * nodes;
    if arguments
        .scale
        .iter()
        .any(|count| usize::from(count.get()) > cores)
    {
        show(Event::Warning(format!(
            "--scale goes beyond this machine's {cores} cores"
        )));
    }
    if let Some(warning) = arguments.check_paths(&config, &draw)? {
        show(Event::Warning(warning));
    }
    let programs = arguments.build_programs(&mut judge, config.problem(problems[0])?.1, &show)?;
    if arguments.save_profile.is_some() && programs.len() > 1 {
        return Err(Error::input(
            "--save-profile writes one file, so give it one program; --part or --target chooses one",
        ));
    }

    let (mut reports, mut rubric_reports) = (Vec::new(), Vec::new());
    for name in problems {
        let problem = config.problem(name)?.1;
        let usual_suite = arguments.rubric_suite(&config, name, &programs);
        let usual_suite = usual_suite.or_else(|| agreed_suite(&config, problem, &programs));
        let options = arguments.options(&config, draw.clone(), usual_suite);
        let report = arguments.judge_suite(&judge, problem, options.clone(), &programs, true)?;
        for (suite, only_checks) in arguments.other_rubric_suites(&config, &report, &programs) {
            let options = Options {
                suite: Some(suite),
                selection: Selection::Suite,
                only_checks,
                ..options.clone()
            };
            rubric_reports.push(arguments.judge_suite(&judge, problem, options, &programs, false)?);
        }
        if !arguments.json {
            let text = for_log(&terminal::Text(&report).to_string());
            progress.pause(|| out.line(text).and_then(|()| out.flush()))?;
        }
        reports.push(report);
    }
    drop(judge);
    drop(progress);
    arguments.conclude(&reports, &rubric_reports, &config, for_log, out)?;
    Ok((reports, programs))
}

impl Arguments {
    /// Prints and writes what needs all the reports.
    fn conclude(
        &self,
        reports: &[Report],
        rubric_reports: &[Report],
        config: &Config,
        for_log: ForLog,
        out: &mut Output,
    ) -> Result<()> {
        let points = self.points(config, reports, rubric_reports);
        let totals = Vec::from_iter(
            reports
                .iter()
                .flat_map(|report| Total::all(&config.parts(&report.problem, None), &points)),
        );
        if self.json {
            let json = match reports {
                [report] if self.points => serde_json::to_value(report).and_then(|mut report| {
                    points.iter().for_each(|points| points.add_to(&mut report));
                    totals.iter().for_each(|total| total.add_to(&mut report));
                    serde_json::to_string_pretty(&report)
                }),
                [report] if !self.wants_all() => serde_json::to_string_pretty(report),
                _ => serde_json::to_string_pretty(reports),
            };
            out.line(for_log(&json.cannot("write JSON")?))?;
        } else if self.points {
            for points in &points {
                out.line(for_log(&points.to_string()))?;
            }
            for total in &totals {
                out.line(for_log(&total.to_string()))?;
            }
            out.line(rubrics::caveat(config))?;
        }
        if let Some(path) = &self.plot {
            files::write(path, |file| write!(file, "{}", scaling::chart(reports)))?;
        }
        let reviews = self.reviews(reports);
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
        for request in &self.report {
            request.save(&reviews, rubric_reports, config)?;
        }
        Ok(())
    }

    fn reviews<'a>(&self, reports: &'a [Report]) -> Vec<Review<'a>> {
        Vec::from_iter(reports.iter().map(|report| Review {
            report,
            min_speedup: self.min_speedup,
            max_slowdown: self.max_slowdown,
        }))
    }

    fn exit(&self, reports: &[Report]) -> Exit {
        let worst = self.reviews(reports).iter().map(Review::exit).max();
        worst.unwrap_or(Exit::Success)
    }

    /// Only a suite that `is_shown` gets the chosen variants, `--scale` and the profile.
    fn judge_suite(
        &self,
        judge: &Judge,
        problem: &Problem,
        options: Options,
        programs: &[GivenProgram],
        is_shown: bool,
    ) -> Result<Report> {
        let contestants = || programs.iter().map(|program| &program.contestant);
        if !programs.is_empty() && contestants().all(Contestant::has_compile_error) {
            return PreparedSuite::report_unprepared(
                judge,
                problem,
                &options,
                contestants().cloned(),
            );
        }
        let prepared = PreparedSuite::prepare(judge, problem, options)?;
        let prepared_suite = prepared.name().map(str::to_owned);
        let rubrics = self.rubrics(judge.config, &problem.name, programs);
        let is_ranked = |rubric: &Rubric| Some(rubric.suite.as_str()) == prepared_suite.as_deref();
        let rivals = rubrics.iter().filter(|rubric| is_ranked(rubric));
        let rivals = rivals.map(|rubric| rubric.speed.against.clone());
        // The programs come before the variants, so that a failed check shows at once.
        let mut checked = CheckedSuite::start(judge, prepared, Vec::new())?;
        for program in programs {
            let sanitize = self.sanitize.then_some(&program.source);
            checked.add(judge, program.contestant.clone(), sanitize)?;
            if let Some((earlier, commit)) = program.baseline.clone().filter(|_| is_shown) {
                checked.add_baseline(earlier, commit);
            }
        }
        if let Some(report) = checked.final_report(judge) {
            return Ok(report);
        }
        let mut wanted = Vec::from_iter(rivals);
        if is_shown {
            wanted.extend(self.shown_variants(judge.config, problem));
        }
        checked.add_variants(judge, Some(&wanted))?;
        let mut timed = checked.time(judge)?;
        let workers = self.scale.iter().filter(|_| is_shown);
        let workers = Vec::from_iter(workers.map(|count| usize::from(count.get())));
        let rubric_of = |entry: &Entry| {
            let rubric = judge
                .config
                .part(
                    &problem.name,
                    entry.part.as_deref(),
                    entry.toolchain.as_deref(),
                )
                .rubric;
            Some(rubric).filter(|rubric| self.points && is_ranked(rubric))
        };
        timed.diagnose(judge, &workers, self.profile && is_shown, &rubric_of)?;
        let wanted = Wanted {
            explanation: self.explain,
            assembly: self.assembly,
            profile_file: self.save_profile.as_deref(),
        };
        timed.explain(judge, if is_shown { wanted } else { Wanted::default() })?;
        Ok(timed.report(judge))
    }
}
