//! Reads the files of a student's attempts.

use super::commits::History;
use super::contents::{Programs, completed, program_of};
use super::download::{Download, Entry};
use super::git::Repository;
use super::layouts::Layout;
use super::pieces::{Attempts, Piece};
use super::uploads::{self, Upload};
use super::work::{Version, Work};
use crate::config::Config;
use crate::course::Deadline;
use crate::programs::Source;
use crate::programs::hand_in::{HandIn, LeftOut, Reader, Refusable, archive_stem, is_document};
use crate::support::error::Result;
use crate::support::text::quote;

pub struct Gatherer<'a> {
    pub config: &'a Config,
    pub problem: &'a str,
    pub download: &'a mut Download,
    pub layout: Layout,
}

impl Gatherer<'_> {
    pub fn work(&mut self, attempts: &Attempts, deadline: &Deadline) -> Result<Work> {
        let mut work = Work::default();
        for (attempt, parts) in attempts {
            let mut source = self.gather(parts, &mut work);
            if let ([part], Layout::Plain, Ok(present)) = (&parts[..], self.layout, &source)
                && let Some(clone) = clone_in(&part.entry)
            {
                work.is_clone = true;
                let repository = Repository::copy(self.download, &clone)?;
                match repository.and_then(|copy| {
                    History::of(self.config, self.problem, copy, present)?
                        .add_to(&mut work, deadline)
                }) {
                    Ok(()) => continue,
                    Err(cause) if deadline.due.is_some() => {
                        (work.versions, source) = (Vec::new(), Err(cause))
                    }
                    Err(cause) => work
                        .remarks
                        .push(format!("is graded without a time, because {cause}")),
                }
            }
            let earlier = work
                .versions
                .iter()
                .rev()
                .find_map(|version| version.source.as_ref().ok());
            let is_addition = self.layout == Layout::Ilias
                && parts.iter().all(|part| archive_stem(&part.file).is_none());
            if let (Some(old), Ok(new)) = (earlier, &source)
                && let Some(whole) = completed(self.config, old, new, is_addition)
            {
                if program_of(self.config, &whole) == program_of(self.config, old) {
                    let reason = "came later and changes no program, so the earlier attempt stands";
                    let files = new
                        .files
                        .keys()
                        .map(|path| path.to_string_lossy().into_owned());
                    work.left_out
                        .extend(files.map(|path| LeftOut { path, reason }));
                    continue;
                } else if !is_addition {
                    work.remarks.push(format!("sent only a part of a program in the {}, so the rest is taken from the attempt before", attempt.name));
                }
                source = Ok(whole);
            }
            if let Err(cause) = work.add(self.config, attempt.clone(), source) {
                work.versions = vec![Version {
                    attempt: attempt.clone(),
                    source: Err(cause),
                }];
            }
        }
        Ok(work)
    }

    fn gather(&mut self, parts: &[Piece], work: &mut Work) -> Refusable<Source> {
        let (mut reader, mut uploads) = (
            Reader::default().for_problem(self.config, self.problem),
            Vec::new(),
        );
        for part in parts {
            let mut files = self.download.read(&part.entry, &part.file, &mut reader)?;
            // A Canvas upload is opened now, so that its files replace those of earlier uploads.
            if part.attachment.is_some()
                && archive_stem(&part.file).is_some()
                && let Some((name, bytes)) = files.pop_first()
            {
                let inner = reader.read_archive(&name, &bytes)?;
                files = reader.without_wrapping_folders(inner);
            }
            uploads.push(Upload {
                attachment: part.attachment,
                files,
            });
        }
        let mut replaced = Vec::new();
        let files = uploads::join(uploads, &mut replaced);
        if let Some(path) = replaced.iter().find(|path| !is_document(path))
            && self.layout == Layout::Ilias
        {
            return Err(format!(
                "members of the team uploaded different versions of {}",
                quote(path)
            ));
        }
        let reason = "was replaced by another version of the same file";
        (reader.left_out).extend(replaced.into_iter().map(|path| LeftOut { path, reason }));
        work.programs = Programs::among(self.config, &files);
        let hand_in = HandIn::of(self.config, reader, files)?;
        work.left_out.extend(hand_in.left_out);
        Ok(hand_in.source)
    }
}

/// The git clone that `entry` is, or that is all it holds.
fn clone_in(entry: &Entry) -> Option<Entry> {
    if entry.is_clone() {
        return Some(entry.clone());
    }
    let mut children = entry
        .children()?
        .into_iter()
        .filter(Entry::may_hold_program);
    children
        .next()
        .filter(|only| only.is_clone() && children.next().is_none())
}
