//! What a right `Result:` line looks like, as plain data that the judge can cache and check.

use std::fmt::Display;

use serde::{Deserialize, Deserializer, Serialize, de};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AnswerKey {
    pub tokens: Vec<Token>,
    /// The size of the job in the problem's unit. It gives rates, and scales a timed slice.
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

/// What else passes, besides the reference's own text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Rule {
    /// Nothing.
    Text,
    /// The same integer however it is spelled, or one of these others.
    Integer { alternatives: Vec<i64> },
    /// A finite number that is near enough.
    Number(Tolerance),
}

impl AnswerKey {
    /// What the reference prints after `Result:`.
    pub fn text(&self) -> String {
        Vec::from_iter(self.tokens.iter().map(|token| token.text.as_str())).join(" ")
    }
}

impl Token {
    /// An integer that must be exactly right.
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
    /// How far from `reference` a value may be.
    pub fn margin(self, reference: f64) -> f64 {
        self.relative * reference.abs() + self.absolute
    }

    /// False for NaN and the infinities.
    pub fn admits(self, value: f64, reference: f64) -> bool {
        (value - reference).abs() <= self.margin(reference)
    }
}
