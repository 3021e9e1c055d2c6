//! Gradescope's results.json.

use serde_json::{Value, json};

use super::review::{Review, Status, Test};
use crate::config::Config;
use crate::course::{Score, SuiteVerdict};
use crate::judge::{Entry, Report};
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

/// Awards the rubric's points for correctness, as `podium grade` does. `others` are the reports of
/// the rubric's other suites. Times count, and are shown, only if a speedup is required.
pub fn autograde(review: &Review, entry: &Entry, others: &[Report], config: &Config) -> Value {
    let is_timed = review.min_speedup.is_some();
    let mut tests = review.tests(entry);
    let mut judged = vec![(review.report, entry)];
    for report in others {
        let other = Review {
            report,
            min_speedup: None,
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
    let shortfall = review.shortfall(entry);
    let verdicts = judged.iter().map(|&(report, entry)| SuiteVerdict {
        too_slow: shortfall.as_deref(),
        ..SuiteVerdict::in_report(report, entry)
    });
    let rubric = config.rubric(&review.report.problem, entry.toolchain.as_deref());
    let Score {
        points: score,
        out_of,
        ..
    } = Score::earned(&rubric.for_correctness(), &Vec::from_iter(verdicts));
    let points = score.map_or("Not graded".to_owned(), |score| {
        format!("{score} of {out_of} points for correctness")
    });
    let worst = judged
        .iter()
        .map(|(_, entry)| *entry)
        .find(|entry| !entry.is_accepted())
        .unwrap_or(entry);
    let why = worst
        .message
        .clone()
        .or(shortfall)
        .map_or(String::new(), |why| format!(": {why}"));
    let message = format!("{points}.\n{}{why}", worst.verdict);
    results(score, &message, &tests, entry.speedup.filter(|_| is_timed))
}
