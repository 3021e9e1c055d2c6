//! How much of the leaderboards each person may see. Pages and the API get boards only from
//! `UserView::leaderboards`.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::cache::Cached;
use super::served_problem::ServedProblem;
use super::site::Site;
use super::standings::{Record, Standings};
use super::view::UserView;
use crate::config::LeaderboardSpec;
use crate::course::{Board, Store};
use crate::judge::Entry;
use crate::support::error::Result;

/// A visitor waits this long for a new leaderboard before they get the old one.
const PATIENCE: Duration = Duration::from_millis(40);

/// A problem's leaderboards as one person may see them.
#[derive(Default)]
pub struct Leaderboards {
    pub boards: Vec<ShownBoard>,
    pub pseudonym: Option<String>,
    pub is_hidden: bool,
    pub frozen_at: Option<Timestamp>,
    pub is_outdated: bool,
}

pub struct ShownBoard {
    pub board: Board,
    /// Oldest first.
    pub records: Vec<Record>,
    /// How many of the class's programs are left out.
    pub left_out: usize,
}

impl Site {
    /// Everything, for staff.
    pub fn standings(
        self: &Arc<Self>,
        store: &Store,
        problem: &str,
        patience: Duration,
    ) -> Result<Cached<Standings>> {
        let (site, name) = (self.clone(), problem.to_owned());
        let load = move || site.with_store(|store| Standings::load(store, &site.config, &name))?;
        self.standings
            .get(problem, store.revision()?, patience, load)
    }

    /// They ignore the store's revision, so not even their renewal tells of a later submission.
    pub fn frozen_standings(
        self: &Arc<Self>,
        problem: &str,
        at: Timestamp,
    ) -> Result<Cached<Standings>> {
        let (site, name) = (self.clone(), problem.to_owned());
        let load = move || {
            Standings::load(
                &Store::open(&site.config)?.rewound_to(at)?,
                &site.config,
                &name,
            )
        };
        self.standings
            .get(&format!("{problem} frozen"), 0, PATIENCE, load)
    }

    /// `None` before the freeze, or without one.
    pub fn frozen_at(&self, served: &ServedProblem) -> Option<Timestamp> {
        let moment = self.config.course.instant(served.leaderboard.frozen_from?);
        Some(moment).filter(|&moment| moment <= Timestamp::now())
    }
}

impl UserView<'_> {
    pub fn leaderboards(&self, served: &ServedProblem) -> Result<Leaderboards> {
        let (rule, frozen_at) = match self.you.staff {
            true => (LeaderboardSpec::default(), None),
            false => (served.leaderboard, self.site.frozen_at(served)),
        };
        if rule.is_hidden() {
            return Ok(Leaderboards {
                is_hidden: true,
                ..Leaderboards::default()
            });
        }
        let Cached {
            value, is_outdated, ..
        } = match frozen_at {
            Some(at) => self.site.frozen_standings(&served.name, at)?,
            None => self.site.standings(self.store, &served.name, PATIENCE)?,
        };
        let row = value
            .book
            .rows
            .iter()
            .find(|row| row.student.id == self.you.student.id);
        let pseudonym = row.map(|row| row.pseudonym.clone());
        let boards = (value.book.boards.iter().zip(&value.records)).map(|(board, records)| {
            shown(board.clone(), records.clone(), rule, pseudonym.as_deref())
        });
        Ok(Leaderboards {
            boards: boards.collect(),
            pseudonym,
            is_hidden: false,
            frozen_at,
            is_outdated,
        })
    }
}

fn shown(
    mut board: Board,
    mut records: Vec<Record>,
    rule: LeaderboardSpec,
    you: Option<&str>,
) -> ShownBoard {
    let entries = &mut board.report.entries;
    let all = entries.len();
    if let Some(top) = rule.top {
        keep_top_and_neighbours(entries, top, rule.neighbours(), you);
        // The best times were on the board only if its first place is.
        records.retain(|_| top > 0);
        for record in &mut records {
            record
                .holder
                .take_if(|name| entries.iter().all(|entry| entry.name != *name));
        }
    }
    ShownBoard {
        left_out: all - entries.len(),
        board,
        records,
    }
}

fn keep_top_and_neighbours(
    entries: &mut Vec<Entry>,
    top: usize,
    neighbours: usize,
    you: Option<&str>,
) {
    let mut programs = entries.iter().filter(|entry| !entry.built_in);
    let own_place = programs.position(|entry| Some(&*entry.name) == you);
    let is_shown = |place: usize| {
        place < top || own_place.is_some_and(|own| own.abs_diff(place) <= neighbours)
    };
    let mut places = 0..;
    entries.retain(|entry| entry.built_in || places.next().is_some_and(is_shown));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limited_board_keeps_the_top_the_neighbours_and_the_landmarks() {
        let kept = |top, neighbours, you| {
            let entry = |name: char| Entry {
                name: name.into(),
                built_in: name.is_uppercase(),
                ..Entry::default()
            };
            let mut entries = Vec::from_iter("aTbcdeSfg".chars().map(entry));
            keep_top_and_neighbours(&mut entries, top, neighbours, you);
            String::from_iter(entries.into_iter().map(|entry| entry.name))
        };
        assert_eq!(kept(2, 1, Some("e")), "aTbdeSf");
        assert_eq!(kept(1, 2, Some("a")), "aTbcS");
        assert_eq!(kept(0, 0, Some("g")), "TSg");
        assert_eq!(kept(1, 9, None), "aTS");
    }
}
