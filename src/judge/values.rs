//! Compares the answers of a course's own problem by its rule: `Result:` lines, whose values may
//! have commas between them, and files.

use super::Verdict;
use super::verify::{self, Rejection};
use crate::config::{FieldKind, FieldRule, Problem};
use crate::problems::{AnswerKey, Rule, Token, Tolerance};
use crate::support::text::quote;

/// The rule for the reference's token `text`. `fields` repeats over the tokens. Without it, a
/// tolerance applies to all but integers.
pub fn rule(problem: &Problem, index: usize, text: &str) -> Rule {
    let Problem {
        fields, tolerance, ..
    } = problem;
    match fields.get(index % fields.len().max(1)) {
        Some(field) => field.rule(*tolerance),
        None if text.parse::<i128>().is_ok() => Rule::Integer {
            alternatives: Vec::new(),
        },
        None if *tolerance != Tolerance::default() && text.parse::<f64>().is_ok() => {
            Rule::Number(*tolerance)
        }
        None => Rule::Text,
    }
}

/// The tokens of such a problem have no stated kind, so the reference's text must show it.
fn has_plain_tolerance(problem: &Problem) -> bool {
    !problem.is_built_in() && problem.fields.is_empty() && problem.tolerance != Tolerance::default()
}

/// `%g` and C++'s `<<` print a number such as 1.0000001 as `1`, which then looks like an integer. A
/// fraction that rounds to another integer is still wrong, whatever the tolerance.
fn rule_for_pair(problem: &Problem, index: usize, expected: &str, found: &str) -> Rule {
    let rounds_to_it = found.parse::<i128>().is_err()
        && (found.parse::<f64>().ok().zip(expected.parse::<f64>().ok()))
            .is_some_and(|(found, expected)| (found - expected).abs() < 0.5);
    match rounds_to_it && has_plain_tolerance(problem) {
        true => Rule::Number(problem.tolerance),
        false => rule(problem, index, expected),
    }
}

pub fn check_line(problem: &Problem, key: &AnswerKey, line: &str) -> Result<(), Rejection> {
    let expected = key.text();
    match commas_separate(problem, &expected) || has_plain_tolerance(problem) {
        true => compare(problem, &expected, line, false),
        false => verify::verify(key, line, problem.exact),
    }
}

/// A file that is not text must have the reference's very bytes.
pub fn check_file(problem: &Problem, expected: &[u8], found: &[u8]) -> Result<(), Rejection> {
    if expected == found {
        return Ok(());
    } else if let Ok(expected) = str::from_utf8(expected)
        && !expected.contains(|letter: char| letter.is_control() && !letter.is_ascii_whitespace())
    {
        return compare(problem, expected, &String::from_utf8_lossy(found), true);
    }
    let (wanted, written) = (expected.len(), found.len());
    Err(match expected.iter().zip(found).position(|(a, b)| a != b) {
        Some(at) if wanted == written => Rejection::new(
            Verdict::WrongAnswer,
            format!(
                "byte {} of its file: expected {}, got {}",
                at + 1,
                expected[at],
                found[at]
            ),
        ),
        _ => Rejection::new(
            Verdict::BadOutput,
            format!("its file has {written} bytes instead of {wanted}"),
        ),
    })
}

/// False under `exact`, and where `fields` calls a token such as `3,4` one piece of text.
fn commas_separate(problem: &Problem, expected: &str) -> bool {
    let fields = &problem.fields;
    let words = || expected.split_ascii_whitespace();
    let is_one_text = |(word, field): (&str, &FieldRule)| {
        word.trim_matches(',').contains(',') && matches!(field, FieldRule::Named(FieldKind::Text))
    };
    expected.contains(',')
        && !problem.exact
        && !(words().zip(fields.iter().cycle()).any(is_one_text)
            && words().count().is_multiple_of(fields.len()))
}

struct Value<'a> {
    text: &'a str,
    line: usize,
    /// Its place on its line. Both count from 1.
    place: usize,
    is_after_comma: bool,
}

/// Between two commas there is a value, even if it is empty.
fn values(text: &str, commas_separate: bool) -> impl Iterator<Item = Value<'_>> {
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    lines.flat_map(move |(line, text)| {
        let text = text.trim_ascii();
        let text = (text.strip_suffix(',').filter(|_| commas_separate)).unwrap_or(text);
        let cells = text.split(move |letter| commas_separate && letter == ',');
        let words = cells.enumerate().flat_map(move |(column, cell)| {
            let empty = (cell.trim_ascii().is_empty() && !text.is_empty()).then_some("");
            let words = cell.split_ascii_whitespace().chain(empty).enumerate();
            words.map(move |(index, word)| (word, column > 0 && index == 0))
        });
        (1..)
            .zip(words)
            .map(move |(place, (text, is_after_comma))| Value {
                text,
                line,
                place,
                is_after_comma,
            })
    })
}

fn compare(problem: &Problem, expected: &str, found: &str, is_file: bool) -> Result<(), Rejection> {
    let commas = commas_separate(problem, expected);
    let [wanted, given] = [expected, found].map(|text| values(text, commas).count());
    if wanted != given {
        let cause = match is_file {
            true => format!("its file has {given} tokens instead of {wanted}"),
            false => format!(
                "its Result: line has {given} tokens instead of {wanted}: {}",
                quote(found)
            ),
        };
        return Err(Rejection::new(Verdict::BadOutput, cause));
    }
    // In `1 2, 3` the comma makes groups, so its place is part of the answer.
    let has_groups =
        commas && values(expected, commas).any(|value| value.place > 1 && !value.is_after_comma);
    let pairs = values(expected, commas).zip(values(found, commas));
    for (index, (wanted, given)) in pairs.enumerate() {
        let is_grouped_alike = !has_groups || wanted.is_after_comma == given.is_after_comma;
        if wanted.text == given.text && is_grouped_alike {
            continue;
        }
        let token = Token {
            label: String::new(),
            text: wanted.text.to_owned(),
            rule: rule_for_pair(problem, index, wanted.text, given.text),
        };
        let (verdict, cause) = match verify::fault(&token, given.text, problem.exact) {
            Some((verdict, hint)) => {
                let (wanted, given) = (quote(wanted.text), quote(given.text));
                (verdict, format!("expected {wanted}, got {given}{hint}"))
            }
            None if is_grouped_alike => continue,
            None => {
                let comma = if wanted.is_after_comma { "a" } else { "no" };
                (
                    Verdict::WrongAnswer,
                    format!("expected {comma} comma before it"),
                )
            }
        };
        let place = match is_file {
            true => format!("line {} of its file, token {}", given.line, given.place),
            false => format!("token {}", index + 1),
        };
        return Err(Rejection::new(verdict, format!("{place}: {cause}")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::feed_damaged;

    fn problem(rule: &str) -> Problem {
        toml::from_str(rule).unwrap()
    }

    #[test]
    fn commas_separate_values_where_the_reference_has_them() {
        let near = "tolerance = { relative = 0.01 }";
        let pair = "fields = ['text', { absolute = 1 }]";
        for (settings, expected, found, passes) in [
            (near, "7, 2.50, 3", "7, 2.51, 3", true),
            (near, "7, 2.50, 3", "7,2.51 , 3,", true),
            (near, "7,2.50,3", "7 2.51 3", true),
            (near, "7, 2.50, 3", "7, 2.60, 3", false),
            (near, "7, 2.50, 3", "8, 2.50, 3", false),
            (near, "7, 2.50, 3", "7, nan, 3", false),
            (near, "7, 2.50, 3", "7,, 2.50, 3", false),
            (near, "7 2.50", "7, 2.50", false),
            (near, "1 2.50", "0.999999 2.50", true),
            ("tolerance.absolute = 1e-9", "0", "1e-17", true),
            (near, "1 2.50", "0.9 2.50", false),
            (near, "37030", "37029.0", false),
            (near, "37030", "37029", false),
            ("", "1", "1.0", false),
            (near, "1 2, 3.0", "1 2,3.01", true),
            (near, "1 2, 3", "1, 2 3", false),
            ("", "a,,b", "a,b,", false),
            ("exact = true", "1, 2", "1,2", false),
            (pair, "3,4 1.0", "3,4 1.5", true),
            (pair, "3,4 1.0", "3,5 1.0", false),
            (pair, "yes,1.0", "yes, 1.5", true),
        ] {
            let problem = problem(settings);
            let tokens = expected.split(' ').enumerate().map(|(index, text)| Token {
                label: String::new(),
                text: text.to_owned(),
                rule: rule(&problem, index, text),
            });
            let key = AnswerKey {
                tokens: tokens.collect(),
                work: 0.0,
            };
            let outcome = check_line(&problem, &key, found);
            assert_eq!(outcome.is_ok(), passes, "{expected} | {found}: {outcome:?}");
        }
    }

    #[test]
    fn a_file_is_compared_as_text_only_if_it_is_text() {
        let near = problem("tolerance = { absolute = 0.1 }");
        let cause = |expected: &[u8], found: &[u8]| {
            let outcome = check_file(&near, expected, found);
            outcome
                .err()
                .map(|rejection| rejection.cause)
                .unwrap_or_default()
        };
        assert_eq!(
            cause(b"1,2.0\n3,4.0\n", b"\xEF\xBB\xBF1, 2.05\r\n\r\n3,4"),
            ""
        );
        assert!(cause(b"1\n2 3\n", b"1\n2 4\n").starts_with("line 2 of its file, token 2:"));
        assert_eq!(cause(b"1 2", b""), "its file has 0 tokens instead of 2");
        assert_eq!(
            cause(b"\0 \0", b"\0\n\0"),
            "byte 2 of its file: expected 32, got 10"
        );
        assert_eq!(
            cause(b"\xFE", b"\xFF"),
            "byte 1 of its file: expected 254, got 255"
        );
    }

    #[test]
    fn a_damaged_file_passes_only_with_the_same_values() {
        let (plain, expected) = (problem(""), "a, b\nc,d\n");
        feed_damaged(&[expected], 2000, |bytes| {
            let passes = check_file(&plain, expected.as_bytes(), bytes).is_ok();
            let text = String::from_utf8_lossy(bytes);
            let words = text.split(|c: char| c.is_ascii_whitespace() || ",\u{feff}".contains(c));
            assert!(
                !passes
                    || words
                        .filter(|word| !word.is_empty())
                        .eq(["a", "b", "c", "d"])
            );
            passes
        });
    }
}
