//! The single pass over a file's cells that prints them, validates them and collects statistics.

use std::ops::Range;

use anyhow::{Result, bail};
use hfile_parse::{BlockHeader, CellBlock};
use serde_json::json;

use crate::args::Args;

use crate::block_scanner::BlockScanner;
use crate::cell_printer::CellPrinter;
use crate::cell_validator::CellValidator;
use crate::input_file::{InputFile, add_flag_hint};
use crate::mob_validator::MobValidator;
use crate::output::Output;
use crate::size_stats::SizeStats;

/// Scans the cells of `input` and adds their number to `cell_count`. Returns their statistics if
/// `args.stats` is set.
pub fn scan_cells(
    input: &mut InputFile,
    args: &Args,
    output: &mut Output,
    cell_count: &mut u64,
) -> Result<Option<SizeStats>> {
    let row = args.row.as_deref();
    let mut printer = args.print_keys.then(|| CellPrinter::new(args.print_values));
    let mut stats = args.stats.then(SizeStats::default);
    let mut mob_validator = args
        .check_mob
        .then(|| MobValidator::new(input.source.location(), args.root.as_ref()));
    let mut validator = CellValidator::new(input, args, output)?;

    let range = find_scan_range(input, row, output)?;
    let mut scanner = BlockScanner::new(input, range);
    let mut block = CellBlock::default();
    while let Some(result) =
        scanner.next_block(input, |input, header| read_block(input, header, &mut block))?
    {
        let header = match result {
            Ok((header, ())) if header.kind.is_data() => header,
            Ok(_) => continue,
            Err(damage) => {
                damage.report(output)?;
                validator.record_damage(&damage);
                continue;
            }
        };
        // Lost cells are reported at the next readable cell, which is the upper bound of the loss.
        if validator.validate_block(&header, &block, output)? && !args.skip_damaged {
            bail!("stopped at a damaged block; pass --skip-damaged to read the remaining blocks");
        }
        for cell in block
            .cells()
            .filter(|cell| row.is_none_or(|row| row == cell.row))
        {
            *cell_count += 1;
            if let Some(printer) = &mut printer {
                printer.print(&cell, output)?;
            }
            if let Some(stats) = &mut stats {
                stats.add_cell(&cell);
            }
            if let Some(mob_validator) = &mut mob_validator {
                mob_validator.validate_cell(&cell, output)?;
            }
        }
        let last = block.cells().next_back();
        if row.zip(last).is_some_and(|(row, last)| last.row > row)
            && input.trailer.has_default_comparator()
        {
            break;
        }
    }
    if validator.finish(input, output)? && !args.skip_damaged {
        bail!("stopped at a damaged block; no readable cell follows it");
    }
    if args.check {
        print_check_result(input, validator.cell_count(), output)?;
    }
    Ok(stats)
}

fn read_block(
    input: &mut InputFile,
    header: &BlockHeader,
    block: &mut CellBlock,
) -> hfile_parse::Result<()> {
    if header.kind.is_data() {
        input.reader.read_cells(&mut input.source, header, block)
    } else {
        input
            .reader
            .read_payload(&mut input.source, header)
            .map(drop)
    }
}

/// Returns the byte range of the blocks that may contain `row`, or of all blocks if `row` is `None`
/// or the index is damaged.
fn find_scan_range(
    input: &mut InputFile,
    row: Option<&[u8]>,
    output: &mut Output,
) -> Result<Range<u64>> {
    if let Some((file, row)) = input.file.as_ref().zip(row) {
        match file.find_block_range(&mut input.source, row, &[row, &[0]].concat()) {
            Ok(blocks) => return Ok(blocks.byte_range()),
            Err(error) if error.is_damage() => {
                output.report_problem(
                    "damaged_index",
                    &error,
                    json!({ "offset": error.offset() }),
                )?;
            }
            Err(error) => return Err(add_flag_hint(error)),
        }
    }
    Ok(0..input.trailer.offset)
}

fn print_check_result(input: &InputFile, cell_count: u64, output: &mut Output) -> Result<()> {
    let (problem_count, expected_count) = (output.file_problem_count(), input.trailer.entry_count);
    let has_checksums = input.file.as_ref().map(|file| file.has_checksums());
    let summary = match (problem_count, has_checksums) {
        (0, Some(false)) => {
            format!("OK, {cell_count} cells, but the file has no checksums to verify their bytes")
        }
        (0, _) => format!("OK, {cell_count} cells"),
        _ => format!("DAMAGED, {cell_count} of {expected_count} cells can be read"),
    };
    let record = json!({ "problems": problem_count, "cells": cell_count, "entryCount": expected_count, "checksums": has_checksums });
    let text = format!("{}: {summary}", output.file_path());
    output.write_item("check", record, text)
}
