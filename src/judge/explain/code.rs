//! The source files that a program was built from, and places in them.

use std::path::{Path, PathBuf};

use super::results::Place;
use crate::programs::Source;
use crate::support::text;

const LONGEST_SOURCE: usize = 1 << 20;
const MOST_QUOTED_LETTERS: usize = 120;
/// The folders of libraries, whose files may have the same names as a student's.
const FOREIGN: [&str; 3] = ["/usr/", "/rustc/", "/opt/"];

#[derive(Default)]
pub struct Code(Vec<File>);

struct File {
    /// As the compiler saw it.
    built_as: PathBuf,
    /// As its author knows it.
    name: String,
    lines: Vec<String>,
}

impl Code {
    /// `built` may be one folder of `hand_in`, with the course's files added.
    pub fn new(built: &Source, hand_in: &Source) -> Self {
        let file = |(path, bytes): (&PathBuf, &Vec<u8>)| {
            let mut handed_in = hand_in.files.iter();
            let original = handed_in.find(|(own, same)| own.ends_with(path) && *same == bytes);
            File {
                built_as: path.clone(),
                name: original
                    .map_or(path, |(own, _)| own)
                    .to_string_lossy()
                    .into_owned(),
                lines: text::with_plain_line_ends(&text::decode(bytes))
                    .lines()
                    .map(String::from)
                    .collect(),
            }
        };
        Self(
            built
                .files
                .iter()
                .filter(|(_, bytes)| bytes.len() <= LONGEST_SOURCE)
                .map(file)
                .collect(),
        )
    }

    /// The place that a tool calls `path` and `line`, if it is in one of these files.
    pub fn place(&self, path: &str, line: usize) -> Option<Place> {
        let named = Path::new(path);
        // A compiler that runs in a subfolder leaves that folder out.
        let fits = |file: &&File| named.ends_with(&file.built_as) || file.built_as.ends_with(named);
        let file = self
            .0
            .iter()
            .filter(fits)
            .max_by_key(|file| file.built_as.as_os_str().len())?;
        let is_foreign =
            FOREIGN.iter().any(|folder| path.starts_with(folder)) || path.contains("/podium_");
        (!is_foreign && (1..=file.lines.len()).contains(&line)).then(|| Place {
            file: file.name.clone(),
            line,
        })
    }

    pub fn lines_of(&self, file: &str) -> &[String] {
        let found = self.0.iter().find(|own| own.name == file);
        found.map_or(&[], |own| &own.lines)
    }

    pub fn quote(&self, place: &Place) -> String {
        let line = self.lines_of(&place.file).get(place.line - 1);
        line.map_or("", |line| line.trim())
            .chars()
            .take(MOST_QUOTED_LETTERS)
            .collect()
    }

    /// The only line for which `is_wanted` holds.
    pub fn only_line(&self, is_wanted: impl Fn(&str) -> bool) -> Option<Place> {
        let lines = self
            .0
            .iter()
            .flat_map(|file| (1..).zip(&file.lines).map(move |line| (file, line)));
        let mut wanted =
            lines.filter(|(_, (_, text))| !text.trim_start().starts_with("//") && is_wanted(text));
        let (file, (line, _)) = wanted.next()?;
        wanted.next().is_none().then(|| Place {
            file: file.name.clone(),
            line,
        })
    }

    /// The OpenMP directive with `word` that is nearest to `place`. Compilers put a directive's call
    /// on its own line or on a neighbour.
    pub fn directive_near(&self, place: &Place, word: &str) -> Option<Place> {
        let lines = self.lines_of(&place.file);
        let has_word = |&line: &usize| {
            let text = lines
                .get(line.wrapping_sub(1))
                .and_then(|text| directive(text));
            text.is_some_and(|text| text.contains(word))
        };
        let mut near = [0, -1, 1, -2, 2, -3]
            .into_iter()
            .filter_map(|step| place.line.checked_add_signed(step));
        Some(Place {
            line: near.find(has_word)?,
            ..place.clone()
        })
    }
}

/// The words of an OpenMP directive in C or Fortran, in lower case.
pub fn directive(line: &str) -> Option<String> {
    let line = line.trim_start().to_lowercase();
    let in_c = || {
        line.strip_prefix('#')?
            .trim_start()
            .strip_prefix("pragma")?
            .trim_start()
            .strip_prefix("omp")
    };
    let words = line.strip_prefix("!$omp").or_else(in_c)?.trim();
    (!words.starts_with("end")).then(|| words.to_owned())
}

/// ` at FILE:LINE`, or nothing.
pub fn at(place: Option<&Place>) -> String {
    place.map_or(String::new(), |place| format!(" at {place}"))
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn code_of(files: &[(&str, &str)]) -> Code {
        let source = Source::from_files(
            files
                .iter()
                .map(|(name, text)| (name.to_string(), text.as_bytes().to_vec())),
        );
        Code::new(&source, &source)
    }

    #[test]
    fn a_path_means_the_submitted_file_that_it_ends_with() {
        let code = code_of(&[("main.c", "a\nb"), ("lib/main.c", "a"), ("src/lib.rs", "a")]);
        let place = |path, line| {
            code.place(path, line)
                .map(|place| place.to_string())
                .unwrap_or_default()
        };
        assert_eq!(place("/tmp/x/work/./main.c", 2), "main.c:2");
        assert_eq!(place("/tmp/x/work/lib/main.c", 1), "lib/main.c:1");
        for (path, line) in [
            ("/work/main.c", 3),
            ("/work/main.c", 0),
            ("/work/domain.c", 1),
            ("/rustc/1/core/src/lib.rs", 1),
            ("??", 1),
        ] {
            assert_eq!(place(path, line), "", "{path}");
        }
    }
}
