//! Finds the lines of a submission that a compiler, a sanitizer or an interpreter complains about.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::programs::Source;

const MAX_DIAGNOSTICS: usize = 50;

#[derive(Debug, PartialEq)]
pub struct Diagnostic {
    pub file: PathBuf,
    /// The first line is 1.
    pub line: usize,
    pub text: String,
}

/// In the order of `output`, without repetitions.
pub fn find(output: &str, source: &Source) -> Vec<Diagnostic> {
    let lines = Vec::from_iter(output.lines());
    let is_headline = |&index: &usize| {
        let line = lines[index].to_lowercase();
        let is_quoted_code = line
            .split_once('|')
            .is_some_and(|(number, _)| number.trim().parse::<u32>().is_ok());
        ["error", "warning", "invalid", "panicked"]
            .iter()
            .any(|word| line.contains(word))
            && !is_quoted_code
    };
    let (mut found, mut used) = (Vec::new(), HashSet::new());
    for (index, line) in lines.iter().enumerate() {
        let Some((file, number, message)) = location(line, source) else {
            continue;
        };
        // A stack trace has its message above it, and only its first frame in the student's code is
        // of use. Python and gfortran put the message below.
        let text = if let Some(message) = message {
            used.insert(index);
            message
        } else {
            let is_only_a_place = line.ends_with(':') && !line.contains(' ');
            let is_above = line.trim_start().starts_with("File \"") || is_only_a_place;
            let headline = match is_above {
                true => (index..lines.len()).find(is_headline),
                false => (0..=index)
                    .rev()
                    .find(is_headline)
                    .filter(|&above| used.insert(above)),
            };
            match headline {
                Some(headline) => lines[headline]
                    .trim_start_matches(|letter: char| letter == '=' || letter.is_numeric()),
                None => continue,
            }
        };
        let diagnostic = Diagnostic {
            file: file.clone(),
            line: number,
            text: text.trim().to_owned(),
        };
        let is_repeated = |other: &Diagnostic| {
            *other == diagnostic || (text.starts_with("SUMMARY") && other.line == number)
        };
        if !found.iter().any(is_repeated) && found.len() < MAX_DIAGNOSTICS {
            found.push(diagnostic);
        }
    }
    found
}

/// The submitted file and line that `line` names, and the message if one follows on the same line.
fn location<'a>(
    line: &'a str,
    source: &'a Source,
) -> Option<(&'a PathBuf, usize, Option<&'a str>)> {
    let place = |file: &'a PathBuf| {
        let name = file.file_name()?.to_str()?;
        line.match_indices(name).find_map(|(at, _)| {
            let (before, after) = (&line[..at], &line[at + name.len()..]);
            let folder = before.rsplit([' ', '"', '(']).next().unwrap_or_default();
            // `main.c:12:5:` from most tools, `main.cu(12):` from nvcc, `main.py", line 12` from Python.
            let rest = [":", "(", "\", line "]
                .iter()
                .find_map(|mark| after.strip_prefix(mark))?;
            let digits = rest
                .find(|letter: char| !letter.is_ascii_digit())
                .unwrap_or(rest.len());
            let number: usize = rest[..digits].parse().ok().filter(|&number| number > 0)?;
            let named = PathBuf::from(format!("{folder}{name}"));
            let is_system = named.starts_with("/usr");
            let is_exact = named.ends_with(file)
                || before.ends_with(&folder_of(file)) && folder.ends_with('/');
            let is_near = folder.is_empty();
            let message = rest
                .split_once(": ")
                .map(|(_, message)| message)
                .filter(|message| !message.trim().is_empty());
            ((is_exact || is_near) && !is_system).then_some((is_exact, file, number, message))
        })
    };
    // Of files with one name, the one whose folders the line spells out is meant.
    let places = source.files.keys().filter_map(place);
    let best = places.max_by_key(|(is_exact, file, ..)| (*is_exact, file.as_os_str().len()))?;
    Some((best.1, best.2, best.3))
}

/// With its last slash.
fn folder_of(file: &Path) -> String {
    format!("{}/", file.parent().unwrap_or(Path::new("")).display())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::feed_damaged;

    const OUTPUTS: [(&str, &str); 9] = [
        (
            "a.f90:3:5:\n\n    3 | call error\nError: no such routine",
            "a.f90 3 Error: no such routine",
        ),
        (
            "In file included from run.py:1:\nmain.c: In function 'main':\nmain.c:3:5: error: 'x' undeclared\n    3 | x = error;\n./lib/main.c:9:1: warning: unused",
            "main.c 3 error: 'x' undeclared; lib/main.c 9 warning: unused",
        ),
        (
            "my k.cu(12): error: identifier \"y\" is undefined",
            "my k.cu 12 error: identifier \"y\" is undefined",
        ),
        (
            "==7==ERROR: AddressSanitizer: heap-buffer-overflow\nWRITE of size 4\n #0 0x1 in f /work/main.c:4\n #1 0x2 in main /work/main.c:8\n\
             SUMMARY: AddressSanitizer: heap-buffer-overflow /work/main.c:4 in f",
            "main.c 4 ERROR: AddressSanitizer: heap-buffer-overflow",
        ),
        (
            "========= Invalid __global__ write\n=========     at k+0x90 in my k.cu:7",
            "my k.cu 7 Invalid __global__ write",
        ),
        (
            "error[E0425]: no `x`\n --> src/main.rs:2:5",
            "src/main.rs 2 error[E0425]: no `x`",
        ),
        (
            "Traceback:\n  File \"/work/run.py\", line 6, in f\nNameError: no x",
            "run.py 6 NameError: no x",
        ),
        ("error: in domain.c:3: and /usr/include/main.c:4: x", ""),
        ("main.c:0: error: nowhere", ""),
    ];

    fn source() -> Source {
        let names = [
            "main.c",
            "lib/main.c",
            "my k.cu",
            "src/main.rs",
            "run.py",
            "a.f90",
        ];
        Source::from_files(names.map(|name| (name.to_owned(), Vec::new())))
    }

    #[test]
    fn each_tools_complaint_is_put_at_its_line() {
        for (output, expected) in OUTPUTS {
            let found = find(output, &source()).into_iter();
            let found = Vec::from_iter(
                found.map(|one| format!("{} {} {}", one.file.display(), one.line, one.text)),
            );
            assert_eq!(found.join("; "), expected);
        }
    }

    #[test]
    fn damaged_output_blames_only_submitted_files() {
        let source = source();
        let blaming = OUTPUTS.iter().filter(|(_, expected)| !expected.is_empty());
        feed_damaged(
            &Vec::from_iter(blaming.map(|(output, _)| output)),
            300,
            |bytes| {
                let found = find(&String::from_utf8_lossy(bytes), &source);
                assert!(
                    found
                        .iter()
                        .all(|one| source.files.contains_key(&one.file) && one.line > 0)
                );
                !found.is_empty()
            },
        );
    }
}
