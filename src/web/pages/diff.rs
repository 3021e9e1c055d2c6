//! Two submissions side by side: their times, and what changed in their code.

use std::collections::BTreeSet;
use std::path::{Path as FilePath, PathBuf};
use std::time::{Duration, Instant};

use axum::Extension;
use axum::extract::{Path, Query};
use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use text_diff::{ChangeTag, TextDiff};

use super::source::as_text;
use super::{Page, highlight, listing};
use crate::client::api;
use crate::config::CaseKind;
use crate::course::Submission;
use crate::judge::Entry;
use crate::programs::Source;
use crate::report::html::Plain;
use crate::support::error::Result;
use crate::support::units;
use crate::web::access::SignedIn;
use crate::web::refusal::WebResult;
use crate::web::view::UserView;

const CONTEXT_LINES: usize = 3;
/// After this long, a diff is still right but may be longer than it needs to be.
const PATIENCE: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
pub struct Comparison {
    with: i64,
}

/// The form that compares `submission` with an earlier one of its team.
pub fn chooser(view: &UserView, submission: &Submission) -> Result<Markup> {
    let Submission {
        id,
        problem,
        student,
        ..
    } = submission;
    let team = view.team_of(problem, *student)?;
    let earlier = view
        .store
        .newest_submissions(Some(&team), problem, *id, u32::MAX)?;
    Ok(html! {
        @if !earlier.is_empty() {
            form.columns.search action={ "/submissions/" (id) "/diff" } {
                div {
                    label for="with" { "Compare with an earlier submission" }
                    select #with name="with" { @for other in &earlier {
                        option value=(other.id) {
                            (other.id) ": " (Plain(&other.name)) ", " (other.queue)
                            @if let Some(at) = other.submitted_at { ", " (view.local_time(at)) }
                        }
                    } }
                }
                button #compare .plain { "Compare" }
            }
        }
    })
}

pub async fn show(
    Extension(user): Extension<SignedIn>,
    Path(id): Path<i64>,
    Query(asked): Query<Comparison>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        let ((old, old_source), (new, new_source)) =
            (view.with_source(asked.with)?, view.with_source(id)?);
        let body = html! { (times([&old, &new])) (changes(&old_source, &new_source)) };
        Ok(Page::new(
            "/submissions",
            format!("From submission {} to {id}", old.id),
            body,
        )
        .render_for(view))
    })
    .await
}

/// One for each part and suite, the ranked suite first.
fn own_entries(record: &api::Submission) -> impl Iterator<Item = &Entry> {
    record
        .reports
        .iter()
        .flat_map(|report| &report.entries)
        .filter(|entry| !entry.built_in)
}

/// By the row's label: the time of each part, and of each timed case.
fn times_of(record: &api::Submission) -> Vec<(String, Option<f64>)> {
    let mut rows = Vec::new();
    for entries in Vec::from_iter(own_entries(record)).chunk_by(|a, b| a.part == b.part) {
        let part = entries[0]
            .part
            .as_ref()
            .map(|name| format!(" of {name}"))
            .unwrap_or_default();
        rows.push((format!("Time{part}"), entries[0].time_s));
        let timed = entries[0]
            .cases
            .iter()
            .filter(|case| case.kind != CaseKind::Check);
        rows.extend(timed.map(|case| (format!("Case {}{part}", case.case), case.judged_s)));
    }
    rows
}

fn times(records: [&api::Submission; 2]) -> Markup {
    let (times, mut seen) = (records.map(times_of), BTreeSet::new());
    let timed = times
        .iter()
        .flatten()
        .filter(|(label, time)| time.is_some() && seen.insert(label.clone()));
    let labels = Vec::from_iter(timed.map(|(label, _)| label));
    let both = |label: &String| {
        times
            .each_ref()
            .map(|own| own.iter().find(|(known, _)| known == label)?.1)
    };
    let row = |label: &str, times: [Option<f64>; 2]| {
        html! { tr {
            td.name { (Plain(label)) }
            @for time in times { td.number { (time.map(units::time).unwrap_or_default()) } }
            td.number { @if let [Some(old), Some(new)] = times { @if old > 0.0 { (format!("{:+.0}%", 100.0 * (new / old - 1.0))) } } }
        } }
    };
    let setting = |record: &api::Submission| {
        (
            record.queue,
            record.arguments.clone(),
            record.reports.first().map(|report| report.suite.clone()),
        )
    };
    html! {
        table #times {
            thead { tr {
                td {}
                @for record in records { th.number { a href={ "/submissions/" (record.id) } { "No. " (record.id) } } }
                th.number { "Change" }
            } }
            tbody {
                tr { td { "Verdict" } @for record in records { td.verdict { (listing::status(record)) } } td {} }
                tr { td { "Speedup" } @for record in records { td.number { (record.speedup.map(units::factor).unwrap_or_default()) } } td {} }
                @for &label in &labels { (row(label, both(label))) }
            }
        }
        @if !labels.is_empty() && setting(records[0]) != setting(records[1]) { p.muted { "The two did not run on the same inputs, so compare their times with care." } }
    }
}

fn changes(old: &Source, new: &Source) -> Markup {
    let paths = BTreeSet::from_iter(old.files.keys().chain(new.files.keys()));
    // People name the versions of a single file `v1.c`, `v2.c` and so on.
    let pairs: Vec<[&PathBuf; 2]> = match (old.files.len(), new.files.len()) {
        (1, 1) => Vec::from_iter(old.files.keys().zip(new.files.keys()).map(Into::into)),
        _ => Vec::from_iter(paths.into_iter().map(|path| [path, path])),
    };
    let changed = pairs
        .into_iter()
        .map(|[from, to]| (to, [old.files.get(from), new.files.get(to)]));
    let changed = Vec::from_iter(changed.filter(|(_, [before, after])| before != after));
    let deadline = Instant::now() + PATIENCE;
    html! {
        @if changed.is_empty() { p { "The code is the same." } }
        @for (path, sides) in changed {
            h2 {
                (Plain(&path.to_string_lossy())) " "
                small { @match sides { [None, _] => "added", [_, None] => "removed", _ => "changed" } }
            }
            @match sides.map(|bytes| as_text(bytes.map_or(&[], Vec::as_slice))) {
                [Some(before), Some(after)] if before == after => p { "No line of its text differs." },
                [Some(before), Some(after)] => (hunks(path, [&before, &after], deadline)),
                _ => p { "This file is not text, or is too long to show." },
            }
        }
    }
}

fn hunks(path: &FilePath, texts: [&str; 2], deadline: Instant) -> Markup {
    let [before, after] = texts.map(|text| highlight::lines(path, text));
    let [old_lines, new_lines] = texts.map(|text| Vec::from_iter(text.lines()));
    let diff = TextDiff::configure()
        .deadline(deadline)
        .diff_slices(&old_lines, &new_lines);
    let number =
        |index: Option<usize>| html! { th { @if let Some(index) = index { (index + 1) } } };
    html! {
        table.code { @for hunk in diff.grouped_ops(CONTEXT_LINES) { tbody {
            @for change in hunk.iter().flat_map(|step| diff.iter_changes(step)) {
                @let (class, sign) = match change.tag() {
                    ChangeTag::Delete => (Some("removed"), "−"),
                    ChangeTag::Insert => (Some("added"), "+"),
                    ChangeTag::Equal => (None, ""),
                };
                @let line = change.new_index().and_then(|index| after.get(index)).or_else(|| before.get(change.old_index()?));
                tr class=[class] {
                    (number(change.old_index())) (number(change.new_index())) th { (sign) }
                    td { @if let Some(line) = line { (line) } }
                }
            }
        } } }
    }
}
