//! Benchmarks the writer against compression alone of the same block payloads.
//!
//! `cargo bench -p hfile-write`

use std::error::Error;
use std::hint::black_box;
use std::io::{self, Write};
use std::time::Instant;

use hadoop_io::Compressor;
use hfile_parse::{CellBlock, HFile};
use hfile_write::{Cell, Codec, Encoding, Options, Writer};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each workload's name, columns per row and value length in bytes.
const WORKLOADS: [(&str, usize, usize); 3] = [
    ("tiny", 10, 8),
    ("typical", 10, 100),
    ("1 KB rows", 1, 1000),
];
const FORMATS: [(Codec, Encoding); 5] = [
    (Codec::None, Encoding::None),
    (Codec::Snappy, Encoding::None),
    (Codec::Snappy, Encoding::FastDiff),
    (Codec::Zstd, Encoding::None),
    (Codec::Gzip, Encoding::None),
];
const SAMPLE_BYTES: usize = 2 << 20;
const ROUND_COUNT: usize = 25;

fn main() -> Result<()> {
    println!("shape      codec   encoding   ns/cell  compressor  ratio");
    for (workload, column_count, value_len) in WORKLOADS {
        let block = generate_cells(column_count, value_len);
        let cells: Vec<_> = block.cells().collect();
        for (codec, encoding) in FORMATS {
            let options = Options {
                codec,
                encoding,
                ..Options::bulk_load()
            };
            let payloads = read_payloads(&write_hfile(&cells, &options, Vec::new())?)?;
            let (mut compressor, mut output) = (Compressor::new(codec)?, Vec::new());
            let (mut writer_nanos, mut compressor_nanos) = (f64::MAX, f64::MAX);
            let nanos_per_cell =
                |start: Instant| start.elapsed().as_nanos() as f64 / cells.len() as f64;
            for _ in 0..ROUND_COUNT {
                let start = Instant::now();
                write_hfile(black_box(&cells), &options, io::sink())?;
                writer_nanos = writer_nanos.min(nanos_per_cell(start));
                let start = Instant::now();
                for payload in &payloads {
                    output.clear();
                    compressor.compress(payload, black_box(&mut output))?;
                }
                compressor_nanos = compressor_nanos.min(nanos_per_cell(start));
            }
            let ratio = writer_nanos / compressor_nanos;
            println!(
                "{workload:10} {codec:7} {encoding:9} {writer_nanos:8.1} {compressor_nanos:11.1} {ratio:6.2}"
            );
        }
    }
    Ok(())
}

/// Generates rows whose values are words and numbers, which Snappy compresses to about half.
fn generate_cells(column_count: usize, value_len: usize) -> CellBlock {
    let words = [
        "alpha ", "bravo ", "cargo ", "delta ", "ember ", "fjord ", "grove ", "haven ",
    ];
    let random = std::iter::successors(Some(1_u32), |n| {
        Some(n.wrapping_mul(1_664_525).wrapping_add(1_013_904_223))
    });
    let mut text =
        random.flat_map(|n| format!("{}{}", words[n as usize >> 29], (n >> 8) % 100).into_bytes());
    let mut cells = CellBlock::default();
    for n in 0..SAMPLE_BYTES / (value_len + 40) {
        let cell = Cell {
            row: &format!("user{:012}", n / column_count).into_bytes(),
            family: b"f",
            qualifier: &format!("field{}", n % column_count).into_bytes(),
            timestamp: 1_700_000_000_000 + (n / column_count) as i64,
            value: &text.by_ref().take(value_len).collect::<Vec<_>>(),
            ..Cell::default()
        };
        cells
            .push(&cell)
            .expect("the cell is within HBase's limits");
    }
    cells
}

fn write_hfile<W: Write>(cells: &[Cell<'_>], options: &Options, sink: W) -> Result<W> {
    let mut writer = Writer::new(sink, options)?;
    for cell in cells {
        writer.append(cell)?;
    }
    Ok(writer.finish()?)
}

fn read_payloads(mut bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
    let file = HFile::parse(bytes)?;
    let mut reader = file.block_reader()?;
    let (mut offset, mut payloads) = (0, Vec::new());
    while offset < file.trailer().offset {
        let header = reader.read_header(&mut bytes, offset)?;
        payloads.push(reader.read_payload(&mut bytes, &header)?);
        offset = header.end();
    }
    Ok(payloads)
}
