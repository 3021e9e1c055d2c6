//! The quick suite rejects each fault that real solutions of storms have had, and accepts
//! correct programs that round differently.

use crate::common::{Workspace, assert_verdict, entry, storms_program};

const STENCIL: &str =
    "for (int k = 1; k < size - 1; k++) layer[k] = (old[k - 1] + old[k] + old[k + 1]) / 3;";
const IS_PEAK: &str = "layer[k] > layer[k - 1] && layer[k] > layer[k + 1] && layer[k] > best.value";
const SEARCH: &str = "for (int k = 1; k < size - 1; k++) {";
const STRIKE: &str = "for (int k = 0; k < size; k++) {";
const OPENMP: (&str, &str) = ("#include <math.h>", "#include <math.h>\n#include <omp.h>");

/// These change no answer on the assignment's own inputs. Every other fault must fail `core`.
const EDGE_FAULTS: [&str; 5] = [
    "plateau-left.c",
    "plateau-right.c",
    "minus-one.c",
    "float-positions.c",
    "positive-only.c",
];

/// The quick suite's checks, without its timed cases.
fn checks_only() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("judge.toml", "problems.storms.suites.quick.cases = []");
    workspace
}

#[test]
fn each_known_fault_is_caught() {
    // Every thread reads the old maximum before any writes it, and the last thread writes last.
    let race = r#"
        #pragma omp parallel
        {
            Peak mine = {0, 0.0f};
            #pragma omp for schedule(static)
            for (int k = 1; k < size - 1; k++)
                if (layer[k] > layer[k - 1] && layer[k] > layer[k + 1] && layer[k] > mine.value) mine = (Peak){k, layer[k]};
            int higher = mine.value > best.value;
            #pragma omp barrier
            #pragma omp for ordered schedule(static, 1)
            for (int turn = 0; turn < omp_get_num_threads(); turn++) {
                #pragma omp ordered
                if (higher) best = mine;
            }
        }
        for (int k = 1; k < 0; k++) {"#;
    let border = |threads: u8| {
        format!(
            "{IS_PEAK} && !(omp_get_max_threads() == {threads} && k % (size / {threads} + !(size / {threads})) == 0)"
        )
    };
    let borders = [2, 3, 4].map(border);
    let faults: [(&str, &[(&str, &str)]); 20] = [
        (
            "plateau-left.c",
            &[("layer[k] > layer[k - 1]", "layer[k] >= layer[k - 1]")],
        ),
        (
            "plateau-right.c",
            &[("layer[k] > layer[k + 1]", "layer[k] >= layer[k + 1]")],
        ),
        (
            "no-halo.c",
            &[(
                "(old[k - 1] + old[k]",
                "((k % 256 ? old[k - 1] : 0) + old[k]",
            )],
        ),
        (
            "block-edges.c",
            &[(IS_PEAK, &format!("{IS_PEAK} && k % 1024 != 1023"))],
        ),
        ("global-maximum.c", &[(IS_PEAK, "layer[k] > best.value")]),
        (
            "first-cell-missed.c",
            &[(STRIKE, "for (int k = 1; k < size; k++) {")],
        ),
        (
            "last-cell-missed.c",
            &[(STRIKE, "for (int k = 0; k < size - 1; k++) {")],
        ),
        (
            "first-cell-relaxed.c",
            &[(
                STENCIL,
                &format!("{STENCIL} if (size > 3) layer[0] = (old[0] + old[1]) / 2;"),
            )],
        ),
        (
            "last-cell-cleared.c",
            &[(
                STENCIL,
                &format!("{STENCIL} if (size > 3) layer[size - 1] = 0;"),
            )],
        ),
        (
            "in-place.c",
            &[("(old[k - 1] + old[k]", "(layer[k - 1] + old[k]")],
        ),
        ("race.c", &[OPENMP, (SEARCH, race)]),
        ("minus-one.c", &[("Peak best = {0,", "Peak best = {-1,")]),
        (
            "20000-particles.c",
            &[("p < storms[s].count;", "p < storms[s].count && p < 20000;")],
        ),
        (
            "30000-cells.c",
            &[(STRIKE, "for (int k = 0; k < size && k < 30000; k++) {")],
        ),
        ("borders-2.c", &[OPENMP, (IS_PEAK, &borders[0])]),
        ("borders-3.c", &[OPENMP, (IS_PEAK, &borders[1])]),
        ("borders-4.c", &[OPENMP, (IS_PEAK, &borders[2])]),
        (
            "whole-blocks.c",
            &[(
                STRIKE,
                "for (int k = 0; k < (size < 256 ? size : size / 256 * 256); k++) {",
            )],
        ),
        (
            "float-positions.c",
            &[(
                "(float)(llabs(position - k) + 1)",
                "fabsf((float)position - (float)k) + 1",
            )],
        ),
        ("positive-only.c", &[("fabsf(share) >=", "share >=")]),
    ];
    let programs = faults.map(|(name, edits)| (name, storms_program(edits)));
    let report = checks_only().judge(&programs, "").exits(1).json();
    for (name, _) in programs {
        assert_verdict(&report, name, "wrong-answer", "expected `");
        let results = entry(&report, name)["cases"].as_array().unwrap().iter();
        let mut groups = results.zip(report["cases"].as_array().unwrap());
        let fails_core =
            groups.any(|(own, case)| own["verdict"] != "accepted" && case["group"] == "core");
        assert_eq!(fails_core, !EDGE_FAULTS.contains(&name), "{name}");
    }
}

#[test]
fn honest_differences_pass_and_a_raw_estimate_does_not() {
    let share = "energy / (float)size / sqrtf((float)(llabs(position - k) + 1))";
    // An estimate of 1 / sqrt(x) that keeps `bits` bits, as the hardware's instructions do.
    let rough = |bits: u8| {
        format!(
            "#include <time.h>\nstatic float rough(float x) {{ int e; float m = frexpf(1 / sqrtf(x), &e); \
             return ldexpf(floorf(ldexpf(m, {bits})), e - {bits}); }}"
        )
    };
    let estimate = |bits| {
        storms_program(&[
            ("#include <time.h>", &rough(bits)),
            (
                share,
                "energy / (float)size * rough(llabs(position - k) + 1)",
            ),
        ])
    };
    let programs = [
        (
            "reversed.c",
            storms_program(&[(
                "for (int p = 0; p < storms[s].count; p++)",
                "for (int p = storms[s].count - 1; p >= 0; p--)",
            )]),
        ),
        (
            "double.c",
            storms_program(&[
                ("float *", "double *"),
                ("sizeof(float)", "sizeof(double)"),
                ("float value", "double value"),
            ]),
        ),
        (
            "chatty.c",
            storms_program(&[
                (
                    "\\nTime: %f\\nResult:",
                    "starting\\r\\nTime: %f\\r\\nmore\\r\\nResult:",
                ),
                ("printf(\"\\n\")", "printf(\"\\r\\nbye\\r\\n\")"),
            ]),
        ),
        ("22-bits.c", estimate(22)),
        ("12-bits.c", estimate(12)),
    ];
    let report = checks_only().judge(&programs, "").exits(1).json();
    for (name, bit_exact) in [
        ("reversed.c", false),
        ("double.c", false),
        ("chatty.c", true),
        ("22-bits.c", false),
    ] {
        assert_verdict(&report, name, "accepted", "");
        assert_eq!(entry(&report, name)["bit_exact"], bit_exact, "{name}");
    }
    assert_verdict(&report, "12-bits.c", "wrong-answer", "is allowed");

    let strict = Workspace::with_tiny_suite("problems.storms.exact = true");
    let report = strict.judge(&programs[..3], "").exits(1).json();
    assert_verdict(
        &report,
        "double.c",
        "wrong-answer",
        "the exact text is required",
    );
    assert_verdict(&report, "chatty.c", "accepted", "");
}
