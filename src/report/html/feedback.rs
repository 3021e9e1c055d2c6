//! The judge's feedback on one program.

use maud::{Markup, PreEscaped, html};

use super::{Plain, explanation, figures, ranking, verdict};
use crate::config::CaseKind;
use crate::judge::{Entry, Report, Verdict};
use crate::report::review::Review;
use crate::report::{scaling, terminal, wording};
use crate::support::units;

/// The page that `podium judge --report html=FILE` writes.
pub fn page(reviews: &[Review]) -> String {
    let body = html! {
        @for review in reviews {
            @let report = review.report;
            (setting(report))
            @for subject in review.subjects() {
                h2 { (Plain(&subject.name)) }
                (figures(headline(subject)))
                @if let Some(shortfall) = review.shortfall(subject) { p.note.rejected { "Too slow: " (shortfall) "." } }
                (details(report, subject))
            }
            h2 { "Ranking" }
            (ranking::table(&report.entries, None))
            p.muted { (terminal::method(report)) }
        }
    };
    let problems = Vec::from_iter(reviews.iter().map(|review| review.report.problem.as_str()));
    super::page(&problems.join(", "), &body)
}

/// A paragraph that says which cases were run, and on which machine.
pub fn setting(report: &Report) -> Markup {
    html! { p.muted { (Plain(&terminal::title(report))) br; (Plain(&report.machine.to_string())) } }
}

/// The verdict, speedup and time, as tiles for `figures`.
pub fn headline(entry: &Entry) -> [(&'static str, Option<Markup>); 3] {
    let text = |text: String| html! { (text) };
    [
        ("Verdict", Some(verdict(entry.verdict))),
        ("Speedup", entry.speedup.map(units::factor).map(text)),
        ("Time", entry.time_s.map(units::time).map(text)),
    ]
}

/// Shows why `entry` failed, its flags and its cases. `report` supplies the cases' descriptions.
pub fn details(report: &Report, entry: &Entry) -> Markup {
    let is_rejected = entry.verdict.is_judged();
    html! {
        @if let Some(message) = &entry.message { p.note.rejected[is_rejected] { (Plain(message)) } }
        @if let Some(output) = &entry.output { pre { (Plain(output)) } }
        @if let Some(repeat) = &entry.repeat { p { "To run this case again:" } pre { (Plain(repeat)) } }
        @for flag in &entry.flags { p.note { strong { (flag) } ": " (flag.explanation()) } }
        @for remark in &entry.remarks { pre { (Plain(remark)) } }
        @for note in wording::measurements(report, entry) { p.note { (note) } }
        (timed_cases(report, entry))
        (checks(report, entry))
        (scaling(entry))
        (explanation::section(report, entry))
    }
}

fn case_name(report: &Report, name: &str) -> Markup {
    html! { td.name { (Plain(name)) div.muted { (Plain(&wording::about_case(report, name))) } } }
}

fn timed_cases(report: &Report, entry: &Entry) -> Markup {
    let timed = Vec::from_iter(
        entry
            .cases
            .iter()
            .filter(|case| case.kind != CaseKind::Check),
    );
    let has_rates = timed
        .iter()
        .any(|case| wording::rate(report, case).is_some());
    html! {
        @if !timed.is_empty() {
            table {
                thead { tr {
                    th { "Timed case" } th { "Verdict" } th.number { "Judged" } th.number.wide { "Reported" }
                    th.number.wide { "Runs" } th.number { "Speedup" } @if has_rates { th.number.wide { "Rate" } }
                } }
                tbody { @for case in timed { tr {
                    (case_name(report, &case.case))
                    td.word { @if case.verdict == Verdict::Accepted && !entry.is_accepted() { (wording::timed_verdict(entry, case)) } @else { (verdict(case.verdict)) } }
                    td.number { (case.judged_s.map(units::time).unwrap_or_default()) }
                    td.number.wide { (case.reported_s.map(units::time).unwrap_or_default()) }
                    td.number.wide { @if !case.samples.is_empty() { (case.samples.len()) } }
                    td.number { (case.speedup.map(units::factor).unwrap_or_default()) }
                    @if has_rates { td.number.wide { (Plain(&wording::rate(report, case).unwrap_or_default())) } }
                } } }
            }
        }
    }
}

fn checks(report: &Report, entry: &Entry) -> Markup {
    let run = Vec::from_iter(
        entry
            .cases
            .iter()
            .filter(|case| case.kind == CaseKind::Check),
    );
    let has_failed = run.iter().any(|case| case.verdict != Verdict::Accepted);
    html! {
        @if !run.is_empty() {
            details open[has_failed] {
                summary { (wording::checks_passed(report, entry)) }
                table { tbody { @for case in run { tr {
                    (case_name(report, &case.case))
                    td.word { (verdict(case.verdict)) }
                    td.muted { (Plain(case.message.as_deref().unwrap_or_default())) }
                } } } }
            }
        }
    }
}

fn scaling(entry: &Entry) -> Markup {
    html! {
        @for (title, points) in scaling::series(entry) {
            table {
                thead { tr {
                    th { "Threads or ranks in " (title) } th.number { "Time" } th.number { "Speedup" } th.number { "Efficiency" }
                } }
                tbody { @for point in points { tr {
                    td { (point.workers) }
                    td.number { (units::time(point.time_s)) }
                    td.number { (units::factor(point.speedup)) }
                    td.number { (units::percent(point.efficiency)) }
                } } }
            }
        }
        @if entry.scaling.len() > 1 { figure.scaling { (PreEscaped(scaling::chart_of(entry).to_string())) } }
    }
}

pub fn suite_heading(suite: &str, entry: &Entry) -> Markup {
    html! { h2 {
        @match &entry.part { Some(part) => { "Part " (Plain(part)) ", suite " }, None => "Suite " }
        (Plain(suite))
    } }
}
