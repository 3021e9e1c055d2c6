//! `podium judge`

mod arguments;
mod entrants;

use std::io::Write;

pub use arguments::Arguments;

use self::entrants::{Entrant, agreed_suite};
use crate::config::Config;
use crate::judge::{Contest, Draw, Event, Judge, Report, SandboxPolicy};
use crate::problems::Variant;
use crate::report::progress::Progress;
use crate::report::review::Review;
use crate::report::saved::check_destination;
use crate::report::{github, scaling, terminal};
use crate::runner::Isolation;
use crate::support::error::{Context, Error, Exit, Result};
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
    if let Ok((reports, entrants)) = &judged {
        let reviews = arguments.reviews(reports);
        github::append_summary(&reviews);
        annotations = annotate(&reviews, entrants);
    }
    log.resume(&annotations, out)?;
    let (reports, _) = judged.map_err(|error| match error {
        Error::Input(cause) => Error::Input(github::defuse(&cause)),
        Error::Failure(cause) => Error::Failure(github::defuse(&cause)),
        Error::OutputClosed => error,
    })?;
    Ok(arguments.exit(&reports))
}

fn annotate(reviews: &[Review], entrants: &[Entrant]) -> Vec<String> {
    let mut annotations = Vec::new();
    for review in reviews {
        for entry in review.subjects() {
            let given = entrants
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
) -> Result<(Vec<Report>, Vec<Entrant>)> {
    let config = arguments.config.load()?;
    let problems = arguments.problems(&config)?;
    for request in &arguments.report {
        request.prepare(&config, &arguments.programs)?;
    }
    if let Some(path) = &arguments.plot {
        check_destination(path, &config, &arguments.programs)?;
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
    let cores = judge.machine.cores;
    if arguments
        .scale
        .iter()
        .any(|count| usize::from(count.get()) > cores)
    {
        show(Event::Warning(format!(
            "--scale goes beyond this machine's {cores} cores"
        )));
    }
    if let Some(warning) = arguments.vet_programs(&config, &draw)? {
        show(Event::Warning(warning));
    }
    let entrants = arguments.enter(&mut judge)?;

    let mut reports = Vec::new();
    for problem in problems {
        let suite = agreed_suite(&config, config.problem(problem)?.1, &entrants);
        let options = arguments.options(&config, draw.clone(), suite);
        let report = arguments.hold(&Contest::open(&judge, problem, options)?, &entrants)?;
        if !arguments.json {
            let text = for_log(&terminal::Text(&report).to_string());
            progress.pause(|| out.line(text).and_then(|()| out.flush()))?;
        }
        reports.push(report);
    }
    drop(judge);
    drop(progress);
    arguments.conclude(&reports, &config, for_log, out)?;
    Ok((reports, entrants))
}

impl Arguments {
    /// Prints and writes what needs all the reports.
    fn conclude(
        &self,
        reports: &[Report],
        config: &Config,
        for_log: ForLog,
        out: &mut Output,
    ) -> Result<()> {
        if self.json {
            let json = match reports {
                [report] if !self.wants_all() => serde_json::to_string_pretty(report),
                _ => serde_json::to_string_pretty(reports),
            };
            out.line(for_log(&json.cannot("write JSON")?))?;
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
            request.save(&reviews, config)?;
        }
        Ok(())
    }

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

    fn hold(&self, contest: &Contest, entrants: &[Entrant]) -> Result<Report> {
        let wanted: Option<Vec<Variant>> = self
            .variants
            .as_ref()
            .map(|listed| listed.iter().filter_map(|wanted| wanted.0).collect());
        let mut trials = contest.check_built_in(wanted.as_deref())?;
        for Entrant {
            contestant, source, ..
        } in entrants
        {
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
