//! Real compilers and real MPI, inside the sandbox.

use std::fs;

use crate::common::{
    Workspace, assert_verdict, entry, finish, have, have_gpu, have_program, repo, shared,
    storms_program, storms_program_between,
};

/// `podium new`, then the command that it prints, which must detect the same toolchain.
fn judge_starter(toolchain: &str) -> crate::common::Finished {
    let workspace = Workspace::with_tiny_suite("");
    let advice = workspace
        .run(&format!("new storms --toolchain {toolchain} 'my work'"))
        .success()
        .stdout;
    assert!(
        workspace
            .read("my work/statement.md")
            .contains("Relaxation")
    );
    let command = advice
        .lines()
        .last()
        .unwrap()
        .trim()
        .strip_prefix("podium")
        .unwrap();
    let finished = workspace.run(&format!("{command} --runs 1 --variants none --json"));
    assert_eq!(entry(&finished.json(), "my work")["toolchain"], toolchain);
    finished
}

fn assert_starters_pass(toolchains: &[&str]) {
    for toolchain in toolchains {
        assert_verdict(
            &judge_starter(toolchain).success().json(),
            "my work",
            "accepted",
            "",
        );
    }
}

#[test]
fn the_c_and_rust_starters_are_accepted() {
    assert_starters_pass(&["c", "openmp", "rust"]);
}

#[test]
fn the_cpp_and_make_starters_are_accepted() {
    if have_program("c++") && have_program("make") {
        assert_starters_pass(&["cpp", "make"]);
    }
}

#[test]
fn the_mpi_starters_are_accepted() {
    if have_program("mpirun") && have_program("make") {
        assert_starters_pass(&["mpi", "mpi-openmp", "make-mpi"]);
    }
}

#[test]
#[ignore = "fetches and builds rayon"]
fn the_cargo_starter_is_accepted() {
    assert_starters_pass(&["cargo"]);
}

#[test]
fn a_cargo_project_gets_only_the_crates_that_the_course_allows() {
    let workspace = Workspace::with_tiny_suite("");
    workspace
        .run("new storms --toolchain cargo project")
        .success();
    let manifest = workspace.read("project/Cargo.toml");
    for (dependency, cause) in [
        (
            "libc = '0.2'",
            "the crate `libc` is not allowed; the course allows: rayon",
        ),
        (
            "rayon = { package = 'libc', version = '0.2' }",
            "the crate `libc` is not allowed",
        ),
        (
            "rayon = { git = 'file:///nowhere' }",
            "must come from cargo's default registry",
        ),
        (
            "[target.'cfg(unix)'.build-dependencies]\ncc = '1'",
            "the crate `cc` is not allowed",
        ),
    ] {
        workspace.write(
            "project/Cargo.toml",
            manifest.replace("rayon = \"1\"", dependency),
        );
        assert_verdict(
            &workspace.judge(&[], "project").exits(1).json(),
            "project",
            "compile-error",
            cause,
        );
    }
}

#[test]
fn cuda_programs_run_or_at_least_compile() {
    let (true, Some(original)) = (
        have_program("nvcc"),
        shared("originals/energy_storms_cuda.cu"),
    ) else {
        return;
    };
    let (verdict, said, exit) = if have_gpu() {
        ("accepted", "", 0)
    } else {
        (
            "skipped",
            "it compiles, but this machine has no NVIDIA GPU",
            3,
        )
    };
    assert_verdict(
        &judge_starter("cuda").exits(exit).json(),
        "my work",
        verdict,
        said,
    );
    let workspace = Workspace::with_tiny_suite("");
    let report = workspace
        .judge(&[], &format!("'{}'", original.display()))
        .exits(exit)
        .json();
    assert_verdict(&report, "energy_storms_cuda.cu", verdict, said);
    let report = workspace
        .judge(&[("bad.cu", "__global__ void f() { oops; }".into())], "")
        .exits(1)
        .json();
    assert_verdict(&report, "bad.cu", "compile-error", "oops");
}

#[test]
fn compute_sanitizer_finds_faults_that_change_no_answer() {
    if !have_gpu() || !have_program("compute-sanitizer") {
        return;
    }
    let source = fs::read_to_string(repo("tests/programs/blocks.cu")).unwrap();
    let programs = [("sound.cu", 0), ("overrun.cu", 1), ("race.cu", 2)]
        .map(|(name, fault)| (name, format!("#define FAULT {fault}\n{source}")));
    let report = Workspace::with_tiny_suite("")
        .judge(&programs, "--sanitize")
        .exits(1)
        .json();
    assert_verdict(&report, "sound.cu", "accepted", "");
    assert_verdict(
        &report,
        "overrun.cu",
        "runtime-error",
        "Invalid __global__ write",
    );
    assert_verdict(&report, "race.cu", "runtime-error", "Race reported");
}

#[test]
fn the_compilers_sanitizers_find_faults_that_change_no_answer() {
    let workspace = Workspace::with_tiny_suite("");
    workspace.write("probe.c", "int main() {}");
    let probe = finish(&mut workspace.program("cc", "-fsanitize=address,undefined probe.c"));
    if !have("the compiler's sanitizer libraries", probe.code == 0) {
        return;
    }
    let programs = [
        ("leaky.c", storms_program(&[("free(old);", "")])),
        (
            "overrun.c",
            storms_program(&[("free(old);", "volatile float past = old[size]; free(old);")]),
        ),
        (
            "overflow.c",
            storms_program_between("volatile int most = 2147483647; most += argc", ""),
        ),
    ];
    workspace.judge(&programs, "").success();
    let report = workspace.judge(&programs, "--sanitize").exits(1).json();
    assert_eq!(
        entry(&report, "leaky.c")["remarks"][0],
        "clean under the compiler's sanitizers"
    );
    assert_verdict(
        &report,
        "overrun.c",
        "runtime-error",
        "heap-buffer-overflow",
    );
    assert_verdict(
        &report,
        "overflow.c",
        "runtime-error",
        "signed integer overflow",
    );
}

#[test]
fn a_profile_is_shown_and_a_missing_profiler_is_no_failure() {
    let program = [("a.c", storms_program(&[]))];
    for (profiler, remark) in [
        (
            "['sh', '-c', '\"$@\"; echo 5 cycles >&2', 'sh']",
            "5 cycles",
        ),
        (
            "'no-such-profiler'",
            "`no-such-profiler` is not on the PATH",
        ),
    ] {
        let report = Workspace::with_tiny_suite(&format!("toolchains.c.profiler = {profiler}"))
            .judge(&program, "--profile")
            .success()
            .json();
        assert!(
            entry(&report, "a.c")["remarks"][0]
                .as_str()
                .unwrap()
                .contains(remark)
        );
    }
}

#[test]
fn ranks_threads_and_cores_are_what_was_asked_for() {
    if !have_program("mpirun") {
        return;
    }
    let headers = "#define _GNU_SOURCE\n#include <mpi.h>\n#include <omp.h>\n#include <sched.h>\n#include <stdio.h>\n";
    let main = r#"int main() {
        int ranks; cpu_set_t cores;
        MPI_Init(0, 0); MPI_Comm_size(MPI_COMM_WORLD, &ranks);
        for (int core = 0; core < 64; core++) CPU_SET(core, &cores);
        sched_setaffinity(0, sizeof cores, &cores); sched_getaffinity(0, sizeof cores, &cores);
        fprintf(stderr, "%d ranks, %d threads, %d core\n", ranks, omp_get_max_threads(), CPU_COUNT(&cores));
        MPI_Finalize();
    }"#;
    let workspace =
        Workspace::with_tiny_suite("toolchains.mpi-openmp = { cores = 1, ranks = 3, threads = 5 }");
    for (flags, said) in [
        ("", "3 ranks, 5 threads, 1 core"),
        ("--ranks 2 --threads 7", "2 ranks, 7 threads, 1 core"),
    ] {
        let report = workspace
            .judge(&[("a.c", format!("{headers}{main}"))], flags)
            .exits(1)
            .json();
        assert_verdict(&report, "a.c", "bad-output", said);
    }
}

#[test]
fn builds_are_cached_by_content_and_a_missing_compiler_is_skipped() {
    let workspace = Workspace::with_tiny_suite(
        "toolchains.absent = { like = 'c', needs = ['no-such-cc'], install = 'ask for it' }",
    );
    let builds = || {
        let files = fs::read_dir(workspace.cache().join("programs"))
            .unwrap()
            .map(|file| file.unwrap());
        Vec::from_iter(files.map(|file| {
            (
                file.file_name(),
                fs::metadata(file.path().join("files/program"))
                    .unwrap()
                    .modified()
                    .unwrap(),
            )
        }))
    };
    let program = [("-odd name (1).C", storms_program(&[]).replace('\n', "\r\n"))];
    workspace.write(program[0].0, &program[0].1);
    let judge = |flags: &str| workspace.judge(&[], &format!("'./-odd name (1).C' {flags}"));
    judge("").success();
    let first = builds();
    judge("").success();
    assert_eq!(builds(), first);
    workspace.write(program[0].0, "int main() {}");
    judge("").exits(1);
    assert_verdict(
        &judge("--toolchain absent").exits(3).json(),
        program[0].0,
        "skipped",
        "`no-such-cc` is not on the PATH; ask for it",
    );
}

#[test]
fn projects_as_students_really_make_them_are_built() {
    use std::os::unix::ffi::OsStrExt;
    let workspace = Workspace::with_tiny_suite("");
    let latin1 = std::ffi::OsStr::from_bytes(b"pr\xe1ctica.c");
    let reopens = storms_program_between(
        r#"if (!freopen("/dev/stdout", "w", stdout) || !fopen("/dev/stderr", "w")) return 9"#,
        "",
    );
    fs::write(workspace.path("").join(latin1), &reopens).unwrap();
    finish(
        workspace
            .command("judge storms --variants none --runs 1")
            .arg(latin1),
    )
    .success();
    if have_program("make") {
        workspace.write("project/src/main.c", reopens);
        workspace.write("project/bin/.gitkeep", "");
        workspace.write(
            "project/Makefile",
            "all: bin\n\techo building >/dev/stderr\n\tcc src/main.c -o bin/storms -lm\nbin:\n\tfalse\n",
        );
        workspace.judge(&[], "project").success();
    }
}

#[test]
fn programs_saved_on_windows_are_judged_like_others() {
    let workspace = Workspace::with_tiny_suite("");
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let program = windows(&format!("#include <omp.h>\n{}", storms_program(&[])));
    let wide = program.encode_utf16().flat_map(u16::to_le_bytes);
    workspace.write("wide.c", Vec::from_iter(wide));
    let script = windows("#!/bin/sh\necho Result: 1 1.0 1 1.0 1 1.0\nexit 0\n");
    let programs = [("narrow.c", program), ("script", script)];
    let report = workspace.judge(&programs, "wide.c").exits(1).json();
    for name in ["narrow.c", "wide.c"] {
        assert_verdict(&report, name, "accepted", "");
        assert_eq!(entry(&report, name)["toolchain"], "openmp");
    }
    assert_verdict(&report, "script", "wrong-answer", "token 1");
}

#[test]
fn a_program_that_cannot_start_is_at_fault_only_if_it_came_ready_made() {
    let programs = [
        ("a.c", storms_program(&[])),
        ("script", "#!/no/such/shell".to_owned()),
    ];
    let report =
        Workspace::with_tiny_suite("toolchains.c.run = 'no-such-launcher {program} {args}'")
            .judge(&programs, "")
            .exits(3)
            .json();
    assert_verdict(
        &report,
        "a.c",
        "judge-error",
        "cannot start no-such-launcher",
    );
    assert_verdict(&report, "script", "runtime-error", "could not be started");
}

#[test]
fn executables_and_projects_are_judged_under_names_of_their_own() {
    let workspace = Workspace::with_tiny_suite("");
    workspace.compile("seq", &repo("reference/storms/starter.c"), "");
    workspace.write("project/main.c", "#include \"lib/all.h\"");
    workspace.write("project/lib/all.h", storms_program(&[]));
    let report = workspace.judge(&[], "seq seq project/").success().json();
    for name in ["seq (2)", "seq (3)", "project"] {
        assert_verdict(&report, name, "accepted", "");
    }
    if have_program("make") {
        workspace.write(
            "project/Makefile",
            "all:\n\tcc main.c -o one -lm\n\tcp one two\n",
        );
        assert_verdict(
            &workspace.judge(&[], "project").exits(1).json(),
            "project",
            "compile-error",
            "several executables (one, two)",
        );
    }
    workspace.write("taken/main.c", "my work");
    workspace
        .run("new storms taken")
        .refused("taken/main.c: it exists already");
    assert_eq!(workspace.read("taken/main.c"), "my work");
}
