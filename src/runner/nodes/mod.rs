//! One run of an MPI program on several nodes of a Slurm job. docs/nodes.md says what it promises.
//!
//! ```text
//! head:        podium → supervisor → launcher → mpirun → ranks
//!                │ srun
//! other node:  podium → supervisor → launcher → mpirun's daemon → ranks
//! ```
//!
//! The head is the node that judges, and it keeps the only clock. mpirun believes that it starts
//! its daemons with rsh. podium takes each daemon's command, and runs it in a sandbox on its node.

mod address;
mod copies;
mod head;
mod link;
mod messages;
mod mpirun;
mod node;
mod outcome;

pub use head::run;
pub use node::main;
