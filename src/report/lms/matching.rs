//! Matches the rows of a sheet to graded students. An ambiguous row is left unmatched.

use std::collections::{HashMap, HashSet};

use super::layout::{Layout, Person};
use crate::course::{Row, fold};

/// What a row and a student have in common, from most to least reliable.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum MatchedBy {
    Id,
    Login,
    Name,
    Group,
}

/// For each of the sheet's people, the index in `rows` of their result.
pub fn owners(layout: &Layout, rows: &[Row]) -> Vec<Option<usize>> {
    let mut directory: HashMap<(MatchedBy, String), Vec<usize>> = HashMap::new();
    for (index, person) in layout.people.iter().enumerate() {
        for key in keys(person).filter(|(_, text)| !text.is_empty()) {
            let people = directory.entry(key).or_default();
            people.extend((people.last() != Some(&index)).then_some(index));
        }
    }
    let look_up = |matched_by, text: String| {
        directory
            .get(&(matched_by, text))
            .map_or(&[][..], Vec::as_slice)
    };
    let only = |matched_by, text| {
        Some((matched_by, look_up(matched_by, text))).filter(|(_, people)| people.len() == 1)
    };

    let class: HashSet<String> = (rows.iter())
        .map(|row| words(&row.student.identity.name))
        .collect();
    // An LMS spells a name in several ways. So a different name is a conflict only if one of the
    // two names belongs to another student.
    let is_someone_else = |name: &str, person: usize| {
        let (name, theirs) = (words(name), words(&layout.people[person].name));
        name != theirs
            && !theirs.is_empty()
            && (class.contains(&theirs) || !look_up(MatchedBy::Name, name).is_empty())
    };

    let mut candidates = vec![Vec::new(); layout.people.len()];
    for (index, row) in rows
        .iter()
        .enumerate()
        .filter(|(_, row)| row.submission.is_some() || row.score.points.is_some())
    {
        let identity = &row.student.identity;
        let group = (
            MatchedBy::Group,
            look_up(MatchedBy::Group, words(&identity.name)),
        );
        let found = match (layout.id_of)(identity) {
            // A group's download has the group's number, which a participant may have too.
            Some(_)
                if !group.1.is_empty()
                    && look_up(MatchedBy::Name, words(&identity.name)).is_empty() =>
            {
                Some(group)
            }
            // Moodle's participant numbers differ between assignments, so the name is checked too.
            Some(id) => Some((MatchedBy::Id, look_up(MatchedBy::Id, id.to_owned())))
                .filter(|(_, people)| {
                    (people.first()).is_some_and(|&at| !is_someone_else(&identity.name, at))
                })
                .or_else(|| only(MatchedBy::Login, fold(identity.email.as_ref()?))),
            None => (identity.email.iter().chain([&identity.name]))
                .find_map(|login| only(MatchedBy::Login, fold(login)))
                .or_else(|| only(MatchedBy::Id, fold(&identity.name)))
                .or_else(|| only(MatchedBy::Name, words(&identity.name)))
                .or(Some(group)),
        };
        if let Some((matched_by, people)) = found {
            people
                .iter()
                .for_each(|&person| candidates[person].push((matched_by, index)));
        }
    }
    let decide = |mut candidates: Vec<(MatchedBy, usize)>| {
        candidates.sort();
        match candidates[..] {
            [(best, _), (second, _), ..] if best == second => None,
            _ => candidates.first().map(|&(_, row)| row),
        }
    };
    candidates.into_iter().map(decide).collect()
}

fn keys(person: &Person) -> impl Iterator<Item = (MatchedBy, String)> {
    let logins = person
        .logins
        .iter()
        .map(|login| (MatchedBy::Login, fold(login)));
    let groups = person
        .groups
        .iter()
        .map(|group| (MatchedBy::Group, words(group)));
    [
        (MatchedBy::Id, person.id.clone()),
        (MatchedBy::Name, words(&person.name)),
    ]
    .into_iter()
    .chain(logins)
    .chain(groups)
}

/// A name's words in sorted order, so that `Lovelace, Ada` equals `ada_lovelace`.
fn words(name: &str) -> String {
    let name = fold(name);
    let mut words = Vec::from_iter(
        name.split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| !word.is_empty()),
    );
    words.sort_unstable();
    words.join(" ")
}
