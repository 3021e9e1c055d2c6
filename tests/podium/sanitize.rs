//! `--sanitize` on threads and on projects.

use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::common::{Workspace, assert_verdict, entry, finish, have, have_program};

const SEQ: &str = "#!/bin/sh\necho Result: 1\n";
/// Lines 8 and 9 race unless `WAIT` is a barrier. The answer is right either way.
const OPENMP: &str = r#"#include <omp.h>
#include <stdio.h>
volatile int shared, seen[64];
int main(void) {
    long sum = 0;
    _Pragma("omp parallel reduction(+ : sum)") {
        sum += omp_get_thread_num() == 0;
        if (omp_get_thread_num() == 0) shared = 1; WAIT
        for (int i = 0; i < 100000; i++) seen[omp_get_thread_num() % 64] = shared;
    }
    printf("Result: %ld\n", sum);
}"#;
const PTHREADS: &str = r#"#include <pthread.h>
#include <stdio.h>
volatile int shared;
void *add(void *unused) { for (int i = 0; i < 100000; i++) shared = i; return unused; }
int main(void) {
    pthread_t other;
    pthread_create(&other, 0, add, 0);
    for (int i = 0; i < 100000; i++) shared = -i;
    pthread_join(other, 0);
    puts("Result: 1");
}"#;
const OVERRUN: &str = r#"#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    volatile char *bytes = malloc(argc);
    bytes[argc] = 1;
    puts("Result: 1");
}"#;

fn openmp(wait: &str) -> String {
    OPENMP.replace("WAIT", wait)
}

/// Its only case is a timed one, which must then stand in for the checks.
fn workspace() -> Option<Workspace> {
    let workspace = Workspace::new();
    workspace.write("seq.sh", SEQ);
    workspace.write(
        "judge.toml",
        "[problems.one]\nreference = 'seq.sh'\ncases.only.args = '1'",
    );
    workspace.write("probe.c", "int main() {}");
    let probe = finish(&mut workspace.program("cc", "-fsanitize=address,undefined probe.c"));
    have("the compiler's sanitizer libraries", probe.code == 0).then_some(workspace)
}

fn judge(workspace: &Workspace, programs: &str) -> Value {
    workspace
        .run(&format!("judge one {programs} --sanitize --runs 1 --json"))
        .json()
}

fn remarks(report: &Value, name: &str) -> String {
    assert_verdict(report, name, "accepted", "");
    entry(report, name)["remarks"].to_string()
}

#[test]
fn a_race_is_rejected_with_both_its_lines_and_a_right_program_is_clean() {
    let Some(workspace) = workspace().filter(|_| have_program("clang") && have_program("make"))
    else {
        return;
    };
    workspace.write("right.c", openmp("_Pragma(\"omp barrier\")"));
    workspace.write("racy.c", openmp(""));
    workspace.write("threads.c", PTHREADS);
    workspace.write("made/src/racy.c", openmp(""));
    workspace.write(
        "made/Makefile",
        "program:\n\tgcc -O3 -fopenmp -c src/racy.c\n\tgcc -s racy.o -lgomp -fopenmp -o $@",
    );
    let report = judge(&workspace, "right.c racy.c threads.c made");
    assert!(
        remarks(&report, "right.c").contains("clean under ThreadSanitizer"),
        "{report:#}"
    );
    for (name, places) in [
        ("racy.c", ["write at racy.c:8", "read at racy.c:9"]),
        (
            "threads.c",
            ["write at threads.c:4", "write at threads.c:8"],
        ),
        ("made", ["write at src/racy.c:8", "read at src/racy.c:9"]),
    ] {
        assert_verdict(&report, name, "runtime-error", "a data race");
        let message = entry(&report, name)["message"].as_str().unwrap();
        assert!(
            places.iter().all(|place| message.contains(place)),
            "{message}"
        );
    }
}

#[test]
fn a_shared_counter_is_named_on_its_line_also_in_a_project_with_mpi() {
    let Some(workspace) =
        workspace().filter(|_| ["clang", "make", "mpirun"].into_iter().all(have_program))
    else {
        return;
    };
    let code = "#include <stdio.h>\nint cells[64], j;\nint main(int n, char **v) {\n#pragma omp parallel for\n\
        for (int k = 0; k < 64; k++)\nfor (j = 0; j < 9999 * n; j++) cells[k] ^= j;\nputs(\"Result: 1\"); }";
    workspace.write("counter.c", code);
    workspace.write("hybrid/counter.c", format!("{code}\n#include <mpi.h>"));
    workspace.write(
        "hybrid/Makefile",
        "program:\n\tmpicc -O3 -fopenmp counter.c -o $@",
    );
    let start = "inline int one(void) { return 1; }\nint main(void) { omp_set_num_threads(one());";
    workspace.write("alone.c", openmp("").replace("int main(void) {", start));
    let report = judge(&workspace, "counter.c hybrid alone.c --ranks 1");
    for name in ["counter.c", "hybrid"] {
        assert_verdict(
            &report,
            name,
            "runtime-error",
            "at counter.c:6 and another's",
        );
    }
    assert!(
        remarks(&report, "alone.c").contains("no race could show"),
        "{report:#}"
    );
}

#[test]
fn without_a_working_clang_races_are_said_to_be_unchecked() {
    let Some(workspace) = workspace() else {
        return;
    };
    workspace.write("threads.c", PTHREADS);
    std::fs::create_dir(workspace.path("tools")).unwrap();
    symlink(which::which("cc").unwrap(), workspace.path("tools/cc")).unwrap();
    let said = || {
        let mut command = workspace.command("judge one threads.c --sanitize --runs 1 --json");
        remarks(
            &finish(command.env("PATH", workspace.path("tools"))).json(),
            "threads.c",
        )
    };
    let absent = said();
    assert!(
        absent.contains("not run under ThreadSanitizer: `clang` is not on the PATH"),
        "{absent}"
    );
    assert!(absent.contains("apt install clang") && !absent.contains("clean under Thread"));
    symlink(
        which::which("false").unwrap(),
        workspace.path("tools/clang"),
    )
    .unwrap();
    assert!(said().contains("clang cannot build podium's own test program"));
}

#[test]
fn the_flags_reach_makefile_and_cmake_projects_or_nothing_is_called_clean() {
    let Some(workspace) = workspace().filter(|_| have_program("make") && have_program("cmake"))
    else {
        return;
    };
    let cc = which::which("cc").unwrap();
    for (name, compiler) in [
        ("named", cc.display().to_string()),
        (
            "hidden",
            format!("$(dir {}/x)cc", cc.parent().unwrap().display()),
        ),
    ] {
        workspace.write(&format!("{name}/main.c"), OVERRUN);
        workspace.write(
            &format!("{name}/Makefile"),
            format!("program:\n\t{compiler} main.c -o $@"),
        );
    }
    workspace.write("right/main.c", OVERRUN.replace("bytes[argc]", "bytes[0]"));
    workspace.write("right/Makefile", "main: main.c");
    workspace.write("cmake/main.c", OVERRUN);
    workspace.write(
        "cmake/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.14)\nproject(a C)\nadd_executable(a main.c)",
    );
    let report = judge(&workspace, "named hidden right cmake");
    for name in ["named", "cmake"] {
        assert_verdict(&report, name, "runtime-error", "main.c:5");
    }
    assert!(remarks(&report, "right").contains("clean under the compiler's sanitizers, in main.c"));
    let hidden = remarks(&report, "hidden");
    assert!(
        hidden.contains("no compiler from the PATH") && !hidden.contains("clean"),
        "{hidden}"
    );
}

#[test]
fn a_link_that_a_build_leaves_does_not_make_podium_show_its_target() {
    let Some(workspace) = workspace().filter(|_| have_program("make")) else {
        return;
    };
    let private = workspace.write("private.txt", "for-staff-only");
    let link = format!("ln -sf {} podium-compiled.txt", private.display());
    workspace.write("linked/main.c", OVERRUN.replace("bytes[argc]", "bytes[0]"));
    workspace.write(
        "linked/Makefile",
        format!("program:\n\tcc main.c -o $@\n\t{link}"),
    );
    let report = judge(&workspace, "linked");
    assert!(!report.to_string().contains("for-staff-only"), "{report}");
    assert!(remarks(&report, "linked").contains("not run under"));
}
