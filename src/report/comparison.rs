//! A program against its baseline, in words that every format uses. They hold no text of a user's.

use crate::judge::{Baseline, Change, Comparison, Entry, Verdict};
use crate::support::units;

const SHORT_HASH: usize = 7;

/// What `--baseline` found, if the program is accepted.
pub fn sentences(entry: &Entry) -> Vec<String> {
    let Some(baseline) = entry.baseline.as_ref().filter(|_| entry.is_accepted()) else {
        return Vec::new();
    };
    let it = name(baseline);
    let Some(whole) = baseline.comparison else {
        return vec![format!(
            "It was not compared with {it}, {}.",
            obstacle(baseline)
        )];
    };
    let verdict = match whole.change {
        Change::Faster => "It is faster than",
        Change::Slower => "It is slower than",
        Change::NoDifference => "There is no difference from",
    };
    let mut sentences = vec![format!(
        "{verdict} {it}: it takes {} as long (95% interval {}, from {} of runs).",
        ratio(whole.ratio),
        interval(whole),
        units::count(whole.pairs, "pair"),
    )];
    if baseline.cases.len() > 1 {
        let cases = baseline.cases.iter().map(|own| {
            let found = own.comparison;
            format!("{} {} ({})", own.case, ratio(found.ratio), interval(found))
        });
        sentences.push(format!("By case: {}.", Vec::from_iter(cases).join(", ")));
    }
    sentences
}

/// Why the program fails `--max-slowdown`. Noise alone must not fail it, so it has to be slower.
pub fn excess(baseline: &Baseline, most: f64) -> Option<String> {
    let found = baseline.comparison?;
    (found.change == Change::Slower && found.ratio > most).then(|| {
        // Rounded up, so that it never reads as the limit itself.
        let shown = ratio((found.ratio * 100.0).ceil() / 100.0);
        format!(
            "it takes {shown} as long as {}, and {most}× is the most allowed",
            name(baseline)
        )
    })
}

/// Completes a sentence on why there is no comparison.
fn obstacle(baseline: &Baseline) -> String {
    match baseline.verdict {
        Verdict::Accepted => "because no ranked case was timed".to_owned(),
        verdict => format!("whose verdict is {verdict}"),
    }
}

fn name(baseline: &Baseline) -> String {
    match baseline
        .commit
        .as_ref()
        .and_then(|hash| hash.get(..SHORT_HASH))
    {
        Some(hash) => format!("the baseline (commit {hash})"),
        None => "the baseline".to_owned(),
    }
}

fn ratio(value: f64) -> String {
    format!("{}×", number(value))
}

fn interval(found: Comparison) -> String {
    found.interval.map(number).join("–")
}

/// A program may have become a thousand times faster.
fn number(value: f64) -> String {
    match value < 0.1 {
        true => format!("{value:.*}", (1.0 - value.log10().floor()) as usize),
        false => units::significant(value),
    }
}
