//! The online judge, through real servers on loopback ports.

mod access;
mod boards;
mod browser;
mod code;
pub mod course;
mod grades;
mod hand_ins;
mod health;
mod limits;
mod own_cases;
mod parts;
mod queue;
mod roster;
mod rungs;
mod settings;
mod slots;
mod submit;
mod webdriver;
