//! The merge join of two sorted streams of cells, on which verify, repair and catch-up are built.

mod cell;
mod differ;
mod transformed_rows;

pub use cell::{DiffCell, RowCursor};
pub use differ::{DiffPair, DiffVisitor, Differ};
pub(crate) use transformed_rows::TransformedRows;
