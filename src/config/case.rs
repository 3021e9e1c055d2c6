//! `[problems.NAME.cases]` and `[problems.NAME.suites]`.

use std::num::NonZeroU16;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::values::{Amount, Megabytes, Seconds, Words, Work};

/// In `correctness`, stands for the checks of the ranked suite.
pub const CHECKS: &str = "checks";

/// The group of a check that names none.
pub const CORE: &str = "core";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CaseKind {
    /// Verified, not timed.
    Check,
    #[default]
    Ranked,
    /// Timed, but left out of the ranking.
    Shown,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct CaseSpec {
    pub kind: CaseKind,
    pub about: String,
    pub args: Option<Words>,
    pub generate: Option<Words>,
    pub seed: Option<u64>,
    pub threads: Option<NonZeroU16>,
    /// How often a check is run.
    pub runs: Option<NonZeroU16>,
    /// The `generate` words of a smaller case, on which the reference is timed instead.
    pub slice: Option<Words>,
    /// The variant that stands in for the reference. With a `slice`, it gives only the answer.
    pub baseline: Option<String>,
    /// The size of the case and of its slice, in the problem's `work_unit`.
    pub work: Option<Work>,
    pub slice_work: Option<Work>,
    /// For checks. Use the method `group`, which knows the default.
    pub group: Option<GroupName>,
    /// For weak scaling: the word before the number that sets the case's size.
    pub grow: Option<String>,
    /// The work is proportional to this power of that number.
    pub grow_power: Option<Amount>,
}

/// In lower case, like the keys of `correctness` that it is compared with.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct GroupName(String);

impl TryFrom<String> for GroupName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
        match name.to_lowercase() {
            name if name == CHECKS => Err("`checks` stands for all checks, so it is not a group"),
            name if (1..=64).contains(&name.len()) && name.chars().all(is_plain) => Ok(Self(name)),
            _ => Err("a group's name is made of letters, digits, `-` and `_`"),
        }
    }
}

impl Deref for GroupName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl CaseSpec {
    pub fn group(&self) -> &str {
        self.group.as_deref().unwrap_or(CORE)
    }

    /// This case with about `factor` times the work, and the exact ratio that rounding leaves.
    pub fn grown(&self, factor: usize) -> Result<(Self, f64), String> {
        let mut grown = Self {
            slice: None,
            slice_work: None,
            ..self.clone()
        };
        let mut lists = grown.generate.iter_mut().chain(&mut grown.args);
        let found = lists.find_map(|words| Some((self.size_in(words)?, words)));
        let ((index, start, size), words) = found.ok_or_else(|| match &self.grow {
            Some(word) => format!("no whole number follows `{word}`"),
            None => "no whole number sets its size".to_owned(),
        })?;
        let power = self.grow_power.map_or(1.0, |power| power.0);
        let larger = (size as f64 * (factor as f64).powf(power.recip())).round();
        let ratio = (larger / size as f64).powf(power);
        let mut changed = words.to_vec();
        changed[index].replace_range(start.., &format!("{larger:.0}"));
        *words = changed.into();
        grown.work = self.work.map(|work| Work(work.0 * ratio));
        Ok((grown, ratio))
    }

    /// The size that `grow` names, or else the first number: its word, its place there, its value.
    /// A number is a word of its own, or ends a word such as `--n=5` or `random:5`.
    fn size_in(&self, words: &[String]) -> Option<(usize, usize, u64)> {
        words.iter().enumerate().find_map(|(index, word)| {
            let start = word.rfind(['=', ':']).map_or(0, |mark| mark + 1);
            let label = match start {
                0 => words[..index].last().map(String::as_str),
                _ => Some(&word[..start - 1]),
            };
            let size = word[start..].parse().ok().filter(|&size: &u64| size > 0)?;
            (self.grow.is_none() || self.grow.as_deref() == label).then_some((index, start, size))
        })
    }

    /// What is wrong with the keys that only points depend on.
    pub(super) fn scoring_fault(&self) -> Option<String> {
        let is_check = self.kind == CaseKind::Check;
        let grows = self.grow.is_some() || self.grow_power.is_some();
        if self.group.is_some() && !is_check {
            Some("`group` is for checks".to_owned())
        } else if grows && is_check {
            Some("`grow` and `grow_power` are for timed cases".to_owned())
        } else if self
            .grow_power
            .is_some_and(|power| !(0.5..=10.0).contains(&power.0))
        {
            Some("`grow_power` is from 0.5 to 10".to_owned())
        } else {
            self.grown(2).err().filter(|_| grows)
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Suite {
    pub about: String,
    /// By default, every case that is not a check.
    pub cases: Option<Vec<String>>,
    /// By default, every check.
    pub checks: Option<Vec<String>>,
    pub time_limit: Option<Seconds>,
    pub budget: Option<Seconds>,
    pub memory_mb: Option<Megabytes>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_grows_by_the_number_that_sets_its_size() {
        let grown = |keys: &str, factor| {
            let (case, ratio) = toml::from_str::<CaseSpec>(keys).unwrap().grown(factor)?;
            Ok::<_, String>((case.generate.or(case.args).unwrap().join(" "), ratio))
        };
        for (keys, words) in [
            (
                "generate = '--cells 50 --storms 2'",
                "--cells 400 --storms 2",
            ),
            ("generate = '--a 50 --b 2'\ngrow = '--b'", "--a 50 --b 16"),
            ("generate = '--a=50 --b=2'\ngrow = '--b'", "--a=50 --b=16"),
            ("generate = 'product random:5 x:6'", "product random:40 x:6"),
            (
                "args = 'in1.txt 0.5 0 100'\ngrow_power = 3",
                "in1.txt 0.5 0 200",
            ),
        ] {
            assert_eq!(grown(keys, 8), Ok((words.to_owned(), 8.0)), "{keys}");
        }
        let rounded = grown("args = '10'\ngrow_power = 2", 2).unwrap();
        assert!(rounded.0 == "14" && (rounded.1 - 1.96).abs() < 1e-9);
        assert!(grown("args = 'in.txt'", 2).is_err());
        assert!(grown("args = '--n 5'\ngrow = '--m'", 2).is_err());
    }
}
