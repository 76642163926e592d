//! A fake Bigtable, a working directory and numbered snapshots of the table `t`.

use bigtable_fake::{Cell, Fake, Table};

use crate::import::{TABLE, start_bigtable};
use crate::sandbox::{CommandOutput, Sandbox};
use crate::snapshot_builder::{StoreFileBuilder, TIMESTAMP, write_numbered_snapshot};

pub struct Migration {
    pub fake: Fake,
    pub sandbox: Sandbox,
}

/// Builds an HFile from rows, timestamps and values in HBase's order. The column is `f:q`.
pub fn build_hfile<R: AsRef<[u8]>>(
    cells: impl IntoIterator<Item = (R, i64, &'static str)>,
) -> Vec<u8> {
    StoreFileBuilder::build(|store| {
        for (row, timestamp, value) in cells {
            store.put_at(row, "q", timestamp, value);
        }
    })
}

/// Builds an HFile with one cell in each of the rows `r000`, `r001` and so on.
pub fn build_rows(row_count: usize, get_value: impl Fn(usize) -> &'static str) -> Vec<u8> {
    build_hfile((0..row_count).map(|index| (format!("r{index:03}"), TIMESTAMP, get_value(index))))
}

pub fn build_cell(row: &str, timestamp: i64, value: &str) -> Cell {
    Cell {
        row: row.into(),
        family: "f".into(),
        qualifier: "q".into(),
        timestamp_micros: timestamp * 1000,
        value: value.into(),
    }
}

impl Migration {
    pub fn new() -> Self {
        let (fake, sandbox) = start_bigtable();
        Self { fake, sandbox }
    }

    /// Writes snapshot `number`, which keeps three versions. Each file has its sequence id.
    pub fn write_snapshot(&self, number: u64, files: &[(u8, &[u8])]) {
        write_numbered_snapshot(
            &self.sandbox.path("root"),
            "t",
            number,
            &[("VERSIONS", "3")],
            files,
        );
    }

    /// Runs a command line, in which `DEST` stands for the table `t`.
    pub fn run(&self, command_line: &str) -> CommandOutput {
        (self.sandbox).run(
            command_line
                .split(' ')
                .map(|arg| arg.replace("DEST", TABLE)),
        )
    }

    /// Runs a command line that must exit with status 2 and `fragments` before it writes.
    #[track_caller]
    pub fn assert_refused(&self, command_line: &str, fragments: &[&str]) {
        let mutation_count = self.fake.counters().mutation_count;
        self.run(command_line).assert_error_contains(fragments);
        assert_eq!(self.fake.counters().mutation_count, mutation_count);
    }

    pub fn table(&self) -> Table {
        self.fake.table("t").unwrap()
    }

    /// Lists the table's cells as `row=value`, newest version first.
    pub fn list_values(&self) -> Vec<String> {
        let format =
            |cell: Cell| format!("{}={}", cell.row.escape_ascii(), cell.value.escape_ascii());
        self.table().cells().into_iter().map(format).collect()
    }
}
