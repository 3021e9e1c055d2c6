//! Finds a toolchain's programs on this machine, and what a sandbox must show for them to work.

use std::collections::BTreeMap;
use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::config::Toolchain;
use crate::support::content_hash::ContentHash;

const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// Where NVIDIA's installer puts nvcc without adding it to the PATH.
const USUAL_CUDA: &str = "/usr/local/cuda/bin";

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
            home: toolchain.home.as_deref().and_then(ask_for_home),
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

    /// Makes one more program available. False if the machine lacks it.
    pub fn add(&mut self, name: &str) -> bool {
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = self
            .home
            .iter()
            .map(|home| home.join("bin"))
            .chain(env::split_paths(&path))
            .chain([USUAL_CUDA.into()]);
        let found = folders
            .filter(|folder| folder.is_absolute())
            .find_map(|folder| which::which_in_global(name, Some(folder)).ok()?.next());
        found.map(|program| self.programs.push(program)).is_some()
    }

    pub fn programs(&self) -> &[PathBuf] {
        &self.programs
    }

    /// The program's whole environment.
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

    /// The installations, other than the system's own, that the programs belong to.
    pub fn readable(&self) -> Vec<PathBuf> {
        let spellings = self
            .programs
            .iter()
            .flat_map(|program| [Some(program.clone()), program.canonicalize().ok()]);
        let mut readable: Vec<PathBuf> = spellings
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

    /// Changes when a compiler is replaced.
    pub fn fingerprint(&self, print: ContentHash) -> ContentHash {
        self.programs.iter().fold(print, |print, program| {
            let version = program
                .metadata()
                .map(|found| (found.len(), found.mtime()))
                .ok();
            print.with(format!("{program:?} {version:?}"))
        })
    }
}

/// The folder above a program's `bin`. Where that would expose a user's own files, as for ~/bin
/// or ~/.local/bin, only the program itself.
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

fn ask_for_home(command: &[String]) -> Option<PathBuf> {
    let (program, arguments) = command.split_first()?;
    // Not in the current folder, where a submission's own files could choose the toolchain.
    let output = Command::new(program)
        .args(arguments)
        .current_dir("/")
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let home = PathBuf::from(String::from_utf8(output.stdout).ok()?.trim());
    (output.status.success() && home.is_dir()).then_some(home)
}
