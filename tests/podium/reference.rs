//! reference/ agrees with the product, for every built-in problem.

use crate::common::{Workspace, assert_verdict, entry, repo, rows};
use serde_json::Value;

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
