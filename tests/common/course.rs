//! A course whose cases are so small that a submission is judged in a moment.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::ops::Deref;

use zip::write::{SimpleFileOptions, ZipWriter};

use super::Workspace;

pub const RIGHT: &str = include_str!("../../reference/storms/starter.c");
pub const WRONG: &str = "#include <stdio.h>\nint main(void) { puts(\"Result: 7 7.0\"); }\n";
pub const BROKEN: &str = "int main(void) { return }\n";

/// Any accepted program gets 60 points of 100, however busy the machine is.
pub const RUBRIC: &str = r#"
[grading.storms]
correctness = { checks = 20, quick = 30 }
speed = { thresholds = [[0.00001, 10], [100000, 50]] }
"#;

const CASES: &str = r#"
[course]
time_zone = "UTC"
[toolchains.c]
build = "cc -ffp-contract=off {sources} -o program -lm"
[problems.storms.suites]
quick = { checks = ["slope"], cases = ["small"], budget = 0.001 }
full = { checks = [], cases = ["other"], budget = 0.001 }
[problems.storms.cases]
small = { generate = "--cells 500 --storms 2 --particles 50" }
other = { generate = "--cells 600 --storms 3 --particles 50" }
"#;

/// `RIGHT`, with `code` run first.
pub fn right_after(code: &str) -> String {
    let start = "int main(int argc, char **argv) {";
    assert!(RIGHT.contains(start));
    RIGHT.replace(start, &format!("{start} {code}"))
}

pub fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default();
    for (name, contents) in entries {
        match name.split_once(" -> ") {
            Some((link, target)) => zip.add_symlink(link, target, options).unwrap(),
            None if name.ends_with('/') => zip.add_directory(*name, options).unwrap(),
            None => {
                zip.start_file(*name, options).unwrap();
                zip.write_all(contents).unwrap();
            }
        }
    }
    zip.finish().unwrap().into_inner()
}

pub struct Course(Workspace);

/// By student, the cells of `podium export`'s CSV under their headings.
pub type Grades = BTreeMap<String, BTreeMap<String, String>>;

impl Course {
    pub fn new(settings: &str) -> Self {
        let course = Self(Workspace::new());
        course.run("init").success();
        course.configure(settings);
        course
    }

    pub fn configure(&self, settings: &str) {
        self.write("judge.toml", format!("{settings}\n{CASES}"));
    }

    pub fn grades(&self) -> Grades {
        let csv = self.run("export storms --format csv").success().stdout;
        let mut reader = csv::Reader::from_reader(csv.as_bytes());
        let rows = reader.deserialize().map(Result::unwrap);
        rows.map(|row: BTreeMap<String, String>| (row["name"].clone(), row))
            .collect()
    }

    /// `NAME: CELL CELL…` for each student.
    pub fn summary(&self, columns: &[&str]) -> Vec<String> {
        let line = |(name, row): (String, BTreeMap<String, String>)| {
            let cells = columns
                .iter()
                .map(|column| Some(&row[*column]).filter(|c| !c.is_empty()));
            let cells = Vec::from_iter(cells.map(|cell| cell.map_or("-", String::as_str)));
            format!("{name}: {}", cells.join(" "))
        };
        self.grades().into_iter().map(line).collect()
    }
}

impl Deref for Course {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        &self.0
    }
}

/// The store of any course in a workspace.
impl Workspace {
    pub fn store(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("podium.db")).unwrap()
    }

    pub fn count(&self, table: &str) -> i64 {
        let query = format!("SELECT count(*) FROM {table}");
        self.store()
            .query_row(&query, [], |row| row.get(0))
            .unwrap()
    }
}
