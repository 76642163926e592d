//! Validates the cells against each other and against the file's metadata.
//!
//! The checks of order, cell count and last key are cheap, so every scan runs them.

use anyhow::Result;
use hfile_parse::escape::escaped;
use hfile_parse::{BlockHeader, CellBlock, Key};
use serde_json::json;

use crate::args::Args;
use crate::block_scanner::DamagedRange;
use crate::fields::escape_to_string;
use crate::index::{FlatIndex, serialize_key};
use crate::input_file::InputFile;
use crate::output::Output;

pub struct CellValidator {
    has_default_comparator: bool,
    reads_whole_file: bool,
    /// With `-a`, a change of family is a problem. Otherwise it gets one notice.
    checks_family: bool,
    has_family_notice: bool,
    /// With `-a`, the name of the file's directory, until the first cell has been compared with it.
    directory_name: Option<String>,
    /// With `--check`, the index, if all of it is readable.
    index: Option<FlatIndex>,
    time_range: Option<(i64, i64)>,
    previous_key: Vec<u8>,
    cell_count: u64,
    data_block_count: usize,
    last_offset: i64,
    /// Whether cells were lost since `previous_key`.
    has_unreported_loss: bool,
    /// Whether any cell of the file was lost.
    has_lost_cells: bool,
}

impl CellValidator {
    pub fn new(input: &mut InputFile, args: &Args, output: &mut Output) -> Result<Self> {
        let has_default_comparator = input.trailer.has_default_comparator();
        if !has_default_comparator && (args.check || args.check_order) {
            let class = escaped(input.trailer.comparator.as_bytes());
            output.write_diagnostic(format_args!(
                "the order of cells is not checked: the file uses the custom comparator {class}"
            ));
        }
        let mut directory_name = None;
        if args.check_family {
            let parent = input.source.location().canonicalize()?.parent();
            directory_name = Some(
                parent
                    .map(|parent| parent.name().to_owned())
                    .unwrap_or_default(),
            );
        }
        let index = args.check.then(|| FlatIndex::read(input)).transpose()?;
        for error in index.iter().flat_map(|index| &index.errors) {
            output.report_problem("damaged_index", error, json!({ "offset": error.offset() }))?;
        }
        Ok(Self {
            has_default_comparator,
            reads_whole_file: args.row.is_none(),
            checks_family: args.check_family,
            has_family_notice: false,
            directory_name,
            index: index.filter(|index| index.is_complete),
            time_range: input.info.time_range().filter(|_| args.check),
            previous_key: Vec::new(),
            cell_count: 0,
            data_block_count: 0,
            last_offset: -1,
            has_unreported_loss: false,
            has_lost_cells: false,
        })
    }

    pub fn cell_count(&self) -> u64 {
        self.cell_count
    }

    pub fn record_damage(&mut self, damage: &DamagedRange) {
        self.has_unreported_loss |= damage.loses_cells;
        self.has_lost_cells |= damage.loses_cells;
    }

    /// Validates a data block. Returns whether cells were lost immediately before it.
    pub fn validate_block(
        &mut self,
        header: &BlockHeader,
        block: &CellBlock,
        output: &mut Output,
    ) -> Result<bool> {
        let (Some(first), Some(last)) = (block.cells().next(), block.cells().next_back()) else {
            report_mismatch(
                output,
                format_args!("the data block at byte {} is empty", header.offset),
            )?;
            return Ok(false);
        };
        let follows_loss = self.report_loss(Some(first.key()), output)?;
        if let Some(directory_name) = self
            .directory_name
            .take()
            .filter(|name| name.as_bytes() != first.family)
        {
            let (key, directory_name) = (first.key(), escaped(directory_name.as_bytes()));
            let message = format_args!(
                "the family of {key} differs from the directory name {directory_name}"
            );
            output.report_problem("family", message, json!({ "current": key.to_string() }))?;
        }
        self.check_adjacent_cells(block, output)?;
        self.check_index_entry(header, first.key(), output)?;
        if let Some((from, to)) = self.time_range
            && let Some(cell) = block
                .cells()
                .find(|cell| !(from..=to).contains(&cell.timestamp))
        {
            self.time_range = None;
            report_mismatch(
                output,
                format_args!("{} is outside TIMERANGE {from}....{to}", cell.key()),
            )?;
        }
        self.previous_key = serialize_key(&last.key());
        self.cell_count += block.headers().len() as u64;
        self.data_block_count += 1;
        self.last_offset = header.offset as i64;
        Ok(follows_loss)
    }

    /// Runs the whole-file checks. Returns whether cells were lost after the last readable block.
    pub fn finish(&mut self, input: &InputFile, output: &mut Output) -> Result<bool> {
        let follows_loss = self.report_loss(None, output)?;
        if self.has_lost_cells || !self.reads_whole_file {
            return Ok(follows_loss);
        }
        let (cell_count, trailer) = (self.cell_count, &input.trailer);
        if cell_count != trailer.entry_count {
            report_mismatch(
                output,
                format_args!(
                    "the file has {cell_count} cells, but the trailer's entryCount is {}",
                    trailer.entry_count
                ),
            )?;
        }
        if self.last_offset != trailer.last_data_block_offset {
            report_mismatch(
                output,
                format_args!(
                    "the last data block is at byte {}, but the trailer's lastDataBlockOffset is {}",
                    self.last_offset, trailer.last_data_block_offset
                ),
            )?;
        }
        let has_last_key = match (input.info.last_key(), Key::parse(&self.previous_key)) {
            (Some(expected), Some(actual)) => expected.matches_cell(&actual),
            (expected, actual) => expected == actual,
        };
        if !has_last_key {
            report_mismatch(
                output,
                "the last cell differs from hfile.LASTKEY in the file info",
            )?;
        }
        if let Some(index) = &self.index
            && index.data_blocks.len() != self.data_block_count
        {
            report_mismatch(
                output,
                format_args!(
                    "the file has {} data blocks, but the index lists {}",
                    self.data_block_count,
                    index.data_blocks.len()
                ),
            )?;
        }
        Ok(false)
    }

    fn report_loss(&mut self, next: Option<Key<'_>>, output: &mut Output) -> Result<bool> {
        if !std::mem::take(&mut self.has_unreported_loss) {
            return Ok(false);
        }
        let previous = Key::parse(&self.previous_key);
        let format_bound = |key: Option<Key<'_>>, edge: &str| {
            key.map_or(format!("the {edge} of the file"), |key| key.to_string())
        };
        let message = format!(
            "cells are lost between {} and {}",
            format_bound(previous, "start"),
            format_bound(next, "end")
        );
        let record = json!({
            "after": previous.map(|key| key.to_string()),
            "before": next.map(|key| key.to_string()),
            "firstRow": previous.map(|key| escape_to_string(key.row)),
            "lastRow": next.map(|key| escape_to_string(key.row)),
        });
        output.report_problem("lost_cells", message, record)?;
        Ok(true)
    }

    fn check_adjacent_cells(&mut self, block: &CellBlock, output: &mut Output) -> Result<()> {
        // The decoder has already compared the cells within the block. Unless it found a violation,
        // only the first cell needs a comparison.
        let has_violation = block.has_multiple_families() || block.first_unsorted_index().is_some();
        let mut previous_key = Key::parse(&self.previous_key);
        for cell in block
            .cells()
            .take(if has_violation { usize::MAX } else { 1 })
        {
            let current = cell.key();
            let Some(previous) = previous_key.replace(current) else {
                continue;
            };
            let changes_family = previous.family != current.family;
            if changes_family && !self.checks_family && !self.has_family_notice {
                self.has_family_notice = true;
                output.write_diagnostic(format_args!(
                    "{current} has a different family than {previous}; HBase reads both as cells of the file's store"
                ));
            }
            let (kind, description) = if changes_family && self.checks_family {
                ("family", "has a different family than")
            } else if self.has_default_comparator && !is_in_order(previous, current) {
                ("order", "is out of order: it follows")
            } else {
                continue;
            };
            let record =
                json!({ "previous": previous.to_string(), "current": current.to_string() });
            output.report_problem(
                kind,
                format_args!("{current} {description} {previous}"),
                record,
            )?;
        }
        Ok(())
    }

    /// Checks that the block's index key is between the previous cell and the block's first cell.
    /// Otherwise a seek cannot find the block.
    fn check_index_entry(
        &self,
        header: &BlockHeader,
        first: Key<'_>,
        output: &mut Output,
    ) -> Result<()> {
        let Some(index) = &self.index else {
            return Ok(());
        };
        let entry = index
            .find_data_block(header.offset)
            .filter(|entry| entry.range == (header.offset..header.end()));
        let is_valid = entry.is_some_and(|entry| {
            let previous = Key::parse(&self.previous_key);
            !self.has_default_comparator
                || Key::parse(&entry.key).is_some_and(|key| {
                    previous.is_none_or(|previous| is_in_order(previous, key))
                        && is_in_order(key, first)
                })
        });
        if !is_valid {
            report_mismatch(
                output,
                format_args!(
                    "the index has no valid entry for the data block at byte {}",
                    header.offset
                ),
            )?;
        }
        Ok(())
    }
}

/// Whether `next` may follow `previous`. HBase's versions differ in whether they compare the family
/// names within a store, so either order is valid. An empty family marks a synthetic index key.
fn is_in_order(previous: Key<'_>, next: Key<'_>) -> bool {
    previous <= next
        || !next.family.is_empty() && previous.without_family() <= next.without_family()
}

fn report_mismatch(output: &mut Output, message: impl std::fmt::Display) -> Result<()> {
    output.report_problem("mismatch", message, json!({}))
}
