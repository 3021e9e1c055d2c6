//! Halves the start-up of a CUDA program's checks, which takes far longer than the checks themselves.
//!
//! Most of it goes to opening eight connections to the GPU, on which streams run side by side. A
//! program that has only the default stream behaves the same with one.

use std::fs;
use std::path::Path;

use memchr::memmem;
use walkdir::WalkDir;

use super::runnable::Runnable;

const CONNECTIONS: &str = "CUDA_DEVICE_MAX_CONNECTIONS";
/// A program or a build file with one of these may run several things on the GPU at once.
const STREAM_WORDS: [&str; 7] = [
    "StreamCreate",
    "StreamPerThread",
    "per-thread",
    "PER_THREAD",
    "Graph",
    "cuda::stream",
    "nowait",
];

/// How to run `runnable` for checks. Timed runs never get this.
pub fn for_checks(runnable: &Runnable) -> Runnable {
    let mut runnable = runnable.clone();
    if let Runnable::Program {
        program,
        confinement,
        wrapper,
    } = &mut runnable
        && confinement.gpu
        && wrapper.is_empty()
        && program.toolchain.interpreter.is_none()
        && has_only_the_default_stream(&program.folder)
    {
        let settings = &mut program.toolchain.env;
        settings
            .entry(CONNECTIONS.to_owned())
            .or_insert("1".to_owned());
    }
    runnable
}

/// False also if the folder lacks the program's CUDA source.
fn has_only_the_default_stream(folder: &Path) -> bool {
    let mut has_source = false;
    let files = WalkDir::new(folder).into_iter().flatten();
    for file in files.filter(|found| found.file_type().is_file()) {
        let Ok(bytes) = fs::read(file.path()) else {
            return false;
        };
        // An executable holds the names of all CUDA's functions.
        let is_text = !bytes.starts_with(b"\x7fELF");
        if is_text
            && STREAM_WORDS
                .iter()
                .any(|word| memmem::find(&bytes, word.as_bytes()).is_some())
        {
            return false;
        }
        let is_ours = file.file_name().as_encoded_bytes().starts_with(b"podium_");
        has_source |= !is_ours && file.path().extension().is_some_and(|ending| ending == "cu");
    }
    has_source
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_keeps_its_connections_unless_its_source_shows_that_it_has_no_streams() {
        let verdict = |files: &[(&str, &str)]| {
            let folder = tempfile::tempdir().unwrap();
            for (name, text) in files {
                fs::write(folder.path().join(name), text).unwrap();
            }
            has_only_the_default_stream(folder.path())
        };
        let (plain, built) = (
            ("a.cu", "#include <iostream>"),
            ("program", "\x7fELF cudaStreamCreate"),
        );
        assert!(verdict(&[plain, built]));
        assert!(!verdict(&[
            plain,
            ("a.h", "cudaStreamCreateWithFlags(&s, 0);")
        ]));
        assert!(!verdict(&[
            plain,
            ("Makefile", "nvcc --default-stream per-thread a.cu")
        ]));
        assert!(!verdict(&[built, ("podium_start.cu", "")]));
    }
}
