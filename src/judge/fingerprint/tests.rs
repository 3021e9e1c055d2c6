use std::fs;

use tempfile::TempDir;

use super::*;

/// `COURSE` stands for the course's folder.
const SETTINGS: &str = r#"
clock = "judged"
limits = { time_limit = 60, memory_mb = 512, output_mb = 1, disk_mb = 64, processes = 32 }
build_limits = { time_limit = 90, memory_mb = 1024, output_mb = 2, disk_mb = 128, processes = 64 }
patience = { times_reference = 10, at_least = 5 }
sandbox.readable = ["lib"]

[toolchains.own]
about = "Our C"
sources = ["c"]
needs = ["cc"]
build = "cc -O2 {sources} -o program"
run = "{program} {args}"
env = { MODE = "fast" }

[problems.mine]
about = "Add up"
reference = "reference"
variants = { fast = "fast.c" }
generator = "python3 make.py"
validator = "check --strict"
public_data = ["table.bin"]
cases.listed = { args = "7 input.txt table.bin", kind = "check", runs = 2 }
cases.made = { generate = "--size 9", seed = 1, slice = "--size 3", work = 9, slice_work = 3 }
cases.spare = { args = "1" }
suites.quick = { cases = ["made"], budget = 1 }
"#;

const FILES: [(&str, &str); 12] = [
    ("reference/main.c", "#include \"sum.h\""),
    ("reference/sum.h", "int sum;"),
    ("fast.c", "int fast;"),
    ("make.py", "import shapes"),
    ("shapes.py", "size = 1"),
    ("check/main.c", "int check;"),
    ("check/rules.h", "int rules;"),
    ("input.txt", "1 2"),
    ("table.bin", "3 4"),
    ("lib/data.txt", "5 6"),
    ("staff/driver.c", "#include \"timer.h\""),
    ("staff/timer.h", "int timer;"),
];

struct Course(TempDir);

impl Course {
    fn new() -> Self {
        let course = Self(TempDir::new().unwrap());
        FILES
            .iter()
            .for_each(|(path, text)| course.write(path, text));
        course
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn config(&self, settings: &str) -> Config {
        self.write(
            "judge.toml",
            &settings.replace("COURSE", self.0.path().to_str().unwrap()),
        );
        Config::load(Some(&self.0.path().join("judge.toml"))).unwrap()
    }

    fn fingerprint(&self, settings: &str) -> Fingerprint {
        of(&self.config(settings), &hidden("secret", "final"))
    }
}

fn of(config: &Config, draw: &Draw) -> Fingerprint {
    Fingerprint {
        cases: of_cases(config, &config.problems["mine"], "quick", draw).unwrap(),
        toolchain: of_toolchain(config, Some("own")).unwrap(),
    }
}

fn hidden(secret: &str, label: &str) -> Draw {
    Draw::Hidden {
        secret: secret.to_owned(),
        label: label.to_owned(),
    }
}

#[track_caller]
fn edited(old: &str, new: &str) -> String {
    assert_eq!(SETTINGS.matches(old).count(), 1, "{old}");
    SETTINGS.replace(old, new)
}

/// Stores hold these values. If this test fails, every course would be judged again.
#[test]
fn a_key_that_is_added_with_a_default_makes_no_result_stale() {
    let course = Course::new();
    let mut config = course.config(SETTINGS);
    assert_ne!(config.limits.added_later, 0);
    let stored = Fingerprint {
        cases: "2:45049a868c4fa41de25d5189c99bf965".to_owned(),
        toolchain: "2:676ce0a2cb665490564bd98b5e727249".to_owned(),
    };
    assert_eq!(of(&config, &hidden("secret", "final")), stored);
    config.limits.added_later += 1;
    assert_eq!(of(&config, &hidden("secret", "final")), stored);
}

#[test]
fn a_key_that_bears_on_results_can_be_added_because_it_counts_only_when_set() {
    let today = digest(json!({ "limits": { "memory": 1 } }));
    for unset in [json!(null), json!(false), json!(0), json!(""), json!([])] {
        assert_eq!(
            digest(json!({ "limits": { "memory": 1, "stack": unset } })),
            today
        );
    }
    assert_ne!(
        digest(json!({ "limits": { "memory": 1, "stack": 8 } })),
        today
    );
}

#[test]
fn each_setting_that_bears_on_a_result_makes_it_stale() {
    let course = Course::new();
    let mut seen = vec![course.fingerprint(SETTINGS)];
    let mut check = |settings: String, change: &str| {
        let changed = course.fingerprint(&settings);
        assert!(!seen.contains(&changed), "{change}");
        seen.push(changed);
    };
    for (old, new) in [
        ("\"judged\"", "\"reported\""),
        ("time_limit = 60", "time_limit = 60.5"),
        ("memory_mb = 512", "memory_mb = 513"),
        ("memory_mb = 512", "memory_mb = 512, stack_mb = 9"),
        ("memory_mb = 1024", "memory_mb = 1024, stack_mb = 9"),
        ("output_mb = 1", "output_mb = 3"),
        ("disk_mb = 64", "disk_mb = 65"),
        ("processes = 32", "processes = 33"),
        ("time_limit = 90", "time_limit = 91"),
        ("memory_mb = 1024", "memory_mb = 1025"),
        ("times_reference = 10", "times_reference = 11"),
        ("at_least = 5", "at_least = 6"),
        ("at_least = 5", "at_least = 5, overtime = 20"),
        ("[\"lib\"]", "[]"),
        ("[\"c\"]", "[\"c\", \"cc\"]"),
        ("[\"cc\"]", "[\"gcc\"]"),
        ("-O2", "-O3"),
        ("{program} {args}", "nice {program} {args}"),
        ("MODE = \"fast\"", "MODE = \"\""),
        ("env = { MODE = \"fast\" }", ""),
        ("fast = \"fast.c\"", "quick = \"fast.c\""),
        ("make.py", "make.py --odd"),
        ("--strict", "--lax"),
        ("validator = \"check --strict\"", ""),
        ("validator = \"check --strict\"", "exact = true"),
        ("about = \"Add up\"", "answer_file = \"sum.txt\""),
        ("about = \"Add up\"", "result_label = \"Sum:\""),
        ("about = \"Add up\"", "reference_ranks = 1"),
        ("validator = \"check --strict\"", "fields = [\"text\"]"),
        (
            "validator = \"check --strict\"",
            "fields = [{ absolute = 1 }]",
        ),
        ("about = \"Add up\"", "tolerance = { relative = 0.5 }"),
        ("about = \"Add up\"", "tolerance = { absolute = 0.5 }"),
        ("public_data = [\"table.bin\"]", ""),
        ("7 input.txt", "8 input.txt"),
        ("runs = 2", "runs = 3"),
        ("runs = 2", "runs = 2, threads = 1"),
        ("--size 9", "--size 8"),
        ("seed = 1", "seed = 0"),
        ("seed = 1,", ""),
        ("seed = 1", "seed = 1, kind = \"shown\""),
        ("--size 3", "--size 2"),
        ("slice_work = 3", "slice_work = 2"),
        (
            "slice = \"--size 3\", work = 9, slice_work = 3",
            "baseline = \"fast\"",
        ),
        ("slice = \"--size 3\", work = 9, slice_work = 3", "work = 9"),
        ("[\"made\"]", "[\"made\", \"spare\"]"),
        ("budget = 1", "budget = 1, checks = []"),
        ("budget = 1", "budget = 2"),
        ("budget = 1", "budget = 1, time_limit = 3"),
        ("budget = 1", "budget = 1, memory_mb = 3"),
    ] {
        check(edited(old, new), new);
    }
    for line in [
        "wants = [\"make\"]",
        "home = \"echo /usr\"",
        "product_folder = \"out\"",
        "crates = []",
        "crates = [\"rayon\"]",
        "pass_env = [\"HOME\"]",
        "gpu = \"visible\"",
        "gpu = \"required\"",
        "mpi = true",
        "cores = 2",
        "ranks = 2",
        "threads = 2",
        "time_limit = 2",
    ] {
        check(edited("about = \"Our C\"", line), line);
    }
    for nodes in ["", "nodes = 2", "nodes = 3"] {
        let run = format!("run = \"mpirun -np {{ranks}} {{program}}\"\nmpi = true\n{nodes}");
        check(edited("run = \"{program} {args}\"", &run), nodes);
    }
}

#[test]
fn each_named_file_and_each_draw_makes_a_result_stale() {
    let (course, settings) = (Course::new(), edited("-O2", "-O2 COURSE/staff/driver.c"));
    let mut seen = vec![course.fingerprint(&settings)];
    let added = ["reference/more.c", "check/more.c", "lib/more.txt"];
    for path in FILES.iter().map(|(path, _)| *path).chain(added) {
        let old = fs::read_to_string(course.0.path().join(path)).unwrap_or_default();
        course.write(path, &format!("{old}\nchanged"));
        let changed = course.fingerprint(&settings);
        assert!(!seen.contains(&changed), "{path}");
        seen.push(changed);
    }
    for draw in [
        hidden("other", "final"),
        hidden("secret", ""),
        Draw::Public,
        Draw::Fresh(0),
    ] {
        let changed = of(&course.config(&settings), &draw);
        assert!(!seen.contains(&changed));
        seen.push(changed);
    }
}

#[test]
fn words_for_people_and_other_files_make_no_result_stale() {
    let course = Course::new();
    let before = course.fingerprint(SETTINGS);
    for path in [
        "podium.db",
        "class/ann.c",
        "reference/.DS_Store",
        "lib/__pycache__/a.pyc",
    ] {
        course.write(path, "new");
    }
    for (old, new) in [
        ("Our C", "Plain C"),
        ("Add up", "Sum"),
        (
            "about = \"Our C\"",
            "install = \"apt install gcc\"\ndetect.extensions = [\"c\"]",
        ),
        (
            "about = \"Add up\"",
            "statement = \"input.txt\"\nwork_unit = \"sums\"",
        ),
        ("runs = 2", "runs = 2, about = \"small\""),
        ("args = \"1\"", "args = \"2\""),
        ("run = \"{program} {args}\"", ""),
        (
            "budget = 1 }",
            "budget = 1.0 }\n[grading.mine]\ncorrectness.quick = 7",
        ),
    ] {
        assert_eq!(course.fingerprint(&edited(old, new)), before, "{new}");
    }
}
