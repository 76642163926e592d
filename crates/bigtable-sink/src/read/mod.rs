//! The read path: queries, resumable scans, chunk merging and paging of large rows.

mod chunk_merger;
mod large_row_reader;
mod query;
mod reader;
mod row;
mod scan;

pub use query::ReadQuery;
pub use reader::RowReader;
pub use row::{Cell, Row};
