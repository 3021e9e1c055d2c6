//! Who may see and do what.

use std::fs;

use super::course::{ANSWER, Course, FORM, MULTIPART, Reply, Session, multipart, program};
use crate::common::{PODIUM, entry, finish, have_program, repo};

/// Every route in the server's source, as a method and a path about submission 1 of echo, and student 3.
pub fn routes() -> Vec<String> {
    let source = fs::read_to_string(repo("src/web/routes.rs")).unwrap();
    let source: String = source.split_whitespace().collect();
    let (pages, api) = source.split_once("letstaff_api").unwrap();
    let mut routes = Vec::new();
    for (part, prefix) in [(pages, ""), (api, "/api/v1")] {
        for route in part.split(".route(\"").skip(1) {
            let (path, handler) = route.split_once("\",").unwrap();
            let method = handler.split('(').next().unwrap().to_uppercase();
            let path = path
                .replace("{id}", "1")
                .replace("{problem}", "echo")
                .replace("{toolchain}", "c")
                .replace("{student}", "3")
                .replace("{*path}", "right.c")
                .replace("/diff", "/diff?with=1");
            let is_public = ["/sign-in", "/health"].contains(&&*path);
            routes.extend((!is_public).then(|| format!("{method} {prefix}{path}")));
        }
    }
    assert!(routes.len() > 30, "{routes:?}");
    // Last, because it ends the session.
    routes.sort_by_key(|route| route.ends_with("/sign-out"));
    routes
}

#[derive(Clone, Default)]
pub struct Person {
    pub token: String,
    session: Session,
}

impl Person {
    pub fn new(course: &Course, who: &str) -> Self {
        let token = course.enrol(who);
        Self {
            session: course.sign_in(&token),
            token,
        }
    }

    /// With both credentials, and a body that the route takes.
    pub fn visit(&self, course: &Course, route: &str, more: &[(&str, &str)]) -> Reply {
        let (bearer, seal) = (format!("Bearer {}", self.token), self.session.seal.as_str());
        let (kind, body) = match route.ends_with("echo/submissions") {
            true => (
                MULTIPART,
                multipart(
                    &[("queue", "practice"), ("seal", seal)],
                    &[("a.c", program(ANSWER).as_bytes())],
                ),
            ),
            false => {
                let fields = "problem=echo&reason=why&deadline=2999-02-01&points=1&name=newcomer";
                (FORM, format!("seal={seal}&{fields}").into_bytes())
            }
        };
        let mut headers = [&[kind], more].concat();
        headers.extend((!self.token.is_empty()).then_some(("authorization", bearer.as_str())));
        headers.extend(
            Some(("cookie", self.session.cookie.as_str())).filter(|(_, value)| !value.is_empty()),
        );
        course.ask(route, &headers, &body)
    }
}

#[test]
fn every_route_refuses_those_it_should_and_serves_the_rest() {
    let course =
        Course::serving("grading.echo.deadline = 2999-01-01\nserve.requests_per_minute = 9999");
    let [owner, other, revoked, staff] =
        ["owner", "other", "revoked", "staff --staff"].map(|who| Person::new(&course, who));
    course.submit(&owner.token, "echo right.c").success();
    course.workspace.run("roster revoke revoked").success();
    // A new token must not revive the old one's sessions.
    course.enrol("revoked");
    let unknown = Person {
        token: "0".repeat(40),
        session: Session {
            cookie: format!("podium={}", "0".repeat(40)),
            seal: String::new(),
        },
    };

    for route in routes() {
        let is_api = route.contains(" /api/");
        let wrong_kind = match is_api {
            true => Person {
                token: String::new(),
                ..staff.clone()
            },
            false => Person {
                session: Session::default(),
                ..staff.clone()
            },
        };
        for stranger in [&Person::default(), &unknown, &revoked, &wrong_kind] {
            let reply = stranger.visit(&course, &route, &[]);
            let is_turned_away = match is_api {
                true => reply.status == 401,
                false => reply.status == 303 && reply.header("location").starts_with("/sign-in"),
            };
            assert!(
                is_turned_away && reply.header("set-cookie").is_empty(),
                "{route}: {}",
                reply.status
            );
        }
    }
    assert_nothing_changed(&course);

    for route in routes() {
        // The final grading waits for no running job.
        course.wait_for_queue();
        let decisions = course.count("decisions");
        let served = match (route.starts_with("GET"), route.contains(" /api/")) {
            (false, true) if route.ends_with("submissions") => 201,
            (false, false) if !route.ends_with("/students") && !route.ends_with("/token") => 303,
            _ => 200,
        };
        let expected = match (route.contains("/staff"), route.contains("/submissions/1")) {
            (true, _) => [403, 403, served],
            // It was accepted, so there is nothing to repeat. `code.rs` has the case in which there is.
            _ if route.ends_with("/repeat") || route.ends_with("/input") => [404; 3],
            // `rungs.rs` has a course that offers one.
            _ if route.ends_with("/ladder") => [404; 3],
            (_, true) => [served, 404, served],
            _ => [served; 3],
        };
        let replies = [&owner, &other, &staff].map(|person| person.visit(&course, &route, &[]));
        assert_eq!(
            replies.each_ref().map(|reply| reply.status),
            expected,
            "{route}"
        );
        let is_decision = route.starts_with("POST") && route.contains("/staff");
        assert_eq!(
            course.count("decisions") - decisions,
            i64::from(is_decision),
            "{route}"
        );
        // The pack has the starter, which is called right.c too.
        let (seen, is_pack) = (replies[1].text(), route.ends_with("/pack"));
        assert!(
            !seen.contains("owner") && (is_pack || !seen.contains("right.c")),
            "{route}: {seen}"
        );
        assert!(
            replies[1]
                .header("content-security-policy")
                .contains("default-src 'none'")
        );
        let is_signed_out = replies[0].header("location").starts_with("/sign-in");
        assert_eq!(is_signed_out, route.ends_with("/sign-out"), "{route}");
    }
    course.page(&owner.session, "/").expect(303);
    assert!(
        !course
            .api(&other.token, "GET /submissions?student=owner")
            .text()
            .contains("right.c")
    );
}

#[test]
fn a_form_from_another_site_or_session_changes_nothing() {
    let course = Course::serving("");
    let [student, staff] = ["student", "staff --staff"].map(|who| Person::new(&course, who));
    course.submit(&student.token, "echo right.c").success();
    for route in routes()
        .iter()
        .filter(|route| route.starts_with("POST") && !route.contains(" /api/"))
    {
        for seal in ["", &student.session.seal] {
            let mut forged = staff.clone();
            forged.session.seal = seal.to_owned();
            forged
                .visit(&course, route, &[])
                .refused(403, "not from this session");
        }
        for sign in [
            ("origin", "http://elsewhere.invalid"),
            ("sec-fetch-site", "same-site"),
        ] {
            staff
                .visit(&course, route, &[sign])
                .refused(403, "another site");
        }
    }
    let body = format!("token={}", student.token);
    course
        .ask(
            "POST /sign-in",
            &[FORM, ("origin", "null")],
            body.as_bytes(),
        )
        .refused(403, "another site");
    assert_nothing_changed(&course);
}

fn assert_nothing_changed(course: &Course) {
    let tables = ["submissions", "jobs WHERE rejudged", "decisions"];
    assert_eq!(tables.map(|table| course.count(table)), [1, 0, 0]);
}

#[test]
fn cookies_are_guarded_and_the_store_holds_no_token() {
    let course = Course::serving("");
    let token = course.enrol("student");
    let enter = |headers: &[(&str, &str)], next: &str| {
        let body = format!("token=+{token}%0A&next={next}");
        course
            .ask(
                "POST /sign-in",
                &[&[FORM], headers].concat(),
                body.as_bytes(),
            )
            .expect(303)
    };
    let (plain, secure) = (
        enter(&[], "/submissions"),
        enter(&[("x-forwarded-proto", "https")], "//elsewhere.invalid"),
    );
    assert_eq!(
        [plain.header("location"), secure.header("location")],
        ["/submissions", "/"]
    );
    let guards = |reply: &Reply| {
        ["HttpOnly", "SameSite=Lax", "Path=/", "Secure"].map(|guard| {
            reply
                .header("set-cookie")
                .split("; ")
                .any(|part| part == guard)
        })
    };
    assert_eq!(guards(&plain), [true, true, true, false]);
    assert_eq!(guards(&secure), [true; 4]);
    assert!(secure.header("set-cookie").starts_with("__Host-podium="));
    assert_eq!(enter(&[], "/%5Celsewhere.invalid").header("location"), "/");
    let asked = course
        .ask("GET /submissions?problem=echo&before=9", &[], b"")
        .expect(303);
    let next = asked
        .header("location")
        .strip_prefix("/sign-in?next=")
        .unwrap();
    assert_eq!(
        enter(&[], next).header("location"),
        "/submissions?problem=echo&before=9"
    );
    course
        .ask("POST /sign-in", &[FORM], b"token=guess&next=/submissions/4")
        .refused(401, "unknown or has been revoked")
        .refused(401, "value=\"/submissions/4\"");

    let session = course.sign_in(&token);
    let stored = ["podium.db", "podium.db-wal", "log"]
        .map(|name| fs::read(course.workspace.path(name)).unwrap())
        .concat();
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains("student") && !stored.contains(&token));
    assert!(!stored.contains(session.cookie.trim_start_matches("podium=")));

    course
        .store()
        .execute("UPDATE sessions SET expires_at = 0", [])
        .unwrap();
    course.page(&session, "/").expect(303);
}

#[test]
fn nothing_of_a_hidden_case_reaches_a_student() {
    let course = Course::serving("[serve]\nrequests_per_minute = 9999");
    let student = Person::new(&course, "student");
    let mut seen = String::new();
    let tell = r#"puts(word); fprintf(stderr, "%s\n", word); fflush(stdout);"#;
    // The last spells out the input's digits in its time.
    let endings = [
        (r#"printf("Result: not-%s\n", word);"#, "wrong-answer"),
        ("abort();", "runtime-error"),
        ("", "bad-output"),
        (
            r#"printf("Time: 0.%s\nResult: %s\n", word + 4, word);"#,
            "accepted",
        ),
    ];
    for (id, (ending, verdict)) in (1..).zip(endings) {
        course
            .workspace
            .write("tell.c", program(&format!("{tell} {ending}")));
        let finished = course.submit(&student.token, "echo tell.c");
        assert!(finished.stdout.contains(verdict), "{finished:?}");
        seen += &(finished.stdout + &finished.stderr);
        for route in routes().iter().filter(|route| route.starts_with("GET")) {
            seen += &student
                .visit(&course, &route.replace("s/1", &format!("s/{id}")), &[])
                .text();
        }
    }
    let cases = fs::read_dir(course.workspace.cache().join("cases")).unwrap();
    let inputs =
        cases.map(|case| fs::read_to_string(case.unwrap().path().join("input.txt")).unwrap());
    let hidden = Vec::from_iter(inputs.filter(|word| word.starts_with("word")));
    assert_eq!(hidden.len(), 2);
    for word in hidden {
        assert!(!seen.contains(&word[4..12]), "{word}");
    }
    assert!(!seen.contains(course.workspace.cache().to_str().unwrap()));
    let report = course.verdict(&student.token, 4)["reports"][0].take();
    for case in entry(&report, "tell.c")["cases"].as_array().unwrap() {
        assert!(
            case["reported_s"].is_null() && case["samples"] == serde_json::json!([]),
            "{case}"
        );
    }

    // On public cases, the same kind of program is heard.
    course.workspace.write("tell.c", program(tell));
    assert!(
        course
            .submit(&student.token, "echo tell.c --practice")
            .exits(1)
            .stdout
            .contains("word7")
    );
    course
        .upload(&student.token, &[("sanitize", "true")], &[("a.c", b"")])
        .refused(400, "for the practice queue");
}

#[test]
fn a_submission_cannot_read_the_course() {
    let course = Course::serving("");
    let token = course.enrol("student");
    let [secret, store] = ["secret", "podium.db"].map(|name| course.workspace.path(name));
    let peek = format!(r#"if (!fopen({secret:?}, "r") && !fopen({store:?}, "r")) {ANSWER}"#);
    course.workspace.write("peek.c", program(&peek));
    course.submit(&token, "echo peek.c --practice").success();
    course
        .workspace
        .write("peek.c", format!("#include {secret:?}\n"));
    let said = course.submit(&token, "echo peek.c").exits(1).stdout;
    assert!(
        said.contains("compile-error") && !said.contains("secret for tests"),
        "{said}"
    );
}

#[test]
fn peoples_text_stays_text_in_pages() {
    let course = Course::serving("");
    let [student, staff] = ["'<script>=1'", "staff --staff"].map(|who| Person::new(&course, who));
    let source = b"#error <script>\n";
    course
        .upload(&student.token, &[], &[("<script>.c", source)])
        .expect(201);
    course.submit(&student.token, "echo right.c").success();
    course.verdict(&student.token, 1);
    course
        .post(
            &staff.session,
            "/staff/students/1/override",
            "problem=echo&points=1&reason=%3Cscript%3E",
        )
        .expect(303);
    for path in [
        "/submissions/1",
        "/staff/submissions",
        "/problems/echo",
        "/staff/submissions?student=%3Cscript%3E",
        "/submissions/1/files/%3Cscript%3E.c",
        "/submissions/1/diff?with=2",
        "/staff/grades?search=%3Cscript%3E",
        "/staff/students",
        "/staff/students/1",
        "/staff/record",
    ] {
        let page = course.page(&staff.session, path).text();
        assert!(
            page.contains("&lt;script&gt;") && !page.contains("<script"),
            "{path}: {page}"
        );
    }
}

#[test]
fn the_server_will_not_start_unsafely() {
    let course = Course::serving("");
    course
        .workspace
        .run("serve --listen 127.0.0.1:0")
        .refused("another `podium serve`");
    assert!(
        course
            .workspace
            .run("serve --help")
            .stdout
            .contains("127.0.0.1:8080")
    );

    let course = Course::new("");
    // A user namespace of our own, in which no more may be made.
    let line = format!(
        "--map-root-user sh -c 'echo 0 > /proc/sys/user/max_user_namespaces && exec timeout 60 {} serve --listen 127.0.0.1:0'",
        PODIUM
    );
    if have_program("unshare") {
        let ended = finish(&mut course.workspace.program("unshare", &line)).exits(3);
        assert!(
            ended.stderr.contains("full sandbox does not work"),
            "{ended:?}"
        );
    }
    fs::remove_file(course.workspace.path("secret")).unwrap();
    course
        .workspace
        .run("serve --listen 127.0.0.1:0")
        .refused("no secret");
}

#[test]
fn no_page_gives_command_line_advice_or_a_path_of_the_server() {
    let settings = "toolchains.cpp.needs = ['absent-compiler']\ngrading.echo.students.nobody.deadline = 2030-01-01";
    let course = Course::serving(&format!("{settings}\nserve.requests_per_minute = 9999"));
    let [student, _, _, staff] =
        ["student", "b", "c", "staff --staff"].map(|who| Person::new(&course, who));
    course.write("notes.txt", "no program");
    course.write("a.cpp", "");
    course.write("tell.c", program("puts(argv[0]); puts(argv[1]); return 1;"));
    let uploads = [
        "right.c",
        "notes.txt",
        "wrong.c",
        "a.cpp",
        "tell.c --practice",
    ];
    for upload in uploads {
        course.submit(&student.token, &format!("echo {upload}"));
    }
    let mut paths = Vec::from_iter(
        routes()
            .iter()
            .filter_map(|route| Some(route.strip_prefix("GET ")?.to_owned())),
    );
    paths.extend((2..=uploads.len()).map(|id| format!("/submissions/{id}")));
    let root = course.path("..").canonicalize().unwrap();
    let mut seen = String::new();
    for (person, path) in [&student, &staff]
        .into_iter()
        .flat_map(|person| paths.iter().map(move |path| (person, path)))
    {
        let page = course.page(&person.session, path).text();
        let main = page.split_once("<main>").map_or("", |(_, main)| main);
        // The commands that repeat a failure come last, before the list of files.
        let main = main.split("Run this case at home").next().unwrap();
        for unwanted in [" --", "`podium", "podium submit", root.to_str().unwrap()] {
            assert!(!main.contains(unwanted), "{path} has {unwanted:?}: {main}");
        }
        seen += main;
    }
    for wanted in [
        "choose one on the form",
        "start the final grading",
        "judge.toml:2",
        "1-input.txt",
    ] {
        assert!(seen.contains(wanted), "{wanted}");
    }
}
