//! The rungs of the ladders: as submissions, as variants, and as code that can be copied.

use std::fs;

use crate::common::{
    Workspace, assert_verdict, entry, have_gpu, have_program, repo, storms_program,
};

/// Judges the rungs of `problem` whose names start with `kind`. Rungs that cannot run get only one small case.
fn assert_rungs(problem: &str, kind: &str, verdict: &str, said: &str) {
    let folder = repo(&format!("reference/{problem}/ladder"));
    let names = fs::read_dir(&folder)
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap());
    let rungs = Vec::from_iter(names.filter(|name| name.starts_with(kind)));
    assert!((3..=5).contains(&rungs.len()), "{rungs:?}");
    let workspace = Workspace::new();
    for rung in &rungs {
        workspace.write(rung, fs::read(folder.join(rung)).unwrap());
    }
    // The first rungs are slow, and other tests share the machine.
    let cases = match (verdict, problem) {
        ("accepted", _) => "--suite quick",
        (_, "storms") => "--case smoothing",
        _ => "--case example",
    };
    let flags = format!("{cases} --variants none --runs 1 --time-limit 300 --json");
    let report = workspace
        .run(&format!("judge {problem} {} {flags}", rungs.join(" ")))
        .json();
    for rung in &rungs {
        assert_verdict(&report, rung, verdict, said);
    }
}

#[test]
#[ignore = "builds and judges five programs"]
fn the_openmp_rungs_are_accepted() {
    assert_rungs("storms", "openmp", "accepted", "");
}

#[test]
#[ignore = "builds and judges five programs"]
fn the_mpi_rungs_are_accepted() {
    if have_program("mpicc") {
        assert_rungs("storms", "mpi", "accepted", "");
    }
}

#[test]
#[ignore = "builds fifteen CUDA programs"]
fn the_cuda_rungs_compile_and_with_a_gpu_are_accepted() {
    if have_program("nvcc") {
        let (verdict, said) = if have_gpu() {
            ("accepted", "")
        } else {
            ("skipped", "it compiles")
        };
        for problem in ["storms", "deti", "bisim"] {
            assert_rungs(problem, "cuda", verdict, said);
        }
    }
}

#[test]
fn the_ladder_is_ranked_from_the_binary_alone() {
    // Each MPI or CUDA rung would cost a build.
    let absent = "toolchains.mpi.needs = ['no-mpicc']\ntoolchains.cuda.needs = ['no-nvcc']";
    let workspace = Workspace::with_tiny_suite(absent);
    let run = workspace.run("judge storms --ladder --variants none --runs 1 --json");
    let report = run.success().json();
    assert_eq!(report["entries"].as_array().unwrap().len(), 16);
    assert_verdict(&report, "mpi-2-table", "skipped", "no-mpicc");
    let rung = entry(&report, "openmp-5-batches");
    assert!(rung["built_in"] == true && rung["rank"].is_u64(), "{rung}");
    workspace
        .run("judge clanboss --ladder")
        .refused("these problems have one: bisim, deti, storms");
    // That is a rung of deti.
    workspace
        .run("judge storms --variants cuda-3-rows")
        .refused("cuda-3-rows");
    workspace.write("judge.toml", "problems.storms.ladder = false");
    workspace
        .run("judge storms --variants openmp-1-naive")
        .refused("openmp-1-naive");
}

#[test]
fn problem_check_judges_the_rung_that_points_depend_on() {
    let workspace = Workspace::with_tiny_suite(
        "toolchains.openmp.build = 'cc -Dfind_peak=1 {sources} -fopenmp -o program -lm'",
    );
    let rubric =
        "\n[grading.storms]\nspeed = { against = 'openmp-2-tiles', thresholds = [[1, 7]] }";
    workspace.write("judge.toml", workspace.read("judge.toml") + rubric);
    let checked = workspace.run("problem check storms --suite quick");
    assert!(
        checked
            .stdout
            .contains("the rung `openmp-2-tiles` in `speed.against` fails: compile-error"),
        "{checked:?}"
    );
}

#[test]
fn a_rubric_can_measure_speed_against_a_rung() {
    let workspace = Workspace::with_tiny_suite("");
    let plain = workspace
        .read("judge.toml")
        .replace("checks =", "budget = 0.05\nchecks =");
    workspace.write("judge.toml", &plain);
    workspace.write("class/ann/main.c", storms_program(&[]));
    workspace.write("class/bob/main.c", storms_program(&[]));
    workspace.run("grade storms class").success();
    // The stored results have no time of the rung, so they must be judged again.
    let rubric = "[grading.storms]\ncorrectness.quick = 60\n\
        speed = { against = 'OpenMP-2-tiles', thresholds = [[1e-6, 7]] }";
    workspace.write("judge.toml", format!("{plain}\n{rubric}"));
    workspace.run("grade storms class").success();
    let grades = workspace
        .run("export storms --format json")
        .success()
        .stdout;
    assert!(grades.contains("the speed of openmp-2-tiles"), "{grades}");
    let at_home = workspace.run("judge storms class/ann --points --variants none --runs 1");
    assert!(at_home.stdout.contains("67 of 67 points"), "{at_home:?}");
}

#[test]
fn similar_names_the_one_rung_that_a_submission_copies() {
    let workspace = Workspace::new();
    let mut copies = Vec::new();
    for rung in [
        "openmp-3-table.c",
        "openmp-4-sorted.c",
        "mpi-1-naive.c",
        "cuda-4-slices.cu",
    ] {
        let code = fs::read_to_string(repo(&format!("reference/storms/ladder/{rung}"))).unwrap();
        workspace.write(&format!("my-{rung}"), code.replace("layer", "row"));
        copies.push(format!("my-{rung}"));
    }
    workspace.write("starter.c", storms_program(&[]));
    let line = format!("similar storms starter.c {}", copies.join(" "));
    let found = workspace.run(&format!("{line} --json")).success().json();
    let published = found["pairs"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|pair| pair["published"] == true);
    let mut named = Vec::from_iter(published.map(|pair| {
        let name = pair["names"][0].as_str().unwrap();
        assert!(name.contains(pair["copy_of"].as_str().unwrap()), "{name}");
        name
    }));
    named.sort();
    copies.sort();
    assert_eq!(named, copies);
    let text = workspace.run(&line).stdout;
    assert!(
        text.contains("my-mpi-1-naive.c is a copy of the ladder's rung mpi-1-naive"),
        "{text}"
    );
    let classmates = |found: serde_json::Value| {
        let pairs = found["pairs"].as_array().unwrap().iter();
        pairs.filter(|pair| pair["published"] == false).count()
    };
    assert!(classmates(found) > 0);
    workspace.write("judge.toml", "problems.storms.ladder = true");
    assert_eq!(
        classmates(workspace.run(&format!("{line} --json")).json()),
        0
    );
}
