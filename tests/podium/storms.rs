//! storms as a user meets it: `solve`, `gen`, plots and bad input.

use crate::common::{PODIUM, Workspace, finish, rows, shared, variants};
use sha2::{Digest, Sha256};

const STORM: &str = "2\n3 10\n20 40\n";
const ANSWER: &str = "Result: 3 1456.896851";

fn known_answers(wanted: impl Fn(&str, &str) -> bool) {
    let Some(data) = shared("data/storms") else {
        return;
    };
    let (workspace, variants) = (Workspace::new(), variants());
    for row in rows(&data.join("expected.tsv")) {
        for variant in variants.iter().filter(|variant| wanted(&row[0], variant)) {
            let mut solve = workspace.command(&format!(
                "solve storms --variant {variant} {} {}",
                row[1], row[2]
            ));
            assert_eq!(
                finish(solve.current_dir(&data)).result(),
                row[3],
                "{} on {variant}",
                row[0]
            );
        }
    }
}

fn is_slow(name: &str, variant: &str) -> bool {
    name == "test_07"
        || (variant == "seq"
            && ["test_02", "test_08"]
                .iter()
                .any(|slow| name.starts_with(slow)))
}

#[test]
fn the_assignments_quick_answers_are_met_exactly() {
    known_answers(|name, variant| !is_slow(name, variant));
}

#[test]
#[ignore = "takes half a minute"]
fn the_assignments_slow_answers_are_met_exactly() {
    known_answers(|name, variant| is_slow(name, variant) && (name, variant) != ("test_07", "seq"));
}

#[test]
fn the_output_has_the_originals_three_lines() {
    let workspace = Workspace::new();
    workspace.write("a", STORM);
    let stdout = workspace.run("solve storms 12 a").success().stdout;
    let lines: Vec<&str> = stdout.split('\n').collect();
    assert_eq!([lines[0], lines[2], lines[3]], ["", ANSWER, ""]);
    assert_eq!(
        lines[1]
            .strip_prefix("Time: ")
            .unwrap()
            .split_once('.')
            .unwrap()
            .1
            .len(),
        6
    );
}

#[test]
fn the_thread_count_changes_nothing() {
    let workspace = Workspace::new();
    let arguments = workspace
        .run("gen storms --cells 9001 --storms 40 --particles 30")
        .success()
        .stdout;
    let expected = workspace
        .run(&format!("solve storms --variant seq {arguments}"))
        .result();
    for threads in [1, 3, 64] {
        assert_eq!(
            workspace
                .run(&format!(
                    "solve storms --variant rayon --threads {threads} {arguments}"
                ))
                .result(),
            expected
        );
    }
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let workspace = Workspace::new();
    for text in [
        "\u{feff}2\r\n3 10\r\n20 40\r\n",
        "\n2\n\n3\t10\n 20  40",
        "2 3 10 20 40\n\n",
    ] {
        workspace.write("a", text);
        let finished = workspace.run("solve storms 12 a");
        assert_eq!(finished.stderr, "");
        assert_eq!(finished.result(), ANSWER);
    }
    workspace.write("a", format!("{STORM}5 999\n"));
    let finished = workspace.run("solve storms 12 a");
    assert_eq!(
        finished.stderr,
        "warning: a:4: the count is 2, so the rest of the file is ignored\n"
    );
    assert_eq!(finished.result(), ANSWER);
}

#[test]
fn bad_input_is_refused_by_solve_and_by_judge() {
    let workspace = Workspace::new();
    workspace.write("good", STORM);
    workspace.write("short", "3\n1 2\n");
    workspace.write("text", "1\n1 \x1b[2Jten\n");
    workspace.write("wide", b"\xFF\xFE1\0\n\0");
    for (arguments, cause) in [
        ("12 good short", "short:2: too few pairs"),
        (
            "12 text",
            "text:2: the energy `\\x1b[2Jten` is not an integer",
        ),
        ("12 wide", "wide:1: the file is UTF-16"),
        ("12 good absent", "absent: cannot read it: No such file"),
        ("12 .", ".: "),
        ("12 /dev/zero", "/dev/zero:"),
        ("0 good", "from 1 to 2147483647, not `0`"),
        ("-5 good", "not `-5`"),
        ("2147483648 good", "not `2147483648`"),
        ("12", "<STORM_FILE>"),
    ] {
        workspace
            .run(&format!("solve storms {arguments}"))
            .refused(cause);
        workspace
            .run(&format!("judge storms -- {arguments}"))
            .refused(cause);
    }
}

#[test]
fn neither_a_huge_count_nor_a_huge_layer_takes_memory() {
    let workspace = Workspace::new();
    workspace.write("boast", "100000000\n1 1\n");
    workspace.write("one", "1\n5 7\n");
    let within_200_mib = |arguments| {
        finish(&mut workspace.program(
            "sh",
            &format!("-c 'ulimit -v 204800; exec \"$0\" solve storms {arguments}' '{PODIUM}'"),
        ))
    };
    within_200_mib("--variant tuned 9 boast").refused("boast:2: too few pairs");
    assert_eq!(
        within_200_mib("--variant tuned 100000000 one").result(),
        "Result: 5 0.000056"
    );
    assert!(
        within_200_mib("--variant seq 100000000 one")
            .exits(3)
            .stderr
            .contains("cannot hold 100000000 cells")
    );
}

#[test]
fn the_text_plot_is_the_originals() {
    let (Some(data), Some(originals)) = (shared("data/storms"), shared("originals")) else {
        return;
    };
    let workspace = Workspace::new();
    let flags = format!("-DDEBUG -I '{}'", originals.join("no-cuda").display());
    let original = workspace.compile("original", &originals.join("energy_storms_cuda.cu"), &flags);
    for row in rows(&data.join("expected.tsv"))
        .iter()
        .filter(|row| row[1].len() == 2)
    {
        let untimed = |mut command: std::process::Command| {
            let stdout = finish(command.current_dir(&data)).success().stdout;
            Vec::from_iter(
                stdout
                    .lines()
                    .filter(|line| !line.starts_with("Time:"))
                    .map(String::from),
            )
        };
        let arguments = format!("{} {}", row[1], row[2]);
        assert_eq!(
            untimed(workspace.command(&format!("solve storms --plot {arguments}"))),
            untimed(workspace.program(&original, &arguments))
        );
    }
}

#[test]
fn the_svg_plot_marks_each_peak_at_any_size() {
    let workspace = Workspace::new();
    workspace.write("a", STORM);
    for (arguments, file, mark) in [
        (
            "--plot=one.svg 12 a",
            "one.svg",
            "storm 1: cell 3, 1456.896851",
        ),
        ("--plot two.svg 12 a a", "two.svg", "storm 2: cell 3"),
        ("1 a --plot three.svg", "three.svg", "1 cells"),
        ("--plot 5000000 a", "storms.svg", "storm 1: cell 20"),
    ] {
        workspace.run(&format!("solve storms {arguments}")).result();
        let svg = workspace.read(file);
        assert!(
            svg.contains(mark)
                && svg.ends_with("</svg>\n")
                && svg.len() < 50_000
                && !svg.contains("NaN"),
            "{svg}"
        );
    }
    workspace
        .run("solve storms 12 a --plot=absent/a.svg")
        .refused("absent/a.svg: cannot write it");
}

#[test]
fn a_seed_gives_the_same_files_in_every_release() {
    let workspace = Workspace::new();
    let generate = "gen storms --cells 1000 --storms 2 --particles 100 --out 'my storms'";
    let arguments = workspace
        .run(&format!("{generate} --seed 7"))
        .success()
        .stdout;
    assert_eq!(
        arguments,
        "1000 'my storms/storm-1.txt' 'my storms/storm-2.txt'\n"
    );
    let digest = || Sha256::digest(workspace.read("my storms/storm-2.txt"))[..4].to_vec();
    assert_eq!(digest(), [107, 194, 140, 188]);

    workspace.run(&format!("{generate} --seed 7")).success();
    let first = digest();
    workspace
        .run(&format!("{generate} --seed 8"))
        .refused("it exists and differs");
    assert_eq!(digest(), first);
    workspace
        .run(&format!("{generate} --seed 8 --force"))
        .success();
    assert_ne!(digest(), first);
    assert_eq!(
        std::fs::read_dir(workspace.path("my storms"))
            .unwrap()
            .count(),
        2
    );
    workspace
        .run("gen storms --min-energy 5 --max-energy -5")
        .refused("--min-energy (5) is above");
}
