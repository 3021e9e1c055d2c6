//! Strong bisimulation: a correct sequential program to start from. The rules are in statement.md.
//! Usage: PROGRAM FILE.aut

use std::collections::HashMap;
use std::error::Error;
use std::time::Instant;

/// State `s` has the (label, target) pairs `steps[offsets[s]..offsets[s + 1]]`.
struct System {
    offsets: Vec<usize>,
    steps: Vec<(u32, u32)>,
}

// ==== PARALLELISE FROM HERE ====

/// Returns each state's class, numbered from 0, and how many classes there are.
fn refine(lts: &System) -> (Vec<u32>, usize) {
    let mut classes = vec![0; lts.offsets.len() - 1];
    let mut count = 1;
    loop {
        let mut numbers = HashMap::new();
        let mut next = Vec::with_capacity(classes.len());
        for ends in lts.offsets.windows(2) {
            // 1. The state's signature: its (label, class) pairs, sorted and without repeats.
            let steps = lts.steps[ends[0]..ends[1]].iter();
            let mut signature: Vec<(u32, u32)> = steps
                .map(|&(label, target)| (label, classes[target as usize]))
                .collect();
            signature.sort_unstable();
            signature.dedup();

            // 2. States with equal signatures share a class.
            let unused = numbers.len() as u32;
            next.push(*numbers.entry(signature).or_insert(unused));
        }
        classes = next;

        // Classes only ever split.
        if numbers.len() == count {
            return (classes, count);
        }
        count = numbers.len();
    }
}

// ==== PARALLELISE UP TO HERE ====

/// Splits `(a, b, c)` at its first and last comma.
fn fields(line: &str) -> Result<[&str; 3], &'static str> {
    let split = || {
        let (first, rest) = line.split_once('(')?.1.split_once(',')?;
        let (middle, last) = rest.trim_end().strip_suffix(')')?.rsplit_once(',')?;
        Some([first, middle, last].map(str::trim_ascii))
    };
    split().ok_or("expected three fields in parentheses")
}

/// The judge's clock starts when the file is opened, so reading it faster counts too.
fn read_system(path: &str) -> Result<System, Box<dyn Error>> {
    let text = std::fs::read_to_string(path)?;
    let mut lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .filter(|line| !line.trim().is_empty());
    let states: usize = fields(lines.next().ok_or("the file is empty")?)?[2].parse()?;

    let mut names = HashMap::new();
    let mut transitions = Vec::new();
    let mut offsets = vec![0; states + 1];
    for line in lines {
        let [source, name, target] = fields(line)?;
        let (source, target): (u32, u32) = (source.parse()?, target.parse()?);
        if source.max(target) as usize >= states {
            return Err("a state is out of range".into());
        }
        let name = name
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
            .unwrap_or(name);
        let unused = names.len() as u32;
        transitions.push((source, *names.entry(name).or_insert(unused), target));
        offsets[source as usize + 1] += 1;
    }

    transitions.sort_by_key(|&(source, _, _)| source);
    for state in 0..states {
        offsets[state + 1] += offsets[state];
    }
    let steps = transitions
        .iter()
        .map(|&(_, label, target)| (label, target))
        .collect();
    Ok(System { offsets, steps })
}

fn checksum(classes: &[u32], count: usize) -> u64 {
    let mut smallest_plus_one = vec![None; count];
    let mut sum = 0_u64;
    for (state_plus_one, &class) in (1_u64..).zip(classes) {
        let first = *smallest_plus_one[class as usize].get_or_insert(state_plus_one);
        sum = sum.wrapping_add(state_plus_one * first);
    }
    sum
}

fn main() -> Result<(), Box<dyn Error>> {
    let lts = read_system(&std::env::args().nth(1).ok_or("usage: PROGRAM FILE.aut")?)?;

    let start = Instant::now();
    let (classes, count) = refine(&lts);
    let sum = checksum(&classes, count);
    println!(
        "\nTime: {:.6}\nResult: {count} {sum}",
        start.elapsed().as_secs_f64()
    );
    Ok(())
}
