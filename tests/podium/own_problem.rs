//! A course's own problem, from judge.toml alone.

use std::fs;

use crate::common::{Workspace, assert_verdict, entry, finish, repo};

fn example() -> Workspace {
    let workspace = Workspace::new();
    for file in fs::read_dir(repo("examples/closest-pair"))
        .unwrap()
        .map(Result::unwrap)
    {
        workspace.write(
            file.file_name().to_str().unwrap(),
            fs::read(file.path()).unwrap(),
        );
    }
    workspace
}

#[test]
fn the_worked_example_accepts_another_right_answer_and_rejects_a_wrong_one() {
    let workspace = example();
    workspace.write(
        "wrong.c",
        workspace
            .read("sweep.c")
            .replace("first, second, best)", "first, first, best)"),
    );
    workspace
        .run("new closest-pair --toolchain openmp start")
        .success();
    let mut judge = workspace
        .command("judge closest-pair sweep.c wrong.c start --runs 1 --json --sandbox partial");
    for secret in ["", "hidden cases too"] {
        let report = finish(judge.env("PODIUM_SECRET", secret)).exits(1).json();
        assert_verdict(&report, "sweep.c", "accepted", "");
        assert_verdict(&report, "start", "accepted", "");
        assert_verdict(
            &report,
            "wrong.c",
            "wrong-answer",
            "these are not two different points",
        );
        assert_eq!(entry(&report, "sweep.c")["bit_exact"], false);
        assert_eq!(entry(&report, "seq")["speedup"], 1.0);
    }
    assert!(
        workspace
            .run("list")
            .stdout
            .contains("Find the two nearest")
    );
}

#[test]
fn the_command_in_a_starters_readme_works_from_its_folder() {
    let workspace = example();
    for (folder, ending) in [
        ("week/one", "--config ../../judge.toml"),
        ("../outside", "/work/judge.toml"),
    ] {
        workspace
            .run(&format!("new closest-pair {folder}"))
            .success();
        let readme = workspace.read(&format!("{folder}/README.md"));
        let mut lines = readme.lines();
        let line = lines
            .find_map(|line| line.strip_prefix("    podium "))
            .unwrap();
        assert!(line.ends_with(ending), "{line}");
        let mut judge = workspace.command(&format!("{line} --case square"));
        finish(judge.current_dir(workspace.path(folder))).success();
    }
}

#[test]
fn each_rule_decides_what_passes() {
    let workspace = Workspace::new();
    let printing = |name: &str, tokens: &str| {
        workspace.write(name, format!("#!/bin/sh\necho Result: {tokens}\n"))
    };
    printing("reference", "100 2.50 yes");
    printing("near", "100 2.51 yes");
    printing("miscounted", "101 2.50 yes");
    for (rule, passes) in [
        ("", [false, false]),
        ("exact = true", [false, false]),
        ("tolerance = { relative = 0.02 }", [true, false]),
        (
            "fields = ['Integer', { absolute = 0.1 }, 'text']",
            [true, false],
        ),
        (
            "fields = [{ absolute = 1 }, 'number', 'text']",
            [false, true],
        ),
    ] {
        workspace.write(
            "judge.toml",
            format!("[problems.mine]\nreference = 'reference'\ncases.only.args = '7'\n{rule}"),
        );
        let report = workspace
            .run("judge mine near miscounted --runs 1 --json")
            .json();
        assert_eq!(
            ["near", "miscounted"].map(|name| entry(&report, name)["verdict"] == "accepted"),
            passes,
            "{rule}"
        );
    }
}

#[test]
fn a_generator_command_fills_in_the_cases_arguments() {
    let workspace = Workspace::new();
    workspace.write("make.sh", "echo \"$@\"");
    workspace.write("reference", "#!/bin/sh\necho Result: $1 $(cat \"$2\")\n");
    workspace.write("judge.toml", "[problems.mine]\nreference = 'reference'\ngenerator = 'sh make.sh'\ncases.only = { generate = '$x;', seed = 4, args = 'first {input}' }");
    assert_eq!(
        workspace.run("list mine --answers").success().stdout,
        "case\tresult\nonly\tResult: first $x; --seed 4\n"
    );
}

#[test]
fn an_executable_generator_may_have_windows_line_endings() {
    use std::os::unix::fs::PermissionsExt;
    let workspace = Workspace::new();
    let generator = workspace.write("make.sh", "#!/bin/sh\r\necho 7\r\n");
    fs::set_permissions(generator, fs::Permissions::from_mode(0o755)).unwrap();
    workspace.write("reference", "#!/bin/sh\necho Result: $(cat \"$1\")\n");
    workspace.write(
        "judge.toml",
        "[problems.mine]\nreference = 'reference'\ngenerator = 'make.sh'\ncases.only.generate = ''",
    );
    let answers = workspace.run("list mine --answers").success().stdout;
    assert_eq!(answers, "case\tresult\nonly\tResult: 7\n");
}

#[test]
fn the_instructors_mistakes_are_never_the_students() {
    let workspace = example();
    let judge = || workspace.run("judge closest-pair sweep.c --runs 1 --json");
    workspace.write("validate.c", "int main() { return 0; }");
    assert_verdict(
        &judge().exits(3).json(),
        "sweep.c",
        "judge-error",
        "the validator must exit with 42 or 43",
    );
    // A folder is built as a project, and what a broken validator says is shown.
    let settings = workspace.read("judge.toml");
    workspace.write(
        "checker/main.c",
        "#include <stdio.h>\n#include \"why.h\"\nint main() { fputs(WHY, stderr); }",
    );
    workspace.write("checker/why.h", "#define WHY \"out of order\"");
    workspace.write("judge.toml", settings.replace("validate.c", "checker"));
    assert_verdict(
        &judge().exits(3).json(),
        "sweep.c",
        "judge-error",
        "out of order",
    );
    workspace.write("judge.toml", settings.replace("validate.c", "valdate.c"));
    judge().refused("`valdate.c` is neither a file of the course nor a program");
    workspace.write("judge.toml", settings);
    workspace.write("generate.c", "int main() { return 5; }");
    judge().refused("the generator exited with status 5");
    workspace.write("reference.c", "oops");
    let stderr = judge().exits(2).stderr;
    assert!(
        stderr.contains("judge.toml:6: problems.closest-pair.reference: it does not compile"),
        "{stderr}"
    );
}

/// A problem whose reference fails from the size 100, and whose staff variant `gpu` does not.
fn with_staff_variant(case: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("make.sh", "echo $1");
    let answer = "read -r size < \"$1\"\necho Result: $size\n";
    workspace.write(
        "reference",
        format!("#!/bin/sh\n{answer}").replace("echo", "[ $size -lt 100 ] || exit 1\necho"),
    );
    workspace.write("staff/Fast", format!("#!/bin/sh\n{answer}"));
    workspace.write("class/ann", format!("#!/bin/sh\n# Ann\n{answer}"));
    let settings = format!(
        "[problems.mine]\nreference = 'reference'\ngenerator = 'sh make.sh'\nvariants.gpu = 'staff/Fast'\n\
         work_unit = 'sums'\nsuites.quick.budget = 0.001\ncases.only = {{ {case} }}\n\
         [grading.mine]\nspeed = {{ against = 'gpu', thresholds = [[0.0001, 9]] }}\ncorrectness.quick = 1"
    );
    workspace.write("judge.toml", settings);
    workspace
}

#[test]
fn a_staff_variant_is_a_landmark_and_can_stand_in_for_the_reference() {
    // The reference fails on this size, so the staff's variant must give the answer and the time.
    let workspace = with_staff_variant("generate = '500', baseline = 'gpu', work = 500");
    let report = workspace
        .run("judge mine class/ann --json")
        .success()
        .json();
    for name in ["seq", "gpu", "ann"] {
        assert_verdict(&report, name, "accepted", "");
    }
    assert_eq!(
        [
            &entry(&report, "gpu")["built_in"],
            &entry(&report, "ann")["built_in"]
        ],
        [true, false]
    );
    assert!(
        report["work_unit"] == "sums" && report["cases"][0]["work"] == 500.0,
        "{report:#}"
    );
    let alone = workspace
        .run("judge mine --variants none --json")
        .success()
        .json();
    assert_eq!(alone["entries"].as_array().unwrap().len(), 1);
    workspace.run("judge mine --variants fast").refused("gpu");

    workspace.run("grade mine class").success();
    let grades = workspace
        .run("export mine --format gradescope --student ann")
        .json();
    assert_eq!(grades["score"], 10.0);
}

#[test]
fn a_slice_scales_the_references_time_by_the_stated_work() {
    let workspace = with_staff_variant(
        "generate = '500', baseline = 'gpu', slice = '5', work = 1e9, slice_work = 1e3",
    );
    let report = workspace
        .run("judge mine class/ann --json")
        .success()
        .json();
    let reference = entry(&report, "seq");
    assert_eq!(reference["flags"], serde_json::json!(["estimated"]));
    // One run takes at least a microsecond, and the estimate is a million times that.
    assert!(reference["time_s"].as_f64().unwrap() > 1.0, "{reference:#}");
    with_staff_variant("generate = '50', slice = '5'")
        .run("judge mine")
        .refused("`slice` needs `work`");
}

#[test]
fn a_program_may_be_a_folder_without_an_executable() {
    let workspace = Workspace::new();
    workspace.write("reference", "#!/bin/sh\necho Result: 7\n");
    workspace.write(
        "lab/main.sh",
        ". \"$(dirname \"$0\")/lib/number.sh\"\necho Result: $number\n",
    );
    workspace.write("lab/lib/number.sh", "number=7\n");
    workspace.write(
        "judge.toml",
        "toolchains.shell = { detect.files = ['main.sh'], run = 'sh {folder}/main.sh {args}' }\n\
         [problems.mine]\nreference = 'reference'\ncases.only.args = '1'",
    );
    let report = workspace
        .run("judge mine lab --runs 1 --json")
        .success()
        .json();
    assert_eq!(entry(&report, "lab")["toolchain"], "shell");
}

#[test]
fn corrected_work_changes_a_cached_estimate() {
    let workspace = with_staff_variant("generate = '50', slice = '5', work = 10, slice_work = 1");
    // Only a slow reference's time is cached.
    workspace.write("reference", workspace.read("reference") + "sleep 0.6\n");
    let estimate = || {
        let report = workspace
            .run("judge mine --variants none --json")
            .success()
            .json();
        entry(&report, "seq")["time_s"].as_f64().unwrap()
    };
    let before = estimate();
    workspace.write(
        "judge.toml",
        workspace
            .read("judge.toml")
            .replace("work = 10", "work = 1e9"),
    );
    assert!(estimate() > 1000.0 * before);
}

#[test]
fn a_validator_gets_its_flags_after_the_three_paths() {
    let workspace = Workspace::new();
    workspace.write("reference", "#!/bin/sh\necho Result: 7\n");
    workspace.write("table.txt", "table\n");
    let check =
        r#"[ -d "$3" ] && [ "$4" = --table ] && [ "$(cat "$5")" = table ] && exit 42; exit 43"#;
    workspace.write("check.sh", format!("#!/bin/sh\n{check}\n"));
    for validator in ["check.sh", "sh check.sh", "/bin/sh -u check.sh"] {
        workspace.write(
            "judge.toml",
            format!("[problems.mine]\nreference = 'reference'\ncases.only.args = '1'\nvalidator = '{validator} --table table.txt'"),
        );
        workspace.run("judge mine reference --runs 1").success();
    }
}

#[test]
fn an_argument_that_names_an_output_stays_one_when_such_a_file_exists() {
    let workspace = Workspace::new();
    // The reference would not mind a file that it cannot write, but the student's program does.
    workspace.write(
        "reference",
        "#!/bin/sh\ncat \"$1\" >\"$2\"\necho Result: $(cat \"$1\")\n",
    );
    workspace.write(
        "student",
        "#!/bin/sh -e\ncat \"$1\" >\"$2\"\necho Result: $(cat \"$2\")\n",
    );
    workspace.write("in.txt", "7\n");
    workspace.write(
        "judge.toml",
        "[problems.mine]\nreference = 'reference'\ncases.only.args = 'in.txt out.txt'",
    );
    for left_over in ["7\n", "old\n"] {
        workspace.write("out.txt", left_over);
        let report = workspace
            .run("judge mine student --runs 1 --json")
            .success()
            .json();
        // `in.txt` is still an input, whose opening the clock sees.
        assert!(entry(&report, "student")["cases"][0]["samples"][0]["startup_s"].is_number());
        assert_eq!(workspace.read("out.txt"), left_over);
    }
}
