//! The built-in problems. They know nothing of the judge; see docs/adding-a-problem.md.

mod answer_key;
mod bisim;
mod built_in;
mod clanboss;
pub mod deti;
mod digits;
mod engine;
mod memory;
mod progpow;
pub mod search;
mod storms;
mod variant;

pub use answer_key::{AnswerKey, Rule, Token, Tolerance};
pub use built_in::{Argument, BuiltInCode, parse_words};
pub use engine::{Engine, EngineChoice};
pub use variant::{Hardware, VARIANTS};

pub const ALL: [&BuiltInCode; 5] = [
    &storms::CODE,
    &bisim::CODE,
    &clanboss::CODE,
    &deti::CODE,
    &progpow::CODE,
];

pub fn find(name: &str) -> Option<&'static BuiltInCode> {
    ALL.into_iter()
        .find(|code| code.name.eq_ignore_ascii_case(name))
}
