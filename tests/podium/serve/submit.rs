//! `podium submit`

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use super::course::{ANSWER, Course, Daemon, program};
use crate::common::{entry, finish, have_gpu, have_program, wait_for};

#[test]
fn the_verdict_feedback_and_status_are_those_of_a_local_judge() {
    let course = Course::serving("");
    let token = course.enrol("student");
    course.workspace.write("broken.c", "int main( {");
    course.workspace.write("notes.txt", "no program");
    course.workspace.write(
        "my project/main.c",
        format!("#include \"lib/é; x.h\"\n{}", program("ANSWER")),
    );
    course
        .workspace
        .write("my project/lib/é; x.h", format!("#define ANSWER {ANSWER}"));
    course.workspace.write(
        "overrun.c",
        program(&format!(
            "{ANSWER} ((volatile char *)malloc(argc))[argc] = 1;"
        )),
    );
    fs::rename(
        course.workspace.path("secret"),
        course.workspace.path("kept"),
    )
    .unwrap();
    let programs = [
        ("right.c", "", 0),
        ("wrong.c", "", 1),
        ("broken.c", "", 1),
        ("notes.txt", "", 1),
        ("my project", "", 0),
        ("overrun.c", "--sanitize", 1),
    ];
    let local = programs.map(|(name, flag, code)| {
        course
            .workspace
            .run(&format!("judge echo '{name}' {flag} --json"))
            .exits(code)
            .json()
    });
    fs::rename(
        course.workspace.path("kept"),
        course.workspace.path("secret"),
    )
    .unwrap();

    for ((name, flag, code), local) in programs.into_iter().zip(local) {
        let online = course
            .submit(&token, &format!("ECHO '{name}' {flag} --practice --json"))
            .exits(code)
            .json();
        assert_eq!(online["cases"], local["cases"]);
        for key in ["verdict", "message", "toolchain", "bit_exact"] {
            assert_eq!(
                entry(&online, name)[key],
                entry(&local, name)[key],
                "{name}"
            );
        }
    }
    let text = course.submit(&token, "--follow 2").exits(1).stdout;
    assert!(
        text.contains("wrong.c: wrong-answer: case small") && text.contains("repeat:"),
        "{text}"
    );
}

#[test]
fn a_downloaded_starter_can_be_submitted_and_ranks_with_its_own_toolchain() {
    let course = Course::serving("");
    let [first, second] = ["first", "second"].map(|who| course.enrol(who));
    let starter = course
        .api(&first, "GET /problems/echo/starters/openmp")
        .expect(200)
        .body;
    let mut files = zip::ZipArchive::new(std::io::Cursor::new(&starter)).unwrap();
    let readme = std::io::read_to_string(files.by_name("echo-openmp/README.md").unwrap()).unwrap();
    assert!(
        readme.contains("podium submit echo . --practice"),
        "{readme}"
    );
    course
        .upload(&first, &[], &[("starter.zip", &starter)])
        .expect(201);
    course.submit(&second, "echo right.c").success();
    let kept = course
        .api(&second, "GET /submissions/2/source")
        .expect(200)
        .body;
    let mut kept = zip::ZipArchive::new(std::io::Cursor::new(kept)).unwrap();
    assert_eq!(
        std::io::read_to_string(kept.by_index(0).unwrap()).unwrap(),
        program(ANSWER)
    );

    let fresh = || {
        Some(course.api(&first, "GET /problems/echo/leaderboard").json())
            .filter(|found| found["stale"] == false)
    };
    let standings = wait_for("the leaderboard", fresh);
    let boards = &standings["boards"];
    assert_eq!(
        [&boards[0]["toolchain"], &boards[1]["toolchain"]],
        ["c", "openmp"]
    );
    assert_eq!(
        entry(&boards[1], standings["you"].as_str().unwrap())["rank"],
        1
    );
}

#[test]
fn practice_is_explained_and_timed_against_an_earlier_submission_of_ones_own() {
    let course = Course::serving("");
    let (student, other) = (course.enrol("student"), course.enrol("other"));
    course.submit(&student, "echo right.c --practice").success();
    let json = course
        .submit(&student, "echo right.c --baseline 1 --explain --json")
        .success()
        .json();
    let entry = crate::common::entry(&json, "right.c");
    assert!(
        entry["baseline"]["name"] == "submission 1"
            && entry["baseline"]["comparison"]["pairs"].as_u64() >= Some(3),
        "{entry:#}"
    );
    assert!(
        entry["explanation"]["case"] == "large" && entry["capacity"].is_object(),
        "{entry:#}"
    );

    let refused = course.submit(&other, "echo right.c --baseline 1");
    assert!(
        refused.code != 0 && refused.stderr.contains("you have no submission 1"),
        "{refused:?}"
    );
    let ranked = course
        .submit(&student, "echo right.c --json")
        .success()
        .stdout;
    assert!(!ranked.contains("busy_cores"), "{ranked}");
}

#[test]
fn a_profile_is_taken_on_request() {
    let course = Course::serving(
        "[toolchains.c]\nprofiler = ['sh', '-c', 'echo counted; exec \"$@\"', 'sh']",
    );
    let said = course
        .submit(&course.enrol("student"), "echo right.c --profile")
        .success()
        .stdout;
    assert!(
        said.contains("profile on case large") && said.contains("counted"),
        "{said}"
    );
}

#[test]
fn a_remembered_token_is_private_and_goes_only_to_its_own_server() {
    let course = Course::serving("");
    let token = course.enrol("student");
    let run = |line: &str| {
        let mut command = course
            .workspace
            .command(&format!("submit echo right.c --no-wait {line}"));
        command.env("XDG_CONFIG_HOME", course.workspace.path("config"));
        finish(
            command
                .env_remove("PODIUM_SERVER")
                .env_remove("PODIUM_TOKEN"),
        )
    };
    let file = course.workspace.path("config/podium/account.toml");
    run("").refused("--server");
    run(&format!("--server {} --token wrong --remember", course.url))
        .refused("unknown or has been revoked");
    run(&format!("--server {} --token {token}", course.url)).success();
    assert!(!file.exists());
    run(&format!(
        "--server {}/ --token {token} --remember",
        course.url
    ))
    .success();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0);
    assert_eq!(run("").success().stdout, "3\n");
    run(&format!("--server {}/other", course.url)).refused("give your token");
}

#[test]
fn it_speaks_https_through_a_proxy_and_checks_the_certificate() {
    if !have_program("caddy") {
        return;
    }
    let course = Course::serving("");
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let options = "admin off\nskip_install_trust\nauto_https disable_redirects\ndefault_bind 127.0.0.1\ndefault_sni 127.0.0.1";
    let site = format!(
        "https://{address} {{\ntls internal\nreverse_proxy {}\n}}",
        course.url
    );
    course
        .workspace
        .write("Caddyfile", format!("{{\n{options}\n}}\n{site}\n"));
    let mut caddy = course.workspace.program("caddy", "run");
    let home = course.workspace.path("");
    caddy
        .envs([("XDG_DATA_HOME", &home), ("XDG_CONFIG_HOME", &home)])
        .stderr(Stdio::null());
    let _proxy = Daemon(caddy.spawn().unwrap());
    wait_for("a certificate", || {
        home.join("caddy/certificates/local/127.0.0.1/127.0.0.1.crt")
            .exists()
            .then_some(())
    });

    let line = format!(
        "submit echo right.c --server https://{address} --token {}",
        course.enrol("student")
    );
    let mut client = course.workspace.command(&line);
    finish(client.env(
        "SSL_CERT_FILE",
        home.join("caddy/pki/authorities/local/root.crt"),
    ))
    .success();
    let distrusted = course.workspace.run(&line).exits(3).stderr;
    assert!(distrusted.contains("certificate"), "{distrusted}");
}

#[test]
fn a_cuda_program_is_judged_on_the_gpu() {
    if !have_gpu() || !have_program("nvcc") {
        return;
    }
    let course = Course::serving("");
    let kernel = "__global__ void flip(char *word) { word[threadIdx.x] ^= 1; }\n";
    let body = format!(
        "char *on_gpu; cudaMalloc(&on_gpu, 99); for (char &letter : word) letter ^= 1;
         cudaMemcpy(on_gpu, word, 99, cudaMemcpyHostToDevice); flip<<<1, 99>>>(on_gpu);
         cudaMemcpy(word, on_gpu, 99, cudaMemcpyDeviceToHost); {ANSWER}"
    );
    course
        .workspace
        .write("gpu.cu", kernel.to_owned() + &program(&body));
    let report = course
        .submit(&course.enrol("student"), "echo gpu.cu --json")
        .success()
        .json();
    assert_eq!(entry(&report, "gpu.cu")["toolchain"], "cuda");
}
