//! Presents what the judge found. One file per format.

pub mod class_export;
pub mod class_terminal;
mod comparison;
mod explanation;
pub mod github;
mod gradescope;
pub mod html;
pub mod intake;
mod junit;
pub mod lms;
mod markdown;
pub mod points;
pub mod progress;
pub mod review;
pub mod saved;
pub mod scaling;
pub mod similar;
pub mod site;
pub mod table;
pub mod terminal;
pub mod wording;

#[cfg(test)]
mod tests;
