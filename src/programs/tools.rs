//! Finds a toolchain's programs on this machine, and the folders that they need in a sandbox.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::env;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{mpi, shell_settings};
use crate::config::{GpuUse, Toolchain};
use crate::support::content_hash::ContentHash;

const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// Where NVIDIA's installer puts nvcc without adding it to the PATH.
const DEFAULT_CUDA_BIN: &str = "/usr/local/cuda/bin";
/// Compilers, mpicc and nvcc look for these on the PATH. On a cluster, each may be a module.
const COMPILER_PARTS: [&str; 5] = ["gcc", "g++", "gfortran", "as", "ld"];
/// These put a `shims` folder on the PATH, and answer `which NAME` with the real program.
const VERSION_MANAGERS: [&str; 4] = ["pyenv", "rbenv", "asdf", "mise"];

#[derive(Debug, Clone, Default)]
pub struct Tools {
    /// In the order of the user's PATH, so that a name means the same program in the sandbox.
    programs: Vec<PathBuf>,
    /// For each program, the place of its folder on that PATH.
    places: Vec<usize>,
    home: Option<PathBuf>,
    interpreter: Option<PathBuf>,
}

impl Tools {
    /// The error names the missing program and says how to get it.
    pub fn find(toolchain: &Toolchain) -> Result<Self, String> {
        let home = toolchain.home.as_deref().and_then(|words| {
            let (program, arguments) = words.split_first()?;
            printed_path(program, arguments)
        });
        let mut tools = Self {
            home,
            ..Self::default()
        };
        if let Some(program) = toolchain.interpreter_program() {
            let name = program.to_string_lossy();
            let found = tools
                .locate(&name)
                .map_err(|cause| match program.is_absolute() {
                    true => format!("the toolchain's `interpreter`, {name}, is not a program"),
                    false => format!("`{name}` {cause}; {}", toolchain.install),
                })?;
            tools.interpreter = Some(found);
        }
        for name in &toolchain.needs {
            tools
                .locate(name)
                .map_err(|cause| format!("`{name}` {cause}; {}", toolchain.install))?;
        }
        let companions = mpi::COMPANIONS.into_iter().filter(|_| toolchain.mpi);
        for name in toolchain.wants.iter().map(String::as_str).chain(companions) {
            tools.add(name);
        }
        if toolchain.build.is_some() {
            let chosen = shell_settings::compiler_choices().map(|(_, compiler)| compiler);
            for name in chosen.chain(COMPILER_PARTS.map(String::from)) {
                tools.add(&name);
            }
        }
        Ok(tools)
    }

    /// Finds one more program, and returns false if it is not installed.
    pub fn add(&mut self, name: &str) -> bool {
        self.locate(name).is_ok()
    }

    /// Relative PATH entries are ignored, because they could lead into a submission.
    fn locate(&mut self, name: &str) -> Result<PathBuf, &'static str> {
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = self
            .home
            .iter()
            .map(|home| home.join("bin"))
            .chain(env::split_paths(&path))
            .chain([DEFAULT_CUDA_BIN.into()]);
        let (place, found) = folders
            .filter(|folder| folder.is_absolute())
            .map(|folder| which::which_in_global(name, Some(folder)).ok()?.next())
            .enumerate()
            .find_map(|(place, found)| Some((place, found?)))
            .ok_or("is not on the PATH")?;
        let program = match found
            .parent()
            .is_some_and(|folder| folder.ends_with("shims"))
        {
            true => {
                behind_shim(&found).ok_or("is a version manager's shim that leads to no program")?
            }
            false => found,
        };
        let index = self.places.partition_point(|&other| other <= place);
        self.places.insert(index, place);
        self.programs.insert(index, program.clone());
        Ok(program)
    }

    /// Replaces `{interpreter}` in a word of the toolchain's commands.
    pub fn with_interpreter(&self, word: &str) -> String {
        match &self.interpreter {
            Some(program) => word.replace("{interpreter}", &program.to_string_lossy()),
            None => word.to_owned(),
        }
    }

    pub fn programs(&self) -> &[PathBuf] {
        &self.programs
    }

    /// All environment variables that a build or a run with this toolchain gets. What judge.toml
    /// sets comes last, and so wins.
    pub fn environment(&self, toolchain: &Toolchain) -> BTreeMap<String, String> {
        let mut seen = HashSet::new();
        let folders = self
            .programs
            .iter()
            .filter_map(|program| program.parent()?.to_str())
            .chain(SYSTEM_PATH)
            .filter(|folder| seen.insert(*folder));
        let mut environment = BTreeMap::from([
            ("PATH".to_owned(), Vec::from_iter(folders).join(":")),
            ("LC_ALL".to_owned(), "C".to_owned()),
        ]);
        let search_paths = self.search_paths().into_iter();
        environment.extend(search_paths.map(|(name, folders)| (name, folders.join(":"))));
        environment.extend(shell_settings::compiler_choices());
        if toolchain.gpu != GpuUse::Hidden {
            environment.extend(shell_settings::gpu_choices());
        }
        if toolchain.mpi {
            environment.extend(mpi::SETTINGS.map(|(name, value)| (name.into(), value.into())));
        }
        environment.extend(shell_settings::values(&toolchain.pass_env));
        environment.extend(toolchain.env.clone());
        environment
    }

    fn search_paths(&self) -> BTreeMap<String, Vec<String>> {
        shell_settings::search_paths(self.programs.iter().any(|program| is_python(program)))
    }

    /// The folders that the shell's search paths name, such as `LD_LIBRARY_PATH`.
    pub fn searched_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.search_paths()
            .into_values()
            .flatten()
            .map(PathBuf::from)
    }

    /// The programs and their installation folders, except what every sandbox has.
    pub fn readable(&self) -> Vec<PathBuf> {
        let is_system = |path: &PathBuf| {
            ["/usr", "/bin", "/sbin"]
                .iter()
                .any(|system| path.starts_with(system))
        };
        let mut readable = Vec::new();
        for program in &self.programs {
            let real = program.canonicalize().unwrap_or_else(|_| program.clone());
            if !(is_system(program) && is_system(&real)) {
                let base = base_interpreter(program).unwrap_or_default();
                let folders = [program, &real, &base].map(|path| installation(path));
                readable.extend(
                    folders
                        .into_iter()
                        .flatten()
                        .filter(|path| !is_system(path)),
                );
                readable.push(program.clone());
            }
        }
        readable.sort();
        readable.dedup();
        readable
    }

    /// Adds each program's path, size and date to `hash`, so that a new compiler changes it. So does
    /// a new package in the interpreter's environment.
    pub fn fingerprint(&self, hash: ContentHash) -> ContentHash {
        let prefix = self.interpreter.as_deref().and_then(installation);
        let libraries = prefix
            .into_iter()
            .flat_map(|prefix| prefix.join("lib").read_dir());
        let packages =
            (libraries.flatten().flatten()).map(|found| found.path().join("site-packages"));
        let packages = BTreeSet::from_iter(packages.filter(|folder| folder.is_dir()));
        self.programs
            .iter()
            .chain(&packages)
            .fold(hash, |hash, program| {
                let version = program
                    .metadata()
                    .map(|found| (found.len(), found.mtime()))
                    .ok();
                hash.with(format!("{program:?} {version:?}"))
            })
    }
}

/// The folder above a program's `bin`, unless it would expose the user's own files, as for ~/bin or
/// ~/.local/bin.
fn installation(program: &Path) -> Option<PathBuf> {
    let prefix = program
        .parent()
        .filter(|folder| folder.ends_with("bin"))?
        .parent()?;
    let is_hidden = prefix.file_name()?.as_encoded_bytes().starts_with(b".");
    let has = |names: &[&str]| names.iter().any(|name| prefix.join(name).exists());
    let is_installation = match is_hidden {
        true => has(&["pyvenv.cfg"]),
        false => has(&["lib", "lib64", "libexec"]),
    };
    (is_installation && !shell_settings::holds_user_files(prefix)).then(|| prefix.to_owned())
}

/// The Python whose standard library a virtual environment uses. It may have a copy of that program.
fn base_interpreter(program: &Path) -> Option<PathBuf> {
    let settings = std::fs::read_to_string(program.parent()?.with_file_name("pyvenv.cfg")).ok()?;
    let folder = settings
        .lines()
        .find_map(|line| line.strip_prefix("home = "))?;
    Some(Path::new(folder).join("python"))
}

fn is_python(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b"python")
}

/// A shim needs its manager and the user's home, so a sandbox gets the program that it would run.
fn behind_shim(shim: &Path) -> Option<PathBuf> {
    if is_python(shim) {
        return printed_path(shim, ["-c", "import sys; print(sys.executable)"]);
    }
    let question = ["which".as_ref(), shim.file_name()?];
    let mut managers = VERSION_MANAGERS.into_iter();
    managers.find_map(|manager| printed_path(manager, question))
}

/// The existing file or folder that a command prints.
fn printed_path(
    program: impl AsRef<OsStr>,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Option<PathBuf> {
    // The command runs in `/`. In the current folder, a submission could choose the toolchain.
    let output = Command::new(program)
        .args(arguments)
        .current_dir("/")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let path = PathBuf::from(String::from_utf8(output.stdout).ok()?.trim());
    (output.status.success() && path.is_absolute() && path.exists()).then_some(path)
}
