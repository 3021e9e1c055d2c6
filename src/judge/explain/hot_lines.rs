//! The lines on which a program spends its time.

use super::code::Code;
use super::results::{Cause, Finding, HotLine, Place};
use super::samples::{Activity, Profile};
use super::timed::{ASK_FOR_LINE, READING_ADVICE};
use super::traced_run::{Subject, largest, totals};
use super::vectoriser::HotLoop;
use crate::support::units::percent;

const MOST_LISTED: usize = 8;
const LEAST_LISTED_SHARE: f64 = 0.01;
const NOTABLE_SHARE: f64 = 0.5;
const NOTABLE_READING: f64 = 0.4;
/// A call with less of the reading time is not named. Most of that is then in the program's own parser.
const LARGE_PART: f64 = 0.25;
/// How source lines that call a library to read or parse text are recognised.
const READING_WORDS: [&str; 10] = [
    "scanf", "getc", "read(", "fgets", "getline", "strto", "atoi", "atol", "atof", ">>",
];

pub fn table(profile: &Profile, code: &Code) -> Vec<HotLine> {
    let placed = || {
        profile
            .samples
            .iter()
            .filter_map(|sample| Some((sample.places.first()?, sample)))
    };
    let all_s: f64 = profile.samples.iter().map(|sample| sample.span_s).sum();
    let line = |(place, span_s): (&Place, f64)| {
        let own = placed().filter(|(own, _)| *own == place);
        let activity =
            largest(own.map(|(_, sample)| ((&sample.activity, &sample.library), sample.span_s)));
        HotLine {
            place: place.clone(),
            share: span_s / all_s,
            activity: match activity {
                Some(((Activity::Computing, Some(library)), _)) => format!("calling {library}"),
                other => other
                    .map_or("", |((activity, _), _)| activity.name())
                    .to_owned(),
            },
            source: code.quote(place),
        }
    };
    let lines = totals(placed().map(|(place, sample)| (place, sample.span_s))).into_iter();
    lines
        .take(MOST_LISTED)
        .map(line)
        .filter(|line| line.share >= LEAST_LISTED_SHARE)
        .collect()
}

/// Gives lines to the findings from the timed runs, and finds reading that no `Time:` line shows.
pub fn locate(subject: &Subject, (profile, code): (&Profile, &Code), findings: &mut Vec<Finding>) {
    let first = profile
        .computing()
        .filter(|sample| (sample.rank, sample.thread) == (0, 0) && sample.library.is_some());
    let mut reading =
        totals(first.filter_map(|sample| Some((sample.places.first()?, sample.span_s))));
    reading.retain(|(place, _)| {
        READING_WORDS
            .iter()
            .any(|word| code.quote(place).contains(word))
    });
    let share = reading.iter().map(|(_, span_s)| span_s).sum::<f64>() / profile.time_s;
    let is_known = findings
        .iter()
        .any(|finding| finding.code == Cause::ReadingDominates);
    if share >= NOTABLE_READING && !is_known && !profile.is_rough() && subject.case.input_bytes > 0
    {
        let text = format!(
            "{} of the time went to reading the input and converting its numbers. {READING_ADVICE}",
            percent(share)
        );
        findings.push(subject.finding(Cause::ReadingDominates, share, text));
    }
    let hottest = largest(
        profile
            .computing()
            .filter_map(|sample| Some((sample.places.first()?, sample.span_s))),
    );
    for finding in findings {
        let place = match finding.code {
            Cause::ReadingDominates => (reading.first())
                .filter(|(_, span_s)| *span_s >= LARGE_PART * finding.cost * profile.time_s),
            Cause::OneThread => hottest.as_ref(),
            _ => None,
        };
        finding.text = finding.text.replace(ASK_FOR_LINE, "");
        if let Some((place, _)) = place {
            finding.text += &format!(" The largest part of that time is at {place}.");
            *finding = finding.clone().at(Some(place));
        }
    }
}

/// Adds the findings about the hot code itself, in the order of their promise.
pub fn add_findings(
    subject: &Subject,
    (profile, code): (&Profile, &Code),
    hot_loop: Option<&HotLoop>,
    findings: &mut Vec<Finding>,
) {
    let unvectorised = hot_loop.and_then(|own| own.finding(subject));
    let hot = hot_line(subject, (profile, code), hot_loop).filter(|(hot, _)| {
        // Another finding has given the reason why this line is hot.
        let explains = |other: &Finding| {
            other.code != Cause::OneThread && (&other.file, other.line) == (&hot.file, hot.line)
        };
        !findings.iter().any(explains)
    });
    match hot {
        Some((hot, true)) => findings.extend([hot].into_iter().chain(unvectorised)),
        hot => findings.extend(unvectorised.into_iter().chain(hot.map(|(hot, _)| hot))),
    }
}

/// The finding, and whether the line's time goes to a library.
fn hot_line(
    subject: &Subject,
    (profile, code): (&Profile, &Code),
    hot_loop: Option<&HotLoop>,
) -> Option<(Finding, bool)> {
    let placed = || {
        profile
            .computing()
            .filter_map(|sample| Some((sample.places.first()?, sample)))
    };
    let (place, cpu_s) = largest(placed().map(|(place, sample)| (place, sample.cpu_s)))?;
    let own = placed().filter(|(own, _)| *own == place);
    let (library, _) = largest(own.map(|(_, sample)| (sample.library.as_deref(), sample.cpu_s)))?;
    let advice = match library {
        Some(library) => format!(
            "Most of that is in its call to {library}. Move the call out of the loop, keep its results in a table, or replace it with plain arithmetic."
        ),
        None if hot_loop.is_some_and(HotLoop::is_vectorised) => return None,
        None => "That includes waiting for a division, a root or a load on the lines just before it. Run these lines less often, move out what does not change, \
                 replace divisions and roots, and go through memory in order.".to_owned(),
    };
    let share = cpu_s / profile.computing_s();
    let text = format!(
        "{} of the computing is on one line, {place} (`{}`). {advice}",
        percent(share),
        code.quote(place)
    );
    let finding = subject.finding(Cause::HotLine, 0.0, text).at(Some(place));
    (share >= NOTABLE_SHARE).then_some((finding, library.is_some()))
}
