//! A program's usage, findings and explanation, as blocks that each format draws in its own way.

use super::wording;
use crate::config::REFERENCE;
use crate::judge::explain::{Capacity, Cause, Explanation, Finding, GpuActivity, HotLine};
use crate::judge::{CaseResult, Entry, Report};
use crate::support::units::{count, percent, quantity, significant, time};

const TIMELINE_COLUMNS: usize = 80;
const MOST_WAITS: usize = 3;

/// Any text in a block may come from a student's program.
pub enum Block<'a> {
    Heading(String),
    Paragraph(String),
    Findings(&'a [Finding]),
    /// A heading that starts with `>` is for a column of numbers, and one with `|` for code.
    Table(Vec<&'static str>, Vec<Vec<String>>),
    Timeline(&'a GpuActivity),
    /// A title, and text that is long.
    Listing(&'a str, &'a str),
}

pub fn blocks<'a>(report: &Report, entry: &'a Entry) -> Vec<Block<'a>> {
    let mut blocks = Vec::new();
    if let Some(capacity) = entry.capacity {
        blocks.push(Block::Heading("What it used".to_owned()));
        blocks.push(usage(report, entry, capacity));
    }
    if let Some(first) = entry.findings.first() {
        blocks.push(Block::Heading(format!(
            "What slows it down on case {}",
            first.case
        )));
        blocks.push(Block::Findings(&entry.findings));
    }
    if entry.findings.is_empty()
        && entry.explanation.is_none()
        && entry
            .capacity
            .is_some_and(|own| own.on_gpu || own.cores > 1)
    {
        let hint = "--explain shows where its time goes. A thread that spins while it waits counts as busy here.";
        blocks.push(Block::Paragraph(hint.to_owned()));
    }
    blocks.extend(entry.explanation.iter().flat_map(explanation));
    blocks
}

/// Leaves out the columns that have nothing in them.
fn table(headings: &[&'static str], rows: Vec<Vec<String>>) -> Block<'static> {
    let is_used = Vec::from_iter(
        (0..headings.len()).map(|column| rows.iter().any(|row| !row[column].is_empty())),
    );
    fn used<T>(cells: impl IntoIterator<Item = T>, is_used: &[bool]) -> Vec<T> {
        cells
            .into_iter()
            .zip(is_used)
            .filter_map(|(cell, &is_used)| is_used.then_some(cell))
            .collect()
    }
    Block::Table(
        used(headings.iter().copied(), &is_used),
        rows.into_iter().map(|row| used(row, &is_used)).collect(),
    )
}

/// A share that may be far under 1%.
fn fine_percent(share: f64) -> String {
    match share {
        ..0.0005 => "<0.1%".to_owned(),
        ..0.095 => format!("{:.1}%", 100.0 * share),
        _ => percent(share),
    }
}

fn usage(report: &Report, entry: &Entry, capacity: Capacity) -> Block<'static> {
    let row = |result: &CaseResult| {
        let (usage, time_s) = (result.usage?, result.time_on(report.clock)?);
        let work = report
            .cases
            .iter()
            .find(|case| case.case == result.case)?
            .work;
        // A rate above the limit comes from a better algorithm, for which the limit does not hold.
        let of_limit = work
            .zip(capacity.limit_per_s)
            .map(|(work, limit)| work / time_s / limit)
            .filter(|&share| share <= 1.0);
        let counters = usage.counters;
        let ratio = |part: Option<u64>, whole: Option<u64>| {
            Some(part? as f64 / whole.filter(|&whole| whole > 0)? as f64)
        };
        let per_thousand =
            |part| ratio(part, counters.instructions).map(|ratio| significant(1000.0 * ratio));
        let cells = [
            Some(result.case.clone()),
            Some(format!(
                "{:.1} of {}",
                usage.busy_cores.min(report.machine.cores as f64),
                capacity.cores
            )),
            Some(quantity(usage.peak_memory_bytes as f64, "B")),
            wording::rate(report, result),
            peer(report, entry, &result.case, capacity)
                .map(|(name, peer_s)| format!("{} of {name}", fine_percent(peer_s / time_s))),
            of_limit.map(fine_percent),
            ratio(counters.instructions, counters.cycles).map(significant),
            per_thousand(counters.cache_misses),
            per_thousand(counters.branch_misses),
        ];
        Some(Vec::from(cells.map(Option::unwrap_or_default)))
    };
    let headings = [
        "case",
        ">busy cores",
        ">memory",
        ">rate",
        ">speed",
        ">of the machine's limit",
        ">instructions a cycle",
        ">cache misses in 1000",
        ">wrong branches in 1000",
    ];
    table(&headings, entry.cases.iter().filter_map(row).collect())
}

/// The variant that uses the same hardware, or else the fastest, and its time on `case`.
fn peer<'a>(
    report: &'a Report,
    entry: &Entry,
    case: &str,
    capacity: Capacity,
) -> Option<(&'a str, f64)> {
    let like = match capacity.on_gpu {
        true => "cuda",
        false
            if capacity.cores == 1
                || entry
                    .findings
                    .iter()
                    .any(|own| own.code == Cause::OneThread) =>
        {
            "tuned"
        }
        false => "rayon",
    };
    let variants = report
        .entries
        .iter()
        .filter(|other| other.built_in && other.name != REFERENCE && other.is_accepted());
    let timed = variants.filter_map(|other| {
        Some((
            other.name.as_str(),
            other.case(case)?.time_on(report.clock)?,
        ))
    });
    timed.min_by(|a, b| (a.0 != like).cmp(&(b.0 != like)).then(a.1.total_cmp(&b.1)))
}

fn explanation(found: &Explanation) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    if let Some(gpu) = &found.gpu {
        blocks.push(Block::Heading(format!("The GPU on case {}", found.case)));
        blocks.extend(gpu_activity(gpu));
    }
    if !found.lines.is_empty() {
        let row = |line: &HotLine| {
            vec![
                fine_percent(line.share),
                line.place.to_string(),
                line.activity.clone(),
                line.source.clone(),
            ]
        };
        blocks.push(Block::Heading(format!(
            "The hottest lines on case {}",
            found.case
        )));
        blocks.push(table(
            &[">time", "line", "doing", "|source"],
            found.lines.iter().map(row).collect(),
        ));
    }
    if found.workers.len() > 1 {
        blocks.extend(workers(found));
    }
    blocks.extend(found.notes.iter().cloned().map(Block::Paragraph));
    blocks.extend(
        found
            .listings
            .iter()
            .map(|listing| Block::Listing(&listing.title, &listing.text)),
    );
    blocks
}

fn workers(found: &Explanation) -> [Block<'static>; 2] {
    let all_s: f64 = found.workers.iter().map(|worker| worker.computing_s).sum();
    let has_ranks = found.workers.iter().any(|worker| worker.rank > 0);
    let has_threads = found.workers.iter().any(|worker| worker.thread > 0);
    let rows = found.workers.iter().map(|worker| {
        let waits = worker.waiting_s.iter().take(MOST_WAITS);
        let waiting_s = worker.waiting_s.iter().fold(0.0, |sum, wait| sum + wait.1);
        let cells = [
            has_ranks.then(|| worker.rank.to_string()),
            has_threads.then(|| worker.thread.to_string()),
            Some(time(worker.computing_s)),
            (all_s > 0.0).then(|| fine_percent(worker.computing_s / all_s)),
            (waiting_s > 0.0).then(|| time(waiting_s)),
            Some(
                Vec::from_iter(waits.map(|(what, seconds)| format!("{what} {}", time(*seconds))))
                    .join(", "),
            ),
        ];
        Vec::from(cells.map(Option::unwrap_or_default))
    });
    [
        Block::Heading(
            if has_ranks {
                "Each rank's time"
            } else {
                "Each thread's time"
            }
            .to_owned(),
        ),
        table(
            &[
                ">rank",
                ">thread",
                ">computing",
                ">share",
                ">waiting",
                "mostly in",
            ],
            rows.collect(),
        ),
    ]
}

fn gpu_activity(gpu: &GpuActivity) -> Vec<Block<'_>> {
    let sides = |sides: [u32; 3]| {
        let used = sides.iter().rposition(|&side| side != 1).unwrap_or(0);
        Vec::from_iter(sides[..=used].iter().map(u32::to_string)).join("×")
    };
    let kernels = gpu.kernels.iter().map(|kernel| {
        let shared = (kernel.shared_bytes > 0).then(|| quantity(kernel.shared_bytes.into(), "B"));
        vec![
            kernel.name.clone(),
            kernel.launches.to_string(),
            time(kernel.time_s),
            sides(kernel.grid),
            sides(kernel.block),
            kernel.registers.to_string(),
            shared.unwrap_or_default(),
            kernel.occupancy.map(fine_percent).unwrap_or_default(),
        ]
    });
    let copies = (gpu.copies.iter()).map(|own| {
        vec![
            own.direction.clone(),
            own.count.to_string(),
            time(own.time_s),
            quantity(own.bytes as f64, "B"),
        ]
    });
    let gaps = gpu.gaps.iter().map(|gap| {
        vec![
            time(gap.time_s),
            if gap.start_s > 0.0 {
                time(gap.start_s)
            } else {
                "the start".to_owned()
            },
            gap.before.clone().unwrap_or("the answer".to_owned()),
        ]
    });
    let launches = gpu.kernels.iter().map(|kernel| kernel.launches).sum();
    let summary = format!(
        "In a traced run of {}, the GPU was busy for {}, with {}.",
        time(gpu.time_s),
        time(gpu.busy_s),
        count(launches, "kernel run")
    );
    let tables = [
        table(
            &[
                "|kernel",
                ">launches",
                ">time",
                ">grid",
                ">block",
                ">registers",
                ">shared memory",
                ">occupancy",
            ],
            kernels.collect(),
        ),
        table(&["copy", ">calls", ">time", ">size"], copies.collect()),
        table(&[">longest gaps", ">from", "until"], gaps.collect()),
    ];
    let tables = tables
        .into_iter()
        .filter(|table| !matches!(table, Block::Table(_, rows) if rows.is_empty()));
    [Block::Paragraph(summary), Block::Timeline(gpu)]
        .into_iter()
        .chain(tables)
        .collect()
}

/// The timeline's rows, each with its name.
pub fn lanes(gpu: &GpuActivity) -> [(&'static str, &[f64]); 2] {
    [
        ("kernels", &gpu.kernel_timeline),
        ("copies", &gpu.copy_timeline),
    ]
}

/// The timeline in letters. A higher bar means that more of that moment was used.
pub fn timeline_text(gpu: &GpuActivity) -> String {
    const BARS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let lane = |(name, steps): (&str, &[f64])| {
        let columns = steps.chunks(steps.len().div_ceil(TIMELINE_COLUMNS).max(1));
        let bar = |steps: &[f64]| {
            BARS[((8.0 * steps.iter().sum::<f64>() / steps.len() as f64).ceil() as usize).min(8)]
        };
        format!("{name:8}{}\n", String::from_iter(columns.map(bar)))
    };
    String::from_iter(lanes(gpu).map(lane))
        + &format!("{:8}0{:>2$}", "", time(gpu.time_s), TIMELINE_COLUMNS - 1)
}
