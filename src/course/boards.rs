//! A class's leaderboards.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::class::{Class, Group};
use super::scorer::Scorer;
use super::store::brief;
use super::{Detail, Submission, SuiteResult};
use crate::judge::{Entry, Fingerprint, Report, rank};
use crate::support::error::Result;

/// One part or toolchain on one set of cases on one kind of hardware. It is safe to publish.
#[derive(Debug, Clone, Serialize)]
pub struct Board {
    pub toolchain: String,
    pub part: Option<String>,
    /// Its results are from older settings.
    pub stale: bool,
    /// A sentence for a board that is stale, or that holds only a part of its toolchain's programs.
    pub note: Option<String>,
    /// The accepted programs under their pseudonyms, fastest first, and among them the built-in
    /// variants, which have no rank. Entries are `Detail::Brief`.
    pub report: Report,
    /// That of the board's first result.
    #[serde(skip)]
    pub fingerprint: Fingerprint,
}

impl Board {
    pub fn name(&self) -> &str {
        self.part.as_ref().unwrap_or(&self.toolchain)
    }
}

/// By submission and part.
pub type Ranks = HashMap<(i64, Option<String>), usize>;

/// The results on one board, each with its submission's number.
struct Field {
    first: SuiteResult,
    entries: Vec<(i64, Entry)>,
}

/// The board's name, whether it is stale, the cases' fingerprint and the hardware.
type BoardKey = (String, bool, String, String);

/// The boards, and the rank of each submission in its class.
pub fn boards(scorer: &Scorer, class: &Class) -> Result<(Vec<Board>, Ranks)> {
    let mut fields: BTreeMap<BoardKey, Field> = BTreeMap::new();
    let Scorer {
        config,
        problem,
        view,
        ..
    } = scorer;
    let parts = Vec::from_iter(
        config
            .parts(problem, None)
            .into_iter()
            .filter_map(|part| part.name),
    );
    for group in &class.groups {
        let mut lines = group.by_toolchain(config);
        lines.retain(|toolchain, _| {
            parts.is_empty() && view.toolchain.is_none_or(|wanted| wanted == *toolchain)
        });
        lines.extend(
            parts
                .iter()
                .map(|part| (part.as_str(), group.candidates(config, view.toolchain))),
        );
        for (board, candidates) in lines {
            let part = Some(board).filter(|_| !parts.is_empty());
            let Some((submission, result)) = standing(scorer, group, &candidates, part)? else {
                continue;
            };
            let is_stale = scorer
                .freshness
                .of_result(scorer.config, submission, &result)
                .is_some();
            let (cases, hardware) = (
                result.fingerprint.cases.clone(),
                result.landmarks.machine.hardware_id(),
            );
            let (name, flags) = (group.pseudonym.clone(), Default::default());
            let entry = Entry {
                name,
                flags,
                ..result.entry.clone()
            };
            let field = fields.entry((board.to_owned(), is_stale, cases, hardware));
            let field = field.or_insert_with(|| Field {
                first: result,
                entries: Vec::new(),
            });
            field.entries.push((submission.id, entry));
        }
    }
    let (mut boards, mut ranks) = (Vec::new(), HashMap::new());
    for ((name, stale, ..), field) in &fields {
        let Entry {
            toolchain, part, ..
        } = &field.first.entry;
        let related = Vec::from_iter(fields.keys().filter(|(other, ..)| other == name));
        let is_split = related.len() > 1;
        // The best of those who happen to have been judged again is not the best of the class.
        let is_provisional = |field: &Field| field.first.draw.as_deref() == Some("");
        let is_left_behind =
            is_provisional(field) && related.iter().any(|key| !is_provisional(&fields[*key]));
        let is_half_judged =
            is_left_behind || (is_split && related.iter().any(|(_, stale, ..)| *stale));
        let report = field.ranked(!(is_left_behind || *stale && is_split));
        for (id, entry) in field.entries.iter().filter(|_| !is_half_judged) {
            let placed = report
                .entries
                .iter()
                .find(|placed| !placed.built_in && placed.name == entry.name);
            ranks.extend(placed.and_then(|placed| Some(((*id, part.clone()), placed.rank?))));
        }
        let note = match (stale, is_split) {
            (true, _) => Some(
                "Stale: the course's settings have changed since these programs were judged."
                    .to_owned(),
            ),
            (false, true) => Some(format!(
                "This board holds the programs that ran on {} and on this hardware. The other {name} programs are on another board.",
                field.first.describe_cases()
            )),
            (false, false) => None,
        };
        boards.push(Board {
            toolchain: toolchain
                .as_ref()
                .filter(|_| part.is_some())
                .unwrap_or(name)
                .clone(),
            part: part.clone(),
            stale: *stale,
            note,
            report,
            fingerprint: field.first.fingerprint.clone(),
        });
    }
    Ok((boards, ranks))
}

impl Field {
    /// Students are ranked among themselves, and then sorted in among the landmarks.
    fn ranked(&self, has_ranks: bool) -> Report {
        let mut report = Report::clone(&self.first.landmarks);
        let own = || self.entries.iter().map(|(_, entry)| entry.clone());
        let mut students = Vec::from_iter(own());
        rank(&mut students, report.clock);
        let places: HashMap<String, Option<usize>> = students
            .into_iter()
            .map(|entry| (entry.name, entry.rank))
            .collect();
        let landmarks = report
            .entries
            .iter()
            .filter(|entry| entry.is_accepted())
            .map(brief);
        report.entries = landmarks.chain(own()).collect();
        rank(&mut report.entries, report.clock);
        for entry in &mut report.entries {
            entry.rank = places
                .get(&entry.name)
                .copied()
                .flatten()
                .filter(|_| has_ranks);
        }
        report
    }
}

/// The group's result on a leaderboard. A submission that still waits displaces nothing.
fn standing<'a>(
    scorer: &Scorer,
    group: &Group,
    candidates: &[&'a Submission],
    part: Option<&str>,
) -> Result<Option<(&'a Submission, SuiteResult)>> {
    let mut best: Option<(&Submission, SuiteResult)> = None;
    for submission in candidates {
        let ranked = scorer
            .score(group, submission, Detail::Brief)?
            .results
            .into_iter()
            .find(|result| result.entry.part.as_deref() == part);
        let Some(result) = ranked.filter(|result| result.entry.verdict.is_judged()) else {
            continue;
        };
        let is_faster = |(_, rival): &(_, SuiteResult)| result.entry.speedup > rival.entry.speedup;
        if best.as_ref().is_none_or(is_faster) && !group.deadline.lateness(submission).is_too_late {
            best = Some((submission, result));
        }
        if !scorer.counts_best() {
            break;
        }
    }
    Ok(best.filter(|(_, result)| result.entry.time_s.is_some()))
}
