//! Tests of the real binary. They are one program, because each would compile `common` again.

#[path = "../common/mod.rs"]
mod common;

mod arguments;
mod bisim;
mod blame;
mod cache;
mod ci_pipelines;
mod ci_reports;
mod clanboss;
mod cli;
mod deti;
mod disturbed_runs;
mod encodings;
mod exports;
mod fault_injection;
mod freshness;
mod grade;
mod identity;
mod intake;
mod judge;
mod ladder;
mod languages;
mod layout;
mod mining;
mod mpi;
mod nvrtc;
mod own_problem;
mod parts;
mod points;
mod problem_folder;
mod progpow;
mod provided;
mod reference;
mod sandbox;
mod serve;
mod shell;
mod similar;
mod slurm;
mod start;
mod storms;
mod storms_faults;
mod streams;
mod toolchains;
mod upgrade;
mod whole_picture;
