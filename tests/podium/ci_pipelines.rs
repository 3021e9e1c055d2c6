//! The commands in the pipelines and the autograder that `podium init` writes.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{env, fs};

use crate::common::{Finished, PODIUM, Workspace, finish, have_program, storms_program};
use serde_json::Value;
use yaml_rust2::{Yaml, YamlLoader};

/// A course, and stand-ins that only record what would have changed this machine.
fn course() -> Workspace {
    let workspace = Workspace::with_tiny_suite("");
    workspace.run("init course").success();
    fs::copy(
        workspace.path("judge.toml"),
        workspace.path("course/judge.toml"),
    )
    .unwrap();
    for name in ["sudo", "apt-get"] {
        stand_in(&workspace, name, "");
    }
    workspace
}

fn stand_in(workspace: &Workspace, name: &str, then: &str) {
    let script = format!(
        "#!/bin/sh\necho {name} \"$@\" >>'{}'\n{then}\n",
        workspace.path("calls").display()
    );
    let path = workspace.write(&format!("bin/{name}"), script);
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Runs `script` in `folder` on a machine that has no podium of its own.
fn shell(
    workspace: &Workspace,
    folder: &str,
    script: &str,
    variables: &[(&str, &str)],
) -> Finished {
    let inherited = env::var_os("PATH").unwrap();
    let others = env::split_paths(&inherited).filter(|folder| !folder.join("podium").exists());
    let path = env::join_paths([workspace.path("bin")].into_iter().chain(others)).unwrap();
    let mut command = workspace.program("sh", "-ec");
    command
        .arg(script)
        .current_dir(workspace.path(folder))
        .env("PATH", path);
    finish(
        command
            .env_remove("PODIUM_GIT")
            .envs(variables.iter().copied()),
    )
}

/// The instructor's commands, as the manual gives them under `heading`.
fn follow_manual(workspace: &Workspace, heading: &str) {
    let manual = fs::read_to_string(crate::common::repo("docs/ci.md")).unwrap();
    let section = manual.split_once(heading).unwrap().1;
    let commands = section
        .split_once("```sh\n")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0;
    let installed = Path::new(PODIUM).parent().unwrap().to_str().unwrap();
    shell(
        workspace,
        "course",
        &format!("PATH=\"$INSTALLED:$PATH\"\n{commands}"),
        &[("INSTALLED", installed)],
    )
    .success();
}

fn student_repository() -> Workspace {
    let workspace = course();
    follow_manual(&workspace, "## GitHub and GitLab");
    fs::copy(
        workspace.path("judge.toml"),
        workspace.path("template/judge.toml"),
    )
    .unwrap();
    workspace
}

fn yaml(workspace: &Workspace, path: &str) -> Yaml {
    YamlLoader::load_from_str(&workspace.read(path))
        .unwrap()
        .remove(0)
}

fn wrong_program() -> String {
    storms_program(&[("old[k + 1]) / 3", "old[k + 1]) / 4")])
}

#[test]
fn the_github_workflow_passes_the_starter_and_fails_a_wrong_program() {
    let workspace = student_repository();
    let workflow = yaml(&workspace, "template/.github/workflows/podium.yml");
    let steps = workflow["jobs"]["judge"]["steps"].as_vec().unwrap();
    let script = Vec::from_iter(steps.iter().filter_map(|step| step["run"].as_str())).join("\n");
    let summary = workspace.path("summary.md");
    let variables = [
        ("GITHUB_ACTIONS", "true"),
        ("GITHUB_STEP_SUMMARY", summary.to_str().unwrap()),
        ("PODIUM_GIT", ""),
    ];

    let log = shell(&workspace, "template", &script, &variables)
        .success()
        .stdout;
    assert!(log.contains("\n::notice title=template"), "{log}");
    assert!(workspace.read("calls").starts_with("sudo sysctl"));
    let artifact = steps.last().unwrap()["with"]["path"].as_str().unwrap();
    assert!(
        workspace
            .read(&format!("template/{artifact}/report.html"))
            .contains("accepted")
    );

    workspace.write("template/main.c", wrong_program());
    let log = shell(&workspace, "template", &script, &variables)
        .exits(1)
        .stdout;
    assert!(
        log.contains("\n::error title=template%3A wrong-answer"),
        "{log}"
    );
    assert!(workspace.read("summary.md").contains("wrong-answer"));
}

#[test]
fn the_gitlab_pipeline_leaves_its_junit_report_and_finds_or_asks_for_podium() {
    let workspace = student_repository();
    let job = &yaml(&workspace, "template/.gitlab-ci.yml")["judge"];
    let script = Vec::from_iter(
        job["script"]
            .as_vec()
            .unwrap()
            .iter()
            .map(|line| line.as_str().unwrap()),
    )
    .join("\n");
    workspace.write("template/main.c", wrong_program());
    shell(&workspace, "template", &script, &[]).exits(1);
    let xml = workspace.read(&format!(
        "template/{}",
        job["artifacts"]["reports"]["junit"].as_str().unwrap()
    ));
    assert_eq!(
        roxmltree::Document::parse(&xml)
            .unwrap()
            .root_element()
            .attribute("failures"),
        Some("2")
    );
    assert_eq!(job["artifacts"]["when"].as_str(), Some("always"));

    fs::remove_file(workspace.path("template/.podium/podium")).unwrap();
    assert!(
        shell(&workspace, "template", &script, &[])
            .exits(3)
            .stderr
            .contains("PODIUM_GIT")
    );
    stand_in(
        &workspace,
        "cargo",
        &format!("mkdir .podium/bin && cp '{PODIUM}' .podium/bin"),
    );
    shell(
        &workspace,
        "template",
        &script,
        &[("PODIUM_GIT", "somewhere")],
    )
    .exits(1);
    assert_eq!(
        workspace.read("calls"),
        "cargo install --locked --git somewhere --root .podium podium\n"
    );
}

#[test]
fn the_autograder_scores_correctness_from_a_zip_without_the_secret() {
    if !(have_program("zip") && have_program("unzip")) {
        return;
    }
    let workspace = course();
    follow_manual(&workspace, "## Gradescope");
    let unpack = "mkdir -p autograder/results && cd autograder && unzip -q ../course/autograder.zip -d source
        cp source/run_autograder . && bash source/setup.sh";
    shell(&workspace, "", unpack, &[]).success();
    assert!(
        workspace.read("calls").contains("build-essential")
            && !workspace.path("autograder/source/secret").exists()
    );

    let grade = |source: String| -> Value {
        workspace.write("autograder/submission/storms.c", source);
        shell(&workspace, "autograder", "./run_autograder", &[]).success();
        serde_json::from_str(&workspace.read("autograder/results/results.json")).unwrap()
    };
    assert_eq!(grade(storms_program(&[]))["score"], 60.0);
    let wrong = grade(wrong_program());
    assert!(
        wrong["score"] == 0.0 && wrong["output"].as_str().unwrap().contains("wrong-answer"),
        "{wrong:#}"
    );
    assert_eq!(grade("nonsense".to_owned())["tests"][0]["status"], "failed");

    workspace.write("autograder/source/judge.toml", "broken");
    shell(&workspace, "autograder", "./run_autograder", &[]).exits(1);
}

#[test]
fn the_scripts_pass_shellcheck() {
    if have_program("shellcheck") {
        let scripts = "shellcheck gradescope/* repository/.podium/judge.sh";
        shell(&course(), "course/ci", scripts, &[]).success();
    }
}
