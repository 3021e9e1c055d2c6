//! Parses one line of an Aldebaran (`.aut`) file. An `Err` holds the message for the user.

use crate::problems::digits::{leading_number, trailing_number};
use crate::support::text::quote;

/// The number of states and the number of transitions must both be below this.
const COUNT_LIMIT: u64 = 1 << 31;
pub const LABEL_LIMIT: usize = 64 << 10;

/// `des (initial, transitions, states)`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub initial: u32,
    pub transitions: u32,
    pub states: u32,
}

/// `(source, label, target)`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transition<'a> {
    pub source: u32,
    pub label: &'a [u8],
    pub target: u32,
}

pub fn header(line: &[u8]) -> Result<Header, String> {
    const SHAPE: &str = "the header `des (initial, transitions, states)`";
    let line = line.trim_ascii();
    let [initial, transitions, states] = match line.split_at_checked(3) {
        Some((word, rest)) if word.eq_ignore_ascii_case(b"des") => {
            fields(rest.trim_ascii(), line, SHAPE)?
        }
        _ => return Err(format!("expected {SHAPE}, found {}", quote(line))),
    };
    let transitions = count(transitions, "transitions")?;
    let states = count(states, "states")?;
    let initial = state(initial, "initial", states)?;
    Ok(Header {
        initial,
        transitions,
        states,
    })
}

/// Reads a transition in any spelling. Returns `None` for a blank line.
pub fn transition(line: &[u8], states: u32) -> Result<Option<Transition<'_>>, String> {
    let line = line.trim_ascii();
    if line.is_empty() {
        return Ok(None);
    }
    let [source, label, target] = fields(line, line, "a transition `(source, label, target)`")?;
    let source = state(source, "source", states)?;
    let target = state(target, "target", states)?;
    let label = unquoted(label);
    if label.len() > LABEL_LIMIT {
        return Err(format!(
            "the label has {} bytes; the limit is {LABEL_LIMIT}",
            label.len()
        ));
    }
    Ok(Some(Transition {
        source,
        label,
        target,
    }))
}

/// Quickly reads the spellings that tools write, eight digits at a time. Returns `None` for any
/// other line, which the caller then passes to [`transition`].
#[inline(always)]
pub fn usual_transition(line: &[u8], states: u32) -> Option<Transition<'_>> {
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let [b'(', inside @ .., b')'] = line else {
        return None;
    };

    let (source, source_len) = leading_number(inside)?;
    let (target, target_len) = trailing_number(inside)?;
    let between = inside.get(source_len..inside.len() - target_len)?;
    let label = match between {
        [b',', b' ', b'"', label @ .., b'"', b',', b' '] | [b',', b'"', label @ .., b'"', b','] => {
            label
        }
        [b',', label @ .., b',', b' '] | [b',', label @ .., b','] => unquoted(label.trim_ascii()),
        _ => return None,
    };
    (source < states && target < states && label.len() <= LABEL_LIMIT).then_some(Transition {
        source,
        label,
        target,
    })
}

/// Splits `(a, b, c)` at its first and last comma.
fn fields<'a>(tuple: &'a [u8], line: &[u8], shape: &str) -> Result<[&'a [u8]; 3], String> {
    let unexpected = || format!("expected {shape}, found {}", quote(line));
    let inside = match tuple {
        [b'(', inside @ .., b')'] => inside,
        [b'(', ..] => {
            return Err(format!(
                "{}: the line does not end in `)`; is the file cut off?",
                unexpected()
            ));
        }
        _ => return Err(unexpected()),
    };
    match (memchr::memchr(b',', inside), memchr::memrchr(b',', inside)) {
        (Some(first), Some(last)) if first < last => Ok([
            &inside[..first],
            &inside[first + 1..last],
            &inside[last + 1..],
        ]
        .map(<[u8]>::trim_ascii)),
        _ => Err(unexpected()),
    }
}

#[inline(always)]
fn unquoted(label: &[u8]) -> &[u8] {
    match label {
        [b'"', inside @ .., b'"'] => inside,
        _ => label,
    }
}

fn state(field: &[u8], role: &str, states: u32) -> Result<u32, String> {
    match number(field) {
        Some(state) if state < states.into() => Ok(state as u32),
        Some(_) => Err(format!(
            "the {role} state {} is out of range: the header declares {states} states, numbered from 0",
            quote(field)
        )),
        None if field.contains(&b'/') => Err(format!(
            "the {role} state {} is probabilistic; only plain state numbers are supported",
            quote(field)
        )),
        None => Err(format!(
            "the {role} state {} is not a whole number from 0 up",
            quote(field)
        )),
    }
}

fn count(field: &[u8], of: &str) -> Result<u32, String> {
    match number(field) {
        Some(count) if count < COUNT_LIMIT => Ok(count as u32),
        Some(_) => Err(format!(
            "the header declares {} {of}; the limit is {}",
            quote(field),
            COUNT_LIMIT - 1
        )),
        None => Err(format!(
            "the number of {of}, {}, is not a whole number from 0 up",
            quote(field)
        )),
    }
}

/// Parses a whole number. A huge number becomes `u64::MAX`, so the caller reports it as out of
/// range.
fn number(field: &[u8]) -> Option<u64> {
    let is_number = !field.is_empty() && field.iter().all(u8::is_ascii_digit);
    let append = |value: u64, digit: &u8| {
        value
            .saturating_mul(10)
            .saturating_add((digit - b'0').into())
    };
    is_number.then(|| field.iter().fold(0, append))
}
