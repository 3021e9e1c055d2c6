//! Every built-in problem gives the answers in tests/known_answers/, which come from other
//! programs, and agrees with its folder in reference/.

use std::fs;
use std::os::unix::fs::symlink;

use crate::common::{Workspace, assert_verdict, entry, repo, rows, variants};
use serde_json::Value;

/// Reads a table in tests/known_answers/. Its first line says where the values come from, and its
/// second line names the columns.
fn known_answers<const COLUMNS: usize>(name: &str) -> Vec<[String; COLUMNS]> {
    let text = fs::read_to_string(repo(&format!("tests/known_answers/{name}.tsv"))).unwrap();
    assert!(
        text.starts_with("# "),
        "{name}.tsv does not name its source"
    );
    let split = |line: &str| Vec::from_iter(line.split('\t').map(String::from));
    let table = Vec::from_iter(
        text.lines()
            .skip(2)
            .map(|line| split(line).try_into().unwrap()),
    );
    assert!(!table.is_empty(), "{name}.tsv has no rows");
    table
}

/// Solves each row of the problem's table on every variant. A `solve` row holds the arguments of a
/// case, and a `gen` row holds the flags that generate one.
fn assert_known_answers(problem: &str) {
    let (workspace, variants) = (Workspace::new(), variants());
    symlink(repo("inputs"), workspace.path("inputs")).unwrap();
    for [command, arguments, result] in known_answers(problem) {
        let case = match command.as_str() {
            "solve" => arguments.clone(),
            "gen" => {
                let line = format!("gen {problem} {arguments} --force");
                workspace.run(&line).success().stdout
            }
            other => panic!("{problem}.tsv has the unknown command {other:?}"),
        };
        for variant in &variants {
            let solved = workspace.run(&format!("solve {problem} --variant {variant} {case}"));
            assert_eq!(
                solved.result(),
                format!("Result: {result}"),
                "{variant} on `{command} {problem} {arguments}`"
            );
        }
    }
}

#[test]
fn storms_gives_the_answers_of_the_original_program() {
    assert_known_answers("storms");
}

#[test]
fn bisim_gives_the_answers_of_an_independent_program() {
    assert_known_answers("bisim");
}

#[test]
fn clanboss_gives_the_answers_of_the_original_program() {
    assert_known_answers("clanboss");
}

#[test]
fn deti_gives_the_answers_of_pythons_sha1() {
    assert_known_answers("deti");
}

#[test]
fn progpow_gives_the_answers_of_an_independent_program() {
    assert_known_answers("progpow");
}

#[test]
fn progpow_gives_the_published_hashes() {
    let (workspace, variants) = (Workspace::new(), variants());
    for [block, header, nonce, mix, last] in known_answers("progpow_hashes") {
        let [nonce, score] =
            [&nonce[..], &last[..16]].map(|hex| u64::from_str_radix(hex, 16).unwrap());
        for variant in &variants {
            let solve = |target: u64| {
                let job = format!("header {header}\nstart {nonce}\nattempts 1\ntarget {target:x}");
                workspace.write("job", job);
                workspace.run(&format!(
                    "solve progpow --variant {variant} --list {block} light job"
                ))
            };
            // `seq` computes the listed hashes. The variant's own score is exact if the nonce is a
            // hit for the target `score + 1`, but not for the target `score`.
            let list = solve(score + 1).success().stdout;
            let expected = format!("nonce={nonce} mix={mix} final={last}\n");
            assert!(list.starts_with(&expected), "{variant}: {list}");
            assert_eq!(solve(score).result(), "Result: 0 -1 0", "{variant}");
        }
    }
}

fn problems(workspace: &Workspace) -> Vec<Value> {
    workspace
        .run("list --json")
        .success()
        .json()
        .as_array()
        .unwrap()
        .clone()
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item["name"].as_str().unwrap())
        .collect()
}

#[test]
fn the_expected_outputs_name_every_case_and_match_the_quick_suite() {
    let workspace = Workspace::new();
    for problem in problems(&workspace) {
        let name = problem["name"].as_str().unwrap();
        let expected = rows(&repo(&format!("reference/{name}/expected.tsv")));
        let mut listed = Vec::from_iter(expected.iter().map(|row| row[0].as_str()));
        listed.sort_unstable();
        assert_eq!(listed, names(&problem["cases"]));
        for line in workspace
            .run(&format!("list {name} --answers --suite quick"))
            .success()
            .stdout
            .lines()
            .skip(1)
        {
            assert!(
                expected.iter().any(|row| row.join("\t") == line),
                "{name}: {line}"
            );
        }
    }
}

/// The starters are written apart from the variants, so their agreeing is evidence for both.
#[test]
#[ignore = "takes a minute or two"]
fn every_variant_and_starter_passes_the_quick_suite_bit_for_bit() {
    let workspace = Workspace::new();
    for problem in problems(&workspace) {
        let name = problem["name"].as_str().unwrap();
        let projects = ["c", "cpp", "rust"].map(|toolchain| {
            workspace
                .run(&format!("new {name} --toolchain {toolchain}"))
                .success();
            format!("{name}-{toolchain}")
        });
        let report = workspace
            .run(&format!(
                "judge {name} {} --runs 1 --json",
                projects.join(" ")
            ))
            .success()
            .json();
        for contestant in projects
            .iter()
            .map(String::as_str)
            .chain(["seq", "tuned", "rayon"])
        {
            assert_verdict(&report, contestant, "accepted", "");
            assert_eq!(
                entry(&report, contestant)["bit_exact"],
                true,
                "{contestant}"
            );
        }
    }
}
