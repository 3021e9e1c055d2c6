//! Finds the hottest loop, and what gcc or clang said about vectorising it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::RangeInclusive;

use super::code::{Code, directive};
use super::results::{Cause, Finding, Place};
use super::samples::Profile;
use super::traced_run::{Subject, largest, totals};
use crate::support::units::percent;

const NOTABLE_SHARE: f64 = 0.4;
/// A loop uses vectors already if this part of its time is in intrinsic functions.
const BY_HAND: f64 = 0.1;
/// Only so many of the hottest lines are looked up in the source.
const MOST_PLACES: usize = 200;
const MOST_REASON_LETTERS: usize = 200;
/// Words of a compiler's reason, and what they mean for the program's author.
const ADVICE: [(&[&str], &str); 6] = [
    (
        &["control flow", "switch"],
        "The loop has a branch or an early exit, or calls a function such as sqrt that may set errno. Compute both sides and choose with `?:`, and take roots from a table.",
    ),
    (
        &["call", "clobbers"],
        "The loop calls a function that is not inlined. Move the call out of the loop, or replace it with arithmetic.",
    ),
    (
        &["alias", "dependen", "unsafe"],
        "One iteration may depend on another, or two pointers may overlap. If they do not, add `restrict` or `#pragma omp simd`.",
    ),
    (
        &[
            "unsupported use",
            "reduction",
            "reorder",
            "outside the loop",
        ],
        "An iteration needs a value from the one before it. For a sum or a maximum, `#pragma omp simd reduction(...)` allows the compiler to change the order.",
    ),
    (
        &["number of iterations", "number of loop iterations"],
        "The number of iterations must be known when the loop starts. Use a plain counter, and a bound in a local variable.",
    ),
    (
        &["access", "gather", "data ref", "array bounds"],
        "The loop does not go through memory in order. Keep each field in an array of its own, and index it with the loop's counter.",
    ),
];
const OTHER_ADVICE: &str =
    "Keep the loop's body to plain arithmetic on arrays, with numbers of one width.";

pub struct HotLoop {
    place: Place,
    /// Of all computing.
    share: f64,
    /// The compiler's reason, unless the loop uses vectors.
    refusal: Option<String>,
}

impl HotLoop {
    pub fn is_vectorised(&self) -> bool {
        self.refusal.is_none()
    }

    pub fn describe(&self) -> String {
        let Self { place, share, .. } = self;
        let verdict = match &self.refusal {
            None => "uses vector instructions".to_owned(),
            Some(reason) => format!("was not vectorised, and the compiler says: \"{reason}\""),
        };
        format!(
            "The loop at {place} does {} of the computing. It {verdict}.",
            percent(*share)
        )
    }

    pub fn finding(&self, subject: &Subject) -> Option<Finding> {
        let reason = self
            .refusal
            .as_ref()
            .filter(|_| self.share >= NOTABLE_SHARE)?;
        let advice = ADVICE
            .iter()
            .find(|(words, _)| words.iter().any(|word| reason.contains(word)));
        let text = format!(
            "{} With {}, one instruction could do the work of several iterations. {}",
            self.describe(),
            subject.judge.machine.simd,
            advice.map_or(OTHER_ADVICE, |(_, advice)| advice)
        );
        Some(
            subject
                .finding(Cause::NotVectorised, 0.0, text)
                .at(Some(&self.place)),
        )
    }
}

/// `None` if the hottest code is in no innermost loop that the compiler has reported on.
pub fn hot_loop(subject: &Subject, profile: &Profile, code: &Code) -> Option<HotLoop> {
    let (mut in_loop, mut outer_loops) = (Vec::new(), BTreeSet::new());
    let places = profile.computing().flat_map(|sample| {
        sample.places[..sample.inlined_places]
            .iter()
            .map(|place| (place, sample.cpu_s))
    });
    let around = totals(places)
        .into_iter()
        .take(MOST_PLACES)
        .filter_map(|(place, _)| {
            Some((
                place,
                loop_around(code.lines_of(&place.file), place.line)?.into_inner(),
            ))
        });
    let around = BTreeMap::from_iter(around);
    for sample in profile.computing() {
        let mut loops = sample.places[..sample.inlined_places]
            .iter()
            .filter_map(|place| Some((&place.file, *around.get(place)?)));
        let innermost = loops.next();
        // Inlining has put one loop inside these, although their own lines show none.
        outer_loops.extend(loops.filter(|outer| Some(*outer) != innermost));
        in_loop.extend(innermost.map(|own| (own, sample)));
    }
    in_loop.retain(|(own, _)| !outer_loops.contains(own));
    let (hottest, cpu_s) = largest(in_loop.iter().map(|(own, sample)| (own, sample.cpu_s)))?;
    let &(file, (first, last)) = hottest;
    let by_hand = in_loop
        .iter()
        .filter(|(own, sample)| own == hottest && sample.is_simd);
    let is_by_hand = by_hand.map(|(_, sample)| sample.cpu_s).sum::<f64>() >= BY_HAND * cpu_s;
    let refusal = match is_by_hand {
        true => None,
        false => {
            let reports = reports(subject)?;
            // The compiler says nothing of a loop that it unrolls whole, and may vectorise the next one.
            let of_outer = || {
                let outer = loop_around(
                    code.lines_of(file),
                    first.checked_sub(1).filter(|&line| line > 0)?,
                )?;
                verdict(&reports, code, file, outer.clone())
                    .filter(|refusal| refusal.is_none() && outer.contains(&last))
            };
            verdict(&reports, code, file, first..=last).or_else(of_outer)?
        }
    };
    Some(HotLoop {
        place: Place {
            file: file.clone(),
            line: first,
        },
        share: cpu_s / profile.computing_s(),
        refusal,
    })
}

fn reports(subject: &Subject) -> Option<String> {
    let program = subject.program()?;
    let names = fs::read_dir(&program.folder)
        .ok()?
        .flatten()
        .map(|file| file.file_name());
    let names = names.filter(|name| name.to_string_lossy().ends_with(".vectoriser.txt"));
    Some(names.filter_map(|name| program.report(&name)).collect())
}

fn starts_loop(text: &str) -> bool {
    let text = text.trim_start().to_lowercase();
    let word = text
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .next();
    matches!(word, Some("for" | "while" | "do"))
}

/// The lines of the innermost loop around `line`, as the indentation shows it.
fn loop_around(lines: &[String], line: usize) -> Option<RangeInclusive<usize>> {
    let depth = |text: &String| {
        let code = text.trim_start();
        let is_code =
            !code.is_empty() && !code.starts_with(['#', '!', '{']) && !code.starts_with("//");
        is_code.then(|| text[..text.len() - code.len()].replace('\t', "    ").len())
    };
    // gcc gives the counter of an OpenMP loop the line of its pragma.
    let is_pragma = directive(lines.get(line - 1)?).is_some()
        && lines.get(line).is_some_and(|next| starts_loop(next));
    let mut outer = usize::MAX;
    let first = (0..line + usize::from(is_pragma)).rev().find(|&index| {
        let is_outer = depth(&lines[index]).is_some_and(|own| own < outer);
        outer = outer.min(depth(&lines[index]).unwrap_or(outer));
        is_outer && starts_loop(&lines[index])
    })?;
    let body = lines[first + 1..]
        .iter()
        .take_while(|text| depth(text).is_none_or(|own| own > outer));
    let last = body
        .enumerate()
        .filter(|(_, text)| depth(text).is_some())
        .last();
    Some(first + 1..=first + 1 + last.map_or(0, |(index, _)| index + 1))
}

/// `Some(None)` for a loop that is vectorised, and otherwise the reason.
fn verdict(
    reports: &str,
    code: &Code,
    file: &str,
    lines: RangeInclusive<usize>,
) -> Option<Option<String>> {
    let text = code.lines_of(file);
    let is_innermost = !text[*lines.start()..*lines.end()]
        .iter()
        .any(|line| starts_loop(line));
    let has_pragma = text
        .get(lines.start().wrapping_sub(2))
        .is_some_and(|above| directive(above).is_some());
    let lines = lines.start() - usize::from(has_pragma)..=*lines.end();
    let (mut reason, mut is_about_loop) = (None, false);
    for report in reports.lines() {
        let mut parts = report.splitn(4, ':');
        let place = parts
            .next()
            .zip(parts.next().and_then(|line| line.parse().ok()));
        let place = place.and_then(|(path, line)| code.place(path, line));
        let is_inside =
            place.is_some_and(|place| place.file == file && lines.contains(&place.line));
        let message = parts.nth(1).unwrap_or_default();
        let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
        if says(&[
            "loop vectorized",
            "vectorized loop",
            "part vectorized",
            "vector stmt in loop",
        ]) && (is_inside || is_about_loop && says(&["vector stmt"]))
        {
            return Some(None);
        } else if says(&["couldn't vectorize loop"]) {
            is_about_loop = is_inside;
            continue;
        }
        // gcc gives its reason on the next line, at the place of the statement, which may be inlined.
        let given = message
            .split_once("not vectorized: ")
            .or(message.split_once("missed: ").filter(|_| is_about_loop));
        // gcc may put the reason for an outer loop on an inner loop's line.
        let given = given.filter(|(_, given)| !given.contains("nest") && !given.contains("outer"));
        if let Some((_, given)) =
            given.filter(|_| is_about_loop || is_inside && message.contains("remark"))
        {
            let given = given
                .split(" [-R")
                .next()
                .unwrap_or_default()
                .trim_end_matches('.');
            reason.get_or_insert(given.chars().take(MOST_REASON_LETTERS).collect());
        }
        is_about_loop = false;
    }
    reason.filter(|_| is_innermost).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::explain::code::tests::code_of;
    use crate::testing::feed_damaged;

    const SOURCE: &str = "int f(int x) { return x; }\nvoid g() {\n  for (;;)\n  {\n    a();\n#pragma omp simd\n\tfor (;;) {\n\n      if (b)\n        c();\n    }\n    while (d) e();\n  }\n}";
    const REPORTS: &str = "a.c:3:3: missed: couldn't vectorize loop\na.c:3:3: missed: not vectorized: multiple nested loops.\n\
        a.c:6:9: missed: couldn't vectorize loop\na.c:1:5: missed: not vectorized: control flow in loop.\n\
        a.c:12:5: remark: loop not vectorized: call instruction cannot be vectorized [-Rpass-analysis]\n";

    #[test]
    fn the_indentation_shows_the_innermost_loop() {
        let lines = Vec::from_iter(SOURCE.lines().map(String::from));
        let found = [1, 2, 5, 6, 7, 10, 12, 14]
            .map(|line| loop_around(&lines, line).map(RangeInclusive::into_inner));
        let (outer, inner) = (Some((3, 12)), Some((7, 10)));
        assert_eq!(
            found,
            [None, None, outer, inner, inner, inner, Some((12, 12)), None]
        );
    }

    #[test]
    fn a_reason_is_given_only_for_an_innermost_loop_that_has_no_vectorised_copy() {
        let code = code_of(&[("a.c", SOURCE)]);
        let reason = |reports: &str, lines| verdict(reports, &code, "a.c", lines);
        assert_eq!(
            reason(REPORTS, 7..=10),
            Some(Some("control flow in loop".to_owned()))
        );
        assert_eq!(
            reason(REPORTS, 12..=12),
            Some(Some("call instruction cannot be vectorized".to_owned()))
        );
        assert_eq!(reason(REPORTS, 3..=12), None);
        let copied =
            format!("{REPORTS}a.c:10:1: optimized: loop vectorized using 32 byte vectors\n");
        assert_eq!(reason(&copied, 7..=10), Some(None));
        feed_damaged(&[REPORTS], 500, |bytes| {
            reason(&String::from_utf8_lossy(bytes), 7..=10).is_some()
        });
    }
}
