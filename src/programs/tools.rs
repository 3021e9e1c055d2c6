//! Finds a toolchain's programs on this machine, and the folders that they need in a sandbox.

use std::collections::BTreeMap;
use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::config::Toolchain;
use crate::support::content_hash::ContentHash;

const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// Where NVIDIA's installer puts nvcc without adding it to the PATH.
const DEFAULT_CUDA_BIN: &str = "/usr/local/cuda/bin";

#[derive(Debug, Clone, Default)]
pub struct Tools {
    programs: Vec<PathBuf>,
    home: Option<PathBuf>,
}

impl Tools {
    /// The error names the missing program and says how to get it.
    pub fn find(toolchain: &Toolchain) -> Result<Self, String> {
        let mut tools = Self {
            programs: Vec::new(),
            home: toolchain.home.as_deref().and_then(toolchain_home),
        };
        for name in &toolchain.needs {
            if !tools.add(name) {
                return Err(format!(
                    "`{name}` is not on the PATH; {}",
                    toolchain.install
                ));
            }
        }
        for name in &toolchain.wants {
            tools.add(name);
        }
        Ok(tools)
    }

    /// Finds one more program, and returns false if it is not installed. Relative PATH entries are
    /// ignored, because they could lead into a submission.
    pub fn add(&mut self, name: &str) -> bool {
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = self
            .home
            .iter()
            .map(|home| home.join("bin"))
            .chain(env::split_paths(&path))
            .chain([DEFAULT_CUDA_BIN.into()]);
        let found = folders
            .filter(|folder| folder.is_absolute())
            .find_map(|folder| which::which_in_global(name, Some(folder)).ok()?.next());
        found.map(|program| self.programs.push(program)).is_some()
    }

    pub fn programs(&self) -> &[PathBuf] {
        &self.programs
    }

    /// All environment variables that a build or a run with this toolchain gets.
    pub fn environment(&self, toolchain: &Toolchain) -> BTreeMap<String, String> {
        let folders = self
            .programs
            .iter()
            .filter_map(|program| program.parent()?.to_str());
        let path = Vec::from_iter(folders.chain(SYSTEM_PATH)).join(":");
        let passed = toolchain
            .pass_env
            .iter()
            .filter_map(|name| Some((name.clone(), env::var(name).ok()?)));
        let fixed = [
            ("PATH".to_owned(), path),
            ("LC_ALL".to_owned(), "C".to_owned()),
        ];
        fixed
            .into_iter()
            .chain(passed)
            .chain(toolchain.env.clone())
            .collect()
    }

    /// The programs' installation folders, except the system folders that every sandbox has.
    pub fn readable(&self) -> Vec<PathBuf> {
        let paths = self
            .programs
            .iter()
            .flat_map(|program| [Some(program.clone()), program.canonicalize().ok()]);
        let mut readable: Vec<PathBuf> = paths
            .flatten()
            .map(|program| installation(&program))
            .collect();
        readable.retain(|path| {
            !["/usr", "/bin", "/sbin"]
                .iter()
                .any(|system| path.starts_with(system))
        });
        readable.sort();
        readable.dedup();
        readable
    }

    /// Adds each program's path, size and date to `hash`, so that a new compiler changes it.
    pub fn fingerprint(&self, hash: ContentHash) -> ContentHash {
        self.programs.iter().fold(hash, |hash, program| {
            let version = program
                .metadata()
                .map(|found| (found.len(), found.mtime()))
                .ok();
            hash.with(format!("{program:?} {version:?}"))
        })
    }
}

/// The folder above a program's `bin`. If that folder would expose the user's own files, as for
/// ~/bin or ~/.local/bin, the result is only the program itself.
fn installation(program: &Path) -> PathBuf {
    let prefix = program
        .parent()
        .filter(|folder| folder.ends_with("bin"))
        .and_then(Path::parent);
    let holds_user_files = |prefix: &Path| {
        let is_hidden = prefix
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let around = [env::home_dir(), env::current_dir().ok()];
        is_hidden
            || around
                .iter()
                .flatten()
                .any(|folder| folder.starts_with(prefix))
    };
    let is_installation = |prefix: &&Path| {
        !holds_user_files(prefix) && ["lib", "lib64"].iter().any(|lib| prefix.join(lib).is_dir())
    };
    prefix.filter(is_installation).unwrap_or(program).to_owned()
}

fn toolchain_home(command: &[String]) -> Option<PathBuf> {
    let (program, arguments) = command.split_first()?;
    // The command runs in `/`. In the current folder, a submission could choose the toolchain.
    let output = Command::new(program)
        .args(arguments)
        .current_dir("/")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let home = PathBuf::from(String::from_utf8(output.stdout).ok()?.trim());
    (output.status.success() && home.is_dir()).then_some(home)
}
