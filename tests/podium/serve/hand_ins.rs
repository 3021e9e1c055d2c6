//! Any hand-in gets the same files, toolchain and verdict from `judge`, `grade`, `submit` and the form.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;

use flate2::Compression;
use flate2::write::GzEncoder;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::Value;

use super::course::{ANSWER, Course, MULTIPART, Session, multipart, program};
use crate::common::course::zip;
use crate::common::have_program;

const HAND_INS: usize = 36;
const SETTINGS: &str = r#"
[serve]
ranked_per_day = 100
[toolchains.c]
build = "cc {sources} -o program"
"#;

/// What lies beside a student's code. `A -> B` is a link, and a name that ends in `/` is a folder.
const CLUTTER: [&str; 10] = [
    ".git/objects/pack",
    ".DS_Store",
    "__MACOSX/._main.c",
    "target/old.c",
    "Relato\u{301}rio final.pdf",
    "a.out",
    "obj/main.o",
    "data/empty/",
    "inputs -> /nowhere/inputs",
    "copy.txt -> main.c",
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Shape {
    OneFile,
    SeveralFiles,
    /// Its header is a link to a file in another folder.
    LinkedHeader,
    /// It writes into an empty `bin/`.
    Makefile,
}

#[derive(Debug, Clone)]
struct HandIn {
    shape: Shape,
    verdict: &'static str,
    saved_as: &'static str,
    clutter: Vec<&'static str>,
    wrapper: &'static str,
    ending: &'static str,
}

fn hand_ins() -> impl Strategy<Value = HandIn> {
    use Shape::*;
    let parts = (
        select(&[OneFile, SeveralFiles, LinkedHeader, Makefile][..]),
        select(&["accepted", "accepted", "wrong-answer", "compile-error"][..]),
        select(&["UTF-8", "Windows-1252", "UTF-16"][..]),
        subsequence(&CLUTTER[..], 0..=CLUTTER.len()),
        select(&["", "lab/", "week 1/lab/"][..]),
        select(&["", ".zip", ".tar.gz"][..]),
    );
    parts.prop_map(
        |(shape, verdict, saved_as, clutter, wrapper, ending)| HandIn {
            shape,
            verdict,
            saved_as,
            clutter,
            wrapper,
            ending,
        },
    )
}

impl HandIn {
    fn entries(&self, number: usize) -> Vec<(String, Vec<u8>)> {
        let body = match self.verdict {
            "accepted" => ANSWER,
            "wrong-answer" => r#"puts("Result: no");"#,
            _ => "return",
        };
        let has_header = matches!(self.shape, Shape::SeveralFiles | Shape::LinkedHeader);
        let include = if has_header {
            "#include \"util.h\"\n"
        } else {
            ""
        };
        let code = format!("// Jos\u{e9}, {number}\n{include}{}", program(body));
        let on_windows = code.replace('\n', "\r\n");
        let code = match self.saved_as {
            "UTF-8" => code.into_bytes(),
            "Windows-1252" => on_windows.chars().map(|letter| letter as u8).collect(),
            _ => format!("\u{feff}{on_windows}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
        };
        let more: &[(&str, &str)] = match self.shape {
            Shape::OneFile => &[],
            Shape::SeveralFiles => &[("util.h", "int util(void);"), ("util.c", "int util;")],
            Shape::LinkedHeader => &[
                ("util.h -> shared/util.h", ""),
                ("shared/util.h", "int util;"),
            ],
            Shape::Makefile => &[
                ("Makefile", "all:\n\tcc main.c -o bin/solve\n"),
                ("bin/", ""),
            ],
        };
        let clutter = self.clutter.iter().map(|&path| match path {
            // More than the server's limit for an upload.
            ".git/objects/pack" => (path, vec![7; 1_500_000]),
            "a.out" | "obj/main.o" => (path, b"\x7fELF of another machine".to_vec()),
            _ => (path, b"not code".to_vec()),
        });
        let more = more.iter().map(|&(path, text)| (path, text.into()));
        let all = [("main.c", code)].into_iter().chain(more).chain(clutter);
        all.map(|(path, bytes)| (format!("{}{path}", self.wrapper), bytes))
            .collect()
    }

    /// Writes it into the folder `class`, and returns its path.
    fn write(&self, course: &Course, number: usize) -> String {
        let (entries, path) = (
            self.entries(number),
            format!("class/s{number}{}", self.ending),
        );
        let folder = if self.ending.is_empty() {
            path.clone()
        } else {
            format!("unpacked/s{number}")
        };
        for (name, bytes) in &entries {
            let name = format!("{folder}/{name}");
            match name.split_once(" -> ") {
                Some((link, target)) => symlink(target, course.path(link)).unwrap(),
                None if name.ends_with('/') => fs::create_dir_all(course.path(&name)).unwrap(),
                None => drop(course.write(&name, bytes)),
            }
        }
        if self.ending == ".zip" {
            course.write(&path, zip(&borrowed(&entries)));
        } else if self.ending == ".tar.gz" {
            let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
            tar.follow_symlinks(false);
            tar.append_dir_all(".", course.path(&folder)).unwrap();
            course.write(&path, tar.into_inner().unwrap().finish().unwrap());
        }
        path
    }

    /// A browser sends a folder's files one by one. It cannot send an empty folder or a link, so a
    /// folder that has one goes as a zip.
    fn form_files(&self, course: &Course, number: usize, path: &str) -> Vec<(String, Vec<u8>)> {
        let entries = self.entries(number);
        if !self.ending.is_empty() {
            vec![(
                format!("work{}", self.ending),
                fs::read(course.path(path)).unwrap(),
            )]
        } else if entries
            .iter()
            .any(|(name, _)| name.ends_with('/') || name.contains(" -> "))
        {
            vec![("work.zip".to_owned(), zip(&borrowed(&entries)))]
        } else {
            entries
                .into_iter()
                .map(|(name, bytes)| (format!("work/{name}"), bytes))
                .collect()
        }
    }
}

fn borrowed(files: &[(String, Vec<u8>)]) -> Vec<(&str, &[u8])> {
    files
        .iter()
        .map(|(name, bytes)| (&**name, &**bytes))
        .collect()
}

fn send_form(course: &Course, session: &Session, files: &[(String, Vec<u8>)]) {
    let body = multipart(
        &[("seal", &session.seal), ("queue", "ranked")],
        &borrowed(files),
    );
    let headers = [("cookie", &*session.cookie), MULTIPART];
    course
        .ask("POST /problems/echo/submissions", &headers, &body)
        .expect(303);
}

/// The hash of a submission's files, its toolchain and its verdict.
fn stored(course: &Course, which: &str) -> [String; 3] {
    let query = format!(
        "SELECT source_hash, toolchain, verdict FROM submissions s JOIN results ON submission = s.id WHERE {which}"
    );
    let read = |row: &rusqlite::Row| Ok([row.get(0)?, row.get(1)?, row.get(2)?]);
    course.store().query_row(&query, [], read).expect(which)
}

#[test]
fn every_way_in_gives_the_same_files_toolchain_and_verdict() {
    if !have_program("make") {
        return;
    }
    let mut course = Course::new(SETTINGS);
    let mut runner = TestRunner::deterministic();
    let class =
        Vec::from_iter((0..HAND_INS).map(|_| hand_ins().new_tree(&mut runner).unwrap().current()));
    let paths = Vec::from_iter(
        class
            .iter()
            .enumerate()
            .map(|(number, own)| own.write(&course, number)),
    );

    let at_home = course
        .run(&format!("judge echo {} --runs 1 --json", paths.join(" ")))
        .exits(1)
        .json();
    // The cache keeps a program under the hash of its files and toolchain.
    let built = |course: &Course| {
        let entries = fs::read_dir(course.cache().join("programs")).unwrap();
        BTreeSet::from_iter(entries.map(|entry| entry.unwrap().file_name()))
    };
    let built_at_home = built(&course);
    course.run("grade echo class").exits(1);
    course.start("");
    let token = course.enrol("online");
    let session = course.sign_in(&token);

    for (number, (own, path)) in class.iter().zip(&paths).enumerate() {
        let toolchain = if own.shape == Shape::Makefile {
            "make"
        } else {
            "c"
        };
        let judged: &Value = crate::common::entry(&at_home, path.trim_start_matches("class/"));
        assert_eq!(
            [&judged["toolchain"], &judged["verdict"]],
            [toolchain, own.verdict],
            "{own:?}\n{judged:#}"
        );
        let graded = stored(&course, &format!("origin = 'class: s{number}'"));
        assert_eq!(graded[1..], [toolchain, own.verdict], "{own:?}");

        course
            .submit(&token, &format!("echo {path} --no-wait"))
            .success();
        send_form(&course, &session, &own.form_files(&course, number, path));
        let last = course.count("submissions");
        for id in [last - 1, last] {
            course.verdict(&token, id);
            assert_eq!(stored(&course, &format!("s.id = {id}")), graded, "{own:?}");
        }
    }
    assert_eq!(built(&course), built_at_home);
    assert!(built_at_home.len() > HAND_INS / 2);
}

#[test]
fn an_upload_is_told_what_was_left_out() {
    let course = Course::serving("");
    let token = course.enrol("student");
    course.write("lab/main.c", program(ANSWER));
    course.write("lab/<old>.zip", zip(&[("old.c", program("").as_bytes())]));
    let said = "old>.zip holds another program";
    assert!(
        course
            .submit(&token, "echo lab")
            .success()
            .stderr
            .contains(said)
    );
    let page = course
        .page(&course.sign_in(&token), "/submissions/1")
        .text();
    assert!(
        page.contains("&lt;old&gt;.zip holds another program"),
        "{page}"
    );
}
