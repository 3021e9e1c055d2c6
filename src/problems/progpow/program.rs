//! The random program of §7, which changes every ten blocks.

use super::mixers::Kiss;

pub const LANES: usize = 16;
pub const REGISTERS: usize = 32;
pub const ROUNDS: usize = 64;
/// The words that each lane takes from a round's row.
pub const WORDS_PER_LANE: usize = 4;

const BLOCKS_PER_PERIOD: u32 = 10;
const TABLE_STEPS: usize = 11;
const ARITHMETIC_STEPS: usize = 18;
const BODY_STEPS: usize = TABLE_STEPS + ARITHMETIC_STEPS;

/// The steps of one round: first the body, then the tail.
pub struct Program {
    pub steps: Vec<Step>,
}

/// `r[destination] = fold(r[destination], source)`
#[derive(Clone, Copy)]
pub struct Step {
    pub source: Source,
    pub destination: usize,
    pub fold: Fold,
}

#[derive(Clone, Copy)]
pub enum Source {
    /// The word of the hot table that this register picks.
    Table(usize),
    /// A function of two registers.
    Arithmetic(Calc, usize, usize),
    /// One of the lane's words of the round's row.
    Row(usize),
}

#[derive(Clone, Copy)]
pub enum Calc {
    Add,
    Multiply,
    MultiplyHigh,
    Min,
    RotateLeft,
    RotateRight,
    And,
    Or,
    Xor,
    LeadingZeros,
    OneBits,
}

#[derive(Clone, Copy)]
pub enum Fold {
    MultiplyAdd,
    XorMultiply,
    /// Rotates left by this many bits. A right rotation is stored as the equal left rotation.
    RotateXor(u32),
}

impl Program {
    pub fn for_block(block: u32) -> Self {
        let period = block / BLOCKS_PER_PERIOD;
        let mut kiss = Kiss::new([period, 0, period, 0]);
        let mut draw = || kiss.draw() as usize;

        let mut destinations: [usize; REGISTERS] = std::array::from_fn(|register| register);
        let mut sources = destinations;
        for i in (1..REGISTERS).rev() {
            destinations.swap(i, draw() % (i + 1));
            sources.swap(i, draw() % (i + 1));
        }

        let mut steps = Vec::new();
        let mut next = 0;
        let mut emit = |source, how| {
            let destination = match source {
                Source::Row(0) => 0,
                _ => {
                    next += 1;
                    destinations[next - 1]
                }
            };
            let fold = Fold::choose(how as u32);
            steps.push(Step {
                source,
                destination,
                fold,
            });
        };
        for (i, &source) in sources[..ARITHMETIC_STEPS].iter().enumerate() {
            if i < TABLE_STEPS {
                emit(Source::Table(source), draw());
            }
            let pair = draw() % (REGISTERS * (REGISTERS - 1));
            let (a, b) = (pair % REGISTERS, pair / REGISTERS);
            let calc = Calc::ALL[draw() % Calc::ALL.len()];
            emit(Source::Arithmetic(calc, a, b + usize::from(b >= a)), draw());
        }
        for word in 0..WORDS_PER_LANE {
            emit(Source::Row(word), draw());
        }
        Self { steps }
    }

    /// The steps that do not need the round's row.
    pub fn body(&self) -> &[Step] {
        &self.steps[..BODY_STEPS]
    }

    pub fn tail(&self) -> &[Step] {
        &self.steps[BODY_STEPS..]
    }
}

impl Calc {
    const ALL: [Self; 11] = [
        Self::Add,
        Self::Multiply,
        Self::MultiplyHigh,
        Self::Min,
        Self::RotateLeft,
        Self::RotateRight,
        Self::And,
        Self::Or,
        Self::Xor,
        Self::LeadingZeros,
        Self::OneBits,
    ];

    #[inline(always)]
    pub fn apply(self, x: u32, y: u32) -> u32 {
        match self {
            Self::Add => x.wrapping_add(y),
            Self::Multiply => x.wrapping_mul(y),
            Self::MultiplyHigh => ((u64::from(x) * u64::from(y)) >> 32) as u32,
            Self::Min => x.min(y),
            Self::RotateLeft => x.rotate_left(y),
            Self::RotateRight => x.rotate_right(y),
            Self::And => x & y,
            Self::Or => x | y,
            Self::Xor => x ^ y,
            Self::LeadingZeros => x.leading_zeros() + y.leading_zeros(),
            Self::OneBits => x.count_ones() + y.count_ones(),
        }
    }
}

impl Fold {
    fn choose(how: u32) -> Self {
        let bits = 1 + (how >> 16) % 31;
        match how % 4 {
            0 => Self::MultiplyAdd,
            1 => Self::XorMultiply,
            2 => Self::RotateXor(bits),
            _ => Self::RotateXor(32 - bits),
        }
    }

    #[inline(always)]
    pub fn apply(self, x: u32, y: u32) -> u32 {
        match self {
            Self::MultiplyAdd => x.wrapping_mul(33).wrapping_add(y),
            Self::XorMultiply => (x ^ y).wrapping_mul(33),
            Self::RotateXor(bits) => x.rotate_left(bits) ^ y,
        }
    }
}
