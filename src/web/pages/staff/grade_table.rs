//! The gradebook's rows as a table that can be searched, narrowed and sorted.

use std::cmp::Ordering;

use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::course::{Gradebook, Row, Search, without_accents};
use crate::report::html::{Plain, verdict};
use crate::support::units;
use crate::web::pages::encoded;
use crate::web::view::UserView;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Selection {
    pub problem: String,
    search: String,
    only: Kind,
    sort: Column,
    reversed: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Everyone,
    NotSubmitted,
    NotGraded,
    Stale,
    Flagged,
    Late,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Column {
    #[default]
    Student,
    Points,
    Verdict,
    Speedup,
    Submitted,
}

impl Kind {
    const ALL: [Self; 6] = [
        Self::Everyone,
        Self::NotSubmitted,
        Self::NotGraded,
        Self::Stale,
        Self::Flagged,
        Self::Late,
    ];

    pub fn has(self, row: &Row) -> bool {
        match self {
            Self::Everyone => true,
            Self::NotSubmitted => row.submission.is_none(),
            Self::NotGraded => row.submission.is_some() && row.score.points.is_none(),
            Self::Stale => row.stale.is_some(),
            Self::Flagged => {
                row.was_timed_on_busy_machine()
                    || row
                        .results
                        .iter()
                        .any(|result| !result.entry.flags.is_empty())
            }
            Self::Late => row.score.days_late > 0,
        }
    }
}

/// As it is spelled in an address.
fn word(value: impl Serialize) -> String {
    let value = serde_json::to_value(value).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}

impl Column {
    /// The order of a first click: names from A, and the highest numbers first.
    fn compare(self, one: &Row, other: &Row) -> Ordering {
        let highest_first = |of: fn(&Row) -> Option<f64>| {
            of(other).partial_cmp(&of(one)).unwrap_or(Ordering::Equal)
        };
        let verdict = |row: &Row| {
            row.verdict()
                .map(|verdict| verdict as u8)
                .unwrap_or(u8::MAX)
        };
        let time = |row: &Row| row.submission.as_ref()?.submitted_at;
        match self {
            Self::Student => Ordering::Equal,
            Self::Points => highest_first(|row| row.score.points),
            Self::Verdict => verdict(one).cmp(&verdict(other)),
            Self::Speedup => highest_first(|row| row.entry()?.speedup),
            Self::Submitted => time(other).cmp(&time(one)),
        }
    }
}

impl Selection {
    pub fn of_problem(problem: &str) -> Self {
        Self {
            problem: problem.to_owned(),
            ..Self::default()
        }
    }

    pub fn address_of(&self, only: Kind) -> String {
        Self {
            only,
            search: String::new(),
            ..self.clone()
        }
        .address()
    }

    fn address(&self) -> String {
        let Self {
            problem,
            search,
            only,
            sort,
            reversed,
        } = self;
        let (problem, search, only, sort) =
            (encoded(problem), encoded(search), word(only), word(sort));
        format!(
            "/staff/grades?problem={problem}&search={search}&only={only}&sort={sort}&reversed={reversed}#grades"
        )
    }

    fn rows<'a>(&self, book: &'a Gradebook) -> Vec<&'a Row> {
        let search = Search::new(&self.search);
        let is_wanted =
            |row: &&Row| self.only.has(row) && search.matches(&row.student, row.team.as_deref());
        let mut rows = Vec::from_iter(book.rows.iter().filter(is_wanted));
        rows.sort_by_cached_key(|row| without_accents(&row.label));
        rows.sort_by(|one, other| self.sort.compare(one, other));
        if self.reversed {
            rows.reverse();
        }
        rows
    }

    fn heading(&self, column: Column, label: &str, class: &str) -> Markup {
        let is_current = self.sort == column;
        let falls = self.reversed == matches!(column, Column::Student | Column::Verdict);
        let next = Self {
            sort: column,
            reversed: is_current && !self.reversed,
            ..self.clone()
        };
        html! {
            th class=(class) aria-sort=[is_current.then_some(if falls { "descending" } else { "ascending" })] {
                a href=(next.address()) { (label) }
            }
        }
    }
}

pub fn table(view: &UserView, book: &Gradebook, selection: &Selection) -> Markup {
    let rows = selection.rows(book);
    html! {
        form #grades .card.columns.search role="search" action="/staff/grades#grades" {
            input type="hidden" name="problem" value=(selection.problem);
            input type="hidden" name="sort" value=(word(selection.sort));
            input type="hidden" name="reversed" value=(selection.reversed);
            (super::search_field("search", &selection.search))
            div {
                label for="only" { "Show" }
                select #only name="only" { @for kind in Kind::ALL {
                    option value=(word(kind)) selected[kind == selection.only] { (word(kind).replace('-', " ")) }
                } }
            }
            button { "Find" }
        }
        @if rows.is_empty() { p { "Nobody matches." } } @else {
            table.gradebook {
                thead { tr {
                    (selection.heading(Column::Student, "Student", ""))
                    (selection.heading(Column::Points, "Points", "number"))
                    (selection.heading(Column::Verdict, "Verdict", ""))
                    @for part in &book.parts { th.number.wide { (part) } }
                    @if book.parts.is_empty() { (selection.heading(Column::Speedup, "Speedup", "number wide")) }
                    (selection.heading(Column::Submitted, "Submitted", "wide"))
                } }
                tbody { @for row in rows { (line(view, &book.problem, row)) } }
            }
        }
    }
}

fn line(view: &UserView, problem: &str, row: &Row) -> Markup {
    let entries = || row.results.iter().map(|result| &result.entry);
    let worst = entries().min_by_key(|entry| entry.is_accepted());
    let common_deadline = view.site.config.grading(problem).deadline;
    let is_extended =
        row.deadline > common_deadline.map(|due| view.site.config.course.instant(due));
    let notes = [
        (
            row.score.days_late > 0,
            format!("{} late", units::count(row.score.days_late as usize, "day")),
        ),
        (is_extended, "extension".to_owned()),
        (
            row.score.parts.iter().any(|part| part.name == "override"),
            "override".to_owned(),
        ),
        (row.stale.is_some(), "stale".to_owned()),
        (row.was_timed_on_busy_machine(), "busy machine".to_owned()),
    ];
    let notes = notes
        .into_iter()
        .filter_map(|(applies, note)| applies.then_some(note));
    let mut notes = Vec::from_iter(
        notes.chain(
            entries()
                .flat_map(|entry| &entry.flags)
                .map(ToString::to_string),
        ),
    );
    notes.dedup();
    html! { tr {
        td.name {
            (super::student_link(row.student.id, &row.label, Some(problem)))
            @if let Some(team) = &row.team { " " small { (Plain(team)) } }
        }
        td.number { @match row.score.points { Some(points) => (points), None => "–" } }
        td {
            @match &row.submission {
                None => span.muted { "not submitted" },
                Some(counted) => a.verdict-link href={ "/submissions/" (counted.id) } {
                    @match worst { Some(entry) => (verdict(entry.verdict)), None => "not judged" }
                },
            }
            @if !notes.is_empty() { div.muted { (notes.join(", ")) } }
        }
        @for own in &row.score.subtotals { td.number.wide { @match own.points { Some(points) => (points), None => "–" } } }
        @if row.score.subtotals.is_empty() { td.number.wide { (row.entry().and_then(|entry| entry.speedup).map(units::factor).unwrap_or_default()) } }
        td.word.wide.muted { @if let Some(at) = row.submission.as_ref().and_then(|counted| counted.submitted_at) { (view.local_time(at)) } }
    } }
}
