//! `podium solve bisim` and `podium gen bisim`, as a user runs them.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use crate::common::{Workspace, finish, repo, rows, shared, variants};

const EXAMPLE: &str = include_str!("../../inputs/bisim/example.aut");

/// The variants that finish a deep or a very large system in seconds.
fn fast_variants() -> Vec<&'static str> {
    variants()
        .into_iter()
        .filter(|&variant| variant != "seq")
        .collect()
}

#[track_caller]
fn assert_solves(work: &Workspace, variants: &[&str], file: &Path, expected: &str) {
    for variant in variants {
        let line = format!(
            "solve bisim --variant {variant} --check '{}'",
            file.display()
        );
        assert_eq!(
            work.run(&line).result(),
            format!("Result: {expected}"),
            "{line}"
        );
    }
}

#[track_caller]
fn assert_generates(variants: &[&str], flags: &str, expected: &str) {
    let work = Workspace::new();
    let file = work.run(&format!("gen bisim {flags}")).success().stdout;
    assert_solves(&work, variants, Path::new(file.trim()), expected);
}

fn solve_text(text: impl AsRef<[u8]>, flags: &str) -> (Workspace, crate::common::Finished) {
    let work = Workspace::new();
    work.write("in.aut", text);
    let finished = work.run(&format!("solve bisim --variant rayon in.aut {flags}"));
    (work, finished)
}

fn public_systems(slow_for_seq: bool, variants: &[&str]) {
    let Some(folder) = shared("data/bisim") else {
        return;
    };
    let work = Workspace::new();
    for row in rows(&folder.join("expected.tsv")) {
        if (row[7].parse::<u32>().unwrap() > 100) == slow_for_seq {
            assert_solves(
                &work,
                variants,
                &folder.join(&row[0]),
                &format!("{} {}", row[4], row[5]),
            );
        }
    }
}

#[test]
fn public_systems_give_their_known_answers() {
    public_systems(false, &variants());
    public_systems(true, &fast_variants());
}

#[test]
#[ignore = "seq needs 20,000 rounds"]
fn seq_gives_the_known_answers_of_deep_public_systems() {
    public_systems(true, &["seq"]);
}

#[test]
fn public_quotients_have_their_known_size_and_reduce_to_themselves() {
    let Some(folder) = shared("data/bisim") else {
        return;
    };
    let work = Workspace::new();
    for row in rows(&folder.join("expected.tsv")) {
        let file = folder.join(&row[0]);
        work.run(&format!(
            "solve bisim --variant rayon '{}' --quotient once.aut",
            file.display()
        ))
        .success();
        work.run("solve bisim --variant tuned once.aut --quotient twice.aut")
            .success();
        let once = work.read("once.aut");
        assert!(
            once.starts_with(&format!("des (0, {}, {})\n", row[6], row[4])),
            "{}",
            row[0]
        );
        assert!(once == work.read("twice.aut"), "{}", row[0]);
    }
}

#[test]
fn the_families_give_their_known_answers() {
    // These families take seq about as many rounds as they have states.
    assert_generates(&["seq"], "chain 500", "500 41791750");
    assert_generates(&["seq"], "fibonacci 11", "377 17932005");
    assert_generates(&["seq"], "fan-out 500", "499 41791748");
    let variants = fast_variants();
    assert_generates(&variants, "chain 5000", "5000 41679167500");
    assert_generates(&variants, "fibonacci 16", "4181 24371094991");
    assert_generates(&variants, "fan-out 5000", "4999 41679167498");
}

#[test]
#[ignore = "writes 900 MB, and seq is slow on it"]
fn the_products_give_their_known_answers() {
    let Some(folder) = shared("data/bisim") else {
        return;
    };
    for (a, b, expected) in [
        ("vasy_0_1", "vasy_8_24", "3744 1022397034243851608"),
        ("vasy_1_4", "cwi_1_2", "31696 853630762686221268"),
    ] {
        let flags = format!("product '{0}/{a}.aut' '{0}/{b}.aut'", folder.display());
        assert_generates(&variants(), &flags, expected);
    }
}

#[test]
fn a_long_chain_has_a_class_for_each_state() {
    let states = 300_000_u64;
    let squares = states * (states + 1) * (2 * states + 1) / 6;
    assert_generates(
        &fast_variants(),
        &format!("chain {states}"),
        &format!("{states} {squares}"),
    );
}

#[test]
fn the_checks_give_the_answers_worked_out_from_their_classes() {
    let (work, variants) = (Workspace::new(), variants());
    for (name, smallest) in [
        ("example", &[0, 1, 1, 3, 3][..]),
        ("no-transitions", &[0, 0, 0]),
        ("choice", &[0, 1, 2, 2, 4, 5, 6, 2, 2]),
        ("labels", &[0, 1, 2, 3, 4, 5, 6, 7, 4, 9, 10]),
        ("unordered", &[0, 1, 1, 1, 0, 0, 1, 7]),
    ] {
        let classes = (0..)
            .zip(smallest)
            .filter(|&(state, &first)| state == first)
            .count();
        let checksum: u64 = (1..)
            .zip(smallest)
            .map(|(weight, first)| weight * (first + 1))
            .sum();
        assert_solves(
            &work,
            &variants,
            &repo(&format!("inputs/bisim/{name}.aut")),
            &format!("{classes} {checksum}"),
        );
    }
}

#[test]
fn files_read_alike_however_they_were_saved() {
    for text in [
        EXAMPLE.replace('\n', "\r\n"),
        EXAMPLE.replace('\n', "\r"),
        EXAMPLE.replace('\n', "\r").replacen('\r', "\n", 1),
        format!("\u{feff}{EXAMPLE}"),
        format!("\n \n{}", EXAMPLE.replace('\n', "  \n\n")),
        EXAMPLE.trim_end().replace(' ', ""),
        EXAMPLE.replace(',', " ,\t").replace("des", "DES"),
        EXAMPLE.replacen("\"tea\"", "tea", 2),
    ] {
        assert_eq!(solve_text(&text, "").1.result(), "Result: 3 47", "{text:?}");
    }
}

#[test]
fn a_pipe_reads_like_a_file() {
    let work = Workspace::new();
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(EXAMPLE.as_bytes()).unwrap();
    drop(writer);
    let finished = finish(
        work.command("solve bisim --variant tuned /dev/stdin")
            .stdin(Stdio::from(reader)),
    );
    assert_eq!(finished.result(), "Result: 3 47");
}

#[test]
fn bad_files_are_refused_with_line_and_cause() {
    let long_label = format!("des (0,1,1)\n(0,\"{}\",0)\n", "x".repeat(65_537));
    for (text, cause) in [
        ("", ":1: the file is empty"),
        ("\n(0,a,1)\n", ":2: expected the header"),
        ("des (0,1)\n", ":1: expected the header"),
        ("des (0,1,2)\r(0,a,2)\r", ":2: the target state `2`"),
        (
            "des (0,2,2)\r(0,a,1)\r\n(1,b,9)\r\n",
            ":3: the target state `9`",
        ),
        ("\r\rdes (0,x,1)\r", ":3: "),
        ("d\0e\0s\0", ":1: the file is UTF-16"),
        ("des (0,0,0)", ":1: the initial state `0` is out of range"),
        (
            "des (0 1/2 1,0,2)",
            ":1: the initial state `0 1/2 1` is probabilistic",
        ),
        (
            "des (0,0,2147483648)",
            ":1: the header declares `2147483648` states; the limit is 2147483647",
        ),
        (
            "des (0,99999999999999999999999,1)",
            "transitions; the limit is 2147483647",
        ),
        (
            "des (0,2147483647,2147483647)\n(0,a,1)\n",
            ":2: the file ends after 1 transitions",
        ),
        ("des (0,2,2)\n(0,a,1)\n(1,a", ":3: expected a transition"),
        (
            "des (0,1,2)\n(0,a,1)\n\n(1,a,0)\n(1,a,1)\n",
            ":4: the file has more transitions than the 1",
        ),
        (
            "des (0,1,2)\n\n(0, \"abc\", 2)\n",
            ":3: the target state `2` is out of range",
        ),
        (
            "des (0,1,2)\n(4294967296,a,1)\n",
            ":2: the source state `4294967296` is out of range",
        ),
        (
            "des (0,1,2)\n(-1,a,1)\n",
            ":2: the source state `-1` is not a whole number",
        ),
        (
            "des (0,1,2)\n(0,\"a\",0 1/2 1)\n",
            ":2: the target state `0 1/2 1` is probabilistic",
        ),
        ("des (0,1,2)\n(0,1)\n", ":2: expected a transition"),
        ("des (0,1,2)\n\x1b[2J\n", "found `\\x1b[2J`"),
        (
            &long_label,
            ":2: the label has 65537 bytes; the limit is 65536",
        ),
    ] {
        solve_text(text, "").1.refused(cause);
    }
    let work = Workspace::new();
    work.run("solve bisim --variant tuned missing.aut")
        .refused("missing.aut: cannot read it");
    work.run("solve bisim --variant tuned .")
        .refused("cannot read it");
}

#[test]
fn unused_states_are_counted_but_take_no_memory() {
    let states = u128::from(i32::MAX.unsigned_abs());
    let (work, finished) = solve_text(format!("des (0,1,{states})\n(0,a,7)\n"), "--quotient q.aut");
    // State 0 is alone; the smallest of all the others is state 1.
    let checksum = (1 + 2 * (states * (states + 1) / 2 - 1)) as u64;
    assert_eq!(finished.result(), format!("Result: 2 {checksum}"));
    assert_eq!(work.read("q.aut"), "des (0, 1, 2)\n(0, \"a\", 1)\n");

    let (work, finished) = solve_text("des (0,1,6)\n(4,a,0)\n", "--partition p");
    finished.success();
    assert_eq!(work.read("p"), "0 0\n1 0\n2 0\n3 0\n4 1\n5 0\n");
}

#[test]
fn the_quotient_keeps_labels_and_the_initial_state() {
    let text = "des (3,5,4)\n(3,go,1)\n(3,go,2)\n(1,\" f(x, \"y\") \",0)\n(2,\" f(x, \"y\") \",0)\n(3,go,1)\n";
    let (work, finished) = solve_text(text, "--quotient q.aut --partition p");
    finished.success();
    assert_eq!(
        work.read("q.aut"),
        "des (2, 2, 3)\n(1, \" f(x, \"y\") \", 0)\n(2, \"go\", 1)\n"
    );
    assert_eq!(work.read("p"), "0 0\n1 1\n2 1\n3 2\n");
}

#[test]
fn no_output_replaces_the_input_or_another_output() {
    for flags in [
        "--quotient ./in.aut",
        "--partition in.aut",
        "--out in.aut",
        "--quotient x --partition ./x",
    ] {
        let (work, finished) = solve_text(EXAMPLE, flags);
        finished.refused("names the same file as");
        assert_eq!(work.read("in.aut"), EXAMPLE);
    }
    solve_text(EXAMPLE, "--quotient no/such/folder")
        .1
        .refused("cannot write it");
}

#[test]
fn out_appends_a_row_that_a_spreadsheet_reads_as_text() {
    let work = Workspace::new();
    work.write("=a,b.aut", EXAMPLE);
    work.write("times.csv", "kept,1,0,0,0,0,1");
    for _ in 0..2 {
        let stdout = work
            .run("solve bisim --variant seq =a,b.aut --out times.csv")
            .success()
            .stdout;
        assert!(stdout.contains("Milliseconds: load "), "{stdout}");
    }
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_path(work.path("times.csv"))
        .unwrap();
    let rows: Vec<(String, u32, f64, f64, f64, f64, u32)> =
        reader.deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 3);
    let (file, iterations, load, preprocess, algorithm, total, classes) = rows[2].clone();
    assert_eq!((file.as_str(), iterations, classes), ("./=a,b.aut", 2, 3));
    assert!(load > 0.0 && (load + preprocess + algorithm - total).abs() < 0.01);
}

#[test]
fn a_seed_fixes_the_file_and_the_classes_are_those_planted() {
    let work = Workspace::new();
    let generate = |folder: &str, seed| {
        work.run(&format!(
            "gen bisim random 2000 --classes 37 --seed {seed} --out {folder}"
        ))
        .success();
        let file = format!("{folder}/random-2000.aut");
        assert!(
            work.run(&format!("solve bisim --variant seq {file}"))
                .result()
                .starts_with("Result: 37 ")
        );
        work.read(&file)
    };
    assert!(generate("a", 1) == generate("b", 1));
    assert!(generate("a", 1) != generate("c", 2));
}

#[test]
fn impossible_gen_flags_are_refused() {
    let work = Workspace::new();
    for (flags, cause) in [
        ("chain 0", "the size `0` is not a whole number from 1"),
        ("fan-out 1", "the size `1` is not a whole number from 2"),
        ("chain 3 4", "only a product takes two"),
        ("product chain:3", "a product needs two systems"),
        ("product chain:3 missing.aut", "missing.aut: cannot read it"),
        ("product chain:99999 chain:99999", "too large"),
        ("fibonacci 99", "too large"),
        ("chain 9 --copies 4000000000", "too large"),
        ("random 5 --classes 6", "5 states cannot form 6 classes"),
    ] {
        work.run(&format!("gen bisim {flags}")).refused(cause);
    }
}
