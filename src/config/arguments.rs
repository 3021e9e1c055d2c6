//! The keys of a course's problem that say where a program's arguments come from, and when its
//! clock starts.

use serde::Deserialize;

use super::placeholders::{self, ARGUMENTS, INPUT, OUTPUT, SEED};
use super::{CaseSpec, Config, Problem};
use crate::support::error::Result;

/// Leaves room for the noise in the set-up time of an unchanged template.
const DEFAULT_SET_UP_ALLOWANCE: f64 = 1.25;

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GeneratorPrints {
    #[default]
    Input,
    Arguments,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    /// When the program opens an input, or gets its arguments.
    #[default]
    Input,
    /// When it calls `podium_start`.
    Mark,
}

impl CaseSpec {
    pub fn has_placeholder(&self, name: &str) -> bool {
        placeholders::any_has(self.args.as_deref().unwrap_or_default(), name)
    }

    /// Whether it depends on a seed, so that the course's secret hides it.
    pub fn is_drawn(&self) -> bool {
        self.generate.is_some() || self.has_placeholder(SEED)
    }
}

impl Problem {
    /// How many times the reference's set-up a program may take before the mark, free of charge.
    pub fn set_up_allowance(&self) -> f64 {
        (self.set_up_allowance).map_or(DEFAULT_SET_UP_ALLOWANCE, |factor| factor.0)
    }

    pub(super) fn validate_arguments(&self, config: &Config) -> Result<()> {
        let fault = |keys: &[&str], cause: &str| {
            Err(config.fault(&[&["problems", &self.name], keys].concat(), cause))
        };
        let is_function = |name: &str| {
            name.starts_with(|letter: char| letter.is_ascii_alphabetic() || letter == '_')
                && (name.chars()).all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        };
        let has_mark = self.start == Start::Mark;
        let prints_arguments = self.generator_prints == GeneratorPrints::Arguments;
        let is_file_name =
            |name: &str| !["", ".", ".."].contains(&name) && !name.contains(['/', '\0']);
        let is_label = |label: &str| {
            !label.is_empty() && label.trim() == label && !label.contains(char::is_control)
        };
        let own_only = "only a course's own problem has this key";
        let faults = [
            (
                "answer_file",
                self.answer_file.is_some() && self.is_built_in(),
                own_only,
            ),
            (
                "result_label",
                self.result_label.is_some() && self.is_built_in(),
                own_only,
            ),
            (
                "reference_ranks",
                self.reference_ranks.is_some() && self.is_built_in(),
                own_only,
            ),
            (
                "answer_file",
                self.answer_file
                    .as_deref()
                    .is_some_and(|name| !is_file_name(name)),
                "expected the name of a file in the program's own folder, such as output.txt",
            ),
            (
                "result_label",
                self.result_label
                    .as_deref()
                    .is_some_and(|label| !is_label(label)),
                "expected the words that start the answer's line, without blanks around them, such as \"Checksum:\"",
            ),
            (
                "result_label",
                self.result_label.is_some() && self.answer_file.is_some(),
                "the answer is either a line or the file in `answer_file`, so set only one of the two",
            ),
            (
                "start",
                has_mark && self.is_built_in(),
                "a built-in problem's clock starts when a program opens its input",
            ),
            (
                "generator_prints",
                prints_arguments && self.generator.is_none(),
                "it needs the problem's `generator`",
            ),
            (
                "mark",
                self.mark.is_some() && !has_mark,
                "it goes with start = \"mark\"",
            ),
            (
                "mark",
                self.mark.as_deref().is_some_and(|name| !is_function(name)),
                "expected the name of a function, such as cp_Wtime",
            ),
            (
                "set_up_allowance",
                self.set_up_allowance.is_some() && !has_mark,
                "it goes with start = \"mark\"",
            ),
            (
                "set_up_allowance",
                self.set_up_allowance() < 1.0,
                "it multiplies the reference's set-up time, so it must be 1 or more",
            ),
        ];
        if let Some((key, _, cause)) = faults.into_iter().find(|(_, present, _)| *present) {
            return fault(&[key], cause);
        }
        for (name, case) in &self.cases {
            if let Some(cause) = self.args_fault(case) {
                return fault(&["cases", name, "args"], &cause);
            }
        }
        Ok(())
    }

    fn args_fault(&self, case: &CaseSpec) -> Option<String> {
        let words = case.args.as_deref()?;
        let generated = match self.generator_prints {
            GeneratorPrints::Input => INPUT,
            GeneratorPrints::Arguments => ARGUMENTS,
        };
        for word in words {
            for name in placeholders::names_in(word) {
                return Some(if self.is_built_in() {
                    format!("a built-in problem's case has no placeholders, such as {{{name}}}")
                } else if ![generated, SEED, OUTPUT].contains(&name) {
                    format!(
                        "there is no placeholder {{{name}}} here; choose from {{{generated}}}, \
                         {{seed}} and {{output}}, or write {{{{{name}}}}} for that very text"
                    )
                } else if name == generated && case.generate.is_none() {
                    format!("{{{name}}} goes with `generate`")
                } else if name == generated && !placeholders::is(word, name) {
                    format!("{{{name}}} must be a word of its own")
                } else {
                    continue;
                });
            }
        }
        if generated == ARGUMENTS && case.generate.is_some() && !case.has_placeholder(ARGUMENTS) {
            return Some("put {arguments} where the generator's words belong".to_owned());
        }
        placeholders::output_fault(words).map(str::to_owned)
    }
}
