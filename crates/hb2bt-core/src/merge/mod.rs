//! The k-way merge of sorted runs of cells, such as the store files of a region or the spill files
//! of an external sort.

mod cursor;
mod merger;
mod run;

pub use cursor::BlockCursor;
pub use merger::{CellRange, Merge, MergeInput};
pub use run::{BlockStream, SortedRuns};
