//! `podium mine` and `podium vault`, through the real binary and with real coins.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Stdio};

use crate::common::{Workspace, shared, variants};
use rustix::process::{Pid, Signal, kill_process};

const VAULT: &str = "deti_coins_v2_vault.txt";
const RECORD: &[u8] = b"V00:DETI coin 2 podium                          0000795JY\\\n";
/// This starts 596 candidates before that coin.
const NEAR: &str = "--start 7668607000";

/// A miner in the background, which never outlives its test.
struct Running(Child, Lines<BufReader<ChildStdout>>);

impl Running {
    fn start(workspace: &Workspace, line: &str) -> Self {
        let mut command = workspace.command(line);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    fn wait_for(&mut self, start: &str) -> String {
        let mut lines = self.1.by_ref().map(Result::unwrap);
        let found = lines.find(|line| line.starts_with(start));
        found.unwrap_or_else(|| panic!("no line starts with {start:?}"))
    }

    fn first_candidate(&mut self) -> u64 {
        let opening = self.wait_for("Mining");
        let (_, rest) = opening.split_once("from candidate ").unwrap();
        rest.split('.').next().unwrap().parse().unwrap()
    }
}

/// Dropping a miner ends it as `kill -9` does.
impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn vault(workspace: &Workspace) -> Vec<u8> {
    fs::read(workspace.path(VAULT)).unwrap()
}

#[test]
fn every_variant_mines_the_coin_plainly_and_by_scanning() {
    let in_scan = 7_668_607_596_u64 / 64 * 256 + u64::from(b'\\');
    for variant in variants() {
        for search in [
            format!("597 {NEAR}"),
            format!("597 scan --start {}", in_scan - 596),
        ] {
            let workspace = Workspace::new();
            let line = format!("mine {search} --variant {variant}");
            let one_short = workspace.run(&line.replace("597 ", "596 ")).success();
            assert!(one_short.stdout.contains("Coins: 0 (0 new)"));
            let stdout = workspace.run(&line).success().stdout;
            assert!(stdout.contains("Attempts: 597\n"), "{stdout}");
            assert!(stdout.contains("Coins: 1 (1 new)"), "{stdout}");
            assert_eq!(vault(&workspace), RECORD);
        }
    }
}

#[test]
fn a_scan_keeps_a_coin_that_holds_a_nul_but_none_that_holds_a_newline() {
    let workspace = Workspace::new();
    // This candidate's SHA-1 starts with the signature, and its last byte is a newline.
    let passed_over = workspace.run("mine 1 scan --start 57434805770").success();
    assert!(passed_over.stdout.contains("Coins: 0 (0 new)"));
    let mined = workspace.run("mine 1 scan --start 67891640576").success();
    assert!(mined.stdout.contains(r"0000?cZPi\x00\n"), "{mined:?}");
    let record = b"V02:DETI coin 2 podium                          0000?cZPi\0\n";
    assert_eq!(vault(&workspace), record);
}

#[test]
fn a_coin_survives_kill_9_and_is_not_stored_again() {
    let workspace = Workspace::new();
    let mut miner = Running::start(&workspace, &format!("mine 0 --variant seq {NEAR}"));
    miner.wait_for("Coin saved: V00:DETI coin 2 podium ");
    drop(miner);
    assert_eq!(vault(&workspace), RECORD);
    let again = workspace.run(&format!("mine 1000 {NEAR}")).success();
    assert!(again.stdout.contains("Coins: 1 (0 new)"));
    assert_eq!(vault(&workspace), RECORD);
}

#[test]
fn two_miners_on_one_vault_store_a_coin_once_and_keep_their_statistics_apart() {
    let workspace = Workspace::new();
    let line = "mine 0 --variant seq --start 7668000000";
    let mut miners = [line; 2].map(|line| Running::start(&workspace, line));
    let mut messages = miners.each_mut().map(|miner| miner.wait_for("Coin "));
    messages.sort();
    assert!(messages[0].starts_with("Coin known") && messages[1].starts_with("Coin saved"));
    assert_eq!(vault(&workspace), RECORD);
    for log in ["cuda_kernel_stats.csv", "cuda_kernel_stats-2.csv"] {
        assert_eq!(workspace.read(log).matches("kernel_id").count(), 1);
    }
}

#[test]
fn restarts_and_simultaneous_miners_each_get_a_new_range() {
    let workspace = Workspace::new();
    let start = |line| Running::start(&workspace, line);
    let range = |mut miner: Running| miner.first_candidate() >> 38;
    let first = range(start("mine --variant seq"));
    let next = |step: u64| (first + step) % (1 << 22);
    // A scan's indices are two bits longer.
    assert_eq!(range(start("mine scan --variant seq")) >> 2, next(1));
    let mut together = ["mine 1"; 6].map(start).map(range);
    together.sort_by_key(|range| range.wrapping_sub(first) % (1 << 22));
    assert_eq!(together, [2, 3, 4, 5, 6, 7].map(next));

    workspace.write(&format!("{VAULT}.next"), "torn");
    let mended = workspace.run("mine 1").success();
    assert!(mended.stderr.contains(".next is damaged"));
    assert_eq!(workspace.run("mine 1").success().stderr, "");
}

#[test]
fn ctrl_c_ends_an_endless_run_with_its_statistics() {
    let workspace = Workspace::new();
    let mut miner = Running::start(&workspace, "mine --variant seq --start 7667000000");
    miner.wait_for("Coin saved");
    kill_process(Pid::from_child(&miner.0), Signal::INT).unwrap();
    let batches = miner.wait_for("Batches: ");
    miner.wait_for("Time per batch");
    miner.wait_for("Coins per batch");
    assert!(miner.0.wait().unwrap().success());

    let mut log = csv::Reader::from_path(workspace.path("cuda_kernel_stats.csv")).unwrap();
    let heading = vec!["kernel_id", "time_seconds", "coins_found"];
    assert_eq!(*log.headers().unwrap(), heading);
    let rows: Vec<(usize, f64, u64)> = log.deserialize().map(Result::unwrap).collect();
    assert!(batches.starts_with(&format!("Batches: {} ", rows.len())));
    assert!((0..).zip(&rows).all(|(id, row)| row.0 == id && row.1 > 0.0));
    assert_eq!(rows.iter().map(|row| row.2).sum::<u64>(), 1);
}

#[test]
fn a_torn_record_stays_and_does_not_spoil_the_next() {
    let workspace = Workspace::new();
    workspace.write(VAULT, &RECORD[..30]);
    let mined = workspace.run(&format!("mine 1000 {NEAR}")).success();
    assert!(mined.stderr.contains("damaged records: 1"));
    assert_eq!(vault(&workspace), [&RECORD[..30], b"\n", RECORD].concat());
    let report = workspace.run("vault").exits(1).stdout;
    assert!(report.contains(":1: damaged: the record has 31 bytes"));
    assert!(report.ends_with("1 valid coin, 1 damaged, 0 repeated\n"));
}

#[test]
fn what_an_editor_adds_costs_no_coin_and_invites_no_second_copy() {
    let workspace = Workspace::new();
    for (saved, warning) in [
        ([b"\xEF\xBB\xBF", RECORD].concat(), "byte-order mark"),
        ([&RECORD[..58], b"\r\n"].concat(), "CRLF"),
        ([&RECORD[..58], b" \t\n"].concat(), "blanks"),
        (
            [b"\n", RECORD, b" \n"].concat(),
            ":1: lines that are blank: 2",
        ),
        (RECORD[..58].to_vec(), "without a newline"),
    ] {
        workspace.write(VAULT, &saved);
        let report = workspace.run("vault").success();
        assert!(report.stdout.contains("1 valid coin, 0 damaged"));
        assert!(report.stderr.contains(warning), "{}", report.stderr);
        workspace.run(&format!("mine 1000 {NEAR}")).success();
        assert_eq!(vault(&workspace), saved);
    }
}

#[test]
fn each_fault_in_a_vault_is_named_and_nothing_is_changed() {
    let workspace = Workspace::new();
    let changed = |at: usize, byte: u8| [&RECORD[..at], &[byte], &RECORD[at + 1..]].concat();
    let lines = [
        changed(2, b'7'),
        changed(0, b'v'),
        changed(14, b'1'),
        changed(30, 0x1b),
        [b"V03:DE", RECORD].concat(),
        RECORD.to_vec(),
    ];
    workspace.write(VAULT, lines.concat());
    let report = workspace.run(&format!("vault {VAULT}")).exits(1).stdout;
    let expected = [
        ":1: damaged: the coin's value is 0, not 7",
        ":2: damaged: the record does not start with `V`",
        ":3: damaged: the coin does not start with `DETI coin 2 `",
        ":4: damaged: the coin's SHA-1 starts with ",
        ":5: damaged: 6 stray bytes come before a valid record",
        ":6: repeated: the coin is also on line 5",
        "value  0  1",
        "1 valid coin, 5 damaged, 1 repeated",
    ];
    assert_eq!(report.lines().count(), expected.len());
    for (line, part) in report.lines().zip(expected) {
        assert!(line.contains(part), "no {part:?} in {line:?}");
    }
    assert_eq!(vault(&workspace), lines.concat());
    assert_eq!(fs::read_dir(workspace.path("")).unwrap().count(), 1);
}

#[test]
fn real_vaults_are_read_as_bytes() {
    let Some(data) = shared("data/deti") else {
        return;
    };
    let workspace = Workspace::new();
    let check = |name| workspace.run(&format!("vault '{}'", data.join(name).display()));
    let sound = check("vault.txt").success();
    assert!(
        sound
            .stdout
            .ends_with("30 valid coins, 0 damaged, 0 repeated\n")
    );
    assert!(sound.stdout.contains("value  0  8") && sound.stdout.contains("value 10  1"));
    assert_eq!(sound.stderr, "");
    let edited = check("vault_damaged.txt").exits(1).stdout;
    assert!(edited.ends_with("0 valid coins, 6 damaged, 0 repeated\n"));
    assert_eq!(edited.matches("U+FFFD").count(), 6);
}

#[test]
fn bad_requests_are_refused_and_harm_no_file() {
    let workspace = Workspace::new();
    workspace.write("notes", "keep me\n");
    workspace.write("endless", vec![b'V'; 2 << 20]);
    workspace.write(VAULT, RECORD);
    for (line, cause) in [
        ("mine 1e9", "ATTEMPTS must be a whole number"),
        ("mine -5", "ATTEMPTS must be a whole number"),
        ("mine 1 scna", "scna"),
        ("mine 1 --tag ''", "1 to 32 characters"),
        ("mine 2 --start 1152921504606846975", "the last candidate"),
        ("mine 1 --vault notes", "notes: this file is not a vault"),
        ("mine 1 --vault .", "a vault must be a regular file"),
        ("mine 1 --vault gone/vault", "gone/vault: cannot write it"),
        ("mine 1 --stats notes", "other than mining statistics"),
        ("mine 1 --stats ./deti_coins_v2_vault.txt", "the same file"),
        ("vault gone", "gone: cannot read it"),
        ("vault .", "cannot read it"),
        ("vault endless", "endless:1: this file is not a vault"),
    ] {
        workspace.run(line).refused(cause);
    }
    assert_eq!(workspace.read("notes"), "keep me\n");
    assert_eq!(vault(&workspace), RECORD);
}

#[test]
fn files_that_only_look_a_little_like_ours_are_left_alone() {
    let workspace = Workspace::new();
    for (flag, text) in [
        ("--stats", "kernel_id,name\n1,foo\n"),
        ("--vault", "Changelog\nV2 is out\n"),
    ] {
        workspace.write("other", text);
        workspace
            .run(&format!("mine 1000 {NEAR} {flag} other"))
            .refused("other");
        assert_eq!(workspace.read("other"), text);
    }
}

#[test]
fn two_records_on_one_line_are_both_read() {
    let workspace = Workspace::new();
    workspace.write(VAULT, [RECORD.trim_ascii_end(), RECORD].concat());
    let audit = workspace.run("vault").exits(1).stdout;
    assert!(
        !audit.contains("stray") && audit.contains("1 repeated"),
        "{audit}"
    );
}
