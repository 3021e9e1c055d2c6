//! Plans how the fast variants share work between variations.
//!
//! A *bundle* is a set of variations with the same speeds and neighbouring delays. One lane of a
//! vector, or one GPU thread, simulates a whole bundle:
//!
//! - A warcaster's skill changes no meter, so all its delays give the same order of turns. Each
//!   delay becomes one bit of a mask, and they are simulated together. This warcaster is the
//!   *leader*.
//! - The delays of another champion give the same fight until the shortest of them ends. There the
//!   fight *forks* into two branches.
//! - The delay of a champion without a skill never matters.
//!
//! A team that survives soon falls into a cycle. If a fight returns to an earlier state, it can
//! only repeat turns that the team has survived, so it counts as won.
//!
//! A search goes through the bundles in order, and each bundle counts for as many indices as it has
//! variations. So a span has the right length, but its indices are not those of variations.

use std::array;
use std::cmp::Reverse;
use std::ops::Range;

use super::input::{Champion, Ranges};
use super::rules::{Kind, TEAM, is_deadly};
use crate::problems::search::Span;

/// Meters are compared as `SCALE * meter + rank`, so that one maximum also breaks ties.
pub const SCALE: u32 = TEAM as u32 + 1;
/// Each skill has a clock, which has this value when the skill is ready. The clock starts at
/// `READY - delay`, and is above `READY` during the cooldown.
pub const READY: u16 = 128;
/// To detect cycles (Brent's method), a branch saves its state after this many ticks, and again
/// whenever the tick count doubles. Later states are compared with the saved one. Most fights end
/// sooner.
pub const FIRST_MEMORY: u32 = 32;
/// A lane has 16 bits, so a mask holds at most 16 delays.
const MOST_DELAYS_OF_A_SKILL: u64 = 16;
/// This limits the work of one lane, so that ranges with many delays and few speeds still use every
/// core.
const LARGEST_BUNDLE: u64 = 1 << 14;

pub struct Plan {
    pub ranges: Ranges,
    /// The champions, sorted so that those with a skill come first. Slot 0 is the leader: the
    /// warcaster whose delays form a mask. A team without a warcaster cannot survive a deadly turn,
    /// so any champion may be its leader.
    pub slots: [Slot; TEAM],
    /// How many champions besides the leader have a skill.
    pub skills: usize,
    /// A mask of the leader's delays that can win.
    pub hopeful: u16,
    pub bundle_len: u64,
    /// A bundle's number is written in mixed radix. Each champion has two digits: one for its
    /// speed, and one for its group of delays.
    pub radices: [u64; 2 * TEAM],
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub champion: Champion,
    /// The champion's position in the ranges file, which breaks ties.
    pub place: usize,
    /// The number of this champion's delays that one bundle covers.
    pub shared_delays: u32,
    /// A variation's index grows by these amounts when the speed, or the delay, grows by one.
    pub speed_stride: u64,
    pub delay_stride: u64,
}

impl Plan {
    /// With `in_order`, every bundle is a single variation, so a span holds the indices of
    /// variations.
    pub fn new(ranges: &Ranges, in_order: bool) -> Self {
        let mut stride = 1;
        let mut slots: [Slot; TEAM] = array::from_fn(|place| {
            let champion = ranges.team[place];
            let speed_stride = stride;
            let delay_stride = speed_stride * champion.speeds.count();
            stride = delay_stride * champion.delays.count();
            Slot {
                champion,
                place,
                shared_delays: 1,
                speed_stride,
                delay_stride,
            }
        });
        slots.sort_by_key(|slot| (slot.champion.kind, Reverse(slot.champion.delays.count())));

        let largest = if in_order { 1 } else { LARGEST_BUNDLE };
        let mut bundle_len = 1;
        let mut radices = [1; 2 * TEAM];
        for (position, slot) in slots.iter_mut().enumerate() {
            let Champion {
                kind,
                speeds,
                delays,
            } = slot.champion;
            let mut room = largest / bundle_len;
            if position == 0 || kind != Kind::Other {
                room = room.min(MOST_DELAYS_OF_A_SKILL);
            }
            let shared = largest_divisor(delays.count(), room);
            slot.shared_delays = shared as u32;
            bundle_len *= shared;
            radices[2 * slot.place] = speeds.count();
            radices[2 * slot.place + 1] = delays.count() / shared;
        }

        let has_skill = |slot: &&Slot| slot.champion.kind != Kind::Other;
        let skills = slots[1..].iter().filter(has_skill).count();
        let leader = &slots[0];
        let can_win = leader.champion.kind == Kind::Warcaster || !(1..=ranges.turns).any(is_deadly);
        let hopeful = if can_win {
            u16::MAX >> (u16::BITS - leader.shared_delays)
        } else {
            0
        };
        Self {
            ranges: ranges.clone(),
            slots,
            skills,
            hopeful,
            bundle_len,
            radices,
        }
    }

    /// Returns the bundles in a span. The span must hold only whole bundles.
    pub fn bundles(&self, span: Span) -> Range<u64> {
        span.first / self.bundle_len..(span.first + span.len) / self.bundle_len
    }

    /// The digits of a bundle's number.
    pub fn digits(&self, mut bundle: u64) -> [u32; 2 * TEAM] {
        self.radices.map(|radix| {
            let digit = bundle % radix;
            bundle /= radix;
            digit as u32
        })
    }

    /// Turns a bundle's digits into those of the next.
    #[inline(always)]
    pub fn advance(&self, digits: &mut [u32; 2 * TEAM]) {
        for (digit, &radix) in digits.iter_mut().zip(&self.radices) {
            *digit += 1;
            if u64::from(*digit) < radix {
                return;
            }
            *digit = 0;
        }
    }
}

impl Slot {
    /// The higher rank wins a tie between meters. The boss has rank 0.
    pub fn rank(&self) -> u16 {
        (TEAM - self.place) as u16
    }

    /// Returns how far this champion's speed and shortest delay in a bundle are above their
    /// minimums.
    #[inline(always)]
    pub fn offsets(&self, digits: &[u32; 2 * TEAM]) -> (u32, u32) {
        (
            digits[2 * self.place],
            digits[2 * self.place + 1] * self.shared_delays,
        )
    }
}

fn largest_divisor(number: u64, limit: u64) -> u64 {
    let mut candidates = (1..=limit.min(number)).rev();
    candidates
        .find(|&divisor| number.is_multiple_of(divisor))
        .unwrap_or(1)
}
