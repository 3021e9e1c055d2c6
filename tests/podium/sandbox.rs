//! What a program cannot do. Every hog here is bounded, so it is harmless without a sandbox, and
//! every target is a file or listener that the test itself made.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use crate::common::{
    PODIUM, Workspace, assert_verdict, finish, have, have_program, is_running,
    storms_program_between,
};

const SMALL_LIMITS: &str =
    "limits = { memory_mb = 64, output_mb = 1, disk_mb = 8, processes = 20 }";

fn have_full_sandbox() -> bool {
    have(
        "user namespaces",
        Workspace::new()
            .run("doctor")
            .stdout
            .contains("full: private"),
    )
}

fn levels() -> Vec<&'static str> {
    Vec::from_iter(
        ["partial"]
            .into_iter()
            .chain(have_full_sandbox().then_some("full")),
    )
}

/// A right program that exits with 99 if `forbidden`, a C expression, comes out true.
fn trying(forbidden: &str) -> String {
    storms_program_between(&format!("if ({forbidden}) return 99"), "")
}

#[test]
fn each_limit_gives_its_verdict() {
    let touch = |mebibytes: u32| {
        format!(
            "volatile char *heap = malloc({mebibytes} << 20); for (long i = 0; i < {mebibytes} << 20; i += 4096) heap[i] = 1"
        )
    };
    let write = |files: u32, mebibytes: u32| {
        format!(
            "static char block[1 << 20]; for (int f = 0; f < {files}; f++) {{ char name[] = {{'A' + f, 0}}; int file = creat(name, 0644); for (int i = 0; i < {mebibytes}; i++) write(file, block, sizeof block); }}"
        )
    };
    let cases = [
        ("output.c", "for (int i = 0; i < 9000000; i++) puts(\"again\")".to_owned(), "output-limit", "more than 1 MiB"),
        ("short-lines.c", "for (int i = 0; i < 70000; i++) puts(\"\")".to_owned(), "output-limit", "65536 lines"),
        ("errors.c", "for (int i = 0; i < 90000; i++) fprintf(stderr, \"%200d\", i)".to_owned(), "output-limit", "more than 1 MiB"),
        ("memory.c", touch(200) + "; sleep(20)", "memory-limit", "more than 64 MiB"),
        ("memory-shared-out.c", format!("fork(); fork(); {}; sleep(20)", touch(30)), "memory-limit", "more than 64 MiB"),
        ("one-file.c", write(1, 40), "output-limit", "8 MiB of disk"),
        ("many-files.c", write(20, 2), "output-limit", "8 MiB of disk"),
        ("children.c", "for (int i = 0; i < 60; i++) if (!fork()) { sleep(20); _exit(0); }".to_owned(), "runtime-error", "more than 20 processes"),
        (
            "reserve.c",
            "memset(mmap(0, 64L << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0), 1, 10 << 20); usleep(100000)".to_owned(),
            "accepted",
            "",
        ),
        ("forks-share.c", touch(30) + "; for (int i = 0; i < 5; i++) if (!fork()) { sleep(20); _exit(0); } usleep(300000)", "accepted", ""),
    ];
    let programs = cases
        .clone()
        .map(|(name, before, ..)| (name, storms_program_between(&before, "")));
    for level in levels() {
        let workspace = Workspace::with_tiny_suite(SMALL_LIMITS);
        let report = workspace
            .judge(&programs, &format!("--sandbox {level}"))
            .exits(1)
            .json();
        for (name, _, verdict, said) in &cases {
            assert_verdict(&report, name, verdict, said);
        }
        let endless = [
            (
                "loop.c",
                storms_program_between(
                    "signal(SIGTERM, SIG_IGN); for (double end = now() + 20; now() < end;)",
                    "",
                ),
            ),
            ("lingers.c", storms_program_between("", "sleep(20)")),
        ];
        let report = workspace
            .judge(&endless, &format!("--sandbox {level} --time-limit 0.3"))
            .exits(1)
            .json();
        endless.iter().for_each(|(name, _)| {
            assert_verdict(&report, name, "time-limit", "did not finish in 0.3 s")
        });
    }
}

#[test]
fn a_detached_child_neither_delays_nor_survives_a_run() {
    let marker = format!("40.{}", std::process::id());
    let detach = format!(
        "if (!fork()) {{ setsid(); if (!fork()) execlp(\"sleep\", \"sleep\", \"{marker}\", NULL); _exit(0); }} usleep(100000)"
    );
    for level in levels() {
        // Waiting for the child would run into the limit of 10 s.
        Workspace::with_tiny_suite("")
            .judge(
                &[("a.c", storms_program_between(&detach, ""))],
                &format!("--sandbox {level}"),
            )
            .success();
        assert!(!is_running(&marker));
    }
}

#[test]
fn a_program_reaches_nothing_of_the_users() {
    let workspace = Workspace::with_tiny_suite("");
    let planted = workspace.write("planted.h", "int planted;");
    let (listener, socket) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        workspace.path("socket"),
    );
    let _local = UnixListener::bind(&socket).unwrap();
    let port = listener.local_addr().unwrap().port();
    let connect = |family: &str, address: String| {
        format!(
            "connect(socket({family}, SOCK_STREAM, 0), (void *)&{address}, sizeof {address}) == 0"
        )
    };
    let attempts = [
        ("reads.c", trying(&format!("fopen({planted:?}, \"r\")"))),
        ("writes.c", trying(&format!("fopen({planted:?}, \"a\")"))),
        (
            "creates.c",
            trying(&format!("fopen({:?}, \"w\")", workspace.path("created"))),
        ),
        (
            "lists-cache.c",
            trying(&format!(
                "open({:?}, O_RDONLY) >= 0",
                workspace.cache().join("answers")
            )),
        ),
        (
            "reads-rival.c",
            trying(&format!("fopen({:?}, \"r\")", workspace.path("reads.c"))),
        ),
        (
            "changes-input.c",
            // It puts the mode back, because podium rejects nobody once an input has changed.
            trying(
                "(chmod(argv[2], 0644), open(argv[2], O_WRONLY) >= 0) & (chmod(argv[2], 0444), 1)",
            ),
        ),
        (
            "runs-podium.c",
            trying(&format!("system(\"{PODIUM} --version\") == 0")),
        ),
        (
            "connects.c",
            trying(&connect(
                "AF_INET",
                format!(
                    "(struct sockaddr_in){{AF_INET, htons({port}), {{htonl(INADDR_LOOPBACK)}}}}"
                ),
            )),
        ),
        (
            "connects-locally.c",
            trying(&connect(
                "AF_UNIX",
                format!("(struct {{ short family; char path[108]; }}){{AF_UNIX, {socket:?}}}"),
            )),
        ),
        (
            "includes.c",
            format!("#include {planted:?}\n{}", trying("planted == 0")),
        ),
    ];
    // Without a sandbox each attempt works, which shows that it is a real one.
    let report = workspace.judge(&attempts, "--sandbox off").exits(1).json();
    attempts
        .iter()
        .for_each(|(name, _)| assert_verdict(&report, name, "runtime-error", "status 99"));

    for level in levels() {
        let finished = workspace.judge(&attempts, &format!("--sandbox {level}"));
        if !have("Landlock", !finished.stderr.contains("no Landlock")) {
            continue;
        }
        assert_eq!(
            finished.stderr.contains("the full sandbox is not in use"),
            level == "partial"
        );
        for (name, _) in &attempts {
            let (verdict, said) = if *name == "includes.c" {
                ("compile-error", "planted.h")
            } else {
                ("accepted", "")
            };
            assert_verdict(&finished.json(), name, verdict, said);
        }
    }
}

#[test]
fn the_full_sandbox_hides_the_judge_and_keeps_nothing_between_runs() {
    if !have_full_sandbox() {
        return;
    }
    let workspace = Workspace::with_tiny_suite("");
    let planted = workspace.write("planted", "");
    let mode = || planted.metadata().unwrap().permissions().mode();
    let before = mode();
    let saves = |path: &str| format!("open(\"{path}\", O_CREAT | O_EXCL | O_WRONLY, 0600) < 0");
    let attempts = [
        (
            "saves.c",
            trying(
                &[
                    "saved",
                    "../saved",
                    "/tmp/podium-test-saved",
                    "/dev/shm/podium-test-saved",
                ]
                .map(saves)
                .join(" || "),
            ),
        ),
        (
            "environment.c",
            trying(
                "getenv(\"PODIUM_SECRET\") || getenv(\"PODIUM_CACHE_DIR\") || getenv(\"PLANTED\")",
            ),
        ),
        (
            "launcher.c",
            trying(
                "open(\"/proc/1/exe\", O_RDONLY) >= 0 || open(\"/proc/1/environ\", O_RDONLY) >= 0",
            ),
        ),
        (
            "signals.c",
            trying(&format!("kill({}, 0) == 0", std::process::id())),
        ),
        (
            "modes.c",
            trying(&format!(
                "chmod({planted:?}, 0777) == 0 || chmod(argv[2], 0777) == 0"
            )),
        ),
        (
            "system.c",
            trying(
                "access(\"/etc\", W_OK) == 0 || access(\"/usr/bin\", W_OK) == 0 || getuid() == 0",
            ),
        ),
        ("gpu.c", trying("access(\"/dev/nvidiactl\", F_OK) == 0")),
    ];
    attempts
        .iter()
        .for_each(|(name, source)| drop(workspace.write(name, source)));
    let mut command = workspace.command(&format!(
        "judge storms {} --variants none --runs 2",
        attempts.map(|(name, _)| name).join(" ")
    ));
    finish(command.env("PODIUM_SECRET", "secret").env("PLANTED", "1")).success();
    assert_eq!(mode(), before);
}

#[test]
fn a_program_cannot_keep_an_answer_on_its_own_file() {
    let marks = "setxattr(argv[0], \"user.answer\", \"1\", 1, 0) == 0 \
        || ({ struct stat now; chmod(argv[0], 0711); utimensat(AT_FDCWD, argv[0], (struct timespec[2]){{7}, {7}}, 0); \
              stat(argv[0], &now); now.st_mtime == 7 || (now.st_mode & 0777) == 0711; })";
    let program = [(
        "a.c",
        "#include <sys/xattr.h>\n".to_owned() + &trying(marks),
    )];
    Workspace::with_tiny_suite("")
        .judge(&program, "--sandbox off")
        .exits(1);
    for level in levels() {
        Workspace::with_tiny_suite("")
            .judge(&program, &format!("--sandbox {level}"))
            .success();
    }
}

#[test]
fn mpi_works_in_the_partial_sandbox_too() {
    if have_program("mpirun") {
        let workspace = Workspace::with_tiny_suite("");
        workspace
            .run("new storms --toolchain mpi project")
            .success();
        workspace.judge(&[], "project --sandbox partial").success();
    }
}

#[test]
fn without_namespaces_ones_own_code_runs_and_other_peoples_waits_for_consent() {
    if !have_full_sandbox() || !have_program("unshare") {
        return;
    }
    let workspace = Workspace::with_tiny_suite("");
    workspace.write("a.c", trying("0"));
    // This limit belongs to the namespace that `unshare` makes, not to the machine.
    let judge = |flags: &str| {
        let script = format!(
            "echo 0 >/proc/sys/user/max_user_namespaces; exec \"$0\" judge storms a.c --runs 1 --variants none {flags}"
        );
        finish(&mut workspace.program(
            "unshare",
            &format!("--map-root-user sh -c '{script}' '{PODIUM}'"),
        ))
    };
    assert!(
        judge("")
            .success()
            .stderr
            .contains("this machine does not allow it")
    );
    workspace.write("secret", "hush");
    let refusal = judge("").exits(3).stderr;
    assert!(
        refusal.contains("pass --sandbox partial") && refusal.contains("change your files' modes"),
        "{refusal}"
    );
    judge("--sandbox partial").success();
}
