//! Collects and reads the files that commands write: rejects, undo files and exports.

use std::fs;
use std::path::{Path, PathBuf};

use hb2bt::{ImportOptions, Input, Job, Selection, TextFormat};

use super::cells::Cells;
use super::chains::SnapshotId;
use super::environment::{Environment, list_files};

const SCRATCH_TABLE_ID: &str = "scratch";

/// The operator's copy of the rejects files of one command, or of one undo file.
#[derive(Clone)]
pub struct SavedFiles {
    pub path: PathBuf,
    pub cells: Cells,
    /// The snapshot that the command read.
    pub snapshot: SnapshotId,
}

impl SavedFiles {
    /// Copies `files` to the directory `path`.
    pub fn new(path: PathBuf, files: &[PathBuf], snapshot: SnapshotId) -> Self {
        let mut cells = Cells::default();
        for file in files {
            let text = fs::read_to_string(file).unwrap();
            cells.extend_from_jsonl(&text);
            test_support::write_file(&path.join(file.file_name().unwrap()), text);
        }
        Self {
            path,
            cells,
            snapshot,
        }
    }

    pub fn open_input(&self) -> Input {
        open_input(&self.path)
    }

    /// Asserts that an import of the files into an empty table succeeds and writes their cells.
    pub fn assert_loads(&self, environment: &Environment<'_>) {
        let (server, mut options) = (environment.server, ImportOptions::default());
        options.checkpoint.state = environment.get_path("scratch-state").as_path().into();
        server.fake.delete_table(SCRATCH_TABLE_ID);
        let destination = server.get_destination(SCRATCH_TABLE_ID);
        let report = hb2bt::import(
            &[self.open_input()],
            &Selection::everything(),
            &destination,
            &options,
            &create_job(),
        );
        assert!(report.unwrap().is_clean());
        assert_eq!(server.read_table(SCRATCH_TABLE_ID).cells, self.cells);
    }
}

pub fn list_undo_files(state_directory: &Path) -> Vec<PathBuf> {
    let mut files = list_files(state_directory);
    files.retain(|file| {
        file.file_name()
            .unwrap()
            .to_string_lossy()
            .starts_with("undo-")
    });
    files
}

/// Reads the export in `directory`, if it is marked as complete.
pub fn read_export(directory: &Path) -> Option<Cells> {
    directory.join("_SUCCESS").exists().then(|| {
        let (input, mut text) = (open_input(directory), Vec::new());
        hb2bt::scan(
            &input,
            &Selection::everything(),
            TextFormat::Tsv,
            &mut text,
            &create_job(),
        )
        .unwrap();
        Cells::from_tsv(&String::from_utf8(text).unwrap())
    })
}

fn open_input(path: &Path) -> Input {
    Input::open_one(path.to_str().unwrap(), &Default::default()).unwrap()
}

fn create_job() -> Job {
    Job {
        threads: Some(1),
        ..Job::default()
    }
}
