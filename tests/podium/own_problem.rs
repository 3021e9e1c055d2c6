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
