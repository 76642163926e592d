//! The text and file formats that both sources and sinks use.

mod cell_text;
pub(crate) mod job_output;
mod long_line;
pub(crate) mod rejects;
mod time;

pub use cell_text::TextFormat;
pub use time::{format_time, parse_time};
