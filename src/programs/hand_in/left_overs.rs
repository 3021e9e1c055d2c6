//! Drops what a build left in a hand-in, on any platform. `make` would take such a file for
//! up to date, and link it.

use std::path::Path;

use memchr::memmem;

use super::files::{FOLDER_MARK, Files, is_folder_mark};
use crate::programs::source::is_code;
use crate::runner::is_native_program;

/// How Mach-O files of 32 and 64 bits start, and LLVM's bitcode, bare or wrapped.
const MARKS: [&[u8]; 4] = [
    b"\xce\xfa\xed\xfe",
    b"\xcf\xfa\xed\xfe",
    b"BC\xc0\xde",
    b"\xde\xc0\x17\x0b",
];
/// A Mach-O file for several processors. In a Java class, the seventh and eighth byte are a larger number.
const UNIVERSAL_MARK: &[u8] = b"\xca\xfe\xba\xbe\0\0\0";
const MOST_PROCESSORS: u8 = 20;
const LIBRARY_MARKS: [&[u8]; 2] = [b"!<arch>\n", b"!<thin>\n"];

/// Drops what an earlier build left, and the marks of folders that are not empty. An executable
/// stays only if it comes alone.
pub fn tidy(files: &mut Files) {
    let count = |files: &Files| files.keys().filter(|path| !is_folder_mark(path)).count();
    if count(files) > 1 {
        let built = (files.iter()).filter(|(path, bytes)| is_left_over(files, path, bytes));
        for path in Vec::from_iter(built.map(|(path, _)| path.clone())) {
            files.remove(&path);
            if let Some((folder, _)) = path.rsplit_once('/') {
                files.insert(format!("{folder}/{FOLDER_MARK}"), Vec::new());
            }
        }
    }
    // A single file has no Makefile, so it needs no empty folder.
    let is_alone = count(files) <= 1;
    let is_needless = |mark: &&String| {
        let folder = mark.strip_suffix(FOLDER_MARK).unwrap_or_default();
        let inside = files
            .range(folder.to_owned()..)
            .take_while(|(path, _)| path.starts_with(folder));
        is_alone || inside.take(2).count() > 1
    };
    let marks = files.keys().filter(|path| is_folder_mark(path));
    for mark in Vec::from_iter(marks.filter(is_needless).cloned()) {
        files.remove(&mark);
    }
}

/// Whether the file at `path`, which is one of `files`, was made by a build.
fn is_left_over(files: &Files, path: &str, bytes: &[u8]) -> bool {
    let extension = Path::new(path).extension().unwrap_or_default();
    let is_by_name = match &*extension.to_string_lossy().to_lowercase() {
        "o" | "gch" | "pch" => true,
        // Text files have these extensions too.
        "obj" | "exe" | "dll" | "mod" => bytes.contains(&0),
        // A compiler's list of headers, by their paths on the student's machine.
        "d" => (bytes.split(|&byte| byte == b':').next())
            .is_some_and(|targets| targets.ends_with(b".o") || targets.ends_with(b".d")),
        _ => path.ends_with("CMakeCache.txt") || path.split('/').any(|name| name == "CMakeFiles"),
    };
    is_by_name || is_machine_code(bytes) || is_stale_library(files, bytes)
}

fn is_machine_code(bytes: &[u8]) -> bool {
    let processors = bytes.strip_prefix(UNIVERSAL_MARK).and_then(<[u8]>::first);
    is_native_program(bytes)
        || MARKS.iter().any(|mark| bytes.starts_with(mark))
        || processors.is_some_and(|&count| count <= MOST_PROCESSORS)
        || (bytes.starts_with(b"MZ") && memmem::find(bytes, b"PE\0\0").is_some())
}

/// A static library for Linux stays if its source is not there, because the course may hand it out.
fn is_stale_library(files: &Files, bytes: &[u8]) -> bool {
    let holds = |part: &[u8]| memmem::find(bytes, part).is_some();
    let is_member = |path: &Path| {
        let is_header = (path.extension()).is_some_and(|end| end.to_string_lossy().contains('h'));
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        is_code(path) && !is_header && holds(format!("{stem}.o/").as_bytes())
    };
    LIBRARY_MARKS.iter().any(|mark| bytes.starts_with(mark))
        && (!holds(b"\x7fELF") || files.keys().map(Path::new).any(is_member))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn build_products_of_every_platform_are_recognised_and_data_is_not() {
        let files = Files::from([("util.c".into(), vec![]), ("given.h".into(), vec![])]);
        for (path, bytes, expected) in [
            ("main.o", &b""[..], true),
            ("program", b"\xcf\xfa\xed\xfe\x0c\0\0\x01", true),
            ("program", b"\xca\xfe\xba\xbe\0\0\0\x02", true),
            ("program", b"MZ\x90\0 PE\0\0", true),
            ("Debug/MAIN.OBJ", b"\x64\x86\x03\0", true),
            ("util.h.gch", b"gpch", true),
            ("main.d", b"main.o: main.c /Library/stdio.h", true),
            ("build/CMakeCache.txt", b"", true),
            ("libmac.a", b"!<arch>\n#1/20 \xcf\xfa\xed\xfe", true),
            ("libown.a", b"!<arch>\nutil.o/ \x7fELF", true),
            ("libgiven.a", b"!<arch>\ngiven.o/ \x7fELF", false),
            ("Main.class", b"\xca\xfe\xba\xbe\0\0\0\x41", false),
            ("teapot.obj", b"v 0 1 2", false),
            ("main.d", b"import std.stdio : writeln;", false),
            ("notes.txt", b"MZ is a postcode", false),
        ] {
            assert_eq!(is_left_over(&files, path, bytes), expected, "{path}");
        }
    }
}
