//! A class's public leaderboards, and each student's private feedback page.

use maud::{Markup, html};

use super::{Plain, feedback, figures, page, ranking};
use crate::course::{Board, Gradebook, Row};
use crate::report::{class_export, terminal, wording};

pub fn leaderboard_page(book: &Gradebook) -> String {
    page(&class_export::title(book), &leaderboards(book, None))
}

/// `you` is a pseudonym to highlight.
pub fn leaderboards(book: &Gradebook, you: Option<&str>) -> Markup {
    html! {
        @for board in &book.boards {
            (heading(board))
            (ranking::board(&board.report.entries, you))
        }
        @match book.boards.first() {
            Some(board) => p.muted {
                "Speedup is relative to the sequential reference. The problem's own solutions are shown for comparison and are not ranked. "
                (terminal::method(&board.report))
            },
            None => p { "No program has been accepted yet." },
        }
    }
}

fn heading(board: &Board) -> Markup {
    html! { h2 { (Plain(board.name())) " leaderboard" } (feedback::setting(&board.report)) (note(board)) }
}

fn note(board: &Board) -> Markup {
    html! { @if let Some(note) = &board.note { p.note { (Plain(note)) } } }
}

/// `leaderboard` is the address of the page with the whole leaderboards.
pub fn personal_page(book: &Gradebook, row: &Row, leaderboard: Option<&str>) -> String {
    let is_theirs = |board: &&Board| {
        board
            .report
            .entries
            .iter()
            .any(|entry| entry.name == row.pseudonym)
    };
    let body = html! {
        p {
            "Feedback for " strong { (Plain(&row.label)) }
            @if let Some(team) = &row.team { " of team " (Plain(team)) }
            @if !row.pseudonym.is_empty() { ", whose pseudonym is " strong { (Plain(&row.pseudonym)) } }
            "."
        }
        (grade(book, row))
        @for board in book.boards.iter().filter(is_theirs) {
            h2 { "Your place among the " (Plain(board.name())) " programs" }
            (note(board))
            (super::dot_plot::chart(&board.report.entries, Some(&row.pseudonym)))
        }
        @if let Some(address) = leaderboard { p { a href=(address) { "The whole leaderboard" } } }
        @for result in &row.results {
            (feedback::suite_heading(&result.suite, &result.entry))
            (feedback::setting(&result.landmarks))
            (feedback::details(&result.landmarks, &result.entry))
        }
    };
    page(&class_export::title(book), &body)
}

/// The points, and the reason for each part of them.
pub fn grade(book: &Gradebook, row: &Row) -> Markup {
    let points = ("Points", Some(html! { (class_export::total(row)) }));
    let rank = (
        "Rank",
        wording::rank_of(book, row).map(|rank| html! { (rank) }),
    );
    let headline = row.entry().into_iter().flat_map(feedback::headline);
    html! {
        (figures([points].into_iter().chain(headline).chain([rank])))
        @if let Some(why) = row.stale { p.note { "This grade is stale, and may change: " (why) "." } }
        @if let Some(why) = &row.score.not_graded { p.note { "Not graded: " (Plain(why)) } }
        @if !row.score.parts.is_empty() {
            table { tbody { @for part in &row.score.parts { tr {
                td.name { (Plain(&part.name)) div.muted { (Plain(&part.reason)) } }
                td.number { (class_export::points(part.points, part.out_of)) }
            } } } }
        }
    }
}
