//! How a contestant is run: its command, its threads and its sandbox.

use std::collections::BTreeMap;

use super::context::Judge;
use super::inputs::Inputs;
use super::layout::Layout;
pub use super::layout::Workers;
use crate::config::{Limits, Toolchain};
use crate::problems::{Argument, Hardware};
use crate::programs::{Program, ThreadUse, mpi};
use crate::runner::{Confinement, Isolation, OWN_PROGRAM, Process, Spread};
use crate::support::cache;

#[derive(Debug, Clone)]
pub enum Runnable {
    BuiltIn {
        problem: String,
        variant: String,
        hardware: Hardware,
    },
    Program {
        program: Box<Program>,
        confinement: Confinement,
        /// Goes before the command, as a sanitizer or profiler does.
        wrapper: Vec<String>,
    },
}

impl Runnable {
    pub fn toolchain(&self) -> Option<&Toolchain> {
        match self {
            Self::BuiltIn { .. } => None,
            Self::Program { program, .. } => Some(&program.toolchain),
        }
    }

    /// `None` unless it is a built-in variant.
    pub fn hardware(&self) -> Option<Hardware> {
        match self {
            Self::BuiltIn { hardware, .. } => Some(*hardware),
            Self::Program { .. } => None,
        }
    }

    pub fn starts_slowly(&self) -> bool {
        match self {
            Self::BuiltIn { hardware, .. } => *hardware == Hardware::Gpu,
            Self::Program {
                confinement,
                program,
                ..
            } => confinement.gpu || confinement.loopback || program.toolchain.interpreter.is_some(),
        }
    }

    /// A built-in variant has none.
    pub fn thread_use(&self) -> ThreadUse {
        match self {
            Self::BuiltIn { .. } => ThreadUse::default(),
            Self::Program { program, .. } => program.thread_use,
        }
    }

    pub fn has_threads(&self) -> bool {
        self.thread_use().starts_threads
    }

    pub fn has_openmp(&self) -> bool {
        self.thread_use().has_openmp
    }

    /// Whether a run can leave something for the next: in a node's network, /dev/shm or any file.
    pub fn can_remember(&self) -> bool {
        let Self::Program { confinement, .. } = self else {
            return false;
        };
        match confinement.isolation {
            Isolation::Full => self.nodes() > 1,
            Isolation::Partial => confinement.loopback,
            Isolation::Off => true,
        }
    }

    /// A program's number of ranks on one node, and of threads in each.
    pub fn layout(&self, judge: &Judge, workers: Workers) -> Option<(usize, usize)> {
        let layout = self.whole_layout(judge, self.toolchain()?, workers);
        Some((layout.most_on_a_node(), layout.threads))
    }

    /// A project's toolchain gives each rank one thread, but only its build shows whether it could use more.
    fn whole_layout(&self, judge: &Judge, toolchain: &Toolchain, workers: Workers) -> Layout {
        let asks_for_threads = matches!(workers, Workers::Chosen { threads: 2.., .. });
        if asks_for_threads
            && toolchain.mpi
            && toolchain.build_tool().is_some()
            && self.has_threads()
        {
            let hybrid = Toolchain {
                threads: 0,
                ..toolchain.clone()
            };
            return Layout::of(&hybrid, judge.machine.cores, workers);
        }
        Layout::of(toolchain, judge.machine.cores, workers)
    }

    /// The nodes that its timed runs are spread over.
    pub fn nodes(&self) -> usize {
        self.toolchain().map_or(1, Toolchain::node_count)
    }

    /// The same program, with all its ranks on this machine.
    pub fn on_one_node(&self) -> Self {
        let mut alone = self.clone();
        if let Self::Program { program, .. } = &mut alone {
            program.toolchain.nodes = None;
        }
        alone
    }

    /// For a built-in variant, `podium solve …`, without the program's name and the case's arguments.
    pub fn solve_words(&self, workers: Workers) -> Option<Vec<String>> {
        let Self::BuiltIn {
            problem,
            variant,
            hardware,
        } = self
        else {
            return None;
        };
        let mut words = Vec::from(["solve", problem, "--variant", variant].map(String::from));
        let threads = match workers {
            Workers::Forced(threads)
            | Workers::Scaled(threads)
            | Workers::Chosen { threads, .. } => threads,
            Workers::Default => 0,
        };
        if *hardware == Hardware::AllCores && threads > 0 {
            words.extend(["--threads".to_owned(), threads.to_string()]);
        }
        Some(words)
    }

    pub fn process(
        &self,
        judge: &Judge,
        inputs: &Inputs,
        workers: Workers,
        limits: Limits,
    ) -> Process {
        let arguments = inputs.staged.iter().map(Argument::word);
        let mut process = match self {
            Self::BuiltIn { .. } => {
                let podium = std::env::current_exe().ok().filter(|path| path.exists());
                let podium = podium.map_or(OWN_PROGRAM.to_owned(), |path| {
                    path.to_string_lossy().into_owned()
                });
                let command = [podium]
                    .into_iter()
                    .chain(self.solve_words(workers).unwrap_or_default())
                    .chain(["--".to_owned()]);
                let mut process =
                    Process::trusted(command.chain(arguments).collect(), limits.time_limit.0);
                // The variant runs in another folder, where a relative path would mean another cache.
                let cache = cache::root().map(|root| {
                    (
                        "PODIUM_CACHE_DIR".to_owned(),
                        root.to_string_lossy().into_owned(),
                    )
                });
                process.environment.extend(cache);
                process.confinement.gpu = self.hardware() == Some(Hardware::Gpu);
                process
            }
            Self::Program {
                program,
                confinement,
                wrapper,
            } => {
                let layout = self.whole_layout(judge, &program.toolchain, workers);
                let mut process =
                    program_process(judge, program, arguments.collect(), layout, limits);
                process.command.splice(..0, wrapper.iter().cloned());
                process.confinement = confinement.clone();
                process
                    .confinement
                    .readable
                    .extend(inputs.readable().chain([program.folder.clone()]));
                process
            }
        };
        process.inputs = inputs.staged_inputs();
        process.answer_file = inputs.answer_file.clone();
        process.result_label = inputs.result_label.clone();
        if let Workers::Scaled(cores) = workers {
            let on_a_node = self
                .layout(judge, workers)
                .map(|(ranks, threads)| ranks * threads);
            (process.cores, process.meters_cpu) = (on_a_node.or(Some(cores)), true);
        }
        process
    }
}

fn program_process(
    judge: &Judge,
    program: &Program,
    arguments: Vec<String>,
    layout: Layout,
    limits: Limits,
) -> Process {
    let toolchain = &program.toolchain;
    let Layout { ranks, threads, .. } = layout;
    let mut process = limits.process();
    process.cores = Some(usize::from(toolchain.cores)).filter(|&cores| cores > 0);
    process.command = program.command(&arguments, ranks, threads);
    mpi::wrap_ranks(program, &mut process.command);
    if layout.nodes > 1 {
        mpi::keep_own_folders(&mut process.command);
        process.spread = Some(Spread {
            ranks: layout.ranks_by_node(),
            interface: judge.config.slurm.interface.clone(),
        });
    }
    process.environment = BTreeMap::from(
        ["OMP_NUM_THREADS", "RAYON_NUM_THREADS", "PODIUM_THREADS"]
            .map(|name| (name.to_owned(), threads.to_string())),
    );
    // Other threads take their size from the stack limit, but LLVM's, Intel's and Rust's do not.
    let stack = limits.stack_mb.bytes();
    process.environment.extend([
        ("OMP_STACKSIZE".to_owned(), format!("{}M", stack >> 20)),
        ("RUST_MIN_STACK".to_owned(), stack.to_string()),
    ]);
    // Programs written to be timed rarely free their memory, and that is no fault here.
    process
        .environment
        .insert("ASAN_OPTIONS".to_owned(), "detect_leaks=0".to_owned());
    process.environment.extend(
        program
            .tools
            .environment(toolchain)
            .into_iter()
            .map(|(name, value)| (name, program.fill_in(&value, ranks, threads))),
    );
    if let Some(resources) = &mut process.resources {
        let ranks = layout.most_on_a_node();
        // Each rank gets the memory limit, up to three quarters of the machine in all.
        let bearable = resources.memory.max(judge.machine.memory_bytes / 4 * 3);
        resources.memory = resources.memory.saturating_mul(ranks as u64).min(bearable);
        // A rank may have a shell as its parent.
        resources.processes += if toolchain.mpi { 2 * ranks - 1 } else { 0 };
        // mpirun starts a process for each other node.
        resources.processes += layout.nodes - 1;
    }
    process
}
