//! The form that takes a submission. It offers only what the server can run, and states its limits.

use jiff::Timestamp;
use maud::{Markup, html};

use super::csrf_field;
use super::wording::{size, which_counts};
use crate::client::api::Problem;
use crate::config::Counts;
use crate::course::Deadline;
use crate::judge::OwnCase;
use crate::report::html::Plain;
use crate::support::error::Result;
use crate::support::secret;
use crate::support::units::{self, count};
use crate::web::served_problem::ServedProblem;
use crate::web::view::UserView;

const LISTED_BASELINES: u32 = 20;

pub fn form(
    view: &UserView,
    served: &ServedProblem,
    summary: &Problem,
    deadline: &Deadline,
) -> Result<Markup> {
    let (config, health) = (&view.site.config, view.site.toolchain_health()?);
    let (serve, counts) = (&config.serve, config.grading(&served.name).counts);
    let usable = served
        .toolchains
        .iter()
        .filter_map(|name| health.iter().find(|own| own.name == *name));
    let usable = Vec::from_iter(usable.filter(|toolchain| toolchain.fault.is_none()));
    let lateness = deadline.lateness_at(Timestamp::now());
    let at_stake = summary
        .grade
        .as_ref()
        .filter(|_| counts == Counts::Last)
        .and_then(|grade| Some((grade.at_stake()?, grade.points)));
    Ok(html! {
        form.card method="post" enctype="multipart/form-data" action={ "/problems/" (served.name) "/submissions" } {
            (csrf_field(view.session))
            input type="hidden" name="key" value=(secret::generate()?);
            input type="hidden" name="days_late" value=(lateness.days);
            @if usable.is_empty() { p.note { "The server cannot run programs for this problem right now. It keeps a ranked submission, and judges it later." } }
            div.columns {
                div { label for="files" { "Source files, or a zip" } input #files type="file" name="file" multiple; }
                div.wide { label for="folder" { "Or a folder" } input #folder type="file" name="file" webkitdirectory; }
                @if !config.has_parts(&served.name) { div {
                    label for="toolchain" { "Toolchain" }
                    select #toolchain name="toolchain" {
                        option value="" { "detect from the files" }
                        @for toolchain in &usable { option { (toolchain.name) } }
                    }
                } }
            }
            p #limits .muted {
                "At most " (size(serve.upload_bytes())) " once unpacked, and "
                (count(serve.waiting.get().into(), "submission")) " waiting in each queue. " span.wide { "Zip a folder to keep its empty folders." }
            }
            div.columns.queues {
                @if serve.practice_per_day > 0 { div {
                    button #practice name="queue" value="practice" { "Practise" }
                    p.muted { "Public cases and full feedback. It does not count." }
                    @if usable.iter().any(|toolchain| toolchain.has_sanitizer) {
                        label.choice { input type="checkbox" name="sanitize" value="true"; "Sanitizers" }
                    }
                    label.choice { input type="checkbox" name="profile" value="true"; "Explain its speed" }
                    (baseline(view, &served.name)?)
                    @if serve.input_bytes() > 0 { (own_case(view, &served.name)?) }
                } }
                @if serve.ranked_per_day > 0 && !view.you.staff { div {
                    button #ranked name="queue" value="ranked" disabled[!summary.ranked_is_open] aria-describedby="stakes" { "Submit for ranking" }
                    div #stakes {
                        p.muted { "Hidden cases: verdict and time only. Your " (which_counts(counts)) " one counts." }
                        @if !summary.ranked_is_open { p.note { "The ranked queue is closed." } } @else {
                            @if lateness.days > 0 {
                                p #late .note.rejected {
                                    "The deadline has passed. A ranked submission now is " (count(lateness.days as usize, "day"))
                                    " late, and loses " (units::percent(lateness.percent_off.min(100.0) / 100.0)) " of its points."
                                }
                            }
                            @if let Some((id, points)) = at_stake {
                                p.note { "It replaces submission " (id) @if let Some(points) = points { " and its " (points) " points" } ", even if it earns fewer." }
                            }
                        }
                    }
                } }
            }
        }
    })
}

/// Offers to time a practice run against one of the team's latest submissions.
fn baseline(view: &UserView, problem: &str) -> Result<Markup> {
    let team = view.own_team(problem)?;
    let mut earlier =
        view.store
            .newest_submissions(Some(&team), problem, i64::MAX, LISTED_BASELINES)?;
    earlier.retain(|other| other.refusal.is_none());
    Ok(html! {
        @if !earlier.is_empty() {
            label for="baseline" { "Time it against" }
            select #baseline name="baseline" {
                option value="" { "no earlier submission" }
                @for other in &earlier { option value=(other.id) { (other.id) ": " (Plain(&other.name)) } }
            }
        }
    })
}

fn own_case(view: &UserView, problem: &str) -> Result<Markup> {
    let config = &view.site.config;
    let cases = config.problem(problem)?.1.cases.values();
    let has_answer_file = cases
        .flat_map(|case| case.args.as_deref().unwrap_or_default())
        .any(|word| word.contains("{output}"));
    let limits = OwnCase::reference_limits(
        config,
        config.problem(problem)?.1,
        &config.rubric(problem, None).suite,
    );
    Ok(html! {
        details {
            summary { "Practise on a case of your own" }
            label for="arguments" { "The program's arguments" }
            input #arguments type="text" name="arguments" autocapitalize="off" spellcheck="false";
            label for="inputs" { "The input files that they name" }
            input #inputs type="file" name="input" multiple;
            p.muted {
                "At most " (size(config.serve.input_bytes())) " of input. The sequential reference must answer it within "
                (units::time(limits.time_limit.0.as_secs_f64())) " and " (size(limits.memory_mb.bytes())) " of memory."
                @if has_answer_file { " Write " code { "{output}" } " for the file that gets the answer." }
            }
        }
    })
}
