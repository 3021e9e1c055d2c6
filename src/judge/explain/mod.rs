//! Says why a program is slow. docs/explain.md describes it for users.
//!
//! Some findings come from the timed runs. For more, extra runs are traced, and the traces are
//! summed up as an `Explanation`. Only a case that the program's author may see is ever used.

mod assembly;
mod capacity;
mod code;
mod gpu_findings;
mod gpu_trace;
mod hot_lines;
mod profile_file;
mod results;
mod samples;
mod timed;
mod traced_run;
mod vectoriser;
mod workers;

use std::path::Path;
use std::time::Duration;

pub use results::{Capacity, Cause, Explanation, Finding, GpuActivity, HotLine, Usage};
pub use timed::{summarise, usage_of};

use self::code::Code;
use self::traced_run::Subject;
use super::case::Case;
use super::runnable::Runnable;
use super::{Contestant, Event, Judge, PreparedSuite, SuiteRun, Verdict, part_source};
use crate::config::{CaseKind, GpuUse};
use crate::programs::{Author, Instrumentation, unoptimised_files};
use crate::support::error::Result;
use crate::support::text::one_line;

const MOST_FINDINGS: usize = 3;
/// Threads lack cores if they wait for one for this part of the time that they compute.
const CROWDED: f64 = 0.25;

/// What is wanted beyond the findings from the timed runs.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub explanation: bool,
    pub assembly: bool,
    /// Where to save the report of perf or ncu.
    pub profile_file: Option<&'a Path>,
}

/// Adds the findings to the entry of a program that has been timed, and what else is `wanted`.
pub fn add_to(
    judge: &Judge,
    suite: &PreparedSuite,
    run: &mut SuiteRun,
    wanted: Wanted,
) -> Result<()> {
    let is_traced = wanted.explanation || wanted.assembly || wanted.profile_file.is_some();
    let (Ok(runnable), false) = (&run.contestant.runnable, run.entry.built_in) else {
        return Ok(());
    };
    let Some((case, judged_s)) = longest_public_case(suite, run) else {
        let why = "not explained: it has passed no timed case that is public; staff can add --reveal or --seed";
        run.entry.remarks.extend(is_traced.then(|| why.to_owned()));
        return Ok(());
    };
    let workers = run.mode.workers.on_case(case.spec.threads);
    let (ranks, threads) = runnable.layout(judge, workers).unwrap_or((1, 1));
    let subject = Subject {
        judge,
        suite,
        case,
        runnable,
        workers,
        ranks,
        threads,
        judged_s,
        start_up: start_up(run, case),
        on_gpu: runnable
            .toolchain()
            .is_some_and(|own| own.gpu == GpuUse::Required),
    };
    let mut findings = timed::findings(&subject, run);
    let capacity = capacity::of(&subject)?;
    if is_traced {
        judge.tell(Event::Stage(format!("explaining {}", run.entry.name)));
    }
    if wanted.explanation || wanted.assembly {
        run.entry.explanation = Some(trace(&subject, &run.contestant, wanted, &mut findings)?);
    }
    if let Some(path) = wanted.profile_file {
        run.entry.remarks.push(profile_file::save(&subject, path)?);
    }
    // The sort is stable, so findings whose cost is unknown keep their order, behind the others.
    findings.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    findings.truncate(MOST_FINDINGS);
    (run.entry.findings, run.entry.capacity) = (findings, Some(capacity));
    Ok(())
}

/// A ranked case comes before one that is only shown.
fn longest_public_case<'a>(suite: &'a PreparedSuite, run: &SuiteRun) -> Option<(&'a Case, f64)> {
    let timed = suite.cases.iter().filter_map(|case| {
        let result = run.entry.case(&case.name)?;
        let is_usable = result.verdict == Verdict::Accepted && result.usage.is_some();
        Some((case, result.judged_s.filter(|_| is_usable)?))
    });
    let is_ranked = |case: &Case| case.spec.kind == CaseKind::Ranked;
    timed.max_by(|a, b| (is_ranked(a.0).cmp(&is_ranked(b.0))).then(a.1.total_cmp(&b.1)))
}

fn start_up(run: &SuiteRun, case: &Case) -> Duration {
    let samples = run
        .entry
        .case(&case.name)
        .into_iter()
        .flat_map(|result| &result.samples);
    let untimed = samples.map(|sample| sample.process_s - sample.judged_s);
    Duration::from_secs_f64(untimed.fold(0.0, f64::max))
}

/// Makes the extra runs. Their findings join `findings`, and replace those that they explain better.
fn trace(
    subject: &Subject,
    contestant: &Contestant,
    wanted: Wanted,
    findings: &mut Vec<Finding>,
) -> Result<Explanation> {
    let mut explanation = Explanation {
        case: subject.case.name.clone(),
        ..Explanation::default()
    };
    let (rebuilt, code) = rebuild(subject, contestant)?;
    if let (Ok(Runnable::Program { program, .. }), Some(hand_in)) =
        (&rebuilt.runnable, &contestant.hand_in)
        && let files @ [_, ..] = &unoptimised_files(program, hand_in)[..]
    {
        explanation.notes.push(format!(
            "Its build compiles {} without optimisation. Add -O3 to that command first: it often makes a program several times faster.",
            one_line(&files.join(", "))
        ));
    }
    // Only this node's ranks can be traced, and some of the ranks would give a wrong picture.
    let runnable = &(rebuilt.runnable.as_ref().unwrap_or(subject.runnable)).on_one_node();
    let (ranks, threads) = (runnable.layout(subject.judge, subject.workers)).unwrap_or((1, 1));
    let note = "It was traced on one node, so these figures leave out the network.";
    (explanation.notes).extend((subject.runnable.nodes() > 1).then(|| note.to_owned()));
    let subject = &Subject {
        runnable,
        ranks,
        threads,
        ..*subject
    };
    let _machine = subject.judge.own_machine()?;
    let profile = samples::take(subject, subject.workers, &code)?;
    let profile = explanation.or_note("The processor was not sampled", profile);
    if let Some(profile) = &profile {
        (explanation.lines, explanation.workers) =
            (hot_lines::table(profile, &code), workers::table(profile));
        // A host that only waits for its GPU computes too little for that to have lines.
        if !profile.has_lines() && (profile.mostly_computes() || explanation.lines.is_empty()) {
            let note = "No source line is known for most of its time. Hand in its source, do not strip it, and link your own libraries statically.";
            explanation.notes.push(note.to_owned());
        } else if profile.is_rough() {
            let note = "The run is too short for precise figures. Try a larger suite with --suite.";
            explanation.notes.push(note.to_owned());
        }
        if !profile.is_rough() && profile.kept_off_s() > CROWDED * profile.computing_s() {
            let note = "Its threads often had to wait for a core, because the machine is busy or has too few. So they also waited longer for each other than they otherwise would.";
            explanation.notes.push(note.to_owned());
        }
        hot_lines::locate(subject, (profile, &code), findings);
    }
    if subject.on_gpu {
        let activity = gpu_trace::take(subject, &code)?;
        explanation.gpu = explanation.or_note("The GPU was not traced", activity);
        if let Some(activity) = &explanation.gpu {
            let found = gpu_findings::of(subject, activity, (profile.as_ref(), &code), findings);
            findings.extend(found);
        }
    } else if let Some(profile) = profile
        .as_ref()
        .filter(|own| own.has_lines() && !own.is_rough())
    {
        let mut found = workers::findings(subject, profile, &code)?;
        let explains_idle_cores = found.iter().any(|own| {
            matches!(
                own.code,
                Cause::LockContention | Cause::SerialPart | Cause::Imbalance
            )
        });
        findings.retain(|timed| match timed.code {
            Cause::SerialPart | Cause::Imbalance => false,
            Cause::OneThread => !explains_idle_cores,
            _ => true,
        });
        let reading = findings
            .iter()
            .find(|timed| timed.code == Cause::ReadingDominates);
        // Reading is a serial part too, and its finding has the better advice.
        found.retain(|own| {
            own.code != Cause::SerialPart
                || reading.is_none_or(|reading| own.cost > 1.5 * reading.cost)
        });
        findings.append(&mut found);
        let report = vectoriser::hot_loop(subject, profile, &code);
        explanation
            .notes
            .extend(report.as_ref().map(|own| own.describe()));
        if profile.mostly_computes() {
            hot_lines::add_findings(subject, (profile, &code), report.as_ref(), findings);
        }
    }
    if wanted.assembly {
        assembly::add_to(&mut explanation, subject, profile.as_ref())?;
    }
    Ok(explanation)
}

/// The program with line tables, and the files that it is built from.
fn rebuild(subject: &Subject, contestant: &Contestant) -> Result<(Contestant, Code)> {
    let (Some(hand_in), Some(part)) = (&contestant.hand_in, &contestant.part) else {
        return Ok((contestant.clone(), Code::default()));
    };
    let (judge, problem) = (subject.judge, (subject.suite.problem.spec, Author::Student));
    let rebuilt = Contestant::build_part(judge, problem, hand_in, part, Instrumentation::Lines)?;
    let chosen = part_source::prepare(judge, problem, hand_in, part, &mut Vec::new())?;
    let code = chosen.map(|(chosen, _)| Code::new(&chosen.source, hand_in));
    Ok((rebuilt, code.unwrap_or_default()))
}
