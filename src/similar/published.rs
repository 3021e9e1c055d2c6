//! The code that every student can get from podium itself.

use std::path::Path;

use include_dir::{Dir, include_dir};

use super::Work;
use crate::config::{Config, Problem};
use crate::programs::Starters;
use crate::support::embedded::reference;
use crate::support::error::Result;
use crate::support::text::decode;

static KERNELS: Dir = include_dir!("$CARGO_MANIFEST_DIR/kernels");
static PROBLEMS: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/problems");

/// Every kernel, and the problem's Rust variants and rungs.
pub fn solutions(problem: &Problem) -> Vec<Work> {
    let kernels = KERNELS.files().map(|file| ("kernels", file));
    let variants = PROBLEMS
        .get_dir(&problem.name)
        .into_iter()
        .flat_map(Dir::files);
    let files = kernels.chain(variants.map(|file| ("src/problems", file)));
    let works = files.map(|(folder, file)| {
        let path = Path::new(folder).join(file.path());
        let mut work = Work::new(&format!("podium's {}", path.display()));
        work.add(&path, file.contents_utf8().unwrap_or_default());
        work.is_published = true;
        work
    });
    let rungs = problem.rungs().into_iter().map(|rung| {
        let mut work = Work::new(&format!("podium's ladder/{}", rung.file));
        work.add(Path::new(rung.file), rung.code);
        (work.is_published, work.rung) = (true, Some(rung.name));
        work.is_offered = problem.ladder == Some(true);
        work
    });
    works.chain(rungs).collect()
}

/// What `podium new` hands out.
pub fn starters(config: &Config, problem: &str) -> Result<Work> {
    let mut work = Work::new("starters");
    let embedded = [
        (problem, "starter.c"),
        (problem, "starter.rs"),
        ("projects", "mpi_main.c"),
    ];
    for (folder, name) in embedded {
        work.add(Path::new(name), reference(folder, name).unwrap_or_default());
    }
    for (path, code) in Starters::course_code(config, config.problem(problem)?.1)? {
        work.add(Path::new(&path), &decode(&code));
    }
    Ok(work)
}
