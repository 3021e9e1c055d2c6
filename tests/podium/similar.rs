//! `podium similar`

use std::fs;

use crate::common::pages::Browser;
use crate::common::{Workspace, repo, storms_program};
use serde_json::{Value, json};

const SIMULATE: &str = "static void simulate(";

/// Real code that has nothing to do with storms or with the other pieces.
fn own_code(path: &str) -> String {
    fs::read_to_string(repo(path)).unwrap()
}

fn starter_with(code: &str) -> String {
    storms_program(&[(SIMULATE, &format!("{code}\n{SIMULATE}"))])
}

/// Renames every variable, changes types, comments and layout, and adds a statement here and there.
fn disguised(code: &str) -> String {
    const KEPT: &str = "if else for while return struct typedef static const void float double char long \
        unsigned sizeof include define pragma break continue constexpr extern bool size_t __global__ \
        __device__ __shared__ __syncthreads threadIdx blockIdx blockDim gridDim";
    let mut result = String::from("\u{feff}/* All my own work */\r\n");
    for (number, line) in code.lines().enumerate() {
        let line = line.split("//").next().unwrap().trim();
        let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        for piece in line.split_inclusive(|letter| !is_in_word(letter)) {
            let word = piece.trim_end_matches(|letter| !is_in_word(letter));
            let is_name = word.starts_with(|letter: char| !letter.is_ascii_digit())
                && !KEPT.split(' ').any(|kept| kept == word);
            result += &match word {
                "int" => piece.replacen("int", "long long", 1),
                _ if is_name => format!("my_{}", piece.to_uppercase()),
                _ => piece.to_owned(),
            };
        }
        result += if number % 12 == 0 && line.ends_with(';') {
            " spare += 1;\r\n"
        } else {
            "\r\n\r\n"
        };
    }
    result
}

fn names(findings: &Value) -> Vec<&Value> {
    Vec::from_iter(
        findings["pairs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|pair| &pair["names"]),
    )
}

fn class() -> Workspace {
    let workspace = Workspace::new();
    let original = starter_with(&own_code("examples/closest-pair/sweep.c"));
    workspace.write("copy/src/other-name.cpp", disguised(&original));
    workspace.write("original.c", original);
    workspace.write(
        "honest.c",
        starter_with(&own_code("examples/closest-pair/validate.c")),
    );
    workspace.write("idle.c", storms_program(&[]));
    let pragma = "#pragma omp parallel for schedule(static)\nfor (int k = 0; k < size; k++) {";
    let parallel = storms_program(&[("for (int k = 0; k < size; k++) {", pragma)]);
    workspace.write("pragma-1.c", &parallel);
    workspace.write("pragma-2.c", &parallel);
    workspace
}

const CLASS: &str = "similar storms original.c copy honest.c idle.c pragma-1.c pragma-2.c";

#[test]
fn a_disguised_copy_is_listed_and_the_starter_counts_for_nothing() {
    let workspace = class();
    let findings = workspace.run(&format!("{CLASS} --json")).success().json();
    assert_eq!(names(&findings), [&json!(["original.c", "copy"])]);
    let pair = &findings["pairs"][0];
    assert!(pair["shares"][0].as_f64() > Some(0.85), "{pair:#}");

    let sides = &pair["passages"][0]["sides"];
    assert_eq!(sides[1]["file"], "src/other-name.cpp");
    let first = sides[0]["first_line"].as_u64().unwrap() as usize;
    let line = workspace
        .read("original.c")
        .lines()
        .nth(first - 1)
        .unwrap()
        .to_owned();
    assert!(
        own_code("examples/closest-pair/sweep.c").contains(&line),
        "{line}"
    );
    let text = workspace.run(CLASS).success().stdout;
    let row = text
        .lines()
        .find(|row| row.starts_with(&format!("{first:>4} ")))
        .unwrap();
    assert!(
        row.contains(line.trim().get(..20).unwrap_or(line.trim()))
            && row.contains("│")
            && text.contains("my_POINT"),
        "{text}"
    );
}

#[test]
fn code_that_was_handed_out_or_that_most_have_is_not_suspicious() {
    let workspace = class();
    workspace.write("lecture.c", own_code("examples/closest-pair/sweep.c"));
    let findings = workspace
        .run(&format!("{CLASS} --json --handed-out lecture.c"))
        .success()
        .json();
    assert_eq!(findings["pairs_found"], 0);

    let pairs_among = |copies: usize, others: usize| {
        let files = (0..copies + others).map(|number| {
            let model = if number < copies {
                "original.c"
            } else {
                "idle.c"
            };
            workspace.write(&format!("{number}.c"), workspace.read(model));
            format!("{number}.c ")
        });
        workspace
            .run(&format!(
                "similar storms --json --limit 3 {}",
                String::from_iter(files)
            ))
            .success()
            .json()
    };
    assert_eq!(pairs_among(12, 4)["pairs_found"], 0);
    let ring = pairs_among(12, 20);
    assert_eq!((&ring["pairs_found"], names(&ring).len()), (&json!(66), 3));
}

#[test]
fn podiums_own_code_is_recognised_even_if_everyone_took_it() {
    let workspace = Workspace::new();
    let kernel = starter_with(&disguised(&own_code("kernels/storms.cu")));
    let files = String::from_iter((0..10).map(|number| {
        workspace.write(&format!("{number}.cu"), &kernel);
        format!("{number}.cu ")
    }));
    workspace.write("main.rs", own_code("src/problems/storms/tuned.rs"));
    let findings = workspace
        .run(&format!("similar storms --json {files} main.rs"))
        .success()
        .json();
    for expected in [
        json!(["7.cu", "podium's kernels/storms.cu"]),
        json!(["main.rs", "podium's src/problems/storms/tuned.rs"]),
    ] {
        assert!(names(&findings).contains(&&expected), "{findings:#}");
    }
}

#[test]
fn a_class_is_read_from_its_download_or_from_the_store() {
    let workspace = class();
    workspace.write(
        "judge.toml",
        Workspace::with_tiny_suite("").read("judge.toml"),
    );
    for (name, model) in [
        ("one", "original.c"),
        ("two", "copy/src/other-name.cpp"),
        ("three", "honest.c"),
    ] {
        workspace.write(&format!("class/{name}/main.c"), workspace.read(model));
    }
    let expected = [&json!(["one", "two"])];
    assert_eq!(
        names(
            &workspace
                .run("similar storms class --json")
                .success()
                .json()
        ),
        expected
    );
    assert!(!workspace.path("podium.db").exists());
    // None of them compiles, which makes no difference.
    workspace.run("grade storms class").exits(1);
    let grades = workspace.run("export storms").success().stdout;
    assert_eq!(
        names(&workspace.run("similar storms --json").success().json()),
        expected
    );
    assert_eq!(workspace.run("export storms").stdout, grades);
}

#[test]
fn tables_and_parameter_lists_are_alike_by_nature() {
    let workspace = Workspace::new();
    for (name, factor) in [("a", 7), ("b", 13)] {
        let table = String::from_iter((0..900).map(|number| format!("{},", number * factor)));
        let parameters = String::from_iter((0..90).map(|number| format!("int *{name}{number}, ")));
        workspace.write(
            &format!("{name}.c"),
            format!("int t[] = {{{table}}}; void f({parameters} ...);"),
        );
    }
    assert_eq!(
        workspace
            .run("similar storms a.c b.c --json")
            .success()
            .json()["pairs_found"],
        0
    );
}

#[test]
fn code_stays_text_in_the_terminal_and_on_the_page() {
    let workspace = class();
    let hostile = workspace
        .read("original.c")
        .replace(";\n", "; // </pre><script>alert(1)</script>\x1b[2J\n");
    workspace.write("<img src=x>.c", hostile);
    let printed = workspace
        .run("similar storms '<img src=x>.c' copy --html pairs.html")
        .success()
        .stdout;
    assert!(
        printed.contains("\\x1b") && !printed.contains('\x1b'),
        "{printed}"
    );
    if let Some(browser) = Browser::find() {
        let seen = browser.look(&workspace.path("pairs.html"));
        assert!(seen.text.contains("<script>alert(1)") && seen.text.contains("<img src=x>.c"));
    }
}

#[test]
fn bad_requests_are_refused() {
    let workspace = class();
    workspace.write("notes/readme.txt", "hello");
    workspace.run("similar storms").refused("podium init");
    workspace
        .run("similar storms missing.c")
        .refused("missing.c");
    workspace
        .run("similar storms idle.c notes")
        .refused("no C, C++, CUDA or Rust");
    workspace
        .run("similar storms idle.c --html idle.c")
        .refused("podium reads this file");
}

#[test]
fn a_comment_in_windows_1252_is_shown_as_it_was_written() {
    let workspace = Workspace::new();
    let code = own_code("examples/closest-pair/sweep.c").replace(";\n", "; // José\n");
    workspace.write("a.c", encoding_rs::WINDOWS_1252.encode(&code).0);
    workspace.write("b.c", code.replace("José", "mine"));
    workspace
        .run("similar storms a.c b.c --html pairs.html")
        .success();
    assert!(workspace.read("pairs.html").contains("// José"));
}

#[test]
fn copiers_alone_do_not_set_the_typical_share() {
    let workspace = Workspace::new();
    let copied = starter_with(&own_code("examples/closest-pair/sweep.c"));
    for number in 0..12 {
        let code = if number < 2 {
            copied.clone()
        } else {
            storms_program(&[])
        };
        workspace.write(&format!("class/s{number}.c"), code);
    }
    let text = workspace.run("similar storms class").success().stdout;
    assert!(
        text.contains("1 pair is") && !text.contains("typical"),
        "{text}"
    );
    let findings = workspace.run("similar storms class --json").json();
    assert!(findings["usual_share"].is_null() && findings["with_own_code"] == 2);
}
