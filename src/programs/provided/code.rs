//! What a file's name and text tell about its role in a build.

use std::path::Path;

use memchr::memmem;

use crate::config::{Config, Toolchain};
use crate::programs::c_code::{self, blanked};
use crate::programs::fortran::{Unit, is_fortran};
use crate::programs::hand_in::{Files, file_name, has_main};

const HEADERS: [&str; 7] = ["h", "hh", "hpp", "hxx", "cuh", "inc", "inl"];

/// In lower case, and empty if there is none.
pub fn extension(path: &str) -> String {
    let extension = Path::new(path).extension().unwrap_or_default();
    extension.to_string_lossy().to_lowercase()
}

/// The file's name without its folder and its extension.
pub fn stem(path: &str) -> &str {
    let name = file_name(path);
    name.rsplit_once('.').map_or(name, |(stem, _)| stem)
}

pub fn is_header(path: &str) -> bool {
    HEADERS.contains(&&*extension(path))
}

pub fn is_read_by(toolchain: &Toolchain, path: &str) -> bool {
    let mut known = toolchain.sources.iter().chain(&toolchain.detect.extensions);
    let own = extension(path);
    known.any(|known| known.eq_ignore_ascii_case(&own))
}

/// Whether some toolchain compiles or runs a file with a name like this.
pub fn is_source(config: &Config, path: &str) -> bool {
    !is_header(path) && config.toolchains.values().any(|own| is_read_by(own, path))
}

/// Whether `path` is a Makefile or the like, at the top of a project.
pub fn is_build_file(config: &Config, path: &str) -> bool {
    let mut names = config.toolchains.values().flat_map(|own| &own.detect.files);
    names.any(|name| name == path)
}

/// Whether a program starts in this file. A `main` under `#ifdef`, as for a test, does not count.
pub fn defines_main(config: &Config, path: &str, bytes: &[u8]) -> bool {
    if !is_source(config, path) {
        return false;
    }
    let (text, extension) = (String::from_utf8_lossy(bytes), extension(path));
    if extension == "py" {
        return ["main", "__main__"].contains(&stem(path));
    } else if is_fortran(Path::new(path)) {
        let mut starts = text
            .lines()
            .filter_map(|line| line.split_whitespace().next());
        return starts.any(|word| word.eq_ignore_ascii_case("program"));
    }
    let mut depth = 0_usize;
    blanked(bytes).split(|&byte| byte == b'\n').any(|line| {
        let directive = line.trim_ascii_start().strip_prefix(b"#");
        match directive.map(<[u8]>::trim_ascii_start) {
            Some(word) if word.starts_with(b"if") => depth += 1,
            Some(word) if word.starts_with(b"endif") => depth = depth.saturating_sub(1),
            _ => {}
        }
        directive.is_none() && depth == 0 && has_main(line)
    })
}

/// The one Python script among `files` that reads the command line.
pub fn python_driver(files: &Files) -> Option<String> {
    let mut drivers = files.iter().filter(|(path, code)| {
        let has = |word: &str| memmem::find(code, word.as_bytes()).is_some();
        extension(path) == "py" && !path.contains('/') && (has("sys.argv") || has("argparse"))
    });
    let (path, _) = drivers.next().filter(|_| drivers.next().is_none())?;
    Some(path.clone())
}

/// The words of a build file that could be paths in its project, outside comments.
pub fn paths_in(build_file: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(build_file);
    let lines = text.lines().filter_map(|line| line.split('#').next());
    let is_gap = |letter: char| letter.is_whitespace() || "\"'():;=,{}\\".contains(letter);
    let words = lines.flat_map(|line| line.split(is_gap));
    let words = words.map(|word| word.trim_start_matches("./"));
    let paths = words.filter(|word| {
        word.starts_with(|first: char| first.is_alphanumeric() || first == '_')
            && !word.contains(['*', '%', '$'])
            && !word.contains("..")
    });
    paths.map(str::to_owned).collect()
}

/// The files that C code includes, each with whether its name is in quotes.
pub fn included_by(code: &[u8]) -> Vec<(String, bool)> {
    let text = String::from_utf8_lossy(code);
    let included = |line: &str| {
        let directive = line.trim_start().strip_prefix('#')?.trim_start();
        let name = directive.strip_prefix("include")?.trim_start();
        let path = name.strip_prefix(['"', '<'])?.split(['"', '>']).next()?;
        Some((path.to_owned(), name.starts_with('"')))
    };
    text.lines().filter_map(included).collect()
}

/// The names, without folders, of the files that the code at `path` takes in.
pub fn included_names(path: &str, code: &[u8]) -> Vec<String> {
    let paths = if is_fortran(Path::new(path)) {
        Unit::of(code).includes
    } else if ["rs", "py"].contains(&&*extension(path)) {
        // These name a file in a string, as in `include_str!("a.txt")`.
        let text = String::from_utf8_lossy(code);
        let strings = text
            .split(['"', '\''])
            .filter(|text| !text.contains(char::is_whitespace));
        strings.map(str::to_owned).collect()
    } else {
        c_code::included_names(code)
    };
    paths
        .iter()
        .map(|path| file_name(path).to_owned())
        .collect()
}
