//! The source is laid out as the manual says.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::common::repo;

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
}

fn name_of(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    match path.is_dir() {
        true => entries(&path).flat_map(files_under).collect(),
        false => vec![path],
    }
}

/// The names in the first column of each row of a page's first table.
fn first_table(page: &str) -> Vec<Vec<String>> {
    let text = fs::read_to_string(repo(page)).unwrap();
    let is_row = |line: &&str| line.starts_with("| `");
    let rows = text
        .lines()
        .skip_while(|line| !is_row(line))
        .take_while(is_row);
    let names = |row: &str| {
        let cell = row.split('|').nth(1).unwrap();
        cell.split('`')
            .skip(1)
            .step_by(2)
            .map(String::from)
            .collect()
    };
    rows.map(names).collect()
}

#[test]
fn imports_run_down_the_table_of_the_architecture() {
    let layers = first_table("docs/architecture.md");
    let depth = |module: &str| {
        let row = layers
            .iter()
            .position(|row| row.iter().any(|name| name == module));
        row.unwrap_or_else(|| panic!("docs/architecture.md has no row for `{module}`"))
    };
    let mut seen = BTreeSet::new();
    for top in entries(&repo("src")) {
        let module = name_of(&top);
        if ["lib", "main", "testing"].contains(&module) {
            continue;
        }
        seen.insert(module.to_owned());
        for file in files_under(top.clone()) {
            let text = fs::read_to_string(&file).unwrap();
            for path in text.split("crate::").skip(1) {
                let used = path
                    .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                    .next()
                    .unwrap();
                let is_allowed = [module, "testing"].contains(&used) || depth(used) > depth(module);
                assert!(is_allowed, "{} imports `{used}`", file.display());
            }
        }
    }
    assert_eq!(seen, BTreeSet::from_iter(layers.concat()));
}

#[test]
fn every_problem_has_the_files_of_the_guide() {
    let wanted = first_table("docs/adding-a-problem.md").concat();
    let is_problem = |path: &PathBuf| path.is_dir() && name_of(path) != "search";
    let problems = Vec::from_iter(entries(&repo("src/problems")).filter(is_problem));
    assert!(problems.len() >= 5 && wanted.iter().any(|name| name == "seq.rs"));
    for problem in problems {
        for name in wanted.iter().filter(|name| *name != "answer.rs") {
            assert!(problem.join(name).is_file(), "{problem:?} has no {name}");
        }
        let is_search = fs::read_to_string(problem.join("mod.rs"))
            .unwrap()
            .contains("search::");
        assert_ne!(
            problem.join("answer.rs").is_file(),
            is_search,
            "{problem:?}"
        );
    }
}

fn rust_files() -> impl Iterator<Item = (PathBuf, String)> {
    let files = files_under(repo("src")).into_iter();
    let files = files.filter(|file| file.extension().is_some_and(|extension| extension == "rs"));
    files.map(|file| (file.clone(), fs::read_to_string(file).unwrap()))
}

#[test]
fn only_the_store_speaks_sql_and_only_one_file_decodes_text() {
    for (file, text) in rust_files() {
        for (words, home) in [
            (&["rusqlite", "SELECT "][..], "src/course/store"),
            (&["chardetng", "from_utf16"], "src/support/text.rs"),
        ] {
            let is_used = words.iter().any(|word| text.contains(word));
            assert!(
                !is_used || file.starts_with(repo(home)),
                "{file:?} has one of {words:?}"
            );
        }
    }
}

#[test]
fn no_two_files_of_a_folder_import_each_other() {
    let imports = |from: &Path, other: &Path| {
        let path = format!("super::{}::", name_of(other));
        fs::read_to_string(from).is_ok_and(|text| text.contains(&path))
    };
    for (file, _) in rust_files() {
        for other in entries(file.parent().unwrap()).filter(|other| *other != file) {
            assert!(
                !(imports(&file, &other) && imports(&other, &file)),
                "{file:?} and {other:?}"
            );
        }
    }
}
