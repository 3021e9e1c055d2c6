//! Random classes, written out by each system's naming rules, come back with every grade in its
//! owner's row.

use std::collections::BTreeMap;
use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::common::course::{Course, RIGHT, RUBRIC, WRONG, right_after, zip};

/// The lists are short, so that most classes have namesakes.
const FIRST_NAMES: &[&str] = &["Maria", "Maria", "Zoë", "Jo-Ann", "李", "Late", "Ana Luz"];
const LAST_NAMES: &[&str] = &[
    "Silva",
    "Silva",
    "O'Neil",
    "Müller",
    "de la Cruz 2",
    "A - B",
];
const GROUPS: &[&str] = &["Tue_1", "Amdahl's Law", "R&D: 2", "team 1_2_3", "ü/ö", "7"];
const FILES: &[&str] = &["main.c", "2_main.c", "hw_1_2.c", "a - b.c", "作业.c"];
const POINTS: [&str; 3] = ["60", "20", "0"];

#[derive(Debug, Clone)]
struct Person {
    id: usize,
    first: &'static str,
    last: &'static str,
    /// With one member. No two people have the same.
    group: &'static str,
    file: &'static str,
    /// Oldest first, by the index of each program's `POINTS`.
    attempts: Vec<usize>,
}

type Entries = Vec<(String, String)>;

fn program(kind: usize) -> String {
    match kind {
        0 => RIGHT.to_owned(),
        1 => right_after("if (atoi(argv[1]) == 500) return 1;"),
        _ => WRONG.to_owned(),
    }
}

impl Person {
    fn name(&self) -> String {
        format!("{} {}", self.first, self.last)
    }

    fn login(&self) -> String {
        format!("u_{}", self.id)
    }

    fn last_program(&self) -> String {
        program(*self.attempts.last().unwrap())
    }
}

fn classes() -> impl Strategy<Value = Vec<Person>> {
    let person = (
        select(FIRST_NAMES),
        select(LAST_NAMES),
        select(FILES),
        vec(0..POINTS.len(), 1..3),
    );
    (vec(person, 3..=GROUPS.len()), 0..GROUPS.len()).prop_map(|(people, shift)| {
        let numbered = people.into_iter().enumerate();
        let person = |(index, (first, last, file, attempts))| Person {
            id: 1001 + index,
            group: GROUPS[(index + shift) % GROUPS.len()],
            first,
            last,
            file,
            attempts,
        };
        numbered.map(person).collect()
    })
}

/// `write` makes the download, and `read` finds each person's points by their id.
fn check(write: impl Fn(&[Person]) -> Entries, read: impl Fn(&Course, &[Person]) -> Vec<String>) {
    let course = Course::new(RUBRIC);
    let config = Config {
        cases: 5,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&classes(), |class| {
        let entries = write(&class);
        let entries = Vec::from_iter(
            entries
                .iter()
                .map(|(name, text)| (&**name, text.as_bytes())),
        );
        course.write("download.zip", zip(&entries));
        let graded = course.run("grade storms download.zip");
        prop_assert!(graded.code < 2, "{graded:?}");
        let expected = Vec::from_iter(
            class
                .iter()
                .map(|who| POINTS[*who.attempts.last().unwrap()]),
        );
        prop_assert_eq!(read(&course, &class), expected, "{:?}", graded);
        prop_assert_eq!(course.count("students"), class.len() as i64);
        fs::remove_file(course.path("podium.db")).unwrap();
        Ok(())
    });
    outcome.unwrap();
}

/// The `wanted` cell of the row of each of the `keys`.
fn cells(csv: &str, key: &str, wanted: &str, keys: impl Iterator<Item = String>) -> Vec<String> {
    let rows: Vec<BTreeMap<String, String>> = csv::Reader::from_reader(csv.as_bytes())
        .deserialize()
        .map(Result::unwrap)
        .collect();
    let cell = |own: String| {
        let row = rows.iter().find(|row| row[key] == own);
        row.map_or("no row", |row| row[wanted].trim_end_matches(".00"))
            .to_owned()
    };
    keys.map(cell).collect()
}

fn exported_by(key: fn(&Person) -> String) -> impl Fn(&Course, &[Person]) -> Vec<String> {
    move |course, class| {
        let csv = course.run("export storms --format csv").success().stdout;
        cells(&csv, "lms_id", "points", class.iter().map(key))
    }
}

/// Canvas deletes the underscores around a number, then all that is no letter, digit or underscore.
fn as_canvas_writes(name: &str) -> String {
    let words = Vec::from_iter(name.split('_'));
    let is_inner_number =
        |at: usize| at > 0 && at + 1 < words.len() && words[at].parse::<u32>().is_ok();
    let mut joined = words[0].to_owned();
    for (at, word) in words.iter().enumerate().skip(1) {
        joined.extend((!is_inner_number(at) && !is_inner_number(at - 1)).then_some('_'));
        joined += word;
    }
    joined.to_lowercase().replace(
        |letter: char| !letter.is_alphanumeric() && letter != '_',
        "",
    )
}

#[test]
fn canvas() {
    let write = |class: &[Person]| {
        let entry = |who: &Person| {
            let name = match who.id % 2 {
                0 => who.group.to_owned(),
                _ => format!("{}, {}", who.last, who.first),
            };
            let file = match who.attempts.len() {
                1 => who.file.to_owned(),
                _ => who.file.replace(".c", "-1.c"),
            };
            (
                format!(
                    "{}_{}_{}_{file}",
                    as_canvas_writes(&name),
                    who.id,
                    70_000 + who.id
                ),
                who.last_program(),
            )
        };
        class.iter().map(entry).collect()
    };
    check(write, |course, class| {
        let row = |who: &Person| format!("\"{}, {}\",{},A,\n", who.last, who.first, who.id);
        let rows = String::from_iter(class.iter().rev().map(row));
        course.write("sheet.csv", format!("Student,ID,Section,Storms (5)\n    Points Possible,,,100\n{rows}\"Orr, Dee\",1,A,\n"));
        let csv = course
            .run("export storms --format canvas --sheet sheet.csv")
            .success()
            .stdout;
        assert_eq!(
            cells(&csv, "ID", "Storms (5)", ["1".to_owned()].into_iter()),
            [""]
        );
        cells(
            &csv,
            "ID",
            "Storms (5)",
            class.iter().map(|who| who.id.to_string()),
        )
    });
}

fn moodle_entry(name: &str, number: usize, who: &Person) -> (String, String) {
    let name = name
        .replace('_', " ")
        .replace(|letter| "'&:/<>\"|".contains(letter), "");
    (
        format!("{name}_{number}_assignsubmission_file/{}", who.file),
        who.last_program(),
    )
}

fn moodle_worksheet(course: &Course, class: &[Person]) -> Vec<String> {
    let row = |who: &Person| {
        format!(
            "Participant {},{},{}@example.test,Submitted,{},,100.00,Yes,-,-,\n",
            who.id,
            who.name(),
            who.login(),
            who.group
        )
    };
    let heading = "Identifier,Full name,Email address,Status,Group,Grade,Maximum grade,Grade can be changed,\
        Last modified (submission),Last modified (grade),Feedback comments\n";
    course.write(
        "sheet.csv",
        heading.to_owned() + &String::from_iter(class.iter().rev().map(row)),
    );
    let csv = course
        .run("export storms --format moodle --sheet sheet.csv")
        .success()
        .stdout;
    cells(
        &csv,
        "Identifier",
        "Grade",
        class.iter().map(|who| format!("Participant {}", who.id)),
    )
}

#[test]
fn moodle() {
    check(
        |class| {
            class
                .iter()
                .map(|who| moodle_entry(&who.name(), who.id, who))
                .collect()
        },
        moodle_worksheet,
    );
}

#[test]
fn moodle_groups_whose_numbers_are_other_participants() {
    check(
        |class| {
            class
                .iter()
                .map(|who| moodle_entry(who.group, who.id + 1, who))
                .collect()
        },
        moodle_worksheet,
    );
}

/// Each attempt with its person and its day of the month.
fn attempts(class: &[Person]) -> impl Iterator<Item = (&Person, usize, String)> {
    class.iter().flat_map(|who| {
        who.attempts
            .iter()
            .zip(9..)
            .map(move |(&kind, day)| (who, day, program(kind)))
    })
}

#[test]
fn blackboard() {
    let write = |class: &[Person]| {
        let entries = |(who, day, code): (&Person, usize, String)| {
            let start = format!(
                "Lab_2 storms_{}_attempt_2027-02-{day:02}-10-00-00",
                who.login()
            );
            let receipt = format!(
                "Name: {} ({})\nAssignment: Lab_2 storms\n",
                who.name(),
                who.login()
            );
            [
                (format!("{start}_{}", who.file), code),
                (format!("{start}.txt"), receipt),
            ]
        };
        attempts(class).flat_map(entries).collect()
    };
    check(write, exported_by(Person::login));
}

#[test]
fn brightspace() {
    let write = |class: &[Person]| {
        let entry = |(who, day, code): (&Person, usize, String)| {
            (
                format!(
                    "{}-55 - {} - Feb {day}, 2027 905 PM/{}",
                    who.id,
                    who.name(),
                    who.file
                ),
                code,
            )
        };
        attempts(class)
            .map(entry)
            .chain([("index.html".to_owned(), String::new())])
            .collect()
    };
    check(write, exported_by(|who| who.id.to_string()));
}

#[test]
fn ilias() {
    let write = |class: &[Person]| {
        let entry = |(who, day, code): (&Person, usize, String)| {
            let file = if day == 9 { "main.c" } else { "main (2).c" };
            (
                format!(
                    "Lab 2/Abgaben/{}_{}_{}_{}/{file}",
                    who.last,
                    who.first,
                    who.login(),
                    who.id
                ),
                code,
            )
        };
        attempts(class).map(entry).collect()
    };
    check(write, exported_by(Person::login));
}

#[test]
fn gradescope() {
    let write = |class: &[Person]| {
        let folder = |who: &Person| format!("submission_{}", 99_000 - who.id);
        let record = |who: &Person| {
            format!(
                "{}:\n  :submitters:\n  - :name: \"{}\"\n    :sid: '{}'\n    :email: {}@example.test\n  \
                 :created_at: 2027-02-01 10:00:00.500000000 Z\n",
                folder(who),
                who.name(),
                who.id,
                who.login()
            )
        };
        let files = class
            .iter()
            .map(|who| (format!("{}/{}", folder(who), who.file), who.last_program()));
        let metadata = (
            "submission_metadata.yml".to_owned(),
            class.iter().map(record).collect(),
        );
        files
            .chain([metadata])
            .map(|(path, text)| (format!("assignment_7_export/{path}"), text))
            .collect()
    };
    check(write, exported_by(|who| who.id.to_string()));
}
