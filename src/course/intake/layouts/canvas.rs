//! Canvas: `NAME[_LATE]_USER_ATTACHMENT_FILE`, or `[LATE_]anon_ID_ATTACHMENT_FILE`.
//!
//! A group's NAME may end in a number, and FILE may start with one. Such a name can be read in
//! several ways, and the rest of the download decides between them.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use crate::course::Identity;
use crate::course::intake::download::Entry;
use crate::course::intake::pieces::{Attempt, Piece, Sorted, is_number};

/// What follows USER for a hand-in that is not a file.
const PAGES: [&str; 2] = ["text.html", "link.html"];
const ANONYMOUS_ID_LENGTH: usize = 5;
/// Smaller numbers are more likely to count groups or files than to be ids.
const LEAST_USUAL_ID: u64 = 100;

/// One way to read a name.
#[derive(Debug, Clone, PartialEq)]
struct Reading {
    who: Identity,
    /// `LATE`, or `late` as older versions wrote it.
    mark: Option<String>,
    /// `None` for a page.
    attachment: Option<u64>,
    file: String,
}

pub fn is_named(entry: &Entry) -> bool {
    !readings(&entry.name, true).is_empty()
}

/// Returns the entries that have other names.
pub fn sort<'a>(
    entries: Vec<&'a Entry>,
    enrolled: &HashSet<String>,
    sorted: &mut Sorted,
) -> Vec<&'a Entry> {
    let names = Vec::from_iter(entries.iter().map(|entry| entry.name.as_str()));
    let all = decide(&names, enrolled);
    let marked = all
        .iter()
        .filter_map(|own| certain(own))
        .filter(|own| own.mark.is_some());
    let late: HashSet<String> = marked.map(|own| own.who.label()).collect();
    let mut strangers = Vec::new();
    for (entry, readings) in entries.into_iter().zip(&all) {
        match &readings[..] {
            [] => strangers.push(entry),
            [only] => {
                let attempt = Attempt {
                    is_late: late.contains(&only.who.label()),
                    ..Attempt::default()
                };
                let part = Piece {
                    attachment: Some(only.attachment.unwrap_or(0)),
                    ..Piece::new(entry, &only.file)
                };
                if only.mark.as_ref().is_some_and(|mark| mark != "LATE") {
                    sorted.warnings.push(format!(
                        "{} counts as late, although `late` may be the end of a group's name",
                        entry.name
                    ));
                }
                sorted.add(only.who.clone(), attempt, part);
            }
            several => {
                let owners = Vec::from_iter(several.iter().map(|own| own.who.label()));
                let reason = format!(
                    "it may belong to {}; `podium roster import` with Canvas's gradebook will tell podium the ids",
                    owners.join(" or to ")
                );
                sorted.leave_out(&entry.name, reason);
            }
        }
    }
    strangers
}

fn certain(readings: &[Reading]) -> Option<&Reading> {
    readings.first().filter(|_| readings.len() == 1)
}

/// The readings of each name that fit the other names best.
fn decide(names: &[&str], enrolled: &HashSet<String>) -> Vec<Vec<Reading>> {
    // Canvas writes names in lower case, so where it writes `LATE`, `late` is part of a name.
    let is_modern =
        (names.iter().flat_map(|name| readings(name, false))).any(|own| own.mark.is_some());
    let mut all = Vec::from_iter(names.iter().map(|name| readings(name, !is_modern)));
    let mut uses: HashMap<Option<u64>, usize> = HashMap::new();
    for own in &all {
        for attachment in HashSet::<Option<u64>>::from_iter(own.iter().map(|own| own.attachment)) {
            *uses.entry(attachment).or_default() += 1;
        }
    }
    let user = |own: &Reading| own.who.canvas_id.as_ref()?.parse::<u64>().ok();
    // Each round learns from the names that the one before has settled. Guesses come last.
    for may_guess in [false, true, true] {
        let settled = Vec::from_iter(all.iter().filter_map(|own| certain(own)).cloned());
        let owners: HashMap<_, _> = settled.iter().map(|own| (user(own), &own.who)).collect();
        let attachments = neighbourhood(settled.iter().filter_map(|own| own.attachment));
        let users = neighbourhood(settled.iter().filter_map(user));
        let is_usual = |id: Option<u64>| id.is_none_or(|id| id >= LEAST_USUAL_ID);
        let facts: [&dyn Fn(&Reading) -> bool; 3] = [
            &|own| owners.get(&user(own)) == Some(&&own.who),
            &|own| !owners.contains_key(&user(own)),
            &|own| (own.who.canvas_id.as_ref()).is_some_and(|id| enrolled.contains(id)),
        ];
        let guesses: [&dyn Fn(&Reading) -> bool; 4] = [
            &|own| own.attachment.is_none_or(|id| attachments.contains(&id)),
            &|own| own.attachment.is_none() || uses[&own.attachment] == 1,
            &|own| is_usual(user(own)) && is_usual(own.attachment),
            &|own| user(own).is_some_and(|id| users.contains(&id)),
        ];
        for readings in all.iter_mut().filter(|own| own.len() > 1) {
            for fits in facts.iter().chain(guesses.iter().filter(|_| may_guess)) {
                if readings.iter().any(fits) {
                    readings.retain(fits);
                }
            }
        }
    }
    all
}

/// From half the least id to twice the greatest. Canvas numbers things in the order of their making.
fn neighbourhood(ids: impl Iterator<Item = u64> + Clone) -> RangeInclusive<u64> {
    let (least, greatest) = (ids.clone().min(), ids.max());
    least.unwrap_or(u64::MAX) / 2..=greatest.unwrap_or(0).saturating_mul(2)
}

fn readings(name: &str, takes_lower_case: bool) -> Vec<Reading> {
    let words = Vec::from_iter(name.split('_'));
    let mark_in = |word: &str| {
        (word == "LATE" || (takes_lower_case && word == "late")).then(|| word.to_owned())
    };
    let id = |word: &str| word.parse::<u64>().ok().filter(|id| id.to_string() == word);
    let reading = |who, mark, rest: &[&str]| {
        let (attachment, file) = match rest {
            [page] if PAGES.contains(page) => (None, page.to_string()),
            [number, file @ ..] if !file.is_empty() => (Some(id(number)?), file.join("_")),
            _ => return None,
        };
        Some(Reading {
            who,
            mark,
            attachment,
            file,
        })
    };
    let mark = mark_in(words[0]);
    if let ["anon", code, rest @ ..] = &words[usize::from(mark.is_some())..]
        && (!is_number(code) || code.len() == ANONYMOUS_ID_LENGTH)
        && *code != "LATE"
    {
        return Vec::from_iter(reading(
            Identity::named(&format!("anon_{code}")),
            mark,
            rest,
        ));
    }
    let with_user_at = |at: usize| {
        id(words[at])?;
        let mark = mark_in(words[at - 1]).filter(|_| at > 1);
        let person = words[..at - usize::from(mark.is_some())].join("_");
        let who = Identity {
            canvas_id: Some(words[at].to_owned()),
            ..Identity::named(if person.is_empty() {
                words[at]
            } else {
                &person
            })
        };
        reading(who, mark, &words[at + 1..])
    };
    // Canvas removes the underscores around a number inside NAME, so USER is in the first run of ids.
    let possible = (1..words.len())
        .map(with_user_at)
        .skip_while(Option::is_none);
    let mut found = Vec::from_iter(possible.map_while(|reading| reading));
    if found.first().is_some_and(|first| first.mark.is_some()) {
        found.truncate(1);
    }
    found
}

/// `energy.c` for `energy-2.c`, which is what Canvas calls a third upload of it. From the ninth on,
/// it appends a UUID instead.
pub fn before_renaming(file: &str) -> Option<String> {
    let is_uuid = |text: &str| {
        text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && text
                .chars()
                .all(|letter| letter == '-' || letter.is_ascii_hexdigit())
    };
    file.match_indices('-').rev().find_map(|(dash, _)| {
        let (start, rest) = (&file[..dash], &file[dash + 1..]);
        let (added, ending) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
        let is_counter = is_number(added) && added.len() <= 2 && !ending.contains('-');
        ((is_counter || is_uuid(added)) && !start.is_empty()).then(|| format!("{start}{ending}"))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// What the first of `names` is taken for.
    fn first_of(names: &str, enrolled: &[&str]) -> String {
        let enrolled = enrolled.iter().map(ToString::to_string).collect();
        let show = |own: &Reading| {
            let late = if own.mark.is_some() { " late" } else { "" };
            format!("{}{late}: {}", own.who.label(), own.file)
        };
        let all = decide(&Vec::from_iter(names.split(' ')), &enrolled);
        Vec::from_iter(all[0].iter().map(show)).join(" or ")
    }

    #[test]
    fn the_other_names_decide_which_number_is_the_user() {
        for (names, expected) in [
            ("doejo_12_345_a_b.c", "doejo (12): a_b.c"),
            ("doejo_LATE_12_3_4_5.c", "doejo (12) late: 4_5.c"),
            ("doejo_late_12_3_a.c", "doejo (12) late: a.c"),
            (
                "never_late_12_3_a.c b_LATE_13_4_a.c",
                "never_late (12): a.c",
            ),
            ("late_12_3_a.c", "late (12): a.c"),
            ("_12_3_a.c", "12: a.c"),
            ("李明_12_link.html", "李明 (12): link.html"),
            ("LATE_anon_x7Yz_3_a.c", "anon_x7Yz late: a.c"),
            ("anon_1001_5001_a.c", "anon (1001): a.c"),
            ("tue_1_1004_5004_a.c", "tue_1 (1004): a.c"),
            ("tue_1_LATE_1004_5004_a.c", "tue_1 (1004) late: a.c"),
            ("tue_1_1004_text.html", "tue_1 (1004): text.html"),
            ("cs_101_1004_5004_a.c b_1001_5001_a.c", "cs_101 (1004): a.c"),
            (
                "cs_101_1004_5004_a.c cs_101_1004_5005_b.c",
                "cs_101 (1004): a.c",
            ),
            ("orr_1_5005_2027_a.c b_1001_5001_a.c", "orr (1): 2027_a.c"),
            ("ada_1001_5001_2_a.c", "ada (1001): 2_a.c"),
            ("ada_1001_5001_0815_a.c", "ada (1001): 0815_a.c"),
            (
                "ada_1001_5001_5002_a.c ada_1001_5003_b.c",
                "ada (1001): 5002_a.c",
            ),
            (
                "ada_1001_5001_777_a.c",
                "ada (1001): 777_a.c or ada_1001 (5001): a.c",
            ),
            ("group_12.c", ""),
            ("group_12_final.c", ""),
        ] {
            assert_eq!(first_of(names, &[]), expected, "{names}");
        }
        assert_eq!(
            first_of("ada_1001_5001_777_a.c", &["1001"]),
            "ada (1001): 777_a.c"
        );
    }

    #[test]
    fn only_a_counter_or_a_uuid_is_taken_for_a_renaming() {
        for (name, original) in [
            ("a-1.c", "a.c"),
            ("Makefile-12", "Makefile"),
            ("a-b-2.tar.gz", "a-b.tar.gz"),
            ("a-b-3f2b8c1e-7a4d-4e9b-b6a1-5c0d9e8f7a21.h", "a-b.h"),
            ("Makefile-3f2b8c1e-7a4d-4e9b-b6a1-123456789012", "Makefile"),
            ("a-2027.c", ""),
            ("a-1.0-b.c", ""),
            ("-1.c", ""),
        ] {
            assert_eq!(before_renaming(name).unwrap_or_default(), original);
        }
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn the_file_is_always_the_end_of_the_name(
            name in "(_|-|\\.|LATE|anon|1|99999999999999999999|é|İ|text.html|.ZIP){0,9}"
        ) {
            prop_assert!(readings(&name, true).iter().all(|own| name.ends_with(&own.file)));
            prop_assert!(before_renaming(&name).is_none_or(|short| short.len() < name.len()));
        }
    }
}
