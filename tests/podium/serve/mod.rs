//! The online judge, through real servers on loopback ports.

mod access;
mod browser;
pub mod course;
mod hand_ins;
mod limits;
mod queue;
mod roster;
mod settings;
mod submit;
