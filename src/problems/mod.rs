//! The built-in problems. They know nothing of the judge; see docs/adding-a-problem.md.

mod answer_key;
mod bisim;
mod built_in;
mod clanboss;
pub mod deti;
mod engine;
mod progpow;
pub mod search;
mod storms;

pub use answer_key::{AnswerKey, Rule, Token, Tolerance};
#[cfg(test)]
pub use built_in::typed;
pub use built_in::{Argument, BuiltIn, Registered, parse_words};
pub use engine::{Engine, EngineChoice, Variant};

pub const ALL: &[&dyn Registered] = &[
    &storms::Storms,
    &bisim::Bisim,
    &clanboss::Clanboss,
    &deti::Deti,
    &progpow::Progpow,
];

pub fn find(name: &str) -> Option<&'static dyn Registered> {
    let named = |problem: &&dyn Registered| problem.name().eq_ignore_ascii_case(name);
    ALL.iter().copied().find(named)
}
