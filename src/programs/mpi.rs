//! Adapts Open MPI and MPICH to the sandbox, and to programs that end without `MPI_Finalize`.

use super::{Program, Tools};
use crate::config::is_mpi_launcher;

/// A toolchain's `env` overrides these. They are not in judge.toml, because they would change every
/// MPI toolchain's fingerprint.
pub(super) const SETTINGS: [(&str, &str); 3] = [
    // UCX, which MPICH uses, would otherwise need System V shared memory.
    ("UCX_TLS", "self,posix"),
    // In Open MPI 4 and 5, a rank may then exit with 0 although it has not finalised.
    ("OMPI_MCA_orte_allowed_exit_without_sync", "1"),
    ("PRTE_MCA_prte_allowed_exit_without_sync", "1"),
];

/// mpirun and Makefiles expect these beside `mpicc`.
pub(super) const COMPANIONS: [&str; 5] =
    ["hydra_pmi_proxy", "mpicxx", "mpic++", "mpif90", "mpifort"];

/// MPICH's mpirun has no such setting: it kills all ranks when one closes its socket, `$PMI_FD`,
/// without saying "finalize". This script says that for a rank that has exited with 0. For any
/// other it says "abort", or mpirun would report the status of a rank that it has killed itself.
const SIGN_OFF: &str = r#""$@"
status=$?
trap '' PIPE
[ $status = 0 ] && say=finalize || say="abort exitcode=$status"
{ echo "cmd=$say" >&"$PMI_FD" && read -r -t 5 <&"$PMI_FD"; } 2>/dev/null
exit $status"#;
/// Runs the script in `$0` with bash, because sh knows only the descriptors up to 9.
const IF_MPICH: &str =
    r#"[ "$PMI_FD" ] && command -v bash >/dev/null && exec bash -c "$0" rank "$@"; exec "$@""#;

/// Makes mpirun start each rank through the scripts above. A `command` is left alone if another
/// program, such as an interpreter or a debugger, starts the ranks.
pub fn wrap_ranks(program: &Program, command: &mut Vec<String>) {
    let executable = program
        .executable
        .as_deref()
        .filter(|_| program.toolchain.mpi);
    let is_executable = |word: &String| executable.is_some_and(|path| path == word);
    if let Some(place @ 1..) = command.iter().position(is_executable) {
        let mut before = command[..place]
            .iter()
            .skip_while(|word| !is_mpi_launcher(word));
        if before.next().is_some() && !before.any(|word| Tools::default().add(word)) {
            let wrapper = ["/bin/sh", "-c", IF_MPICH, SIGN_OFF];
            command.splice(place..place, wrapper.map(String::from));
        }
    }
}

/// Makes each rank start in its own node's working folder. mpirun would look for the first node's.
pub fn keep_own_folders(command: &mut Vec<String>) {
    if let Some(place) = command.iter().position(|word| is_mpi_launcher(word)) {
        command.splice(
            place + 1..place + 1,
            ["-wdir", "/proc/self/cwd"].map(String::from),
        );
    }
}
