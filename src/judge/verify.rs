//! Compares a `Result:` line with an answer key.

use super::Verdict;
use crate::problems::{AnswerKey, Rule, Token};
use crate::runner::{Ending, Limit, Process, Run};
use crate::support::content_hash::ContentHash;
use crate::support::text::quote;

/// Why a run is not accepted.
#[derive(Debug, Clone, PartialEq)]
pub struct Rejection {
    pub verdict: Verdict,
    pub cause: String,
}

impl Rejection {
    pub fn new(verdict: Verdict, cause: impl Into<String>) -> Self {
        Self {
            verdict,
            cause: cause.into(),
        }
    }
}

/// What a program gives as its answer.
#[derive(Debug, Clone, Copy)]
pub enum Given<'a> {
    /// What follows `Result:`.
    Line(&'a str),
    File(&'a [u8]),
}

impl<'a> Given<'a> {
    /// The answer of a run that ended well.
    pub fn by(run: &'a Run, process: &Process) -> Result<Self, Rejection> {
        let Some(name) = &process.answer_file else {
            return result_line(run, process).map(Self::Line);
        };
        ended_well(run, process)?;
        run.answer_file.as_deref().map(Self::File).ok_or_else(|| {
            let cause = format!("it did not write its answer to `{name}` in its working folder");
            Rejection::new(Verdict::BadOutput, cause)
        })
    }

    /// One line that differs between different answers.
    pub fn summary(self) -> String {
        match self {
            Self::Line(line) => line.to_owned(),
            Self::File(bytes) => {
                let hash = ContentHash::default().with(bytes).key();
                format!("a file of {} bytes with the hash {hash}", bytes.len())
            }
        }
    }
}

/// The one `Result:` line of a run that ended well.
pub fn result_line<'a>(run: &'a Run, process: &Process) -> Result<&'a str, Rejection> {
    ended_well(run, process)?;
    let label = process.result_label();
    match (&run.answer.result, run.answer.result_lines) {
        (Some(result), 1) => Ok(result),
        (None, _) => Err(Rejection::new(
            Verdict::BadOutput,
            format!("it printed no line that starts with {label}"),
        )),
        (_, count) => Err(Rejection::new(
            Verdict::BadOutput,
            format!("it printed {count} {label} lines instead of one"),
        )),
    }
}

pub fn ended_well(run: &Run, process: &Process) -> Result<(), Rejection> {
    let verdict = match run.ending {
        Ending::Exited(0) => return Ok(()),
        Ending::Exceeded(Limit::Time) => Verdict::TimeLimit,
        Ending::Exceeded(Limit::Memory) => Verdict::MemoryLimit,
        Ending::Exceeded(Limit::Output | Limit::Disk) => Verdict::OutputLimit,
        _ => Verdict::RuntimeError,
    };
    Err(Rejection::new(
        verdict,
        format!("it {}", run.ending.describe(process)),
    ))
}

pub fn is_exact(key: &AnswerKey, result: &str) -> bool {
    result
        .split_ascii_whitespace()
        .eq(key.tokens.iter().map(|token| token.text.as_str()))
}

/// With `exact`, only the reference's own text passes.
pub fn verify(key: &AnswerKey, result: &str, exact: bool) -> Result<(), Rejection> {
    let (found, expected) = (result.split_ascii_whitespace().count(), key.tokens.len());
    if found != expected {
        let cause = format!(
            "its Result: line has {found} tokens instead of {expected}: {}",
            quote(result)
        );
        return Err(Rejection::new(Verdict::BadOutput, cause));
    }
    for (number, (token, found)) in
        (1..).zip(key.tokens.iter().zip(result.split_ascii_whitespace()))
    {
        if let Some((verdict, hint)) = fault(token, found, exact) {
            let label = if token.label.is_empty() {
                String::new()
            } else {
                format!(" ({})", token.label)
            };
            let cause = format!(
                "token {number}{label}: expected {}, got {}{hint}",
                quote(&token.text),
                quote(found)
            );
            return Err(Rejection::new(verdict, cause));
        }
    }
    Ok(())
}

/// The verdict on a token that does not pass, and words to add after "expected A, got B".
pub fn fault(token: &Token, found: &str, exact: bool) -> Option<(Verdict, String)> {
    let wrong = |hint: &str| Some((Verdict::WrongAnswer, hint.to_owned()));
    let malformed = |hint: &str| Some((Verdict::BadOutput, hint.to_owned()));
    if found == token.text {
        return None;
    }
    match &token.rule {
        Rule::Text => return wrong(""),
        Rule::Integer { alternatives } => match found.parse::<i128>() {
            Err(_) => return malformed(", which is not an integer"),
            Ok(value)
                if token.text.parse() == Ok(value)
                    || alternatives.iter().any(|&other| i128::from(other) == value) => {}
            Ok(_) => return wrong(""),
        },
        Rule::Number(tolerance) => match (found.parse::<f64>(), token.text.parse::<f64>()) {
            (Err(_), _) if found.contains(',') => {
                return malformed("; write a decimal point, not a comma");
            }
            (Err(_), _) => return malformed(", which is not a number"),
            (Ok(value), _) if !value.is_finite() => return wrong(", which is not a finite number"),
            (Ok(value), Ok(reference)) if tolerance.admits(value, reference) => {}
            (Ok(value), Ok(reference)) => {
                return wrong(&format!(
                    ", off by {:.1e} where {:.1e} is allowed",
                    (value - reference).abs(),
                    tolerance.margin(reference)
                ));
            }
            (Ok(_), Err(_)) => return wrong(""),
        },
    }
    if exact {
        wrong("; it is close, but the exact text is required")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problems::Tolerance;
    use crate::testing::feed_damaged;

    fn verdict(result: &str, exact: bool) -> Verdict {
        let tolerance = Tolerance {
            relative: 5e-5,
            absolute: 1e-6,
        };
        let token = |text: &str, rule| Token {
            label: String::new(),
            text: text.into(),
            rule,
        };
        let tokens = vec![
            token(
                "7",
                Rule::Integer {
                    alternatives: vec![30],
                },
            ),
            token("1000.000000", Rule::Number(tolerance)),
        ];
        verify(&AnswerKey { tokens, work: 0.0 }, result, exact)
            .map_or_else(|rejection| rejection.verdict, |()| Verdict::Accepted)
    }

    #[test]
    fn each_answer_gets_its_verdict() {
        for result in ["7 1000.000000", "30\t1000.049", "+07  1e3", "7 999.951"] {
            assert_eq!(verdict(result, false), Verdict::Accepted, "{result}");
        }
        for result in [
            "8 1000.0",
            "7 1000.051",
            "7 999.949",
            "7 nan",
            "7 -nan",
            "7 inf",
            "7 1e999",
            "0 0",
            "7 -1000",
        ] {
            assert_eq!(verdict(result, false), Verdict::WrongAnswer, "{result}");
        }
        for result in ["", "7", "7 1000.0 7", "7 1000,0", "7.0 1000.0", "7 0x3e8"] {
            assert_eq!(verdict(result, false), Verdict::BadOutput, "{result}");
        }
    }

    #[test]
    fn a_damaged_result_passes_only_if_it_is_still_right() {
        feed_damaged(&["7 1000.000000", " +30\t9.9999e2 "], 3000, |bytes| {
            let result = String::from_utf8_lossy(bytes);
            let is_right = match Vec::from_iter(result.split_ascii_whitespace())[..] {
                [place, value] => {
                    matches!(place.parse(), Ok(7 | 30))
                        && matches!(value.parse::<f64>(), Ok(999.949_999..=1_000.050_001))
                }
                _ => false,
            };
            assert_eq!(verdict(&result, false) == Verdict::Accepted, is_right);
            is_right
        });
    }

    #[test]
    fn exact_takes_only_the_same_text() {
        assert_eq!(verdict("7  1000.000000", true), Verdict::Accepted);
        assert_eq!(verdict("7 1000.000001", true), Verdict::WrongAnswer);
        assert_eq!(verdict("30 1000.000000", true), Verdict::WrongAnswer);
    }
}
