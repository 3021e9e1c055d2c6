//! Gradescope's results.json.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::review::{Review, Status, Test};
use crate::config::Config;
use crate::course::{Score, SuiteVerdict};
use crate::judge::{Entry, Report};
use crate::support::text::printable;

/// Without a `score` Gradescope shows a failure of the autograder, and not a zero.
pub fn results(score: Option<f64>, message: &str, tests: &[Test], ranked: &[&Entry]) -> Value {
    let test = |(number, test): (usize, &Test)| {
        let output = match test.status {
            Status::Passed | Status::Skipped => test.detail.clone(),
            Status::Failed | Status::Broken => format!("{}: {}", test.summary, test.detail),
        };
        json!({
            "number": number.to_string(),
            "name": printable(&test.name),
            "status": if test.status == Status::Passed { "passed" } else { "failed" },
            "output": printable(&output),
        })
    };
    let mut results = json!({
        "output": printable(message),
        // Gradescope's default would render a program's output as HTML.
        "output_format": "text",
        "test_output_format": "text",
        "test_name_format": "text",
        "tests": Vec::from_iter((1..).zip(tests).map(test)),
    });
    if let Some(score) = score {
        results["score"] = score.into();
    }
    let column = |entry: &&Entry| {
        let name = entry
            .part
            .as_ref()
            .map_or("Speedup".to_owned(), |part| format!("Speedup of {part}"));
        Some(json!({ "name": name, "value": (entry.speedup? * 100.0).round() / 100.0 }))
    };
    let columns = Vec::from_iter(ranked.iter().filter_map(column));
    if !columns.is_empty() {
        results["leaderboard"] = columns.into();
    }
    results
}

/// Awards the rubric's points for correctness, as `podium grade` does. `others` are the reports of
/// the rubric's other suites. Times count, and are shown, only if a speedup is required.
pub fn autograde(review: &Review, others: &[Report], config: &Config) -> Value {
    let (is_timed, entries) = (
        review.min_speedup.is_some(),
        Vec::from_iter(review.subjects()),
    );
    let mut tests = Vec::from_iter(entries.iter().flat_map(|entry| match entry.part {
        Some(_) => review.tests_in_suite(entry),
        None => review.tests(entry),
    }));
    let mut judged = Vec::from_iter(entries.iter().map(|entry| (review.report, *entry)));
    for report in others {
        let other = Review {
            report,
            min_speedup: None,
            max_slowdown: None,
        };
        for entry in other.subjects() {
            tests.extend(other.tests_in_suite(entry));
            judged.push((report, entry));
        }
    }
    for test in tests
        .iter_mut()
        .filter(|test| test.status == Status::Passed && !is_timed)
    {
        test.detail.clear();
    }
    let shortfalls = BTreeMap::from_iter(
        entries
            .iter()
            .filter_map(|entry| Some((&entry.part, review.shortfall(entry)?))),
    );
    let verdicts = judged.iter().map(|&(report, entry)| SuiteVerdict {
        too_slow: shortfalls.get(&entry.part).map(String::as_str),
        ..SuiteVerdict::in_report(report, entry)
    });
    let parts = Vec::from_iter(entries.iter().map(|entry| {
        let mut part = config.part(
            &review.report.problem,
            entry.part.as_deref(),
            entry.toolchain.as_deref(),
        );
        part.rubric = part.rubric.for_correctness();
        part
    }));
    let Score {
        points: score,
        out_of,
        ..
    } = Score::earned_on(&parts, &Vec::from_iter(verdicts));
    let points = score.map_or("Not graded".to_owned(), |score| {
        format!("{score} of {out_of} points for correctness")
    });
    let worst = judged
        .iter()
        .map(|(_, entry)| *entry)
        .min_by_key(|entry| entry.is_accepted());
    let outcome = worst.map(|worst| {
        let part = worst
            .part
            .as_ref()
            .filter(|_| !worst.is_accepted())
            .map_or(String::new(), |part| format!("{part}: "));
        let why = worst
            .message
            .as_ref()
            .or(shortfalls.values().next())
            .map_or(String::new(), |why| format!(": {why}"));
        format!("{part}{}{why}", worst.verdict)
    });
    let message = format!("{points}.\n{}", outcome.unwrap_or_default());
    results(
        score,
        &message,
        &tests,
        if is_timed { &entries } else { &[] },
    )
}
