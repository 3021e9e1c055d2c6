//! Moodle: `NAME_NUMBER_assignsubmission_PLUGIN`, then nothing, `_` or `_FILE`. NUMBER is that of a
//! participant or a group. The default group has none.

use crate::course::Identity;
use crate::course::intake::download::Entry;
use crate::course::intake::pieces::{Attempt, Piece, Sorted, is_number};

const MARK: &str = "_assignsubmission_";

pub fn is_named(entry: &Entry) -> bool {
    owner(entry).is_some()
}

pub fn owner(entry: &Entry) -> Option<Identity> {
    Some(split(&entry.name)?.0)
}

/// Returns the entries that have other names.
pub fn sort<'a>(mut entries: Vec<&'a Entry>, sorted: &mut Sorted) -> Vec<&'a Entry> {
    entries.retain(|entry| {
        let add = |(who, file)| sorted.add(who, Attempt::default(), Piece::new(entry, file));
        split(&entry.name).map(add).is_none()
    });
    entries
}

fn split(name: &str) -> Option<(Identity, &str)> {
    let (prefix, rest) = name.split_once(MARK)?;
    let who = match prefix.rsplit_once('_').filter(|(_, id)| is_number(id)) {
        Some((person, id)) => Identity {
            moodle_id: Some(id.to_owned()),
            ..Identity::named(if person.trim().is_empty() { id } else { person })
        },
        None => Some(Identity::named(prefix)).filter(|who| !who.name.is_empty())?,
    };
    Some((who, rest.split_once('_').map_or("", |(_, file)| file)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_from_the_right() {
        for (name, who, file) in [
            ("Jo Doe_7_assignsubmission_file", "Jo Doe (7)", ""),
            ("Jo Doe_7_assignsubmission_file_", "Jo Doe (7)", ""),
            (
                "g_1_2_Jo_7_assignsubmission_file_a_b.c",
                "g_1_2_Jo (7)",
                "a_b.c",
            ),
            ("Jo_7_assignsubmission_onlinetext", "Jo (7)", ""),
            ("Default group_assignsubmission_file", "Default group", ""),
        ] {
            let (found, rest) = split(name).unwrap();
            assert_eq!((&*found.label(), rest), (who, file));
        }
    }
}
