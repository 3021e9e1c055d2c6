//! The variants of every built-in problem, as the judge sees them.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hardware {
    OneCore,
    /// The variant takes `--threads`.
    AllCores,
    Gpu,
}

/// The names that `podium solve --variant` takes, the reference first.
pub const VARIANTS: [(&str, Hardware); 4] = [
    ("seq", Hardware::OneCore),
    ("tuned", Hardware::OneCore),
    ("rayon", Hardware::AllCores),
    ("cuda", Hardware::Gpu),
];

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;
    use crate::problems::engine::Variant;

    #[test]
    fn the_judge_knows_exactly_the_variants_that_solve_takes() {
        let taken = Vec::from_iter(Variant::value_variants().iter().map(Variant::to_string));
        assert_eq!(taken, VARIANTS.map(|(name, _)| name));
    }
}
