//! `podium list`

use clap::Args;
use console::style;
use serde_json::{Value, json};

use super::ConfigFlag;
use crate::config::{CaseKind, Config, Problem};
use crate::judge::{Judge, Options, PreparedSuite, SandboxPolicy};
use crate::report::progress::Progress;
use crate::report::table::Table;
use crate::support::error::{Exit, Result};
use crate::support::output::Output;
use crate::support::text::one_line;
use crate::support::units::count;

#[derive(Args)]
pub struct Arguments {
    /// Describe this problem's cases one by one
    problem: Option<String>,
    /// Print the right answer to each public case, as tab-separated values
    #[arg(long, requires = "problem", conflicts_with = "json")]
    answers: bool,
    /// Answer only this suite's cases
    #[arg(long, requires = "answers")]
    suite: Option<String>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigFlag,
}

pub fn run(arguments: &Arguments, out: &mut Output) -> Result<Exit> {
    let config = arguments.config.load()?;
    let chosen: Vec<(&str, &Problem)> = match &arguments.problem {
        Some(name) => vec![config.problem(name)?],
        None => config
            .problems
            .iter()
            .map(|(name, spec)| (name.as_str(), spec))
            .collect(),
    };
    if arguments.json {
        out.line(format_args!(
            "{:#}",
            Value::from_iter(chosen.into_iter().map(|(name, spec)| as_json(name, spec)))
        ))?;
        return Ok(Exit::Success);
    }
    for (name, spec) in chosen {
        if arguments.answers {
            answers(&config, spec, arguments.suite.clone(), out)?;
            continue;
        }
        out.line(format_args!(
            "{}: {}\n{}",
            style(name).bold().cyan(),
            one_line(&spec.about),
            suites(spec)
        ))?;
        if arguments.problem.is_some() {
            out.line(cases(spec))?;
        }
    }
    if arguments.problem.is_none() {
        out.line("`podium list PROBLEM` describes each case.")?;
    }
    Ok(Exit::Success)
}

fn suites(spec: &Problem) -> Table {
    let mut table = Table::new(&["  suite", "for", "cases"]);
    for (name, suite) in spec.suites() {
        let (checks, timed): (Vec<_>, Vec<_>) = spec
            .cases_of(&suite)
            .into_iter()
            .partition(|(_, case)| case.kind == CaseKind::Check);
        let cases = Vec::from_iter(
            [count(checks.len(), "check")]
                .into_iter()
                .chain(timed.iter().map(|(name, _)| (*name).to_owned())),
        );
        table.row([format!("  {name}"), suite.about, cases.join(", ")].map(|cell| one_line(&cell)));
    }
    table
}

fn cases(spec: &Problem) -> Table {
    let mut table = Table::new(&["  case", "kind", "about"]);
    let mut cases = Vec::from_iter(&spec.cases);
    cases.sort_by_key(|(_, case)| case.kind);
    for (name, case) in cases {
        table.row([
            format!("  {name}"),
            format!("{:?}", case.kind).to_lowercase(),
            one_line(&case.about),
        ]);
    }
    table
}

fn as_json(name: &str, spec: &Problem) -> Value {
    let suites = spec.suites().into_iter().map(|(name, suite)| {
        json!({ "name": name, "about": suite.about, "cases": Vec::from_iter(spec.cases_of(&suite).into_iter().map(|(name, _)| name)) })
    });
    let cases = spec
        .cases
        .iter()
        .map(|(name, case)| json!({ "name": name, "kind": case.kind, "about": case.about }));
    json!({ "name": name, "about": &spec.about, "suites": Value::from_iter(suites), "cases": Value::from_iter(cases) })
}

fn answers(config: &Config, spec: &Problem, suite: Option<String>, out: &mut Output) -> Result<()> {
    let progress = Progress::start();
    let show = |event| progress.show(event);
    let judge = Judge::new(config, SandboxPolicy::BestEffort, &show)?;
    let mut answers = std::collections::BTreeMap::new();
    for suite in suite.map_or_else(|| spec.suites().into_keys().collect(), |suite| vec![suite]) {
        let prepared = PreparedSuite::prepare(
            &judge,
            spec,
            Options {
                suite: Some(suite),
                ..Options::new(config.clock)
            },
        )?;
        answers.extend(
            prepared
                .answers()
                .map(|(case, tokens)| (case.to_owned(), one_line(&tokens))),
        );
    }
    progress.pause(|| {
        out.line("case\tresult")?;
        answers
            .iter()
            .try_for_each(|(case, tokens)| out.line(format_args!("{case}\tResult: {tokens}")))
    })
}
