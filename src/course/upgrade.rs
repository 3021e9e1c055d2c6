//! Opens the course's store, and translates the fingerprints that release 788564c left in it.
//!
//! That release hashed its settings as Rust's `{:?}` prints them. This file spells the same text, so
//! none of it may change. An old fingerprint that matches today's settings gets today's form, and
//! nobody is run again. One that does not match stays, and its results are stale, as they were.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use super::Store;
use crate::config::{CaseSpec, Config, Limits, Problem, Toolchain, Words};
use crate::judge::{Draw, fingerprint};
use crate::programs::Source;
use crate::runner::is_native_program;
use crate::support::content_hash::ContentHash;
use crate::support::error::Result;
use crate::support::output::warn;

/// The course's store, which is created if there is none.
pub fn open_store(config: &Config) -> Result<Store> {
    translate(Store::open(config)?, config)
}

/// For commands that have nothing to do without a store.
pub fn open_existing_store(config: &Config) -> Result<Store> {
    translate(Store::open_existing(config)?, config)
}

fn translate(store: Store, config: &Config) -> Result<Store> {
    let (mut pairs, mut is_unsure) = (Vec::new(), false);
    for (old, problem, suite, label) in store.outdated_fingerprints(fingerprint::VERSION)? {
        // A missing secret or file may be there on the next run, so nothing here is an error.
        let draw = label.map_or(Ok(Draw::Public), |label| Draw::of_course(config, &label));
        if let (Ok((_, problem)), Ok(draw)) = (config.problem(&problem), draw)
            && problem.staff_variants.is_empty()
            && problem.public_data.is_empty()
            && problem.provided.is_none()
            && problem.editable.is_none()
            && problem.targets.is_empty()
            && old_of_cases(config, problem, &suite, &draw).is_ok_and(|found| found == old)
            && let Ok(new) = fingerprint::of_cases(config, problem, &suite, &draw)
        {
            let mut tools = [&problem.generator, &problem.validator]
                .into_iter()
                .flatten();
            is_unsure |= tools.any(|words| config.resolve(&words[0]).is_dir());
            pairs.push((old, new));
        }
    }
    let outdated = store.outdated_toolchain_fingerprints(fingerprint::VERSION)?;
    for name in config
        .toolchains
        .keys()
        .map(|name| Some(name.as_str()))
        .chain([None])
    {
        let old = old_of_toolchain(config, name);
        if outdated.contains(&old)
            && let Ok(new) = fingerprint::of_toolchain(config, name)
        {
            let build = name.and_then(|name| config.toolchains[name].build.as_deref());
            is_unsure |= build.into_iter().flatten().any(|word| word.contains('/'));
            pairs.push((old, new));
        }
    }
    if !pairs.is_empty() {
        store.atomically(|| {
            pairs
                .iter()
                .try_for_each(|(old, new)| store.replace_fingerprint(old, new))
        })?;
    }
    if is_unsure {
        warn(
            "the stored results are from an older podium, which did not record the contents of a generator's or \
             validator's folder, or of files that `build` names. They are taken as current. If you changed such \
             files after grading, set a new `draw` and grade again",
        );
    }
    Ok(store)
}

fn old_of_cases(
    config: &Config,
    problem: &Problem,
    suite_name: &str,
    draw: &Draw,
) -> Result<String> {
    let suite = problem.suites().remove(suite_name).unwrap_or_default();
    let Problem {
        name,
        tolerance,
        exact,
        fields,
        validator,
        generator,
        ..
    } = problem;
    let (patience, clock, limits) = (config.patience, config.clock, old_limits(&config.limits));
    let mut hash = ContentHash::default().with(format!(
        "{name} {suite_name} ({clock:?}, {limits}, Patience {{ times_reference: {}, at_least: {:?} }}) {:?} {:?} {generator:?}",
        patience.times_reference,
        patience.at_least,
        (suite.time_limit, suite.budget, suite.memory_mb),
        (tolerance, exact, fields, validator),
    ));
    if let Draw::Hidden { secret, label } = draw {
        hash = hash.with(secret).with(label);
    }
    let cases = problem.cases_of(&suite);
    for (
        name,
        CaseSpec {
            kind,
            args,
            generate,
            seed,
            threads,
            runs,
            slice,
            baseline,
            ..
        },
    ) in &cases
    {
        let capitalised = |name: &String| {
            format!(
                "Some({})",
                name.replacen(
                    |_| true,
                    &name[..name.ceil_char_boundary(1)].to_uppercase(),
                    1
                )
            )
        };
        let baseline = baseline.as_ref().map_or("None".to_owned(), capitalised);
        hash = hash.with(format!(
            "{name} CaseSpec {{ kind: {kind:?}, about: \"\", args: {args:?}, generate: {generate:?}, seed: {seed:?}, \
             threads: {threads:?}, runs: {runs:?}, slice: {slice:?}, baseline: {baseline} }}"
        ));
    }
    let commands = [generator, validator]
        .into_iter()
        .chain(cases.iter().map(|(_, case)| &case.args));
    for file in commands
        .flatten()
        .flat_map(|words| words.iter())
        .map(|word| config.resolve(word))
    {
        if file.is_file() {
            hash = hash.with_file(&file)?;
        }
    }
    if let Some(reference) = &problem.reference {
        hash = hash.with(old_source(&config.resolve(reference)).hash().key());
    }
    Ok(hash.key())
}

fn old_of_toolchain(config: &Config, name: Option<&str>) -> String {
    let describe = |toolchain: &Toolchain| {
        let Toolchain {
            detect,
            sources,
            needs,
            wants,
            home,
            build,
            product_folder,
            crates,
            run,
            env,
            pass_env,
            gpu,
            mpi,
            cores,
            ranks,
            threads,
            time_limit,
            sanitize_flags,
            sanitizers,
            profiler,
            starter,
            ..
        } = toolchain;
        // That release had only the first two of CUDA's default sanitizers.
        let words = |list: &[Words]| Vec::from_iter(list.iter().map(|words| words.to_vec()));
        let usual =
            Config::defaults().map(|defaults| words(&defaults.toolchains["cuda"].sanitizers));
        let sanitizers = match usual.is_ok_and(|usual| usual == words(sanitizers)) {
            true => &sanitizers[..2],
            false => sanitizers,
        };
        format!(
            "Some(Toolchain {{ about: \"\", detect: Detect {{ priority: {}, files: {:?}, extensions: {:?}, lines: {:?}, \
             executable: {} }}, sources: {sources:?}, needs: {needs:?}, wants: {wants:?}, home: {home:?}, install: \"\", \
             build: {build:?}, product_folder: {product_folder:?}, crates: {crates:?}, run: {run:?}, env: {env:?}, \
             pass_env: {pass_env:?}, gpu: {gpu:?}, mpi: {mpi}, cores: {cores}, ranks: {ranks}, threads: {threads}, \
             suite: None, time_limit: {time_limit:?}, sanitize_flags: {sanitize_flags:?}, sanitizers: {sanitizers:?}, \
             profiler: {profiler:?}, starter: {starter:?} }})",
            detect.priority, detect.files, detect.extensions, detect.lines, detect.executable,
        )
    };
    let toolchain = name
        .and_then(|name| config.toolchains.get(name))
        // No result of that release is from several nodes.
        .filter(|toolchain| toolchain.node_count() == 1)
        .map_or("None".to_owned(), describe);
    ContentHash::default()
        .with(format!(
            "{name:?} {toolchain} {}",
            old_limits(&config.build_limits)
        ))
        .key()
}

fn old_limits(
    Limits {
        time_limit,
        memory_mb,
        output_mb,
        disk_mb,
        processes,
        ..
    }: &Limits,
) -> String {
    format!(
        "Limits {{ time_limit: {time_limit:?}, memory_mb: {memory_mb:?}, output_mb: {output_mb:?}, \
         disk_mb: {disk_mb:?}, processes: {processes} }}"
    )
}

/// A reference program as release 788564c read it.
fn old_source(path: &Path) -> Source {
    let is_read = |found: &walkdir::DirEntry| {
        let name = found.file_name().to_string_lossy();
        let is_tools =
            found.file_type().is_dir() && ["target", "__MACOSX", "node_modules"].contains(&&*name);
        found.depth() == 0 || !(is_tools || name.starts_with('.'))
    };
    let (mut source, mut folders) = (Source::default(), Vec::new());
    for found in WalkDir::new(path)
        .into_iter()
        .filter_entry(is_read)
        .flatten()
    {
        let name = found.path().strip_prefix(path).unwrap_or(path).to_owned();
        let bytes = || fs::read(found.path()).unwrap_or_default();
        match (found.depth(), found.file_type()) {
            (0, _) if path.is_file() => {
                drop(source.files.insert(found.file_name().into(), bytes()))
            }
            (1.., kind) if kind.is_dir() => folders.push(name),
            (1.., kind) if kind.is_file() => source
                .files
                .extend(Some((name, bytes())).filter(|(_, bytes)| !is_native_program(bytes))),
            _ => {}
        }
    }
    folders.retain(|folder| {
        source
            .files
            .keys()
            .all(|file| file.parent() != Some(folder))
    });
    source.files.extend(
        folders
            .iter()
            .map(|folder| (folder.join(".keep"), Vec::new())),
    );
    source.converted()
}
