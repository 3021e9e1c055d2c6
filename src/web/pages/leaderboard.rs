//! A problem's leaderboards, one for each toolchain, and how their best times came about.

use axum::Extension;
use axum::extract::{Path, Query};
use axum::response::Response;
use maud::{Markup, html};

use super::{Page, RefreshQuery, problem, wording};
use crate::report::html::{Plain, feedback, ranking};
use crate::report::terminal;
use crate::support::units;
use crate::web::access::SignedIn;
use crate::web::leaderboards::ShownBoard;
use crate::web::refusal::WebResult;
use crate::web::served_problem::ServedProblem;
use crate::web::standings::Record;
use crate::web::view::UserView;

const CHART_HEIGHT: f64 = 90.0;
const CHART_MARGIN: f64 = 20.0;

pub async fn show(
    Extension(user): Extension<SignedIn>,
    Path(problem): Path<String>,
    Query(refresh): Query<RefreshQuery>,
) -> WebResult<Response> {
    user.with_view(move |view| {
        let served = view.site.served(&problem)?;
        let shown = view.leaderboards(served)?;
        let you = shown.pseudonym.as_deref();
        let body = html! {
            (problem::tabs(&served.name, "Leaderboard"))
            @if view.you.staff { (what_students_see(view, served)) }
            @if shown.is_hidden { p.note { "The course's staff have hidden this leaderboard." } } @else {
                @if !view.you.staff { p { "You are " strong #pseudonym { (you.unwrap_or(&view.you.student.pseudonym)) } " here." } }
                @if let Some(at) = shown.frozen_at {
                    p.note { "This leaderboard is frozen as it was at " (view.local_time(at)) ". Later submissions still count for your points." }
                }
                @for board in &shown.boards { (one_board(view, board, you)) }
                @match shown.boards.first() {
                    Some(first) => p.muted {
                        "Speedup is relative to the sequential reference. The problem's own solutions are shown for comparison and are not ranked. "
                        (wording::for_page(&terminal::method(&first.board.report).to_string()))
                    },
                    None => p { "No program has been accepted yet." },
                }
            }
        };
        Ok(Page::new("/", &served.name, body).live(shown.is_outdated, &refresh).render_for(view))
    }).await
}

fn what_students_see(view: &UserView, served: &ServedProblem) -> Markup {
    let rule = served.leaderboard;
    html! {
        @if rule.is_hidden() { p.note { "Students do not see this leaderboard." } } @else {
            @if let Some(top) = rule.top {
                p.note { "Students see only the top " (top) ", and " (rule.neighbours()) " on each side of themselves." }
            }
            @if let Some(moment) = rule.frozen_from {
                p.note { "Students see no submission from after " (view.local_time(view.site.config.course.instant(moment))) "." }
            }
        }
    }
}

fn one_board(view: &UserView, shown: &ShownBoard, you: Option<&str>) -> Markup {
    let ShownBoard {
        board,
        records,
        left_out,
    } = shown;
    html! {
        h2 { (Plain(board.name())) " leaderboard" }
        (feedback::setting(&board.report))
        @if let Some(note) = &board.note { p.note { (Plain(note)) } }
        @if *left_out > 0 { p.muted { "This board shows the top and your neighbours, and leaves out " (units::count(*left_out, "program")) "." } }
        @if let Some(best) = records.last() { (history(view, records, best)) }
        (ranking::board(&board.report.entries, you))
    }
}

fn history(view: &UserView, records: &[Record], best: &Record) -> Markup {
    html! {
        @if let [first, .., last] = records { (chart(view, records, first, last)) }
        details {
            summary { "The best time so far is " (units::time(best.time_s)) ", after " (units::count(records.len(), "record")) }
            table.records { tbody { @for record in records.iter().rev() { tr {
                td { (view.local_time(record.set_at)) }
                td.name { (Plain(record.holder.as_deref().unwrap_or_default())) }
                td.number { (units::time(record.time_s)) }
            } } } }
        }
    }
}

/// Steps down from the `first` record to the `last`, on a log scale.
fn chart(view: &UserView, records: &[Record], first: &Record, last: &Record) -> Markup {
    let since_first = |record: &Record| record.set_at.duration_since(first.set_at).as_secs_f64();
    let x = |record: &Record| {
        format!(
            "{:.1}%",
            100.0 * since_first(record) / since_first(last).max(1e-3)
        )
    };
    let fall = |record: &Record| (first.time_s / record.time_s.max(1e-9)).ln();
    let y = |record: &Record| {
        (CHART_MARGIN + CHART_HEIGHT * fall(record) / fall(last).max(1e-9)).round()
    };
    let day = |record: &Record| {
        view.local_time(record.set_at)
            .split(' ')
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    let floor = CHART_MARGIN + CHART_HEIGHT + 10.0;
    html! {
        figure.spread.steps {
            svg role="img" height=(floor + CHART_MARGIN)
                aria-label={ "The best time fell from " (units::time(first.time_s)) " to " (units::time(last.time_s)) } {
                line x1="0" x2="100%" y1=(floor) y2=(floor) {}
                @for [old, new] in records.array_windows() {
                    line.step x1=(x(old)) x2=(x(new)) y1=(y(old)) y2=(y(old)) {}
                    line.step x1=(x(new)) x2=(x(new)) y1=(y(old)) y2=(y(new)) {}
                }
                @for record in records { circle cx=(x(record)) cy=(y(record)) r="3" { title { (units::time(record.time_s)) } } }
                text x="0" y=(y(first) - 8.0) { (units::time(first.time_s)) }
                text x="100%" dx="-8" y=(y(last) + 4.0) text-anchor="end" { (units::time(last.time_s)) }
                text x="0" y=(floor + 16.0) { (day(first)) }
                text x="100%" y=(floor + 16.0) text-anchor="end" { (day(last)) }
            }
        }
    }
}
