//! The one reader of a hand-in, for `judge`, `grade`, `submit` and the upload form.
//!
//! A `Reader` gathers files in memory, from the disk, an archive or a form. `HandIn::of` then picks
//! the project out of them. docs/student-guide.md states the rules.

mod companions;
mod files;
mod left_overs;
mod project;
mod reader;

pub use files::{
    Files, archive_stem, file_name, has_main, includes, is_document, is_folder_mark, is_mentioned,
    wrapping_folders,
};
pub use project::HandIn;
pub use reader::{LeftOut, Reader, Refusable, zip_entries};
