//! A submission's source on the site: its files, the complaints at their lines, diffs and similar pairs.

use super::course::{ANSWER, Course, program};
use crate::common::Workspace;
use crate::common::course::zip;

/// The text of each row of the class `kind` in the page's tables of code.
fn rows(page: &str, kind: &str) -> Vec<String> {
    let start = format!("<tr class=\"{kind}\"");
    let text = |row: &str| {
        let pieces = row.split("</tr>").next().unwrap().split('<');
        pieces
            .map(|piece| piece.split_once('>').map_or("", |(_, text)| text))
            .collect()
    };
    page.split(&start).skip(1).map(text).collect()
}

#[test]
fn compiler_errors_and_sanitizer_reports_stand_at_their_lines() {
    let course = Course::serving("");
    let token = course.enrol("student");
    let main = format!("#include \"lib/é x.h\"\n{}", program(ANSWER));
    let archive = zip(&[
        ("main.c", main.as_bytes()),
        ("lib/é x.h", b"// <b>\nint a = absent;\n"),
    ]);
    course
        .upload(&token, &[], &[("my work.zip", &archive)])
        .expect(201);
    assert_eq!(course.verdict(&token, 1)["name"], "my work.zip");
    course.write(
        "overrun.c",
        program(&format!(
            "{ANSWER}\n((volatile char *)malloc(argc))[argc + 1] = 1;"
        )),
    );
    course.submit(&token, "echo overrun.c --sanitize").exits(1);

    let session = course.sign_in(&token);
    for (path, blamed, said) in [
        ("/submissions/1", "2int a = absent;", "absent"),
        (
            "/submissions/1/files/lib/%C3%A9%20x.h",
            "2int a = absent;",
            "absent",
        ),
        ("/submissions/2", "8((volatile", "heap-buffer-overflow"),
        (
            "/submissions/2/files/overrun.c",
            "8((volatile",
            "heap-buffer-overflow",
        ),
    ] {
        let page = course.page(&session, path).expect(200).text();
        assert!(
            rows(&page, "blamed")
                .first()
                .is_some_and(|row| row.starts_with(blamed)),
            "{page}"
        );
        assert!(rows(&page, "diagnostic")[0].contains(said), "{page}");
        assert!(page.contains("class=\"keyword\"") && !page.contains("<b>"));
        let root = course.path("..").canonicalize().unwrap();
        assert!(!page.contains(root.to_str().unwrap()), "{page}");
    }
    course
        .page(&session, "/submissions/1/files/absent.c")
        .expect(404);
}

#[test]
fn a_diff_shows_the_changed_lines_and_both_times() {
    let course = Course::serving("");
    let token = course.enrol("student");
    course.write(
        "faster.c",
        program(&format!("int unused;\n  {ANSWER}")).replace('\n', "\r\n"),
    );
    for name in ["right.c", "faster.c"] {
        course.submit(&token, &format!("echo {name}")).success();
    }
    let page = course
        .page(&course.sign_in(&token), "/submissions/2/diff?with=1")
        .expect(200)
        .text();
    assert_eq!(
        [rows(&page, "added"), rows(&page, "removed")],
        [vec!["7+  int unused;"], vec![]]
    );
    let case = page
        .split("Case large")
        .nth(1)
        .unwrap()
        .split("</tr>")
        .next()
        .unwrap();
    assert!(
        case.matches("s</td>").count() == 2 && case.contains('%'),
        "{case}"
    );
}

#[test]
fn staff_see_the_pairs_that_share_code() {
    let course = Course::serving("");
    let copied = include_str!("../../../reference/bisim/starter.c");
    for (who, source) in [("ann", copied), ("bob", copied), ("cy", "int main() {}")] {
        course
            .upload(&course.enrol(who), &[], &[("a.c", source.as_bytes())])
            .expect(201);
    }
    let session = course.sign_in(&course.enrol("tutor --staff"));
    let page = course
        .page(&session, "/staff/problems/echo/similar")
        .expect(200)
        .text();
    assert!(
        page.contains("1. ann and bob") && page.contains("/submissions/2/diff?with=1"),
        "{page}"
    );
    assert!(page.contains("Of 3 submissions, 1 pair is"));
}

#[test]
fn only_a_public_failure_can_be_repeated_and_only_by_its_author() {
    let course = Course::serving("");
    let [ann, bob] = ["ann", "bob"].map(|who| course.enrol(who));
    course.write("word", "mine\n");
    course.write(
        "overrun.c",
        program(&format!(
            "{ANSWER} ((volatile char *)malloc(argc))[argc] = 1;"
        )),
    );
    course.submit(&ann, "echo wrong.c").exits(1);
    let reports = [
        (
            course.submit_with_case(&ann, "echo wrong.c --json", "word"),
            "mine",
        ),
        (
            course.submit(&ann, "echo overrun.c --sanitize --json"),
            "under the compiler's sanitizers",
        ),
    ];
    for (report, said) in reports {
        let (report, home) = (report.exits(1).json(), Workspace::new());
        let printed = report["entries"][1]["repeat"].as_str().unwrap();
        let line = format!("{} --token {ann}", printed.strip_prefix("podium ").unwrap());
        let again = home.run(&line).exits(1).stdout;
        assert!(again.contains(said), "{again}");
        home.run(&line).refused("exists already");
    }
    for download in ["repeat", "input"] {
        let status = |token, id| {
            course
                .api(token, &format!("GET /submissions/{id}/{download}"))
                .status
        };
        assert_eq!(
            [status(&ann, 1), status(&ann, 3), status(&bob, 3)],
            [404, 200, 404]
        );
        course
            .page(&course.sign_in(&bob), &format!("/submissions/3/{download}"))
            .expect(404);
    }
    course.write(
        "judge.toml",
        format!("serve.packs = false\n{}", course.read("judge.toml")),
    );
    for (path, status) in [
        ("problems/echo/pack", 404),
        ("submissions/3/repeat", 404),
        ("submissions/3/input", 200),
    ] {
        course.api(&ann, &format!("GET /{path}")).expect(status);
    }
}
