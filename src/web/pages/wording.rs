//! Phrases for pages. The judge words its messages for a terminal, so some need changing here.

use jiff::SignedDuration;
use maud::{Markup, PreEscaped};

use crate::config::Counts;
use crate::support::units::count;
use crate::web::refusal::Refusal;

/// Advice about flags and commands, and what a page says in its place.
const ADVICE: [(&str, &str); 9] = [
    (
        "run `podium grade --again STUDENT`",
        "re-judge their submissions",
    ),
    ("choose one with --toolchain", "choose one on the form"),
    (" shown only to staff, with --reveal", " not shown"),
    ("; point TMPDIR at a local disk", ""),
    ("run `podium grade`", "start the final grading"),
    ("; --limit lists more", ""),
    ("leave out --email", "leave the email empty"),
    (
        "list the class with `podium roster import`",
        "add them on the Students page",
    ),
    ("; --fresh measures it again", ""),
];

pub fn for_page(text: &str) -> String {
    (ADVICE.iter()).fold(text.to_owned(), |text, (advice, words)| {
        text.replace(advice, words)
    })
}

/// `for_page`, for a part of a report.
pub fn fragment_for_page(fragment: Markup) -> Markup {
    PreEscaped(for_page(&fragment.into_string()))
}

/// When the judge could not run a program, its message goes on to tell staff how to mend the machine.
pub fn without_remedy(message: &str) -> &str {
    message.split("; ").next().unwrap_or_default()
}

/// A message as a sentence.
pub fn sentence(message: &str) -> String {
    let message = for_page(message);
    let mut letters = message.trim_end_matches('.').chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).chain(['.']).collect()
}

pub fn when_to_try_again(refusal: &Refusal) -> String {
    match (refusal.wait, refusal.status.as_u16()) {
        (Some(wait), _) => format!("You can try again in {}.", duration(wait.as_secs_f64())),
        (None, 400 | 408 | 413) => "You can try again at once.".to_owned(),
        (None, 500..) => "Try again in a few minutes.".to_owned(),
        // The cause says it.
        (None, _) => String::new(),
    }
}

/// Rounded up to one unit.
pub fn duration(seconds: f64) -> String {
    let (size, unit) = match seconds {
        ..90.0 => (1.0, "second"),
        ..5400.0 => (60.0, "minute"),
        ..172_800.0 => (3600.0, "hour"),
        _ => (86_400.0, "day"),
    };
    count((seconds / size).ceil().max(1.0) as usize, unit)
}

/// Rounded down, so that nobody thinks that they have more time than they do.
pub fn time_left(left: SignedDuration) -> String {
    match left.as_mins() as usize {
        0 => "less than a minute".to_owned(),
        minutes @ ..120 => count(minutes, "minute"),
        minutes @ ..2880 => count(minutes / 60, "hour"),
        minutes => count(minutes / 1440, "day"),
    }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        ..1024 => count(bytes as usize, "byte"),
        1024..0x10_0000 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        0x10_0000..0x4000_0000 => format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20)),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}

pub fn which_counts(counts: Counts) -> &'static str {
    match counts {
        Counts::Last => "last",
        Counts::First => "first",
        Counts::Best => "best",
    }
}
