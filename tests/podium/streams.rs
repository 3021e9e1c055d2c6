//! Output files that turn out to be podium's own standard output or error.

use crate::common::{Finished, PODIUM, Workspace, finish};

fn shell(workspace: &Workspace, line: &str) -> Finished {
    finish(&mut workspace.program("sh", &format!("-c '\"$0\" {line}' '{PODIUM}'")))
}

#[test]
fn neither_a_file_nor_a_message_overwrites_the_other() {
    let workspace = Workspace::new();
    workspace.write("a.aut", "des (0, 1, 2)\n(0, a, 1)\n");
    let (bisim, mine) = ("solve bisim a.aut", "mine 9 --start 0");
    for (command, flag, parts) in [
        (bisim, "--out", ["a.aut,", "Time: ", "Result: 2 "]),
        (
            bisim,
            "--quotient",
            ["des (0, 1, 2)", "Time: ", "Result: 2 "],
        ),
        (
            mine,
            "--stats",
            ["kernel_id,", "Mining with", "Attempts: 9"],
        ),
    ] {
        for (target, kept) in [
            ("/dev/stdout >log", ""),
            ("log >log", ""),
            ("/dev/stdout >>log", "earlier\n"),
            ("/dev/stderr >log 2>&1", ""),
            ("/dev/stdout | cat >log", ""),
        ] {
            workspace.write("log", "earlier\n");
            shell(&workspace, &format!("{command} {flag} {target}")).success();
            let log = workspace.read("log");
            let has_line = |start: &&str| log.lines().any(|line| line.starts_with(start));
            assert!(
                log.starts_with(kept) && parts.iter().all(has_line),
                "{flag} {target}:\n{log}"
            );
        }
    }
    workspace.write("log", "earlier\n");
    shell(
        &workspace,
        &format!("{bisim} --partition /dev/stderr 2>>log"),
    )
    .success();
    assert_eq!(workspace.read("log"), "earlier\n0 0\n1 1\n");
}

#[test]
fn a_vault_is_never_shared_with_messages() {
    let workspace = Workspace::new();
    for target in ["/dev/stdout >vault", "vault >>vault"] {
        shell(&workspace, &format!("mine 9 --vault {target}")).refused("would overwrite coins");
    }
}
