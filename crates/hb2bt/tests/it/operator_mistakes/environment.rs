//! The fake Bigtable, the directories and the clock of one sequence, and the events that change them.

use std::fs;
use std::path::{Path, PathBuf};

use bigtable_fake::{Cell, Fake, GcRule};
use hb2bt::{BigtableOptions, Destination};

use super::cells::{Cells, TableState};
use super::step::Event;

pub const TABLE_ID: &str = "t";
/// A time after the creation of every snapshot.
pub const START_MILLIS: i64 = 2_000_000_000_000;

/// A fake and a connection to it, which consecutive sequences share.
pub struct Server {
    pub fake: Fake,
    destination: Destination,
}

impl Server {
    pub fn start() -> Self {
        let fake = Fake::start(Default::default()).unwrap();
        let options = BigtableOptions {
            endpoint: Some(format!("http://{}", fake.address())),
            ..BigtableOptions::default()
        };
        let destination = Destination::open("bigtable://p/i", &options).unwrap();
        Self { fake, destination }
    }

    pub fn get_destination(&self, table_id: &str) -> Destination {
        let mut destination = self.destination.clone();
        destination.name_mapping.table = Some(table_id.to_owned());
        destination
    }

    pub fn read_table(&self, table_id: &str) -> TableState {
        let Some(table) = self.fake.table(table_id) else {
            return TableState::default();
        };
        let to_entry = |(name, rule)| match rule {
            GcRule::MaxVersions(count) => (name, count as usize),
            GcRule::Never => (name, usize::MAX),
            rule => panic!("the model does not support the GC rule {rule:?}"),
        };
        TableState {
            cells: Cells::from_tsv(&table.to_tsv()),
            max_versions: table.families().into_iter().map(to_entry).collect(),
        }
    }
}

pub struct Environment<'a> {
    pub server: &'a Server,
    pub now_millis: i64,
    directory: tempfile::TempDir,
}

impl<'a> Environment<'a> {
    pub fn new(server: &'a Server) -> Self {
        server.fake.delete_table(TABLE_ID);
        Self {
            server,
            now_millis: START_MILLIS,
            directory: tempfile::tempdir().unwrap(),
        }
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn get_state_path(&self, state_index: usize) -> PathBuf {
        self.get_path(&format!("state-{state_index}"))
    }

    pub fn apply_event(&self, event: Event) {
        let (fake, state, backup) = (
            &self.server.fake,
            self.get_state_path(0),
            self.get_path("backup"),
        );
        let table = fake.table(TABLE_ID);
        let cells = table
            .iter()
            .flat_map(|table| table.cells())
            .collect::<Vec<_>>();
        let get_cell = |index: usize| Some(cells[index.checked_rem(cells.len())?].clone());
        let write_cell = |index, get_micros: &dyn Fn(i64) -> i64| {
            if let Some((table, cell)) = table.as_ref().zip(get_cell(index)) {
                let timestamp_micros = get_micros(cell.timestamp_micros);
                let value = format!("outside-{}", self.now_millis).into();
                table
                    .put(Cell {
                        timestamp_micros,
                        value,
                        ..cell
                    })
                    .unwrap();
            }
        };
        let delete_cells = |index, is_deleted: fn(&Cell, &Cell) -> bool| {
            if let Some((table, chosen)) = table.as_ref().zip(get_cell(index)) {
                for cell in cells.iter().filter(|cell| is_deleted(cell, &chosen)) {
                    table.delete(cell);
                }
            }
        };
        match event {
            Event::LoseState => remove_directory(&state),
            Event::BackUpState => replace_directory(&state, &backup),
            Event::RestoreState => replace_directory(&backup, &state),
            Event::WriteLive(index) => write_cell(index, &|_| self.now_millis * 1000),
            Event::WriteBackdated(index) => write_cell(index, &|micros| micros - 1000),
            Event::OverwriteCell(index) => write_cell(index, &|micros| micros),
            Event::DeleteCell(index) => delete_cells(index, |a, b| a == b),
            Event::DeleteRow(index) => delete_cells(index, |a, b| a.row == b.row),
            Event::DeleteTable => drop(fake.delete_table(TABLE_ID)),
            Event::CollectGarbage => drop(fake.collect_garbage(std::time::UNIX_EPOCH)),
        }
    }
}

/// Lists the files under `directory`, which need not exist.
pub fn list_files(directory: &Path) -> Vec<PathBuf> {
    match directory.exists() {
        true => test_support::list_files(directory),
        false => Vec::new(),
    }
}

fn remove_directory(directory: &Path) {
    if directory.exists() {
        fs::remove_dir_all(directory).unwrap();
    }
}

/// Makes `target` a copy of `source`. It omits a file that a running job renames meanwhile.
pub fn replace_directory(source: &Path, target: &Path) {
    remove_directory(target);
    for file in list_files(source) {
        if let Ok(content) = fs::read(&file) {
            test_support::write_file(&target.join(file.strip_prefix(source).unwrap()), content);
        }
    }
}
