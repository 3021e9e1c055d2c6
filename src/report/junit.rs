//! JUnit XML, as GitLab and Jenkins read it.

use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite, XmlString};

use super::review::{Review, Status, Test};
use super::wording;
use crate::support::text::printable;

pub struct Suite {
    /// Must be unique, because GitLab keeps only the first of two tests with the same names.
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
    let mut report = Report::new("podium");
    let all_tests = suites.iter().flat_map(|suite| &suite.tests);
    report.time = Duration::try_from_secs_f64(total_seconds(all_tests)).ok();
    report.add_test_suites(suites.iter().map(test_suite));
    report.to_string().expect("writing to memory cannot fail")
}

fn test_suite(suite: &Suite) -> TestSuite {
    let mut element = TestSuite::new(xml_text(&suite.name));
    element.extra.extend([time_attribute(&suite.tests)]);
    element.add_test_cases(suite.tests.iter().map(|test| test_case(&suite.name, test)));
    element.set_system_out(&suite.outcome);
    element
}

fn test_case(suite: &str, test: &Test) -> TestCase {
    let mut status = match test.status {
        Status::Passed => TestCaseStatus::success(),
        Status::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::Broken => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Skipped => TestCaseStatus::skipped(),
    };
    status.set_description(xml_text(&test.detail));
    if test.status != Status::Skipped {
        status.set_type(&test.summary).set_message(&test.summary);
    }
    let mut element = TestCase::new(xml_text(&test.name), status);
    element.set_classname(xml_text(suite));
    element.extra.extend([time_attribute([test])]);
    if test.status == Status::Passed && !test.detail.is_empty() {
        element.set_system_out(xml_text(&test.detail));
    }
    element
}

fn total_seconds<'a>(tests: impl IntoIterator<Item = &'a Test>) -> f64 {
    let times = tests.into_iter().filter_map(|test| test.seconds);
    times.fold(0.0, |sum, time| sum + time)
}

/// quick-junit's own `set_time` rounds to milliseconds, and a GPU may need less than one.
fn time_attribute<'a>(tests: impl IntoIterator<Item = &'a Test>) -> (XmlString, XmlString) {
    ("time".into(), format!("{:.6}", total_seconds(tests)).into())
}

/// quick-junit deletes control characters, tabs included, so they are made visible first.
fn xml_text(text: &str) -> String {
    printable(text).replace('\t', "    ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untrusted_text_and_short_times_are_kept() {
        let test = Test {
            name: "case <a>".to_owned(),
            status: Status::Failed,
            summary: "wrong-answer".to_owned(),
            detail: "1\t2\x1b[2J]]>\u{ffff}\né".to_owned(),
            seconds: Some(0.000_25),
        };
        let xml = document(&[Suite {
            name: "storms: \"a\".c".to_owned(),
            outcome: String::new(),
            tests: vec![test],
        }]);
        let parsed = roxmltree::Document::parse(&xml).unwrap();
        let failure = parsed
            .descendants()
            .find(|node| node.has_tag_name("failure"))
            .unwrap();
        assert_eq!(failure.text(), Some("1    2\\x1b[2J]]>\\u{ffff}\né"));
        assert_eq!(failure.attribute("message"), Some("wrong-answer"));
        let case = failure.parent().unwrap();
        assert_eq!(
            ["classname", "name", "time"].map(|key| case.attribute(key).unwrap()),
            ["storms: \"a\".c", "case <a>", "0.000250"]
        );
    }
}
