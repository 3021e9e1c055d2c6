//! CMake, Fortran and Python, and sources that include each other.

use crate::common::{Workspace, assert_verdict, entry, finish, have, have_program, storms_program};

fn have_modules(modules: &str) -> bool {
    let import = format!("-c 'import {modules}'");
    have_program("python3")
        && have(
            modules,
            finish(&mut Workspace::new().program("python3", &import)).code == 0,
        )
}

/// A workspace with `files`, and a problem whose answer is twice its argument.
fn doubling(settings: &str, files: &[(&str, &str)]) -> Workspace {
    let workspace = Workspace::new();
    let problem =
        "[problems.twice]\nreference = 'reference'\ncases.a = { args = '{seed}', seed = 21 }";
    workspace.write("judge.toml", format!("{problem}\n{settings}"));
    workspace.write("reference", "#!/bin/sh\necho Result: $((2 * $1))");
    for (name, text) in files {
        workspace.write(name, text);
    }
    workspace
}

fn assert_starters_pass(toolchains: &[&str]) {
    let workspace = Workspace::with_tiny_suite("");
    for name in toolchains {
        let line = format!("new storms --toolchain {name} {name}");
        workspace.run(&line).success();
    }
    let report = workspace.judge(&[], &toolchains.join(" ")).success().json();
    for name in toolchains {
        assert_eq!(entry(&report, name)["toolchain"], *name);
    }
}

#[test]
fn the_cmake_and_fortran_starters_are_accepted() {
    if ["cmake", "gfortran", "mpif90"]
        .into_iter()
        .all(have_program)
    {
        assert_starters_pass(&["cmake", "cmake-mpi", "fortran", "fortran-mpi"]);
    }
}

#[test]
fn the_python_starters_are_accepted() {
    if have_modules("numpy, mpi4py") && have_program("mpirun") {
        assert_starters_pass(&["python", "python-mpi"]);
    }
}

const TWICE: &str = "int twice(int n) { return 2 * n; }";
const MAIN: &str = "#include <stdio.h>\n#include <stdlib.h>\nint twice(int);\n\
    int main(int argc, char **argv) { printf(\"Result: %d\\n\", twice(atoi(argv[1]))); }";

#[test]
fn a_source_that_another_includes_is_compiled_once() {
    let including = format!("#include \"rng.c\"\n{MAIN}");
    let switched_off = format!("#if 0\n#include \"rng.c\"\n#endif\n{MAIN}");
    let copying = "#include \"staff.c\"";
    let files = [
        ("whole/main.c", &*including),
        ("whole/rng.c", TWICE),
        ("apart/main.c", &switched_off),
        ("apart/rng.c", TWICE),
        ("staff.c", &format!("{TWICE}\n{MAIN}")),
        ("copy.c", copying),
    ];
    let report = doubling("variants.fast = 'staff.c'", &files)
        .run("judge twice whole whole/main.c apart copy.c --variants none --runs 1 --json")
        .json();
    let entries = report["entries"].as_array().unwrap();
    let accepted = entries.iter().filter(|own| own["verdict"] == "accepted");
    assert_eq!(accepted.count(), 4, "{report:#}");
    assert_verdict(&report, "copy.c", "compile-error", "staff.c");
}

#[test]
fn cmake_projects_as_students_really_make_them_are_built() {
    if !have_program("cmake") {
        return;
    }
    let manifest = "\u{feff}cmake_minimum_required(VERSION 9.9)\r\nproject(p C)\r\n\
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/out)\r\n\
        add_library(twice SHARED twice.c)\r\nadd_executable(app main.c)\r\n\
        target_link_libraries(app twice)\r\n";
    let files = [
        ("work/report.txt", ""),
        ("work/code/CMakeLists.txt", manifest),
        ("work/code/main.c", MAIN),
        ("work/code/twice.c", TWICE),
        ("work/code/old.c", "this is not built"),
    ];
    let report = doubling("", &files).run("judge twice work --runs 1 --json");
    assert_eq!(
        entry(&report.success().json(), "work")["toolchain"],
        "cmake"
    );
}

#[test]
fn fortran_modules_compile_in_the_order_of_their_use() {
    let main = "program a\nuse z\ncharacter(20) :: word\ncall get_command_argument(1, word)\n\
        read (word, *) n\nprint *, 'Result:', factor * n\nend";
    let module = "#define TWO 2\nmodule z\ninteger, parameter :: factor = TWO\nend module";
    if have_program("gfortran") {
        let workspace = doubling("", &[("work/a.f90", main), ("work/z.F90", module)]);
        workspace.run("judge twice work --runs 1").success();
    }
}

#[test]
fn python_is_judged_as_a_file_or_a_folder_in_the_courses_environment() {
    if !have_program("python3") {
        return;
    }
    let script = "import argparse, time, installed\ntime.sleep(0.3)\n\
        parser = argparse.ArgumentParser()\nparser.add_argument('n', type=int)\n\
        print('Result:', installed.twice(parser.parse_args().n))";
    let files = [
        ("late.py", script),
        (
            "folder/solve.py",
            "import sys\r\nfrom lib import glob\r\nprint('Result:', glob.twice(sys.argv[1]))",
        ),
        (
            "folder/lib/glob.py",
            "def twice(word): return 2 * int(word)",
        ),
        ("folder/plot.py", "import cupy_is_not_this"),
        ("two/a.py", "print('Result:')"),
        ("two/b.py", "print('Result:')"),
        ("typo.py", "\nprint(("),
        ("crash.py", "\n1 / 0"),
        ("lacking.py", "import numba"),
    ];
    let workspace = doubling("[toolchains.python]\ninterpreter = 'env'", &files);
    finish(&mut workspace.program("python3", "-m venv --without-pip env")).success();
    let lib = workspace.path("env/lib").read_dir().unwrap().next();
    let module = lib
        .unwrap()
        .unwrap()
        .path()
        .join("site-packages/installed.py");
    std::fs::write(module, "def twice(n): return 2 * n").unwrap();
    let line = "judge twice late.py folder two typo.py crash.py lacking.py --runs 1 --json";
    let report = workspace.run(line).json();
    for (name, verdict, said) in [
        ("late.py", "accepted", ""),
        ("folder", "accepted", ""),
        ("two", "compile-error", "several scripts (a.py, b.py)"),
        ("typo.py", "compile-error", "\"typo.py\", line 2"),
        ("crash.py", "runtime-error", "\"crash.py\", line 2"),
        ("lacking.py", "skipped", "does not have numba"),
    ] {
        assert_verdict(&report, name, verdict, said);
    }
    let sample = &entry(&report, "late.py")["cases"][0]["samples"][0];
    assert!(sample["startup_s"].as_f64() >= Some(0.3));
}

#[test]
fn a_run_finds_what_the_warm_up_cached_but_no_answer_and_nothing_from_another_run() {
    // The warm-up has no clock's file, and the link would show the course's own files.
    let script = r#"import os, pathlib, sys
is_warm_up = "PODIUM_MARK" not in os.environ
cache, word = pathlib.Path.home() / ".cache", sys.argv[1]
cache.mkdir(exist_ok=True)
assert is_warm_up or [path.name.isdigit() for path in cache.iterdir()] == [True]
assert not (cache / word).exists()
(cache / word).touch()
(cache / "link").symlink_to("/etc/passwd")
import podium
podium.start()
print("Result:", 2 * int(word))"#;
    if have_program("python3") {
        let workspace = doubling("start = 'mark'", &[("a.py", script)]);
        workspace.write(
            "reference",
            "#!/bin/sh\n: <${PODIUM_MARK:-/dev/null}\necho Result: $((2 * $1))",
        );
        let report = workspace
            .run("judge twice a.py --runs 3 --json")
            .success()
            .json();
        let flags = entry(&report, "a.py")["flags"].to_string();
        assert!(
            !flags.contains("cold-caches") && !flags.contains("no-mark"),
            "{flags}"
        );
    }
}

#[test]
fn numba_compiles_nothing_on_the_clock_and_keeps_no_stale_constant() {
    let script = r#"import os, sys, numba
N = int(sys.argv[1])
@numba.njit
def add(a, b): return a + b
@numba.njit(cache=True)
def inner(): return N
@numba.njit
def outer(): return inner()
answer = add(outer(), N)
assert N != 21 or (add.stats.cache_hits and not add.stats.cache_misses)
print("Result:", answer)"#;
    if have_modules("numba") {
        let workspace = doubling("", &[("a.py", script)]);
        workspace.run("judge twice a.py --runs 1").success();
    }
}

#[test]
fn a_courses_own_python_toolchain_keeps_its_meaning() {
    let own = "detect.extensions = ['py']\nrun = 'sh {folder}/a.py {args}'";
    for name in ["python", "snake"] {
        let settings = format!("[toolchains.{name}]\n{own}");
        let workspace = doubling(&settings, &[("a.py", "echo Result: $((2 * $1))")]);
        let report = workspace.run("judge twice a.py --runs 1 --json").success();
        assert_eq!(entry(&report.json(), "a.py")["toolchain"], name);
    }
}

#[test]
fn a_hand_in_that_was_graded_without_cmake_keeps_its_toolchain() {
    let workspace = Workspace::with_tiny_suite("");
    workspace.write("class/ann/main.c", storms_program(&[]));
    workspace.write("class/ann/CMakeLists.txt", "this does not build");
    workspace.write("class/bob/src/Makefile", "a:\n\tcc a.c -o a -lm");
    workspace.write("class/bob/src/a.c", storms_program(&[]));
    workspace.write("class/bob/plot.py", "import torch");
    if !have_program("make") {
        return;
    }
    let toolchains = || {
        let csv = workspace.run("export storms --format csv").success().stdout;
        assert_eq!(csv.matches("accepted").count(), 2, "{csv}");
        csv
    };
    // Without its rule, CMake is as unknown as it was in the first release.
    let settings = workspace.read("judge.toml");
    workspace.write(
        "judge.toml",
        format!("toolchains.cmake.detect.priority = -1\n{settings}"),
    );
    workspace.run("grade storms class").success();
    let before = toolchains();
    workspace.write("judge.toml", settings);
    workspace.run("grade storms class").success();
    assert_eq!(toolchains(), before);
}
