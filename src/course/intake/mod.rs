//! Reads a class's download into the store. Every entry ends up in a submission or on the list of
//! what is unmatched, and a bad one costs only its own student.

mod download;
mod names;
mod reread;
mod uploads;

use std::collections::BTreeMap;
use std::path::Path;

use self::download::{Download, TopEntry};
use self::names::EntryName;
use self::uploads::Upload;
use super::{Identity, Store, Submission, Unmatched};
use crate::config::Config;
use crate::programs::hand_in::{
    HandIn, LeftOut, Reader, Refusable, archive_stem, without_wrapping_folders,
};
use crate::programs::{Source, choose_toolchain, detect};
use crate::support::error::{Error, Result};
use crate::support::text::quote;

const NO_PROGRAM: &str = "it holds no program that a toolchain recognises";

/// One student's entries.
type Entries = Vec<(EntryName, TopEntry)>;

pub struct Intake<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub problem: &'a str,
    /// For every submission, instead of the one that its files suggest.
    pub toolchain: Option<&'a str>,
}

impl Intake<'_> {
    pub fn read(&self, path: &Path) -> Result<()> {
        let (mut download, entries) = Download::open(path)?;
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self
            .config
            .folder()
            .is_some_and(|course| course.starts_with(&real))
        {
            let cause = "this folder holds the course itself; give the one with the submissions";
            return Err(Error::in_file(path, cause));
        }
        let label = real.file_name().unwrap_or_default().to_string_lossy();
        let mut unmatched = Vec::new();
        let hand_ins = by_student(entries, download.is_zip(), &mut unmatched);
        self.store.atomically(|| {
            let mut taken = 0;
            for (who, hand_in) in &hand_ins {
                match self.take(&mut download, &label, who, hand_in, &mut unmatched) {
                    Ok(()) => taken += 1,
                    Err(Error::Input(reason)) => {
                        let names = hand_in.iter().map(|(_, entry)| &entry.name);
                        unmatched.extend(names.map(|name| unmatched_entry(name, &reason)));
                    }
                    Err(failure) => return Err(failure),
                }
            }
            if taken == 0 {
                let listed = unmatched.iter().take(10);
                let listed =
                    listed.map(|item| format!("\n  {}: {}", quote(&item.path), item.reason));
                let cause = format!("there is no submission in it{}", String::from_iter(listed));
                return Err(Error::in_file(path, cause));
            }
            for item in &mut unmatched {
                item.path = format!("{label}/{}", item.path);
            }
            self.store.set_unmatched(self.problem, &label, &unmatched)
        })
    }

    /// An `Error::Input` says why the hand-in belongs to no student.
    fn take(
        &self,
        download: &mut Download,
        label: &str,
        who: &Identity,
        hand_in: &Entries,
        unmatched: &mut Vec<Unmatched>,
    ) -> Result<()> {
        let mut left_out = Vec::new();
        let (source, toolchain, refusal) = match self.gather(download, hand_in, &mut left_out) {
            Ok(source) => match self.toolchain_for(&source)? {
                Some(toolchain) => (source, Some(toolchain.to_owned()), None),
                // A stray README or sheet is not a student.
                None if who.lms_id().is_none() && left_out.is_empty() && is_stray(hand_in) => {
                    return Err(Error::input(NO_PROGRAM));
                }
                None => {
                    let hint = left_out.first().map(|item| format!("; {item}"));
                    (
                        Source::default(),
                        None,
                        Some(format!("{NO_PROGRAM}{}", hint.unwrap_or_default())),
                    )
                }
            },
            Err(cause) => (Source::default(), None, Some(cause)),
        };
        let student = self.store.identify(who)?.id;
        // A hand-in that staff mended in a plain folder is as late as the one it replaces.
        let earlier = self.store.ranked_submissions(self.problem, Some(student))?;
        let stays_late =
            who.lms_id().is_none() && earlier.last().is_some_and(|earlier| earlier.marked_late);
        let draft = Submission {
            problem: self.problem.to_owned(),
            student,
            toolchain,
            origin: format!("{label}: {}", who.label()),
            submitted_at: hand_in
                .iter()
                .filter_map(|(_, entry)| entry.commit_time())
                .max(),
            marked_late: stays_late || hand_in.iter().any(|(named, _)| named.is_late),
            refusal,
            ..Submission::default()
        };
        let listed = |LeftOut { path, reason }| Unmatched {
            path,
            reason: format!("in the hand-in of {}, this {reason}", who.label()),
        };
        unmatched.extend(left_out.into_iter().map(listed));
        reread::submit_if_changed(self.store, self.config, draft, &source, &earlier)
    }

    /// `None` if there is nothing to build, even where the toolchain is given.
    fn toolchain_for(&self, source: &Source) -> Result<Option<&str>> {
        let has_source = |name: &&str| {
            let extensions = &self.config.toolchains[*name].sources;
            detect(self.config, source).is_some()
                || source.with_extensions(extensions).next().is_some()
        };
        Ok(choose_toolchain(self.config, self.problem, self.toolchain, source)?.filter(has_source))
    }

    fn gather(
        &self,
        download: &mut Download,
        hand_in: &Entries,
        left_out: &mut Vec<LeftOut>,
    ) -> Refusable<Source> {
        let (mut reader, mut uploads) = (Reader::default(), Vec::new());
        for (named, entry) in hand_in {
            let mut files = download.read(entry, &named.file, &mut reader)?;
            // A Canvas upload is opened now, so that its files replace those of earlier uploads.
            if named.attachment.is_some()
                && archive_stem(&named.file).is_some()
                && let Some((name, bytes)) = files.pop_first()
            {
                files = without_wrapping_folders(reader.read_archive(&name, &bytes)?);
            }
            uploads.push(Upload {
                attachment: named.attachment,
                files,
            });
        }
        let mut replaced = Vec::new();
        let files = uploads::join(uploads, &mut replaced);
        let reason = "was replaced by another version of the same file";
        reader
            .left_out
            .extend(replaced.into_iter().map(|path| LeftOut { path, reason }));
        let hand_in = HandIn::of(self.config, reader, files)?;
        *left_out = hand_in.left_out;
        Ok(hand_in.source)
    }
}

fn is_stray(hand_in: &Entries) -> bool {
    let is_container = |entry: &TopEntry| entry.is_folder || archive_stem(&entry.name).is_some();
    !hand_in.iter().any(|(_, entry)| is_container(entry))
}

fn unmatched_entry(path: &str, reason: &str) -> Unmatched {
    Unmatched {
        path: path.to_owned(),
        reason: reason.to_owned(),
    }
}

fn by_student(
    entries: Vec<TopEntry>,
    is_zip: bool,
    unmatched: &mut Vec<Unmatched>,
) -> BTreeMap<Identity, Entries> {
    let (empty, entries): (Vec<TopEntry>, Vec<TopEntry>) =
        entries.into_iter().partition(TopEntry::holds_no_file);
    let recognised = entries
        .iter()
        .filter_map(|entry| names::of_lms(&entry.name))
        .count();
    let is_from_lms = recognised > 0 && (is_zip || 2 * recognised >= entries.len());
    let mut hand_ins: BTreeMap<Identity, Entries> = BTreeMap::new();
    for entry in entries {
        let named = match names::of_lms(&entry.name).filter(|_| is_from_lms) {
            _ if entry.name.contains('/') => Err("it leads out of the download"),
            Some(named) => Ok(named),
            None if is_from_lms => Err("it is not named as Canvas or Moodle names a hand-in"),
            None => Some(names::plain(&entry.name, entry.is_folder))
                .filter(|named| !named.who.name.is_empty() && !entry.name.starts_with('.'))
                .ok_or("it is not named after a student"),
        };
        match named {
            Ok(named) => hand_ins
                .entry(named.who.clone())
                .or_default()
                .push((named, entry)),
            Err(reason) => unmatched.push(unmatched_entry(&entry.name, reason)),
        }
    }
    for entry in empty {
        if !names::of_lms(&entry.name).is_some_and(|named| hand_ins.contains_key(&named.who)) {
            unmatched.push(unmatched_entry(&entry.name, "it holds no file"));
        }
    }
    hand_ins
}
