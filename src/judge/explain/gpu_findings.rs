//! What a GPU's timeline says about a program.
//!
//! Tracing slows the host down but not the GPU, so the GPU's times are set against the judged time.

use super::code::{Code, at};
use super::results::{Cause, Finding, GpuActivity, Kernel, Place};
use super::samples::{Activity, Profile};
use super::traced_run::{Subject, largest};
use crate::support::units::{count, percent, quantity, time};

const NOTABLE: f64 = 0.3;
const NOTABLE_IDLING: f64 = 0.6;
/// Setting the GPU up takes about this long in any program.
const LEAST_IDLE_S: f64 = 0.005;
/// The least that the host spends on starting a kernel or a copy.
const CALL_S: f64 = 3e-6;
/// A kernel that is shorter than this is not worth its launch.
const BRIEF_KERNEL_S: f64 = 1e-5;
const MANY_LAUNCHES: usize = 200;
/// A launch with less than this part of the GPU's threads cannot hide any latency.
const LEAST_OCCUPANCY: f64 = 0.05;

/// `earlier` are the findings from the timed runs.
pub fn of(
    subject: &Subject,
    gpu: &GpuActivity,
    host: (Option<&Profile>, &Code),
    earlier: &[Finding],
) -> Vec<Finding> {
    let idle_s = (subject.judged_s - gpu.busy_s).max(0.0);
    let mut found = Vec::from_iter(
        [
            many_launches(subject, gpu, idle_s),
            copies_dominate(subject, gpu, host),
        ]
        .into_iter()
        .flatten(),
    );
    // Those keep the GPU idle too, and say why.
    if found.is_empty() {
        let explained: f64 = earlier.iter().map(|finding| finding.cost).sum();
        found.extend(gpu_idle(
            subject,
            gpu,
            host.0,
            idle_s - explained * subject.judged_s,
        ));
    }
    found.extend(
        gpu.kernels
            .iter()
            .find_map(|kernel| small_grid(subject, gpu, kernel)),
    );
    found
}

fn is_brief(kernel: &Kernel) -> bool {
    kernel.time_s < BRIEF_KERNEL_S * kernel.launches as f64
}

fn many_launches(subject: &Subject, gpu: &GpuActivity, idle_s: f64) -> Option<Finding> {
    let brief = || gpu.kernels.iter().filter(|kernel| is_brief(kernel));
    let launches: usize = brief().map(|kernel| kernel.launches).sum();
    let most = brief().max_by_key(|kernel| kernel.launches)?;
    // With a wait after each launch, the host needs several times its least.
    let lost_s = brief().map(|kernel| kernel.time_s).sum::<f64>()
        + idle_s.min(4.0 * CALL_S * launches as f64);
    let share = (lost_s / subject.judged_s).min(1.0);
    let text = format!(
        "`{}`{} was launched {} times, and ran for only {} each time. A launch costs about as much, so brief kernels take up to {} of \
         the time. Move the loop around the launch into the kernel, so that one launch does many steps.",
        most.name,
        at(most.place.as_ref()),
        most.launches,
        time(most.time_s / most.launches as f64),
        percent(share)
    );
    (launches >= MANY_LAUNCHES && share >= NOTABLE).then(|| {
        subject
            .finding(Cause::ManyLaunches, share, text)
            .at(most.place.as_ref())
    })
}

fn copies_dominate(
    subject: &Subject,
    gpu: &GpuActivity,
    (profile, code): (Option<&Profile>, &Code),
) -> Option<Finding> {
    let copies = || {
        gpu.copies
            .iter()
            .filter(|copies| copies.direction.ends_with("-gpu"))
    };
    let (number, bytes) = copies().fold((0, 0.0), |(number, bytes), own| {
        (number + own.count, bytes + own.bytes as f64)
    });
    let copy_s = copies().map(|own| own.time_s).sum::<f64>() + CALL_S * number as f64;
    let kernel_s = gpu
        .kernels
        .iter()
        .fold(0.0, |sum, kernel| sum + kernel.time_s);
    let share = (copy_s / subject.judged_s).min(1.0);
    let place = host_place(profile, |activity, place| {
        *activity == Activity::Gpu && code.quote(place).contains("Memcpy")
    });
    let text = format!(
        "Copies between the host and the GPU took {} of the time ({}, with {} in {}{}), and the kernels only {}. \
         Keep the data on the GPU between kernels, and copy back only the answer.",
        percent(share),
        time(copy_s),
        quantity(bytes, "B"),
        count(number, "call"),
        place.map_or(String::new(), |place| format!(", mostly at {place}")),
        time(kernel_s)
    );
    (share >= NOTABLE && copy_s > kernel_s).then(|| {
        subject
            .finding(Cause::CopiesDominate, share, text)
            .at(place)
    })
}

fn gpu_idle(
    subject: &Subject,
    gpu: &GpuActivity,
    profile: Option<&Profile>,
    idle_s: f64,
) -> Option<Finding> {
    let share = idle_s / subject.judged_s;
    // A thread that waits for a kernel is in a CUDA call too, so only the time in the gaps counts.
    let waits = |place: &Place| host_s(profile, place) <= gpu.busy_s;
    let place = host_place(profile, |activity, place| {
        *activity != Activity::Gpu || !waits(place)
    });
    let text = format!(
        "The GPU had nothing to do for {} of the time ({}), while the host was busy{}. Move that work to the GPU, do it once, \
         or let it overlap with the kernels, which run while the host goes on.",
        percent(share),
        time(idle_s),
        place.map_or(String::new(), |place| format!(", mostly at {place}"))
    );
    (share >= NOTABLE_IDLING && idle_s >= LEAST_IDLE_S)
        .then(|| subject.finding(Cause::GpuIdle, share, text).at(place))
}

fn small_grid(subject: &Subject, gpu: &GpuActivity, kernel: &Kernel) -> Option<Finding> {
    let size = |sides: [u32; 3]| sides.iter().map(|&side| f64::from(side)).product::<f64>();
    let (blocks, threads) = (size(kernel.grid), size(kernel.block));
    let (occupancy, used) = (
        kernel.occupancy?,
        (blocks / f64::from(gpu.multiprocessors)).min(1.0),
    );
    let is_small = used <= 0.5
        || (occupancy < LEAST_OCCUPANCY && blocks < 2.0 * f64::from(gpu.multiprocessors));
    let share = (kernel.time_s / subject.judged_s).min(1.0);
    let text = format!(
        "`{}`{} took {} of the time with only {} of {}. This GPU has {} multiprocessors, and that grid fills {:.1}% of their threads. \
         Give each thread less work and launch more blocks, at least several for each multiprocessor.",
        kernel.name,
        at(kernel.place.as_ref()),
        percent(share),
        count(blocks as usize, "block"),
        count(threads as usize, "thread"),
        gpu.multiprocessors,
        100.0 * occupancy
    );
    let cost = share * (1.0 - used.min(4.0 * occupancy));
    (is_small && share >= NOTABLE && !is_brief(kernel)).then(|| {
        subject
            .finding(Cause::SmallGrid, cost, text)
            .at(kernel.place.as_ref())
    })
}

fn host_s(profile: Option<&Profile>, place: &Place) -> f64 {
    let samples = profile.into_iter().flat_map(|profile| &profile.samples);
    samples
        .filter(|sample| sample.places.first() == Some(place))
        .map(|sample| sample.span_s)
        .sum()
}

/// Of the lines that are wanted, the one on which the first thread spends most time.
fn host_place(
    profile: Option<&Profile>,
    is_wanted: impl Fn(&Activity, &Place) -> bool,
) -> Option<&Place> {
    let first = profile?.samples.iter().filter(|sample| sample.thread == 0);
    let lines =
        super::traced_run::totals(first.filter_map(|sample| {
            Some(((&sample.activity, sample.places.first()?), sample.span_s))
        }));
    let wanted = lines
        .into_iter()
        .filter(|((activity, place), _)| is_wanted(activity, place));
    largest(wanted.map(|((_, place), span_s)| (place, span_s))).map(|(place, _)| place)
}
