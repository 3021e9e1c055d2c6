//! `cargo bench --bench bisim_figures [-- merc | boa | growth]`: the tables of docs/performance.md.
//!
//! The `merc` table needs ../shared. It builds benches/peers/merc, which takes minutes the first
//! time, unless `PODIUM_MERC` names that program. The `boa` table needs ../shared too, and
//! `PODIUM_BOA` must name a release build of BoA (github.com/julesjacobs/boa).

mod common;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use common::harness::{Workspace, finish, repo, shared, variants};

const RUNS: usize = 5;
/// A peer gets fewer runs, because it takes seconds and its times vary less.
const PEER_RUNS: usize = 3;

/// These times are in milliseconds. Reading includes indexing by source state, as it does in merc.
#[derive(Clone, Copy)]
struct Times {
    read: f64,
    refine: f64,
    reported: f64,
}

fn main() {
    let words: Vec<String> = env::args().skip(1).collect();
    // `cargo test --all-targets` runs benchmarks too, without this flag.
    let is_benchmark = words.iter().any(|word| word == "--bench");
    let is_wanted =
        |table: &str| is_benchmark && (words.len() == 1 || words.iter().any(|word| word == table));
    if is_wanted("merc")
        && let Some(data) = shared("data/bisim")
    {
        beside_merc(&data);
    }
    if is_wanted("boa")
        && let Some(data) = shared("data/bisim")
    {
        match env::var_os("PODIUM_BOA") {
            Some(boa) => beside_boa(&data, &std::path::absolute(boa).unwrap()),
            None => println!("left out: the table with BoA, because PODIUM_BOA is not set"),
        }
    }
    if is_wanted("growth") {
        growth();
    }
}

/// Returns each system's name, and the flags of `podium gen bisim` for it.
fn large_systems(data: &Path) -> [(&'static str, String); 4] {
    let product = |a: &str, b: &str| format!("product '{0}/{a}.aut' '{0}/{b}.aut'", data.display());
    [
        ("vasy_0_1 × vasy_8_24", product("vasy_0_1", "vasy_8_24")),
        ("vasy_1_4 × cwi_1_2", product("vasy_1_4", "cwi_1_2")),
        ("chain 1M", "chain 1000000".into()),
        ("fibonacci 27", "fibonacci 27".into()),
    ]
}

fn beside_merc(data: &Path) {
    let merc = env::var_os("PODIUM_MERC").map_or_else(build_merc, PathBuf::from);
    let variants = &variants()[1..];
    println!(
        "| System | Program | Read, ms | Refine, ms | `Time:`, ms | merc / read | merc / refine |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|");
    let small = [
        ("fan-out 40,000", Some("fan-out 40000".into())),
        ("vasy_40_60", None),
    ];
    let large = large_systems(data).map(|(name, flags)| (name, Some(flags)));
    for (name, flags) in large.into_iter().chain(small) {
        let workspace = Workspace::new();
        let file = flags.map_or(data.join("vasy_40_60.aut"), |flags| {
            generate(&workspace, &flags)
        });
        let mut commands = vec![(
            workspace.program(&merc, &format!("'{}'", file.display())),
            PEER_RUNS,
        )];
        commands.extend(
            variants
                .iter()
                .map(|variant| (solve(&workspace, variant, &file), RUNS)),
        );
        let (times, results) = interleaved(&mut commands);
        assert!(
            results.iter().all(|result| *result == results[0]),
            "{name}: {results:?}"
        );
        for (program, own) in ["merc"].iter().chain(variants).zip(&times) {
            let Times {
                read,
                refine,
                reported,
            } = own;
            let gains = (times[0].read / read, times[0].refine / refine);
            println!(
                "| {name} | {program} | {read:.1} | {refine:.1} | {reported:.1} | {:.1}× | {:.1}× |",
                gains.0, gains.1
            );
        }
    }
}

/// BoA reads its own binary format, so only refining is compared.
fn beside_boa(data: &Path, boa: &Path) {
    println!("\n| System | Refine, ms: BoA | `tuned` | BoA / `tuned` |");
    println!("|---|--:|--:|--:|");
    for (name, flags) in large_systems(data) {
        let workspace = Workspace::new();
        let file = generate(&workspace, &flags);
        let on_file =
            |action, file: &Path| workspace.program(boa, &format!("{action} '{}'", file.display()));
        finish(&mut on_file("convert", &file)).success();
        let (times, results) = interleaved(&mut [
            (on_file("nlogn", &file.with_extension("boa")), PEER_RUNS),
            (solve(&workspace, "tuned", &file), RUNS),
        ]);
        let classes = |result: &str| result.split(' ').nth(1).map(String::from);
        assert!(
            results
                .iter()
                .all(|result| classes(result) == classes(&results[0])),
            "{name}: {results:?}"
        );
        let (peer, own) = (times[0].refine, times[1].refine);
        println!("| {name} | {peer:.0} | {own:.0} | {:.1}× |", peer / own);
    }
}

fn growth() {
    println!(
        "\n| Small | Large | Transitions | Refine, ms | Time for 10× the input | With reading | Memory / (40 m + 64 n) |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|");
    for sizes in [
        ["chain 1000000", "chain 10000000"],
        ["fibonacci 22", "fibonacci 27"],
        ["fibonacci 27", "fibonacci 32"],
        ["fan-out 400000", "fan-out 4000000"],
        [
            "product random:150 random:1500",
            "product random:1500 random:1500",
        ],
        ["random 300000", "random 3000000"],
    ] {
        let workspace = Workspace::new();
        let files = sizes.map(|flags| generate(&workspace, flags));
        let [(few, _), (many, states)] = files.each_ref().map(|file| transitions_and_states(file));
        let mut commands = files.map(|file| (solve(&workspace, "tuned", &file), 3));
        let (times, _) = interleaved(&mut commands);
        let growth = |time: fn(Times) -> f64| time(times[1]) / time(times[0]) * 10.0 * few / many;
        println!(
            "| {} | {} | {few} → {many} | {:.0} → {:.0} | {:.1}× | {:.1}× | {:.2} |",
            sizes[0],
            sizes[1],
            times[0].refine,
            times[1].refine,
            growth(|times| times.refine),
            growth(|times| times.read + times.refine),
            peak_bytes(&mut commands[1].0) / (40.0 * many + 64.0 * states),
        );
    }
}

fn build_merc() -> PathBuf {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("merc");
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["build", "--release", "--locked", "--examples"])
        .arg("--target-dir")
        .arg(&target);
    assert!(
        cargo
            .current_dir(repo("benches/peers/merc"))
            .status()
            .unwrap()
            .success()
    );
    target.join("release/examples/merc-peer")
}

fn generate(workspace: &Workspace, flags: &str) -> PathBuf {
    let file = workspace.path(
        workspace
            .run(&format!("gen bisim {flags}"))
            .success()
            .stdout
            .trim(),
    );
    // Sync the file, or the disk would still be busy during the first runs.
    fs::File::open(&file).unwrap().sync_all().unwrap();
    file
}

fn solve(workspace: &Workspace, variant: &str, file: &Path) -> Command {
    workspace.command(&format!(
        "solve bisim --variant {variant} --time '{}'",
        file.display()
    ))
}

fn transitions_and_states(file: &Path) -> (f64, f64) {
    let mut header = String::new();
    BufReader::new(fs::File::open(file).unwrap())
        .read_line(&mut header)
        .unwrap();
    let numbers: Vec<f64> = header
        .split([',', ')'])
        .filter_map(|word| word.trim().parse().ok())
        .collect();
    (numbers[0], numbers[1])
}

/// Runs the commands in turn, each the given number of times. Returns medians and results.
fn interleaved(commands: &mut [(Command, usize)]) -> (Vec<Times>, Vec<String>) {
    let mut samples = vec![Vec::new(); commands.len()];
    let mut results = Vec::new();
    for turn in 0..RUNS {
        for ((command, runs), samples) in commands.iter_mut().zip(&mut samples) {
            if turn < *runs {
                let finished = finish(command).success();
                samples.push(times_in(&finished.stdout));
                // BoA prints no checksum, but only the number of classes.
                let classes = number_after("n_states_min:", &finished.stdout);
                results.push(
                    classes
                        .map_or_else(|| finished.result(), |classes| format!("Result: {classes}")),
                );
            }
        }
    }
    let medians = samples.iter().map(|samples| {
        let median = |field: fn(&Times) -> f64| {
            let mut values: Vec<f64> = samples.iter().map(field).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        Times {
            read: median(|times| times.read),
            refine: median(|times| times.refine),
            reported: median(|times| times.reported),
        }
    });
    (medians.collect(), results)
}

fn times_in(stdout: &str) -> Times {
    let seconds = |words: [&str; 2]| {
        words
            .into_iter()
            .find_map(|word| number_after(word, stdout))
    };
    let reported = 1e3 * seconds(["Time:", "selfreport_time_s:"]).expect("the time to refine");
    match ["load", "preprocess", "algorithm"].map(|word| number_after(word, stdout)) {
        [Some(load), Some(preprocess), Some(refine)] => Times {
            read: load + preprocess,
            refine,
            reported,
        },
        _ => Times {
            read: 1e3 * seconds(["Load:", "parsing_time_s:"]).expect("the time to read"),
            refine: reported,
            reported,
        },
    }
}

fn number_after(word: &str, text: &str) -> Option<f64> {
    let number = text
        .split_whitespace()
        .skip_while(|found| *found != word)
        .nth(1)?;
    number.trim_end_matches(',').parse().ok()
}

/// Returns the peak resident memory without the mapped file. It is sampled every millisecond.
fn peak_bytes(command: &mut Command) -> f64 {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let mut peak = 0.0_f64;
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        peak = peak.max(number_after("RssAnon:", &status).unwrap_or(0.0) * 1024.0);
        thread::sleep(Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success());
    peak
}
