//! Finds programs that share unusually much code. docs/similar.md explains the method.
//!
//! A *work* is one author's code, split into tokens. A *k-gram* is a run of consecutive tokens.
//! A token is the author's *own* unless it is in an ignored k-gram, such as one from the starter.
//! An own token is *shared* if it is in a k-gram that the other work has too.

mod passages;
pub mod published;
pub mod tokens;
mod work;

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;
use serde::Serialize;

pub use passages::{Excerpt, Passage};
pub use work::Work;

use self::work::KGRAM_LENGTH;

const SCHEMA: u32 = 1;
/// A k-gram in this many works or fewer may have been copied, even if they are most of the class.
const NEVER_COMMON_UP_TO: usize = 8;
/// A pair that shares this many times `min_tokens` is listed, however small its share is.
const LARGE_FACTOR: usize = 6;
/// A submission that holds this share of a rung's own code is called a copy of it.
const COPIED_SHARE: f64 = 0.8;

#[derive(Clone, Copy)]
pub struct Thresholds {
    pub min_tokens: usize,
    /// From 0 to 1.
    pub min_share: f64,
    pub max_pairs: usize,
}

impl Thresholds {
    /// What `podium similar` uses without flags.
    pub const USUAL: Self = Self {
        min_tokens: 80,
        min_share: 0.35,
        max_pairs: 100,
    };
}

#[derive(Serialize)]
pub struct Findings {
    schema: u32,
    pub problem: String,
    pub submissions: usize,
    /// How many of them have at least `min_tokens` own tokens.
    pub with_own_code: usize,
    /// The median of those submissions' highest shares with a classmate. `None` if most of them are
    /// in a pair, because it would then describe the pairs and not the class.
    pub usual_share: Option<f64>,
    /// How many pairs are over the thresholds. `pairs` holds at most `max_pairs` of them.
    pub pairs_found: usize,
    pub pairs: Vec<Pair>,
}

#[derive(Serialize)]
pub struct Pair {
    pub names: [String; 2],
    /// Whether the second work is podium's own code.
    pub published: bool,
    /// The second work's name, if it is a rung and the first holds most of it.
    pub copy_of: Option<&'static str>,
    pub shared_tokens: usize,
    /// `shared_tokens` as a fraction of each work's own tokens.
    pub shares: [f64; 2],
    pub passages: Vec<Passage>,
}

/// For each k-gram, the indices of the works that contain it.
type KgramIndex = HashMap<u64, Vec<u32>>;

/// Finds the similar pairs. In `works`, the submissions must come before any published code.
pub fn find(
    problem: &str,
    works: &[Work],
    handed_out: &[Work],
    thresholds: Thresholds,
) -> Findings {
    let submissions = works.iter().filter(|work| !work.is_published).count();
    let usual = Overlap::of(works, handed_out, |work| work.rung.is_none());
    // A rung is full of what every student writes. Counting that as podium's own code would make
    // the class's common k-grams signs of copying, so rungs are compared apart.
    let has_rungs = works.iter().any(|work| work.rung.is_some());
    let with_rungs = has_rungs.then(|| Overlap::of(works, handed_out, |_| true));
    let overlap_with = |work: usize| {
        with_rungs
            .as_ref()
            .filter(|_| works[work].rung.is_some())
            .unwrap_or(&usual)
    };

    let (mut found, mut closest) = (Vec::new(), vec![0.0_f64; submissions]);
    for a in 0..submissions {
        let mut rungs = Vec::new();
        for (b, other) in works.iter().enumerate().skip(a + 1) {
            let (shared, shares) = overlap_with(b).between(a, b);
            if b < submissions {
                (closest[a], closest[b]) = (closest[a].max(shares[0]), closest[b].max(shares[1]));
            }
            let share = shares[0].max(shares[1]);
            let is_large = shared / LARGE_FACTOR >= thresholds.min_tokens;
            if shared >= thresholds.min_tokens && (share >= thresholds.min_share || is_large) {
                let list = if other.rung.is_some() {
                    &mut rungs
                } else {
                    &mut found
                };
                list.push((shared as f64 * share, a, b, shared, shares));
            }
        }
        // Each rung holds most of the one before it, so only the best fit is listed.
        let fit = |shares: [f64; 2]| shares[0] * shares[1];
        found.extend(
            rungs
                .into_iter()
                .max_by(|one, other| fit(one.4).total_cmp(&fit(other.4))),
        );
    }
    found.sort_by(|one, other| other.0.total_cmp(&one.0));
    let substantial = (0..submissions).filter(|&work| usual.totals[work] >= thresholds.min_tokens);
    let substantial = Vec::from_iter(substantial);
    let among_classmates = found.iter().filter(|pair| pair.2 < submissions);
    let in_pairs: HashSet<usize> = among_classmates.flat_map(|pair| [pair.1, pair.2]).collect();
    let usual_share = median(substantial.iter().map(|&work| closest[work]))
        .filter(|_| 2 * in_pairs.len() <= substantial.len());

    let listed = found.iter().take(thresholds.max_pairs);
    let pairs = listed.map(|&(_, a, b, shared_tokens, shares)| Pair {
        names: [a, b].map(|work| works[work].name.clone()),
        published: works[b].is_published,
        copy_of: works[b].rung.filter(|_| shares[1] >= COPIED_SHARE),
        shared_tokens,
        shares,
        passages: passages::between([&works[a], &works[b]], &overlap_with(b).own[a]),
    });
    Findings {
        schema: SCHEMA,
        problem: problem.to_owned(),
        submissions,
        with_own_code: substantial.len(),
        usual_share,
        pairs_found: found.len(),
        pairs: pairs.collect(),
    }
}

/// What each work has in common with each other one.
struct Overlap {
    /// For each work, whether each token is its own.
    own: Vec<Vec<bool>>,
    totals: Vec<usize>,
    covered: Vec<Vec<u32>>,
}

impl Overlap {
    /// Only the works that `counts` hold k-grams.
    fn of(works: &[Work], handed_out: &[Work], counts: fn(&Work) -> bool) -> Self {
        let submissions = works.iter().filter(|work| !work.is_published).count();
        let mut holders = index(works, counts);
        let mut ignored = ignored_kgrams(works, handed_out, &holders, submissions);
        let offered = works.iter().filter(|work| work.is_offered && !counts(work));
        ignored.extend(
            offered
                .flat_map(Work::kgrams_with_starts)
                .map(|(_, kgram)| kgram),
        );
        holders.retain(|kgram, holders| holders.len() > 1 && !ignored.contains(kgram));

        let own = Vec::from_iter(works.iter().map(|work| own_tokens(work, &ignored)));
        let totals = Vec::from_iter(own.iter().map(|own| own.iter().filter(|&&own| own).count()));
        let covered = (works, &own)
            .into_par_iter()
            .map(|(work, own)| covered_by_each(work, own, &holders, works.len()))
            .collect();
        Self {
            own,
            totals,
            covered,
        }
    }

    /// The number of shared tokens, and their share of each work's own.
    fn between(&self, a: usize, b: usize) -> (usize, [f64; 2]) {
        // The smaller count is used, so that a table which repeats one k-gram is not a long match.
        let shared = self.covered[a][b].min(self.covered[b][a]) as usize;
        (
            shared,
            [a, b].map(|work| shared as f64 / self.totals[work].max(1) as f64),
        )
    }
}

/// Of two middle values, the lower.
fn median(shares: impl Iterator<Item = f64>) -> Option<f64> {
    let mut shares = Vec::from_iter(shares);
    shares.sort_by(f64::total_cmp);
    shares.get(shares.len().saturating_sub(1) / 2).copied()
}

/// The k-grams that are no sign of copying: handed out, repetitive, or common in the class.
fn ignored_kgrams(
    works: &[Work],
    handed_out: &[Work],
    holders: &KgramIndex,
    submissions: usize,
) -> HashSet<u64> {
    let mut ignored = HashSet::from_iter(
        handed_out
            .iter()
            .flat_map(Work::kgrams_with_starts)
            .map(|(_, kgram)| kgram),
    );
    ignored.extend(works.iter().flat_map(Work::repetitive_kgrams));
    // Code that most of the class has probably came from a lecture. podium's own code is reported
    // even then.
    let most = NEVER_COMMON_UP_TO.max(submissions / 2);
    let is_common = |holders: &[u32]| {
        holders.len() > most && holders.iter().all(|&work| (work as usize) < submissions)
    };
    ignored.extend(
        holders
            .iter()
            .filter(|(_, holders)| is_common(holders))
            .map(|(kgram, _)| *kgram),
    );
    ignored
}

fn index(works: &[Work], counts: fn(&Work) -> bool) -> KgramIndex {
    let mut holders = KgramIndex::new();
    for (number, work) in (0..).zip(works).filter(|(_, work)| counts(work)) {
        for (_, kgram) in work.kgrams_with_starts() {
            let holders = holders.entry(kgram).or_default();
            if holders.last() != Some(&number) {
                holders.push(number);
            }
        }
    }
    holders
}

fn own_tokens(work: &Work, ignored: &HashSet<u64>) -> Vec<bool> {
    let mut own = vec![true; work.tokens.len()];
    for (start, _) in work
        .kgrams_with_starts()
        .filter(|(_, kgram)| ignored.contains(kgram))
    {
        own[start..start + KGRAM_LENGTH].fill(false);
    }
    own
}

/// For each other work, counts the own tokens of `work` that are in a k-gram which both contain.
fn covered_by_each(work: &Work, is_own: &[bool], holders: &KgramIndex, works: usize) -> Vec<u32> {
    let mut own_before = vec![0];
    for (token, &own) in is_own.iter().enumerate() {
        own_before.push(own_before[token] + u32::from(own));
    }
    let (mut covered, mut counted_up_to) = (vec![0; works], vec![0; works]);
    for (start, kgram) in work.kgrams_with_starts() {
        for &holder in holders.get(&kgram).into_iter().flatten() {
            let (holder, end) = (holder as usize, start + KGRAM_LENGTH);
            covered[holder] += own_before[end] - own_before[start.max(counted_up_to[holder])];
            counted_up_to[holder] = end;
        }
    }
    covered
}
