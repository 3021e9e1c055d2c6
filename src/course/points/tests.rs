use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::config::{CaseKind, Config, Scale};
use crate::course::init::settings;
use crate::judge::rank;
use crate::testing::seeded;

const NO_PEAK: [&str; 6] = [
    "one-cell",
    "two-cells",
    "no-particles",
    "slope",
    "negative",
    "plateau",
];

fn load(text: &str) -> crate::support::error::Result<Config> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Config::load(Some(file.path()))
}

fn new_course(problem: &str, physical: usize) -> Config {
    load(&settings(problem, physical).unwrap()).unwrap()
}

/// A program on storms' quick suite. `seq` takes a second, and `cuda` a millisecond.
struct Judged {
    time_s: f64,
    failed: Vec<String>,
    /// Its speedup on 8 and on 16 workers.
    speedups: [f64; 2],
    gpu: Value,
    cores: usize,
}

fn program(time_s: f64, speedups: [f64; 2], failed: &[&str]) -> Judged {
    Judged {
        time_s,
        failed: failed.iter().map(ToString::to_string).collect(),
        speedups,
        gpu: Value::Null,
        cores: 16,
    }
}

impl Judged {
    fn report(&self, config: &Config) -> Report {
        let storms = &config.problems["storms"];
        let cases = storms.cases_of(&storms.suites["quick"]);
        let entry = |name: &str, time_s: f64, failed: &[String]| {
            let results = cases.iter().map(|(case, spec)| {
                let verdict = if failed.iter().any(|name| name == case) {
                    "wrong-answer"
                } else {
                    "accepted"
                };
                json!({ "case": case, "kind": spec.kind, "verdict": verdict, "judged_s": time_s })
            });
            let verdict = if failed.is_empty() {
                "accepted"
            } else {
                "wrong-answer"
            };
            json!({ "name": name, "built_in": name != "own", "verdict": verdict, "cases": Value::from_iter(results) })
        };
        let mut own = entry("own", self.time_s, &self.failed);
        let points = [8, 16].into_iter().zip(self.speedups).map(|(workers, speedup)| {
            json!({ "workers": workers, "time_s": self.time_s, "speedup": speedup, "efficiency": speedup / f64::from(workers) })
        });
        own["scaling"] = points.collect();
        own["parallelism"] = json!({ "cores": self.cores, "gpu": self.gpu });
        let cases = cases.iter().map(
            |(case, spec)| json!({ "case": case, "kind": spec.kind, "about": "", "hidden": false }),
        );
        let report = json!({
            "schema": 1, "problem": "storms", "suite": "quick", "clock": "judged", "cases": Value::from_iter(cases),
            "machine": { "cpu": "", "cores": self.cores, "simd": "", "memory_bytes": 0, "os": "" },
            "entries": [own, entry("seq", 1.0, &[]), entry("cuda", 0.001, &[])],
        });
        let mut report: Report = serde_json::from_value(report).unwrap();
        rank(&mut report.entries, report.clock);
        report
    }

    fn score(&self, config: &Config, toolchain: &str) -> Score {
        score(config, toolchain, &self.report(config))
    }
}

fn score(config: &Config, toolchain: &str, report: &Report) -> Score {
    let own = report.entries.iter().find(|entry| !entry.built_in).unwrap();
    Score::earned(
        &config.rubric("storms", Some(toolchain)),
        &[SuiteVerdict::in_report(report, own)],
    )
}

fn points(score: &Score) -> Vec<f64> {
    score.parts.iter().map(|part| part.points).collect()
}

#[test]
fn a_new_course_gives_what_a_teacher_would() {
    let config = new_course("storms", 16);
    let on_gpu = |does_the_work, launches| Judged {
        gpu: json!({ "does_the_work": does_the_work, "kernels": { "launches": launches, "kernel_s": 0.001, "judged_s": 0.004 } }),
        ..program(0.002, [1.0; 2], &[])
    };
    let honest = |failed| program(0.125, [4.4, 8.0], failed);
    for (toolchain, judged, expected, said) in [
        (
            "c",
            program(1.0, [1.0; 2], &[]),
            &[30.0, 10.0, 0.0, 0.0][..],
            "1.00× as fast as on one",
        ),
        (
            "openmp",
            program(0.05, [1.02, 1.1], &[]),
            &[30.0, 10.0, 0.0, 0.0],
            "only a parallel program",
        ),
        (
            "cuda",
            on_gpu(false, 0),
            &[30.0, 10.0, 0.0],
            "it launches no kernel",
        ),
        (
            "cuda",
            on_gpu(true, 9),
            &[30.0, 10.0, 60.0],
            "0.50× the speed of cuda",
        ),
        (
            "mpi",
            honest(&[]),
            &[30.0, 10.0, 33.47, 10.0],
            "8.00× the speed of seq",
        ),
        (
            "openmp",
            honest(&NO_PEAK),
            &[30.0, 4.55, 33.47, 10.0],
            "8.00× the speed of seq",
        ),
        (
            "mpi",
            honest(&["borders-2", "borders-3"]),
            &[25.71, 10.0, 0.0, 0.0],
            "it fails borders-2",
        ),
        (
            "mpi",
            honest(&["sparse"]),
            &[30.0, 10.0, 0.0, 0.0],
            "every timed case",
        ),
    ] {
        let score = judged.score(&config, toolchain);
        assert_eq!(points(&score), expected, "{score:?}");
        assert!(score.parts[2].reason.contains(said), "{score:?}");
    }
}

#[test]
fn a_new_rubric_has_100_points_for_every_toolchain_and_fits_its_machine() {
    for problem in Config::defaults().unwrap().problems.keys() {
        for physical in [1, 2, 3, 6, 128] {
            let config = new_course(problem, physical);
            for toolchain in config.toolchains.keys() {
                let rubric = config.rubric(problem, Some(toolchain));
                assert_eq!(
                    rubric.total(),
                    100.0,
                    "{problem}, {toolchain}, {physical} cores"
                );
                assert!(rubric.scaling.is_none_or(
                    |own| own.workers <= physical && own.from * own.workers as f64 > 1.0
                ));
            }
            let (spec, rubric) = (&config.problems[problem], config.rubric(problem, None));
            assert_eq!(rubric.measures_parallelism(), physical > 1);
            for group in ["core", "edge"] {
                let mut checks = spec
                    .cases
                    .values()
                    .filter(|case| case.kind == CaseKind::Check);
                assert!(
                    checks.any(|check| check.group() == group),
                    "{problem} has no {group}"
                );
            }
        }
    }
}

#[test]
fn what_was_not_measured_is_not_graded_and_never_a_zero() {
    let config = new_course("storms", 16);
    for (cores, key) in [
        (4, "`scaling` needs 8 cores"),
        (1, "`speed.parallel` needs 2 cores"),
    ] {
        let score = Judged {
            cores,
            ..program(0.1, [4.0; 2], &[])
        }
        .score(&config, "openmp");
        assert!(score.points.is_none() && score.not_graded.unwrap().starts_with(key));
    }
    // An older podium stopped at the first failure.
    let mut report = program(0.1, [4.0; 2], &["extremes"]).report(&config);
    let own = report.entries.last_mut().unwrap();
    own.cases.clear();
    assert!(
        score(&config, "c", &report)
            .not_graded
            .unwrap()
            .contains("judged again")
    );
    let verdict = SuiteVerdict::in_report(&report, report.entries.last().unwrap());
    assert!(verdict.is_too_little_for(&config.rubric("storms", None)));
    let old_rubric = Config::defaults().unwrap();
    assert!(!verdict.is_too_little_for(&old_rubric.rubric("storms", None)));
    assert_eq!(score(&old_rubric, "c", &report).points, Some(0.0));
}

#[test]
fn a_rivals_stored_time_earns_nothing_where_the_rival_could_not_run() {
    let config =
        load("[grading.storms]\nspeed = { against = 'cuda', thresholds = [[0.001, 10]] }").unwrap();
    let mut report = program(0.1, [4.0; 2], &[]).report(&config);
    assert!(score(&config, "c", &report).points.is_some());
    let own = report.entries.iter_mut().find(|entry| !entry.built_in);
    own.unwrap().untimed_rival = Some("cuda".to_owned());
    let why = score(&config, "c", &report).not_graded.unwrap();
    assert!(why.contains("cuda, which could not run"), "{why}");
}

#[test]
fn a_rival_that_failed_only_at_first_counts_with_its_later_time() {
    let config =
        load("[grading.storms]\nspeed = { against = 'cuda', thresholds = [[0.001, 10]] }").unwrap();
    let mut report = program(0.1, [4.0; 2], &[]).report(&config);
    let sound = score(&config, "c", &report).points;
    let rival = report
        .entries
        .iter_mut()
        .find(|entry| entry.name == "cuda")
        .unwrap();
    (rival.verdict, rival.time_s) = (crate::judge::Verdict::RuntimeError, None);
    let why = score(&config, "c", &report).not_graded.unwrap();
    assert!(why.contains("its verdict is runtime-error"), "{why}");
    let own = report.entries.iter_mut().find(|entry| !entry.built_in);
    own.unwrap().baselines_s.insert("cuda".to_owned(), 0.001);
    assert_eq!(score(&config, "c", &report).points, sound);
}

#[test]
fn a_busy_machine_or_a_shared_core_gives_no_zero_to_a_program_that_used_several_cores() {
    let config = new_course("storms", 16);
    for (was_busy, shares_one_core, cores_used, expected) in [
        (false, false, 9.0, Some(40.0)),
        (true, false, 1.0, Some(40.0)),
        (true, false, 1.5, None),
        (false, true, 2.0, None),
    ] {
        let mut report = program(0.1, [1.0; 2], &[]).report(&config);
        let own = report
            .entries
            .iter_mut()
            .find(|entry| !entry.built_in)
            .unwrap();
        let found = own.parallelism.as_mut().unwrap();
        (found.was_busy, found.shares_one_core) = (was_busy, shares_one_core);
        for point in &mut own.scaling {
            point.cpu_s = Some(cores_used * point.time_s);
        }
        assert_eq!(score(&config, "openmp", &report).points, expected);
        let own = report
            .entries
            .iter_mut()
            .find(|entry| !entry.built_in)
            .unwrap();
        own.parallelism.as_mut().unwrap().has_workers = true;
        assert_eq!(
            score(&config, "openmp", &report).points,
            expected.filter(|_| !was_busy)
        );
    }
}

#[test]
fn a_small_gain_on_a_busy_machine_is_no_proof_of_parallelism() {
    let config = new_course("storms", 16);
    for (was_busy, speedup, is_graded) in
        [(true, 1.21, false), (true, 1.4, true), (false, 1.21, true)]
    {
        let mut report = program(0.1, [speedup; 2], &[]).report(&config);
        let own = report.entries.iter_mut().find(|entry| !entry.built_in);
        own.unwrap().parallelism.as_mut().unwrap().was_busy = was_busy;
        let points = score(&config, "openmp", &report).points;
        assert_eq!(
            points.map(|points| points > 70.0),
            is_graded.then_some(true)
        );
    }
}

#[test]
fn only_a_program_without_threads_needs_no_run_on_the_rubrics_workers() {
    let config = new_course("storms", 16);
    for (has_workers, cores_used, expected) in [
        (false, 1.0, Some(40.0)),
        (true, 1.0, None),
        (false, 3.0, None),
    ] {
        let mut report = program(1.0, [1.0; 2], &[]).report(&config);
        let own = report.entries.iter_mut().find(|entry| !entry.built_in);
        let own = own.unwrap();
        own.scaling.retain(|point| point.workers == 16);
        own.scaling[0].cpu_s = Some(cores_used);
        own.parallelism.as_mut().unwrap().has_workers = has_workers;
        assert_eq!(score(&config, "c", &report).points, expected);
    }
}

#[test]
fn a_program_that_scales_on_the_rubrics_workers_is_parallel_whatever_more_cores_do() {
    let score = program(0.125, [6.4, 1.1], &[]).score(&new_course("storms", 16), "openmp");
    assert_eq!(points(&score), [30.0, 10.0, 33.47, 20.0]);
}

#[test]
fn the_keys_keep_their_defaults_and_a_toolchain_inherits_the_gates() {
    let failing = program(0.125, [1.0; 2], &["tie"]);
    for (keys, expected) in [
        ("correctness = { core = 30, edge = 11 }", [30.0, 0.0, 0.0]),
        (
            "correctness = { checks = 24, quick = 5 }\npartial = true",
            [23.0, 0.0, 0.0],
        ),
        (
            "correctness = { core = 1, edge = 1 }\nspeed.needs = ['Core']",
            [1.0, 0.0, 40.0],
        ),
        (
            "correctness = { core = 1, edge = 1 }\nspeed = { needs = [], parallel = true }\ntoolchains.c.speed.thresholds = [[1, 9]]",
            [1.0, 0.0, 0.0],
        ),
        (
            "correctness = { core = 1, own = 2 }\n[problems.storms.cases.tie]\ngroup = 'own'",
            [1.0, 0.0, 0.0],
        ),
    ] {
        let score = failing.score(&load(&format!("[grading.storms]\n{keys}")).unwrap(), "c");
        assert_eq!(points(&score), expected, "{keys}: {score:?}");
    }
}

#[test]
fn a_wrong_key_is_refused_with_its_line() {
    let scaling = |keys: &str| format!("grading.storms.scaling = {{ points = 9, {keys} }}");
    for (line, cause) in [
        (
            "grading.storms.correctness.egde = 1".to_owned(),
            "choose from: checks, core, edge, full",
        ),
        (
            "grading.storms.speed.needs = ['quick']".to_owned(),
            "no group `quick`",
        ),
        (
            scaling("workers = 1, from = 0.3, to = 0.8"),
            "from 2 to 4096",
        ),
        (
            scaling("workers = 4, from = 30, to = 80"),
            "are efficiencies",
        ),
        (scaling("workers = 4"), "scaling needs `workers`, `from`"),
        (
            "problems.storms.cases.dense.group = 'edge'".to_owned(),
            "`group` is for checks",
        ),
        (
            "problems.storms.cases.dense.grow = '--size'".to_owned(),
            "no whole number follows `--size`",
        ),
        (
            "problems.storms.cases.tie.group = 'checks'".to_owned(),
            "it is not a group",
        ),
    ] {
        let error = load(&format!("\n{line}")).unwrap_err().to_string();
        assert!(error.contains(":2:") && error.contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn mending_a_case_or_gaining_speed_never_costs_points(
        failed in proptest::sample::subsequence(vec!["tie", "slope", "smoothing", "remainder", "wide"], 0..=3),
        (time_s, speedup, gain) in (0.01..2.0_f64, 0.5..9.0_f64, 1.0..3.0_f64),
    ) {
        static COURSE: std::sync::LazyLock<Config> = std::sync::LazyLock::new(|| new_course("storms", 16));
        let total = |judged: Judged| judged.score(&COURSE, "openmp").points.unwrap();
        let before = total(program(time_s, [speedup; 2], &failed));
        let mended = total(program(time_s, [speedup; 2], failed.get(1..).unwrap_or_default()));
        let faster = total(program(time_s / gain, [speedup * gain; 2], &failed));
        prop_assert!(0.0 <= before && before <= mended.min(faster) && mended.max(faster) <= 100.0);
    }
}

#[test]
fn each_doubling_on_a_curve_earns_the_same() {
    let curve = Scale::Curve {
        from: 2.0,
        to: 16.0,
        points: 30.0,
    };
    let points = [0.0, 1.0, 2.0, 4.0, 8.0, 16.0, 99.0].map(|x| rounded(curve.apply(x).0));
    assert_eq!(points, [0.0, 0.0, 0.0, 10.0, 20.0, 30.0, 30.0]);
}

#[test]
fn the_highest_threshold_that_is_met_counts() {
    let steps = Scale::Thresholds(vec![[2.0, 10.0], [4.0, 25.0]]);
    assert_eq!(
        [1.99, 2.0, 3.9, 4.0].map(|x| steps.apply(x).0),
        [0.0, 10.0, 10.0, 25.0]
    );
}

#[test]
fn a_penalty_never_goes_below_zero_or_grades_the_ungraded() {
    let earned = Score::default().with([award("checks", 33.33, None, String::new())]);
    let late = Lateness {
        days: 15,
        percent_off: 150.0,
        is_too_late: false,
    };
    let points = earned.penalised(late, String::new).points;
    assert_eq!(
        points.map(|points| points.to_string()).as_deref(),
        Some("0")
    );
    assert_eq!(Score::default().penalised(late, String::new).points, None);
}
