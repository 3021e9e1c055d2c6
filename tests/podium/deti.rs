//! `podium solve deti` and `podium gen deti`, through the real binary.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::process::Stdio;

use crate::common::{Workspace, finish, repo, rows, shared, variants};

const EXAMPLE: &str = "tag podium\nstart 0\nattempts 1000000\nbits 12\n";
const EXAMPLE_RESULT: &str = "Result: 258 2060 125240515";

/// Checks each known answer on the variants whose estimated time for it lies within `seconds`.
fn known_answers(seconds: Range<f64>) {
    let Some(table) = shared("data/deti/expected.tsv") else {
        return;
    };
    let workspace = Workspace::new();
    let mut runs = 0;
    for variant in variants() {
        let rough_rate = match variant {
            "seq" => 5e6,
            "tuned" | "rayon" => 1e8,
            _ => 3e10,
        };
        for row in rows(&table) {
            let [tag, start, attempts, bits, result] = &row[..] else {
                panic!("not five columns: {row:?}");
            };
            if seconds.contains(&(attempts.parse::<f64>().unwrap() / rough_rate)) {
                let job = format!("tag {tag}\nstart {start}\nattempts {attempts}\nbits {bits}");
                workspace.write("job", job);
                let solved = workspace.run(&format!("solve deti --variant {variant} job"));
                assert_eq!(solved.result(), format!("Result: {result}"), "{variant}");
                runs += 1;
            }
        }
    }
    assert!(runs > 0);
}

#[test]
fn every_variant_gives_the_short_known_answers() {
    known_answers(0.0..5.0);
}

#[test]
#[ignore = "takes over a minute"]
fn every_variant_gives_the_long_known_answers() {
    known_answers(5.0..60.0);
}

#[test]
fn a_list_is_the_same_on_every_variant_and_adds_up_to_the_result() {
    let workspace = Workspace::new();
    workspace.write("job", EXAMPLE);
    let lists = variants().into_iter().map(|variant| {
        let line = format!("solve deti --variant {variant} --threads 5 --list job");
        let stdout = workspace.run(&line).success().stdout;
        assert!(stdout.ends_with(&format!("{EXAMPLE_RESULT}\n")));
        stdout.split_once("\nTime:").unwrap().0.to_owned()
    });
    let lists: Vec<String> = lists.collect();
    assert!(lists.iter().all(|list| *list == lists[0]));
    let first = "2060 aad54d8e DETI coin 2 podium                          00000000P<\n";
    assert!(lists[0].starts_with(first));
    let index = |line: &str| line.split(' ').next().unwrap().parse().unwrap();
    let hits: Vec<u64> = lists[0].lines().map(index).collect();
    assert!(hits.is_sorted_by(|one, next| one < next));
    assert_eq!((hits.len(), hits.iter().sum()), (258, 125_240_515u64));
}

#[test]
fn a_search_of_every_candidate_lists_at_once_and_shows_progress() {
    let workspace = Workspace::new();
    let job = "tag podium\nstart 0\nattempts 1152921504606846976\nbits 20";
    workspace.write("job", job);
    let mut command = workspace.command("solve deti --variant seq --list job");
    let piped = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let (mut hit, mut progress) = (String::new(), String::new());
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    stdout.read_line(&mut hit).unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap());
    stderr.read_line(&mut progress).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(hit.starts_with("1559310 aad20"), "{hit}");
    assert!(progress.starts_with("0.0%, "), "{progress}");
    assert!(progress.contains("H/s") && progress.ends_with(" years left\n"));
}

#[test]
fn a_job_reads_the_same_however_it_was_saved() {
    let workspace = Workspace::new();
    let starter = workspace.compile("starter", &repo("reference/deti/starter.c"), "");
    for job in [
        format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n")),
        EXAMPLE.replace('\n', "\r"),
        EXAMPLE.replace(' ', "\t \t").replace('\n', " \t\n\n  "),
        "# tag other\nBITS 12 # of 32\nAttempts 0xF4240\nstart 00\nTag podium".to_owned(),
    ] {
        workspace.write("job", &job);
        assert_eq!(workspace.run("solve deti job").result(), EXAMPLE_RESULT);
        let solved = finish(&mut workspace.program(&starter, "job"));
        assert_eq!(solved.result(), EXAMPLE_RESULT, "{job:?}");
    }
    workspace.write("job", EXAMPLE.replace("podium", "Podium"));
    assert_ne!(workspace.run("solve deti job").result(), EXAMPLE_RESULT);
}

#[test]
fn no_attempts_find_nothing() {
    let workspace = Workspace::new();
    workspace.write("job", EXAMPLE.replace("1000000", "0"));
    for variant in variants() {
        let solved = workspace.run(&format!("solve deti --variant {variant} job"));
        assert_eq!(solved.result(), "Result: 0 -1 0");
    }
}

#[test]
fn a_bad_job_is_refused_with_its_line_and_cause() {
    let workspace = Workspace::new();
    for (old, new, cause) in [
        ("bits 12\n", "", "job:3: `bits` is missing"),
        ("bits 12", "tag again", "job:4: `tag` is repeated"),
        ("bits", "bitz", "job:4: unknown key `bitz`"),
        ("bits 12", "bits 0", "job:4: `bits` must be from 1 to 32"),
        ("bits 12", "bits 33", "job:4: `bits` must be from 1 to 32"),
        ("start 0", "start -1", "job:2: `start` must be a whole"),
        ("start 0", "start 1152921504605846977", "job:3: start + "),
        ("1000000", "18446744073709551616", "job:3: `attempts` must"),
        ("podium", "", "job:1: a tag has 1 to 32 characters, not 0"),
        ("podium", &"x".repeat(33), "job:1: a tag has 1 to 32"),
        ("podium", "João", "job:1: a tag is printable ASCII"),
        ("podium", "a\tb", "job:1: a tag is printable ASCII"),
    ] {
        workspace.write("job", EXAMPLE.replace(old, new));
        workspace.run("solve deti job").refused(cause);
    }
    workspace
        .run("solve deti gone")
        .refused("gone: cannot read");
}

#[test]
fn a_seed_gives_the_same_job_in_every_release() {
    let workspace = Workspace::new();
    let made = workspace.run("gen deti --seed 7 --attempts 100000 --bits 8");
    assert_eq!(made.success().stdout, "./job.txt\n");
    let job =
        "tag WK8L?-G*{wrrTs?[h`+AHu{(GuH|&E;\nstart 449939262100446288\nattempts 100129\nbits 8\n";
    assert_eq!(workspace.read("job.txt"), job);
}
