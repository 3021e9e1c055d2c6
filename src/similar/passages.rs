//! Finds the passages that two works share, as ranges of lines.

use std::collections::HashMap;
use std::ops::Range;

use serde::Serialize;

use super::work::{KGRAM_LENGTH, Work};

/// How many occurrences of a k-gram are tried. Without a limit, repetitive code takes quadratic time.
const MAX_CANDIDATES: usize = 16;
/// Matches with at most this many tokens between them, such as an added line, are one passage.
const MAX_GAP: usize = 30;

#[derive(Serialize)]
pub struct Passage {
    pub tokens: usize,
    pub sides: [Excerpt; 2],
}

#[derive(Serialize)]
pub struct Excerpt {
    pub file: String,
    pub first_line: usize,
    pub last_line: usize,
    #[serde(skip)]
    pub text: String,
}

/// The shared passages, longest first. `is_own` marks the first work's own tokens.
pub fn between(works: [&Work; 2], is_own: &[bool]) -> Vec<Passage> {
    let mut joined: Vec<[Range<usize>; 2]> = Vec::new();
    for spans in matches(works, is_own) {
        let follows = |last: &[Range<usize>; 2]| {
            (0..2).all(|side| {
                let (last, next, work) = (&last[side], &spans[side], works[side]);
                (last.start..=last.end + MAX_GAP).contains(&next.start)
                    && work.file_of(last.start) == work.file_of(next.start)
            })
        };
        match joined.last_mut().filter(|last| follows(last)) {
            Some(last) => {
                (0..2).for_each(|side| last[side].end = last[side].end.max(spans[side].end))
            }
            None => joined.push(spans),
        }
    }
    let passage = |spans: [Range<usize>; 2]| Passage {
        tokens: is_own[spans[0].clone()].iter().filter(|&&own| own).count(),
        sides: [0, 1].map(|side| excerpt(works[side], &spans[side])),
    };
    let mut passages = Vec::from_iter(joined.into_iter().map(passage));
    passages.sort_by_key(|passage| std::cmp::Reverse(passage.tokens));
    passages
}

/// Walks through the first work and takes the longest match at each place.
fn matches([one, other]: [&Work; 2], is_own: &[bool]) -> Vec<[Range<usize>; 2]> {
    let mut places: HashMap<u64, Vec<usize>> = HashMap::new();
    for (start, kgram) in other.kgrams_with_starts() {
        places.entry(kgram).or_default().push(start);
    }
    let (mut found, mut resume) = (Vec::new(), 0);
    for (start, kgram) in one.kgrams_with_starts() {
        let has_own = |start: usize| is_own[start..start + KGRAM_LENGTH].contains(&true);
        let Some(candidates) = places
            .get(&kgram)
            .filter(|_| start >= resume && has_own(start))
        else {
            continue;
        };
        let run_from = |there: usize| {
            let pairs = (start..).zip(one.kgrams[start..].iter().zip(&other.kgrams[there..]));
            pairs
                .take_while(|&(here, (ours, theirs))| {
                    ours.is_some() && ours == theirs && has_own(here)
                })
                .count()
        };
        let tried = candidates
            .iter()
            .take(MAX_CANDIDATES)
            .map(|&there| (run_from(there), there));
        let (run, there) = tried.rev().max_by_key(|&(run, _)| run).unwrap_or_default();
        // Trim the handed-out tokens from both ends.
        let own = &is_own[start..start + run + KGRAM_LENGTH - 1];
        let from = own.iter().position(|&own| own).unwrap_or(0);
        let to = own
            .iter()
            .rposition(|&own| own)
            .map_or(own.len(), |last| last + 1);
        found.push([start + from..start + to, there + from..there + to]);
        resume = start + own.len();
    }
    found
}

fn excerpt(work: &Work, span: &Range<usize>) -> Excerpt {
    let file = &work.files[work.file_of(span.start)];
    let [first_line, last_line] =
        [span.start, span.end - 1].map(|token| work.tokens[token].line as usize);
    let lines = file.text.lines().take(last_line).skip(first_line - 1);
    Excerpt {
        file: file.path.clone(),
        first_line,
        last_line,
        text: Vec::from_iter(lines).join("\n"),
    }
}
