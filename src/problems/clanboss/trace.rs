//! `--trace` prints one fight, turn by turn.

use super::input::Ranges;
use super::rules::{Kind, is_deadly};
use super::seq::{Action, Fight};
use crate::support::error::{Error, Result};
use crate::support::output::Output;

pub fn print(ranges: &Ranges, index: u64, out: &mut Output) -> Result<()> {
    let last = ranges.span().last();
    if index > last {
        let cause = format!("--trace {index}: the variations are numbered from 0 to {last}");
        return Err(Error::input(cause));
    }
    let variation = ranges.variation(index);
    out.line(format_args!("Variation {index}: {variation}"))?;
    out.line("Meters are shown after each turn; * marks a shield and + a buff.")?;
    out.line(" tick    C1      C2      C3      C4      C5     boss  turn")?;
    let mut fight = Fight::new(ranges, variation);
    let mut tick = 0u64;
    while !fight.is_over() {
        tick += 1;
        let action = fight.tick();
        if let Some(turn) = describe(&fight, action) {
            out.line(format_args!("{tick:5} {}  {turn}", meters(&fight)))?;
        }
    }
    let outcome = if fight.alive {
        "wins: it is alive after"
    } else {
        "dies on"
    };
    out.line(format_args!(
        "The team {outcome} boss turn {}.",
        fight.boss_turns
    ))?;
    out.flush()
}

fn meters(fight: &Fight) -> String {
    let champions = fight.team.map(|fighter| {
        let shield = if fighter.shield > 0 { "*" } else { "" };
        let buff = if fighter.buff > 0 { "+" } else { "" };
        format!("{:5}{:3}", fighter.meter, [shield, buff].concat())
    });
    format!("{}{:5}", champions.concat(), fight.boss_meter)
}

fn describe(fight: &Fight, action: Action) -> Option<String> {
    match action {
        Action::Nothing => None,
        Action::Champion { place, used_skill } => {
            let kind = fight.team[place].kind;
            let skill = match (used_skill, kind) {
                (true, Kind::Warcaster) => " shields the team",
                (true, Kind::Apothecary) => " fills meters and buffs the team",
                (true, Kind::Kymer) => " fills meters and ends cooldowns",
                _ => "",
            };
            Some(format!("C{} {}{skill}", place + 1, kind.name()))
        }
        Action::Boss => {
            let outcome = match (is_deadly(fight.boss_turns), fight.alive) {
                (false, _) => "harmless",
                (true, true) => "blocked by the shields",
                (true, false) => "deadly",
            };
            Some(format!("BOSS turn {}: {outcome}", fight.boss_turns))
        }
    }
}
