//! The fastest variant for one thread. Each 16-bit lane of a vector simulates one bundle of
//! variations (see plan.rs).
//!
//! A tick has no branch that depends on a lane. Fights with neighbouring speeds fork and end at
//! nearly the same tick, so all lanes fork together and few of them are idle.
#![expect(
    clippy::needless_range_loop,
    reason = "counted loops are unrolled, and stay in registers"
)]

use std::hint::black_box;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::plan::{FIRST_MEMORY, Plan, READY, SCALE};
use super::rules::{FULL_METER, Kind, TEAM, buffed};
use crate::problems::search::{Hits, Span};

const MOST_LANES: usize = 32;

/// Returns a chunk length that is a whole number of vectors and takes about a millisecond.
pub fn chunk_len(plan: &Plan) -> u64 {
    (1u64 << 16).next_multiple_of(plan.bundle_len * MOST_LANES as u64)
}

pub fn search(plan: &Plan, span: Span, hits: &mut Hits) {
    search_at(Level::new(), plan, span, hits);
}

pub fn search_at(level: Level, plan: &Plan, span: Span, hits: &mut Hits) {
    // With the number of skills fixed, the compiler unrolls every loop of a tick.
    match plan.skills {
        0 => dispatch!(level, simd => search_bundles::<_, 0>(simd, plan, span, hits)),
        1 => dispatch!(level, simd => search_bundles::<_, 1>(simd, plan, span, hits)),
        2 => dispatch!(level, simd => search_bundles::<_, 2>(simd, plan, span, hits)),
        3 => dispatch!(level, simd => search_bundles::<_, 3>(simd, plan, span, hits)),
        _ => dispatch!(level, simd => search_bundles::<_, 4>(simd, plan, span, hits)),
    }
}

/// The fights of one vector of bundles, just before someone acts. Arrays are in slot order.
#[derive(Clone, Copy)]
struct Fights<S: Simd> {
    meters: [S::u16s; TEAM],
    /// These have a champion's `buff_bit` set if it has the speed buff now, and if it will still
    /// have it after its next turn.
    buffed: S::u16s,
    still_buffed: S::u16s,
    clocks: [S::u16s; TEAM],
    boss_meter: S::u16s,
    /// The number of the boss's next turn, counted from 1.
    boss_turn: S::u16s,
    /// This counts 5, 4, 3, 2, 1, 3, 2, 1, … over the boss's turns. A turn is deadly at 2 and at 1.
    calm: S::u16s,
    // The remaining fields have one bit for each delay of the leader. `started` marks the delays
    // that have ended, and `cooling` those that used the skill on each of the leader's last three
    // turns.
    started: S::u16s,
    cooling: [S::u16s; 3],
    shielded: S::u16s,
    alive: S::u16s,
    won: S::u16s,
}

/// The delays that one branch of the fights covers, counted from the shortest delay of the bundle.
type Delays = [Range<u32>; TEAM];

/// The values that stay the same in every tick.
struct Team<S: Simd> {
    kinds: [S::u16s; TEAM],
    /// The clocks at which the cooldowns end.
    cooled: [S::u16s; TEAM],
    ranks: [S::u16s; TEAM],
    speeds: [S::u16s; TEAM],
    /// What the buff adds to each speed.
    bonuses: [S::u16s; TEAM],
    boss_speed: S::u16s,
    turns: S::u16s,
}

#[inline(always)]
fn search_bundles<S: Simd, const SKILLS: usize>(simd: S, plan: &Plan, span: Span, hits: &mut Hits) {
    let bundles = plan.bundles(span);
    let mut digits = plan.digits(bundles.start);
    let mut branches: Vec<(Fights<S>, Delays)> = Vec::with_capacity(TEAM);
    for first in bundles.clone().step_by(S::u16s::LEN) {
        let lanes = (bundles.end - first).min(S::u16s::LEN as u64) as usize;
        let (team, mut fights) = start_fights(simd, plan, &mut digits, lanes);
        let mut delays = plan.slots.map(|slot| 0..slot.shared_delays);
        loop {
            // `black_box` keeps `fights` in memory, so the compiler keeps the running copy in
            // registers.
            let mut running = fights;
            let fork = running.fight::<SKILLS>(simd, &team, &delays);
            fights = running;
            black_box(&mut fights);
            if let Some(slot) = fork {
                // Continue with the shortest delay. The longer delays resume from this state later.
                let (mut later, mut longer) = (fights, delays.clone());
                for i in 1..SKILLS + 1 {
                    later.clocks[i] -= u16::from(i == slot);
                }
                longer[slot].start += 1;
                delays[slot].end = longer[slot].start;
                branches.push((later, longer));
                continue;
            }
            if fights.won.simd_ne(0).any_true() {
                let won = fights.won;
                report(plan, first, won.as_slice(), &delays, hits);
            }
            let Some(branch) = branches.pop() else { break };
            (fights, delays) = branch;
        }
    }
}

/// Sets up `lanes` bundles, starting with the one that `digits` names, and advances `digits`.
#[inline(always)]
fn start_fights<S: Simd>(
    simd: S,
    plan: &Plan,
    digits: &mut [u32; 2 * TEAM],
    lanes: usize,
) -> (Team<S>, Fights<S>) {
    let zero = S::u16s::splat(simd, 0);
    let [mut speeds, mut bonuses, mut clocks] = [[zero; TEAM]; 3];
    let mut alive = zero;
    for lane in 0..lanes {
        for (i, slot) in plan.slots.iter().enumerate() {
            let (faster, later) = slot.offsets(digits);
            let speed = slot.champion.speeds.min + faster;
            speeds[i][lane] = scaled(speed);
            bonuses[i][lane] = scaled(buffed(speed) - speed);
            clocks[i][lane] = READY - (slot.champion.delays.min + later) as u16;
        }
        alive[lane] = plan.hopeful;
        plan.advance(digits);
    }
    let [mut kinds, mut cooled, mut ranks] = [[zero; TEAM]; 3];
    for (i, slot) in plan.slots.iter().enumerate() {
        kinds[i] += slot.champion.kind as u16;
        cooled[i] += READY + slot.champion.kind.cooldown() as u16;
        ranks[i] += slot.rank();
    }
    let team = Team {
        kinds,
        cooled,
        ranks,
        speeds,
        bonuses,
        boss_speed: zero + scaled(plan.ranges.boss_speed),
        turns: zero + plan.ranges.turns as u16,
    };
    let fights = Fights {
        meters: ranks,
        buffed: zero,
        still_buffed: zero,
        clocks,
        boss_meter: zero,
        boss_turn: zero + 1,
        calm: zero + 5,
        started: zero,
        cooling: [zero; 3],
        shielded: zero,
        alive,
        won: zero,
    };
    (team, fights)
}

/// Scaled meters fit in 16 bits. A tick adds at most 1300 + 285 to a meter and empties the highest,
/// so the k-th lowest is at most 1428 + 1300 + 1585 (k - 1): 10,653 for the sixth.
fn scaled(meter: u32) -> u16 {
    (SCALE * meter) as u16
}

/// Every such bit is greater than the largest bonus, 1800. So `min(buffed & bit, bonus)` is the
/// bonus if the champion has the buff, and 0 otherwise.
fn buff_bit(slot: usize) -> u16 {
    1 << (11 + slot)
}

impl<S: Simd> Fights<S> {
    /// Runs until every fight is over, and returns `None`. If a fight must fork first, because a
    /// skill is ready for only some of its delays, returns the slot of that skill.
    #[inline(always)]
    fn fight<const SKILLS: usize>(
        &mut self,
        simd: S,
        team: &Team<S>,
        delays: &Delays,
    ) -> Option<usize> {
        let never = S::mask16s::splat(simd, false);
        let zero = S::u16s::splat(simd, 0);
        let mut undecided = [zero; TEAM];
        for i in 1..SKILLS + 1 {
            undecided[i] = if delays[i].len() > 1 { !zero } else { zero };
        }
        let (mut ticks, mut memory) = (0_u32, None);
        while self.alive.simd_ne(0).any_true() {
            let mut highest = self.boss_meter.max(scaled(FULL_METER));
            for i in 0..TEAM {
                highest = highest.max(self.meters[i]);
            }
            let (mut uses_skill, mut forks) = ([never; TEAM], zero);
            for i in 1..SKILLS + 1 {
                uses_skill[i] = self.meters[i].simd_eq(highest) & self.clocks[i].simd_eq(READY);
                forks |= uses_skill[i].select(undecided[i], zero);
            }
            let forks = (forks & self.alive).simd_ne(0);
            if forks.any_true() {
                for i in 1..SKILLS + 1 {
                    if (forks & uses_skill[i]).any_true() {
                        return Some(i);
                    }
                }
            }
            self.tick::<SKILLS>(simd, team, highest, uses_skill);
            ticks += 1;
            if ticks >= FIRST_MEMORY {
                if let Some(earlier) = &memory {
                    self.win_if_back_at(simd, earlier);
                }
                if ticks.is_power_of_two() {
                    memory = Some(*self);
                }
            }
        }
        None
    }

    /// Counts a fight as won if it is back in the state `earlier`. The leader's clock is not
    /// compared, because a delay that ends later can only add shields.
    #[inline(always)]
    fn win_if_back_at(&mut self, simd: S, earlier: &Self) {
        let mut changes = (self.started ^ earlier.started) | (self.shielded ^ earlier.shielded);
        for i in 0..self.cooling.len() {
            changes |= self.cooling[i] ^ earlier.cooling[i];
        }
        changes &= self.alive;
        changes |= (self.boss_meter ^ earlier.boss_meter) | (self.calm ^ earlier.calm);
        changes |= (self.buffed ^ earlier.buffed) | (self.still_buffed ^ earlier.still_buffed);
        for i in 0..TEAM {
            changes |= self.meters[i] ^ earlier.meters[i];
            if i > 0 {
                changes |= self.clocks[i] ^ earlier.clocks[i];
            }
        }
        let winners = changes
            .simd_eq(0)
            .select(self.alive, S::u16s::splat(simd, 0));
        self.won |= winners;
        self.alive ^= winners;
    }

    /// Whoever has the `highest` meter acts, and then the meters grow.
    #[inline(always)]
    fn tick<const SKILLS: usize>(
        &mut self,
        simd: S,
        team: &Team<S>,
        highest: S::u16s,
        uses_skill: [S::mask16s; TEAM],
    ) {
        let zero = S::u16s::splat(simd, 0);
        let mut skill = zero + Kind::Other as u16;
        for i in 1..SKILLS + 1 {
            skill = uses_skill[i].select(team.kinds[i], skill);
        }
        let buffs = skill.simd_eq(Kind::Apothecary as u16);
        let resets = skill.simd_eq(Kind::Kymer as u16);
        let kymers_gift = resets.select(zero + scaled(Kind::Kymer.gift()), zero);
        let gift = buffs.select(zero + scaled(Kind::Apothecary.gift()), kymers_gift);

        // A champion loses its shield on its turn, and the team needs all five shields.
        let boss_acts = self.boss_meter.simd_eq(highest);
        let keeps_shields = boss_acts | highest.simd_eq(scaled(FULL_METER));
        self.shielded = keeps_shields.select(self.shielded, zero);
        self.shielded |= skill.simd_eq(Kind::Warcaster as u16).select(!zero, zero);
        self.boss_turn(boss_acts, team.turns, zero);
        self.boss_meter += team.boss_speed;
        self.leader_turn(self.meters[0].simd_eq(highest), zero);
        for i in 0..self.cooling.len() {
            self.cooling[i] = resets.select(zero, self.cooling[i]);
        }

        // A buff lasts for two turns, and each turn uses up one.
        let mut actor = zero;
        for i in 0..TEAM {
            actor |= self.meters[i]
                .simd_eq(highest)
                .select(zero + buff_bit(i), zero);
        }
        let everyone = buffs.select(!zero, zero);
        self.buffed = self.buffed & (self.still_buffed | !actor) | everyone;
        self.still_buffed = self.still_buffed & !actor | everyone;

        let latest_clock = resets.select(zero + READY, !zero);
        for i in 0..TEAM {
            let acts = self.meters[i].simd_eq(highest);
            let mut emptied = team.ranks[i];
            if 1 <= i && i <= SKILLS {
                emptied -= kymers_gift;
                let clock = self.clocks[i].min(latest_clock) + acts.select(zero + 1, zero);
                self.clocks[i] = clock.simd_eq(team.cooled[i]).select(zero + READY, clock);
            }
            let pace = team.speeds[i] + (self.buffed & buff_bit(i)).min(team.bonuses[i]);
            self.meters[i] = acts.select(emptied, self.meters[i]) + gift + pace;
        }
    }

    /// Plays the leader's turn. Once the bundle's shortest delay has ended, each turn ends one more
    /// delay.
    #[inline(always)]
    fn leader_turn(&mut self, acts: S::mask16s, zero: S::u16s) {
        let starts = acts & self.clocks[0].simd_eq(READY);
        self.started = starts.select(self.started << 1 | 1, self.started);
        self.clocks[0] = acts.select(self.clocks[0] + 1, self.clocks[0]).min(READY);
        let [last, second, third] = self.cooling;
        let shields = self.started & !(last | second | third);
        self.cooling = [
            acts.select(shields, last),
            acts.select(last, second),
            acts.select(second, third),
        ];
        self.shielded |= acts.select(shields, zero);
    }

    #[inline(always)]
    fn boss_turn(&mut self, acts: S::mask16s, turns: S::u16s, zero: S::u16s) {
        self.boss_meter = acts.select(zero, self.boss_meter);
        let deadly = acts & self.calm.simd_le(2);
        self.alive = deadly.select(self.alive & self.shielded, self.alive);
        let next = self.calm.simd_eq(1).select(zero + 3, self.calm - 1);
        self.calm = acts.select(next, self.calm);
        let winners = (acts & self.boss_turn.simd_eq(turns)).select(self.alive, zero);
        self.boss_turn = acts.select(self.boss_turn + 1, self.boss_turn);
        self.won |= winners;
        self.alive ^= winners;
    }
}

/// Reports every winning variation that a branch covers. The first lane holds the bundle `first`.
#[cold]
fn report(plan: &Plan, first: u64, won: &[u16], delays: &Delays, hits: &mut Hits) {
    let strides = plan.slots.map(|slot| slot.delay_stride);
    for (bundle, &won) in (first..).zip(won).filter(|(_, won)| **won != 0) {
        let digits = plan.digits(bundle);
        let shortest: u64 = (plan.slots.iter())
            .map(|slot| {
                let (faster, later) = slot.offsets(&digits);
                u64::from(faster) * slot.speed_stride + u64::from(later) * slot.delay_stride
            })
            .sum();
        for delay in delays[0].clone().filter(|delay| won >> delay & 1 == 1) {
            let index = shortest + u64::from(delay) * strides[0];
            report_each(index, &delays[1..], &strides[1..], hits);
        }
    }
}

fn report_each(index: u64, delays: &[Range<u32>], strides: &[u64], hits: &mut Hits) {
    let Some((range, rest)) = delays.split_first() else {
        return hits.push(index);
    };
    for delay in range.clone() {
        report_each(
            index + u64::from(delay) * strides[0],
            rest,
            &strides[1..],
            hits,
        );
    }
}
