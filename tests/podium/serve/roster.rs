//! `podium roster`

use super::course::Course;

#[test]
fn a_token_is_printed_alone_and_only_once() {
    let course = Course::new("");
    let run = |line: &str| course.workspace.run(&format!("roster {line}"));
    let first = run("add 'Zoë Ng'").success().stdout;
    assert!(first.len() == 41 && first.trim().bytes().all(|byte| byte.is_ascii_hexdigit()));
    run("add 'Zoë Ng'").refused("has a token already");
    run("add ' '").refused("is empty");
    run("revoke nobody").refused("no student");
    run("revoke 'zoë ng'").success();
    assert!(run("list").success().stdout.contains("revoked"));
    assert_ne!(run("add 'Zoë Ng'").success().stdout, first);
    run("remove 'Zoë Ng'").success();
    assert!(run("list").success().stdout.contains("Nobody"));
}

#[test]
fn lists_from_spreadsheets_and_learning_platforms_are_imported() {
    let sheets: [(&[u8], &str); 5] = [
        (b"name\nZo\xC3\xAB Ng\n\n=A1\n", "Zoë Ng|||, =A1|||"),
        (b"Class list\r\nE-mail;Name\r\nz@example.edu; Zo\xEB  Ng\r\n;\r\n", "Zoë Ng|z@example.edu||"),
        (b"\xEF\xBB\xBF\"First name\",Surname,\"Email address\"\nZ,Ng,z@example.edu", "Z Ng|z@example.edu||"),
        (b"Student,ID,SIS Login ID,Section\n    Points Possible,,,\n\"Ng, Z\",41,z,A\n\"Student, Test\",9,t,A", "Ng, Z||41|"),
        (b"Identifier,Full name,Grade\nParticipant 52,Z Ng,", "Z Ng|||52"),
    ];
    for (sheet, expected) in sheets {
        let course = Course::new("");
        course.workspace.write("class.csv", sheet);
        let issued = course
            .workspace
            .run("roster import class.csv")
            .success()
            .stdout;
        assert!(
            issued.starts_with("name,email,token\n") && !issued.contains("\n="),
            "{issued}"
        );
        assert_eq!(issued.lines().count() as i64 - 1, course.count("tokens"));
        let query = "SELECT group_concat(format('%s|%s|%s|%s', name, email, canvas_id, moodle_id), ', ') FROM students";
        assert_eq!(
            course.store().query_row(query, [], |row| row.get(0)),
            Ok(expected.to_owned())
        );
    }
}

#[test]
fn an_import_is_all_or_nothing_and_repeating_it_issues_nothing() {
    let course = Course::serving("");
    let import = |sheet: &str| {
        course.workspace.write("class.csv", sheet);
        course.workspace.run("roster import class.csv")
    };
    import("a\nb\n").refused("class.csv:1: expected a heading");
    import("name\na\nb\na\n").refused("class.csv:4: this is the student of line 2 again");
    import("name,email\na,\n,b@example.edu\n").refused("class.csv:3:");
    import("name,email\n").refused("nobody under its heading");
    assert_eq!(course.count("students"), 0);

    let issued = import("name\na\nb\n").success().stdout;
    course.workspace.run("roster revoke a").success();
    assert_eq!(
        import("name\na\nb\n").success().stdout,
        "name,email,token\n"
    );
    let token = issued.trim().rsplit(',').next().unwrap();
    assert_eq!(course.api(token, "GET /course").json()["you"], "b");
}

#[test]
fn a_namesake_never_inherits_submissions() {
    let course = Course::serving("");
    let token = course.enrol("Wei");
    course.submit(&token, "echo right.c").success();
    course.workspace.run("roster revoke Wei").success();
    course
        .workspace
        .run("roster add Wei --email other@example.edu")
        .refused("someone of that name has submitted");
}
