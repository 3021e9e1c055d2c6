//! A folder to publish: the leaderboard, and a page for each student at an address only they get.

use std::collections::HashSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::html::{GENERATOR, class};
use crate::course::{Gradebook, Row, Store};
use crate::support::content_hash::ContentHash;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::sheet::{Dialect, inert};

const INDEX: &str = "index.html";
const PRIVATE: &str = "feedback";

/// Returns the list of whose page is which. It lies beside the store, where nobody publishes it.
pub fn write(
    book: &Gradebook,
    toolchain: Option<&str>,
    store: &Store,
    folder: &Path,
) -> Result<PathBuf> {
    let course = std::path::absolute(store.path()).and_then(fs::canonicalize);
    if folder
        .canonicalize()
        .is_ok_and(|folder| course.is_ok_and(|store| store.starts_with(folder)))
    {
        return Err(Error::in_file(
            folder,
            "this folder holds the course's store; publish from a folder of its own",
        ));
    }
    let index = folder.join(INDEX);
    if fs::read(&index).is_ok_and(|old| !String::from_utf8_lossy(&old).contains(GENERATOR)) {
        return Err(Error::in_file(
            &index,
            "podium did not write this page; choose another folder",
        ));
    }
    let private = folder.join(PRIVATE);
    fs::create_dir_all(&private).map_err(|cause| Error::unwritable(folder, &cause))?;
    let save = |path: &Path, bytes: &[u8]| files::write(path, |file| file.write_all(bytes));
    // Without this a web server would list the folder.
    save(
        &private.join(INDEX),
        b"<!DOCTYPE html><title>Feedback</title>Use the address that you were sent.\n",
    )?;

    let key = store.page_key()?;
    let assignment = Vec::from_iter([book.problem.as_str()].into_iter().chain(toolchain)).join("-");
    let mut links = vec![["name", "email", "lms_id", "pseudonym", "page"].map(String::from)];
    // Several assignments may share the folder, so each page says whose export it belongs to.
    let mark = format!(
        "<!-- export {} -->\n",
        ContentHash::default().with(&key).with(&assignment).key()
    );
    let mut written = HashSet::from([private.join(INDEX)]);
    for row in &book.rows {
        let address = format!("{PRIVATE}/{}.html", page_name(&key, &assignment, row));
        let page = class::personal_page(book, row, Some("../index.html")) + &mark;
        save(&folder.join(&address), page.as_bytes())?;
        written.insert(folder.join(&address));
        let who = &row.student.identity;
        let cells = [
            &who.name,
            who.email.as_deref().unwrap_or(""),
            who.lms_id().unwrap_or(""),
            &row.pseudonym,
            &address,
        ];
        links.push(cells.map(inert));
    }
    save(&index, class::leaderboard_page(book).as_bytes())?;
    let list = store
        .path()
        .with_file_name(format!("{assignment}-links.csv"));
    remove_former_pages(&private, &written, &mark, &list)?;
    files::write_private(&list, &Dialect::PLAIN.write(links))?;
    Ok(list)
}

/// Removes this assignment's pages of people who have left the class. An older podium did not mark
/// its pages, but they are in the list that it wrote.
fn remove_former_pages(
    private: &Path,
    written: &HashSet<PathBuf>,
    mark: &str,
    list: &Path,
) -> Result<()> {
    let listed = fs::read_to_string(list).unwrap_or_default();
    let entries = fs::read_dir(private).map_err(|cause| Error::unreadable(private, &cause))?;
    for entry in entries
        .flatten()
        .filter(|entry| !written.contains(&entry.path()))
    {
        let (path, name) = (entry.path(), entry.file_name());
        let is_listed = listed.contains(&format!(",{PRIVATE}/{}\n", name.display()));
        if is_listed || fs::read_to_string(&path).is_ok_and(|page| page.ends_with(mark)) {
            fs::remove_file(&path).map_err(|cause| Error::unwritable(&path, &cause))?;
        }
    }
    Ok(())
}

fn page_name(key: &str, assignment: &str, row: &Row) -> String {
    // A team member whom only judge.toml knows has no lasting id.
    let who = match row.student.id {
        id @ 0.. => format!("id {id}"),
        _ => format!("name {}", row.student.identity.name),
    };
    ContentHash::default()
        .with(key)
        .with(assignment)
        .with(who)
        .key()
}
