//! JUnit XML, as GitLab and Jenkins read it.

use maud::{Markup, PreEscaped, html};

use super::html::Plain;
use super::review::{Review, Status, Test};
use super::wording;

pub struct Suite {
    /// Unique, because GitLab keeps only the first of two tests that look alike.
    pub name: String,
    pub outcome: String,
    pub tests: Vec<Test>,
}

pub fn of_reviews(reviews: &[Review]) -> String {
    let suites = reviews.iter().flat_map(|review| {
        review.subjects().map(|entry| Suite {
            name: format!("{}: {}", review.report.problem, entry.name),
            outcome: wording::outcome(entry),
            tests: review.tests(entry),
        })
    });
    document(&Vec::from_iter(suites))
}

pub fn document(suites: &[Suite]) -> String {
    let all = Totals::of(suites.iter().flat_map(|suite| &suite.tests));
    let document = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites name="podium" tests=(all.tests) failures=(all.failures) errors=(all.errors) time=(all.time) {
            "\n"
            @for suite in suites {
                @let own = Totals::of(suite.tests.iter());
                testsuite name=(Plain(&suite.name)) tests=(own.tests) failures=(own.failures) errors=(own.errors)
                    skipped=(own.skipped) time=(own.time) {
                    "\n"
                    @for test in &suite.tests { (test_case(&suite.name, test)) "\n" }
                    system-out { (suite.outcome) }
                }
                "\n"
            }
        }
    };
    document.into_string() + "\n"
}

fn test_case(suite: &str, test: &Test) -> Markup {
    let (summary, detail) = (&test.summary, Plain(&test.detail));
    html! {
        testcase classname=(Plain(suite)) name=(Plain(&test.name)) time=(seconds(test.seconds.unwrap_or(0.0))) {
            @match test.status {
                Status::Passed => @if !test.detail.is_empty() { system-out { (detail) } },
                Status::Failed => failure type=(summary) message=(summary) { (detail) },
                Status::Broken => error type=(summary) message=(summary) { (detail) },
                Status::Skipped => skipped { (detail) },
            }
        }
    }
}

fn seconds(seconds: f64) -> String {
    format!("{seconds:.6}")
}

struct Totals {
    tests: usize,
    failures: usize,
    errors: usize,
    skipped: usize,
    time: String,
}

impl Totals {
    fn of<'a>(tests: impl Iterator<Item = &'a Test> + Clone) -> Self {
        let count = |status| tests.clone().filter(|test| test.status == status).count();
        Self {
            tests: tests.clone().count(),
            failures: count(Status::Failed),
            errors: count(Status::Broken),
            skipped: count(Status::Skipped),
            time: seconds(
                tests
                    .filter_map(|test| test.seconds)
                    .fold(0.0, |sum, time| sum + time),
            ),
        }
    }
}
