//! A download may be read many times. Files that were stored before stay one submission.

use std::path::Path;

use crate::config::Config;
use crate::course::{Detail, Store, Submission};
use crate::judge::Verdict;
use crate::programs::hand_in::{HandIn, Reader, archive_stem};
use crate::programs::{Source, is_code};
use crate::support::error::Result;

/// Stores of schema 1 hold refusals that end like this. Such hand-ins are accepted today.
const LIFTED_REFUSALS: [&str; 2] = ["is a link, not a plain file", "more than 64 MiB"];

/// `earlier` are the student's submissions. The last one from the same download, and the last one
/// of all, are compared with `source`.
pub fn submit_if_changed(
    store: &Store,
    config: &Config,
    draft: Submission,
    source: &Source,
    earlier: &[Submission],
) -> Result<()> {
    let from_there = earlier.iter().rfind(|old| old.origin == draft.origin);
    for old in from_there.into_iter().chain(earlier.last()) {
        let is_from_schema_1 = store.was_read_under_schema_1(old.id)?;
        let is_lifted = |refusal: &String| LIFTED_REFUSALS.iter().any(|end| refusal.ends_with(end));
        let is_same = if is_from_schema_1
            && old.origin == draft.origin
            && old.refusal.as_ref().is_some_and(is_lifted)
        {
            // It keeps its place, so that it does not displace the copy that staff have mended.
            store.lift_refusal(old.id, draft.refusal.as_deref(), source)?;
            true
        } else if old.refusal != draft.refusal {
            false
        } else {
            let is_last = earlier.last() == Some(old);
            old.source_hash == source.hash().key()
                || (is_from_schema_1 && reads_the_same(store, config, old, source, is_last)?)
        };
        if is_same {
            return store.update_submission(old.id, &draft);
        }
    }
    store.submit(draft, source).map(drop)
}

/// Schema 1 had other rules for empty folders, archives and encodings. The same hand-in must not
/// become a new submission for that alone, unless the old rules may be why it failed to build.
fn reads_the_same(
    store: &Store,
    config: &Config,
    old: &Submission,
    new: &Source,
    is_last: bool,
) -> Result<bool> {
    let stored = store.source(old)?;
    let files = stored
        .files
        .iter()
        .map(|(path, bytes)| (path.to_string_lossy().into_owned(), bytes.clone()));
    let Ok(HandIn { source: today, .. }) = HandIn::of(config, Reader::default(), files.collect())
    else {
        return Ok(false);
    };
    let results = store.results(old.id, Detail::Brief)?;
    if is_last
        && results
            .iter()
            .any(|result| result.entry.verdict == Verdict::CompileError)
    {
        return Ok(stored.converted().files == new.files);
    }
    let has_archive = new
        .files
        .keys()
        .any(|path| archive_stem(&path.to_string_lossy()).is_some());
    let may_differ =
        |path: &Path, bytes: &[u8]| !is_code(path) && (bytes.is_empty() || has_archive);
    let is_within = |one: &Source, other: &Source| {
        one.files.iter().all(|(path, bytes)| {
            other
                .files
                .get(path)
                .map_or(may_differ(path, bytes), |own| own == bytes)
        })
    };
    Ok(is_within(&today, new) && is_within(new, &today))
}
