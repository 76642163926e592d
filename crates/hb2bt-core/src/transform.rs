//! The interfaces through which cells are filtered, rewritten or rejected between source and sink.

use std::sync::Arc;

use crate::{CellBatch, RejectReason, Result, RowRange};

/// A deterministic rule that changes a stream of cells.
pub trait Transform: Send + Sync {
    /// A description that changes whenever the output can change. It is part of the key of every
    /// checkpoint, so it must be stable across releases.
    fn fingerprint(&self) -> String;

    /// Returns the output rows for the input `rows`, or `None` if the transform changes key order.
    fn map_row_range(&self, rows: &RowRange) -> Option<RowRange> {
        Some(rows.clone())
    }

    /// Maps a key at which a new table is split. The key need not belong to a row.
    fn map_split_key(&self, key: Vec<u8>) -> Vec<u8> {
        key
    }

    /// Creates the state for one stream, which consists of whole rows.
    fn create_operator(&self) -> Box<dyn Operator + '_>;
}

/// Applies a [`Transform`] to one stream.
pub trait Operator {
    /// Passes each cell of `batch` to exactly one of `output`'s methods, in order. An unchanged
    /// batch is forwarded without a copy.
    fn process_batch(
        &mut self,
        batch: CellBatch<'_>,
        output: &mut dyn OperatorOutput,
    ) -> Result<()>;
}

/// The next stage of the pipeline, as an [`Operator`] sees it.
pub trait OperatorOutput {
    /// Forwards a non-empty batch.
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()>;

    /// Counts `cell_count` dropped cells as not selected.
    fn skip_cells(&mut self, cell_count: usize);

    /// Rejects a non-empty batch. It bypasses later operators.
    fn reject_batch(&mut self, batch: CellBatch<'_>, reason: RejectReason) -> Result<()>;

    /// Rejects all cells of the current row that are forwarded, before or after this call.
    ///
    /// Such rows are rare and may be too large to buffer, so the executor discards the task's
    /// output and runs the task again, knowing the rejected rows from the start.
    fn reject_row(&mut self, row: &[u8], reason: RejectReason) -> Result<()>;

    /// Whether an earlier attempt of this task rejected `row`.
    fn is_row_rejected(&self, row: &[u8]) -> bool;

    /// Adds `count` to a counter in [`CellCounts::counts`](crate::CellCounts::counts).
    fn add_to_counter(&mut self, name: &str, count: u64);
}

/// Transforms that apply in order. It is cheap to clone.
#[derive(Clone, Default)]
pub struct TransformChain(Vec<Arc<dyn Transform>>);

impl TransformChain {
    /// Appends `transform`.
    pub fn with_transform(mut self, transform: impl Transform + 'static) -> Self {
        self.0.push(Arc::new(transform));
        self
    }

    /// Joins the transforms' fingerprints, last transform first, as stored checkpoints have them.
    pub fn fingerprint(&self) -> String {
        let fingerprints = self.0.iter().rev().map(|transform| transform.fingerprint());
        fingerprints.collect::<Vec<_>>().join(" ")
    }

    /// Applies [`Transform::map_row_range`] of each transform.
    pub fn map_row_range(&self, rows: &RowRange) -> Option<RowRange> {
        (self.0.iter()).try_fold(rows.clone(), |rows, transform| {
            transform.map_row_range(&rows)
        })
    }

    /// Applies [`Transform::map_split_key`] of each transform.
    pub fn map_split_key(&self, key: Vec<u8>) -> Vec<u8> {
        (self.0.iter()).fold(key, |key, transform| transform.map_split_key(key))
    }

    pub(crate) fn create_operators(&self) -> OperatorChain<'_> {
        OperatorChain(self.0.iter().map(|it| it.create_operator()).collect())
    }
}

/// The operators of a [`TransformChain`] for one stream.
pub(crate) struct OperatorChain<'a>(Vec<Box<dyn Operator + 'a>>);

impl OperatorChain<'_> {
    #[inline]
    pub fn process_batch(
        &mut self,
        batch: CellBatch<'_>,
        output: &mut dyn OperatorOutput,
    ) -> Result<()> {
        apply_operators(&mut self.0, batch, output)
    }
}

#[inline]
fn apply_operators(
    operators: &mut [Box<dyn Operator + '_>],
    batch: CellBatch<'_>,
    output: &mut dyn OperatorOutput,
) -> Result<()> {
    match operators {
        [] => output.write_batch(batch),
        [last] => last.process_batch(batch, output),
        [first, operators @ ..] => {
            first.process_batch(batch, &mut NextOperators { operators, output })
        }
    }
}

/// The output of an operator that is not the last in its chain.
struct NextOperators<'a, 'o> {
    operators: &'a mut [Box<dyn Operator + 'o>],
    output: &'a mut dyn OperatorOutput,
}

impl OperatorOutput for NextOperators<'_, '_> {
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        apply_operators(self.operators, batch, self.output)
    }

    fn skip_cells(&mut self, cell_count: usize) {
        self.output.skip_cells(cell_count);
    }

    fn reject_batch(&mut self, batch: CellBatch<'_>, reason: RejectReason) -> Result<()> {
        self.output.reject_batch(batch, reason)
    }

    fn reject_row(&mut self, row: &[u8], reason: RejectReason) -> Result<()> {
        self.output.reject_row(row, reason)
    }

    fn is_row_rejected(&self, row: &[u8]) -> bool {
        self.output.is_row_rejected(row)
    }

    fn add_to_counter(&mut self, name: &str, count: u64) {
        self.output.add_to_counter(name, count);
    }
}
