//! `podium solve clanboss` and `podium gen clanboss`, through the real binary.

use std::fs;

use crate::common::{Workspace, repo, rows, shared, variants};

const EXAMPLE_RESULT: &str = "Result: 80 437 43200";

/// A workspace with the statement's example in the file `ranges`.
fn with_example() -> (Workspace, String) {
    let workspace = Workspace::new();
    let example = fs::read_to_string(repo("inputs/clanboss/example.txt")).unwrap();
    workspace.write("ranges", &example);
    (workspace, example)
}

/// Runs the known answers that are `chosen` by variant and number of variations.
fn known_answers(chosen: impl Fn(&str, u64) -> bool) {
    let Some(data) = shared("data/clanboss") else {
        return;
    };
    let mut runs = 0;
    for variant in variants() {
        for row in rows(&data.join("expected.tsv")) {
            if chosen(variant, row[1].parse().unwrap()) {
                let line = format!(
                    "solve clanboss --variant {variant} '{}'",
                    data.join(&row[0]).display()
                );
                assert_eq!(
                    Workspace::new().run(&line).result(),
                    format!("Result: {}", row[2]),
                    "{line}"
                );
                runs += 1;
            }
        }
    }
    assert!(runs > 0);
}

#[test]
fn every_variant_gives_the_known_answers_that_take_it_seconds() {
    known_answers(|variant, variations| match variant {
        "seq" => variations < 10_000_000,
        "cuda" => true,
        _ => variations < 1 << 32,
    });
}

#[test]
#[ignore = "takes a minute"]
fn rayon_gives_the_known_answer_past_32_bits() {
    known_answers(|variant, variations| variant == "rayon" && variations >= 1 << 32);
}

#[test]
fn a_list_names_every_winner_in_order_on_every_variant() {
    let workspace = Workspace::new();
    // This case has more winners than the GPU's list can hold.
    let everyone = repo("inputs/clanboss/everyone.txt");
    let lists = variants().into_iter().map(|variant| {
        let line = format!(
            "solve clanboss --variant {variant} --threads 3 --list '{}'",
            everyone.display()
        );
        let stdout = workspace.run(&line).success().stdout;
        assert!(stdout.ends_with("Result: 135135 0 9130666545\n"));
        stdout.split_once("\nTime:").unwrap().0.to_owned()
    });
    let lists: Vec<String> = lists.collect();
    assert!(lists.iter().all(|list| *list == lists[0]));
    let lines: Vec<&str> = lists[0].lines().collect();
    assert_eq!(lines.len(), 135_135);
    assert_eq!(
        lines[8],
        "FOUND:  C1=102:1 C2=100:0 C3=300:0 C4=50:1 C5=9:0"
    );
    assert_eq!(
        lines[135_134],
        "FOUND:  C1=107:2 C2=112:0 C3=310:0 C4=54:3 C5=11:0"
    );
}

#[test]
fn a_trace_tells_one_fight() {
    let (workspace, _) = with_example();
    let trace = |index| workspace.run(&format!("solve clanboss ranges --trace {index}"));
    let won = trace(437).success().stdout;
    assert!(won.starts_with("Variation 437: C1=301:0 C2=285:0 C3=285:2 C4=270:0 C5=200:0\n"));
    assert!(won.contains(
        "    5     0*   1425*   1425*   1350*   1000*    950  C1 warcaster shields the team\n"
    ));
    assert_eq!(won.matches("BOSS turn").count(), 50);
    assert!(won.ends_with("The team wins: it is alive after boss turn 50.\n"));
    assert!(
        trace(436)
            .success()
            .stdout
            .contains("deadly\nThe team dies on boss turn ")
    );
    trace(700).refused("the variations are numbered from 0 to 699");
}

#[test]
fn a_file_reads_alike_however_it_was_saved() {
    let (workspace, example) = with_example();
    for saved in [
        example.clone(),
        format!("\u{feff}{}", example.replace('\n', "\r\n")),
        example.replace(' ', "\t").to_uppercase(),
        example.replace('\n', " # note\n\n# boss 1\n"),
        example
            .replacen("other", "Skullcrusher", 1)
            .replace("other", "renegate"),
    ] {
        workspace.write("ranges", &saved);
        assert_eq!(
            workspace.run("solve clanboss ranges").result(),
            EXAMPLE_RESULT,
            "{saved}"
        );
    }
}

#[test]
fn bad_ranges_are_refused_with_their_line() {
    let (workspace, example) = with_example();
    let last = "other      200 200 0 0\n";
    for (from, to, message) in [
        ("boss 190\n", "", "ranges:6: `boss` is missing"),
        (
            "turns 50",
            "turns 50\nTurns 9",
            "ranges:3: `turns` is repeated",
        ),
        ("kymer", "kimer", "ranges:5: unknown key `kimer`"),
        (
            "boss 190",
            "boss 0",
            "ranges:1: `boss` must be from 1 to 1000",
        ),
        (
            "turns 50",
            "turns 10001",
            "ranges:2: `turns` must be from 1 to 10000",
        ),
        (
            "298 304",
            "0 304",
            "ranges:3: the lowest speed must be from 1 to 1000",
        ),
        (
            "298 304",
            "298 1001",
            "ranges:3: the highest speed must be from 1 to 1000",
        ),
        (
            "298 304",
            "305 304",
            "ranges:3: the lowest speed, 305, is above the highest, 304",
        ),
        (
            "1 2\n",
            "3 2\n",
            "ranges:5: the lowest delay, 3, is above the highest, 2",
        ),
        (
            "1 2\n",
            "1 101\n",
            "ranges:5: the highest delay must be from 0 to 100",
        ),
        ("1 2\n", "1\n", "ranges:5: `kymer` takes 4 values, not 3"),
        (last, "", "ranges:6: a team has five champions, not 4"),
        (
            last,
            &last.repeat(2),
            "ranges:8: this line adds a sixth champion",
        ),
    ] {
        workspace.write("ranges", example.replace(from, to));
        workspace.run("solve clanboss ranges").refused(message);
    }
    workspace.write(
        "ranges",
        format!("boss 1\nturns 1\n{}", "other 1 1000 0 100\n".repeat(5)),
    );
    workspace
        .run("solve clanboss ranges")
        .refused("ranges:6: these ranges make 2^63 variations or more");
    workspace
        .run("solve clanboss absent")
        .refused("absent: cannot read it");
}

#[test]
fn generated_ranges_win_at_both_ends_and_in_every_part() {
    let workspace = Workspace::new();
    let mut files = Vec::new();
    for seed in 1..=3 {
        workspace
            .run(&format!(
                "gen clanboss --variations 500000 --seed {seed} --force"
            ))
            .success();
        let text = workspace.read("ranges.txt");
        let numbers = |line: &str| {
            Vec::from_iter(
                line.split([' ', '=', ':'])
                    .filter_map(|word| word.parse::<u64>().ok()),
            )
        };
        let bounds: Vec<u64> = text.lines().skip(2).flat_map(numbers).collect();
        let index = |digits: Vec<u64>| {
            let places = digits.iter().zip(bounds.chunks(2)).rev();
            places.fold(0, |index, (digit, range)| {
                index * (range[1] - range[0] + 1) + digit - range[0]
            })
        };
        let variations: u64 = bounds
            .chunks(2)
            .map(|range| range[1] - range[0] + 1)
            .product();
        assert!(variations.abs_diff(500_000) < 25_000, "{variations}");

        let list = workspace
            .run("solve clanboss --list ranges.txt")
            .success()
            .stdout;
        let found = list.lines().filter(|line| line.starts_with("FOUND:"));
        let winners: Vec<u64> = found.map(numbers).map(index).collect();
        assert_eq!(
            [winners[0], winners[winners.len() - 1]],
            [0, variations - 1]
        );
        assert!(
            winners
                .windows(2)
                .all(|pair| pair[1] - pair[0] < variations / 16)
        );
        assert!(!files.contains(&text));
        files.push(text);
    }
    // A seed means the same ranges in every release.
    let first = "boss 248 turns 50 other 374 374 0 0 warcaster 498 531 1 3 kymer 434 468 2 3 \
                 apothecary 434 468 1 2 other 429 429 0 0";
    assert!(files[0].split_whitespace().eq(first.split(' ')));
}
