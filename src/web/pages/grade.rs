//! A student's points, and the rules that they follow from.

use jiff::Timestamp;
use maud::{Markup, html};

use super::wording::{self, for_page, sentence, without_remedy};
use super::{rubric, table_of};
use crate::client::api::Grade;
use crate::course::Deadline;
use crate::report::class_export::points;
use crate::report::html::Plain;
use crate::support::error::Result;
use crate::support::units::count;
use crate::web::served_problem::ServedProblem;
use crate::web::view::UserView;

pub fn total(grade: &Grade) -> Markup {
    html! { span #points { (grade.total()) } }
}

pub fn warning(text: Option<&str>) -> Markup {
    html! { @if let Some(text) = text { p #warning .note.rejected role="alert" { (Plain(&sentence(text))) } } }
}

/// The submission that counts, and each part of the points with its reason.
pub fn details(view: &UserView, grade: &Grade) -> Result<Markup> {
    let counted = grade
        .submission
        .map(|id| view.store.submission(id))
        .transpose()?
        .flatten();
    let author = counted
        .as_ref()
        .filter(|counted| counted.student != view.you.student.id);
    let author = author
        .map(|counted| view.store.student(counted.student))
        .transpose()?;
    Ok(html! {
        @if let Some(counted) = &counted {
            p #counts {
                "The submission that counts is "
                a href={ "/submissions/" (counted.id) } { "number " (counted.id) ", " (Plain(&counted.name)) }
                @if let Some(author) = author { ", by " (Plain(&author.identity.name)) }
                "."
            }
        }
        @if let Some(why) = &grade.not_graded {
            @let each = Vec::from_iter(why.split("; part ").map(without_remedy));
            p.note { "Not graded: " (Plain(&for_page(&each.join("; part ")))) "." }
            @if let Some(earned) = grade.graded_parts() { p #graded-parts { "The other parts earn: " (earned) "." } }
        }
        @if let Some(why) = &grade.stale { p.note { "This grade may change: " (Plain(why)) "." } }
        @if !grade.parts.is_empty() {
            (table_of(grade.parts.iter().map(|part| {
                (part.name.clone(), for_page(&part.reason), points(part.points, part.out_of))
            })))
        }
        @if grade.provisional {
            p.muted { "These points are provisional. The final grading runs the program again, on new hidden cases." }
        }
    })
}

/// The rubric, which submission counts, and what lateness costs.
pub fn rules(view: &UserView, served: &ServedProblem, deadline: &Deadline) -> Markup {
    let counts = wording::which_counts(view.site.config.grading(&served.name).counts);
    html! {
        (rubric::tables(&view.site.config, served))
        p { "The " strong { (counts) } " ranked submission counts. Practice runs never count." }
        @if let Some(due) = deadline.due { p #late-rule { (late_rule(view, deadline, due)) } }
    }
}

fn late_rule(view: &UserView, deadline: &Deadline, due: Timestamp) -> Markup {
    let rule = deadline.rule;
    html! {
        "It is due at " (view.local_time(due)) @if deadline.is_extended { ", with your extension" } ". "
        @match rule.grace_minutes {
            0 => "There is no grace period. ",
            minutes => { "A grace period of " (count(minutes as usize, "minute")) " follows. " },
        }
        @if rule.max_days != Some(0) {
            "After that, each day or part of a day costs " (rule.percent_per_day.0) "% of the points earned. "
        }
        @match deadline.closes_at() {
            Some(end) if end < Timestamp::now() => { "The ranked queue closed at " (view.local_time(end)) "." },
            Some(end) => { "The ranked queue closes at " (view.local_time(end)) "." },
            None => "The ranked queue stays open.",
        }
    }
}
