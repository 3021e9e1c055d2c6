//! Joins a student's separate uploads into one hand-in.

use super::layouts::before_renaming;
use crate::programs::hand_in::{Files, has_main, is_mentioned};

/// One entry at the top of a download.
pub struct Upload {
    pub attachment: Option<u64>,
    pub files: Files,
}

/// Joins the uploads, undoing Canvas's renaming. `replaced` gets the paths that a later upload replaces.
pub fn join(mut uploads: Vec<Upload>, replaced: &mut Vec<String>) -> Files {
    uploads.sort_by_key(|upload| upload.attachment);
    let originals = Vec::from_iter(uploads.iter().map(|upload| {
        let (name, _) = upload.files.first_key_value()?;
        let is_from_canvas = upload.attachment.is_some() && upload.files.len() == 1;
        before_renaming(name).filter(|_| {
            is_from_canvas && !uploads.iter().any(|other| is_mentioned(&other.files, name))
        })
    }));
    let mut joined = Files::new();
    for (upload, original) in uploads.into_iter().zip(originals) {
        for (path, bytes) in upload.files {
            // part-1.c with `main` and part-2.c without are two files, not two versions of one.
            let is_version = |name: &String| {
                (joined.get(name)).is_none_or(|other| has_main(other) == has_main(&bytes))
            };
            let path = original.clone().filter(is_version).unwrap_or(path);
            let older = joined.insert(path.clone(), bytes);
            replaced.extend(
                older
                    .filter(|older| !older.is_empty() && *older != joined[&path])
                    .map(|_| path),
            );
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    fn joined(uploads: &[(&str, &str)]) -> Vec<String> {
        let upload = |(number, (name, text)): (u64, &(&str, &str))| Upload {
            attachment: Some(number),
            files: Files::from([(name.to_string(), text.as_bytes().to_vec())]),
        };
        let files = join((1..).zip(uploads).map(upload).collect(), &mut Vec::new());
        let show = |(path, bytes)| format!("{path}={}", String::from_utf8(bytes).unwrap());
        files.into_iter().map(show).collect()
    }

    #[test]
    fn a_renamed_upload_gets_its_name_back_unless_the_name_is_its_own() {
        assert_eq!(
            joined(&[("a.c", "main(1"), ("a-1.c", "main(2")]),
            ["a.c=main(2"]
        );
        assert_eq!(
            joined(&[("a-3.c", "u.h"), ("u-3.h", "")]),
            ["a.c=u.h", "u.h="]
        );
        assert_eq!(
            joined(&[("a.c", "u-3.h"), ("u-3.h", "")]),
            ["a.c=u-3.h", "u-3.h="]
        );
        assert_eq!(
            joined(&[("p-1.c", "main("), ("p-2.c", "")]),
            ["p-2.c=", "p.c=main("]
        );
    }
}
