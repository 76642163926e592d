//! `hfile-dump` prints and validates HBase's HFiles, and prints its write-ahead logs. Its manual is
//! `docs/hfile-dump.md`.

mod args;
mod block_printer;
mod block_scanner;
mod cell_printer;
mod cell_scan;
mod cell_validator;
mod fields;
mod index;
mod input_file;
mod input_paths;
mod log_args;
mod log_printer;
mod metadata_printer;
mod mob_validator;
mod output;
mod size_stats;
mod store_path;

use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use hb2bt_storage::Location;
use hfile_parse::{Options, ZstdDictionary};
use serde_json::json;

use crate::args::{Args, Command};
use crate::input_file::InputFile;
use crate::log_args::LogArgs;
use crate::output::{Output, OutputError};

fn main() -> ExitCode {
    let args = Args::parse().with_implied_flags();
    let mut output = Output::new(args.json);
    if let Err(error) = run(&args, &mut output).and_then(|()| output.flush()) {
        let cause = error.downcast_ref::<OutputError>();
        if cause.is_none_or(|cause| cause.0.kind() != io::ErrorKind::BrokenPipe) {
            output.report_error(&error);
        }
    }
    // Flush any output buffered before a failure. The exit status already reports that failure.
    let _ = output.flush();
    output.exit_code()
}

fn run(args: &Args, output: &mut Output) -> Result<()> {
    if let Some(shell) = args.completions {
        clap_complete::generate(shell, &mut Args::command(), "hfile-dump", output.buffer());
        return Ok(());
    }
    if let Some(Command::Wal(log_args)) = &args.command {
        return dump_logs(log_args, output);
    }
    let options = Options {
        zstd_dictionary: load_dictionaries(&args.zstd_dictionary)?,
    };
    let mut cell_count = 0;
    for input_path in input_paths::list_input_files(args) {
        output.set_file(input_path.as_ref().ok().map(|(location, _)| location));
        let result = input_path.and_then(|(location, size)| {
            if args.verbose || output.json {
                let text = format!("Scanning -> {}", output.file_path());
                output.write_item(
                    "file",
                    json!({ "path": location.to_string(), "length": size }),
                    text,
                )?;
            }
            dump_file(location, size, &options, args, output, &mut cell_count)
        });
        report_file_error(result, output)?;
    }
    output.set_file(None);
    if args.verbose || args.print_keys {
        output.write_item(
            "count",
            json!({ "cells": cell_count }),
            format_args!("Scanned kv count -> {cell_count}"),
        )?;
    }
    Ok(())
}

/// Reports an error in one input file, so that the run continues with the remaining files. Returns
/// an output error to the caller.
fn report_file_error(result: Result<()>, output: &mut Output) -> Result<()> {
    match result {
        Err(error) if error.is::<OutputError>() => return Err(error),
        Err(error) => output.report_error(&error),
        Ok(()) => {}
    }
    Ok(())
}

fn dump_logs(args: &LogArgs, output: &mut Output) -> Result<()> {
    let options = hbase_wal::Options {
        zstd_dictionary: load_dictionaries(&args.zstd_dictionary)?,
        ..hbase_wal::Options::default()
    };
    for location in &args.paths {
        output.set_file(Some(location));
        let result = log_printer::print_log(location, &options, args, output);
        report_file_error(result, output)?;
    }
    output.set_file(None);
    Ok(())
}

fn dump_file(
    location: Location,
    size: u64,
    options: &Options,
    args: &Args,
    output: &mut Output,
    cell_count: &mut u64,
) -> Result<()> {
    let input = &mut InputFile::open(location, size, options, args.skip_damaged, output)?;
    let mut stats = None;
    if args.needs_cell_scan() {
        stats = cell_scan::scan_cells(input, args, output, cell_count)?;
    }
    if args.print_metadata {
        metadata_printer::print_metadata(input, output)?;
    }
    if args.print_root_index {
        index::print_root(input, output)?;
    }
    if args.index {
        index::print_tree(input, output)?;
    }
    if args.print_headers {
        block_printer::print_headers(input, output)?;
    }
    if args.layout {
        block_printer::print_layout(input, output)?;
    }
    stats.map_or(Ok(()), |stats| stats.print(args.details, output))
}

fn load_dictionaries(files: &[Location]) -> Result<Option<ZstdDictionary>> {
    let mut dictionaries = ZstdDictionary::default();
    for file in files {
        dictionaries
            .add(file.read_verified(ZstdDictionary::MAX_BYTES)?)
            .with_context(|| format!("{file:?}"))?;
    }
    Ok((!files.is_empty()).then_some(dictionaries))
}
