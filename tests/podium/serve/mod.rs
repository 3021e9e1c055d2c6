//! The online judge, through real servers on loopback ports.

mod access;
mod browser;
mod course;
mod limits;
mod queue;
mod roster;
mod submit;
