//! How the fast variants share work between variations.
//!
//! A *bundle* is a set of variations with the same speeds and neighbouring delays. One lane of a
//! vector, or one GPU thread, fights a whole bundle:
//!
//! - A warcaster's skill moves no meter, so its delays all give the same order of turns. They
//!   become the bits of a mask, and are fought at once.
//! - Another champion's delays give the same fight until the shortest of them ends. The fight
//!   forks there.
//! - The delay of a champion without a skill never matters.
//!
//! A team that survives soon falls into a cycle. Once a fight is back in a state that it was in
//! before, it has survived every turn that can still come, and has won.
//!
//! A search counts through the bundles, each as long as the variations in it. The spans that it
//! hands out therefore have the right length, but are not indices of variations.

use std::array;
use std::cmp::Reverse;
use std::ops::Range;

use super::input::{Champion, Ranges};
use super::rules::{Kind, TEAM, is_deadly};
use crate::problems::search::Span;

/// Meters are compared as `SCALE * meter + rank`, so that one maximum also breaks ties.
pub const SCALE: u32 = TEAM as u32 + 1;
/// A skill's clock when the skill is ready. It starts lower by the delay, and runs higher during
/// the cooldown.
pub const READY: u16 = 128;
/// A branch of a fight is remembered after this many ticks, and again at each doubling, to be
/// compared with those that follow (Brent's cycle search). Most fights are over sooner.
pub const FIRST_MEMORY: u32 = 32;
/// The bits of a lane.
const MOST_DELAYS_OF_A_SKILL: u64 = 16;
/// Bounds the work of one lane, so that ranges made of delays alone still fill the machine.
const LARGEST_BUNDLE: u64 = 1 << 14;

pub struct Plan {
    pub ranges: Ranges,
    /// The team with those who have a skill first, led by the warcaster whose delays are a mask.
    /// A team without a warcaster cannot survive a deadly turn, so anyone may lead it.
    pub slots: [Slot; TEAM],
    /// How many champions besides the leader have a skill.
    pub skills: usize,
    /// The leader's delays that may win, as a mask.
    pub hopeful: u16,
    pub bundle_len: u64,
    /// The radices of a bundle's number: each champion's speeds, then its groups of delays.
    pub radices: [u64; 2 * TEAM],
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub champion: Champion,
    /// In the team's own order, which breaks ties.
    pub place: usize,
    /// How many of its delays are in one bundle.
    pub shared_delays: u32,
    /// What one more speed and one more delay add to a variation's index.
    pub speed_stride: u64,
    pub delay_stride: u64,
}

impl Plan {
    /// With `in_order`, a bundle is one variation and a span holds the indices that it names.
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

    /// The bundles of a span that starts and ends between bundles.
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
    /// Higher for who wins a tie. The boss has 0.
    pub fn rank(&self) -> u16 {
        (TEAM - self.place) as u16
    }

    /// How far above their minima this champion's speed and shortest delay are in a bundle.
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
