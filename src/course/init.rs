//! A new course folder.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use super::ci;
use crate::config::{Config, DEFAULT_SECRET_FILE, FILE_NAME, GpuUse};
use crate::support::embedded::reference;
use crate::support::error::{Error, Result};
use crate::support::{files, secret};

/// The problem that the commented judge.toml takes as its example.
const EXAMPLE: &str = "storms";
/// The cases of the `quick` suites are too short to keep more cores busy.
const MOST_WORKERS: usize = 8;
const HIGHEST_SPEEDUP: f64 = 12.0;
const IGNORED: [&str; 3] = ["/secret", "/podium.db*", "*-links.csv"];

/// Writes what `folder` lacks and changes nothing else, so a secret is never replaced. Returns
/// each file's path, and whether it was written.
pub fn write_course(
    folder: &Path,
    problem: &str,
    physical_cores: usize,
) -> Result<Vec<(&'static str, bool)>> {
    let mut files = vec![
        (FILE_NAME, settings(problem, physical_cores)?, 0o666),
        (DEFAULT_SECRET_FILE, secret::of_length(32)? + "\n", 0o600),
    ];
    let with_mode = |(name, text, runs)| (name, text, if runs { 0o777 } else { 0o666 });
    files.extend(ci::files(problem).into_iter().map(with_mode));

    // This is written first, so that git ignores the secret from the start.
    let mut written = vec![(".gitignore", ignore_private_files(folder)?)];
    for (name, text, mode) in files {
        let path = folder.join(name);
        let is_new = path.symlink_metadata().is_err();
        if is_new {
            create(&path, &text, mode)?;
        }
        written.push((name, is_new));
    }
    Ok(written)
}

/// The commented judge.toml, with a rubric of 100 points that a machine with `cores` can grade.
pub(super) fn settings(problem: &str, physical_cores: usize) -> Result<String> {
    const CORRECTNESS: &str = "correctness = { core = 30, edge = 10 }";
    const GATE: &str = "needs = [\"core\"], parallel = true";
    // Half the cores leave room for `serve --own-core`.
    let workers = (physical_cores / 2).clamp(2, MOST_WORKERS);
    // One thread alone has the efficiency 1 / workers.
    let from = (120 / workers).max(30) as f64 / 100.0;
    let speedup = (0.75 * physical_cores as f64).clamp(1.5, HIGHEST_SPEEDUP);
    let curve = format!("curve = {{ from = 1, to = {speedup}, points = 40 }}");
    let mut correctness = CORRECTNESS;
    let mut speed = format!("speed = {{ against = \"seq\", {curve}, {GATE} }}");
    let mut scaling =
        format!("scaling = {{ workers = {workers}, from = {from}, to = 0.8, points = 20 }}");
    let mut own_keys = String::new();
    if physical_cores < 2 {
        correctness = "correctness = { core = 75, edge = 25 }";
        speed =
            "speed = {}  # this machine has one core, so it cannot measure parallelism".to_owned();
        scaling.insert_str(0, "# ");
        own_keys = format!("{CORRECTNESS}\n");
    }
    own_keys += &format!(
        "speed = {{ against = \"cuda\", curve = {{ from = 0.02, to = 0.5, points = 60 }}, {GATE} }}\nscaling = {{}}\n"
    );
    let toolchains = Config::defaults()?.toolchains.into_iter();
    let on_gpu = toolchains.filter(|(_, toolchain)| toolchain.gpu == GpuUse::Required);
    let tables =
        on_gpu.map(|(name, _)| format!("[grading.{problem}.toolchains.{name}]\n{own_keys}"));
    let template = reference("course", FILE_NAME).unwrap_or_default();
    Ok(template
        .replace(EXAMPLE, problem)
        .replace("{correctness}", correctness)
        .replace("{speed}", &speed)
        .replace("{scaling}", &scaling)
        .replace("{gpu_toolchains}", &Vec::from_iter(tables).join("\n"))
        + reference(problem, "course.toml").unwrap_or_default())
}

fn ignore_private_files(folder: &Path) -> Result<bool> {
    let path = folder.join(".gitignore");
    let old = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
    let is_missing = |rule: &&str| !old.lines().any(|line| line.trim() == *rule);
    let missing = Vec::from_iter(IGNORED.into_iter().filter(is_missing));
    if !missing.is_empty() {
        fs::create_dir_all(folder).map_err(|cause| Error::unwritable(folder, &cause))?;
        files::append_lines(&path, (missing.join("\n") + "\n").as_bytes())?;
    }
    Ok(!missing.is_empty())
}

fn create(path: &Path, text: &str, mode: u32) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| {
            File::options()
                .write(true)
                .create_new(true)
                .mode(mode)
                .open(path)
        })
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|cause| Error::unwritable(path, &cause))
}
