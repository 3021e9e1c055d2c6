//! The fingerprint of all that bears on a result. A stored result is current while it is the same.
//!
//! Each setting is added by name, and one that is not set adds nothing. The structs are taken apart
//! without `..`, so a new key does not compile until it is listed here. Add it in such a way that
//! its default adds nothing, and nobody is run again. The compiler and the machine are left out.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::draw::Draw;
use super::named_files::NamedFiles;
use super::needs::Needs;
use crate::config::{
    CaseSpec, Config, FieldKind, FieldRule, FilePattern, GeneratorPrints, GpuUse, Limits,
    Megabytes, Part, Patience, Problem, ProgramChoice, Seconds, Start, Suite, Toolchain,
};
use crate::problems::Tolerance;
use crate::programs::Provided;
use crate::support::content_hash::ContentHash;
use crate::support::error::Result;

/// Starts every fingerprint. Another version makes all results stale, unless `course::upgrade`
/// translates them.
pub const VERSION: &str = "2:";
/// The default of `stack_mb`, and what most shells give.
const USUAL_STACK: u64 = 8 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Covers a suite's cases, answers and limits. Results that share it can be ranked together.
    pub cases: String,
    /// Covers the way that the program is built and run.
    pub toolchain: String,
}

/// The fingerprint of what makes a problem's inputs and answers, whatever the suite.
pub fn of_problem(config: &Config, problem: &Problem) -> Result<String> {
    let Problem {
        name,
        reference,
        staff_variants,
        targets,
        generator,
        generator_prints,
        start,
        mark,
        set_up_allowance,
        answer_file,
        result_label,
        reference_ranks,
        public_data,
        tolerance,
        exact,
        fields: rules,
        validator,
        provided: _,
        editable,
        from: _,
        wrong: _,
        ladder: _,
        code: _,
        about: _,
        statement: _,
        starter: _,
        work_unit: _,
        cases: _,
        suites: _,
    } = problem;
    let mut files = NamedFiles::new(config);
    for path in reference.iter().chain(staff_variants.values()) {
        files.add_program(path)?;
    }
    for command in [generator, validator].into_iter().flatten() {
        files.add_staff_command(command)?;
    }
    for path in public_data {
        files.add_input(path)?;
    }
    let provided = Provided::of(config, problem)?.and_then(|provided| provided.hash());
    let rule = |rule: &FieldRule| match rule {
        FieldRule::Named(FieldKind::Text) => json!("text"),
        FieldRule::Named(FieldKind::Integer) => json!("integer"),
        FieldRule::Named(FieldKind::Number) => json!("number"),
        FieldRule::Within(tolerance) => margins(tolerance),
    };
    Ok(digest(json!({
        "name": name,
        "variants": Vec::from_iter(staff_variants.keys()),
        "generator": generator.as_deref(),
        "prints_arguments": *generator_prints == GeneratorPrints::Arguments,
        "starts_at_mark": *start == Start::Mark,
        "mark": mark,
        "set_up_allowance": set_up_allowance.map(|factor| factor.0.to_bits()),
        "answer_file": answer_file,
        "result_label": result_label,
        "reference_ranks": reference_ranks,
        "validator": validator.as_deref(),
        "public_data": public_data,
        "targets": Vec::from_iter(targets),
        "provided": provided.map(ContentHash::key),
        "editable": Vec::from_iter(editable.iter().flatten().map(FilePattern::as_str)),
        "tolerance": margins(tolerance),
        "exact": exact,
        "fields": Vec::from_iter(rules.iter().map(rule)),
        "files": files.key(),
    })))
}

pub fn of_cases(
    config: &Config,
    problem: &Problem,
    suite_name: &str,
    draw: &Draw,
) -> Result<String> {
    let suite = problem.suites().remove(suite_name).unwrap_or_default();
    let Suite {
        time_limit,
        budget,
        memory_mb,
        about: _,
        cases: _,
        checks: _,
    } = &suite;
    let Patience {
        times_reference,
        at_least,
        overtime,
    } = config.patience;
    let (mut cases, mut files) = (Vec::new(), NamedFiles::new(config));
    for (name, case) in problem.cases_of(&suite) {
        let CaseSpec {
            kind,
            args,
            generate,
            seed,
            threads,
            runs,
            slice,
            baseline,
            work,
            slice_work,
            about: _,
            group: _,
            grow,
            grow_power,
        } = case;
        for word in args.iter().flat_map(|words| words.iter()) {
            files.add_input(word.as_ref())?;
        }
        cases.push(json!({
            "name": name,
            "kind": kind,
            "args": args.as_deref(),
            "generate": generate.as_ref().map(|words| [&words[..]]),
            "seed": seed.map(|seed| seed.to_string()),
            "threads": threads,
            "runs": runs,
            "slice": slice.as_ref().map(|words| [&words[..]]),
            "slice_share": slice_work.zip(*work).map(|(part, whole)| (part.0 / whole.0).to_bits()),
            "baseline": baseline,
            "grow": grow,
            "grow_power": grow_power.map(|power| power.0.to_bits()),
        }));
    }
    let draw = match draw {
        Draw::Public => Value::Null,
        Draw::Fresh(seed) => json!(seed.to_string()),
        Draw::Hidden { secret, label } => json!([secret, label]),
    };
    Ok(digest(json!({
        "problem": of_problem(config, problem)?,
        "suite": suite_name,
        "rungs": Vec::from_iter(config.rival_rungs(problem).iter().map(|rung| rung.code)),
        "variants_on_nodes": variants_on_nodes(config, problem),
        "cases": cases,
        "files": files.key(),
        "draw": draw,
        "clock": config.clock,
        "limits": limits(&config.limits),
        "patience": { "times_reference": times_reference, "at_least": seconds(at_least), "overtime": overtime.map(seconds) },
        "time_limit": time_limit.map(seconds),
        "budget": budget.map(seconds),
        "memory": memory_mb.map(Megabytes::bytes),
    })))
}

/// A variant's time is stored with the cases, and depends on its number of nodes.
fn variants_on_nodes(config: &Config, problem: &Problem) -> Vec<(String, usize)> {
    let parts = config.parts(&problem.name, None);
    let any_nodes = parts.iter().any(|part| part.nodes.is_some())
        || config.toolchains.values().any(|own| own.nodes.is_some());
    let on_nodes = |name: String| {
        let nodes = Needs::of_variant(config, &problem.name, &name)?.nodes;
        (nodes > 1).then_some((name, nodes))
    };
    let variants = config.landmarks(problem).into_iter().filter(|_| any_nodes);
    variants.filter_map(on_nodes).collect()
}

/// That of the toolchain, with what chooses a named part's program. `built_with` is the toolchain
/// that such a part got from its files.
pub fn of_part(config: &Config, part: &Part, built_with: Option<&str>) -> Result<String> {
    let Part {
        name,
        toolchain,
        choice: ProgramChoice {
            folder,
            files,
            target,
        },
        nodes,
        rubric: _,
    } = part;
    if name.is_none() {
        return of_toolchain(config, toolchain.as_deref());
    }
    Ok(digest(json!({
        "toolchain": of_toolchain(config, toolchain.as_deref().or(built_with))?,
        "named_toolchain": toolchain,
        "folder": folder,
        "files": files.as_ref().map(|files| Vec::from_iter(files.iter().map(|own| own.as_str()))),
        "target": target,
        "nodes": nodes,
    })))
}

/// `name` may be one that the course no longer has.
pub fn of_toolchain(config: &Config, name: Option<&str>) -> Result<String> {
    let Some(toolchain) = name.and_then(|name| config.toolchains.get(name)) else {
        return Ok(digest(json!({ "name": name })));
    };
    let Toolchain {
        sources,
        needs,
        wants,
        home,
        interpreter,
        warm_up,
        course_folder: _,
        build,
        product_folder,
        crates,
        run: _,
        env,
        pass_env,
        gpu,
        mpi,
        cores,
        ranks,
        threads,
        nodes,
        time_limit,
        about: _,
        detect: _,
        install: _,
        suite: _,
        starter: _,
        sanitize_flags: _,
        sanitizers: _,
        profiler: _,
    } = toolchain;
    let (run, mut files) = (toolchain.run_template(), NamedFiles::new(config));
    let words = build
        .iter()
        .flat_map(|words| words.iter())
        .chain(&run)
        .chain(env.values());
    words
        .into_iter()
        .try_for_each(|word| files.add_absolute_paths(word))?;
    config
        .sandbox
        .readable
        .iter()
        .try_for_each(|path| files.add_readable(path))?;
    Ok(digest(json!({
        "name": name,
        "sources": sources,
        "needs": needs,
        "wants": wants,
        "home": home.as_deref(),
        "interpreter": interpreter,
        "warm_up": warm_up,
        "build": build.as_deref(),
        "product_folder": product_folder,
        "crates": crates.as_ref().map(|names| [names]),
        "run": run,
        "env": Vec::from_iter(env),
        "pass_env": pass_env,
        "gpu": match gpu {
            GpuUse::Hidden => "",
            GpuUse::Visible => "visible",
            GpuUse::Required => "required",
        },
        "mpi": mpi,
        "cores": cores,
        "ranks": ranks,
        "threads": threads,
        "nodes": nodes.filter(|count| count.get() > 1),
        "time_limit": time_limit.map(seconds),
        "build_limits": limits(&config.build_limits),
        "readable": config.sandbox.readable,
        "files": files.key(),
    })))
}

fn limits(limits: &Limits) -> Value {
    let Limits {
        time_limit,
        memory_mb,
        stack_mb,
        output_mb,
        disk_mb,
        processes,
        #[cfg(test)]
            added_later: _,
    } = *limits;
    json!({
        "time_limit": seconds(time_limit),
        "memory": memory_mb.bytes(),
        "stack": Some(stack_mb.bytes()).filter(|&bytes| bytes != USUAL_STACK),
        "output": output_mb.bytes(),
        "disk": disk_mb.bytes(),
        "processes": processes,
    })
}

fn margins(Tolerance { relative, absolute }: &Tolerance) -> Value {
    // As bits, which no change in the printing of numbers can move.
    json!([relative.to_bits(), absolute.to_bits()])
}

fn seconds(Seconds(time): Seconds) -> u64 {
    time.as_micros() as u64
}

fn digest(settings: Value) -> String {
    format!("{VERSION}{}", add(ContentHash::default(), &settings).key())
}

fn add(hash: ContentHash, value: &Value) -> ContentHash {
    match value {
        Value::Object(fields) => {
            let unset = [json!(null), json!(false), json!(0), json!(""), json!([])];
            let mut set = Vec::from_iter(fields.iter().filter(|(_, value)| !unset.contains(value)));
            set.sort_by_key(|(name, _)| *name);
            let start = hash.with(format!("{} fields", set.len()));
            set.into_iter()
                .fold(start, |hash, (name, value)| add(hash.with(name), value))
        }
        Value::Array(items) => items
            .iter()
            .fold(hash.with(format!("{} items", items.len())), add),
        Value::String(text) => hash.with("text").with(text),
        other => hash.with(other.to_string()),
    }
}

#[cfg(test)]
mod tests;
