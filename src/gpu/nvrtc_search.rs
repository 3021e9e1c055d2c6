//! Where NVRTC and CUPTI may be installed.

use std::path::{Path, PathBuf};
use std::{env, fs};

const LIBRARY_NAMES: [&str; 4] = [
    "libnvrtc.so",
    "libnvrtc.so.13",
    "libnvrtc.so.12",
    "libnvrtc.so.11.2",
];
const CUPTI_NAMES: [&str; 3] = ["libcupti.so", "libcupti.so.13", "libcupti.so.12"];

/// The files to try, the preferred one first. A bare name is for the dynamic loader to find.
pub fn candidates() -> impl Iterator<Item = PathBuf> {
    library_folders().flat_map(|folder| LIBRARY_NAMES.map(|name| folder.join(name)))
}

/// The same for CUPTI, without the files that do not exist.
pub fn cupti_candidates() -> Vec<PathBuf> {
    let folders =
        library_folders().flat_map(|folder| [folder.join("../extras/CUPTI/lib64"), folder]);
    let files = folders.flat_map(|folder| CUPTI_NAMES.map(|name| folder.join(name)));
    let found = |file: PathBuf| match file.is_absolute() {
        true => file.canonicalize().ok(),
        false => (file.components().count() == 1).then_some(file),
    };
    files.filter_map(found).collect()
}

fn library_folders() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"];
    let toolkits = named_folders(&named).chain(prefixes_of("nvcc"));
    let library_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let searched = Vec::from_iter(env::split_paths(&library_path));
    let side_by_side = entries(Path::new("/usr/local"), "cuda");
    toolkits
        .flat_map(|root| [root.join("lib64"), root.join("lib")])
        .chain(searched)
        .filter(|folder| folder.is_absolute())
        .chain([PathBuf::new()])
        .chain(side_by_side.into_iter().map(|root| root.join("lib64")))
        .chain(pip_folders())
}

/// pip puts NVRTC in `nvidia/cuda_nvrtc/lib` or `nvidia/cu13/lib`, among Python's packages.
fn pip_folders() -> impl Iterator<Item = PathBuf> {
    named_folders(&["VIRTUAL_ENV", "CONDA_PREFIX"])
        .chain(prefixes_of("python3"))
        .chain(env::home_dir().map(|home| home.join(".local")))
        .chain(["/usr/local".into()])
        .filter(|prefix| prefix.is_absolute())
        .flat_map(|prefix| entries(&prefix.join("lib"), "python3"))
        .flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)))
        .flat_map(|packages| entries(&packages.join("nvidia"), "cu"))
        .map(|package| package.join("lib"))
}

fn named_folders(variables: &[&str]) -> impl Iterator<Item = PathBuf> + use<> {
    Vec::from_iter(variables.iter().filter_map(env::var_os).map(PathBuf::from)).into_iter()
}

fn prefixes_of(program: &'static str) -> impl Iterator<Item = PathBuf> {
    let found = which::which_all_global(program).into_iter().flatten();
    found.map(|program| program.with_file_name(".."))
}

/// The entries whose names have this start, in order.
fn entries(folder: &Path, start: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let wanted = all.filter(|entry| entry.file_name().to_string_lossy().starts_with(start));
    let mut paths = Vec::from_iter(wanted.map(|entry| entry.path()));
    paths.sort();
    paths
}
