//! What of a result may leave the server.

use std::env;
use std::path::Path;

use crate::config::{CaseKind, Clock, Config};
use crate::judge::Report;
use crate::support::cache;

/// Of a hidden case, only the verdict and the ranking's time leave the server. The judge has
/// withheld its input and output; this drops the other numbers, which a program could choose so as
/// to spell out what it read.
pub fn disclosed(config: &Config, mut report: Report) -> Report {
    // A built-in problem counts the work in the hidden input. Any other has it from the settings.
    let is_work_public = (config.problem(&report.problem)).is_ok_and(|(_, own)| !own.is_built_in());
    let hidden = Vec::from_iter(
        report
            .cases
            .iter_mut()
            .filter(|case| case.hidden)
            .map(|case| {
                case.work = case.work.filter(|_| is_work_public);
                case.case.clone()
            }),
    );
    for entry in &mut report.entries {
        // These name files on the server.
        entry.input = None;
        let of_cases = entry.cases.iter_mut().map(|result| &mut result.message);
        let texts = [&mut entry.message, &mut entry.output]
            .into_iter()
            .chain(of_cases);
        let notes = entry.explanation.iter_mut().flat_map(|own| &mut own.notes);
        for text in texts.flatten().chain(&mut entry.remarks).chain(notes) {
            *text = without_server_paths(config, text);
        }
        for result in entry
            .cases
            .iter_mut()
            .filter(|result| hidden.contains(&result.case))
        {
            if result.kind == CaseKind::Check {
                (result.judged_s, result.reported_s, result.interval_s) = (None, None, None);
            } else if report.clock == Clock::Judged {
                result.reported_s = None;
            }
            result.samples.clear();
        }
    }
    report
}

/// Shortens each path in the course's folder, the cache, the temporary folder or the server's home to
/// its file's name.
pub fn without_server_paths(config: &Config, text: &str) -> String {
    let (temporary, home) = (env::temp_dir(), env::home_dir());
    let folders = [
        config.folder(),
        cache::root().ok(),
        Some(&*temporary),
        home.as_deref(),
    ];
    let folders = folders
        .into_iter()
        .flatten()
        .filter(|folder| folder.parent().is_some());
    let mut folders = Vec::from_iter(folders);
    // One may lie inside another, and have blanks in its name.
    folders.sort_by_key(|folder| usize::MAX - folder.as_os_str().len());
    folders.into_iter().fold(text.to_owned(), |text, folder| {
        without_folder(&text, folder)
    })
}

fn without_folder(text: &str, folder: &Path) -> String {
    let prefix = format!("{}/", folder.to_string_lossy().trim_end_matches('/'));
    let ends_path = |letter: char| letter.is_whitespace() || ":,;'\"`()<>".contains(letter);
    let mut pieces = text.split(&prefix);
    let mut short = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        // As in `src/tmp/a.c`, where the folder's name is only a part of another path.
        if short.ends_with(char::is_alphanumeric)
            && !short.ends_with("-I")
            && !short.ends_with("-L")
        {
            short += &prefix;
            short += piece;
        } else {
            let path = piece.split(ends_path).next().unwrap_or_default();
            short += &piece[path.rfind('/').map_or(0, |slash| slash + 1)..];
        }
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_on_the_server_becomes_its_files_name() {
        let short = |text| without_folder(text, Path::new("/srv/my course"));
        assert_eq!(
            short("/srv/my course/a/b.c:3: no `/srv/my course/x`, a/b"),
            "b.c:3: no `x`, a/b"
        );
        assert_eq!(short("cc -I/srv/my course/staff/include"), "cc -Iinclude");
        assert_eq!(short("lib/srv/my course/a.c"), "lib/srv/my course/a.c");
    }
}
