//! The shared test fixture, a fake server with one table and a client, and helper functions.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use bigtable_fake::{Cell, Fake, GcRule, Options};
use bigtable_sink::{
    Batcher, Client, Config, Endpoint, ReadQuery, Result, Table, WriteOutcome, Writer,
    WriterOptions,
};

pub const FAMILIES: [&str; 3] = ["a", "a.b", "axb"];
pub const MIB: usize = 1 << 20;

pub struct Fixture {
    pub fake: Fake,
    pub fake_table: bigtable_fake::Table,
    pub client: Client,
    pub table: Table,
}

pub fn build_config(address: SocketAddr) -> Config {
    Config {
        endpoint: Endpoint::Emulator(address.to_string()),
        ..Config::new("p", "i")
    }
}

impl Fixture {
    pub fn new() -> Self {
        Self::with_options(Options::default(), |_| {})
    }

    pub fn with_options(options: Options, configure: impl FnOnce(&mut Config)) -> Self {
        let fake = Fake::start(options).unwrap();
        let families = FAMILIES.map(|family| (family, GcRule::Never));
        let fake_table = fake
            .create_table("projects/p/instances/i/tables/t", families)
            .unwrap();
        let mut config = build_config(fake.address());
        configure(&mut config);
        let client = Client::connect(config).unwrap();
        Self {
            table: client.table("t"),
            client,
            fake_table,
            fake,
        }
    }

    pub fn create_writer(&self, max_memory_bytes: usize) -> Writer {
        Writer::new(
            &self.client,
            WriterOptions {
                max_memory_bytes,
                ..WriterOptions::default()
            },
        )
    }

    pub fn write_cells(&self, cells: &[Cell]) -> Result<WriteOutcome> {
        let mut batcher = self.create_writer(16 * MIB).batcher(&self.table);
        add_cells(&mut batcher, cells)?;
        batcher.flush()
    }

    pub fn count_calls(&self, method: &str) -> usize {
        let calls = self.fake.recorded_calls();
        calls.iter().filter(|call| call.method == method).count()
    }

    pub fn store_cells(&self, cells: &[Cell]) {
        for cell in cells {
            self.fake_table.put(cell.clone()).unwrap();
        }
    }
}

pub fn add_cells(batcher: &mut Batcher, cells: &[Cell]) -> Result<()> {
    let expect_writer_error = |error| match error {
        bigtable_sink::CellError::WriterFailed(error) => error,
        violation => panic!("{violation}"),
    };
    for row in cells.chunk_by(|left, right| left.row == right.row) {
        batcher
            .begin_row(&row[0].row)
            .map_err(expect_writer_error)?;
        for cell in row {
            (batcher.set_cell(
                &cell.family,
                &cell.qualifier,
                cell.timestamp_micros,
                &cell.value,
            ))
            .map_err(expect_writer_error)?;
        }
    }
    Ok(())
}

pub fn read_cells(table: &Table, query: ReadQuery) -> Vec<Cell> {
    let (mut reader, mut cells) = (table.read(query), Vec::new());
    while let Some(row) = reader.next_row().unwrap() {
        for cell in row.cells() {
            cells.push(Cell::new(
                row.key(),
                cell.family,
                cell.qualifier,
                cell.timestamp_micros,
                cell.value,
            ));
        }
    }
    assert!(reader.next_row().unwrap().is_none());
    cells
}

pub fn format_row_key(row_index: usize) -> Vec<u8> {
    format!("row{row_index:05}").into()
}

/// Returns random cells with several families, columns and versions, in the order of a read.
pub fn generate_cells(seed: u64, row_count: usize) -> Vec<Cell> {
    let (mut random, mut cells) = (fastrand::Rng::with_seed(seed), Vec::new());
    for row in 0..row_count {
        for family in FAMILIES {
            for qualifier in [&b""[..], b"\0", b"q\xff"] {
                for timestamp_micros in [3000, 2000, 0] {
                    if random.u8(..4) == 0 || (family, qualifier, timestamp_micros) == ("a", b"", 0)
                    {
                        let length = if random.u8(..100) == 0 {
                            5000
                        } else {
                            random.usize(..40)
                        };
                        let mut value = vec![0; length];
                        random.fill(&mut value);
                        cells.push(Cell::new(
                            format_row_key(row),
                            family,
                            qualifier,
                            timestamp_micros,
                            value,
                        ));
                    }
                }
            }
        }
    }
    cells
}

/// Reports only the first difference, because `assert_eq!` would print megabytes.
#[track_caller]
pub fn assert_cells_equal(actual: &[Cell], expected: &[Cell]) {
    if let Some((actual, expected)) = actual
        .iter()
        .zip(expected)
        .find(|(actual, expected)| actual != expected)
    {
        panic!(
            "actual {:.200}, expected {:.200}",
            actual.to_string(),
            expected.to_string()
        );
    }
    assert_eq!(actual.len(), expected.len());
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start_time = Instant::now();
    while !condition() {
        assert!(
            start_time.elapsed() < Duration::from_secs(60),
            "condition is still false after 60 s"
        );
        std::thread::sleep(Duration::from_millis(2));
    }
}
