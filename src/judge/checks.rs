//! Runs a contestant's checks. It goes on after a failure, but only for a bounded time.

use std::num::NonZeroU16;
use std::time::{Duration, Instant};

use super::case::Case;
use super::case_run::{Role, TimeLimit};
use super::runnable::Runnable;
use super::{Event, Judge, PreparedSuite, SuiteRun, Verdict, quick_start};
use crate::config::{CORE, CaseKind};
use crate::support::error::Result;

/// After a program's first slow failure, the least time that a check gets: without and with the
/// start-up of CUDA or MPI, and as a multiple of the slowest check that it has passed.
const SHORTEST_LIMIT: Duration = Duration::from_secs(1);
const SHORTEST_LIMIT_WITH_STARTUP: Duration = Duration::from_secs(3);
const TIMES_SLOWEST_PASS: u32 = 10;
/// The rest of a group is left out after this many time-outs, if the program has passed nothing.
const HOPELESS_TIME_OUTS: usize = 3;
/// It is also left out once the group's failures, apart from the first, have taken this long.
const FAILURE_BUDGET: Duration = Duration::from_secs(60);

/// Runs the checks, group by group. Several contestants may be checked at once.
pub fn run_all(judge: &Judge, suite: &PreparedSuite, run: &mut SuiteRun) -> Result<()> {
    let mut checks = Vec::from_iter(suite.cases_of_kind(CaseKind::Check));
    let Some(runnable) = run.runnable().filter(|_| !checks.is_empty()) else {
        return Ok(());
    };
    let shortest = match runnable.starts_slowly() {
        true => SHORTEST_LIMIT_WITH_STARTUP,
        false => SHORTEST_LIMIT,
    };
    let runnable = quick_start::for_checks(runnable);
    judge.tell(Event::Stage(format!("checking {}", run.entry.name)));
    if suite.options.fail_fast {
        return (checks.iter())
            .try_for_each(|case| run_timed(judge, suite, (run, &runnable), case).map(drop));
    }
    checks.sort_by_key(|case| (case.spec.group() != CORE, case.spec.group()));
    let (mut slowest_pass, mut has_failed_slowly, mut gave_up) = (None, false, false);
    let mut is_too_slow = false;
    for group in checks.chunk_by(|a, b| a.spec.group() == b.spec.group()) {
        let (mut time_outs, mut wasted) = (0, None);
        for case in group {
            let is_hopeless = (slowest_pass.is_none() && time_outs >= HOPELESS_TIME_OUTS)
                || is_too_slow
                || run.overtime.is_hopeless();
            if run.runnable().is_none() {
                break;
            } else if is_hopeless || wasted >= Some(FAILURE_BUDGET) {
                let result = run.result_for(case);
                result.verdict = Verdict::Skipped;
                result.message =
                    Some("not run, because the failures before it took too long".into());
                gave_up = true;
                continue;
            }
            let floor = shortest.max(slowest_pass.unwrap_or(Duration::ZERO) * TIMES_SLOWEST_PASS);
            if has_failed_slowly {
                run.mode.time_limit = TimeLimit::LessPatient(floor);
            }
            let took = run_timed(judge, suite, (run, &runnable), case)?;
            match run.result_for(case).verdict {
                Verdict::Accepted => slowest_pass = slowest_pass.max(Some(took)),
                verdict => {
                    time_outs += usize::from(verdict == Verdict::TimeLimit);
                    // Before its first pass, nothing shows how long the program takes to start.
                    has_failed_slowly |=
                        verdict == Verdict::TimeLimit || (slowest_pass.is_some() && took > floor);
                    wasted = Some(wasted.map_or(Duration::ZERO, |so_far| so_far + took));
                }
            }
        }
        // Only the core group can end the judging of a program that has passed something.
        is_too_slow |= group[0].spec.group() == CORE && run.overtime.is_hopeless();
        run.overtime.forget_cut_offs();
    }
    run.mode.time_limit = TimeLimit::Usual;
    (run.entry.cases).sort_by_key(|result| suite.place_of(&result.case));
    if (gave_up && slowest_pass.is_none()) || is_too_slow {
        run.stop();
    }
    Ok(())
}

/// Runs one case as often as it asks for, up to a failure.
pub fn run_one(
    judge: &Judge,
    suite: &PreparedSuite,
    run: &mut SuiteRun,
    case: &Case,
) -> Result<()> {
    let Some(runnable) = run.runnable().cloned() else {
        return Ok(());
    };
    run_timed(judge, suite, (run, &runnable), case).map(drop)
}

/// Returns the time of the longest run, without any wait for the machine.
fn run_timed(
    judge: &Judge,
    suite: &PreparedSuite,
    (run, runnable): (&mut SuiteRun, &Runnable),
    case: &Case,
) -> Result<Duration> {
    let (mut first_answer, mut longest) = (None, Duration::ZERO);
    for _ in 0..case.spec.runs.map_or(1, NonZeroU16::get) {
        if run.runnable_on(case).is_none() {
            break;
        }
        let _machine = judge.share_machine()?;
        judge.tell(Event::Step(case.name.clone()));
        let start = Instant::now();
        let case_run = run.overtime.run(judge, suite, runnable, case, run.mode);
        longest = longest.max(start.elapsed());
        if run.mode.role == Role::Reference {
            case.reference_s.get_or_init(|| case_run.took.as_secs_f64());
        }
        let was_accepted = run.entry.is_accepted();
        run.record(judge, suite, case, case_run, &mut first_answer);
        if was_accepted && run.mode.role == Role::Contestant {
            judge.tell_failure(&run.entry);
        }
    }
    Ok(longest)
}
