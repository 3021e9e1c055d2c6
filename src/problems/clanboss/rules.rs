//! The constants and basic rules of the game.

pub const TEAM: usize = 5;
/// The meter at which a fighter may act.
pub const FULL_METER: u32 = 1429;
/// The turns for which an apothecary's buff lasts.
pub const BUFF_TURNS: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Shields the team.
    Warcaster = 1,
    /// Fills every meter a little, and buffs the team's speed.
    Apothecary,
    /// Fills the others' meters a little, and ends every cooldown.
    Kymer,
    /// Has no skill.
    Other,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Warcaster => "warcaster",
            Self::Apothecary => "apothecary",
            Self::Kymer => "kymer",
            Self::Other => "other",
        }
    }

    pub fn cooldown(self) -> u32 {
        match self {
            Self::Warcaster => 4,
            Self::Apothecary => 3,
            Self::Kymer => 6,
            Self::Other => 0,
        }
    }

    /// Returns how much the skill adds to a meter.
    pub fn gift(self) -> u32 {
        match self {
            Self::Apothecary => 214,
            Self::Kymer => 285,
            Self::Warcaster | Self::Other => 0,
        }
    }
}

pub fn buffed(speed: u32) -> u32 {
    13 * speed / 10
}

/// Whether the boss's turn, counted from 1, kills a team that is not shielded.
pub fn is_deadly(turn: u32) -> bool {
    turn > 3 && !turn.is_multiple_of(3)
}
