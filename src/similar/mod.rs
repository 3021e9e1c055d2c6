//! Finds programs that share unusually much code. docs/similar.md explains the method.
//!
//! Code becomes tokens, and every run of a few tokens a phrase. A token is a work's own unless it
//! lies in a phrase that was handed out, and shared if it lies in a phrase of the other work.

mod passages;
pub mod published;
mod tokens;
mod work;

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;
use serde::Serialize;

pub use passages::{Excerpt, Passage};
pub use work::Work;

use self::work::PHRASE;

const SCHEMA: u32 = 1;
/// In a class this small, a phrase that most have may well have been copied.
const NEVER_COMMON_UP_TO: usize = 8;
/// Sharing this many times the minimum is worth a look, however much else the programs hold.
const LARGE_FACTOR: usize = 6;

#[derive(Clone, Copy)]
pub struct Thresholds {
    pub min_tokens: usize,
    /// From 0 to 1.
    pub min_share: f64,
    pub max_pairs: usize,
}

#[derive(Serialize)]
pub struct Findings {
    schema: u32,
    pub problem: String,
    pub submissions: usize,
    /// The median of each submission's highest share with another, over those with enough code.
    pub usual_share: Option<f64>,
    /// Those over the thresholds, of which `pairs` holds the first.
    pub pairs_found: usize,
    pub pairs: Vec<Pair>,
}

#[derive(Serialize)]
pub struct Pair {
    pub names: [String; 2],
    /// Whether the second is podium's own code.
    pub published: bool,
    pub shared_tokens: usize,
    /// How much of each one's own code that is.
    pub shares: [f64; 2],
    pub passages: Vec<Passage>,
}

/// The works that hold each phrase.
type Holders = HashMap<u64, Vec<u32>>;

/// `works` are the submissions, and after them any published code.
pub fn find(
    problem: &str,
    works: &[Work],
    handed_out: &[Work],
    thresholds: Thresholds,
) -> Findings {
    let submissions = works.iter().filter(|work| !work.is_published).count();
    let mut holders = index(works);
    let given = given_phrases(works, handed_out, &holders, submissions);
    holders.retain(|phrase, holders| holders.len() > 1 && !given.contains(phrase));

    let own = Vec::from_iter(works.iter().map(|work| own_tokens(work, &given)));
    let totals = Vec::from_iter(own.iter().map(|own| own.iter().filter(|&&own| own).count()));
    let covered: Vec<Vec<u32>> = (works, &own)
        .into_par_iter()
        .map(|(work, own)| covered_by_each(work, own, &holders, works.len()))
        .collect();

    let (mut found, mut closest) = (Vec::new(), vec![0.0_f64; submissions]);
    for (a, b) in (0..submissions).flat_map(|a| (a + 1..works.len()).map(move |b| (a, b))) {
        // The smaller count, or one phrase would match a table that repeats it a hundred times.
        let shared = covered[a][b].min(covered[b][a]) as usize;
        let shares = [a, b].map(|work| shared as f64 / totals[work].max(1) as f64);
        if b < submissions {
            (closest[a], closest[b]) = (closest[a].max(shares[0]), closest[b].max(shares[1]));
        }
        let share = shares[0].max(shares[1]);
        let is_large = shared / LARGE_FACTOR >= thresholds.min_tokens;
        if shared >= thresholds.min_tokens && (share >= thresholds.min_share || is_large) {
            found.push((shared as f64 * share, a, b, shared, shares));
        }
    }
    found.sort_by(|one, other| other.0.total_cmp(&one.0));
    let substantial = closest
        .into_iter()
        .zip(&totals)
        .filter(|(_, own)| **own >= thresholds.min_tokens);
    let mut closest = Vec::from_iter(substantial.map(|(share, _)| share));
    closest.sort_by(f64::total_cmp);

    let listed = found.iter().take(thresholds.max_pairs);
    let pairs = listed.map(|&(_, a, b, shared_tokens, shares)| Pair {
        names: [a, b].map(|work| works[work].name.clone()),
        published: works[b].is_published,
        shared_tokens,
        shares,
        passages: passages::between([&works[a], &works[b]], &own[a]),
    });
    Findings {
        schema: SCHEMA,
        problem: problem.to_owned(),
        submissions,
        usual_share: closest.get(closest.len().saturating_sub(1) / 2).copied(),
        pairs_found: found.len(),
        pairs: pairs.collect(),
    }
}

/// The phrases that are nobody's own: handed out, alike by nature, or common in the class.
fn given_phrases(
    works: &[Work],
    handed_out: &[Work],
    holders: &Holders,
    submissions: usize,
) -> HashSet<u64> {
    let mut given = HashSet::from_iter(
        handed_out
            .iter()
            .flat_map(Work::numbered_phrases)
            .map(|(_, phrase)| phrase),
    );
    given.extend(works.iter().flat_map(Work::monotonous_phrases));
    // What most of a class has came from a lecture. If it is podium's code, that is still news.
    let most = NEVER_COMMON_UP_TO.max(submissions / 2);
    let is_common = |holders: &[u32]| {
        holders.len() > most && holders.iter().all(|&work| (work as usize) < submissions)
    };
    given.extend(
        holders
            .iter()
            .filter(|(_, holders)| is_common(holders))
            .map(|(phrase, _)| *phrase),
    );
    given
}

fn index(works: &[Work]) -> Holders {
    let mut holders = Holders::new();
    for (number, work) in (0..).zip(works) {
        for (_, phrase) in work.numbered_phrases() {
            let holders = holders.entry(phrase).or_default();
            if holders.last() != Some(&number) {
                holders.push(number);
            }
        }
    }
    holders
}

fn own_tokens(work: &Work, given: &HashSet<u64>) -> Vec<bool> {
    let mut own = vec![true; work.tokens.len()];
    for (start, _) in work
        .numbered_phrases()
        .filter(|(_, phrase)| given.contains(phrase))
    {
        own[start..start + PHRASE].fill(false);
    }
    own
}

/// For each work, how many of this one's own tokens lie in its phrases.
fn covered_by_each(work: &Work, is_own: &[bool], holders: &Holders, works: usize) -> Vec<u32> {
    let mut own_before = vec![0];
    for (token, &own) in is_own.iter().enumerate() {
        own_before.push(own_before[token] + u32::from(own));
    }
    let (mut covered, mut counted_up_to) = (vec![0; works], vec![0; works]);
    for (start, phrase) in work.numbered_phrases() {
        for &holder in holders.get(&phrase).into_iter().flatten() {
            let (holder, end) = (holder as usize, start + PHRASE);
            covered[holder] += own_before[end] - own_before[start.max(counted_up_to[holder])];
            counted_up_to[holder] = end;
        }
    }
    covered
}
