//! The reference variant. It simulates one fight after another, tick by tick, as the statement
//! describes.

use std::array;

use super::input::{Ranges, Variation};
use super::rules::{BUFF_TURNS, FULL_METER, Kind, TEAM, buffed, is_deadly};
use crate::problems::search::{Hits, Span};

pub fn search(ranges: &Ranges, span: Span, hits: &mut Hits) {
    hits.extend(span.indices().filter(|&index| wins(ranges, index)));
}

pub fn wins(ranges: &Ranges, index: u64) -> bool {
    let mut fight = Fight::new(ranges, ranges.variation(index));
    while !fight.is_over() {
        fight.tick();
    }
    fight.alive
}

pub struct Fight {
    pub team: [Fighter; TEAM],
    pub boss_meter: u32,
    pub boss_turns: u32,
    pub alive: bool,
    boss_speed: u32,
    last_turn: u32,
}

/// The counters stop at 0. That gives the same fights as the statement, where they go below 0.
#[derive(Clone, Copy)]
pub struct Fighter {
    pub kind: Kind,
    pub meter: u32,
    pub buff: u32,
    pub shield: u32,
    speed: u32,
    delay: u32,
    cooldown: u32,
}

/// What happened in a tick.
pub enum Action {
    Nothing,
    Champion { place: usize, used_skill: bool },
    Boss,
}

impl Fight {
    pub fn new(ranges: &Ranges, variation: Variation) -> Self {
        Self {
            team: array::from_fn(|place| Fighter {
                kind: ranges.team[place].kind,
                speed: variation.speeds[place],
                delay: variation.delays[place],
                meter: 0,
                buff: 0,
                shield: 0,
                cooldown: 0,
            }),
            boss_meter: 0,
            boss_turns: 0,
            alive: true,
            boss_speed: ranges.boss_speed,
            last_turn: ranges.turns,
        }
    }

    pub fn is_over(&self) -> bool {
        !self.alive || self.boss_turns == self.last_turn
    }

    #[inline]
    pub fn tick(&mut self) -> Action {
        for fighter in &mut self.team {
            fighter.meter += match fighter.buff {
                0 => fighter.speed,
                _ => buffed(fighter.speed),
            };
        }
        self.boss_meter += self.boss_speed;

        let (mut place, mut highest) = (0, 0);
        for (other, fighter) in self.team.iter().enumerate() {
            if fighter.meter > highest {
                (place, highest) = (other, fighter.meter);
            }
        }
        if highest.max(self.boss_meter) < FULL_METER {
            Action::Nothing
        } else if self.boss_meter > highest {
            self.boss_turn()
        } else {
            self.champion_turn(place)
        }
    }

    fn boss_turn(&mut self) -> Action {
        self.boss_meter = 0;
        self.boss_turns += 1;
        if is_deadly(self.boss_turns) {
            self.alive = self.team.iter().all(|fighter| fighter.shield > 0);
        }
        Action::Boss
    }

    #[inline]
    fn champion_turn(&mut self, place: usize) -> Action {
        let fighter = &mut self.team[place];
        fighter.meter = 0;
        fighter.shield = fighter.shield.saturating_sub(1);
        fighter.buff = fighter.buff.saturating_sub(1);
        let kind = fighter.kind;
        let used_skill = kind != Kind::Other && fighter.delay == 0 && fighter.cooldown == 0;
        if used_skill {
            self.use_skill(place, kind);
            self.team[place].cooldown = kind.cooldown();
        }
        let fighter = &mut self.team[place];
        fighter.cooldown = fighter.cooldown.saturating_sub(1);
        fighter.delay = fighter.delay.saturating_sub(1);
        Action::Champion { place, used_skill }
    }

    fn use_skill(&mut self, user: usize, kind: Kind) {
        for (place, fighter) in self.team.iter_mut().enumerate() {
            match kind {
                Kind::Warcaster => fighter.shield = 1,
                Kind::Apothecary => {
                    fighter.meter += kind.gift();
                    fighter.buff = BUFF_TURNS;
                }
                Kind::Kymer => {
                    if place != user {
                        fighter.meter += kind.gift();
                    }
                    fighter.cooldown = 0;
                }
                Kind::Other => {}
            }
        }
    }
}
