//! judge.toml, usage errors, and the small commands.

use crate::common::{Workspace, entry, finish, have};
use assert_cmd::Command;

#[test]
fn a_fault_in_judge_toml_is_named_with_its_line() {
    let workspace = Workspace::new();
    for (text, cause) in [
        ("\n\ncolck = 'judged'", "judge.toml:3: unknown key `colck`"),
        (
            "[limits]\r\nmemory_mb = 1\r\nmemory = 1",
            "judge.toml:3: unknown key `memory`",
        ),
        (
            "[problems.storms.cases.x]\nargs = '1 a'\nsed = 1",
            "judge.toml:3: unknown key `sed`",
        ),
        (
            "[problems.storms.suites.quick]\n\nbudgit = 1",
            "judge.toml:3: unknown key `budgit`",
        ),
        (
            "[toolchains.c]\nbiuld = ''",
            "judge.toml:2: unknown key `biuld`",
        ),
        (
            "clock = 'sundial'",
            "judge.toml:1: unknown variant `sundial`",
        ),
        (
            "[limits]\ntime_limit = -1",
            "judge.toml:2: expected seconds",
        ),
        (
            "[limits]\ntime_limit = nan",
            "judge.toml:2: expected seconds",
        ),
        (
            "[problems.storms.tolerance]\nrelative = inf",
            "judge.toml:2: a tolerance is a finite number",
        ),
        (
            "clock = 'judged'\nCLOCK = 'reported'",
            "judge.toml:2: `clock` is set twice",
        ),
        (
            "limits.memory_mb = '4 GB'",
            "\"4 GB\", expected a whole number, 1 or more",
        ),
        ("limits.time_limit = '10s'", "\"10s\", expected a number"),
        ("serve.waiting = 0", "a whole number from 1 to 65535"),
        ("serve.ranked_per_day = -1", "a whole number, 0 or more"),
        ("serve.problems = 'storms'", "expected a list in [ ]"),
        ("teams.red = [1004]", "`1004`, expected text in quotes"),
        ("problems.storms.exact = 'yes'", "expected true or false"),
        ("grading.suite = 'quick'", "expected a table of keys"),
        (
            "grading.storms.correctness = 60",
            "`60`, expected a table of keys",
        ),
        ("\n[limits", "judge.toml:2: "),
        (
            "[problems.storms.suites.quick]\ncases = ['dens']",
            "judge.toml:2: problems.storms.suites.quick.cases: there is no case `dens`",
        ),
        (
            "[problems.storms.suites.quick]\ncases = []\nchecks = []",
            "judge.toml:1: problems.storms.suites.quick: it has no cases",
        ),
        (
            "\n[problems.storms.cases.x]",
            "judge.toml:2: problems.storms.cases.x: a case needs `args` or `generate`",
        ),
        (
            "\n[problems.strums]\nexact = true",
            "judge.toml:2: problems.strums: no built-in problem has this name",
        ),
        (
            "[toolchains.c]\nbuild = 'cc {source}'",
            "judge.toml:2: toolchains.c.build: there is no placeholder {source}",
        ),
        (
            "[toolchains.c]\nlike = 'cpp'",
            "judge.toml:2: toolchains.c.like: expected the name of another toolchain",
        ),
        (
            "\n[problems.storms.cases.dense]\ngenerate = '--cels 5'",
            "judge.toml:2: problems.storms.cases.dense: unexpected argument '--cels'",
        ),
        (
            "\nproblems.storms.cases.dense.args = '5 absent'",
            "judge.toml:2: problems.storms.cases.dense: ",
        ),
        ("secret_file = 'lost'", "lost: cannot read it"),
    ] {
        workspace.write("judge.toml", text);
        workspace.run("judge storms --case dense").refused(cause);
    }
}

#[test]
fn judge_toml_reads_as_people_save_it_and_its_paths_start_from_it() {
    let workspace = Workspace::new();
    workspace.write("course/in/a.txt", "1\n3 10");
    let text = "\u{feff}Clock = 'Reported'\r\n\r\n[Problems.STORMS.cases.Mine]\r\nKind = 'Ranked'\r\nARGS = '9 in/a.txt'\r\n\
                [problems.storms.suites.Week1]\r\ncases = ['MINE']\r\nchecks = []";
    workspace.write("course/settings.toml", text);
    let report = workspace.run("judge Storms --config course/settings.toml --suite WEEK1 --variants Tuned --runs 1 --json").success().json();
    assert_eq!(report["clock"], "reported");
    assert_eq!(entry(&report, "tuned")["cases"][0]["case"], "mine");
}

#[test]
fn bad_usage_says_what_there_is_to_choose() {
    let workspace = Workspace::new();
    for (line, cause) in [
        (
            "judge strums",
            "there is no problem `strums`; choose from: ",
        ),
        (
            "judge storms --suite huge",
            "there is no suite `huge`; choose from: full, large, quick",
        ),
        ("judge all --suite huge", "no problem has a suite `huge`"),
        ("judge storms --case nope", "there is no case `nope`"),
        (
            "judge storms --toolchain cobol",
            "there is no toolchain `cobol`",
        ),
        (
            "judge storms --variants fast",
            "cuda, none, rayon, seq, tuned",
        ),
        ("judge storms --runs 0", "--runs"),
        ("judge storms absent.c", "absent.c: cannot read it"),
        (
            "judge storms --config absent.toml",
            "absent.toml: cannot read it",
        ),
        ("judge all a.c", "name it instead of `all`"),
        ("solve storms --threads 0 1 a", "--threads"),
        ("new storms --toolchain executable", "has no starter"),
    ] {
        workspace.run(line).refused(cause);
    }
}

#[test]
fn new_warns_of_a_toolchain_given_as_the_folder() {
    let workspace = Workspace::new();
    let said = workspace.run("new storms cuda").success().stderr;
    assert!(said.contains("give --toolchain cuda"), "{said}");
    for line in ["new storms c", "new storms mpi --toolchain c"] {
        assert_eq!(workspace.run(line).success().stderr, "", "{line}");
    }
}

#[test]
fn list_doctor_and_completions_describe_the_installation() {
    let workspace = Workspace::new();
    for (line, parts) in [
        ("list", &["storms", "quick", "dense"][..]),
        (
            "list storms",
            &["borders-3", "check", "the shape of test_02"],
        ),
        (
            "doctor",
            &[
                "sandbox",
                "NVRTC",
                "toolchain mpi",
                "sees a program open its input",
            ],
        ),
        ("completions bash", &["--variants", "storms", "--plot"]),
        ("completions zsh", &["#compdef podium"]),
        ("completions fish", &["complete -c podium"]),
    ] {
        let assertion = Command::from_std(workspace.command(line))
            .assert()
            .success()
            .stderr("");
        let stdout = String::from_utf8_lossy(&assertion.get_output().stdout);
        assert!(
            parts.iter().all(|part| stdout.contains(part)),
            "{line}: {stdout}"
        );
    }
    assert_eq!(
        workspace.run("list storms --json").json()[0]["name"],
        "storms"
    );
}

#[test]
fn a_closed_pipe_and_an_unwritable_cache_cause_no_panic() {
    let workspace = Workspace::with_tiny_suite("");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(
        finish(workspace.command("list").stdout(writer))
            .exits(3)
            .stderr,
        ""
    );

    let cache = workspace.write("a-file", "").join("cache");
    let finished = finish(
        workspace
            .command("judge storms --runs 1")
            .env("PODIUM_CACHE_DIR", cache),
    )
    .success();
    assert!(finished.stderr.contains("warning: cannot write to"));
}

#[test]
fn every_kernel_compiles_with_nvrtc() {
    let finished = Workspace::new().run("doctor --compile-kernels 75,90");
    if have("NVRTC", !finished.stderr.contains("NVRTC was not found")) {
        let stdout = finished.success().stdout;
        for kernel in std::fs::read_dir(crate::common::repo("kernels")).unwrap() {
            let name = kernel.unwrap().file_name().into_string().unwrap();
            assert!(
                stdout.contains(&name) || name.ends_with(".cuh"),
                "{name} was not compiled:\n{stdout}"
            );
        }
    }
}

#[test]
fn standard_input_and_output_work_as_files() {
    let workspace = Workspace::new();
    let shell = |script: &str| {
        finish(&mut workspace.program("sh", &format!("-c '{script}' '{}'", crate::common::PODIUM)))
    };
    workspace.write(
        "job",
        format!(
            "header {}\nstart 0\nattempts 3\ntarget ffffffffffffffff",
            "0".repeat(64)
        ),
    );
    assert_eq!(
        shell("cat job | \"$0\" solve progpow 0 64 /dev/stdin").result(),
        "Result: 3 0 3"
    );

    workspace.write("a.aut", "des (0, 1, 2)\n(0, a, 1)\n");
    workspace.write("log", "earlier\n");
    shell("\"$0\" solve bisim a.aut --quotient /dev/stdout >>log").success();
    let log = workspace.read("log");
    assert!(
        log.starts_with("earlier\n") && log.contains("des (") && log.contains("Result: 2 "),
        "{log}"
    );
}
