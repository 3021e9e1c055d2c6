//! Keeps a program's start-up off the clock. A preloaded library starts MPI or CUDA before `main`,
//! and only then gives the program its arguments.

use std::fs;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::{BuildFailure, Builder, Instrumentation, Program, Source, python};
use crate::config::{Toolchain, Words, is_mpi_launcher};
use crate::runner::Process;
use crate::support::embedded::reference;
use crate::support::error::{Context, Error, Result};

/// Stands on the command line for an argument that the program gets late.
pub const LATE_ARGUMENT: &str = "--podium-argument";
const SOURCE: &str = "podium_preload.c";
/// These start the program that they are given, and pass their environment on.
const PLAIN_WRAPPERS: [&str; 4] = ["numactl", "taskset", "nice", "stdbuf"];
/// A sanitizer's library insists on being loaded first.
const SANITIZERS: [&str; 3] = ["__asan_init", "__tsan_init", "__msan_init"];
/// `MPI_THREAD_SINGLE` and `MPI_THREAD_MULTIPLE`, in both Open MPI and MPICH.
const THREAD_SINGLE: &str = "0";
const THREAD_MULTIPLE: &str = "3";

/// What a run's environment needs, so that the program's start-up comes before its clock.
#[derive(Default)]
pub struct Preload {
    library: Option<PathBuf>,
    variables: Vec<(&'static str, String)>,
}

impl Preload {
    /// `None` if the program cannot get its arguments late, or has no start-up to be spared.
    pub fn of(
        builder: &Builder,
        program: &Program,
        has_late_arguments: bool,
    ) -> Result<Option<Self>> {
        let toolchain = &program.toolchain;
        if python::is_started_by_podium(toolchain) {
            return Ok(Some(Self::default()));
        }
        let has_gpu = builder.confinement(toolchain, &program.tools).gpu;
        let lacks_cuda_start = has_gpu && !toolchain.builds_with("{cuda_start}");
        let is_useful = has_late_arguments || toolchain.mpi || lacks_cuda_start;
        let (true, Some(executable)) = (
            is_useful && is_started_plainly(toolchain),
            &program.executable,
        ) else {
            return Ok(None);
        };
        let bytes = fs::read(executable).cannot("read a built program")?;
        let names = |symbol: &str| memmem::find(&bytes, symbol.as_bytes()).is_some();
        if !loads_glibc(&bytes) || !names("__libc_start_main") || SANITIZERS.into_iter().any(names)
        {
            return Ok(None);
        }
        let mut variables = Vec::new();
        if lacks_cuda_start && (names("libcuda.so") || names("libcudart.so")) {
            variables.push(("PODIUM_START_CUDA", "1".to_owned()));
        }
        let thread_level = match names("MPI_Init_thread") || names("mpi_init_thread") {
            // The level that it will ask for is unknown, and the highest one has a cost. With an
            // input to open, such a program can start MPI off the clock by itself.
            true => has_late_arguments.then_some(THREAD_MULTIPLE),
            false => (names("MPI_Init") || names("mpi_init_")).then_some(THREAD_SINGLE),
        };
        let thread_level = thread_level.filter(|_| toolchain.mpi);
        variables.extend(thread_level.map(|level| ("PODIUM_START_MPI", level.to_owned())));
        if variables.is_empty() && !has_late_arguments {
            return Ok(None);
        }
        variables.push(("PODIUM_PROGRAM", executable.to_string_lossy().into_owned()));
        let library = shared_library(builder, SOURCE)?.filter(|path| can_load(&bytes, path));
        Ok(library.map(|library| Self {
            library: Some(library),
            variables,
        }))
    }

    pub fn apply(self, process: &mut Process) {
        let environment = &mut process.environment;
        environment.extend((self.variables.into_iter()).map(|(name, value)| (name.into(), value)));
        if let Some(library) = self.library {
            preload_library(process, &library);
        }
    }
}

/// Makes `process` load `library` before any other.
pub fn preload_library(process: &mut Process, library: &Path) {
    let folder = library.parent().unwrap_or(library);
    // LD_PRELOAD cannot hold a path with a blank in it, so it gets only the name.
    for (name, first) in [
        ("LD_PRELOAD", library.file_name().unwrap_or_default()),
        ("LD_LIBRARY_PATH", folder.as_os_str()),
    ] {
        let others = process
            .environment
            .remove(name)
            .filter(|list| !list.is_empty());
        let first = first.to_string_lossy().into_owned();
        let list = Vec::from_iter([first].into_iter().chain(others)).join(":");
        process.environment.insert(name.to_owned(), list);
    }
    process.confinement.readable.push(folder.to_owned());
}

/// Whether the toolchain's `run` hands the arguments straight to the program's own executable.
fn is_started_plainly(toolchain: &Toolchain) -> bool {
    let words = toolchain.run_template();
    let place = |wanted| words.iter().position(|word| word == wanted);
    let (Some(program), Some(arguments)) = (place("{program}"), place("{args}")) else {
        return false;
    };
    let is_plain = |word: &String| is_mpi_launcher(word) || PLAIN_WRAPPERS.contains(&&**word);
    let is_program = |word: &String| super::Tools::default().add(word);
    let before = &words[..program];
    program < arguments
        && words.iter().filter(|word| *word == "{args}").count() == 1
        && before.first().is_none_or(is_plain)
        && (before.iter()).all(|word| is_plain(word) || !(word.contains("LD_") || is_program(word)))
}

/// A dynamically linked program names its loader at the start of its file.
pub fn loads_glibc(executable: &[u8]) -> bool {
    let start = &executable[..executable.len().min(4096)];
    start.starts_with(b"\x7fELF") && memmem::find(start, b"/ld-linux").is_some()
}

/// Whether both are made for the same kind of processor, and the loader can find the library.
fn can_load(executable: &[u8], path: &Path) -> bool {
    let class_and_machine = |elf: &[u8]| [4, 18, 19].map(|at| elf.get(at).copied());
    let library = fs::read(path).unwrap_or_default();
    class_and_machine(executable) == class_and_machine(&library)
        && !path.to_string_lossy().contains([':', ';', '$'])
}

/// Builds the file `name` of reference/projects as a library. `None` on a machine with no C compiler.
pub fn shared_library(builder: &Builder, name: &str) -> Result<Option<PathBuf>> {
    let library = format!("lib{}", name.replace(".c", ".so"));
    let command = [
        "cc", "-O1", "-shared", "-fPIC", name, "-o", &library, "-pthread", "-ldl", "-lrt",
    ];
    let toolchain = Toolchain {
        needs: vec!["cc".to_owned()],
        build: Some(Words::from_iter(command)),
        run: Some(Words::default()),
        ..Toolchain::default()
    };
    let code = reference("projects", name).unwrap_or_default();
    let source = Source::from_files([(name.to_owned(), code.into())]);
    match builder.build(&source, &toolchain, "", Instrumentation::None) {
        Ok(built) => Ok(Some(built.folder.join(library))),
        Err(BuildFailure::Skipped(_)) => Ok(None),
        Err(BuildFailure::Failed(error)) => Err(error),
        Err(
            BuildFailure::Rejected { cause, output } | BuildFailure::TimedOut { cause, output },
        ) => Err(Error::failure(format_args!(
            "cannot build podium's own library {name}: {cause}\n{output}"
        ))),
    }
}
