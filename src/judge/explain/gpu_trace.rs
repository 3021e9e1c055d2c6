//! Traces a program's kernels and copies, and sums them up. reference/projects/kernel_meter.c
//! writes the trace.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::code::Code;
use super::results::{Copies, Gap, GpuActivity, Kernel};
use super::traced_run::{BINUTILS, Measured, Subject, largest, totals};
use crate::gpu::{Launch, Resources};
use crate::judge::case_run::Role;
use crate::judge::gpu_work;
use crate::runner::Process;

const TIMELINE_STEPS: usize = 240;
const MOST_KERNELS: usize = 12;
const MOST_GAPS: usize = 3;
const MOST_NAME_LETTERS: usize = 80;
const MOST_SYMBOL_LETTERS: usize = 2000;
const NO_CUPTI: &str = "podium found no CUPTI library, or the program never started CUDA; install the CUDA toolkit's CUPTI, or name the library in PODIUM_CUPTI";

/// A kernel's launch, or a copy.
struct Span<'a> {
    /// From the start of the judge's clock.
    seconds: Range<f64>,
    /// A kernel's symbol, or a copy's direction.
    name: &'a str,
    launch: Option<Launch>,
    bytes: u64,
}

impl Span<'_> {
    fn time_s(&self) -> f64 {
        self.seconds.end - self.seconds.start
    }
}

pub fn take(subject: &Subject, code: &Code) -> Measured<GpuActivity> {
    let Some(metered) = gpu_work::with_meter(subject.judge, subject.runnable)? else {
        return Ok(Err("`cc` is not on the PATH; install gcc".to_owned()));
    };
    let prepare = |process: &mut Process| {
        drop(
            process
                .environment
                .insert("PODIUM_GPU_TRACE".into(), "1".into()),
        )
    };
    let traces = match subject.trace(&metered, (subject.workers, Role::Traced), &prepare)? {
        Ok(traces) if traces.files.is_empty() => return Ok(Err(NO_CUPTI.to_owned())),
        Ok(traces) => traces,
        Err(cause) => return Ok(Err(cause)),
    };
    let text = traces.text();
    let spans = read_spans(&text, &traces.clock_ns);
    let symbols = BTreeSet::from_iter(spans.iter().map(|span| span.name));
    let input = String::from_iter(symbols.iter().map(|symbol| format!("{symbol}\n")));
    // Without the tool, the symbols themselves will do.
    let plain = subject
        .run_tool(&["c++filt", "--no-params"], &input, BINUTILS)?
        .unwrap_or(input);
    let names = BTreeMap::from_iter(symbols.into_iter().zip(plain.lines()));
    let time_s = traces.clock_ns.end.saturating_sub(traces.clock_ns.start) as f64 / 1e9;
    Ok(Ok(sum_up(
        &spans,
        time_s,
        &names,
        Resources::find().ok(),
        code,
    )))
}

/// In the order of their starts. What lies outside the judge's clock, or makes no sense, is left out.
fn read_spans<'a>(text: &'a str, clock_ns: &Range<u64>) -> Vec<Span<'a>> {
    let span = |line: &'a str| {
        let words = Vec::from_iter(line.splitn(12, ' '));
        let number = |index: usize| words.get(index)?.parse::<u32>().ok();
        let moment = |index: usize| {
            let moment: u64 = words.get(index)?.parse().ok()?;
            Some(moment.min(clock_ns.end).saturating_sub(clock_ns.start) as f64 / 1e9)
        };
        let seconds = Some(moment(1)?..moment(2)?).filter(|seconds| !seconds.is_empty())?;
        let (name, launch, bytes) = match words[..] {
            [
                "copy",
                _,
                _,
                direction @ ("to-gpu" | "from-gpu" | "memset" | "other"),
                bytes,
            ] => (direction, None, bytes.parse().ok()?),
            ["kernel", .., name] if words.len() == 12 => {
                let launch = Launch {
                    grid: [number(3)?, number(4)?, number(5)?],
                    block: [number(6)?, number(7)?, number(8)?],
                    registers: number(9)?,
                    shared_bytes: number(10)?,
                };
                (name, Some(launch), 0)
            }
            _ => return None,
        };
        Some(Span {
            seconds,
            name,
            launch,
            bytes,
        })
    };
    let mut spans = Vec::from_iter(text.lines().filter_map(span));
    spans.sort_by(|a, b| a.seconds.start.total_cmp(&b.seconds.start));
    spans
}

fn sum_up(
    spans: &[Span],
    time_s: f64,
    names: &BTreeMap<&str, &str>,
    gpu: Option<Resources>,
    code: &Code,
) -> GpuActivity {
    let name_of = |span: &Span| short_name(names.get(span.name).unwrap_or(&span.name));
    let (launches, copies): (Vec<_>, Vec<_>) = spans.iter().partition(|span| span.launch.is_some());
    let by_name = |spans: &[&Span]| {
        totals(
            spans
                .iter()
                .map(|span| (span.name.to_owned(), span.time_s())),
        )
    };
    let kernel = |(symbol, time_s): (String, f64)| {
        let own = Vec::from_iter(launches.iter().filter(|span| span.name == symbol));
        let (launch, _) = largest(
            own.iter()
                .filter_map(|span| Some((span.launch?, span.time_s()))),
        )?;
        let name = name_of(own[0]);
        let bare = name.split('<').next()?.rsplit("::").next()?;
        let launches_it = |line: &str| {
            let before = line
                .split_once("<<<")
                .map(|(before, _)| before.split('<').next().unwrap_or_default().trim_end());
            before
                .and_then(|before| before.strip_suffix(bare))
                .is_some_and(|rest| {
                    !rest.ends_with(|letter: char| letter.is_alphanumeric() || letter == '_')
                })
        };
        Some(Kernel {
            place: code.only_line(launches_it),
            launches: own.len(),
            time_s,
            grid: launch.grid,
            block: launch.block,
            registers: launch.registers,
            shared_bytes: launch.shared_bytes,
            occupancy: gpu.map(|gpu| gpu.occupancy(launch)),
            name,
            symbol: symbol.chars().take(MOST_SYMBOL_LETTERS).collect(),
        })
    };
    let in_direction = |(direction, time_s): (String, f64)| {
        let own = || copies.iter().filter(|span| span.name == direction);
        Copies {
            count: own().count(),
            bytes: own().fold(0, |sum: u64, span| sum.saturating_add(span.bytes)),
            time_s,
            direction,
        }
    };
    let (mut gaps, mut idle_from) = (Vec::new(), 0.0_f64);
    for next in spans.iter().map(Some).chain([None]) {
        let until = next.map_or(time_s, |span| span.seconds.start);
        gaps.push((idle_from, (until - idle_from).max(0.0), next));
        idle_from = idle_from.max(next.map_or(0.0, |span| span.seconds.end));
    }
    let idle_s: f64 = gaps.iter().map(|gap| gap.1).sum();
    gaps.sort_by(|a, b| b.1.total_cmp(&a.1));
    let gap = |&(start_s, time_s, next): &(f64, f64, Option<&Span>)| Gap {
        start_s,
        time_s,
        before: next.map(name_of),
    };
    GpuActivity {
        time_s,
        busy_s: (time_s - idle_s).max(0.0),
        multiprocessors: gpu.map_or(0, |gpu| gpu.multiprocessors),
        kernels: by_name(&launches)
            .into_iter()
            .take(MOST_KERNELS)
            .filter_map(kernel)
            .collect(),
        copies: by_name(&copies).into_iter().map(in_direction).collect(),
        gaps: gaps
            .iter()
            .take(MOST_GAPS)
            .filter(|gap| gap.1 > 0.0)
            .map(gap)
            .collect(),
        kernel_timeline: timeline(&launches, time_s),
        copy_timeline: timeline(&copies, time_s),
    }
}

fn timeline(spans: &[&Span], time_s: f64) -> Vec<f64> {
    let mut steps = vec![0.0; TIMELINE_STEPS];
    for span in spans {
        let [start, end] = [span.seconds.start, span.seconds.end]
            .map(|time| time / time_s * TIMELINE_STEPS as f64);
        for (index, step) in steps
            .iter_mut()
            .enumerate()
            .take(end.ceil() as usize)
            .skip(start as usize)
        {
            *step += end.min(index as f64 + 1.0) - start.max(index as f64);
        }
    }
    // Rounding up keeps a brief kernel visible.
    steps
        .iter()
        .map(|step: &f64| (step.min(1.0) * 100.0).ceil() / 100.0)
        .collect()
}

/// The kernels of CUB and Thrust have names of hundreds of letters. Of such a name, only the library
/// and the function are kept.
fn short_name(name: &str) -> String {
    let name = name
        .trim_start_matches("void ")
        .replace("(anonymous namespace)::", "");
    if name.len() <= MOST_NAME_LETTERS {
        return name;
    }
    let path = Vec::from_iter(name.split('<').next().unwrap_or_default().split("::"));
    let short = match path[..] {
        [library, _, .., function] => format!("{library}::{function}"),
        _ => name.clone(),
    };
    short.chars().take(MOST_NAME_LETTERS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::judge::explain::code::tests::code_of;
    use crate::testing::feed_damaged;

    const TRACE: &str = "kernel 5 9 1 1 1 1 1 1 8 0 early\nkernel 1500000000 1750000000 8 2 1 256 1 1 32 0 _Z3addPf\n\
                         copy 1250000000 1625000000 to-gpu 4096\nkernel 1875000000 2500000000 1 1 1 32 1 1 32 0 _Z3addPf\n";

    fn read(trace: &str) -> GpuActivity {
        let code = code_of(&[(
            "a.cu",
            "__global__ void add(float *a) {}\nre_add<<<1, 1>>>();\n  add<<<8, 256>>>(a);",
        )]);
        let spans = read_spans(trace, &(1_000_000_000..2_000_000_000));
        sum_up(&spans, 1.0, &[("_Z3addPf", "add")].into(), None, &code)
    }

    #[test]
    fn overlapping_work_counts_once_and_only_on_the_judges_clock() {
        let found = read(TRACE);
        let [kernel] = &found.kernels[..] else {
            panic!()
        };
        assert_eq!(
            (&*kernel.name, kernel.launches, kernel.time_s, kernel.grid),
            ("add", 2, 0.375, [8, 2, 1])
        );
        assert_eq!(kernel.place.as_ref().map(|place| place.line), Some(3));
        assert_eq!((found.busy_s, found.copies[0].bytes), (0.625, 4096));
        let gaps = Vec::from_iter(
            found
                .gaps
                .iter()
                .map(|gap| (gap.start_s, gap.time_s, gap.before.as_deref())),
        );
        assert_eq!(
            gaps,
            [(0.0, 0.25, Some("to-gpu")), (0.75, 0.125, Some("add"))]
        );
        assert_eq!(
            found.kernel_timeline.iter().sum::<f64>(),
            0.375 * TIMELINE_STEPS as f64
        );
    }

    #[test]
    fn only_a_long_name_loses_its_namespaces_and_template_arguments() {
        let of_cub = "void cub::CUB_300001_SM_900::detail::scan::DeviceScanKernel<cub::CUB_300001_SM_900::detail::scan::policy_hub<int> >";
        assert_eq!(
            [of_cub, "void a::b::add<4>"].map(short_name),
            ["cub::DeviceScanKernel", "a::b::add<4>"]
        );
    }

    #[test]
    fn a_damaged_trace_gives_only_times_within_the_run() {
        feed_damaged(&[TRACE], 1000, |bytes| {
            let found = read(&String::from_utf8_lossy(bytes));
            assert!(
                (0.0..=1.0).contains(&found.busy_s)
                    && found
                        .copy_timeline
                        .iter()
                        .all(|step| (0.0..=1.0).contains(step))
            );
            !found.copies.is_empty()
        });
    }
}
