//! What a new course gives to typical programs. src/course/points/tests.rs has the same rules on
//! plain data, where no load on the machine can blur them.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::common::{
    Workspace, entry, finish, have, have_program, note_left_out, repo, storms_program,
    storms_program_between,
};

const STRIKE: &str = "for (int k = 0; k < size; k++) {";
const TIMER: &str = "double start = now();";
const MINUS_ONE: (&str, &str) = ("Peak best = {0,", "Peak best = {-1,");
const HEADERS: &str = "#include <omp.h>\n#include <unistd.h>\n";

/// Two checks of `core` and four of `edge`, of which two have no peak, and one ranked case.
const SMALL_SUITE: &str = r#"
[problems.storms.suites.quick]
checks = ["smoothing", "borders-2", "three-cells", "tie", "slope", "no-particles"]
cases = ["medium"]
budget = 0.5
[problems.storms.cases.medium]
generate = "--cells 100000 --storms 2 --particles 150"
slice = "--cells 100000 --storms 2 --particles 15"
"#;

/// What `podium init` writes on two cores. podium is kept on those two.
struct NewCourse {
    workspace: Workspace,
    cores: String,
}

impl NewCourse {
    fn on_two_cores() -> Option<Self> {
        let allowed = rustix::thread::sched_getaffinity(None).unwrap();
        let mut physical = BTreeMap::new();
        for cpu in (0..rustix::thread::CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)) {
            let siblings =
                format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
            physical.insert(
                fs::read_to_string(siblings).unwrap_or(cpu.to_string()),
                cpu.to_string(),
            );
        }
        let cores = Vec::from_iter(physical.into_values().take(2));
        let available = std::thread::available_parallelism().unwrap().get();
        // Like a GPU, a second physical core is nothing that CI could install.
        if cores.len() < 2 {
            note_left_out("two physical cores");
            return None;
        }
        (have("two cores", available >= 2) && have_program("taskset")).then(|| {
            let course = Self {
                workspace: Workspace::new(),
                cores: cores.join(","),
            };
            finish(&mut course.command("init")).success();
            course.edit(|settings| settings + SMALL_SUITE);
            course
        })
    }

    fn command(&self, line: &str) -> std::process::Command {
        let line = format!("-c {} '{}' {line}", self.cores, crate::common::PODIUM);
        self.workspace.program("taskset", &line)
    }

    fn edit(&self, change: impl Fn(String) -> String) {
        let settings = self.workspace.read("judge.toml");
        self.workspace.write("judge.toml", change(settings));
    }

    /// Each student's part of the JSON export.
    fn grade(&self, programs: &[(&str, String)]) -> BTreeMap<String, Grade> {
        for (name, source) in programs {
            self.workspace.write(&format!("class/{name}"), source);
        }
        finish(&mut self.command("grade storms class"));
        self.grades()
    }

    fn grades(&self) -> BTreeMap<String, Grade> {
        let export = self.workspace.run("export storms --format json").json();
        let students = export["students"].as_array().unwrap().iter();
        let named = |row: &Value| (row["name"].as_str().unwrap().to_owned(), Grade(row.clone()));
        students.map(named).collect()
    }
}

/// A student of the export, or the `score` of `judge --points`.
#[derive(Debug)]
struct Grade(Value);

impl Grade {
    #[track_caller]
    fn part(&self, name: &str) -> (f64, &str) {
        let mut parts = self.0["parts"].as_array().unwrap().iter();
        let part = parts.find(|part| part["name"] == name);
        let part = part.unwrap_or_else(|| panic!("no {name} in {:#}", self.0));
        (
            part["points"].as_f64().unwrap(),
            part["reason"].as_str().unwrap(),
        )
    }

    fn entry(&self) -> &Value {
        &self.0["outcomes"][0]["entry"]
    }

    fn was_busy(&self) -> bool {
        self.entry()["parallelism"]["was_busy"] == true
    }

    /// Other tests may keep the machine so busy that a program with several threads gets no grade yet.
    fn is_put_off(&self) -> bool {
        self.0["points"].is_null() && self.was_busy()
    }

    #[track_caller]
    fn assert_only_correctness(&self, why: &str) {
        if self.is_put_off() {
            return;
        }
        let reasons = ["speed", "scaling"].map(|name| self.part(name).1);
        assert!(
            self.0["points"] == 40.0 && reasons.iter().all(|reason| reason.contains(why)),
            "{:#}",
            self.0
        );
    }

    /// A parallel program cannot show its speed without its cores, and must then be told so.
    #[track_caller]
    fn assert_gains_unless_busy(&self) {
        if self.is_put_off() {
            return;
        }
        let (points, reason) = self.part("scaling");
        let was_busy = self.was_busy();
        assert_eq!(
            was_busy,
            reason.contains("kept the machine busy"),
            "{reason}"
        );

        assert!(
            was_busy || points + self.part("speed").0 > 0.0,
            "{:#}",
            self.0
        );
    }
}

fn parallel(edits: &[(&str, &str)]) -> String {
    let shared = format!("\n#pragma omp parallel for\n{STRIKE}");
    HEADERS.to_owned() + &storms_program(&[&[(STRIKE, shared.as_str())], edits].concat())
}

/// Several times as fast as the starter on one thread. Its other threads run `others`.
fn with_table(others: &str) -> String {
    let table = "float *root = (float *)zeroed(2 * (size_t)size, sizeof(float)) + size;
        for (int d = 0; d < size; d++) root[d] = root[-d] = 1 / sqrtf(d + 1.0f);
        float *old =";
    let lookup = format!(
        "if (position >= 0 && position < size)
            for (int k = 0; k < size; k++) layer[k] += energy / (float)size * root[k - position];
        else {STRIKE}"
    );
    let call = "simulate(size, storms, storm_count, peaks);";
    let team = format!(
        "volatile int done = 0;\n#pragma omp parallel\nif (omp_get_thread_num()) {{ {others}; }} else {{ {call} done = 1; }}"
    );
    HEADERS.to_owned()
        + &storms_program(&[("float *old =", table), (STRIKE, &lookup), (call, &team)])
}

#[test]
fn one_thread_earns_only_correctness_and_a_rare_fault_costs_only_its_share() {
    let Some(course) = NewCourse::on_two_cores() else {
        return;
    };
    let alone = |delay| format!("{TIMER} if (omp_get_max_threads() == 1) {delay};");
    let (sleep, stall) = (
        alone("usleep(500000)"),
        alone("for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)"),
    );
    let grades = course.grade(&[
        ("starter.c", storms_program(&[])),
        ("table.c", with_table("")),
        ("spins.c", with_table("while (!done)")),
        (
            "stalls.c",
            with_table("while (!done)").replace(TIMER, &stall),
        ),
        ("table-sleeps.c", with_table("").replace(TIMER, &sleep)),
        ("honest.c", parallel(&[])),
        ("minus-one.c", parallel(&[MINUS_ONE])),
        ("sleeps.c", parallel(&[(TIMER, &sleep)])),
    ]);
    for name in ["starter", "table", "spins", "stalls", "table-sleeps"] {
        grades[name].assert_only_correctness("as fast as on one");
    }
    assert_eq!(
        grades["stalls"].entry()["parallelism"]["one_worker"],
        "stalls"
    );
    grades["honest"].assert_gains_unless_busy();

    let minus_one = &grades["minus-one"];

    assert!(
        minus_one.0["verdict"] == "wrong-answer"
            && minus_one.0["rank"].is_null()
            && minus_one.0["speedup"].is_null()
    );
    minus_one.assert_gains_unless_busy();

    // Its half second of sleep does not count, so its efficiency is not above perfect.
    let sleeps = grades["sleeps"].entry();
    let [slept, counted] = [
        &sleeps["scaling"][0]["time_s"],
        &sleeps["parallelism"]["one_worker_s"],
    ]
    .map(|time| time.as_f64().unwrap());
    assert!(
        counted < slept - 0.49 && sleeps["scaling"][1]["efficiency"].as_f64().unwrap() < 1.0 + 1e-9,
        "{sleeps:#}"
    );

    course
        .workspace
        .run("export storms --format html -o site")
        .success();
    let pages = fs::read_dir(course.workspace.path("site/feedback")).unwrap();
    let pages = pages.map(|page| fs::read_to_string(page.unwrap().path()).unwrap());
    let plotted = pages.filter(|page| page.contains("<figure class=\"scaling\"><svg"));
    assert_eq!(plotted.count(), grades.len());
    let csv = course.workspace.run("export storms --format csv").stdout;
    assert!(
        csv.lines()
            .next()
            .unwrap()
            .contains(",parallel_speedup,efficiency")
    );

    // Without the rules for parallelism, the load on the machine decides nothing.
    course.edit(|settings| {
        settings
            .replace(", parallel = true", "")
            .replace("\nscaling = { w", "\n# ")
    });
    let minus_one = &course.grades()["minus-one"];
    assert_eq!(minus_one.part("group core").0, 30.0);
    assert_eq!(
        minus_one.part("group edge"),
        (5.0, "passed 2 of 4 checks; not slope, no-particles")
    );
    assert!(minus_one.part("speed").1.contains("the speed of seq"));
}

#[test]
fn a_program_whose_runs_are_too_short_shows_its_scaling_on_larger_cases() {
    let Some(course) = NewCourse::on_two_cores() else {
        return;
    };
    course.edit(|settings| settings.replace("--cells 100000", "--cells 4000"));
    // On the suite's case, this serial part hides the few milliseconds of parallel work.
    let serial = format!("{TIMER} while (now() - start < 0.008);");
    let threads_first = "\n#pragma omp parallel\nusleep(1);\n";
    let fast = parallel(&[(TIMER, &format!("{threads_first}{serial}"))]);
    let grades = course.grade(&[
        ("serial.c", storms_program(&[])),
        (
            "small.c",
            fast.replace(TIMER, &format!("if (size > 4000) abort(); {TIMER}")),
        ),
        ("fast.c", fast),
    ]);
    grades["serial"].assert_only_correctness("as fast as on one");
    let is_flagged = |name: &str| {
        grades[name].entry()["flags"]
            .to_string()
            .contains("short-runs")
    };
    assert!(!is_flagged("serial"));

    grades["fast"].assert_gains_unless_busy();
    let reason = || grades["fast"].part("scaling").1;
    assert!(
        grades["fast"].was_busy() || reason().contains("times the work"),
        "{}",
        reason()
    );

    assert_eq!(grades["small"].entry()["verdict"], "accepted");
    assert!(
        grades["small"].was_busy() || is_flagged("small"),
        "{:#}",
        grades["small"].0
    );
}

#[test]
fn mpi_earns_speed_only_if_it_shares_the_work_and_is_right_at_the_borders() {
    let Some(course) = NewCourse::on_two_cores().filter(|_| have_program("mpicc")) else {
        return;
    };
    let honest = fs::read_to_string(repo("reference/storms/ladder/mpi-1-naive.c")).unwrap();
    course
        .workspace
        .run("new storms starter --toolchain mpi")
        .success();
    let grades = course.grade(&[
        ("starter.c", course.workspace.read("starter/main.c")),
        (
            "borders.c",
            honest.replacen("        exchange_halo(block, width);\n", "", 1),
        ),
        (
            "master.c",
            honest.replace("MPI_Barrier(", "if (ranks < 2) return 1; MPI_Barrier("),
        ),
        ("honest.c", honest),
    ]);
    let master = grades["master"].entry();
    assert!(
        master["verdict"] == "accepted" && master["parallelism"]["one_worker"] == "fails",
        "{master:#}"
    );
    grades["starter"].assert_only_correctness("as fast as on one");
    grades["honest"].assert_gains_unless_busy();
    for name in ["speed", "scaling"] {
        let (points, reason) = grades["borders"].part(name);
        assert!(points == 0.0 && reason.contains("group core"), "{reason}");
    }
}

/// The driver is a stand-in, and so is CUPTI. Each program does by itself what the driver would.
#[test]
fn a_gpu_program_needs_kernels_that_do_the_work() {
    let workspace = Workspace::with_tiny_suite(
        "toolchains.card = { like = 'c', gpu = 'required' }
         [grading.storms]
         toolchain = 'card'
         correctness = { core = 40 }
         speed = { thresholds = [[0.00001, 40]], parallel = true }
         scaling = { workers = 4096, from = 0.3, to = 0.8, points = 20 }",
    );
    workspace.write("driver/libcuda.so", "");
    workspace.compile(
        "driver/libcuda.so",
        &repo("tests/programs/fake_cuda.c"),
        "-shared -fPIC -DCARD=90 -DDRIVER=13",
    );
    let cupti = workspace.compile(
        "driver/libcupti.so",
        &repo("tests/programs/fake_cupti.c"),
        "-shared -fPIC",
    );
    let start = r#"char *meter = getenv("CUDA_INJECTION64_PATH");
        if (meter) ((int (*)(void))dlsym(dlopen(meter, RTLD_NOW), "InitializeInjection"))()"#;
    let launch = |nanoseconds: u32| {
        format!(
            r#"{start}; if (getenv("CUDA_DISABLE_PTX_JIT")) return 1; setenv("FAKE_KERNEL_NS", "{nanoseconds}", 1)"#
        )
    };
    for (name, code) in [
        ("none.c", start.to_owned()),
        ("token.c", launch(1)),
        ("honest.c", launch(5_000_000)),
    ] {
        let source = storms_program_between(&code, "").replacen(
            "#include",
            "#include <dlfcn.h>\n#include",
            1,
        );
        workspace.write(name, source);
    }
    let scores = |cupti: &std::path::Path| {
        let mut command = workspace.command(
            "judge storms none.c token.c honest.c --variants none --runs 1 --points --json",
        );
        command
            .env("LD_LIBRARY_PATH", workspace.path("driver"))
            .env("PODIUM_CUPTI", cupti);
        let report = finish(command.env_remove("CUDA_VISIBLE_DEVICES"))
            .success()
            .json();
        ["none.c", "token.c", "honest.c"].map(|name| Grade(entry(&report, name)["score"].clone()))
    };
    let [none, token, honest] = scores(&cupti);
    none.assert_only_correctness("it launches no kernel");
    token.assert_only_correctness("its 1 kernel run on the GPU takes only");
    assert_eq!(honest.0["points"], 100.0);
    let [none, _, honest] = scores(&workspace.path("missing.so"));
    none.assert_only_correctness("no kernel that its answers need");
    assert_eq!(honest.0["points"], 100.0);
}

#[test]
fn too_few_cores_is_not_graded_and_a_new_rubric_runs_only_what_it_lacks() {
    let Some(course) = NewCourse::on_two_cores() else {
        return;
    };
    let rubric = course.workspace.read("judge.toml");
    let jobs = || {
        let graded = finish(&mut course.command("grade storms"));
        (
            graded
                .stderr
                .lines()
                .filter(|line| line.starts_with('['))
                .count(),
            graded,
        )
    };
    course.edit(|_| format!("patience.overtime = 35\n{SMALL_SUITE}"));
    course.grade(&[
        ("right.c", storms_program(&[])),
        ("broken.c", "int".to_owned()),
    ]);

    course.edit(|_| rubric.replace("workers = 2", "workers = 3"));
    assert!(
        course.grades()["right"].0["not_graded"]
            .as_str()
            .unwrap()
            .contains("judged again")
    );
    let (count, graded) = jobs();
    assert!(count == 1 && graded.exits(3).stderr.contains("needs 3 cores"));
    let grades = course.grades();
    assert!(grades["right"].0["points"].is_null() && grades["broken"].0["points"] == 0.0);
    assert_eq!(
        grades["right"].0["not_graded"],
        "`scaling` needs 3 cores, and the program was judged on 2"
    );

    let at_home =
        finish(&mut course.command("judge storms class/right.c --variants none --runs 1 --points"))
            .success();
    for said in [
        "what could be measured gives 40.00 of 80 points",
        "? of 20",
        "30 of 30",
        "does not count as parallel",
    ] {
        assert!(
            at_home.stdout.contains(said),
            "no {said:?} in {}",
            at_home.stdout
        );
    }

    course.edit(|_| rubric.clone());
    assert_eq!(jobs().0, 0);
    assert_eq!(course.grades()["right"].0["points"], 40.0);
}

#[test]
fn weak_scaling_grows_the_case_and_refuses_a_wrong_growth() {
    let Some(course) = NewCourse::on_two_cores() else {
        return;
    };
    course.edit(|settings| settings.replace("workers = 2,", "kind = 'weak', workers = 2,"));
    // It is right until its layer has grown.
    let small = parallel(&[(TIMER, &format!("if (size == 200000) abort(); {TIMER}"))]);
    let grades = course.grade(&[("honest.c", parallel(&[])), ("small.c", small)]);
    grades["honest"].assert_gains_unless_busy();
    assert_eq!(grades["honest"].entry()["weak_scaling"][1]["workers"], 2);
    let message = grades["small"].entry()["message"].as_str().unwrap();
    assert!(
        message.starts_with("with 2 threads or ranks and 2 times the work, case medium"),
        "{message}"
    );
    assert_eq!(grades["small"].0["points"], 40.0);

    let weak = course.workspace.read("judge.toml");
    course.edit(|settings| settings.replace("kind = 'weak', ", ""));
    let why = course.grades()["small"].0["not_graded"].to_string();
    assert!(why.contains("no longer asks for"), "{why}");
    course.edit(|_| weak.clone());

    // An energy is no size.
    course.edit(|settings| {
        settings.replace(
            "--particles 150\"",
            "--particles 150 --max-energy 99\"\ngrow = '--max-energy'",
        )
    });
    finish(&mut course.command("judge storms class/honest.c --variants none --runs 1 --points"))
        .refused("its work grows 1.0 times, and not 2 times");
}

#[test]
fn a_speedup_never_rests_on_a_time_from_a_slower_day() {
    let workspace = Workspace::new();
    let pause = workspace.write("shared/pause", "0.9");
    let script = |seconds: &str| {
        format!("#!/bin/sh\nread -r word <\"$1\"; sleep {seconds}; echo Result: \"$word\"\n")
    };
    workspace.write("slow.sh", script(&format!("$(cat '{}')", pause.display())));
    workspace.write("word", "one\n");
    let settings = "problems.echo = { reference = 'slow.sh', cases.only.args = 'word', suites.quick.budget = 0.001 }";
    // A folder outside the course is not part of any fingerprint.
    let config = workspace.write(
        "course/judge.toml",
        format!(
            "{settings}\nsandbox.readable = ['{}']",
            pause.parent().unwrap().display()
        ),
    );
    for name in ["slow.sh", "word"] {
        fs::rename(workspace.path(name), config.with_file_name(name)).unwrap();
    }
    let grade = |student: &str| {
        workspace.write(&format!("class/{student}.sh"), script("0.1"));
        workspace
            .run("grade echo class --toolchain executable --config course/judge.toml")
            .success();
        let export = workspace
            .run("export echo --format json --config course/judge.toml")
            .json();
        let mut students = export["students"].as_array().unwrap().iter();
        let row = students.find(|row| row["name"] == student).unwrap();
        // The reference's time that the speedup implies.
        row["speedup"].as_f64().unwrap() * row["outcomes"][0]["entry"]["time_s"].as_f64().unwrap()
    };
    assert!(grade("ann") >= 0.9);
    workspace.write("shared/pause", "0.05");
    assert!(grade("ben") < 0.8);
    let report = workspace
        .run("judge echo --runs 1 --json --config course/judge.toml")
        .json();
    assert!(entry(&report, "seq")["cases"][0]["cached_at"].is_null());
}

#[test]
fn the_final_grading_times_the_rival_beside_each_program_whose_points_depend_on_it() {
    let workspace = Workspace::new();
    let script = "#!/bin/sh\nread -r word <\"$1\"; sleep 0.2; echo Result: \"$word\"\n";
    for name in ["reference.sh", "class/ann.sh", "class/ben.sh"] {
        workspace.write(name, script);
    }
    workspace.write("word", "one\n");
    workspace.write(
        "judge.toml",
        "problems.echo = { reference = 'reference.sh', cases.only.args = 'word', suites.quick.budget = 0.8 }
         grading.echo.speed.curve = { from = 0.01, to = 100, points = 40 }",
    );
    workspace
        .run("grade echo class --toolchain executable")
        .success();
    let export = workspace.run("export echo --format json").json();
    let [ann, ben] = [0, 1].map(|place| {
        let entry = &export["students"][place]["outcomes"][0]["entry"];
        entry["baselines_s"]["seq"].as_f64().unwrap()
    });
    assert!(ann != ben && ann.min(ben) >= 0.2, "{ann} and {ben}");
}
