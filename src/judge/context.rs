//! What all judging shares: the settings, the machine, the sandbox and the machine's lock.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::event::{Event, Events};
use crate::config::Config;
use crate::gpu::Device;
use crate::machine::Machine;
use crate::programs::{Builder, staff_only_paths};
use crate::runner::{Delay, Isolation, MachineLock, OWN_PROGRAM, Slot};
use crate::support::cache;
use crate::support::content_hash::ContentHash;
use crate::support::error::{Context, Error, Result};

#[derive(Clone)]
pub struct Judge<'a> {
    pub config: &'a Config,
    pub machine: Machine,
    /// The GPU, or why there is none.
    pub(super) device: Arc<Result<Device, String>>,
    sandbox: SandboxPolicy,
    pub(super) isolation: Arc<OnceLock<Result<Isolation, String>>>,
    private: Vec<PathBuf>,
    /// Identifies this build of podium, on which cached answers and times depend.
    pub(super) own_hash: ContentHash,
    /// What each program's `Overtime` allows.
    pub overtime: Option<Duration>,
    events: Events<'a>,
}

#[derive(Debug, Clone, Copy)]
pub enum SandboxPolicy {
    /// For one's own programs: the best there is, with a warning if that is not the full one.
    BestEffort,
    /// For other people's programs. The level is `Full`, unless the user has said otherwise.
    Exactly(Isolation),
}

impl<'a> Judge<'a> {
    pub fn new(config: &'a Config, sandbox: SandboxPolicy, events: Events<'a>) -> Result<Self> {
        let device = Device::find().map_err(|cause| cause.to_string());
        let mut judge = Self {
            config,
            machine: Machine::detect(device.as_ref().ok()),
            device: Arc::new(device),
            sandbox,
            isolation: Arc::default(),
            private: Vec::new(),
            own_hash: ContentHash::default()
                .with_file(Path::new(OWN_PROGRAM))
                .cannot("identify this build, which needs Linux's /proc")?,
            overtime: config.patience.overtime.map(|seconds| seconds.0),
            events,
        };
        judge.machine.memory_bytes /=
            Slot::of_this_thread().map_or(1, |_| Slot::all().len() as u64);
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
        let problem_folders = config.problems.values().flat_map(|problem| &problem.from);
        installed
            .chain(own.into_iter().flatten())
            .chain(folders)
            .chain(staff_only_paths(config))
            .chain(problem_folders.map(|folder| config.resolve(folder)))
            .for_each(|path| judge.keep_private(&path));
        Ok(judge)
    }

    /// The same judge, whose progress goes to `events`.
    pub fn reporting_to<'b>(&'b self, events: Events<'b>) -> Judge<'b> {
        Judge {
            events,
            ..self.clone()
        }
    }

    /// The same judge, with other settings.
    pub fn with_config<'b>(&'b self, config: &'b Config) -> Judge<'b> {
        Judge {
            config,
            overtime: config.patience.overtime.map(|seconds| seconds.0),
            ..self.clone()
        }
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

    pub(super) fn builder(&self) -> Result<Builder<'_>> {
        Ok(Builder {
            config: self.config,
            machine: &self.machine,
            device: (*self.device).as_ref().ok(),
            isolation: self.isolation()?,
            private: self.private.clone(),
        })
    }

    pub(super) fn tell(&self, event: Event) {
        (self.events)(event);
    }

    fn tell_of(&self, delay: Delay) {
        self.tell(match delay {
            Delay::Waiting => Event::Waiting,
            Delay::PassedOver(holder) => Event::Warning(format!(
                "the machine's lock is held by {holder}. podium goes on without it, so end that process rather than continue it"
            )),
        });
    }

    /// For work that uses the machine but is not timed. Never take it while holding a lock.
    pub(super) fn share_machine(&self) -> Result<MachineLock> {
        MachineLock::shared(&|delay| self.tell_of(delay))
    }

    /// For timed work, which nothing else may disturb.
    pub(super) fn own_machine(&self) -> Result<MachineLock> {
        MachineLock::exclusive(&|delay| self.tell_of(delay))
    }
}
