//! Reads a class's download into the store. Every entry ends up in a submission or on the list of
//! what is unmatched, and a bad one costs only its own student.

mod bundle;
mod download;
mod names;
mod project;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use self::bundle::{Allowance, Files, Taken};
use self::download::{Download, Top};
use self::names::Claim;
use self::project::Upload;
use super::{Identity, Store, Submission, Unmatched};
use crate::config::Config;
use crate::programs::{Source, detect};
use crate::support::error::{Error, Result};
use crate::support::text::quote;

const NO_PROGRAM: &str = "it holds no program that a toolchain recognises";

/// One student's entries.
type HandIn = Vec<(Claim, Top)>;

pub struct Intake<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub problem: &'a str,
    /// For every submission, instead of the one that its files suggest.
    pub toolchain: Option<&'a str>,
}

impl Intake<'_> {
    pub fn read(&self, path: &Path) -> Result<()> {
        let (mut download, tops) = Download::open(path)?;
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
        let hand_ins = sort_out(tops, download.is_zip(), &mut unmatched);
        self.store.atomically(|| {
            let mut taken = 0;
            for (who, hand_in) in &hand_ins {
                match self.take(&mut download, &label, who, hand_in, &mut unmatched) {
                    Ok(()) => taken += 1,
                    Err(Error::Input(reason)) => {
                        let names = hand_in.iter().map(|(_, top)| &top.name);
                        unmatched.extend(names.map(|name| left_out(name, &reason)));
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

    /// An `Error::Input` says why the hand-in is nobody's.
    fn take(
        &self,
        download: &mut Download,
        label: &str,
        who: &Identity,
        hand_in: &HandIn,
        unmatched: &mut Vec<Unmatched>,
    ) -> Result<()> {
        let mut replaced = Vec::new();
        let gathered = self
            .gather(download, hand_in, &mut replaced)
            .and_then(|source| {
                let detected = detect(self.config, &source).map(|(name, _)| name);
                let has_source = |name: &&str| {
                    let extensions = &self.config.toolchains[*name].sources;
                    detected.is_some() || source.with_extensions(extensions).next().is_some()
                };
                let toolchain = self.toolchain.or(detected).filter(has_source);
                Ok((source, toolchain.ok_or(NO_PROGRAM)?.to_owned()))
            });
        let (source, toolchain, refusal) = match gathered {
            Ok((source, toolchain)) => (source, Some(toolchain), None),
            // A stray README or sheet is not a student.
            Err(cause) if cause == NO_PROGRAM && who.lms_id().is_none() && is_stray(hand_in) => {
                return Err(Error::input(cause));
            }
            Err(cause) => (Source::default(), None, Some(cause)),
        };
        let student = self.store.identify(who)?.id;
        // A hand-in that staff mended in a plain folder is as late as the one it replaces.
        let ranked = "student = ? AND problem = ? AND queue = 'ranked'";
        let stays_late = who.lms_id().is_none()
            && (self
                .store
                .submissions_where(ranked, (student, self.problem))?
                .last())
            .is_some_and(|earlier| earlier.marked_late);
        let draft = Submission {
            problem: self.problem.to_owned(),
            student,
            toolchain,
            origin: format!("{label}: {}", who.label()),
            submitted_at: hand_in
                .iter()
                .filter_map(|(_, top)| top.commit_time())
                .max(),
            marked_late: stays_late || hand_in.iter().any(|(claim, _)| claim.is_late),
            refusal,
            ..Submission::default()
        };
        let reason = format!("{} handed in another version of this file", who.label());
        unmatched.extend(replaced.iter().map(|path| left_out(path, &reason)));
        self.store.submit_if_changed(draft, &source)
    }

    fn gather(
        &self,
        download: &mut Download,
        hand_in: &HandIn,
        replaced: &mut Vec<String>,
    ) -> Taken<Source> {
        let mut allowance = Allowance::default();
        let mut uploads = Vec::new();
        for (claim, top) in hand_in {
            let mut files = download.read(top, &claim.file, &mut allowance)?;
            // Opened now, so that its files replace those of earlier uploads.
            if claim.attachment.is_some()
                && names::archive_stem(&claim.file).is_some()
                && let Some(bytes) = files.remove(&claim.file)
            {
                files = project::unwrapped(allowance.unpack(&claim.file, &bytes)?);
            }
            uploads.push(Upload {
                attachment: claim.attachment,
                files,
            });
        }
        let from_lms = hand_in
            .iter()
            .any(|(claim, _)| claim.who.lms_id().is_some());
        let files = project::join(uploads, replaced);
        project::shape(self.config, files, from_lms, &mut allowance, replaced)
    }
}

/// One student's files from a form, taken as those of a download are. The error says why not.
pub fn source_of_upload(
    config: &Config,
    upload: Vec<(PathBuf, Vec<u8>)>,
    limit: u64,
) -> Taken<Source> {
    let (mut files, mut allowance) = (Files::new(), Allowance::of(limit));
    for (path, bytes) in upload {
        let path = path.to_string_lossy().replace('\\', "/");
        allowance.take(&mut files, &path, Some(&bytes[..]))?;
    }
    project::shape(config, files, false, &mut allowance, &mut Vec::new())
}

fn is_stray(hand_in: &HandIn) -> bool {
    let is_container = |top: &Top| top.is_folder || names::archive_stem(&top.name).is_some();
    !hand_in.iter().any(|(_, top)| is_container(top))
}

fn left_out(path: &str, reason: &str) -> Unmatched {
    Unmatched {
        path: path.to_owned(),
        reason: reason.to_owned(),
    }
}

fn sort_out(
    tops: Vec<Top>,
    is_zip: bool,
    unmatched: &mut Vec<Unmatched>,
) -> BTreeMap<Identity, HandIn> {
    let (hollow, tops): (Vec<Top>, Vec<Top>) = tops.into_iter().partition(Top::is_hollow);
    let recognised = tops
        .iter()
        .filter_map(|top| names::of_lms(&top.name))
        .count();
    let is_from_lms = recognised > 0 && (is_zip || 2 * recognised >= tops.len());
    let mut hand_ins: BTreeMap<Identity, HandIn> = BTreeMap::new();
    for top in tops {
        let claim = match names::of_lms(&top.name).filter(|_| is_from_lms) {
            _ if top.name.contains('/') => Err("it leads out of the download"),
            Some(claim) => Ok(claim),
            None if is_from_lms => Err("it is not named as Canvas or Moodle names a hand-in"),
            None => Some(names::plain(&top.name, top.is_folder))
                .filter(|claim| !claim.who.name.is_empty() && !top.name.starts_with('.'))
                .ok_or("it is not named after a student"),
        };
        match claim {
            Ok(claim) => hand_ins
                .entry(claim.who.clone())
                .or_default()
                .push((claim, top)),
            Err(reason) => unmatched.push(left_out(&top.name, reason)),
        }
    }
    for top in hollow {
        if !names::of_lms(&top.name).is_some_and(|claim| hand_ins.contains_key(&claim.who)) {
            unmatched.push(left_out(&top.name, "it holds no file"));
        }
    }
    hand_ins
}
