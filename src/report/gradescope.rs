//! Gradescope's results.json.

use serde_json::{Value, json};

use super::review::{Review, Status, Test};
use crate::config::{CHECKS, Config};
use crate::judge::Entry;
use crate::support::text::printable;

/// Without a `score` Gradescope shows a failure of the autograder, and not a zero.
pub fn results(score: Option<f64>, message: &str, tests: &[Test], speedup: Option<f64>) -> Value {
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
    if let Some(speedup) = speedup {
        results["leaderboard"] =
            json!([{ "name": "Speedup", "value": (speedup * 100.0).round() / 100.0 }]);
    }
    results
}

/// Awards the rubric's correctness points. Times count, and show, only if a speedup is required.
pub fn autograde(review: &Review, entry: &Entry, config: &Config) -> Value {
    let is_timed = review.min_speedup.is_some();
    let mut tests = review.tests(entry);
    for test in tests
        .iter_mut()
        .filter(|test| test.status == Status::Passed && !is_timed)
    {
        test.detail.clear();
    }
    let shortfall = review.shortfall(entry);
    let rubric = config.rubric(&review.report.problem, entry.toolchain.as_deref());
    let (mut score, mut out_of) = (0.0, 0.0);
    for (name, worth) in &rubric.correctness {
        let is_earned = match name.as_str() {
            CHECKS => review.passed_checks(entry),
            _ => entry.is_accepted() && shortfall.is_none(),
        };
        score += if is_earned { worth.0 } else { 0.0 };
        out_of += worth.0;
    }
    let score = entry.verdict.is_judged().then_some(score);
    let points = score.map_or("Not graded".to_owned(), |score| {
        format!("{score} of {out_of} points for correctness")
    });
    let why = shortfall
        .or(entry.message.clone())
        .map_or(String::new(), |why| format!(": {why}"));
    let message = format!("{points}.\n{}{why}", entry.verdict);
    results(score, &message, &tests, entry.speedup.filter(|_| is_timed))
}
