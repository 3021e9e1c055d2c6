//! Every rung of every ladder is judged like a submission.

use std::fs;

use crate::common::{Workspace, assert_verdict, have_gpu, have_program, repo};

/// Judges the rungs of `problem` whose names start with `kind`.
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
    let flags = "--suite quick --variants none --runs 1 --time-limit 300 --json";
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
