//! Blackboard: `TITLE_USERNAME_attempt_2027-02-01-10-00-00_FILE`. Each attempt also has a receipt,
//! whose name ends in `.txt` right after the time. TITLE and USERNAME may both have underscores.

use std::collections::HashMap;

use jiff::Timestamp;
use jiff::civil::DateTime;

use crate::course::Identity;
use crate::course::intake::download::{Download, Entry};
use crate::course::intake::pieces::{Attempt, Piece, Sorted};
use crate::programs::hand_in::Refusable;
use crate::support::text::{self, quote};

const TIME_FORMAT: &str = "%Y-%m-%d-%H-%M-%S";
const TIME_LENGTH: usize = "2027-02-01-10-00-00".len();
/// Without a receipt, a shorter username is taken for the end of a longer one, as in `team_1`.
const SHORTEST_USERNAME: usize = 3;

struct Name<'a> {
    /// `TITLE_USERNAME`.
    head: &'a str,
    /// `attempt`, or its translation.
    word: &'a str,
    time: DateTime,
    /// `None` for the receipt.
    file: Option<&'a str>,
}

/// The first lines of a receipt: `Name: Ada Quill (aquill)`, the title, and the time with its zone.
struct Receipt {
    person: String,
    username: String,
    title: String,
    zone: String,
}

/// In another language than English, only a receipt among `all` the entries shows that it is Blackboard's.
pub fn is_named(entry: &Entry, all: &[Entry]) -> bool {
    let is_receipt = |other: &Entry| split(&other.name).is_some_and(|name| name.file.is_none());
    split(&entry.name).is_some_and(|name| name.word == "attempt" || all.iter().any(is_receipt))
}

/// Returns the entries that have other names.
pub fn sort<'a>(
    entries: Vec<&'a Entry>,
    download: &mut Download,
    local: &dyn Fn(DateTime) -> (Timestamp, String),
    sorted: &mut Sorted,
) -> Refusable<Vec<&'a Entry>> {
    let (mut named, mut strangers) = (Vec::new(), Vec::new());
    for entry in entries {
        match split(&entry.name) {
            Some(name) => named.push((entry, name)),
            None => strangers.push(entry),
        }
    }
    let (mut receipts, mut other_zone) = (HashMap::new(), None);
    for (entry, name) in named.iter().filter(|(_, name)| name.file.is_none()) {
        let receipt = Receipt::parse(&text::decode(&download.bytes(entry).unwrap_or_default()));
        let (stated, assumed) = (&receipt.zone, local(name.time).1);
        if is_abbreviation(stated) && stated.replace("GMT", "UTC") != assumed.replace("GMT", "UTC")
        {
            other_zone = Some(format!(
                "Blackboard's receipts give times in {stated}, but they were read as {assumed}; if that is \
                 wrong, grade the download again with --time-zone"
            ));
        }
        receipts.insert(name.head, receipt);
    }
    sorted.warnings.extend(other_zone);
    let heads = Vec::from_iter(named.iter().map(|(_, name)| name.head));
    let title_length = title_length(&heads, &receipts)?;
    for (entry, name) in &named {
        let username = &name.head[title_length..];
        let person = receipts.get(name.head).map(|receipt| &*receipt.person);
        let who = Identity {
            account: Some(Identity::named(username).name),
            ..Identity::named(person.filter(|name| !name.is_empty()).unwrap_or(username))
        };
        let attempt = Attempt {
            at: Some(local(name.time).0),
            is_late: false,
            name: format!("attempt of {}", name.time.strftime("%F %T")),
        };
        match name.file {
            Some(file) => sorted.add(who, attempt, Piece::new(entry, file)),
            // An attempt without a file still makes its student known.
            None => {
                _ = sorted
                    .students
                    .entry(who)
                    .or_default()
                    .entry(attempt)
                    .or_default()
            }
        }
    }
    Ok(strangers)
}

fn split(name: &str) -> Option<Name<'_>> {
    name.match_indices('_').find_map(|(at, _)| {
        let (time, rest) = name[at + 1..].split_at_checked(TIME_LENGTH)?;
        let time = DateTime::strptime(TIME_FORMAT, time).ok()?;
        let (head, word) = name[..at].rsplit_once('_')?;
        let file = match rest {
            ".txt" => None,
            _ => Some(rest.strip_prefix('_')?),
        };
        head.contains('_').then_some(Name {
            head,
            word,
            time,
            file,
        })
    })
}

/// The length of `TITLE_`, which all the `heads` start with.
fn title_length(heads: &[&str], receipts: &HashMap<&str, Receipt>) -> Refusable<usize> {
    let Some(first) = heads.first() else {
        return Ok(0);
    };
    let stated = heads.iter().find_map(|head| {
        let receipt = receipts.get(head)?;
        let before = head
            .strip_suffix(&receipt.username)
            .filter(|start| start.ends_with('_'));
        let is_title = |start: &&str| *start == format!("{}_", receipt.title);
        before.or(head.get(..receipt.title.len() + 1).filter(is_title))
    });
    let starts = Vec::from_iter(first.match_indices('_').map(|(at, _)| &first[..=at]));
    let all_have = |start: &str, least: usize| {
        (heads.iter()).all(|head| {
            head.strip_prefix(start)
                .is_some_and(|rest| rest.len() >= least)
        })
    };
    let shared = starts
        .iter()
        .rfind(|start| all_have(start, SHORTEST_USERNAME));
    let title = stated.or(shared.copied()).unwrap_or(starts[0]);
    match heads
        .iter()
        .find(|head| head.strip_prefix(title).is_none_or(str::is_empty))
    {
        None => Ok(title.len()),
        Some(other) => Err(format!(
            "{} does not start with {}, so these files seem to come from several of Blackboard's \
             assignments; keep each download apart",
            quote(other),
            quote(title)
        )),
    }
}

impl Receipt {
    fn parse(text: &str) -> Self {
        let value = |line| {
            let found = text.lines().nth(line).and_then(|line| line.split_once(':'));
            found.map_or("", |(_, value)| value.trim())
        };
        let in_brackets = value(0)
            .strip_suffix(')')
            .and_then(|rest| rest.rsplit_once('('));
        // A group's receipt has no username.
        let (person, username) = in_brackets.unwrap_or(("", value(0)));
        Self {
            person: person.trim().to_owned(),
            username: username.to_owned(),
            title: value(1).to_owned(),
            zone: value(2).rsplit(' ').next().unwrap_or_default().to_owned(),
        }
    }
}

fn is_abbreviation(zone: &str) -> bool {
    (3..=5).contains(&zone.len()) && zone.bytes().all(|byte| byte.is_ascii_uppercase())
}
