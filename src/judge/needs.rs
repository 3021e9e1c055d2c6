//! What a program needs besides one machine's cores, as far as is known before it is built.

use crate::config::{Config, GpuUse, Part, REFERENCE, Variant};
use crate::problems::Hardware;
use crate::programs::hand_in::HandIn;
use crate::programs::{Source, detect};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Needs {
    pub gpu: bool,
    pub nodes: usize,
}

impl Needs {
    pub const NOTHING: Self = Self {
        gpu: false,
        nodes: 1,
    };

    pub fn and(self, other: Self) -> Self {
        Self {
            gpu: self.gpu || other.gpu,
            nodes: self.nodes.max(other.nodes),
        }
    }

    /// The reference and `speed.against` are timed beside each program of `part`.
    pub fn of_rivals(config: &Config, problem: &str, part: &Part) -> Self {
        let rivals = [REFERENCE, &part.rubric.speed.against].into_iter();
        let each = rivals.filter_map(|name| Self::of_variant(config, problem, name));
        each.fold(Self::NOTHING, Self::and)
    }

    /// `None` for a variant that cannot be read. Its build will say why.
    pub fn of_variant(config: &Config, problem: &str, name: &str) -> Option<Self> {
        let source = match config.problem(problem).ok()?.1.variant(name).ok()? {
            Variant::BuiltIn(hardware) => {
                return Some(Self {
                    gpu: hardware == Hardware::Gpu,
                    nodes: 1,
                });
            }
            Variant::Rung(rung) => Source::of_rung(rung),
            Variant::Source(path) => {
                HandIn::read(config, &config.resolve(path), &[])
                    .ok()?
                    .source
            }
        };
        let (_, toolchain) = detect(config, &source)?;
        Some(Self {
            gpu: toolchain.gpu == GpuUse::Required,
            nodes: toolchain
                .on_nodes(config.nodes_of_variant(problem, name))
                .node_count(),
        })
    }
}
