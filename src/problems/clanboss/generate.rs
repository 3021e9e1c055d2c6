//! Generates teams that have winners at both ends of their range and all through it. A program that
//! skips any part of the range then gives a wrong answer.

use std::array;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::Path;

use clap::{Args, value_parser};

use super::input::{Bounds, Champion, Ranges};
use super::rules::{Kind, TEAM};
use super::seq::wins;
use crate::problems::Argument;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::random::Random;

/// The limits within which one champion is drawn. Winners are common within these limits.
struct Role {
    kind: Kind,
    /// The middle of the champion's speeds, as a percentage of the boss's speed.
    pace: RangeInclusive<i64>,
    shortest_delay: RangeInclusive<i64>,
    delays: u64,
}

#[rustfmt::skip]
const ROLES: [Role; TEAM] = [
    Role { kind: Kind::Warcaster, pace: 175..=225, shortest_delay: 0..=2, delays: 3 },
    Role { kind: Kind::Apothecary, pace: 110..=200, shortest_delay: 0..=2, delays: 2 },
    Role { kind: Kind::Kymer, pace: 160..=200, shortest_delay: 1..=2, delays: 2 },
    Role { kind: Kind::Other, pace: 120..=200, shortest_delay: 0..=0, delays: 1 },
    Role { kind: Kind::Other, pace: 120..=200, shortest_delay: 0..=0, delays: 1 },
];
/// The range is divided into this many equal parts, and each part must have a winner.
const PARTS: u64 = 32;
const SAMPLES_PER_PART: u64 = 1000;
/// The allowed number of winners among the samples. Winners fight longest, so their share sets the
/// amount of work.
const SAMPLED_WINNERS: RangeInclusive<usize> = 100..=1600;
const MOST_DRAWS: usize = 5_000_000;

#[derive(Args)]
pub struct GenOptions {
    /// The approximate number of variations
    #[arg(long, default_value_t = 2_400_000, value_parser = value_parser!(u64).range(500_000..=100_000_000_000))]
    variations: u64,
    /// The number of boss turns that a team must survive
    #[arg(long, default_value_t = 50, value_parser = value_parser!(u64).range(8..=500))]
    turns: u64,
}

pub fn write(options: &GenOptions, seed: u64, folder: &Path) -> Result<Vec<Argument>> {
    let (ranges, name) = (options.choose(seed)?, "ranges.txt");
    files::write(&folder.join(name), |file| write!(file, "{ranges}"))?;
    Ok(vec![Argument::Input(name.into())])
}

impl GenOptions {
    pub fn choose(&self, seed: u64) -> Result<Ranges> {
        let (mut random, speed_counts) = (Random::new(seed), self.speed_counts());
        for _ in 0..MOST_DRAWS {
            let ranges = self.draw(speed_counts, &mut random);
            let ends_win = wins(&ranges, ranges.span().last()) && wins(&ranges, 0);
            if ends_win && has_winners_throughout(&ranges, &mut random) {
                return Ok(ranges);
            }
        }
        Err(Error::input(
            "no team had winners throughout its range; try another --seed",
        ))
    }

    /// Chooses how many speeds each champion gets, so that there are about `variations` in all.
    /// Champions with a skill are served first: if they have few speeds, a team wins either never
    /// or far too often.
    fn speed_counts(&self) -> [u64; TEAM] {
        const SKILLS: usize = 3;
        const ENOUGH_FOR_A_SKILL: u64 = 40;
        let mut rest = self.variations / ROLES.iter().map(|role| role.delays).product::<u64>();
        array::from_fn(|role| {
            let mut count = root(rest, TEAM - role);
            if role < SKILLS {
                count = count.max(root(rest, SKILLS - role).min(ENOUGH_FOR_A_SKILL));
            }
            rest = (rest + count / 2) / count;
            count
        })
    }

    fn draw(&self, speed_counts: [u64; TEAM], random: &mut Random) -> Ranges {
        let boss_speed = random.within(150..=250);
        let mut team: [Champion; TEAM] = array::from_fn(|role| {
            let Role {
                kind,
                pace,
                shortest_delay,
                delays,
            } = &ROLES[role];
            let middle = (boss_speed * random.within(pace.clone()) / 100) as u64;
            let speeds = speed_counts[role];
            Champion {
                kind: *kind,
                speeds: bounds(middle - speeds / 2, speeds),
                delays: bounds(random.within(shortest_delay.clone()) as u64, *delays),
            }
        });
        for place in 1..TEAM {
            team.swap(place, random.below(place as u64 + 1) as usize);
        }
        Ranges {
            boss_speed: boss_speed as u32,
            turns: self.turns as u32,
            team,
        }
    }
}

/// Returns the root of the given degree, rounded down.
fn root(number: u64, degree: usize) -> u64 {
    (1..)
        .take_while(|root: &u64| root.pow(degree as u32) <= number)
        .count() as u64
}

fn bounds(min: u64, count: u64) -> Bounds {
    Bounds {
        min: min as u32,
        max: (min + count - 1) as u32,
    }
}

fn has_winners_throughout(ranges: &Ranges, random: &mut Random) -> bool {
    let part_len = ranges.span().len / PARTS;
    let mut total = 0;
    for part in 0..PARTS {
        let samples = (0..SAMPLES_PER_PART)
            .map(|_| part * ranges.span().len / PARTS + random.below(part_len));
        let winners = samples.filter(|&index| wins(ranges, index)).count();
        total += winners;
        if winners == 0 || total > *SAMPLED_WINNERS.end() {
            return false;
        }
    }
    SAMPLED_WINNERS.contains(&total)
}
