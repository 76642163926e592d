//! Prints a write-ahead log as `hbase wal` does.

use std::fmt;

use anyhow::{Result, anyhow, bail};
use hb2bt_storage::Location;
use hbase_wal::{Entry, ErrorKind, FileReader, FileState, Header, Options};
use hfile_parse::escape::escaped;
use hfile_parse::{Cell, CodecError};
use serde_json::json;

use crate::cell_printer::CellPrinter;
use crate::log_args::LogArgs;
use crate::output::Output;

pub fn print_log(
    location: &Location,
    options: &Options,
    args: &LogArgs,
    output: &mut Output,
) -> Result<()> {
    let reader = FileReader::new(location.clone(), options.clone());
    let mut reader = reader.with_start_offset(args.start_offset);
    let mut json_printer = CellPrinter::new(args.print_values);
    output.write_record("file", json!({ "path": location.to_string() }))?;

    // The first call also reads the header, which is printed even if the first entry is damaged.
    let first_result = reader.next_entry().map(drop);
    if let Some(header) = reader.header() {
        print_header(header, output)?;
    }
    first_result.map_err(convert_error)?;
    while let Some(entry) = reader.current_entry() {
        print_entry(&entry, args, &mut json_printer, output)?;
        reader.next_entry().map_err(convert_error)?;
    }

    let (offset, incomplete_bytes) = (reader.offset(), reader.remaining_bytes());
    if reader.state() == FileState::Unreadable {
        bail!(
            "at byte {offset}: the log has no trailer, and HDFS may not serve all bytes of an open \
             file; roll the log with wal_roll, or pass a copy made with `hdfs dfs -get`"
        );
    }
    let has_trailer = reader.state() == FileState::Closed;
    // The checksum file of an open log can be behind its data.
    if has_trailer && let Some(entry) = location.stat()? {
        output.report_checksum_mismatch(location, entry.size)?;
    }
    let fields =
        json!({ "position": offset, "trailer": has_trailer, "incompleteBytes": incomplete_bytes });
    output.write_record("end", fields)?;
    if !has_trailer {
        output.flush()?;
        output.write_diagnostic(format_args!(
            "the log has no trailer, so it is open, its server failed or it is a partial copy; \
             {incomplete_bytes} bytes follow the last complete entry, which ends at byte {offset}"
        ));
    }
    Ok(())
}

/// Removes the path, which `Output` prints, and adds the relevant flag.
fn convert_error(error: hbase_wal::Error) -> anyhow::Error {
    let hint = match error.kind() {
        ErrorKind::Codec(
            CodecError::MissingDictionary { .. } | CodecError::DictionaryMismatch { .. },
        ) => "; pass the file that hbase.io.compress.zstd.dictionary names with --zstd-dictionary",
        _ => "",
    };
    anyhow!("at byte {}: {}{hint}", error.offset(), error.kind())
}

fn print_header(header: &Header, output: &mut Output) -> Result<()> {
    let writer_class = escaped(header.writer_class.as_bytes());
    let codec_class = &header.cell_codec_class;
    let fields = json!({
        "writerClass": header.writer_class,
        "cellCodecClass": codec_class,
        "dictionaries": header.has_dictionaries,
        "tagDictionary": header.has_tag_dictionary,
        "valueCompression": header.value_codec.map(|codec| codec.to_string()),
    });
    let text = format_args!("Writer Classes: {writer_class}\nCell Codec Class: {codec_class}");
    output.write_item("log", fields, text)
}

fn print_entry(
    entry: &Entry<'_>,
    args: &LogArgs,
    json_printer: &mut CellPrinter,
    output: &mut Output,
) -> Result<()> {
    let mut cells = entry.cells().filter(|cell| args.selects_cell(cell));
    if !args.selects_entry(entry) || cells.clone().next().is_none() {
        return Ok(());
    }
    if args.print_only_rows {
        return cells
            .try_for_each(|cell| output.write_text(format_args!("row={}", escaped(cell.row))));
    }
    if output.json {
        let fields = json!({
            "table": entry.table,
            "region": entry.encoded_region_name,
            "sequence": entry.sequence_id,
            "writeTime": entry.write_time_millis,
            "offset": entry.offset,
            "position": entry.end_offset,
        });
        output.write_record("entry", fields)?;
        return cells.try_for_each(|cell| json_printer.print(&cell, output));
    }
    output.write_text(format_args!(
        "Sequence={}, table={}, region={}, at write timestamp={}",
        entry.sequence_id,
        entry.table,
        entry.encoded_region_name,
        format_java_date(entry.write_time_millis)
    ))?;
    cells.try_for_each(|cell| print_cell(&cell, args.print_values, output))?;
    output.write_text(format_args!("position: {}", entry.end_offset))
}

fn print_cell(cell: &Cell<'_>, with_value: bool, output: &mut Output) -> Result<()> {
    output.write_text(format_args!(
        "row={}, column={}:{}, timestamp={}, type={:?}",
        escaped(cell.row),
        escaped(cell.family),
        escaped(cell.qualifier),
        cell.timestamp,
        cell.kind
    ))?;
    if !cell.tags.is_empty() {
        // HBase prints the tag type as a signed Java byte.
        let tags = cell.iter_tags();
        let tags = tags.map(|tag| format!("{}:{}", tag.code as i8, escaped(tag.body)));
        output.write_text(format_args!(
            "    tag: [{}]",
            Vec::from_iter(tags).join(", ")
        ))?;
    }
    if with_value {
        output.write_text(format_args!("    value: {}", escaped(cell.value)))?;
    }
    Ok(())
}

/// Formats `millis` as `java.util.Date` does in UTC, or as a number if the year is out of range.
fn format_java_date(millis: i64) -> impl fmt::Display {
    fmt::from_fn(move |f| match jiff::Timestamp::from_millisecond(millis) {
        Ok(time) => write!(f, "{}", time.strftime("%a %b %d %H:%M:%S UTC %Y")),
        Err(_) => write!(f, "{millis}"),
    })
}
