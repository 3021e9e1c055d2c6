//! Brightspace: a folder `USER-ASSIGNMENT - NAME - TIME` for each submission, or files whose names go
//! on with ` - FILE`. TIME is in the language of whoever downloads, without its colon.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::civil::DateTime;
use unicode_normalization::UnicodeNormalization;

use crate::course::Identity;
use crate::course::intake::download::Entry;
use crate::course::intake::pieces::{Attempt, Piece, Sorted, is_number};
use crate::programs::hand_in::Refusable;
use crate::support::text::one_line;

const GAP: &str = " - ";
/// Brightspace's own list of the submissions.
const INDEX: &str = "index.html";
/// How each month starts in English, Dutch, French, German, Portuguese and Spanish, without accents.
const MONTHS: [&str; 12] = [
    "jan ene",
    "feb fev",
    "mar maa mrt",
    "apr avr abr",
    "may mei mai",
    "jun juin",
    "jul juil",
    "aug aou ago",
    "sep set",
    "oct okt out",
    "nov",
    "dec dez dic",
];

pub fn is_named(entry: &Entry) -> bool {
    split(&entry.name).is_some()
}

/// Returns the entries that have other names.
pub fn sort<'a>(
    entries: Vec<&'a Entry>,
    local: &dyn Fn(DateTime) -> (Timestamp, String),
    sorted: &mut Sorted,
) -> Refusable<Vec<&'a Entry>> {
    let (mut strangers, mut assignments) = (Vec::new(), BTreeSet::new());
    for entry in entries {
        let Some((user, assignment, fields)) = split(&entry.name) else {
            strangers.extend((entry.name != INDEX).then_some(entry));
            continue;
        };
        // NAME and FILE may hold the gap too.
        let found = (1..fields.len()).find_map(|at| Some((at, time(fields[at])?)));
        let (at, time) = found.ok_or_else(|| {
            format!(
                "podium cannot read the time in Brightspace's name `{}`; set Brightspace to English, \
                 and download again",
                one_line(&entry.name)
            )
        })?;
        let who = Identity {
            account: Some(user.to_owned()),
            ..Identity::named(&fields[..at].join(GAP))
        };
        let attempt = Attempt {
            at: Some(local(time).0),
            is_late: false,
            name: format!("attempt of {}", time.strftime("%F %R")),
        };
        sorted.add(who, attempt, Piece::new(entry, &fields[at + 1..].join(GAP)));
        assignments.insert(assignment);
    }
    if assignments.len() > 1 {
        sorted.warnings.push(format!(
            "the download seems to mix several of Brightspace's assignments: {}",
            Vec::from_iter(assignments).join(", ")
        ));
    }
    Ok(strangers)
}

/// The two numbers, and the fields after them.
fn split(name: &str) -> Option<(&str, &str, Vec<&str>)> {
    let (numbers, rest) = name.split_once(GAP)?;
    let (user, assignment) = numbers.split_once('-')?;
    (is_number(user) && is_number(assignment) && rest.contains(GAP))
        .then(|| (user, assignment, rest.split(GAP).collect()))
}

/// As in `Feb 1, 2027 905 PM`, `1 février 2027 21h05` or `2027-02-01 2105`.
fn time(text: &str) -> Option<DateTime> {
    let plain: String = text.to_lowercase().nfkd().filter(char::is_ascii).collect();
    let runs = |is_in: fn(&char) -> bool| {
        let pieces = plain.split(move |letter| !is_in(&letter));
        Vec::from_iter(pieces.filter(|run| !run.is_empty()))
    };
    let (numbers, words) = (runs(char::is_ascii_digit), runs(char::is_ascii_alphabetic));
    let month = words.iter().find_map(|word| {
        let fits = |starts: &&str| starts.split(' ').any(|start| word.starts_with(start));
        MONTHS.iter().position(fits)
    });
    let (year, month, day, clock) = match (month, &numbers[..]) {
        (Some(month), [day, year, clock @ ..]) => (year, month as i8 + 1, day, clock),
        (None, [year, month, day, clock @ ..]) => (year, month.parse().ok()?, day, clock),
        _ => return None,
    };
    let clock = Some(clock.concat()).filter(|clock| (3..=4).contains(&clock.len()))?;
    let (hour, minute) = clock.split_at(clock.len() - 2);
    let hour: i8 = hour.parse().ok()?;
    let letters = words.concat();
    let hour = match (letters.ends_with("am"), letters.ends_with("pm")) {
        (false, false) => hour,
        (_, is_afternoon) => hour % 12 + 12 * i8::from(is_afternoon),
    };
    let year = year.parse().ok().filter(|year| *year >= 1970)?;
    DateTime::new(
        year,
        month,
        day.parse().ok()?,
        hour,
        minute.parse().ok()?,
        0,
        0,
    )
    .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_only_if_it_can_mean_one_thing() {
        for (text, expected) in [
            ("Feb 1, 2027 905 PM", "2027-02-01 21:05"),
            ("Feb 1, 2027 1205 AM", "2027-02-01 00:05"),
            ("December 31, 2027 1205\u{202f}p.m.", "2027-12-31 12:05"),
            ("01 March, 2027 9_05 AM", "2027-03-01 09:05"),
            ("1 août 2027 21h05", "2027-08-01 21:05"),
            ("3 de mayo de 2027 0905", "2027-05-03 09:05"),
            ("2027-02-01 2105", "2027-02-01 21:05"),
            ("01-02-2027 2105", ""),
            ("Feb 30, 2027 905 PM", ""),
            ("Feb 1, 2027", ""),
            ("Maria 2", ""),
        ] {
            let found = time(text).map(|time| time.strftime("%F %R").to_string());
            assert_eq!(found.unwrap_or_default(), expected, "{text}");
        }
    }
}
