//! The variables of the user's shell that tell a toolchain where its parts are, as `module load`,
//! Spack and conda set them. No other variable reaches a program, unless `pass_env` names it.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

/// Each holds a folder, or a list of folders.
const SEARCH_PATHS: [&str; 20] = [
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "LD_RUN_PATH",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "PKG_CONFIG_PATH",
    "CMAKE_PREFIX_PATH",
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_ROOT",
    "MPI_HOME",
    "OPAL_PREFIX",
    "PMIX_PREFIX",
    "I_MPI_ROOT",
    "FI_PROVIDER_PATH",
    "MKLROOT",
    "JAVA_HOME",
];
/// Only for a toolchain with Python, because they often name the user's own code.
const PYTHON_PATHS: [&str; 2] = ["PYTHONHOME", "PYTHONPATH"];
/// Each names the compiler that mpicc or nvcc calls.
const COMPILER_CHOICES: [&str; 7] = [
    "OMPI_CC",
    "OMPI_CXX",
    "MPICH_CC",
    "MPICH_CXX",
    "I_MPI_CC",
    "I_MPI_CXX",
    "NVCC_CCBIN",
];
/// These choose the GPU, which must be the one that podium itself sees.
const GPU_CHOICES: [&str; 2] = ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"];

/// The folders in each search path. A relative one is left out, because it would lead into the
/// submission.
pub fn search_paths(has_python: bool) -> BTreeMap<String, Vec<String>> {
    let folders = |name: &str| {
        let list = env::var(name).ok()?;
        let is_usable = |folder: &&str| {
            let folder = Path::new(folder);
            folder.is_absolute() && folder.is_dir() && !holds_user_files(folder)
        };
        let usable = Vec::from_iter(list.split(':').filter(is_usable).map(String::from));
        (!usable.is_empty()).then(|| (name.to_owned(), usable))
    };
    let python = PYTHON_PATHS.into_iter().filter(|_| has_python);
    SEARCH_PATHS
        .into_iter()
        .chain(python)
        .filter_map(folders)
        .collect()
}

pub fn compiler_choices() -> impl Iterator<Item = (String, String)> {
    values(COMPILER_CHOICES)
}

pub fn gpu_choices() -> impl Iterator<Item = (String, String)> {
    values(GPU_CHOICES)
}

/// Those of the variables that are set.
pub fn values(
    names: impl IntoIterator<Item: AsRef<str>>,
) -> impl Iterator<Item = (String, String)> {
    let value = |name: &str| Some((name.to_owned(), env::var(name).ok()?));
    names
        .into_iter()
        .filter_map(move |name| value(name.as_ref()))
}

/// Whether showing `folder` to a program would show the home, current or temporary folder.
pub fn holds_user_files(folder: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let own: [Option<PathBuf>; 3] = [
        env::home_dir(),
        env::current_dir().ok(),
        Some(env::temp_dir()),
    ];
    let folder = real(folder);
    own.iter()
        .flatten()
        .any(|own| real(own).starts_with(&folder))
}
