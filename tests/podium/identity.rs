//! Who gets a grade: namesakes, the names in judge.toml, and staff.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::common::{PODIUM, finish};
use crate::serve::course::{ANSWER, Course, program};

const RUBRIC: &str = "[grading.echo]\ncorrectness = { quick = 100 }\nspeed = {}\n";

fn configure(course: &Course, settings: &str) {
    let old = course.read("judge.toml");
    let problem = &old[old.find("[problems.echo]").unwrap()..];
    course.write("judge.toml", format!("{RUBRIC}{settings}\n{problem}"));
}

/// Each of `authors` has handed in a right program.
fn graded(roster: &str, authors: &[&str]) -> Course {
    let course = Course::new(RUBRIC);
    if !roster.is_empty() {
        course.write("roster.csv", format!("name,email\n{roster}"));
        course.run("roster import roster.csv").success();
    }
    // It differs from the starter, so that `similar` has something to compare.
    let code = format!("for (int i = 0, n = 1; i < 9; i++) n = n * 3 % (i + 2) - n / 7; {ANSWER}");
    for author in authors {
        course.write(&format!("class/{author}.c"), program(&code));
    }
    course.run("grade echo class").success();
    course
}

/// `NAME POINTS` for each row of the gradebook.
#[track_caller]
fn grades(course: &Course) -> Vec<String> {
    let book = course.run("export echo --format json").success().json();
    let line =
        |row: &serde_json::Value| format!("{} {}", row["name"].as_str().unwrap(), row["points"]);
    book["students"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

#[test]
fn namesakes_are_told_apart_wherever_they_are_named() {
    let mut course = graded("Maria Silva,a@x\nMaria Silva,b@x\nLi,l@x", &["a@x", "b@x"]);
    let labels = ["Maria Silva (a@x)", "Maria Silva (b@x)"];
    let names_both = |text: &str| {
        assert!(
            labels.iter().all(|label| text.contains(label)) && !text.contains("Li ("),
            "{text}"
        );
    };
    for line in [
        "grade echo",
        "show echo",
        "roster list",
        "export echo --format markdown",
        "export echo --format junit",
        "similar echo --min-tokens 1 --min-share 0",
    ] {
        names_both(&course.run(line).success().stdout);
    }
    names_both(
        &course
            .run("grade echo --again a@x --again b@x")
            .success()
            .stderr,
    );
    let own = course.run("export echo --format html --student 'maria silva (b@x)'");
    assert!(own.success().stdout.contains(labels[1]));
    assert_eq!(
        grades(&course),
        ["Li null", "Maria Silva 100.0", "Maria Silva 100.0"]
    );

    let advice = "could be Maria Silva (a@x) or Maria Silva (b@x); write `a@x` or `b@x` instead";
    course.run("show echo 'Maria Silva'").refused(advice);
    course.run("roster revoke 'maria silva'").refused(advice);
    course.start("");
    let session = course.sign_in(&course.enrol("Tutor --staff"));
    names_both(&course.page(&session, "/staff/submissions").text());
    configure(
        &course,
        "students.'Maria Silva' = { deadline = 2030-01-01 }",
    );
    course.run("export echo").refused(advice);
}

#[test]
fn namesakes_without_emails_do_not_get_each_others_tokens() {
    let course = Course::new("");
    course.write("r.csv", "Student,ID,Section\nWei,1,A\nWei,2,A\nLi,3,A\n");
    let issued = course.run("roster import r.csv").success().stdout;
    let names = issued.lines().map(|line| line.split(',').next().unwrap());
    assert_eq!(Vec::from_iter(names), ["name", "Wei (1)", "Wei (2)", "Li"]);
}

#[test]
fn a_name_that_is_not_on_the_roster_is_an_error_with_the_nearest() {
    let course = graded("Ana Reis,ana@x\nRui Melo,rui@x", &["Ana Reis"]);
    course.enrol("Tutor --staff");
    for (settings, cause) in [
        (
            "[teams]\nred = ['Ana Reis', 'Rui Mello']",
            "judge.toml:5: teams.red: no student on the roster has the name, email or id `Rui Mello`; the nearest is `Rui Melo`",
        ),
        (
            "[teams]\nred = ['Ana Reis', 'riu@x']",
            "the nearest is `Rui Melo (rui@x)`",
        ),
        (
            "[teams]\nred = ['Ana Reis', 'tutor']",
            "`tutor` is on the staff",
        ),
        (
            "[teams]\nred = ['Ana Reis']\nblue = ['ana@x']",
            "is in another team too",
        ),
        (
            "students.'Ana Ries' = { deadline = 2030-01-01 }",
            "the nearest is `Ana Reis`",
        ),
        (
            "students.'Ana Reis' = { points = 1, reason = 'a' }\nstudents.'ana@x' = { points = 2, reason = 'b' }",
            "keep one of the two",
        ),
    ] {
        configure(&course, settings);
        for command in ["export", "show", "grade"] {
            course.run(&format!("{command} echo")).refused(cause);
        }
    }
    configure(&course, "[teams]\nred = ['ANA REIS', 'rui@x']");
    assert_eq!(grades(&course), ["Ana Reis 100.0", "Rui Melo 100.0"]);
    assert_eq!(course.run("export echo").stderr, "");
}

#[test]
fn without_a_roster_an_unknown_member_is_named_and_a_likely_slip_is_an_error() {
    let course = graded("", &["amelia", "bernard", "s1001"]);
    configure(&course, "[teams]\nred = ['amelia', 'carlos', 's1002']");
    assert_eq!(
        grades(&course),
        [
            "amelia 100.0",
            "bernard 100.0",
            "carlos 100.0",
            "s1001 100.0",
            "s1002 100.0"
        ]
    );
    for line in ["grade echo", "show echo", "export echo"] {
        let said = course.run(line).success().stderr;
        assert!(said.contains("on no roster: `carlos`, `s1002`"), "{said}");
    }
    for settings in [
        "[teams]\nred = ['amelia', 'bernrad']",
        "students.bernad = { deadline = 2030-01-01 }",
    ] {
        configure(&course, settings);
        course
            .run("export echo")
            .refused("the nearest is `bernard`");
    }
}

#[test]
fn a_mistyped_name_does_not_break_the_server_for_students() {
    let course = Course::serving(&format!(
        "{RUBRIC}students.Wei = {{ deadline = 2099-01-01 }}\n[teams]\nred = ['Ana', 'Wei', 'Riu']"
    ));
    let [ana, .., staff] = [
        "Ana",
        "Rui",
        "Wei --email a@x",
        "Wei --email b@x",
        "T --staff",
    ]
    .map(|who| course.enrol(who));
    course.submit(&ana, "echo right.c").success();
    course
        .api(&ana, "GET /problems/echo/leaderboard")
        .expect(200);
    course
        .api(&staff, "GET /staff/problems/echo/grades.csv")
        .refused(400, "`Riu`");
    let page = course.page(&course.sign_in(&staff), "/staff/grades").text();
    assert!(
        page.contains("the nearest is `Rui`") && page.contains("could be Wei (a@x)"),
        "{page}"
    );
}

#[test]
fn letter_case_accents_and_spaces_do_not_make_a_new_student() {
    let course = graded("", &["Élodie Brûlé"]);
    course.enrol("'éLODIE  BRU\u{302}LE\u{301}'");
    course
        .run("roster add 'ÉLODIE BRÛLÉ'")
        .refused("has a token already");
    course.write("r.csv", "name,email\nélodie brûlé,é@x\n");
    course.run("roster import r.csv").success();
    course
        .run("roster add 'ÉLODIE BRÛLÉ' --email É@X")
        .refused("has a token already");
    course.write("r.csv", "name\nÅsa\nåsa\n");
    course
        .run("roster import r.csv")
        .refused("r.csv:3: this is the student of line 2 again");
    assert_eq!(grades(&course), ["Élodie Brûlé 100.0"]);
}

#[test]
fn staff_stay_out_of_the_gradebook() {
    let mut course = graded("", &["Ana", "Lecturer"]);
    course.start("");
    course
        .submit(&course.enrol("Tutor --staff"), "echo right.c --practice")
        .success();
    course.enrol("Lecturer --staff");
    assert_eq!(grades(&course), ["Ana 100.0"]);
    course.run("roster revoke Tutor").success();
    assert_eq!(grades(&course), ["Ana 100.0"]);
    let said = course.run("export echo").stderr;
    assert!(
        said.contains("Lecturer is on the staff") && !said.contains("Tutor"),
        "{said}"
    );
}

#[test]
fn points_above_the_total_must_be_called_a_bonus() {
    let course = graded("", &["ana"]);
    let points = |keys: &str| {
        configure(
            &course,
            &format!("students.ana = {{ {keys}, reason = 'r' }}"),
        )
    };
    points("points = 555");
    course
        .run("export echo")
        .refused("555 points are more than the total of 100");
    points("points = 105, bonus = true");
    assert_eq!(grades(&course), ["ana 105.0"]);
    points("points = 100");
    assert_eq!(grades(&course), ["ana 100.0"]);
    points("bonus = true");
    course.run("export echo").refused("`bonus` needs `points`");
    configure(
        &course,
        "toolchains.c.correctness.quick = 50\nstudents.ana = { points = 60, reason = 'r' }",
    );
    course.run("export echo").refused("the total of 50");
}

#[test]
fn no_token_is_issued_to_a_closed_output() {
    let course = Course::new("");
    course.write("r.csv", "name\nAna\n");
    let run = |line: &str| {
        finish(&mut course.program("sh", &format!("-c '\"$0\" roster {line}' '{PODIUM}'")))
    };
    for line in ["add Ana >&-", "import r.csv >&-"] {
        assert!(run(line).exits(3).stderr.contains("output is closed"));
    }
    assert_eq!(course.count("tokens"), 0);
    run("add Ana >/dev/null").success();
    assert_eq!(course.count("tokens"), 1);
}

#[test]
fn the_site_loses_the_page_of_a_student_who_has_left() {
    let course = graded("Ana,\nRui,\nLi,", &["Ana"]);
    let export = |flags: &str| {
        course
            .run(&format!("export echo --format html -o {flags}"))
            .success()
    };
    let pages = |site: &str| {
        fs::read_dir(course.path(site).join("feedback"))
            .unwrap()
            .count()
    };
    for flags in ["one", "two", "two --toolchain c"] {
        export(flags);
    }
    course.write("two/feedback/notes.html", "mine");
    assert_eq!([pages("one"), pages("two")], [4, 8]);
    let list = fs::metadata(course.path("echo-links.csv")).unwrap();
    assert_eq!(list.permissions().mode() & 0o777, 0o600);

    // A page as an older podium wrote it.
    let links = course.read("echo-links.csv");
    course.write(
        &format!("one/{}", links.trim().rsplit(',').next().unwrap()),
        "Rui",
    );
    course.run("roster remove Rui").success();
    export("one");
    export("two");
    assert_eq!([pages("one"), pages("two")], [3, 7]);
}

#[test]
fn a_shared_rank_is_marked_on_the_students_own_page() {
    let course = Course::new(&format!("clock = 'reported'\n{RUBRIC}"));
    course.write(
        "reference",
        course
            .read("reference")
            .replace("echo ", "echo Time: 9\necho "),
    );
    for (name, time) in [("a", "1"), ("b", "2"), ("c", "2")] {
        let code = program(&ANSWER.replace("Time: 0", &format!("Time: {time}")));
        course.write(&format!("class/{name}.c"), code);
    }
    let listed = course.run("grade echo class").success().stdout;
    assert_eq!(listed.matches("=2").count(), 2, "{listed}");
    for (name, rank) in [("a", "1"), ("c", "=2")] {
        let page = course.run(&format!("export echo --format html --student {name}"));
        assert!(
            page.stdout
                .contains(&format!("<dt>Rank</dt><dd>{rank}</dd>")),
            "{page:?}"
        );
        let shown = course.run(&format!("show echo {name}")).stdout;
        assert!(shown.contains(&format!(" {rank} in c")), "{shown}");
    }
}

#[test]
fn a_student_with_the_name_of_a_member_of_staff_is_graded() {
    let course = Course::new(RUBRIC);
    course.run("roster add 'Kim Lee' --staff").success();
    course.write("roster.csv", "name,email\nKim Lee,kim@example.test\n");
    let imported = course.run("roster import roster.csv").success();
    assert!(imported.stdout.contains("kim@example.test"), "{imported:?}");
    course.write("dl/Kim Lee_7_assignsubmission_file/main.c", program(ANSWER));
    course.run("grade echo dl").success();
    let csv = course.run("export echo --format csv").success().stdout;
    let row = csv.lines().find(|row| row.contains("kim@example.test"));
    assert!(row.is_some_and(|row| row.contains("accepted")), "{csv}");
}
