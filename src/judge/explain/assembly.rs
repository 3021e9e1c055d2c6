//! The machine code of the hottest function, or of the longest kernel.

use super::results::{Explanation, Listing};
use super::samples::Profile;
use super::traced_run::{BINUTILS, Measured, Subject, largest, totals};
use crate::support::error::Result;

const MOST_LINES: usize = 600;
const TOOLKIT: &str = "install the CUDA toolkit, and put its bin folder on the PATH";

pub fn add_to(
    explanation: &mut Explanation,
    subject: &Subject,
    profile: Option<&Profile>,
) -> Result<()> {
    let executable = match subject.executable() {
        Ok(path) => path.to_string_lossy(),
        Err(cause) => {
            explanation
                .notes
                .push(format!("No assembly is shown: {cause}."));
            return Ok(());
        }
    };
    let mut listings = Vec::new();
    if subject.on_gpu {
        let symbol = explanation
            .gpu
            .iter()
            .flat_map(|gpu| &gpu.kernels)
            .next()
            .map(|kernel| (&*kernel.symbol, &*kernel.name));
        for language in ["PTX", "SASS"] {
            listings.push((language, kernel(subject, &executable, language, symbol)?));
        }
    } else if let Some(profile) = profile {
        listings.push(("assembly", function(subject, &executable, profile)?));
    }
    for (language, listing) in listings {
        let listing = explanation.or_note(&format!("No {language} is shown"), listing);
        explanation.listings.extend(listing);
    }
    Ok(())
}

fn function(subject: &Subject, executable: &str, profile: &Profile) -> Measured<Listing> {
    let addressed = || {
        profile
            .computing()
            .filter_map(|sample| Some((sample.address.as_ref()?, sample.cpu_s)))
    };
    let named = addressed().filter(|((_, name), _)| name != "??");
    let Some((name, _)) = largest(named.map(|((_, name), cpu_s)| (name, cpu_s))) else {
        return Ok(Err("no function of the program was sampled".to_owned()));
    };
    let own = totals(
        addressed()
            .filter(|((_, own), _)| own == name)
            .map(|((address, _), cpu_s)| (*address, cpu_s)),
    );
    // A function that the compiler has cloned or outlined has another symbol, so addresses select it.
    let (first, last) = own
        .iter()
        .fold((u64::MAX, 0), |(first, last), &(address, _)| {
            (first.min(address), last.max(address))
        });
    let (start, stop) = (
        format!("--start-address={first}"),
        format!("--stop-address={}", last.saturating_add(32)),
    );
    let probe = [
        "objdump",
        "--disassemble",
        "--no-show-raw-insn",
        &start,
        &stop,
        executable,
    ];
    let symbol = match subject.run_tool(&probe, "", BINUTILS)? {
        Ok(printed) => printed.lines().find_map(|line| {
            Some(
                line.strip_suffix(">:")?
                    .split_once('<')?
                    .1
                    .split('+')
                    .next()?
                    .to_owned(),
            )
        }),
        Err(cause) => return Ok(Err(cause)),
    };
    let selection = format!("--disassemble={}", symbol.as_ref().unwrap_or(name));
    let command = [
        "objdump",
        &selection,
        "--no-show-raw-insn",
        "--line-numbers",
        executable,
    ];
    Ok(subject
        .run_tool(&command, "", BINUTILS)?
        .map(|printed| Listing {
            title: format!(
                "Assembly of {} (with each instruction's part of the computing)",
                symbol.as_ref().unwrap_or(name)
            ),
            text: annotate(&printed, &own, profile.computing_s()),
        }))
}

/// A long function is cut to the lines around its hottest instruction.
fn annotate(printed: &str, sampled: &[(u64, f64)], all_s: f64) -> String {
    let address = |line: &str| u64::from_str_radix(line.split_once(":\t")?.0.trim(), 16).ok();
    let body = Vec::from_iter(
        printed
            .lines()
            .skip_while(|line| !line.ends_with(">:"))
            .take_while(|line| !line.starts_with("Disassembly")),
    );
    let mut lines = Vec::new();
    for (index, line) in body.iter().enumerate() {
        if let Some(start) = address(line) {
            // The address of a call points into its last byte.
            let end = body[index + 1..]
                .iter()
                .find_map(|next| address(next))
                .unwrap_or(u64::MAX);
            let own_s = sampled
                .iter()
                .filter(|(own, _)| (start..end).contains(own))
                .fold(0.0, |sum, own| sum + own.1);
            let share = if own_s > 0.0 {
                format!("{:.1}%", 100.0 * own_s / all_s)
            } else {
                String::new()
            };
            lines.push((
                own_s,
                format!("{share:>6} {}", line.trim().replace('\t', " ")),
            ));
        } else if line.starts_with('/') {
            let place = line
                .rsplit('/')
                .next()
                .and_then(|place| place.split(" (").next());
            lines.push((0.0, place.unwrap_or_default().to_owned()));
        }
    }
    lines.dedup();
    let hottest = (0..lines.len())
        .max_by(|&a, &b| lines[a].0.total_cmp(&lines[b].0))
        .unwrap_or(0);
    let skipped = hottest
        .saturating_sub(MOST_LINES / 2)
        .min(lines.len().saturating_sub(MOST_LINES));
    cut(lines.iter().map(|(_, line)| line.as_str()), skipped)
}

fn cut<'a>(lines: impl Iterator<Item = &'a str>, skipped: usize) -> String {
    let mut lines = Vec::from_iter(lines.skip(skipped));
    if lines.len() > MOST_LINES {
        lines.splice(MOST_LINES.., ["…"]);
    }
    lines.splice(..0, (skipped > 0).then_some("…"));
    lines.join("\n")
}

/// Without a `kernel`'s symbol and name, all kernels are listed.
fn kernel(
    subject: &Subject,
    executable: &str,
    language: &str,
    kernel: Option<(&str, &str)>,
) -> Measured<Listing> {
    let flag = format!("--dump-{}", language.to_lowercase());
    let printed = subject.run_tool(&["cuobjdump", &flag, executable], "", TOOLKIT)?;
    let starts = |line: &&str| line.contains(".entry ") || line.contains("Function : ");
    let is_wanted = |line: &&str| {
        kernel.is_none_or(|(symbol, _)| line.split([' ', '(']).any(|word| word == symbol))
    };
    let listing = |printed: String| {
        let mut is_inside = false;
        let own = printed.lines().filter(|line| {
            is_inside = if starts(line) {
                is_wanted(line)
            } else {
                is_inside && !line.starts_with("Fatbin")
            };
            is_inside
        });
        // SASS has each instruction's encoding in comments behind and below it.
        let own = own.map(|line| line.split("/* 0x").next().unwrap_or_default().trim_end());
        let text = cut(
            own.filter(|line| !line.is_empty() && !line.trim_start().starts_with(".loc")),
            0,
        );
        let title = format!(
            "{language} of {}",
            kernel.map_or("the kernels", |(_, name)| name)
        );
        match text.is_empty() {
            true => Err("the executable holds none for that kernel".to_owned()),
            false => Ok(Listing { title, text }),
        }
    };
    Ok(printed.and_then(listing))
}
