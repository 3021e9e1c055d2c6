//! The cache's size limit, `podium cache`, and what killed runs leave.

use std::fs::{self, File};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use crate::common::course::{RIGHT, right_after};
use crate::common::{Workspace, finish, is_running, wait_for};

/// An entry of 1 MiB that was last used `days` ago.
fn plant(workspace: &Workspace, days: u64) -> std::path::PathBuf {
    let entry = workspace.cache().join(format!("programs/{days:032}"));
    fs::create_dir_all(&entry).unwrap();
    fs::write(
        entry.join("filler"),
        Vec::from_iter((0..1_u32 << 18).flat_map(|n| n.wrapping_mul(2_654_435_761).to_le_bytes())),
    )
    .unwrap();
    let used = SystemTime::now() - Duration::from_secs(days * 86_400);
    File::open(&entry).unwrap().set_modified(used).unwrap();
    entry
}

#[test]
fn the_entries_that_were_used_longest_ago_go_first_and_never_while_in_use() {
    let workspace = Workspace::with_tiny_suite("");
    workspace.write("right.c", RIGHT);
    let planted = [1, 2, 3, 4].map(|days| plant(&workspace, days));
    let judge = |limit: &str| {
        let mut command = workspace.command("judge storms right.c --variants none --runs 1");
        finish(command.env("PODIUM_CACHE_MB", limit))
    };
    let other_podium = File::create(workspace.cache().join(".podium-lock")).unwrap();
    other_podium.lock_shared().unwrap();
    judge("3").success();
    assert_eq!(planted.each_ref().map(|entry| entry.exists()), [true; 4]);
    other_podium.unlock().unwrap();
    judge("3").success();
    assert_eq!(
        planted.each_ref().map(|entry| entry.exists()),
        [true, true, false, false]
    );
    judge("0").success();
    judge("lots").refused("PODIUM_CACHE_MB must be a whole number");
}

#[test]
fn clearing_removes_only_what_podium_made() {
    let workspace = Workspace::with_tiny_suite("");
    workspace
        .judge(&[("right.c", RIGHT.to_owned())], "")
        .success();
    let foreign = ["cases/notes.txt", "thesis.pdf"].map(|name| workspace.cache().join(name));
    fs::create_dir_all(workspace.cache().join("cases")).unwrap();
    foreign
        .iter()
        .for_each(|path| fs::write(path, "mine").unwrap());
    let programs = |flags: &str| {
        let shown = workspace.run(&format!("cache {flags}")).success().stdout;
        let row = shown
            .lines()
            .find(|line| line.contains("built programs"))
            .unwrap();
        row.split_whitespace().nth(1).unwrap().to_owned()
    };
    assert_eq!([programs(""), programs("--clear")], ["1", "0"]);

    let files = walkdir::WalkDir::new(workspace.cache())
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let left = files
        .map(|found| found.into_path())
        .filter(|path| path.is_file());
    let left = left.filter(|path| {
        !path.starts_with(workspace.cache().join("inputs")) && !path.ends_with(".podium-lock")
    });
    assert_eq!(Vec::from_iter(left), foreign);
}

#[test]
fn the_next_run_removes_what_a_killed_one_left_but_not_what_a_living_one_uses() {
    let workspace = Workspace::with_tiny_suite("");
    let marker = format!("sleep 60 # {}", workspace.path("").display());
    workspace.write(
        "slow.c",
        right_after(&format!("if (system(\"{marker}\")) return 1;")),
    );
    let mut command = workspace.command("judge storms slow.c --variants none --time-limit 100");
    let mut first = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_for("its run", || is_running(&marker).then_some(()));
    let leftovers = || fs::read_dir(workspace.temporary()).unwrap().count();
    let in_use = leftovers();
    let judge = || {
        let mut command = workspace.command("judge storms --variants none --runs 1");
        finish(command.env("PODIUM_LOCK", workspace.path("other-lock"))).success()
    };
    judge();
    assert!(in_use > 0 && leftovers() == in_use);

    first.kill().unwrap();
    first.wait().unwrap();
    wait_for("its end", || (!is_running(&marker)).then_some(()));
    judge();
    assert_eq!(leftovers(), 0);
}
