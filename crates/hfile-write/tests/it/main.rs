//! Integration tests of `hfile-write`, and their shared helpers.

mod errors;
mod hbase_equivalence;
mod hbase_interop;
mod round_trip;

use hfile_parse::{BlockKind, CellBlock, HFile};
use hfile_write::{Cell, Options, Writer};

fn create_put(row: &[u8]) -> Cell<'_> {
    Cell {
        row,
        family: b"f",
        qualifier: b"q",
        timestamp: 5,
        value: b"v",
        ..Cell::default()
    }
}

fn write_hfile<'a>(cells: impl IntoIterator<Item = Cell<'a>>, options: &Options) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), options).unwrap();
    for cell in cells {
        writer.append(&cell).unwrap();
    }
    writer.finish().unwrap()
}

/// Reads the cells of the rows from `start` (inclusive) to `stop` (exclusive).
fn read_rows(bytes: &[u8], start: &[u8], stop: &[u8]) -> CellBlock {
    let mut cells = HFile::parse(bytes)
        .unwrap()
        .cells_in_range(bytes, start, stop)
        .unwrap();
    let mut block = CellBlock::default();
    while let Some(cell) = cells.next_cell().unwrap() {
        block.push(&cell).unwrap();
    }
    block
}

fn read_all_cells(bytes: &[u8]) -> CellBlock {
    read_rows(bytes, b"", b"")
}

/// Reads the payloads of the blocks whose kind satisfies `predicate`.
fn read_payloads(mut bytes: &[u8], predicate: impl Fn(BlockKind) -> bool) -> Vec<Vec<u8>> {
    let file = HFile::parse(bytes).unwrap();
    let mut reader = file.block_reader().unwrap();
    let (mut offset, mut payloads) = (0, Vec::new());
    while offset < file.trailer().offset {
        let header = reader.read_header(&mut bytes, offset).unwrap();
        if predicate(header.kind) {
            payloads.push(reader.read_payload(&mut bytes, &header).unwrap());
        }
        offset = header.end();
    }
    payloads
}
