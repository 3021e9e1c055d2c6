//! Problems as folders, and `podium problem`.

use std::fs;
use std::path::Path;

use serde_json::Value;
use walkdir::WalkDir;

use crate::common::{Workspace, assert_verdict, entry, finish, repo};
use crate::serve::course::Course;

const KEYS: &str = "about = 'Echo'
reference = 'echo.sh'
generator = 'sh tools/generate.sh'
statement = 'statement.md'
suites.quick.budget = 0.001
cases.listed = { kind = 'check', args = 'data/word.txt' }
cases.drawn = { generate = '' }
";
const ECHO: &str = "#!/bin/sh\nread -r word < \"$1\"\nsleep 0.03\necho \"Result: $word\"\n";
/// Stands in every file that students must not get.
const MARK: &str = "STAFF_ONLY";

/// A course with the folder problem `echo`. `keys` come first in its problem.toml.
fn course(keys: &str) -> Workspace {
    let course = Workspace::new();
    course.write(
        "judge.toml",
        "serve.toolchains = ['executable']\n[problems.echo]\nfrom = 'week/echo'\n",
    );
    for (path, text) in [
        ("problem.toml", &*format!("{keys}\n{KEYS}")),
        ("echo.sh", ECHO),
        (
            "tools/generate.sh",
            ". \"$(dirname \"$0\")/word.sh\"\nword \"$2\"\n",
        ),
        ("tools/word.sh", "word() { echo \"word$1\"; }\n"),
        ("data/word.txt", "listed\n"),
        ("statement.md", "Say the word.\n"),
        ("staff/fast.sh", &format!("{ECHO}# {MARK}\n")),
        (
            "wrong/table.sh",
            &format!(
                "#!/bin/sh\n# {MARK}\nread -r w < \"$1\"\n[ $w = listed ] || w=word1\necho Result: $w\n"
            ),
        ),
    ] {
        course.write(&format!("week/echo/{path}"), text);
    }
    course
}

fn all_text(folder: &Path) -> String {
    let files = WalkDir::new(folder).into_iter().map(Result::unwrap);
    let files = files.filter(|file| file.file_type().is_file());
    files
        .map(|file| fs::read_to_string(file.path()).unwrap())
        .collect()
}

#[test]
fn a_folder_works_from_anywhere_and_the_course_overrides_its_keys() {
    let course = course("variants.fast = 'staff/fast.sh'");
    let saved = format!(
        "\u{feff}{}",
        course.read("week/echo/problem.toml").replace('\n', "\r\n")
    );
    course.write("week/echo/problem.toml", saved);
    course.write("data/word.txt", "the-courses\n");
    course.write(
        "other/judge.toml",
        "[problems.Again]\nFROM = '../week/echo/'\nabout = 'Mine'\ncases.own = { kind = 'check', args = '../data/word.txt' }",
    );
    let answers = course
        .run("list again --answers --config other/judge.toml")
        .success()
        .stdout;
    let expected =
        "case\tresult\ndrawn\tResult: word1\nlisted\tResult: listed\nown\tResult: the-courses\n";
    assert_eq!(answers, expected);
    assert!(
        course
            .run("list again --config other/judge.toml")
            .stdout
            .contains("again: Mine")
    );
    let report = course.run("judge echo --runs 1 --json").success().json();
    assert_eq!(entry(&report, "fast")["built_in"], true);
}

#[test]
fn a_bad_folder_gets_file_line_and_cause() {
    for (keys, cause) in [
        ("\n\nrefrence = 'a.c'", ":3: unknown key `refrence`"),
        ("\nexact = 1", ":2: invalid type"),
        ("\nstarter = ", ":2: "),
        ("\nABOUT = 'twice'", ":3: `about` is set twice"),
        ("\nfrom = '.'", ":2: `from` belongs"),
        ("\nproblems.echo.about = ''", ":2: this file holds the keys"),
        (
            "\nvariants.fast = 'gone.c'",
            ":2: variants.fast: there is no file or folder week/echo/gone.c",
        ),
        (
            "\nvariants.seq = 'echo.sh'",
            ":2: variants.seq: another variant",
        ),
        ("\nprovided = 'gone'", ":2: provided: there is no file"),
        (
            "\nprovided = '.'",
            ":2: provided: week/echo/. goes to students",
        ),
        (
            "\nprovided = 'staff'\nvariants.a = 'staff'",
            ":2: provided: week/echo/staff goes to students",
        ),
        ("\neditable = []", ":2: editable: the list is empty"),
        ("\neditable = ['a[']", ":2: `a[` is no pattern"),
        (
            "\neditable = ['../a.c']",
            ":2: `../a.c` is not a path inside",
        ),
        (
            "\nstarter.cobol = 'echo.sh'",
            ":2: starter.cobol: there is no toolchain",
        ),
        (
            "\ncases.a = { kind = 'check' }",
            ":2: cases.a: a case needs",
        ),
        (
            "\nvalidator = 'gone.py'",
            ":2: validator: `gone.py` is neither",
        ),
    ] {
        course(keys)
            .run("problem check echo")
            .refused(&format!("week/echo/problem.toml{cause}"));
    }
    let course = course("");
    course.write("week/echo/problem.toml", "about = ''");
    course
        .run("list")
        .refused("week/echo/problem.toml:1: no built-in problem");
    course.write("judge.toml", "[problems.echo]\n\nfrom = 'week'");
    course
        .run("list")
        .refused("judge.toml:3: problems.echo.from: there is no file week/problem.toml");
}

#[test]
fn a_new_problem_passes_its_check_and_its_pack_works_at_home() {
    let course = Workspace::new();
    course.write("judge.toml", "clock = 'judged' # and no line end");
    course.run("problem new Pairs").success();
    for (name, cause) in [
        ("pairs", "already"),
        ("storms", "already"),
        ("../x", "cannot be"),
    ] {
        course.run(&format!("problem new {name}")).refused(cause);
    }
    let said = course.run("problem check pairs").success().stdout;
    assert!(
        said.contains("`openmp` passes") && said.contains("strictly-less.c gets wrong-answer"),
        "{said}"
    );
    course.run("problem pack pairs").success();
    course.run("problem pack pairs").refused("not empty");
    fs::remove_dir_all(course.path("Pairs")).unwrap();
    let at_home =
        |line| finish(course.command(line).current_dir(course.path("pairs-pack"))).success();
    at_home("new pairs mine");
    assert!(
        at_home("judge pairs mine --runs 1")
            .stdout
            .contains(" pairs/s")
    );
}

#[test]
fn the_check_finds_each_kind_of_fault() {
    let keys = "variants.fast = 'staff/fast.sh'";
    let said = course(keys).run("problem check echo").success().stdout;
    assert!(
        said.contains("table.sh gets wrong-answer on `drawn`"),
        "{said}"
    );
    for (path, text, fault) in [
        (
            "echo.sh",
            "#!/bin/sh\necho Result: $(date +%s)\n",
            "the reference does not repeat",
        ),
        (
            "tools/word.sh",
            "word() { date +%s; }",
            "another input each time",
        ),
        // As when `atoi` meets a large seed.
        (
            "tools/word.sh",
            "word() { [ ${#1} -gt 9 ] && echo -1 || echo $1; }",
            "the same answer to drawn",
        ),
        (
            "staff/fast.sh",
            "#!/bin/sh\necho Result: listed\n",
            "the staff solution `fast` fails",
        ),
        ("wrong/right.sh", ECHO, "right.sh is accepted"),
        ("wrong/broken.c", "int main(", "broken.c proves nothing"),
        (
            "tools/word.sh",
            "word() { cat \"$(dirname \"$0\")/../wrong/table.sh\" >/dev/null || exit 1; echo word$1; }",
            "pack does not work",
        ),
    ] {
        let course = course(keys);
        course.write(&format!("week/echo/{path}"), text);
        let said = course.run("problem check echo").exits(1).stdout;
        let failed = Vec::from_iter(said.lines().filter(|line| line.starts_with("FAILED")));
        assert!(
            failed.len() == 1 && failed[0].contains(fault),
            "{fault}: {said}"
        );
    }
}

#[test]
fn a_case_that_is_too_short_to_time_fails_the_check() {
    let course = course("");
    // On the programs' own clock, so that a busy machine cannot make it longer.
    course.write(
        "judge.toml",
        format!("clock = 'reported'\n{}", course.read("judge.toml")),
    );
    course.write(
        "week/echo/echo.sh",
        ECHO.replace("sleep 0.03", "echo Time: 0.001"),
    );
    let said = course.run("problem check echo").exits(1).stdout;
    assert!(
        said.contains("FAILED quick: the case `drawn` is too short"),
        "{said}"
    );
}

#[test]
fn a_pack_equals_practice_and_holds_nothing_of_the_staff() {
    let course = course(
        "variants.fast = 'staff/fast.sh'\nstarter = 'staff'\nsuites.full.cases = ['drawn', 'huge']\n\
         cases.huge = { generate = '', baseline = 'fast' }",
    );
    course.write("week/echo/staff/start.sh", "#!/bin/sh\n");
    course.write("secret", MARK);
    let settings = format!(
        "[limits]\nmemory_mb = 777\n[teams]\n{MARK} = ['ada']\n[problems.storms]\nexact = true # {MARK}\n\
         [grading.echo]\nsuite = 'full'\ndraw = '{MARK}'\nstudents.{MARK} = {{ points = 1, reason = 'ill' }}\n\
         speed = {{ against = 'fast', thresholds = [[1, 40]] }}\n"
    );
    course.write("judge.toml", course.read("judge.toml") + &settings);
    let said = course
        .run("problem pack echo --out echo.zip")
        .success()
        .stderr;
    assert!(said.contains("the case `huge`"), "{said}");
    let zip = fs::File::open(course.path("echo.zip")).unwrap();
    let home = Workspace::new();
    zip::ZipArchive::new(zip)
        .unwrap()
        .extract(home.path(""))
        .unwrap();
    let text = all_text(&home.path("")).to_uppercase();
    assert!(
        !text.contains(MARK) && !text.contains("WEEK") && text.contains("MEMORY_MB = 777"),
        "{text}"
    );

    course.write("mine.sh", "#!/bin/sh\necho Result: listed\n");
    home.write("mine.sh", course.read("mine.sh"));
    let at_home = home
        .run("judge echo mine.sh --config echo-pack/judge.toml --json")
        .exits(1)
        .json();
    let mut course = Course::in_workspace(course);
    course.start("");
    let practice = course
        .submit(&course.enrol("Ada"), "echo mine.sh --practice --json")
        .exits(1)
        .json();
    let outcome = |report: &Value| {
        (
            report["suite"].clone(),
            entry(report, "mine.sh")["message"].clone(),
        )
    };
    assert_eq!(outcome(&at_home), outcome(&practice));
    assert_verdict(&at_home, "mine.sh", "wrong-answer", "word1");
}

#[test]
fn a_copy_of_a_staff_solution_or_a_link_to_one_is_not_handed_out() {
    let course = course("variants.fast = 'staff/fast.sh'\nstarter = 'start'");
    let copy = course.write(
        "week/echo/start/a.sh",
        course.read("week/echo/staff/fast.sh").replace('\n', "\r\n"),
    );
    for command in ["problem pack echo", "new echo"] {
        course
            .run(command)
            .refused("problem.toml:1: variants.fast: students would get");
    }
    fs::remove_file(&copy).unwrap();
    std::os::unix::fs::symlink("../staff/fast.sh", &copy).unwrap();
    for command in ["problem pack echo", "new echo"] {
        course
            .run(command)
            .refused("problem.toml:2: starter: week/echo/start: a.sh is a link");
    }
}

#[test]
fn a_failing_staff_solution_shows_students_none_of_its_source() {
    let course = course("variants.fast = 'fast.c'");
    course.write("secret", "for tests");
    course.write("mine.sh", ECHO);
    let mut course = Course::in_workspace(course);
    let crash = format!("#include <assert.h>\nint main(void) {{ assert(!\"{MARK}\"); }}");
    course.write("week/echo/fast.c", &crash);
    course.start("");
    let token = course.enrol("Ada");
    let session = course.sign_in(&token);
    for (id, code) in [(1, crash), (2, format!("int main(void) {{ {MARK} }}"))] {
        course.write("week/echo/fast.c", code);
        let mut said = format!("{:?}", course.run("judge echo mine.sh --json"));
        assert!(said.contains("fast"), "{said}");
        course
            .submit(&token, "echo mine.sh --practice --no-wait")
            .success();
        said += &course.verdict(&token, id).to_string();
        said += &course.page(&session, &format!("/submissions/{id}")).text();
        assert!(!said.contains(MARK), "{said}");
        assert!(
            course
                .run("problem check echo")
                .exits(1)
                .stdout
                .contains(MARK)
        );
    }
}

#[test]
fn a_starter_is_a_folder_or_one_for_each_toolchain() {
    let course = course("starter = { openmp = 'start/a.c', make = 'start' }");
    course.write("week/echo/start/a.c", "int main;");
    course.write("week/echo/start/Makefile", "all:");
    course.run("new echo one --toolchain openmp").success();
    assert!(course.path("one/a.c").exists() && !course.path("one/Makefile").exists());
    course.run("new echo").success();
    assert_eq!(course.read("echo-make/Makefile"), "all:");
    course
        .run("new echo --toolchain c")
        .refused("choose from: make, openmp");
}

/// Checks the example called `name`, and returns the report on its staff solution for OpenMP.
fn example(name: &str) -> String {
    let (workspace, settings) = (
        Workspace::new(),
        repo(&format!("examples/{name}/judge.toml")),
    );
    let run = |line: &str| workspace.run(&format!("{line} --config '{}'", settings.display()));
    let said = run(&format!("problem check {name} --suite quick"))
        .success()
        .stdout;
    for proof in [
        "`openmp` passes",
        "the starter for openmp passes",
        "gets wrong-answer",
    ] {
        assert!(said.contains(proof), "{said}");
    }
    if crate::common::have_program("nvcc") {
        assert!(
            said.contains("`cuda` passes") || said.contains("`cuda` was not run: it compiles"),
            "{said}"
        );
    }
    run(&format!("judge {name} --variants openmp --runs 1"))
        .success()
        .stdout
}

#[test]
fn the_matrix_product_is_sound_and_reports_flops() {
    assert!(example("matrix-product").contains("FLOP/s"));
}

#[test]
fn the_k_means_example_is_sound() {
    assert!(example("k-means").contains("distances/s"));
}
