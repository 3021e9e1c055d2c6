//! ILIAS: a folder `LAST_FIRST_LOGIN_ID` for each student, inside `Team 12` for a team's exercise.
//! A late file's name starts with `Late Submission - `, and a second `main.c` is `main (2).c`.

use std::collections::{BTreeMap, HashSet};

use crate::course::Identity;
use crate::course::intake::download::Entry;
use crate::course::intake::pieces::{Attempt, Piece, Sorted, is_number};

/// What ILIAS calls the folder of the submissions, in English and German.
const FOLDERS: [&str; 2] = ["Submissions", "Abgaben"];
/// In lower case. ILIAS spells umlauts out in file names.
const LATE_MARKS: [&str; 3] = ["late submission", "verspaetete abgabe", "verspätete abgabe"];
const GAP: &str = " - ";

pub fn is_named(entry: &Entry) -> bool {
    !members(entry).is_empty()
}

/// Whether these are ILIAS's folders, and not names such as `lab_two_team_7` that only look like them.
pub fn is_likely(folder: &str, entries: &[Entry]) -> bool {
    let all = Vec::from_iter(entries.iter().flat_map(members));
    let count = |part: fn(&(Identity, Entry)) -> Option<&str>| {
        HashSet::<Option<&str>>::from_iter(all.iter().map(part)).len()
    };
    FOLDERS.contains(&folder)
        || (count(|(who, _)| who.lms_id()) == all.len()
            && count(|(_, entry)| entry.name.rsplit('_').next()) == all.len()
            && count(|(_, entry)| entry.name.split('_').next()) > 1)
}

/// Returns the entries that have other names.
pub fn sort<'a>(mut entries: Vec<&'a Entry>, sorted: &mut Sorted) -> Vec<&'a Entry> {
    let mut has_teams = false;
    entries.retain(|entry| {
        // Each member uploads into a folder of their own, and all the files are the team's.
        let members = members(entry);
        let parts = Vec::from_iter(members.iter().flat_map(|(_, folder)| files(folder, sorted)));
        for (who, _) in &members {
            for (is_late, part) in &parts {
                let name = if *is_late { "late files" } else { "" }.to_owned();
                let attempt = Attempt {
                    at: None,
                    is_late: *is_late,
                    name,
                };
                sorted.add(who.clone(), attempt, Piece::new(&part.entry, &part.file));
            }
        }
        has_teams |= !members.is_empty() && person(entry).is_none();
        members.is_empty()
    });
    if has_teams {
        let text = "ILIAS may name only the members of a team who uploaded a file; list each team \
                    in judge.toml's [teams], so that all its members get one grade";
        sorted.warnings.push(text.to_owned());
    }
    entries
}

/// The student whose folder this is, or the students in a team's folder.
fn members(entry: &Entry) -> Vec<(Identity, Entry)> {
    let own = |entry: &Entry| Some((person(entry)?, entry.clone()));
    let is_team =
        (entry.name.rsplit_once(' ')).is_some_and(|(word, id)| word == "Team" && is_number(id));
    match is_team {
        true => entry.children().iter().flatten().filter_map(own).collect(),
        false => Vec::from_iter(own(entry)),
    }
}

fn person(entry: &Entry) -> Option<Identity> {
    let (rest, id) = entry.name.rsplit_once('_')?;
    let [last, first, login] = Vec::from_iter(rest.splitn(3, '_'))[..] else {
        return None;
    };
    // ILIAS writes underscores for the letters of other scripts, which blurs where the login starts.
    let (name, account) = match rest.split('_').any(str::is_empty) {
        true => (entry.name.clone(), id),
        false => (format!("{first} {last}"), login),
    };
    (entry.is_folder && is_number(id) && !is_number(last) && !is_number(first)).then(|| Identity {
        account: Some(account.to_owned()),
        ..Identity::named(&name)
    })
}

/// The newest version of each file in a student's folder, on time and late, and whether it is late.
fn files(folder: &Entry, sorted: &mut Sorted) -> Vec<(bool, Piece)> {
    let Some(children) = folder.children().filter(|children| !children.is_empty()) else {
        return vec![(false, Piece::new(folder, ""))];
    };
    let unmarked = Vec::from_iter(children.iter().map(|entry| {
        match entry.name.split_once(GAP) {
            Some((mark, name)) if LATE_MARKS.contains(&&*mark.to_lowercase()) => (true, name),
            Some(_) if entry.may_hold_program() => {
                sorted.warnings.push(format!(
                    "{}/{} counts as on time, but podium knows ILIAS's late mark only in English and German",
                    folder.name, entry.name
                ));
                (false, &*entry.name)
            }
            _ => (false, &*entry.name),
        }
    }));
    let names: HashSet<&str> = unmarked.iter().map(|(_, name)| *name).collect();
    let mut versions = BTreeMap::<_, BTreeMap<u32, &Entry>>::new();
    for (entry, (is_late, name)) in children.iter().zip(unmarked) {
        let renamed = before_renaming(name).filter(|(original, _)| names.contains(&**original));
        let (name, number) = renamed.unwrap_or((name.to_owned(), 1));
        versions
            .entry((is_late, name))
            .or_default()
            .insert(number, entry);
    }
    let newest = |((is_late, name), mut entries): ((bool, String), BTreeMap<u32, &Entry>)| {
        let (_, newest) = entries.pop_last()?;
        for older in entries.values() {
            let path = format!("{}/{}", folder.name, older.name);
            sorted.leave_out(&path, "it was replaced by another version of the same file");
        }
        Some((is_late, Piece::new(newest, &name)))
    };
    versions.into_iter().filter_map(newest).collect()
}

/// `main.c` and 2 for `main (2).c`. In a name without a dot, ILIAS puts the number first.
fn before_renaming(name: &str) -> Option<(String, u32)> {
    let (start, rest) = name.rsplit_once(" (")?;
    let (number, ending) = rest.split_once(')')?;
    Some((format!("{start}{ending}"), number.parse().ok()?))
}
