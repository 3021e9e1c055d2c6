//! A program as a git commit has it.
//!
//! A repository's settings can make git run programs. So git only looks up names there, and the files
//! come from an empty repository that borrows the objects.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::error::{Context, Error, Result};

/// A hand-in may hold half as much.
const MAX_ARCHIVE_BYTES: u64 = 512 << 20;

pub struct Revision {
    pub commit: String,
    /// The program's folder, or the one that holds its file.
    folder: PathBuf,
    file: Option<OsString>,
}

impl Revision {
    /// What `name` means in the repository that holds `program`. The error completes a sentence on `name`.
    pub fn find(program: &Path, name: &str) -> Result<Self, String> {
        let real = program.canonicalize().map_err(|cause| cause.to_string())?;
        let (folder, file) = match real.parent().filter(|_| !real.is_dir()) {
            Some(folder) => (folder.to_owned(), real.file_name().map(OsStr::to_owned)),
            None => (real, None),
        };
        if which::which("git").is_err() {
            return Err("git, which could look it up, is not on the PATH".to_owned());
        }
        ask(&folder, &["--git-dir"]).map_err(|said| {
            format!("git finds no repository for {} ({said})", program.display())
        })?;
        let commit = format!("{name}^{{commit}}");
        let commit = ask(
            &folder,
            &["--verify", "--quiet", "--end-of-options", &commit],
        );
        let commit = commit.ok().and_then(|hash| hash.into_string().ok());
        // `^HEAD` is looked up too, and comes back with its `^`.
        let commit = commit.filter(|hash| hash.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let commit = commit.ok_or_else(|| {
            let is_shallow =
                ask(&folder, &["--is-shallow-repository"]).is_ok_and(|said| said == "true");
            let remedy = "; this clone lacks older commits, which `git fetch --unshallow` brings";
            let remedy = if is_shallow { remedy } else { "" };
            format!(
                "the repository of {} has no such commit{remedy}",
                program.display()
            )
        })?;
        Ok(Self {
            commit,
            folder,
            file,
        })
    }

    /// Writes the program below `scratch`, and returns its path there. `None` if the commit lacks it.
    pub fn unpack(&self, scratch: &Path) -> Result<Option<PathBuf>> {
        let asked = |words: &[&str]| ask(&self.folder, words).map_err(Error::Failure);
        let objects = self.folder.join(asked(&["--git-path", "objects"])?);
        let Ok(tree) = asked(&["--verify", "--quiet", &format!("{}:./", self.commit)]) else {
            return Ok(None);
        };
        let empty = scratch.join("empty.git");
        // A part of an assignment is known by its folder's name.
        let copy = scratch
            .join("files")
            .join(self.folder.file_name().unwrap_or_default());
        let format = if self.commit.len() == 40 {
            ""
        } else {
            "objectformat=sha256"
        };
        let settings =
            format!("[core]\nrepositoryformatversion=1\nbare=true\n[extensions]\n{format}\n");
        let mut archive = git(&empty);
        archive.envs([("GIT_DIR", &empty), ("GIT_OBJECT_DIRECTORY", &objects)]);
        // There is no working tree, so this flag keeps the commit's own attributes from applying.
        archive
            .args(["archive", "--format=tar", "--worktree-attributes"])
            .arg(tree);
        // A single file brings along only the headers beside it.
        archive.args(self.file.as_ref().map(|_| ":(glob)*"));
        let mut unpack = || {
            fs::create_dir_all(empty.join("refs"))?;
            fs::write(empty.join("HEAD"), "ref: refs/heads/none\n")?;
            fs::write(empty.join("config"), &settings)?;
            let mut git = archive
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()?;
            let unpacked = git.stdout.take().map(|pipe| {
                let mut tar = tar::Archive::new(pipe.take(MAX_ARCHIVE_BYTES));
                tar.unpack(&copy)?;
                // git pads the archive, and fails if nobody reads that.
                std::io::copy(&mut tar.into_inner(), &mut std::io::sink())
            });
            let ended = git.wait_with_output()?;
            unpacked.transpose().map(|_| ended)
        };
        let ended = unpack().cannot(format_args!("unpack commit {}", self.commit))?;
        let said = String::from_utf8_lossy(&ended.stderr);
        if !ended.status.success() && !said.contains("did not match any files") {
            return Err(Error::failure(format_args!(
                "git cannot read commit {}: {}",
                self.commit,
                said.trim()
            )));
        }
        let program = self
            .file
            .as_ref()
            .map_or(copy.clone(), |file| copy.join(file));
        // A link could lead to any file of this machine.
        let is_there = program
            .symlink_metadata()
            .is_ok_and(|found| found.is_file() == self.file.is_some() && !found.is_symlink());
        Ok(is_there.then_some(program))
    }
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // A hook's variables would name another repository. A partial clone must fetch nothing.
    git.env_remove("GIT_DIR")
        .env_remove("GIT_WORK_TREE")
        .env_remove("GIT_INDEX_FILE");
    git.envs([("GIT_ALLOW_PROTOCOL", "none"), ("LC_ALL", "C")]);
    git.args(["-c", "core.fsmonitor=false"])
        .current_dir(folder)
        .stdin(Stdio::null());
    git
}

/// The answer of `git rev-parse`, or the first line of its complaint.
fn ask(folder: &Path, words: &[&str]) -> Result<OsString, String> {
    let ran = git(folder).arg("rev-parse").args(words).output();
    let mut ran = ran.map_err(|cause| format!("cannot run git: {cause}"))?;
    ran.stdout.pop_if(|last| *last == b'\n');
    let said = String::from_utf8_lossy(&ran.stderr);
    match ran.status.success() {
        true => Ok(OsString::from_vec(ran.stdout)),
        false => Err(said.lines().next().unwrap_or_default().to_owned()),
    }
}
