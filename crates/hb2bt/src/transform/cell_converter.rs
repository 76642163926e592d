//! The transform that enforces Bigtable's limits: it converts or rejects each cell and row.

use bigtable_sink::limits::{
    MAX_QUALIFIER_BYTES, MAX_ROW_BYTES, MAX_ROW_KEY_BYTES, MAX_VALUE_BYTES, compute_cell_bytes,
};
use hb2bt_core::{
    Cell, CellBatch, CellHeader, ColumnTracker, KeyBoundary, Operator, OperatorOutput,
    RejectReason, Result, Tag, Transform,
};
use hfile_parse::are_bytes_equal;

use super::compatibility_policy::CompatibilityPolicy;
use crate::bigtable::reject_reason;
use crate::bigtable::timestamp_mapping::{MAX_TIMESTAMP_MILLIS, is_in_range};

/// Passes on the cells that Bigtable can store under a policy, and rejects all others.
pub(crate) struct CellConverter(pub CompatibilityPolicy);

impl Transform for CellConverter {
    fn fingerprint(&self) -> String {
        let CompatibilityPolicy {
            timestamps,
            drop_cell_ttl,
            drop_labels,
            skip_oversized,
        } = self.0;
        serde_json::json!([timestamps, drop_cell_ttl, drop_labels, skip_oversized]).to_string()
    }

    fn create_operator(&self) -> Box<dyn Operator + '_> {
        Box::new(ConverterOperator {
            policy: self.0,
            ..ConverterOperator::default()
        })
    }
}

#[derive(Default)]
struct ConverterOperator {
    policy: CompatibilityPolicy,
    /// The key of the current row.
    row: Vec<u8>,
    /// The size in Bigtable of the current row's accepted cells, without the key.
    row_bytes: u64,
    /// The column of the last accepted cell. It is tracked only while timestamps are mapped.
    column: ColumnTracker,
    /// The mapped timestamp of that cell.
    previous_millis: Option<i64>,
    /// The timestamps of the accepted cells that are not yet forwarded.
    timestamps: Vec<i64>,
    headers: Vec<CellHeader>,
}

/// An accepted cell's timestamp in Bigtable, and the counters of the changes made to the cell.
type Conversion = (i64, [(&'static str, bool); 4]);

impl Operator for ConverterOperator {
    fn process_batch(
        &mut self,
        batch: CellBatch<'_>,
        output: &mut dyn OperatorOutput,
    ) -> Result<()> {
        if self.policy.timestamps.is_none() && self.accept_unchanged(batch) {
            return output.write_batch(batch);
        }
        batch
            .rows()
            .try_for_each(|(row, cells)| self.convert_row(row, cells, output))
    }
}

impl ConverterOperator {
    /// The fast path. If no cell of `batch` needs a conversion or exceeds a limit, it updates the
    /// row size and returns true. Otherwise it changes nothing.
    #[inline]
    fn accept_unchanged(&mut self, batch: CellBatch<'_>) -> bool {
        let [first, ..] = batch.headers() else {
            return false;
        };
        let mut row = batch.cell(first).row;
        let mut is_same_row = are_bytes_equal(row, &self.row);
        let mut row_bytes = if is_same_row { self.row_bytes } else { 0 };
        let mut is_valid = is_valid_key(row);
        for (index, header) in batch.headers().iter().enumerate() {
            let cell = batch.cell(header);
            if header.boundary == KeyBoundary::Row && index > 0 {
                is_valid &=
                    is_valid_key(cell.row) & (row_bytes + row.len() as u64 <= MAX_ROW_BYTES);
                (row, row_bytes, is_same_row) = (cell.row, 0, false);
            }
            // The header's lengths need no bounds checks, unlike the cell's slices.
            let (qualifier_length, value_length) =
                (header.qualifier_length(), header.value_length());
            if header.has_tags()
                || !is_in_range(header.timestamp)
                || qualifier_length > MAX_QUALIFIER_BYTES
                || value_length > MAX_VALUE_BYTES
            {
                return false;
            }
            row_bytes += measure_cell(&cell, qualifier_length + value_length);
        }
        if !is_valid || row_bytes + row.len() as u64 > MAX_ROW_BYTES {
            return false;
        }
        if !is_same_row {
            row.clone_into(&mut self.row);
        }
        self.row_bytes = row_bytes;
        true
    }

    /// Converts `cells`, which belong to `row`, one at a time.
    #[inline(never)]
    fn convert_row(
        &mut self,
        row: &[u8],
        cells: CellBatch<'_>,
        output: &mut dyn OperatorOutput,
    ) -> Result<()> {
        if row != self.row {
            row.clone_into(&mut self.row);
            self.row_bytes = 0;
        }
        let is_row_rejected = output.is_row_rejected(row);
        for (index, cell) in cells.cells().enumerate() {
            match self.convert_cell(&cell) {
                Ok((millis, changes)) => {
                    self.timestamps.push(millis);
                    self.row_bytes += measure_cell(&cell, cell.qualifier.len() + cell.value.len());
                    for (counter, is_changed) in changes {
                        if is_changed && !is_row_rejected {
                            output.add_to_counter(counter, 1);
                        }
                    }
                }
                Err(reason) => {
                    self.forward_accepted(cells.slice(0..index), output)?;
                    output.reject_batch(cells.slice(index..index + 1), reason)?;
                }
            }
        }
        self.forward_accepted(cells, output)
    }

    /// Forwards the last cells of `cells`, for which `timestamps` has an entry each.
    fn forward_accepted(
        &mut self,
        cells: CellBatch<'_>,
        output: &mut dyn OperatorOutput,
    ) -> Result<()> {
        if self.timestamps.is_empty() {
            return Ok(());
        }
        if self.row_bytes + self.row.len() as u64 > MAX_ROW_BYTES {
            output.reject_row(&self.row, self.to_size_reason(reject_reason::OVERSIZED_ROW))?;
        }
        let accepted = cells.slice(cells.len() - self.timestamps.len()..cells.len());
        output.write_batch(accepted.with_timestamps(&self.timestamps, &mut self.headers))?;
        self.timestamps.clear();
        Ok(())
    }

    /// The cells must arrive in HBase's order, in whole columns.
    fn convert_cell(&mut self, cell: &Cell<'_>) -> Result<Conversion, RejectReason> {
        if !is_valid_key(cell.row) {
            return Err(self.to_size_reason(reject_reason::OVERSIZED_KEY));
        } else if cell.qualifier.len() > MAX_QUALIFIER_BYTES {
            return Err(self.to_size_reason(reject_reason::OVERSIZED_QUALIFIER));
        } else if cell.value.len() > MAX_VALUE_BYTES {
            return Err(self.to_size_reason(reject_reason::OVERSIZED_VALUE));
        }
        // A collision takes precedence over the tags, because no flag for a tag makes the cell loadable.
        let mapped = self.convert_timestamp(cell);
        if mapped == Err(reject_reason::TIMESTAMP_COLLISION) {
            return Err(reject_reason::TIMESTAMP_COLLISION);
        }
        let (mut has_ttl, mut has_label, mut has_unknown_tag) = (false, false, false);
        for tag in cell.iter_tags() {
            match tag.code {
                Tag::VISIBILITY | Tag::VISIBILITY_TEXT if !self.policy.drop_labels => {
                    return Err(reject_reason::VISIBILITY_LABEL);
                }
                Tag::ACL if !self.policy.drop_labels => return Err(reject_reason::CELL_ACL),
                Tag::VISIBILITY | Tag::VISIBILITY_TEXT | Tag::ACL => has_label = true,
                Tag::TTL => has_ttl = true,
                code => has_unknown_tag |= code > Tag::TTL,
            }
        }
        if has_ttl && !self.policy.drop_cell_ttl {
            return Err(reject_reason::CELL_TTL);
        }
        let millis = *self.previous_millis.insert(mapped?);
        let changes = [
            ("cell_ttls_dropped", has_ttl),
            ("labels_dropped", has_label),
            ("coprocessor_tags_dropped", has_unknown_tag),
            ("timestamps_mapped", millis != cell.timestamp),
        ];
        Ok((millis, changes))
    }

    fn convert_timestamp(&mut self, cell: &Cell<'_>) -> Result<i64, RejectReason> {
        let Some(mapping) = self.policy.timestamps else {
            let millis = is_in_range(cell.timestamp).then_some(cell.timestamp);
            return millis.ok_or(reject_reason::TIMESTAMP_OUT_OF_RANGE);
        };
        if self.column.enter_column(cell) {
            self.previous_millis = None;
        }
        let max_millis = self
            .previous_millis
            .map_or(MAX_TIMESTAMP_MILLIS, |millis| millis - 1);
        match mapping.map_timestamp(cell.timestamp, max_millis) {
            millis if !is_in_range(millis) => Err(reject_reason::TIMESTAMP_OUT_OF_RANGE),
            millis if millis > max_millis => Err(reject_reason::TIMESTAMP_COLLISION),
            millis => Ok(millis),
        }
    }

    /// Applies `skip_oversized` to a size limit's reason.
    fn to_size_reason(&self, reason: RejectReason) -> RejectReason {
        RejectReason {
            skip_counter: self.policy.skip_oversized.then_some("oversized_skipped"),
            ..reason
        }
    }
}

#[inline(always)]
fn is_valid_key(row: &[u8]) -> bool {
    (1..=MAX_ROW_KEY_BYTES).contains(&row.len())
}

/// Returns the bytes that `cell` adds to the size of its row in Bigtable. `data_length` is the
/// total length of its qualifier and value.
#[inline(always)]
fn measure_cell(cell: &Cell<'_>, data_length: usize) -> u64 {
    (cell.family.len() + data_length) as u64 + compute_cell_bytes("", &[], &[])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bigtable::timestamp_mapping::TimestampMapping::{self, *};

    fn map_column(mapping: TimestampMapping, timestamps: &[i64]) -> Vec<Result<i64, RejectReason>> {
        let mut operator = ConverterOperator::default();
        operator.policy.timestamps = Some(mapping);
        let mut convert = |qualifier, timestamp| {
            let cell = Cell {
                row: b"r",
                qualifier,
                timestamp,
                ..Cell::default()
            };
            operator.convert_cell(&cell).map(|(millis, _)| millis)
        };
        assert_eq!(convert(b"another column", 0), Ok(0));
        timestamps
            .iter()
            .map(|&timestamp| convert(b"q", timestamp))
            .collect()
    }

    #[test]
    fn no_mapping_merges_or_reorders_versions() {
        const MAX: i64 = 9_223_372_036_854_775;
        let collision = Err(reject_reason::TIMESTAMP_COLLISION);
        let nanos = [
            1_700_000_000_001_000_000,
            1_700_000_000_000_000_002,
            1_700_000_000_000_000_001,
            5,
        ];
        assert_eq!(
            map_column(Nanos, &nanos),
            [
                Ok(1_700_000_000_001),
                Ok(1_700_000_000_000),
                collision,
                Ok(5)
            ]
        );
        assert_eq!(
            map_column(Clamp, &nanos),
            [Ok(MAX), collision, collision, Ok(5)]
        );
        assert_eq!(
            map_column(KeepOrder, &nanos),
            [Ok(MAX), Ok(MAX - 1), Ok(MAX - 2), Ok(5)]
        );
        assert_eq!(
            map_column(KeepOrder, &[MAX + 1, MAX, -1, -2]),
            [Ok(MAX), Ok(MAX - 1), Ok(0), collision]
        );
        let reversed = [
            i64::MAX - 1_700_000_000_000,
            i64::MAX - 1_700_000_000_007,
            nanos[0],
        ];
        let expected = [
            Ok(MAX - 1_700_000_000_000),
            Ok(MAX - 1_700_000_000_007),
            Err(reject_reason::TIMESTAMP_OUT_OF_RANGE),
        ];
        assert_eq!(map_column(Reversed, &reversed), expected);
    }
}
