//! Reads the ranges file, and numbers the variations that it describes.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;

use super::rules::{Kind, TEAM};
use crate::problems::search::{JobFile, Span, Value};
use crate::support::error::Result;

const SPEEDS: RangeInclusive<u64> = 1..=1000;
const TURNS: RangeInclusive<u64> = 1..=10_000;
const DELAYS: RangeInclusive<u64> = 0..=100;
const MOST_VARIATIONS: u64 = (1 << 63) - 1;

#[rustfmt::skip]
pub const KEYS: &[&str] = &[
    "boss", "turns", "warcaster", "apothecary", "kymer", "other", "skullcrusher", "renegate",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Ranges {
    pub boss_speed: u32,
    pub turns: u32,
    pub team: [Champion; TEAM],
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Champion {
    pub kind: Kind,
    pub speeds: Bounds,
    pub delays: Bounds,
}

/// Both ends are included.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bounds {
    pub min: u32,
    pub max: u32,
}

/// One choice of speeds and delays.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Variation {
    pub speeds: [u32; TEAM],
    pub delays: [u32; TEAM],
}

impl Bounds {
    pub fn count(self) -> u64 {
        u64::from(self.max - self.min) + 1
    }
}

impl Ranges {
    pub fn read(path: &Path) -> Result<Self> {
        Self::from_file(&JobFile::read(path, KEYS)?)
    }

    pub fn from_file(file: &JobFile) -> Result<Self> {
        let boss_speed = file.number("boss", SPEEDS)? as u32;
        let turns = file.number("turns", TURNS)? as u32;
        let mut team = Vec::new();
        let mut variations = 1u64;
        for line in file
            .values()
            .filter(|line| !matches!(line.key, "boss" | "turns"))
        {
            if team.len() == TEAM {
                return Err(line.error("this line adds a sixth champion, but a team has five"));
            }
            let champion = champion(line)?;
            variations =
                variations.saturating_mul(champion.speeds.count() * champion.delays.count());
            if variations > MOST_VARIATIONS {
                return Err(line.error("these ranges make 2^63 variations or more; narrow them"));
            }
            team.push(champion);
        }
        let found = team.len();
        let team = team.try_into().map_err(|_| {
            file.error_at_end(format_args!("a team has five champions, not {found}"))
        })?;
        Ok(Self {
            boss_speed,
            turns,
            team,
        })
    }

    /// Returns the indices of all variations.
    pub fn span(&self) -> Span {
        let choices = |champion: &Champion| champion.speeds.count() * champion.delays.count();
        let len = self.team.iter().map(choices).product();
        Span { first: 0, len }
    }

    pub fn variation(&self, mut index: u64) -> Variation {
        let mut next_digit = |bounds: Bounds| {
            let digit = index % bounds.count();
            index /= bounds.count();
            bounds.min + digit as u32
        };
        let mut variation = Variation::default();
        for (place, champion) in self.team.iter().enumerate() {
            variation.speeds[place] = next_digit(champion.speeds);
            variation.delays[place] = next_digit(champion.delays);
        }
        variation
    }
}

fn champion(line: Value) -> Result<Champion> {
    let [speed_min, speed_max, delay_min, delay_max] = line.words()?;
    let skilled = [Kind::Warcaster, Kind::Apothecary, Kind::Kymer];
    let kind = skilled.into_iter().find(|kind| kind.name() == line.key);
    Ok(Champion {
        kind: kind.unwrap_or(Kind::Other),
        speeds: bounds("speed", speed_min, speed_max, SPEEDS)?,
        delays: bounds("delay", delay_min, delay_max, DELAYS)?,
    })
}

fn bounds(name: &str, low: Value, high: Value, allowed: RangeInclusive<u64>) -> Result<Bounds> {
    let min = low.number(format_args!("the lowest {name}"), allowed.clone())? as u32;
    let max = high.number(format_args!("the highest {name}"), allowed)? as u32;
    if min > max {
        return Err(low.error(format_args!(
            "the lowest {name}, {min}, is above the highest, {max}"
        )));
    }
    Ok(Bounds { min, max })
}

/// Writes the text of a ranges file.
impl fmt::Display for Ranges {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "boss {}\nturns {}", self.boss_speed, self.turns)?;
        for Champion {
            kind,
            speeds,
            delays,
        } in self.team
        {
            let (name, low, high) = (kind.name(), speeds.min, speeds.max);
            writeln!(out, "{name:10} {low} {high} {} {}", delays.min, delays.max)?;
        }
        Ok(())
    }
}

/// Writes `C1=296:0 C2=…`, with the speed and delay of each champion.
impl fmt::Display for Variation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (place, (speed, delay)) in (1..).zip(self.speeds.iter().zip(self.delays)) {
            let gap = if place == 1 { "" } else { " " };
            write!(out, "{gap}C{place}={speed}:{delay}")?;
        }
        Ok(())
    }
}
