//! From samples to medians, speedups and ranks.

use super::baseline::agrees;
use super::explain;
use super::results::{CaseResult, Entry, Sample, Verdict};
use super::statistics::{SHORTEST, geometric_mean, interval, median};
use crate::config::{CaseKind, Clock, REFERENCE};

const TUNED: &str = "tuned";
/// Times that are this close always tie, because code alignment alone can move a time this much.
pub const TIE_MARGIN: f64 = 1.02;
/// The uncertainty assumed for a time that was measured once.
const SINGLE_RUN: f64 = 1.05;

pub fn times_on(samples: &[Sample], clock: Clock) -> impl Iterator<Item = f64> {
    samples.iter().filter_map(move |sample| match clock {
        Clock::Judged => Some(sample.judged_s),
        Clock::Reported => sample.reported_s,
    })
}

pub fn summarise(result: &mut CaseResult, clock: Clock) {
    result.judged_s = median(times_on(&result.samples, Clock::Judged));
    result.reported_s = median(times_on(&result.samples, Clock::Reported));
    result.usage = explain::summarise(&result.samples);
    result.interval_s = interval(times_on(&result.samples, clock));
}

/// Fills in times, speedups and ranks from the cases' medians, and sorts the best first.
pub fn rank(entries: &mut [Entry], clock: Clock) {
    fill_in_times(entries, clock);
    fill_in_speedups(entries, clock);
    sort_and_place(entries);
}

/// The time over the ranked cases, if none of them failed. Unlike `Entry::time_s`, a program that
/// fails a check has one too.
pub fn ranked_time(entry: &Entry, clock: Clock) -> Option<f64> {
    let ranked = entry
        .cases
        .iter()
        .filter(|result| result.kind == CaseKind::Ranked);
    let time = |result: &CaseResult| {
        result
            .time_on(clock)
            .filter(|_| result.verdict == Verdict::Accepted)
    };
    geometric_mean(ranked.map(time).collect::<Option<Vec<f64>>>()?)
}

/// How many times as long `variant` took beside `entry` as its own entry says, if that is another
/// time than was measured then.
pub fn drift(entry: &Entry, variant: &Entry) -> Option<f64> {
    let (earlier_s, now_s) = (variant.time_s?, *entry.baselines_s.get(&variant.name)?);
    (!agrees(earlier_s, now_s)).then(|| now_s / earlier_s.max(SHORTEST))
}

fn fill_in_times(entries: &mut [Entry], clock: Clock) {
    for entry in entries.iter_mut() {
        let over_ranked = |of: &dyn Fn(&CaseResult) -> Option<f64>| {
            let ranked = entry
                .cases
                .iter()
                .filter(|result| result.kind == CaseKind::Ranked && entry.is_accepted());
            geometric_mean(ranked.map(of).collect::<Option<Vec<f64>>>()?)
        };
        let end = |side: usize| over_ranked(&|result| result.interval_s.map(|ends| ends[side]));
        (entry.time_s, entry.interval_s) = (
            over_ranked(&|result| result.time_on(clock)),
            end(0).zip(end(1)).map(Into::into),
        );
    }
}

fn fill_in_speedups(entries: &mut [Entry], clock: Clock) {
    let named = |name: &str| {
        entries
            .iter()
            .find(|entry| entry.built_in && entry.name == name && entry.is_accepted())
            .cloned()
    };
    let (reference, tuned) = (named(REFERENCE), named(TUNED));
    let ratio =
        |slow: Option<f64>, fast: Option<f64>| Some(slow?.max(SHORTEST) / fast?.max(SHORTEST));
    for entry in entries.iter_mut().filter(|entry| entry.is_accepted()) {
        let drift_of = |variant: &Option<Entry>| drift(entry, variant.as_ref()?);
        let reference_drift = drift_of(&reference).unwrap_or(1.0);
        // Both run on one core, so the reference's drift is a check of `tuned` too.
        let tuned_drift = match entry.baselines_s.contains_key(TUNED) {
            true => drift_of(&tuned).unwrap_or(1.0),
            false => reference_drift,
        };
        let over = |variant: &Option<Entry>, drift: f64| {
            ratio(
                variant.as_ref()?.time_s.map(|time| time * drift),
                entry.time_s,
            )
        };
        (entry.speedup, entry.speedup_over_tuned) =
            (over(&reference, reference_drift), over(&tuned, tuned_drift));
        for result in entry
            .cases
            .iter_mut()
            .filter(|result| result.kind != CaseKind::Check)
        {
            let slow = reference
                .as_ref()
                .and_then(|reference| reference.case(&result.case)?.time_on(clock));
            result.speedup = ratio(
                slow.map(|time| time * reference_drift),
                result.time_on(clock),
            );
        }
    }
}

fn sort_and_place(entries: &mut [Entry]) {
    let order = |entry: &Entry| {
        (
            !entry.is_accepted(),
            !entry.verdict.is_judged(),
            entry.time_s.unwrap_or(f64::INFINITY),
        )
    };
    entries.sort_by(|a, b| {
        order(a)
            .partial_cmp(&order(b))
            .unwrap_or(std::cmp::Ordering::Equal)
    });
    let intervals = Vec::from_iter(entries.iter().map_while(|entry| {
        let time = entry.time_s?;
        Some(
            entry
                .interval_s
                .unwrap_or([time / SINGLE_RUN, time * SINGLE_RUN]),
        )
    }));
    for (entry, rank) in entries.iter_mut().zip(places(&intervals)) {
        entry.rank = Some(rank);
    }
}

/// The rank of each of `intervals`, which are in the order of their times.
fn places(intervals: &[[f64; 2]]) -> Vec<usize> {
    // A new rank must not start between an entry and a later one whose interval lies inside its own.
    let (count, mut may_start, mut reach) = (intervals.len(), vec![true], 0);
    for (index, [low, high]) in intervals.iter().enumerate() {
        let is_inside =
            |&other: &usize| *low <= intervals[other][0] && intervals[other][1] <= *high;
        reach = (reach.max(index)..count).rfind(is_inside).unwrap_or(reach);
        may_start.push(reach <= index);
    }
    let mut ranks = Vec::new();
    while let Some([_, slowest]) = intervals.get(ranks.len()) {
        let first = ranks.len();
        // An entry is compared with the first of its group, or a chain of close times would tie
        // everyone.
        let is_slower = |&other: &usize| intervals[other][0] > slowest * TIE_MARGIN;
        let slower = (first + 1..count).find(is_slower).unwrap_or(count);
        // Ending the tie sooner is preferred, so that one noisy entry does not lift slower ones.
        let mut ends = (first + 1..=slower).rev().chain(slower..count);
        ranks.resize(ends.find(|&end| may_start[end]).unwrap_or(count), first + 1);
    }
    ranks
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    use crate::testing::seeded;

    fn entry(name: &str, cases: &[(CaseKind, &[f64])]) -> Entry {
        let case = |(number, &(kind, times)): (usize, &(CaseKind, &[f64]))| {
            let sample = |&time: &f64| Sample {
                set_up_s: None,
                charged_s: None,
                judged_s: time,
                reported_s: Some(1.0 / time),
                startup_s: None,
                process_s: time,
                cpu_s: None,
                gpu: None,
                usage: None,
            };
            let samples = times.iter().map(sample).collect();
            let mut result = CaseResult {
                case: number.to_string(),
                kind,
                samples,
                ..CaseResult::default()
            };
            summarise(&mut result, Clock::Judged);
            result
        };
        Entry {
            name: name.into(),
            built_in: true,
            cases: cases.iter().enumerate().map(case).collect(),
            ..Entry::default()
        }
    }

    fn ranks(entries: &[Entry]) -> Vec<(&str, Option<usize>)> {
        entries
            .iter()
            .map(|entry| (entry.name.as_str(), entry.rank))
            .collect()
    }

    #[test]
    fn speedup_is_the_geometric_mean_of_the_ranked_cases() {
        let times = |a, b, c| {
            [
                (CaseKind::Ranked, a),
                (CaseKind::Ranked, b),
                (CaseKind::Shown, c),
            ]
        };
        let mut entries = [
            entry("seq", &times(&[8.0][..], &[8.0][..], &[1.0][..])),
            entry("tuned", &times(&[4.0], &[1.0], &[99.0])),
            entry("fast", &times(&[1.0], &[1.0], &[1.0])),
        ];
        rank(&mut entries, Clock::Judged);
        assert_eq!(
            ranks(&entries),
            [("fast", Some(1)), ("tuned", Some(2)), ("seq", Some(3))]
        );
        assert!((entries[1].speedup.unwrap() - 4.0).abs() < 1e-9);
        assert!((entries[0].speedup_over_tuned.unwrap() - 2.0).abs() < 1e-9);
        assert_eq!(entries[1].cases[0].speedup, Some(2.0));
        rank(&mut entries, Clock::Reported);
        assert_eq!(entries[0].name, "seq");
    }

    #[test]
    fn a_speedup_uses_the_references_time_from_the_same_sitting() {
        let timed = |name, time| entry(name, &[(CaseKind::Ranked, &[time])]);
        let beside = |name, reference_s| Entry {
            baselines_s: [("seq".to_owned(), reference_s)].into(),
            ..timed(name, 1.0)
        };
        let mut entries = [
            beside("steady", 8.2),
            beside("slow day", 16.0),
            timed("seq", 8.0),
        ];
        rank(&mut entries, Clock::Judged);
        let speedups = entries
            .map(|entry| [entry.speedup, entry.cases[0].speedup].map(|x| x.unwrap().round()));
        assert_eq!(speedups, [[8.0; 2], [16.0; 2], [1.0; 2]]);
    }

    #[test]
    fn only_overlapping_intervals_tie_and_the_rejected_have_no_rank() {
        let around = |name, time: f64| {
            entry(
                name,
                &[(
                    CaseKind::Ranked,
                    &[0.97, 0.99, 1.0, 1.0, 1.01, 1.03].map(|x| x * time),
                )],
            )
        };
        let wrong = Entry {
            verdict: Verdict::WrongAnswer,
            ..around("wrong", 0.1)
        };
        let mut entries = [
            wrong,
            around("c", 1.12),
            around("b", 1.06),
            around("a", 1.0),
            around("seq", 9.0),
        ];
        rank(&mut entries, Clock::Judged);
        let expected = [
            ("a", Some(1)),
            ("b", Some(1)),
            ("c", Some(3)),
            ("seq", Some(4)),
            ("wrong", None),
        ];
        assert_eq!(ranks(&entries), expected);
        assert_eq!(entries[4].speedup, None);
    }

    #[test]
    fn a_noisy_entry_ties_with_the_steady_one_inside_its_interval() {
        assert_eq!(places(&[[0.99, 1.01], [1.0, 1.5]]), [1, 1]);
        assert_eq!(
            places(&[[0.99, 1.01], [1.0, 1.5], [1.2, 1.3], [2.0, 2.1]]),
            [1, 2, 2, 4]
        );
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn no_entry_ranks_below_one_whose_interval_holds_its_own(
            mut times in proptest::collection::vec((1.0..2.0_f64, 0.0..0.4_f64, 0.0..0.4_f64), 1..9)
        ) {
            times.sort_by(|a, b| a.0.total_cmp(&b.0));
            let intervals = Vec::from_iter(times.iter().map(|(time, down, up)| [time - down, time + up]));
            let ranks = places(&intervals);
            prop_assert!(ranks.is_sorted() && ranks.len() == intervals.len());
            for (outer, outer_rank) in intervals.iter().zip(&ranks) {
                for (inner, inner_rank) in intervals.iter().zip(&ranks) {
                    let is_inside = outer[0] <= inner[0] && inner[1] <= outer[1];
                    prop_assert!(!is_inside || inner_rank <= outer_rank);
                }
            }
        }
    }
}
