//! Proves a problem before students meet it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::num::NonZeroU16;
use std::path::Path;
use std::thread;
use std::time::Duration;

use super::Pack;
use crate::config::{CaseKind, Clock, Config, FILE_NAME, Problem, REFERENCE, Starter};
use crate::judge::{
    CheckedSuite, Contestant, Draw, Entry, Flag, Judge, Options, PreparedSuite, Report, Verdict,
};
use crate::programs::hand_in::{HandIn, is_document};
use crate::programs::{
    Author, Source, choose_toolchain, is_tool_folder, starter_project, starter_toolchains,
    statement, write_new_files,
};
use crate::support::error::{Error, Result};
use crate::support::files::Scratch;
use crate::support::units::{count, time};

const RUNS: Option<NonZeroU16> = NonZeroU16::new(3);
/// With a shorter reference, even a modest speedup is lost in the noise of starting threads.
const SHORTEST_REFERENCE_S: f64 = 0.02;
const SHORTEST_SOLUTION_S: f64 = 0.002;
/// `time(NULL)`, the usual bad seed, changes once a second.
const CLOCK_TICK: Duration = Duration::from_secs(1);
/// Two draws may give the same answer by chance, so a third is tried then.
const DRAWS: u64 = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    Passed,
    /// Worth knowing, or not tested on this machine.
    Note,
    Failed,
}

type Answers = BTreeMap<String, String>;

struct Checker<'a> {
    judge: &'a Judge<'a>,
    problem: &'a Problem,
    tell: &'a mut dyn FnMut(Outcome, &str) -> Result<()>,
}

/// Runs `suites`, and tells what it finds as it goes. An error is a fault in the settings, or
/// podium's own.
pub fn check_problem(
    judge: &Judge,
    problem: &Problem,
    suites: &[String],
    tell: &mut dyn FnMut(Outcome, &str) -> Result<()>,
) -> Result<()> {
    problem.check_paths(judge.config)?;
    let pack = Pack::of(judge.config, &problem.name)?;
    let mut checker = Checker {
        judge,
        problem,
        tell,
    };
    let (staff, wrong) = (checker.staff_solutions()?, checker.wrong_programs()?);
    let starters = checker.starters()?;
    let mut reports = Vec::new();
    for suite in suites {
        let Some(public) = checker.public_cases(suite, [&staff[..], &starters].concat())? else {
            return Ok(());
        };
        checker.draws_differ(suite, &public)?;
        checker.cases_last(suite, &public)?;
        let options = checker.options(suite, Draw::Fresh(0), NonZeroU16::new(1));
        let prepared = PreparedSuite::prepare(judge, problem, options)?;
        reports.extend([
            public,
            checker.judge(prepared, [&staff[..], &wrong].concat())?,
        ]);
    }
    checker.staff_solutions_pass(&staff, &reports)?;
    checker.wrong_programs_fail(&wrong, &reports)?;
    checker.starters_build(&starters, &reports)?;
    checker.pack_works(&pack, suites)
}

impl Checker<'_> {
    fn say(&mut self, outcome: Outcome, text: impl AsRef<str>) -> Result<()> {
        (self.tell)(outcome, text.as_ref().trim_end())
    }

    fn options(&self, suite: &str, draw: Draw, runs: Option<NonZeroU16>) -> Options {
        Options {
            suite: Some(suite.to_owned()),
            draw,
            runs,
            fresh: true,
            ..Options::new(self.judge.config.clock)
        }
    }

    fn build(&self, name: String, source: &Source, author: Author) -> Result<Contestant> {
        let config = self.judge.config;
        let toolchain = match author {
            Author::Student => choose_toolchain(config, &self.problem.name, None, source)?,
            Author::Staff => None,
        };
        let built =
            Contestant::build(self.judge, (self.problem, author), source, toolchain, false)?;
        Ok(Contestant { name, ..built })
    }

    fn build_file(&self, name: String, key: &[&str], path: &Path) -> Result<Contestant> {
        let config = self.judge.config;
        let read = HandIn::read(config, &config.resolve(path), &[]);
        let read = read.map_err(|error| self.problem.fault(config, key, error))?;
        self.build(name, &read.source, Author::Staff)
    }

    fn staff_solutions(&self) -> Result<Vec<Contestant>> {
        let each = self.problem.staff_variants.iter();
        each.map(|(name, path)| {
            self.build_file(
                format!("the staff solution `{name}`"),
                &["variants", name],
                path,
            )
        })
        .collect()
    }

    fn wrong_programs(&self) -> Result<Vec<Contestant>> {
        let folder = self.problem.wrong_folder();
        let entries = fs::read_dir(self.judge.config.resolve(&folder)).into_iter();
        let names = entries.flatten().flatten().map(|entry| entry.file_name());
        let names = names.filter(|name| {
            let name = name.to_string_lossy();
            !is_tool_folder(&name) && !is_document(&name)
        });
        let paths = BTreeSet::from_iter(names.map(|name| folder.join(name)));
        let build = |path: &Path| self.build_file(path.display().to_string(), &["wrong"], path);
        paths.iter().map(|path| build(path)).collect()
    }

    /// Built as a student's hand-in is. podium's own starters are left out.
    fn starters(&self) -> Result<Vec<Contestant>> {
        let (config, problem) = (self.judge.config, self.problem);
        let mut toolchains = starter_toolchains(config, problem);
        match &problem.starter {
            Some(Starter::ByToolchain(paths)) => {
                toolchains = paths.keys().map(String::as_str).collect();
            }
            None if problem.provided.is_none() => toolchains.clear(),
            // One file suits many toolchains, and the first is for plain C if that is among them.
            _ => toolchains.truncate(1),
        }
        let build = |name: &str| {
            let source = Source::from_files(starter_project(config, &problem.name, name)?);
            self.build(format!("the starter for {name}"), &source, Author::Student)
        };
        toolchains.into_iter().map(build).collect()
    }

    fn judge(&self, suite: PreparedSuite, programs: Vec<Contestant>) -> Result<Report> {
        let mut checked = CheckedSuite::start(self.judge, suite, Vec::new())?;
        for program in programs {
            checked.add(self.judge, program, None)?;
        }
        Ok(checked.time(self.judge)?.report(self.judge))
    }

    /// `None` if the reference or the generator does not repeat itself, which spoils all other checks.
    fn public_cases(&mut self, suite: &str, programs: Vec<Contestant>) -> Result<Option<Report>> {
        let options = self.options(suite, Draw::Public, RUNS);
        let prepared = PreparedSuite::prepare(self.judge, self.problem, options)?;
        let first = prepared.generate_again(self.judge)?;
        thread::sleep(CLOCK_TICK);
        let second = prepared.generate_again(self.judge)?;
        if let Some((case, _)) = first.iter().find(|(case, hash)| second[*case] != **hash) {
            let text = format!(
                "{suite}: the generator gives the case `{case}` another input each time; its output must depend only on its words and `--seed`"
            );
            return self.say(Outcome::Failed, text).map(|()| None);
        }
        let report = self.judge(prepared, programs)?;
        let reference = report.entries.iter().find(|entry| entry.name == REFERENCE);
        match reference.filter(|entry| !entry.is_accepted()) {
            Some(entry) => {
                let text = format!(
                    "{suite}: the reference does not repeat its own answer: {}",
                    explain(entry)
                );
                return self.say(Outcome::Failed, text).map(|()| None);
            }
            None if reference.is_some_and(|entry| entry.flags.contains(&Flag::AnswersVary)) => {
                let text =
                    format!("{suite}: the reference's answers pass, but differ between runs");
                self.say(Outcome::Note, text)?;
            }
            None => {
                let cases = count(report.cases.len(), "case");
                self.say(
                    Outcome::Passed,
                    format!("{suite}: the reference repeats itself on {cases}"),
                )?;
            }
        }
        Ok(Some(report))
    }

    fn answers(&self, judge: &Judge, suite: &str, draw: Draw) -> Result<Answers> {
        let problem = judge.config.problem(&self.problem.name)?.1;
        let prepared = PreparedSuite::prepare(judge, problem, self.options(suite, draw, None))?;
        Ok(prepared
            .answers()
            .map(|(case, text)| (case.to_owned(), text))
            .collect())
    }

    /// Compares draws with each other, and not with the public one: a generator that reads its seed
    /// as an `int` may take every large seed for the same.
    fn draws_differ(&mut self, suite: &str, public: &Report) -> Result<()> {
        let ranked = public
            .cases
            .iter()
            .filter(|case| case.kind == CaseKind::Ranked);
        let mut fixed = Vec::from_iter(ranked.map(|case| case.case.as_str()));
        let timed = fixed.len();
        if timed == 0 {
            fixed.extend(public.cases.iter().map(|case| case.case.as_str()));
        }
        let (total, first) = (
            fixed.len(),
            self.answers(self.judge, suite, Draw::Fresh(0))?,
        );
        for seed in 1..DRAWS {
            if !fixed.is_empty() {
                let other = self.answers(self.judge, suite, Draw::Fresh(seed))?;
                fixed.retain(|case| first.get(*case) == other.get(*case));
            }
        }
        let text = format!(
            "{suite}: every draw gives the same answer to {}, so a program could print that from a table. \
             Generate the case from all 63 bits of the seed, and let the answer depend on it",
            fixed.join(", ")
        );
        // One fast answer from a table lifts the mean of all timed cases. Of checks, one hidden is enough.
        match fixed.len() == total || (timed > 0 && !fixed.is_empty()) {
            true => self.say(Outcome::Failed, text),
            false => self.say(
                Outcome::Passed,
                format!("{suite}: hidden draws have different answers"),
            ),
        }
    }

    fn cases_last(&mut self, suite: &str, report: &Report) -> Result<()> {
        let mut shortest = None::<f64>;
        for case in report
            .cases
            .iter()
            .filter(|case| case.kind == CaseKind::Ranked)
        {
            // The least of the runs, because a busy machine only adds time.
            let least = |entry: &Entry| {
                let samples = entry
                    .case(&case.case)
                    .filter(|_| entry.is_accepted())?
                    .samples
                    .iter();
                let times = samples.filter_map(|sample| match report.clock {
                    Clock::Judged => Some(sample.judged_s),
                    Clock::Reported => sample.reported_s,
                });
                times.reduce(f64::min)
            };
            for (entry, seconds) in report
                .entries
                .iter()
                .filter_map(|own| Some((own, least(own)?)))
            {
                let (name, took) = (&case.case, time(seconds));
                if entry.name == REFERENCE {
                    shortest = Some(shortest.map_or(seconds, |other| other.min(seconds)));
                    if seconds < SHORTEST_REFERENCE_S {
                        let needed = time(SHORTEST_REFERENCE_S);
                        self.say(Outcome::Failed, format!("{suite}: the case `{name}` is too short to time: the reference takes {took}, and needs at least {needed}. Make it larger, or give it `kind = \"check\"`"))?;
                        break;
                    }
                } else if seconds < SHORTEST_SOLUTION_S {
                    self.say(Outcome::Note, format!("{suite}: {} takes only {took} on `{name}`, so the best programs' times will be noisy", entry.name))?;
                }
            }
        }
        match shortest {
            None => self.say(Outcome::Note, format!("{suite}: no case is timed, so nobody gets a speedup")),
            Some(seconds) if seconds < SHORTEST_REFERENCE_S => Ok(()),
            Some(seconds) => self.say(Outcome::Passed, format!("{suite}: the cases last long enough to time; the reference's shortest takes {}", time(seconds))),
        }
    }

    fn staff_solutions_pass(&mut self, staff: &[Contestant], reports: &[Report]) -> Result<()> {
        for Contestant { name, .. } in staff {
            match first_failure(name, reports) {
                None => self.say(Outcome::Passed, format!("{name} passes"))?,
                Some(entry) if entry.verdict == Verdict::Skipped => self.untested(entry)?,
                Some(entry) => {
                    self.say(Outcome::Failed, format!("{name} fails: {}", explain(entry)))?
                }
            }
        }
        Ok(())
    }

    fn wrong_programs_fail(&mut self, wrong: &[Contestant], reports: &[Report]) -> Result<()> {
        if wrong.is_empty() {
            let folder = self.problem.wrong_folder();
            self.say(
                Outcome::Note,
                format!(
                    "{}/ holds no program, so nothing shows that the cases catch a mistake",
                    folder.display()
                ),
            )?;
        }
        for Contestant { name, .. } in wrong {
            match first_failure(name, reports) {
                None => self.say(
                    Outcome::Failed,
                    format!("{name} is accepted; add a case that catches it"),
                )?,
                Some(entry) if entry.verdict == Verdict::Skipped => self.untested(entry)?,
                Some(entry)
                    if matches!(entry.verdict, Verdict::CompileError | Verdict::JudgeError) =>
                {
                    self.say(
                        Outcome::Failed,
                        format!("{name} proves nothing: {}", explain(entry)),
                    )?;
                }
                Some(entry) => {
                    let case = entry
                        .cases
                        .iter()
                        .find(|case| case.verdict == entry.verdict);
                    let case = case.map_or(String::new(), |case| format!(" on `{}`", case.case));
                    self.say(
                        Outcome::Passed,
                        format!("{name} gets {}{case}", entry.verdict),
                    )?;
                }
            }
        }
        Ok(())
    }

    /// A starter may leave the work to the student, so it need not be right.
    fn starters_build(&mut self, starters: &[Contestant], reports: &[Report]) -> Result<()> {
        if statement(self.judge.config, &self.problem.name)?.is_none() {
            self.say(Outcome::Note, "the problem has no `statement`")?;
        }
        for Contestant { name, .. } in starters {
            match first_failure(name, reports) {
                None => self.say(Outcome::Passed, format!("{name} passes"))?,
                Some(entry) if entry.verdict == Verdict::Skipped => self.untested(entry)?,
                Some(entry) if entry.verdict == Verdict::CompileError => {
                    self.say(
                        Outcome::Failed,
                        format!("{name} does not build: {}", explain(entry)),
                    )?;
                }
                Some(entry) => self.say(
                    Outcome::Passed,
                    format!("{name} builds, and gets {}", entry.verdict),
                )?,
            }
        }
        Ok(())
    }

    fn untested(&mut self, entry: &Entry) -> Result<()> {
        let cause = entry.message.as_deref().unwrap_or_default();
        self.say(
            Outcome::Note,
            format!("{} was not run: {cause}", entry.name),
        )
    }

    /// A script may read a file that no key names, and that the pack therefore lacks.
    fn pack_works(&mut self, pack: &Pack, suites: &[String]) -> Result<()> {
        let scratch = Scratch::new()?;
        write_new_files(&pack.files, scratch.path())?;
        let compare = || {
            let config = Config::load(Some(&scratch.path().join(FILE_NAME)))?;
            let at_home = self.judge.with_config(&config);
            for suite in suites {
                let own = self.answers(self.judge, suite, Draw::Public)?;
                let packed = self.answers(&at_home, suite, Draw::Public)?;
                if let Some((case, _)) = packed
                    .iter()
                    .find(|(case, text)| own.get(*case) != Some(text))
                {
                    return Err(Error::input(format_args!(
                        "the case `{case}` gets another answer"
                    )));
                }
            }
            Ok(())
        };
        match compare() {
            Ok(()) => self.say(Outcome::Passed, "the students' pack gives the same answers")?,
            Err(Error::Input(cause)) => self.say(
                Outcome::Failed,
                format!("the students' pack does not work: {cause}"),
            )?,
            Err(other) => return Err(other),
        }
        pack.differences
            .iter()
            .try_for_each(|text| self.say(Outcome::Note, text))
    }
}

fn first_failure<'a>(name: &str, reports: &'a [Report]) -> Option<&'a Entry> {
    let mut entries = reports.iter().flat_map(|report| &report.entries);
    entries.find(|entry| entry.name == name && !entry.is_accepted())
}

fn explain(entry: &Entry) -> String {
    let lines = entry
        .message
        .iter()
        .chain(&entry.remarks)
        .chain(&entry.output);
    format!(
        "{}: {}",
        entry.verdict,
        Vec::from_iter(lines.map(String::as_str)).join("\n")
    )
}
