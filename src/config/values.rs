//! Values that are checked as they are read, so that an error can name their line.

use std::ops::Deref;
use std::time::Duration;

use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = String;

    fn try_from(seconds: f64) -> Result<Self, String> {
        match (0.001..=1e6).contains(&seconds) {
            true => Ok(Self(Duration::from_secs_f64(seconds))),
            false => Err(format!(
                "expected seconds from 0.001 to 1000000, not {seconds}"
            )),
        }
    }
}

impl std::str::FromStr for Seconds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse::<f64>()
            .map_err(|_| "expected a number of seconds".to_owned())?
            .try_into()
    }
}

/// Points, percentages and speedups.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Deserialize)]
#[serde(try_from = "f64")]
pub struct Amount(pub f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        let is_sane = (0.0..=1e9).contains(&value);
        (is_sane.then_some(Self(value))).ok_or("expected a number from 0 to 1000000000")
    }
}

/// The size of a case, in its problem's unit.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "f64")]
pub struct Work(pub f64);

impl TryFrom<f64> for Work {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        let is_sane = (1.0..=1e30).contains(&value);
        (is_sane.then_some(Self(value))).ok_or("expected a number from 1 to 1e30")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct Megabytes(std::num::NonZeroU32);

impl Megabytes {
    pub fn bytes(self) -> u64 {
        u64::from(self.0.get()) << 20
    }
}

/// A command or its arguments: a list, or one string that is split as a shell would split it.
/// No shell ever runs it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Spelling")]
pub struct Words(Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, or a list of strings")]
enum Spelling {
    Line(String),
    List(Vec<String>),
}

impl TryFrom<Spelling> for Words {
    type Error = &'static str;

    fn try_from(spelling: Spelling) -> Result<Self, Self::Error> {
        match spelling {
            Spelling::Line(line) => shlex::split(&line).map(Self).ok_or("a quote is not closed"),
            Spelling::List(words) => Ok(Self(words)),
        }
    }
}

impl From<Vec<String>> for Words {
    fn from(words: Vec<String>) -> Self {
        Self(words)
    }
}

impl Deref for Words {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

impl<'a> FromIterator<&'a str> for Words {
    fn from_iter<T: IntoIterator<Item = &'a str>>(words: T) -> Self {
        Self(words.into_iter().map(str::to_owned).collect())
    }
}
