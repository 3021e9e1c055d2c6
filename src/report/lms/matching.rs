//! Matches the rows of a sheet to graded students. A row that is not certainly a student's is left
//! unmatched.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::layout::{Layout, Person};
use crate::course::{Identity, Row, as_moodle_writes, fold};

/// Moodle's name for everyone while marking is blind, in English.
const BLIND_NAME: &str = "participant";

/// What a row and a student have in common, from most to least reliable.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum MatchedBy {
    Id,
    Login,
    Name,
    Group,
}

/// The indexes of the people who get a student's grade.
type Match = (MatchedBy, Vec<usize>);

/// For each of the sheet's people, the index in `rows` of their result.
pub fn owners(layout: &Layout, rows: &[Row]) -> Vec<Option<usize>> {
    let directory = Directory::new(layout, rows);
    let mut candidates = vec![Vec::new(); layout.people.len()];
    for (index, row) in rows.iter().enumerate() {
        let is_graded = row.submission.is_some() || row.score.points.is_some();
        if let Some((matched_by, people)) =
            directory.find(&row.student.identity).filter(|_| is_graded)
        {
            (people.into_iter()).for_each(|person| candidates[person].push((matched_by, index)));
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

struct Directory<'a> {
    layout: &'a Layout,
    /// Groups are here by the name in the sheet.
    people: HashMap<(MatchedBy, String), Vec<usize>>,
    /// The names in the sheet of the groups that have each of the `spellings`.
    groups: HashMap<(usize, String), BTreeSet<&'a str>>,
    /// How many students of the class have each name.
    class: HashMap<String, usize>,
    /// The download or the sheet hides names, so only Moodle's numbers are left to go by.
    is_blind: bool,
}

impl<'a> Directory<'a> {
    fn new(layout: &'a Layout, rows: &[Row]) -> Self {
        let mut own = Self {
            layout,
            people: HashMap::new(),
            groups: HashMap::new(),
            class: HashMap::new(),
            is_blind: false,
        };
        for (index, person) in layout.people.iter().enumerate() {
            for key in keys(person).filter(|(_, text)| !text.is_empty()) {
                let people = own.people.entry(key).or_default();
                people.extend((people.last() != Some(&index)).then_some(index));
            }
            for group in person.groups.iter().filter(|group| !group.is_empty()) {
                // Moodle escapes a group's name as HTML before it cleans it.
                let escaped = group
                    .replace('&', "&amp;")
                    .replace('<', "&lt;")
                    .replace('>', "&gt;");
                for spelling in [group, &escaped]
                    .into_iter()
                    .flat_map(|name| spellings(name))
                {
                    own.groups.entry(spelling).or_default().insert(group);
                }
            }
        }
        let class = || rows.iter().map(|row| &row.student.identity);
        class().for_each(|who| *own.class.entry(words(&who.name)).or_default() += 1);
        let numbered = Vec::from_iter(class().filter(|who| who.moodle_id.is_some()));
        let in_download: HashSet<String> = numbered.iter().map(|who| fold(&who.name)).collect();
        // A sheet without names has the status in their place.
        let in_sheet: HashSet<&str> = layout.people.iter().map(|person| &*person.name).collect();
        own.is_blind = in_download.contains(BLIND_NAME)
            || (in_download.len() == 1 && numbered.len() > 2)
            || (in_sheet.len() == 1 && layout.people.len() > 2);
        own.is_blind &= numbered.iter().all(|who| own.group_of(who).is_none());
        own
    }

    fn with(&self, matched_by: MatchedBy, text: String) -> &[usize] {
        (self.people.get(&(matched_by, text))).map_or(&[], Vec::as_slice)
    }

    fn only(&self, matched_by: MatchedBy, text: String) -> Option<usize> {
        let people = self.with(matched_by, text);
        people.first().copied().filter(|_| people.len() == 1)
    }

    fn find(&self, who: &Identity) -> Option<Match> {
        let by_email = || {
            Some((
                MatchedBy::Login,
                vec![self.only(MatchedBy::Login, fold(who.email.as_ref()?))?],
            ))
        };
        let Some(id) = (self.layout.id_of)(who) else {
            return by_email().or_else(|| self.without_id(who));
        };
        let person = (self.only(MatchedBy::Id, id.to_owned()))
            .filter(|&person| !self.is_someone_else(who, person));
        // The store may have joined a roster's email to the id of a namesake who is not on it.
        if person
            .zip(by_email())
            .is_some_and(|(person, (_, other))| other != [person])
            && who.canvas_id.as_deref() == Some(id)
        {
            return None;
        }
        // Canvas has one number for each person, and gives a group's hand-in that of a member.
        if who.canvas_id.as_deref() == Some(id) {
            return person
                .map(|person| (MatchedBy::Id, vec![person]))
                .or_else(by_email);
        }
        // Moodle numbers its groups, and each assignment's participants, so the name must fit too.
        let theirs = person.map(|person| words(&self.layout.people[person].name));
        let (ours, by_id) = (
            words(&who.name),
            person.map(|person| (MatchedBy::Id, vec![person])),
        );
        match self.group_of(who) {
            _ if theirs.as_ref() == Some(&ours) => by_id,
            Some(members) => Some((MatchedBy::Group, members)),
            None if self.is_blind
                || theirs.is_some_and(|theirs| is_spelling_of(&ours, &theirs)) =>
            {
                by_id
            }
            None => by_email(),
        }
    }

    fn without_id(&self, who: &Identity) -> Option<Match> {
        let by_account =
            (who.account.as_ref()).and_then(|account| self.only(MatchedBy::Login, fold(account)));
        if let Some(person) = by_account
            .filter(|&person| self.may_be(who, person) && !self.is_someone_else(who, person))
        {
            return Some((MatchedBy::Login, vec![person]));
        }
        // A folder may be named after a login or an id, and one person's may be another's.
        let named = [MatchedBy::Login, MatchedBy::Id].map(|by| self.with(by, fold(&who.name)));
        let mut named = BTreeSet::from_iter(named.concat());
        named.retain(|&person| {
            who.lms_id().is_none_or(|id| id == who.name) && self.may_be(who, person)
        });
        if let Some(&person) = named.first() {
            return (named.len() == 1).then(|| (MatchedBy::Login, vec![person]));
        }
        let name = words(&who.name);
        match self.with(MatchedBy::Name, name.clone()) {
            [] => Some((MatchedBy::Group, self.group_of(who)?)),
            &[person] if self.class[&name] == 1 && self.may_be(who, person) => {
                Some((MatchedBy::Name, vec![person]))
            }
            _ => None,
        }
    }

    /// The members of the group that `who` is named after. None of them, if several groups fit.
    fn group_of(&self, who: &Identity) -> Option<Vec<usize>> {
        // Only staff spell a name loosely.
        let tried = if who.moodle_id.is_some() {
            1
        } else {
            usize::MAX
        };
        let names = spellings(&who.name)
            .take(tried)
            .find_map(|key| self.groups.get(&key))?;
        let only = names.first().filter(|_| names.len() == 1);
        Some(
            only.map_or(&[][..], |name| {
                self.with(MatchedBy::Group, name.to_string())
            })
            .to_vec(),
        )
    }

    /// False if both have an email, and the two differ before the `@`.
    fn may_be(&self, who: &Identity, person: usize) -> bool {
        let mailbox = |email: &String| Some(fold(email.split_once('@')?.0));
        let theirs = Vec::from_iter(self.layout.people[person].logins.iter().filter_map(mailbox));
        theirs.is_empty()
            || who
                .email
                .as_ref()
                .and_then(mailbox)
                .is_none_or(|ours| theirs.contains(&ours))
    }

    /// An LMS spells a name in several ways. So a different name is a conflict only if one of the
    /// two names belongs to another student.
    fn is_someone_else(&self, who: &Identity, person: usize) -> bool {
        let (name, theirs) = (words(&who.name), words(&self.layout.people[person].name));
        name != theirs
            && !theirs.is_empty()
            && (self.class.contains_key(&theirs) || !self.with(MatchedBy::Name, name).is_empty())
    }
}

fn keys(person: &Person) -> impl Iterator<Item = (MatchedBy, String)> {
    let logins = (person.logins.iter()).map(|login| (MatchedBy::Login, fold(login)));
    let groups = (person.groups.iter()).map(|group| (MatchedBy::Group, group.clone()));
    [
        (MatchedBy::Id, person.id.clone()),
        (MatchedBy::Name, words(&person.name)),
    ]
    .into_iter()
    .chain(logins)
    .chain(groups)
}

/// A group's name as Moodle writes it in a download, and then without punctuation and capitals.
fn spellings(group: &str) -> impl Iterator<Item = (usize, String)> + use<> {
    [as_moodle_writes(group), words_in_order(group).join(" ")]
        .into_iter()
        .enumerate()
}

fn words_in_order(name: &str) -> Vec<String> {
    let name = fold(&as_moodle_writes(name));
    let words = name.split(|letter: char| !letter.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// A name's words in sorted order, so that `Lovelace, Ada` equals `ada_lovelace`.
fn words(name: &str) -> String {
    let mut words = words_in_order(name);
    words.sort_unstable();
    words.join(" ")
}

/// Whether one name has all the `words` of the other. Sites add a middle name, a login or a group.
fn is_spelling_of(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|name| HashSet::<&str>::from_iter(name.split_whitespace()));
    !one.is_empty() && !other.is_empty() && (one.is_subset(&other) || other.is_subset(&one))
}
