//! Finds the student in the names that Canvas and Moodle give the entries of a download.

use crate::course::Identity;
use crate::programs::hand_in::archive_stem;

const MOODLE_MARK: &str = "_assignsubmission_";
/// Canvas's endings for a hand-in that is not a file.
const CANVAS_PAGES: [&str; 2] = ["text.html", "link.html"];

/// What the name of an entry says.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct EntryName {
    pub who: Identity,
    pub is_late: bool,
    /// The entry's name as the student gave it; empty for the student's own folder.
    pub file: String,
    /// Canvas's number for the upload, which rises with time.
    pub attachment: Option<u64>,
}

pub fn of_lms(name: &str) -> Option<EntryName> {
    moodle(name).or_else(|| canvas(name))
}

/// `Ada Lovelace/`, `ada.c` or `ada.zip`.
pub fn plain(name: &str, is_folder: bool) -> EntryName {
    let stem = archive_stem(name).or_else(|| Some(name.rsplit_once('.')?.0));
    EntryName {
        who: Identity::named(stem.filter(|_| !is_folder).unwrap_or(name)),
        file: if is_folder { "" } else { name }.to_owned(),
        ..EntryName::default()
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// `NAME_PARTICIPANT_assignsubmission_PLUGIN`, then nothing, `_` or `_FILE`.
fn moodle(name: &str) -> Option<EntryName> {
    let (person, rest) = name.split_once(MOODLE_MARK)?;
    let (person, id) = person.rsplit_once('_').filter(|(_, id)| is_number(id))?;
    let person = Some(person).filter(|person| !person.trim().is_empty());
    Some(EntryName {
        who: Identity {
            moodle_id: Some(id.to_owned()),
            ..Identity::named(person.unwrap_or(id))
        },
        file: rest.split_once('_').map_or("", |(_, file)| file).to_owned(),
        ..EntryName::default()
    })
}

/// `NAME[_LATE]_USER_ATTACHMENT_FILE`, or `[LATE_]anon_ID_ATTACHMENT_FILE`.
fn canvas(name: &str) -> Option<EntryName> {
    let words = Vec::from_iter(name.split('_'));
    let is_mark = |word: &&str| word.eq_ignore_ascii_case("late");
    let upload = |rest: &[&str]| match rest {
        [page] if CANVAS_PAGES.contains(page) => Some((Some(0), page.to_string())),
        [number, file @ ..] if is_number(number) && !file.is_empty() => {
            Some((number.parse().ok(), file.join("_")))
        }
        _ => None,
    };
    let named = |who, is_late, (attachment, file)| EntryName {
        who,
        is_late,
        file,
        attachment,
    };
    let is_late = words.first().is_some_and(is_mark);
    if let ["anon", id, rest @ ..] = &words[usize::from(is_late)..] {
        let who = Identity::named(&format!("anon_{id}"));
        return Some(named(who, is_late, upload(rest)?));
    }
    (1..words.len())
        .filter(|&at| is_number(words[at]))
        .find_map(|at| {
            let is_late = at > 1 && is_mark(&words[at - 1]);
            let person = words[..at - usize::from(is_late)].join("_");
            let who = Identity {
                canvas_id: Some(words[at].to_owned()),
                ..Identity::named(if person.is_empty() {
                    words[at]
                } else {
                    &person
                })
            };
            Some(named(who, is_late, upload(&words[at + 1..])?))
        })
}

/// `energy.c` for `energy-2.c`, which is what Canvas calls a third upload of it.
pub fn before_renaming(file: &str) -> Option<String> {
    let (start, rest) = file.rsplit_once('-')?;
    let (number, ending) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
    let is_renamed = is_number(number) && number.len() <= 2 && !start.is_empty();
    is_renamed.then(|| format!("{start}{ending}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn names_from_both_systems_are_taken_apart() {
        for (name, expected) in [
            ("doejo_12_345_a_b.c", Some(("doejo (12)", false, "a_b.c"))),
            ("doejo_LATE_12_3_4_5.c", Some(("doejo (12)", true, "4_5.c"))),
            ("doejo_late_12_3_a.c", Some(("doejo (12)", true, "a.c"))),
            ("late_12_3_a.c", Some(("late (12)", false, "a.c"))),
            ("_12_3_a.c", Some(("12", false, "a.c"))),
            ("李明_12_link.html", Some(("李明 (12)", false, "link.html"))),
            ("LATE_anon_x7Yz_3_a.c", Some(("anon_x7Yz", true, "a.c"))),
            (
                "Jo Doe_7_assignsubmission_file",
                Some(("Jo Doe (7)", false, "")),
            ),
            (
                "Jo Doe_7_assignsubmission_file_",
                Some(("Jo Doe (7)", false, "")),
            ),
            (
                "g_1_2_Jo_7_assignsubmission_file_a_b.c",
                Some(("g_1_2_Jo (7)", false, "a_b.c")),
            ),
            (
                "Jo_7_assignsubmission_onlinetext",
                Some(("Jo (7)", false, "")),
            ),
            ("group_12.c", None),
            ("group_12_final.c", None),
        ] {
            let found = of_lms(name).map(|named| (named.who.label(), named.is_late, named.file));
            let expected = expected.map(|(who, late, file)| (who.into(), late, file.into()));
            assert_eq!(found, expected, "{name}");
        }
    }

    #[test]
    fn only_a_counter_is_taken_for_a_renaming() {
        let names = [
            "a-1.c",
            "Makefile-12",
            "a-b-2.tar.gz",
            "a-2027.c",
            "a-b.c",
            "-1.c",
        ];
        let originals = names.map(|name| before_renaming(name).unwrap_or_default());
        assert_eq!(originals, ["a.c", "Makefile", "a-b.tar.gz", "", "", ""]);
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn the_file_is_always_the_end_of_the_name(
            name in "(_|-|\\.|LATE|anon|1|99999999999999999999|é|İ|assignsubmission|text.html|.ZIP){0,9}"
        ) {
            let named = of_lms(&name).unwrap_or_else(|| plain(&name, false));
            prop_assert!(name.ends_with(&named.file));
            prop_assert!(before_renaming(&name).is_none_or(|short| short.len() < name.len()));
        }
    }
}
