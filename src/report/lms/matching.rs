//! Which row of a sheet is whose. A doubtful match is no match.

use std::collections::{HashMap, HashSet};

use super::layout::{Layout, Person};
use crate::course::{Row, fold};

/// Strongest first.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Evidence {
    Id,
    Handle,
    Name,
    Group,
}

/// For each of the sheet's people, the index in `rows` of their result.
pub fn owners(layout: &Layout, rows: &[Row]) -> Vec<Option<usize>> {
    let mut directory: HashMap<(Evidence, String), Vec<usize>> = HashMap::new();
    for (index, person) in layout.people.iter().enumerate() {
        for key in keys(person).filter(|(_, text)| !text.is_empty()) {
            let people = directory.entry(key).or_default();
            people.extend((people.last() != Some(&index)).then_some(index));
        }
    }
    let look_up = |evidence, text: String| {
        directory
            .get(&(evidence, text))
            .map_or(&[][..], Vec::as_slice)
    };
    let only = |evidence, text| {
        Some((evidence, look_up(evidence, text))).filter(|(_, people)| people.len() == 1)
    };

    let class: HashSet<String> = (rows.iter())
        .map(|row| words(&row.student.identity.name))
        .collect();
    // An LMS spells a name in several ways, so another name counts only if it is someone's.
    let is_someone_else = |name: &str, person: usize| {
        let (name, theirs) = (words(name), words(&layout.people[person].name));
        name != theirs
            && !theirs.is_empty()
            && (class.contains(&theirs) || !look_up(Evidence::Name, name).is_empty())
    };

    let mut claims = vec![Vec::new(); layout.people.len()];
    for (index, row) in rows
        .iter()
        .enumerate()
        .filter(|(_, row)| row.submission.is_some() || row.score.points.is_some())
    {
        let identity = &row.student.identity;
        let group = (
            Evidence::Group,
            look_up(Evidence::Group, words(&identity.name)),
        );
        let found = match (layout.id_of)(identity) {
            // A group's download has the group's number, which a participant may have too.
            Some(_)
                if !group.1.is_empty()
                    && look_up(Evidence::Name, words(&identity.name)).is_empty() =>
            {
                Some(group)
            }
            // Moodle numbers its participants anew for each assignment.
            Some(id) => Some((Evidence::Id, look_up(Evidence::Id, id.to_owned())))
                .filter(|(_, people)| {
                    (people.first()).is_some_and(|&at| !is_someone_else(&identity.name, at))
                })
                .or_else(|| only(Evidence::Handle, fold(identity.email.as_ref()?))),
            None => (identity.email.iter().chain([&identity.name]))
                .find_map(|handle| only(Evidence::Handle, fold(handle)))
                .or_else(|| only(Evidence::Id, fold(&identity.name)))
                .or_else(|| only(Evidence::Name, words(&identity.name)))
                .or(Some(group)),
        };
        if let Some((evidence, people)) = found {
            people
                .iter()
                .for_each(|&person| claims[person].push((evidence, index)));
        }
    }
    let decide = |mut claims: Vec<(Evidence, usize)>| {
        claims.sort();
        match claims[..] {
            [(best, _), (second, _), ..] if best == second => None,
            _ => claims.first().map(|&(_, row)| row),
        }
    };
    claims.into_iter().map(decide).collect()
}

fn keys(person: &Person) -> impl Iterator<Item = (Evidence, String)> {
    let handles = person
        .handles
        .iter()
        .map(|handle| (Evidence::Handle, fold(handle)));
    let groups = person
        .groups
        .iter()
        .map(|group| (Evidence::Group, words(group)));
    [
        (Evidence::Id, person.id.clone()),
        (Evidence::Name, words(&person.name)),
    ]
    .into_iter()
    .chain(handles)
    .chain(groups)
}

/// Equal for `Lovelace, Ada` and `ada_lovelace`.
fn words(name: &str) -> String {
    let name = fold(name);
    let mut words = Vec::from_iter(
        name.split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| !word.is_empty()),
    );
    words.sort_unstable();
    words.join(" ")
}
