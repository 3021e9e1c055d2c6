//! A problem as a folder: writing a new one, proving it, and packing it for students.

mod check;
mod new;
mod pack;

pub use check::{Outcome, check_problem};
pub use new::write_problem;
pub use pack::Pack;
