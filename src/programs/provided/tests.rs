use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

const MAIN: &str = "#include <stdio.h>\n#include \"mpi.h\"\n#include \"api.h\"\nint main() {}";
const WITH_MAKE: &[(&str, &str)] = &[
    (
        "Makefile",
        "include student.mk\nprogram: main.c src/a_core.c",
    ),
    ("main.c", MAIN),
    ("include/api.h", ""),
    ("student.mk", ""),
];
const WITH_MAIN: &[(&str, &str)] = &[("main.c", MAIN), ("api.h", "")];

fn files(texts: &[(&str, &str)]) -> Files {
    Files::from_iter(texts.iter().map(|&(path, text)| (path.into(), text.into())))
}

fn lay_over(
    provided: &[(&str, &str)],
    editable: &str,
    hand_in: &[(&str, &str)],
    author: Author,
) -> WholeProgram {
    static CONFIG: std::sync::LazyLock<Config> =
        std::sync::LazyLock::new(|| Config::defaults().unwrap());
    let patterns = editable.split_whitespace();
    let patterns = patterns.map(|own| own.to_owned().try_into().unwrap());
    let problem = Problem {
        editable: (!editable.is_empty()).then(|| patterns.collect()),
        ..Problem::default()
    };
    Provided::new(&CONFIG, &problem, files(provided))
        .lay_over(&Source::from_files(files(hand_in)), author)
}

/// The paths that come from a hand-in of the files `names`.
fn taken(provided: &[(&str, &str)], editable: &str, names: &str, author: Author) -> String {
    let hand_in = Vec::from_iter(names.split(' ').map(|name| (name, "OWN = 1\n")));
    let whole = lay_over(provided, editable, &hand_in, author);
    let own = whole.source.files.iter();
    let own = own.filter(|(_, text)| text.starts_with(b"OWN"));
    Vec::from_iter(own.map(|(path, _)| path.to_str().unwrap())).join(" ")
}

#[test]
fn files_go_where_the_provided_ones_expect_them() {
    let editable = "*_core.* student.mk";
    for (hand_in, expected) in [
        ("a_core.c", "src/a_core.c"),
        (
            "lab/src/a_core.c lab/student.mk report.pdf",
            "src/a_core.c student.mk",
        ),
        ("src/a_core.c old/a_core.c", "src/a_core.c"),
        ("ada.c", "src/a_core.c"),
        ("one.c other.c", ""),
    ] {
        assert_eq!(
            taken(WITH_MAKE, editable, hand_in, Author::Student),
            expected
        );
    }
    assert_eq!(
        taken(WITH_MAIN, "src/*.c", "a.c b.c", Author::Student),
        "src/a.c src/b.c"
    );
    for editable in [editable, ""] {
        assert_eq!(
            taken(WITH_MAKE, editable, "fast.c", Author::Staff),
            "src/a_core.c"
        );
    }
    assert_eq!(taken(WITH_MAIN, "kernel.c", "ada.cu", Author::Student), "");
    assert_eq!(
        taken(WITH_MAIN, "kernel.c", "fast.cu", Author::Staff),
        "fast.cu"
    );
    let objects = [("Makefile", "program: main.o kernel.o"), ("main.c", MAIN)];
    assert_eq!(taken(&objects, "", "fast.c", Author::Staff), "kernel.c");
    assert_eq!(
        taken(WITH_MAIN, "*_core.*", "fast.c", Author::Staff),
        "fast.c"
    );
}

#[test]
fn a_template_is_replaced_but_its_source_is_never_filled_in() {
    let provided = [WITH_MAKE, &[("src/a_core.c", "staff")]].concat();
    let editable = "*_core.* student.mk";
    assert_eq!(
        taken(&provided, editable, "a_core.c", Author::Student),
        "src/a_core.c"
    );
    let whole = lay_over(&provided, editable, &[("student.mk", "")], Author::Student);
    assert!(!whole.source.files.contains_key(Path::new("src/a_core.c")));
    // `*.c` does not say that main.c is the student's.
    assert_eq!(
        taken(WITH_MAIN, "*.c", "a.c main.c", Author::Student),
        "a.c"
    );
}

#[test]
fn only_a_real_change_to_a_provided_file_is_named() {
    let saved = format!("\u{feff}{}\r\n", MAIN.replace('\n', "\r\n"));
    let hand_in = [
        ("main.c", &*saved),
        ("api.h", "//"),
        ("a.c", ""),
        ("notes.md", ""),
    ];
    let whole = lay_over(WITH_MAIN, "", &hand_in, Author::Student);
    assert_eq!(
        whole.remarks,
        ["api.h is a provided file, so your changes to it were ignored"]
    );
}

#[test]
fn a_second_main_is_left_out_but_not_one_for_a_test() {
    let for_test = "// main() calls it\n#ifdef TEST\nint main() {}\n#endif\n";
    let hand_in = [("a.c", for_test), ("try.c", "int main (void) {}")];
    let whole = lay_over(WITH_MAIN, "", &hand_in, Author::Student);
    assert_eq!(
        whole.remarks,
        ["try.c was left out: it has a `main`, and so has the provided main.c"]
    );
}

const SHADOWS: [&str; 22] = [
    "GNUmakefile",
    "makefile",
    "Makefile.sh",
    "CMakeLists.txt",
    "Cargo.toml",
    "build.rs",
    "MAIN.C",
    "main.cpp",
    "main.y",
    "main",
    "s.main.c",
    "RCS/main.c,v",
    "src/main.c",
    "main.c/x.c",
    "api.h",
    "src/api.h",
    "include/api.h.gch/x.h",
    "stdio.h",
    "mpi.h",
    "include/features.h",
    "libm.so",
    "rules.d",
];

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_mix_of_shadows_changes_what_is_built(
        shadows in proptest::sample::subsequence(&SHADOWS[..], 1..5),
        editable in proptest::sample::select(&["", "*", "*_core.* student.mk", "*.c *.h"][..]),
    ) {
        let honest = [("src/a_core.c", "")];
        let mut hand_in = Vec::from_iter(shadows.into_iter().map(|path| (path, "x")));
        hand_in.extend(honest);
        let built = |hand_in| lay_over(WITH_MAKE, editable, hand_in, Author::Student).source.files;
        prop_assert_eq!(built(&hand_in), built(&honest));
    }
}
