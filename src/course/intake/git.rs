//! Reads the history of a git clone.
//!
//! A `.git` folder is the student's, and its settings, hooks and links could make git run programs
//! or read other people's files. So git sees only a copy of the objects and branches.

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::{Command, Stdio};

use jiff::Timestamp;

use super::download::{Download, Entry};
use crate::programs::hand_in::{Files, Reader, Refusable};
use crate::support::error::{Context, Result, describe};
use crate::support::files::Scratch;
use crate::support::text::one_line;

const MAX_REPOSITORY_BYTES: u64 = 2 << 30;
/// For what git prints, which may be all the files of a commit.
const MAX_OUTPUT_BYTES: u64 = 512 << 20;
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

pub struct Repository {
    folder: Scratch,
}

#[derive(Clone)]
pub struct Commit {
    pub hash: String,
    /// By its committer's clock, but never before its first parent.
    pub at: Timestamp,
    /// The branches that it merges.
    pub merged: Vec<String>,
}

impl Repository {
    /// The outer error is the machine's, and the inner one the clone's.
    pub fn copy(download: &mut Download, clone: &Entry) -> Result<Refusable<Self>> {
        which::which("git").cannot("read the history of git clones without git")?;
        let folder = Scratch::new()?;
        let (mut bytes_left, mut settings) = (MAX_REPOSITORY_BYTES, Vec::new());
        let copied = download.visit_repository(clone, &mut |path, contents| {
            if path == "config" {
                contents
                    .take(MAX_SETTINGS_BYTES)
                    .read_to_end(&mut settings)?;
            } else if is_history(path) {
                let copy = folder.path().join(path);
                fs::create_dir_all(copy.parent().unwrap_or(folder.path()))?;
                bytes_left -= io::copy(&mut contents.take(bytes_left), &mut File::create(copy)?)?;
            }
            match bytes_left {
                0 => Err(io::Error::other(format!(
                    "it is larger than {} GiB",
                    MAX_REPOSITORY_BYTES >> 30
                ))),
                _ => Ok(()),
            }
        });
        let prepare = || {
            for name in ["objects", "refs"] {
                fs::create_dir_all(folder.path().join(name))?;
            }
            fs::write(
                folder.path().join("config"),
                own_settings(&String::from_utf8_lossy(&settings)),
            )
        };
        prepare().cannot("copy a git repository")?;
        Ok(copied
            .map(|()| Self { folder })
            .map_err(|cause| format!("cannot read its .git: {}", describe(&cause))))
    }

    /// The commits of the branch that is checked out, oldest first, along first parents.
    pub fn history(&self) -> Refusable<Vec<Commit>> {
        let mut commits =
            self.commits(&["--first-parent", "--reverse", "--ignore-missing", "HEAD"])?;
        // No commit at all is no damage, but a branch whose commit is lost is.
        if commits.is_empty()
            && self
                .git(&["rev-parse", "--verify", "--quiet", "HEAD"])
                .is_ok()
        {
            return Err("its last commit is missing from its .git".to_owned());
        }
        let mut latest = Timestamp::MIN;
        for commit in &mut commits {
            latest = latest.max(commit.at);
            commit.at = latest;
        }
        Ok(commits)
    }

    pub fn commit(&self, hash: &str) -> Option<Commit> {
        self.commits(&["--max-count=1", hash]).ok()?.pop()
    }

    fn commits(&self, which: &[&str]) -> Refusable<Vec<Commit>> {
        let listed =
            self.git(&[&["rev-list", "--timestamp", "--parents"], which, &["--"]].concat())?;
        let commit = |line: &str| {
            let mut words = line.split(' ');
            Some(Commit {
                at: Timestamp::from_second(words.next()?.parse().ok()?).ok()?,
                hash: words.next()?.to_owned(),
                merged: words.skip(1).map(str::to_owned).collect(),
            })
        };
        let commits: Option<_> = String::from_utf8_lossy(&listed)
            .lines()
            .map(commit)
            .collect();
        commits.ok_or_else(|| "one of its commits has an impossible date".to_owned())
    }

    /// Whether older commits were left on the server.
    pub fn is_shallow(&self) -> bool {
        self.folder.path().join("shallow").exists()
    }

    pub fn files(&self, commit: &Commit, reader: &mut Reader) -> Refusable<Files> {
        // The copy has no working tree, so this flag keeps the commit's own attributes from applying.
        let tar = self.git(&[
            "archive",
            "--format=tar",
            "--worktree-attributes",
            &commit.hash,
        ])?;
        reader.read_archive("a commit", &tar)
    }

    fn git(&self, arguments: &[&str]) -> Refusable<Vec<u8>> {
        let complaints = self.folder.path().join("complaints");
        let run = || -> io::Result<(bool, Vec<u8>)> {
            let mut git = Command::new("git")
                .args(arguments)
                .current_dir(self.folder.path())
                .env_clear()
                .envs(
                    ["PATH", "LD_LIBRARY_PATH"]
                        .into_iter()
                        .filter_map(|name| Some((name, std::env::var_os(name)?))),
                )
                .envs([
                    ("GIT_DIR", "."),
                    ("GIT_CONFIG_NOSYSTEM", "1"),
                    ("GIT_ATTR_NOSYSTEM", "1"),
                ])
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(File::create(&complaints)?)
                .spawn()?;
            let mut output = Vec::new();
            // Closing the pipe ends a git that has more to print.
            let read = (git.stdout.take())
                .map(|pipe| pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut output));
            let status = git.wait()?;
            read.transpose().map(|_| (status.success(), output))
        };
        match run().map_err(|cause| format!("cannot run git: {}", describe(&cause)))? {
            (_, output) if output.len() as u64 == MAX_OUTPUT_BYTES => Err(format!(
                "one of its commits holds more than {} MiB",
                MAX_OUTPUT_BYTES >> 20
            )),
            (true, output) => Ok(output),
            (false, _) => {
                let said = fs::read_to_string(&complaints).unwrap_or_default();
                let cause = one_line(said.lines().next().unwrap_or("git was stopped"));
                Err(format!("git cannot read its history: {cause}"))
            }
        }
    }
}

/// Whether a file in `.git` holds only commits or branches. `objects/info` can point to other repositories.
fn is_history(path: &str) -> bool {
    let names = Vec::from_iter(path.split('/'));
    let is_wanted = match names[..] {
        ["HEAD" | "packed-refs" | "shallow"] | ["refs", "heads", _, ..] | ["reftable", _] => true,
        ["objects", "pack", name] => name.ends_with(".pack") || name.ends_with(".idx"),
        ["objects", folder, _] => folder.len() == 2,
        _ => false,
    };
    is_wanted && !names.contains(&"..")
}

/// Settings that take from the student's only the formats of the files.
fn own_settings(theirs: &str) -> String {
    let theirs = theirs.to_lowercase().replace([' ', '\t'], "");
    let formats = ["objectformat=sha256", "refstorage=reftable"].into_iter();
    let used = Vec::from_iter(formats.filter(|format| theirs.lines().any(|line| line == *format)));
    format!(
        "[core]\nrepositoryformatversion=1\nbare=true\n[extensions]\n{}\n",
        used.join("\n")
    )
}
