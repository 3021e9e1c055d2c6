//! Open MPI and MPICH, inside the sandbox.

use std::env;
use std::os::unix::fs::symlink;

use crate::common::{
    Finished, Workspace, assert_verdict, finish, have_program, storms_program_between,
};

/// A workspace in which one MPI comes first on the PATH, as after `module load`.
pub struct WithMpi(pub Workspace);

impl WithMpi {
    fn new(suffix: &str) -> Option<Self> {
        Self::in_workspace(Workspace::with_tiny_suite(""), suffix)
    }

    /// Debian installs each MPI's programs under a suffix of its own.
    pub fn in_workspace(workspace: Workspace, suffix: &str) -> Option<Self> {
        let names = ["mpicc", "mpirun"].map(|name| (name, format!("{name}.{suffix}")));
        if !names.iter().all(|(_, real)| have_program(real)) || !have_program("make") {
            return None;
        }
        std::fs::create_dir_all(workspace.path("module/bin")).unwrap();
        // MPICH's mpirun looks for its proxy in its own folder.
        let proxy = ("hydra_pmi_proxy", "hydra_pmi_proxy".to_owned());
        for (name, real) in names.into_iter().chain([proxy]) {
            if let Ok(real) = which::which(real) {
                symlink(real, workspace.path("module/bin").join(name)).unwrap();
            }
        }
        Some(Self(workspace))
    }

    pub fn search_path(&self) -> String {
        format!(
            "{}:{}",
            self.0.path("module/bin").display(),
            env::var("PATH").unwrap()
        )
    }

    fn judge(&self, line: &str) -> Finished {
        let line = format!("judge storms {line} --variants none --runs 1 --ranks 3 --json");
        finish(self.0.command(&line).env("PATH", self.search_path()))
    }
}

/// A program that runs `code` on each `rank`, solves on rank 0, and never calls `MPI_Finalize`.
fn unfinalised(code: &str) -> String {
    let start = format!(
        "int rank, sum; MPI_Init(&argc, &argv); MPI_Comm_rank(MPI_COMM_WORLD, &rank); {code}; if (rank) return 0"
    );
    storms_program_between(&start, "").replacen("#include", "#include <mpi.h>\n#include", 1)
}

fn assert_starters_pass(suffix: &str, macro_of_its_header: &str) {
    let Some(mpi) = WithMpi::new(suffix) else {
        return;
    };
    for toolchain in ["mpi", "mpi-openmp", "make-mpi"] {
        mpi.0
            .run(&format!("new storms --toolchain {toolchain} {toolchain}"))
            .success();
        let main = format!("{toolchain}/main.c");
        let check = format!("\n#ifndef {macro_of_its_header}\n#error another MPI\n#endif\n");
        mpi.0.write(&main, mpi.0.read(&main) + &check);
    }
    mpi.judge("mpi mpi-openmp make-mpi").success();
    mpi.judge("mpi --sandbox partial").success();
}

#[test]
fn open_mpi_judges_the_starters() {
    assert_starters_pass("openmpi", "OPEN_MPI");
}

#[test]
fn mpich_judges_the_starters() {
    assert_starters_pass("mpich", "MPICH_VERSION");
}

fn assert_only_failing_ranks_are_rejected(suffix: &str) {
    let Some(mpi) = WithMpi::new(suffix) else {
        return;
    };
    // The other ranks are gone long before rank 0 takes their numbers.
    let reduce = "if (!rank) usleep(300000); MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD); \
                  if (!rank && sum != 3) return 9";
    let waiting = "; MPI_Barrier(MPI_COMM_WORLD)";
    let cases = [
        ("right.c", reduce.to_owned(), "accepted", ""),
        (
            "fails-late.c",
            "if (rank == 1) { usleep(300000); return 5; }".to_owned(),
            "runtime-error",
            "status 5",
        ),
        (
            "fails.c",
            format!("if (rank == 1) return 5{waiting}"),
            "runtime-error",
            "status 5",
        ),
        (
            "crashes.c",
            format!("if (rank == 2) *(volatile int *)8 = 1{waiting}"),
            "runtime-error",
            "Segmentation fault",
        ),
        (
            "overflows.c",
            format!("if (rank == 1) {{ volatile char big[argc << 23]; big[0] = 1; }}{waiting}"),
            "runtime-error",
            "stack overflow",
        ),
    ];
    for (name, code, ..) in &cases {
        mpi.0.write(name, unfinalised(code));
    }
    let report = mpi
        .judge(&cases.each_ref().map(|case| case.0).join(" "))
        .exits(1)
        .json();
    for (name, _, verdict, said) in cases {
        assert_verdict(&report, name, verdict, said);
    }
}

#[test]
fn under_open_mpi_a_rank_may_skip_finalize_but_not_fail() {
    assert_only_failing_ranks_are_rejected("openmpi");
}

#[test]
fn under_mpich_a_rank_may_skip_finalize_but_not_fail() {
    assert_only_failing_ranks_are_rejected("mpich");
}
