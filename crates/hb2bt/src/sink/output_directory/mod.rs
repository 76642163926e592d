//! An output directory that has a success marker only when all of its files are complete.

mod committer;
mod files;
mod listing;
mod markers;
mod protocol;

pub(crate) use committer::{OutputCommitter, check_output_directory};
pub(crate) use files::{add_file_context, create_file, is_hex, parse_part_number};
pub(crate) use listing::{FileClass, OutputLayout};
