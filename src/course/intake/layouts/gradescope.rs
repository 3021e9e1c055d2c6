//! Gradescope's export: a folder `submission_ID` for each active submission. Only
//! `submission_metadata.yml` says whose it is, and when it came.

use std::collections::HashMap;

use jiff::Timestamp;
use yaml_rust2::{Yaml, YamlLoader};

use crate::course::Identity;
use crate::course::intake::download::{Download, Entry};
use crate::course::intake::pieces::{Attempt, Piece, Sorted, is_number};
use crate::programs::hand_in::Refusable;
use crate::support::text;

const METADATA: &str = "submission_metadata.yml";
/// `submission_1` is more likely a name that staff have chosen.
const SHORTEST_ID: usize = 4;

pub fn has_metadata(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| entry.name == METADATA)
}

pub fn is_named(entry: &Entry) -> bool {
    (entry.name.strip_prefix("submission_"))
        .is_some_and(|id| is_number(id) && id.len() >= SHORTEST_ID)
}

/// Returns no entries: each one that the metadata lacks is listed with that reason.
pub fn sort<'a>(
    entries: Vec<&'a Entry>,
    download: &mut Download,
    sorted: &mut Sorted,
) -> Refusable<Vec<&'a Entry>> {
    let mut entries: HashMap<&str, &Entry> = entries.iter().map(|own| (&*own.name, *own)).collect();
    let metadata = entries.remove(METADATA).ok_or_else(|| {
        format!("this looks like Gradescope's export, but {METADATA}, which names the students, is missing")
    })?;
    let bytes = download
        .bytes(metadata)
        .map_err(|cause| format!("{METADATA}: {cause}"))?;
    let documents = YamlLoader::load_from_str(&text::decode(&bytes))
        .map_err(|cause| format!("{METADATA}:{}: {}", cause.marker().line(), cause.info()))?;
    let mut has_groups = false;
    for (key, record) in documents.iter().filter_map(Yaml::as_hash).flatten() {
        let name = key.as_str().unwrap_or_default();
        let people = field(record, "submitters").as_vec().into_iter().flatten();
        let people = Vec::from_iter(people.filter_map(person));
        let Some(entry) = entries.remove(name) else {
            sorted.leave_out(
                name,
                format_args!("{METADATA} lists it, but the export has no file of it"),
            );
            continue;
        };
        let at = scalar(record, "created_at").map(|text| {
            time(&text)
                .ok_or_else(|| format!("{METADATA}: {name}: {} is not a time", text::quote(text)))
        });
        let attempt = Attempt {
            at: at.transpose()?,
            is_late: false,
            name: name.to_owned(),
        };
        if people.is_empty() {
            sorted.leave_out(name, format_args!("{METADATA} names no student for it"));
        }
        has_groups |= people.len() > 1;
        for who in people {
            let file = if entry.is_folder { "" } else { name };
            sorted.add(who, attempt.clone(), Piece::new(entry, file));
        }
    }
    for name in entries.into_keys() {
        sorted.leave_out(name, format_args!("{METADATA} does not list it"));
    }
    if has_groups {
        let text = "each member of a Gradescope group is judged and timed separately; list the \
                    groups in judge.toml's [teams] to give their members one result";
        sorted.warnings.push(text.to_owned());
    }
    Ok(Vec::new())
}

/// The keys are Ruby's symbols, as in `:name`.
fn field<'a>(record: &'a Yaml, key: &str) -> &'a Yaml {
    let keys = [format!(":{key}"), key.to_owned()].map(Yaml::String);
    let found = keys.iter().find_map(|key| record.as_hash()?.get(key));
    found.unwrap_or(&Yaml::BadValue)
}

fn scalar(record: &Yaml, key: &str) -> Option<String> {
    let text = match field(record, key) {
        Yaml::String(text) | Yaml::Real(text) => text.trim().to_owned(),
        Yaml::Integer(number) => number.to_string(),
        _ => return None,
    };
    Some(text).filter(|text| !text.is_empty())
}

fn person(record: &Yaml) -> Option<Identity> {
    let (email, account) = (scalar(record, "email"), scalar(record, "sid"));
    let name = scalar(record, "name")
        .or(email.clone())
        .or(account.clone())?;
    Some(Identity {
        email,
        account,
        ..Identity::named(&name)
    })
}

/// As in `2027-02-01 10:00:00.5 Z` or `… -08:00`. In YAML, a time without an offset is in UTC.
fn time(text: &str) -> Option<Timestamp> {
    let text = text
        .replacen(' ', "T", usize::from(!text.contains('T')))
        .replace(' ', "");
    let time = text
        .parse::<Timestamp>()
        .or_else(|_| format!("{text}Z").parse())
        .ok()?;
    // The store keeps milliseconds.
    Timestamp::from_millisecond(time.as_millisecond()).ok()
}
