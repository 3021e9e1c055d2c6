//! Judging: cases → build → run → verify → statistics → rank.
//!
//! A `Judge` holds what all problems share. It opens a `Contest` for one problem and suite, which
//! takes each contestant through its checks and timed runs as a `Trial`, and yields a `Report`.

mod attempt;
mod cases;
mod contest;
mod contestant;
mod custom;
mod diagnose;
mod draw;
mod flags;
mod inputs;
mod launch;
mod options;
mod problem;
mod rank;
mod results;
mod statistics;
mod timing;
mod trial;
mod verify;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use contest::Contest;
pub use contestant::Contestant;
pub use draw::Draw;
pub use flags::Flag;
pub use options::{Options, Selection};
pub use rank::rank;
pub use results::{CaseResult, Entry, Report, ScalingPoint, Verdict};
pub use trial::Trial;

use crate::config::Config;
use crate::gpu::Device;
use crate::machine::Machine;
use crate::programs::Builder;
use crate::runner::{Isolation, MachineLock, OWN_PROGRAM};
use crate::support::cache;
use crate::support::content_hash::ContentHash;
use crate::support::error::{Context, Error, Result};

/// What the judge is doing, for whoever shows progress.
#[derive(Debug, Clone)]
pub enum Event {
    /// A stage that may take a while.
    Stage(String),
    /// One step within it.
    Step(String),
    /// Another podium process has the machine.
    Waiting,
    Warning(String),
}

pub struct Judge<'a> {
    pub config: &'a Config,
    pub machine: Machine,
    /// The GPU, or why there is none.
    device: Result<Device, String>,
    sandbox: SandboxPolicy,
    isolation: OnceLock<Result<Isolation, String>>,
    private: Vec<PathBuf>,
    /// Identifies this build of podium, on which cached answers and times depend.
    build: ContentHash,
    events: &'a (dyn Fn(Event) + Sync),
}

#[derive(Debug, Clone, Copy)]
pub enum SandboxPolicy {
    /// For one's own programs: the best there is, with a warning if that is not the full one.
    BestEffort,
    /// For other people's: `Exactly(Full)` unless the user has said otherwise.
    Exactly(Isolation),
}

impl<'a> Judge<'a> {
    pub fn new(
        config: &'a Config,
        sandbox: SandboxPolicy,
        events: &'a (dyn Fn(Event) + Sync),
    ) -> Result<Self> {
        let device = Device::find().map_err(|cause| cause.to_string());
        let mut judge = Self {
            config,
            machine: Machine::detect(device.as_ref().ok()),
            device,
            sandbox,
            isolation: OnceLock::new(),
            private: Vec::new(),
            build: ContentHash::default()
                .with_file(Path::new(OWN_PROGRAM))
                .cannot("identify this build, which needs Linux's /proc")?,
            events,
        };
        let search_path = env::var_os("PATH").unwrap_or_default();
        let installed = env::split_paths(&search_path).map(|folder| folder.join("podium"));
        let own = [
            env::current_exe().ok(),
            env::current_dir().ok(),
            env::home_dir(),
            config.secret_file(),
        ];
        let folders = [cache::root()?, &env::temp_dir()]
            .into_iter()
            .chain(config.folder())
            .map(Path::to_owned)
            .collect::<Vec<_>>();
        installed
            .chain(own.into_iter().flatten())
            .chain(folders)
            .for_each(|path| judge.keep_private(&path));
        Ok(judge)
    }

    /// Hides `path` from programs even if it lies in a system folder, unless they need it.
    pub fn keep_private(&mut self, path: &Path) {
        let needed = [
            "/usr/bin",
            "/usr/lib",
            "/usr/lib64",
            "/usr/include",
            "/usr/share",
            "/usr/local",
        ];
        let can_hide = |path: &PathBuf| {
            path.components().count() > 2 && !needed.iter().any(|needed| path == Path::new(needed))
        };
        let real = path.canonicalize().ok().filter(can_hide);
        if let Some(real) = real.filter(|real| !self.private.contains(real)) {
            self.private.push(real);
        }
    }

    /// The sandbox that other people's programs get. The machine is probed on first use.
    pub fn isolation(&self) -> Result<Isolation> {
        self.isolation
            .get_or_init(|| self.choose_isolation())
            .clone()
            .map_err(Error::Failure)
    }

    fn choose_isolation(&self) -> Result<Isolation, String> {
        let gaps = |level: Isolation| {
            String::from_iter(level.gaps().iter().map(|gap| format!("\n  - {gap}")))
        };
        let (level, why) = match self.sandbox {
            SandboxPolicy::Exactly(level) if level != Isolation::Full => {
                (level, "as asked".to_owned())
            }
            policy => match (Isolation::try_full(), policy) {
                (Ok(()), _) => return Ok(Isolation::Full),
                (Err(cause), SandboxPolicy::BestEffort) => (
                    Isolation::Partial,
                    format!("because this machine does not allow it ({cause})"),
                ),
                (Err(cause), _) => {
                    return Err(format!(
                        "the full sandbox does not work on this machine ({cause}). `podium doctor` says how to enable it. \
                         To go on without, pass --sandbox partial; a program can then:{}",
                        gaps(Isolation::Partial)
                    ));
                }
            },
        };
        self.tell(Event::Warning(format!(
            "the full sandbox is not in use, {why}. A program can:{}",
            gaps(level)
        )));
        Ok(level)
    }

    fn builder(&self) -> Result<Builder<'_>> {
        Ok(Builder {
            config: self.config,
            machine: &self.machine,
            device: self.device.as_ref().ok(),
            isolation: self.isolation()?,
            private: self.private.clone(),
        })
    }

    fn tell(&self, event: Event) {
        (self.events)(event);
    }

    /// For work that uses the machine but is not timed. Never take it while holding a lock.
    fn share_machine(&self) -> Result<MachineLock> {
        MachineLock::shared(&|| self.tell(Event::Waiting))
    }

    fn own_machine(&self) -> Result<MachineLock> {
        MachineLock::exclusive(&|| self.tell(Event::Waiting))
    }
}
