//! What the shell that starts podium may decide, which is where the compilers are, and what it may
//! not, which is any verdict.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::common::{
    Finished, PODIUM, Workspace, assert_verdict, entry, finish, have, have_program, repo,
    storms_program, storms_program_between,
};

/// Judges `line` from a shell that has run `setup`. `setup` ends with the command that starts podium.
fn judge_after(workspace: &Workspace, setup: &str, line: &str) -> Finished {
    let script = format!("{setup} \"$0\" judge storms {line} --variants none --runs 1 --json");
    finish(workspace.program("bash", "-c").arg(script).arg(PODIUM))
}

fn write_script(workspace: &Workspace, name: &str, body: &str) {
    let path = workspace.write(name, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

/// A right program that first fills a local array, on its main thread or on another.
fn using_stack(mebibytes: u32, on_thread: bool) -> String {
    let call = match on_thread {
        true => "pthread_t thread; pthread_create(&thread, 0, fill, 0); pthread_join(thread, 0)",
        false => "fill(0)",
    };
    let fill = format!(
        "void *fill(void *none) {{ volatile char big[{mebibytes} << 20]; \
         for (long i = sizeof big - 1; i >= 0; i -= 512) big[i] = 1; return none; }}"
    );
    storms_program_between(&format!("void *fill(void *); {call}"), "") + &fill
}

#[test]
fn the_stack_is_the_courses_for_every_thread_and_an_overflow_is_named() {
    let workspace = Workspace::with_tiny_suite("");
    let programs = [
        ("fits.c", using_stack(6, false)),
        ("fits-thread.c", using_stack(6, true)),
        ("over.c", using_stack(12, false)),
        ("over-thread.c", using_stack(12, true)),
        (
            "null.c",
            storms_program_between("*(volatile int *)8 = 1", ""),
        ),
    ];
    programs
        .iter()
        .for_each(|(name, source)| drop(workspace.write(name, source)));
    let all = programs.each_ref().map(|(name, _)| *name).join(" ");
    for (limit, sandbox) in [("2048", "partial"), ("hard", "off")] {
        let setup = format!("ulimit -Ss {limit}; exec");
        let report = judge_after(&workspace, &setup, &format!("{all} --sandbox {sandbox}"))
            .exits(1)
            .json();
        for name in ["fits.c", "fits-thread.c"] {
            assert_verdict(&report, name, "accepted", "");
        }
        for name in ["over.c", "over-thread.c"] {
            assert_verdict(
                &report,
                name,
                "runtime-error",
                "stack overflow: each thread has 8 MiB",
            );
        }
        assert_verdict(
            &report,
            "null.c",
            "runtime-error",
            "SIGSEGV (invalid memory access",
        );
    }
    Workspace::with_tiny_suite("limits.stack_mb = 16")
        .judge(&programs[2..4], "")
        .success();
    Workspace::with_tiny_suite("limits.stack_mb = 8192")
        .run("list")
        .refused("judge.toml:1: limits.stack_mb");
}

#[test]
fn a_rust_thread_gets_the_same_stack() {
    let starter = fs::read_to_string(repo("reference/storms/starter.rs")).unwrap();
    let using = |mebibytes: u32| {
        let thread = format!(
            "std::thread::spawn(|| {{ std::hint::black_box(&mut [1_u8; {mebibytes} << 20]); }}).join().unwrap(); "
        );
        let (before, main) = starter.split_once("fn main()").unwrap();
        format!(
            "{before}fn main(){}",
            main.replacen('{', &format!("{{ {thread}"), 1)
        )
    };
    let report = Workspace::with_tiny_suite("")
        .judge(&[("fits.rs", using(6)), ("over.rs", using(12))], "")
        .exits(1)
        .json();
    assert_verdict(&report, "fits.rs", "accepted", "");
    assert_verdict(&report, "over.rs", "runtime-error", "limits.stack_mb");
}

#[test]
fn a_program_inherits_the_same_from_any_shell() {
    let odd_shell = "ulimit -S -s 2048 -n 200 -t 900 -v 60000000 -d 60000000 -f 900000 -l 0; umask 077; exec 7</dev/null; \
        exec env --ignore-signal=CHLD,ALRM,TERM,XFSZ --block-signal=USR1,SEGV,CHLD,IO \
        OMP_THREAD_LIMIT=1 OMP_STACKSIZE=1K LC_ALL=de_DE MALLOC_PERTURB_=1 setarch -R";
    let workspace = Workspace::with_tiny_suite("");
    let works = finish(
        workspace
            .program("bash", "-c")
            .arg(format!("{odd_shell} true")),
    )
    .code
        == 0;
    if !have("GNU env and setarch", works) {
        return;
    }
    // The limit on processes follows the number that the machine has just now.
    let report = "grep -E '^(Umask|SigBlk|SigIgn)' /proc/self/status; cat /proc/self/personality; \
        grep -v processes /proc/self/limits | tr -s ' ' | xargs -n 24; echo /proc/self/fd/*; env | grep -v /podium.tmp | sort | xargs -n 6";
    write_script(&workspace, "report", report);
    workspace.write("nested/src/main.c", storms_program(&[]));
    let [odd, plain] = [odd_shell, "exec"].map(|setup| {
        let report = judge_after(&workspace, setup, "report nested")
            .exits(1)
            .json();
        assert_verdict(&report, "nested", "accepted", "");
        assert_verdict(
            &report,
            "report",
            "bad-output",
            "Max stack size 8388608 8388608",
        );
        entry(&report, "report")["output"].clone()
    });
    assert_eq!(odd, plain);
}

#[test]
fn a_failure_under_too_low_a_hard_limit_is_the_judges() {
    let workspace = Workspace::with_tiny_suite("");
    let opens = "for (int i = 0; i < 500; i++) if (dup(0) < 0) return 9";
    let reserves = "if (mmap(0, 64L << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) return 9";
    let writes = "if (ftruncate(creat(\"f\", 0644), 100 << 20)) return 9";
    for (limit, needy) in [
        ("s 4096", using_stack(6, false)),
        ("n 200", storms_program_between(opens, "")),
        ("v 30000000", storms_program_between(reserves, "")),
        ("f 50000", storms_program_between(writes, "")),
    ] {
        workspace.write("needy.c", needy);
        workspace.write("modest.c", storms_program(&[]));
        let report = judge_after(
            &workspace,
            &format!("ulimit -{limit}; exec"),
            "needy.c modest.c",
        )
        .exits(3)
        .json();
        assert_verdict(
            &report,
            "needy.c",
            "judge-error",
            &format!("ulimit -H{}", &limit[..1]),
        );
        assert_verdict(&report, "modest.c", "accepted", "");
    }
}

#[test]
fn a_modules_headers_and_libraries_are_found_through_its_links() {
    let workspace = Workspace::with_tiny_suite("");
    workspace.write("store/1.2/include/site.h", "int site(void);");
    workspace.write("site.c", "int site(void) { return 7; }");
    fs::create_dir_all(workspace.path("store/1.2/lib")).unwrap();
    finish(&mut workspace.program("cc", "-shared -fPIC site.c -o store/1.2/lib/libsite.so"))
        .success();
    symlink("1.2", workspace.path("store/default")).unwrap();
    symlink(workspace.path("store"), workspace.path("apps")).unwrap();
    let settings = workspace.read("judge.toml");
    workspace.write(
        "judge.toml",
        format!("toolchains.c.build = 'cc -ffp-contract=off {{sources}} -o program -lm -lsite'\n{settings}"),
    );
    // The course's own folder stays hidden, although a search path names it.
    let uses = format!(
        "if (site() != 7 || fopen({:?}, \"r\")) return 9",
        workspace.path("judge.toml")
    );
    workspace.write(
        "a.c",
        storms_program_between(&uses, "").replacen("#include", "#include <site.h>\n#include", 1),
    );
    let module = "M=$PWD/apps/default; export CPATH=$M/include:$PWD LIBRARY_PATH=$M/lib LD_LIBRARY_PATH=$M/lib:/gone:; exec";
    judge_after(&workspace, module, "a.c").success();
    judge_after(&workspace, module, "a.c --sandbox partial").success();
    // The build that the module made possible is not taken from the cache.
    assert_verdict(
        &judge_after(&workspace, "exec", "a.c").json(),
        "a.c",
        "compile-error",
        "site.h",
    );
}

#[test]
fn a_readable_folder_keeps_the_name_that_the_course_gave_it() {
    let workspace = Workspace::with_tiny_suite("sandbox.readable = ['apps/current', 'absent']");
    workspace.write("store/v2/table", "");
    symlink("../store/v2", workspace.path("store/current")).unwrap();
    symlink("store", workspace.path("apps")).unwrap();
    let opens = ["apps/current/table", "store/v2/table"]
        .map(|name| format!("if (!fopen({:?}, \"r\")) return 9", workspace.path(name)));
    workspace
        .judge(&[("a.c", storms_program_between(&opens.join(";"), ""))], "")
        .success();
}

#[test]
fn a_version_managers_shim_is_followed_to_the_real_program() {
    let workspace = Workspace::new();
    let root = workspace.path(".pyenv");
    write_script(&workspace, "reference", "echo Result: 7");
    workspace.write("lab/main.py", "");
    workspace.write(".pyenv/versions/3/lib/answer", "Result: 7\n");
    for name in ["python3", "tool"] {
        let real = root.join("versions/3/bin").join(name);
        let interpreter =
            r#"if [ "$1" = -c ]; then echo "$0"; else cat "${0%/*}/../lib/answer"; fi"#;
        write_script(
            &workspace,
            &format!(".pyenv/versions/3/bin/{name}"),
            interpreter,
        );
        write_script(
            &workspace,
            &format!(".pyenv/shims/{name}"),
            &format!("exec {real:?} \"$@\""),
        );
    }
    write_script(&workspace, ".pyenv/shims/lost", "exit 127");
    write_script(
        &workspace,
        ".pyenv/bin/pyenv",
        &format!("echo {root:?}/versions/3/bin/$2"),
    );
    let path = format!(
        "{0}/shims:{0}/bin:{1}",
        root.display(),
        env::var("PATH").unwrap()
    );
    for (name, verdict, said) in [
        ("python3", "accepted", ""),
        ("tool", "accepted", ""),
        ("lost", "skipped", "shim"),
    ] {
        workspace.write(
            "judge.toml",
            format!(
                "toolchains.own = {{ detect.extensions = ['py'], needs = ['{name}'], run = '{name} {{folder}}/main.py' }}\n\
                 [problems.mine]\nreference = 'reference'\ncases.only.args = '1'"
            ),
        );
        let report = finish(
            workspace
                .command("judge mine lab --runs 1 --json")
                .env("PATH", &path),
        )
        .json();
        assert_verdict(&report, "lab", verdict, said);
    }
}

#[test]
fn a_compiler_that_another_calls_is_the_modules_too() {
    if !have_program("make") {
        return;
    }
    let workspace = Workspace::with_tiny_suite("");
    let cc = which::which("cc").unwrap();
    write_script(
        &workspace,
        "module/bin/gcc",
        &format!("PATH=/usr/bin:/bin exec {cc:?} -DFROM_MODULE \"$@\""),
    );
    workspace.write(
        "lab/main.c",
        storms_program(&[]) + "\n#ifndef FROM_MODULE\n#error the system's gcc\n#endif\n",
    );
    workspace.write(
        "lab/Makefile",
        "program:\n\tgcc -ffp-contract=off main.c -o program -lm\n",
    );
    judge_after(&workspace, "PATH=$PWD/module/bin:$PATH exec", "lab").success();
}

#[test]
fn the_choice_of_gpu_reaches_a_program_that_may_use_one() {
    let workspace = Workspace::with_tiny_suite("");
    write_script(&workspace, "report", "echo order $CUDA_DEVICE_ORDER");
    let report = judge_after(&workspace, "CUDA_DEVICE_ORDER=PCI_BUS_ID exec", "report").json();
    assert_verdict(&report, "report", "bad-output", "order PCI_BUS_ID");
}

#[test]
fn programs_run_where_a_terminal_can_be_opened_only_by_name() {
    let workspace = Workspace::with_tiny_suite("");
    workspace.compile("like-gvisor", &repo("tests/programs/no_peer_ioctl.c"), "");
    workspace.write("a.c", storms_program(&[]));
    judge_after(&workspace, "exec ./like-gvisor", "a.c").success();
}
