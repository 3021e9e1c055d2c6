//! The staff's pages.

mod class_summary;
mod grade_table;
pub mod gradebook;
pub mod queue;
pub mod record;
pub mod roster;
pub mod similar;
pub mod student;
pub mod submissions;

use maud::{Markup, html};

use super::Page;
use super::wording::for_page;
use crate::report::html::Plain;
use crate::web::decisions::MAX_REASON_LETTERS;
use crate::web::disclosure::without_server_paths;
use crate::web::refusal::{Refusal, WebResult};
use crate::web::served_problem::ServedProblem;
use crate::web::view::UserView;

/// `tab` is the label of the tab that is marked as current.
fn page(view: &UserView, tab: &str, title: &str, body: Markup) -> Page {
    let pages = [
        ("Queue", "/staff"),
        ("Submissions", "/staff/submissions"),
        ("Grades", "/staff/grades"),
        ("Students", "/staff/students"),
        ("Record", "/staff/record"),
    ];
    let body = html! {
        (super::tabs("Staff", tab, pages.map(|(label, address)| (label, address.to_owned()))))
        @if let Some(fault) = view.site.settings_fault() {
            p.note.rejected role="alert" { "The server keeps the last settings that worked, because of this fault: " (message(view, &fault)) }
        }
        (body)
    };
    Page::new("/staff", title, body)
}

/// One of podium's own messages.
fn message(view: &UserView, text: &str) -> Markup {
    html! { (Plain(&for_page(&without_server_paths(&view.site.config, text)))) }
}

/// The problem called `name`. Without a name, that of the newest submission, or else the first.
fn chosen_problem<'a>(view: &'a UserView, name: &str) -> WebResult<&'a ServedProblem> {
    if !name.is_empty() {
        return view.site.served(name);
    }
    let newest = view.store.newest_submissions(None, "", i64::MAX, 1)?.pop();
    let active = newest.and_then(|newest| view.site.served(&newest.problem).ok());
    (active.or(view.site.problems.first()))
        .ok_or_else(|| Refusal::missing("this course offers no problem"))
}

/// Links to the page at `path` for each problem.
fn problem_links(view: &UserView, path: &str, current: &str) -> Markup {
    html! {
        @if view.site.problems.len() > 1 {
            nav.pills aria-label="Problems" { @for served in &view.site.problems {
                a href={ (path) "?problem=" (served.name) } aria-current=[(served.name == current).then_some("true")] { (served.name) }
            } }
        }
    }
}

/// `id` tells the fields of one page apart.
pub fn reason_field(id: &str, label: &str, typed: &str, is_required: bool) -> Markup {
    html! { div {
        label for=(id) { (label) }
        input id=(id) type="text" name="reason" value=(typed) maxlength=(MAX_REASON_LETTERS) required[is_required];
    } }
}

fn search_field(name: &str, typed: &str) -> Markup {
    html! { div {
        label for="search" { "Part of a name, email or team" }
        input #search type="search" name=(name) value=(typed);
    } }
}

/// A team member whom only judge.toml knows has no page.
fn student_link(id: i64, label: &str, problem: Option<&str>) -> Markup {
    html! {
        @if id < 0 { (Plain(label)) } @else {
            a href={ "/staff/students/" (id) @if let Some(problem) = problem { "?problem=" (problem) } } { (Plain(label)) }
        }
    }
}
