//! Describes a correct `Result:` line as plain data, which the judge can cache and check against.

use std::fmt::Display;

use serde::{Deserialize, Deserializer, Serialize, de};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AnswerKey {
    pub tokens: Vec<Token>,
    /// The amount of work in the case, in the problem's unit. The judge uses it to compute rates,
    /// and to estimate the time of a case from the time of a smaller one.
    pub work: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Token {
    /// Names the token in a failure message: "value of storm 2".
    pub label: String,
    /// Exactly what the reference prints.
    pub text: String,
    pub rule: Rule,
}

/// Says which texts are accepted besides the one that the reference prints.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Rule {
    /// No other text is accepted.
    Text,
    /// Any spelling of the same integer is accepted, and so is each of the alternatives.
    Integer { alternatives: Vec<i64> },
    /// A finite number within the tolerance is accepted.
    Number(Tolerance),
}

impl AnswerKey {
    /// What the reference prints after `Result:`.
    pub fn text(&self) -> String {
        Vec::from_iter(self.tokens.iter().map(|token| token.text.as_str())).join(" ")
    }
}

impl Token {
    /// Makes a token for an integer that must be exactly right.
    pub fn integer(label: impl Into<String>, value: impl Display) -> Self {
        Self {
            label: label.into(),
            text: value.to_string(),
            rule: Rule::Integer {
                alternatives: Vec::new(),
            },
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Tolerance {
    #[serde(deserialize_with = "margin")]
    pub relative: f64,
    #[serde(deserialize_with = "margin")]
    pub absolute: f64,
}

fn margin<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let margin = f64::deserialize(deserializer)?;
    let valid = (0.0..1e30).contains(&margin).then_some(margin);
    valid.ok_or_else(|| de::Error::custom("a tolerance is a finite number, zero or more"))
}

impl Tolerance {
    /// Returns how far a value may be from `reference`.
    pub fn margin(self, reference: f64) -> f64 {
        self.relative * reference.abs() + self.absolute
    }

    /// Whether `value` is close enough to `reference`. NaN and the infinities never are.
    pub fn admits(self, value: f64, reference: f64) -> bool {
        (value - reference).abs() <= self.margin(reference)
    }
}
