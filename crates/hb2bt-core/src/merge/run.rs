//! The interfaces through which a merge reads sorted runs.

use hfile_parse::CellBlock;

use crate::{KeyHistogram, MemoryConsumer, Result, RowRange};

/// One sorted run: blocks of cells in HBase's sort order. Among equal keys, the cell with the
/// higher sequence id comes first.
pub trait BlockStream: Send {
    /// Replaces the content of `block` with the next cells. Returns false at the end of the run.
    fn next_block(&mut self, block: &mut CellBlock) -> Result<bool>;
}

impl<S: BlockStream + ?Sized> BlockStream for Box<S> {
    #[inline]
    fn next_block(&mut self, block: &mut CellBlock) -> Result<bool> {
        (**self).next_block(block)
    }
}

/// A table stored as sorted runs whose key ranges may overlap. The runs hold only the selected
/// families, under their output names.
pub trait SortedRuns: Send + Sync {
    /// Opens each run at or before the start of `rows`, and reserves its buffers through `memory`.
    /// A run may continue past the end of `rows`.
    fn open_runs(
        &self,
        rows: &RowRange,
        memory: &MemoryConsumer,
    ) -> Result<Vec<Box<dyn BlockStream + '_>>>;

    /// The stored bytes of all runs by row key.
    fn histogram(&self) -> &KeyHistogram;

    /// Estimates the bytes outside `rows` that one call of [`open_runs`](Self::open_runs) reads.
    fn estimate_split_overhead(&self) -> u64;
}
