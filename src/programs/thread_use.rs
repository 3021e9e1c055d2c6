//! Which functions for threads a built program names.

use std::fs;
use std::path::Path;

use memchr::memmem;
use walkdir::WalkDir;

use crate::runner::is_native_program;

const OPENMP_CALLS: [&str; 2] = ["GOMP_", "__kmpc_"];
/// Of POSIX, C and C++.
const THREAD_CALLS: [&str; 3] = ["pthread_create", "thrd_create", "_M_start_thread"];

#[derive(Debug, Clone, Copy, Default)]
pub struct ThreadUse {
    /// With OpenMP, or in any other way.
    pub starts_threads: bool,
    pub has_openmp: bool,
    pub sets_thread_count: bool,
}

impl ThreadUse {
    /// Of the executables and libraries that a build has left in `folder`.
    pub(super) fn in_folder(folder: &Path) -> Self {
        let files = WalkDir::new(folder).into_iter().flatten();
        let files = files.filter(|found| found.file_type().is_file());
        let contents = files.filter_map(|found| fs::read(found.path()).ok());
        let mut found = Self::default();
        for bytes in contents.filter(|bytes| is_native_program(bytes)) {
            let names = |function: &str| memmem::find(&bytes, function.as_bytes()).is_some();
            found.has_openmp |= OPENMP_CALLS.into_iter().any(names);
            found.starts_threads |= found.has_openmp || THREAD_CALLS.into_iter().any(names);
            found.sets_thread_count |= names("omp_set_num_threads");
        }
        found
    }
}
