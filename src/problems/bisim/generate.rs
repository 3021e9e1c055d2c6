//! The families of systems that `podium gen bisim` writes.

use std::path::Path;

use clap::{Args, ValueEnum, value_parser};

use super::labels::Labels;
use super::lts::Lts;
use super::syntax::LABEL_LIMIT;
use super::{input, output};
use crate::problems::Argument;
use crate::support::error::{Error, Result};
use crate::support::random::Random;
use crate::support::text::quote;

/// The limit on both states and transitions. A file at this limit has about 8 GB.
const MAX_COUNT: u64 = 1 << 28;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Family {
    /// N states with random transitions and a known number of classes
    Random,
    /// N states in a row
    Chain,
    /// A ring over the K-th Fibonacci word
    Fibonacci,
    /// A chain of N states, two of which reach all the others
    #[value(alias = "fanout")]
    FanOut,
    /// The interleaving of A and B, each a FILE.aut or a FAMILY:SIZE such as random:1000
    Product,
}

#[derive(Args)]
pub struct GenOptions {
    #[arg(value_enum, ignore_case = true, default_value = "random")]
    family: Family,
    /// N or K for the family, or the systems A and B of a product [default: N = 5000, K = 16]
    #[arg(value_name = "SIZE", num_args = 0..=2)]
    operands: Vec<String>,
    /// The number of classes in a random system [default: a tenth of its states]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    classes: Option<u32>,
    /// The mean number of random transitions from a class
    #[arg(long, default_value_t = 3)]
    degree: u16,
    /// The number of labels on those transitions
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u32).range(1..=1 << 20))]
    labels: u32,
    /// Make about C equivalent copies of each state, and shuffle the state numbers
    #[arg(long, value_name = "C", value_parser = value_parser!(u32).range(1..))]
    copies: Option<u32>,
}

pub fn write(options: &GenOptions, seed: u64, folder: &Path) -> Result<Vec<Argument>> {
    let lts = options.build(seed)?;
    let family = options
        .family
        .to_possible_value()
        .expect("no family is hidden");
    let mut name = family.get_name().to_owned();
    for operand in &options.operands {
        let stem = Path::new(operand)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let plain = |letter: char| {
            if letter.is_ascii_alphanumeric() {
                letter
            } else {
                '_'
            }
        };
        name.push('-');
        name.extend(stem.chars().map(plain).take(60));
    }
    name += ".aut";
    output::write_aut(&folder.join(&name), &lts)?;
    Ok(vec![Argument::Input(name.into())])
}

impl GenOptions {
    pub fn build(&self, seed: u64) -> Result<Lts> {
        let random = &mut Random::new(seed);
        let lts = match (self.family, &self.operands[..]) {
            (Family::Product, [a, b]) => {
                product(&self.operand(a, random)?, &self.operand(b, random)?)
            }
            (Family::Product, _) => Err(Error::input(
                "a product needs two systems, each a FILE.aut or a FAMILY:SIZE",
            )),
            (Family::Fibonacci, []) => fibonacci(16),
            (family, []) => self.member(family, "5000", random),
            (family, [size]) => self.member(family, size, random),
            _ => Err(Error::input("only a product takes two operands")),
        }?;
        match self.copies {
            Some(copies) => plant(&lts, lts.states() as u64 * u64::from(copies), random),
            None => Ok(lts),
        }
    }

    fn operand(&self, word: &str, random: &mut Random) -> Result<Lts> {
        if let Some((family, size)) = word.split_once(':')
            && let Ok(family) = Family::from_str(family, true)
        {
            return self.member(family, size, random);
        }
        let aut = input::read(Path::new(word))?;
        check_size(aut.header.states.into(), aut.header.transitions.into())?;
        Ok(Lts::with_every_state(aut))
    }

    fn member(&self, family: Family, size: &str, random: &mut Random) -> Result<Lts> {
        let least = match family {
            Family::Fibonacci => 0,
            Family::FanOut => 2,
            _ => 1,
        };
        let size = (size
            .parse()
            .ok()
            .filter(|&size| (least..=MAX_COUNT).contains(&size)))
        .ok_or_else(|| {
            Error::input(format_args!(
                "the size {} is not a whole number from {least} to {MAX_COUNT}",
                quote(size)
            ))
        })? as u32;
        match family {
            Family::Random => {
                let classes = self.classes.unwrap_or(size.div_ceil(10));
                if classes > size {
                    return Err(Error::input(format_args!(
                        "{size} states cannot form {classes} classes"
                    )));
                }
                plant(&self.minimal_random(classes, random)?, size.into(), random)
            }
            Family::Chain => Ok(chain(size)),
            Family::Fibonacci => fibonacci(size),
            Family::FanOut => fan_out(size),
            Family::Product => Err(Error::input(
                "a product inside a product must be given as a file",
            )),
        }
    }

    /// Builds a random system in which no two states are equivalent. Each state is a different
    /// number of `next` steps away from the only state that has a `home` loop.
    fn minimal_random(&self, states: u32, random: &mut Random) -> Result<Lts> {
        const NEXT: u32 = 0;
        const HOME: u32 = 1;
        let degree = u64::from(self.degree);
        check_size(states.into(), u64::from(states) * (degree + 1))?;
        let mut lts = with_labels(&["next", "home"]);
        for label in 0..self.labels {
            lts.label_names.add(format!("a{label}").as_bytes());
        }
        lts.add_step(HOME, 0);
        for state in 0..states {
            lts.add_step(NEXT, (state + 1) % states);
            for _ in 0..random.below(2 * degree + 1) {
                let label = HOME + 1 + random.below(self.labels.into()) as u32;
                lts.add_step(label, random.below(states.into()) as u32);
            }
            lts.end_state();
        }
        Ok(lts)
    }
}

fn check_size(states: u64, transitions: u64) -> Result<()> {
    if states.max(transitions) > MAX_COUNT {
        return Err(Error::input(format_args!(
            "that system is too large: gen writes at most {MAX_COUNT} states and as many transitions"
        )));
    }
    Ok(())
}

const A: u32 = 0;
const B: u32 = 1;

fn with_labels(names: &[&str]) -> Lts {
    let mut labels = Labels::default();
    for name in names {
        labels.add(name.as_bytes());
    }
    Lts::empty(labels)
}

fn chain(states: u32) -> Lts {
    let mut lts = with_labels(&["a"]);
    add_chain(&mut lts, states);
    lts
}

/// Adds states, each leading to the next, until there are `states`.
fn add_chain(lts: &mut Lts, states: u32) {
    for state in lts.states() as u32..states {
        if state + 1 < states {
            lts.add_step(A, state + 1);
        }
        lts.end_state();
    }
}

fn fibonacci(k: u32) -> Result<Lts> {
    // Each word begins with the previous word, so it is enough to keep the previous length.
    let (mut word, mut previous_len) = (vec![false, true], 1);
    for _ in 0..k {
        let len = word.len();
        check_size(0, 2 * len as u64 + previous_len as u64)?;
        word.extend_from_within(..previous_len);
        previous_len = len;
    }
    let mut lts = with_labels(&["a", "b"]);
    for (state, &letter) in (0..).zip(&word) {
        lts.add_step(A, (state + 1) % word.len() as u32);
        if letter {
            lts.add_step(B, state);
        }
        lts.end_state();
    }
    Ok(lts)
}

fn fan_out(states: u32) -> Result<Lts> {
    check_size(states.into(), 3 * u64::from(states))?;
    let mut lts = with_labels(&["a", "b"]);
    for _ in 0..2 {
        (0..states).for_each(|target| lts.add_step(B, target));
        lts.end_state();
    }
    add_chain(&mut lts, states);
    Ok(lts)
}

fn product(a: &Lts, b: &Lts) -> Result<Lts> {
    let [states_a, states_b] = [a, b].map(|lts| lts.states() as u64);
    check_size(
        states_a * states_b,
        a.transitions() as u64 * states_b + b.transitions() as u64 * states_a,
    )?;
    let mut lts = Lts::empty(Labels::default());
    for (prefix, names) in [(b"A.", &a.label_names), (b"B.", &b.label_names)] {
        for label in 0..names.len() as u32 {
            let name = [prefix, names.name(label)].concat();
            if name.len() > LABEL_LIMIT {
                return Err(Error::input(format_args!(
                    "the label {} is too long to be renamed",
                    quote(name)
                )));
            }
            lts.label_names.add(&name);
        }
    }

    let pair = |i: u32, j: u32| i * states_b as u32 + j;
    lts.initial = pair(a.initial, b.initial);
    for i in 0..states_a as u32 {
        for j in 0..states_b as u32 {
            for (label, target) in a.steps(i as usize) {
                lts.add_step(label, pair(target, j));
            }
            for (label, target) in b.steps(j as usize) {
                lts.add_step(a.label_names.len() as u32 + label, pair(i, target));
            }
            lts.end_state();
        }
    }
    Ok(lts)
}

/// Builds a system of `states` states in random order, each a copy of a state of `base`. A copy
/// leads to random copies of its original's targets, so the system has the same classes as `base`.
fn plant(base: &Lts, states: u64, random: &mut Random) -> Result<Lts> {
    let originals = base.states() as u64;
    check_size(
        states,
        (base.transitions() as u64).saturating_mul(states) / originals,
    )?;

    // Copy c has the original `c % originals`, and gets the state number `numbers[c]`.
    let mut numbers: Vec<u32> = (0..states as u32).collect();
    shuffle(&mut numbers, random);
    let mut original_of = vec![0; numbers.len()];
    for (copy, &number) in (0..).zip(&numbers) {
        original_of[number as usize] = (copy % originals) as u32;
    }

    let mut lts = Lts::empty(base.label_names.clone());
    lts.initial = numbers[base.initial as usize];
    let mut steps = Vec::new();
    for original in original_of {
        for (label, target) in base.steps(original as usize) {
            let copies = (states - u64::from(target)).div_ceil(originals);
            // Some transitions are written twice, to catch programs that forget that a signature is
            // a set.
            for _ in 0..1 + u8::from(random.below(8) == 0) {
                let copy = u64::from(target) + originals * random.below(copies);
                steps.push((label, numbers[copy as usize]));
            }
        }
        shuffle(&mut steps, random);
        steps
            .drain(..)
            .for_each(|(label, target)| lts.add_step(label, target));
        lts.end_state();
    }
    Ok(lts)
}

fn shuffle<T>(items: &mut [T], random: &mut Random) {
    for last in (1..items.len()).rev() {
        items.swap(last, random.below(last as u64 + 1) as usize);
    }
}
