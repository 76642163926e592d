//! Generates random table histories that real HBase writes and scans. `testdata/README.md`
//! describes them.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::{build_hbase_command, capture_stdout};

const DEFAULT_HISTORY_COUNT: &str = "36";

/// Returns a directory that contains `scans.jsonl` and, for each seed, `history-SEED` with the
/// snapshots `before` and `after`. `HB2BT_HISTORIES` is either the number of histories to generate
/// or a directory of existing histories.
///
/// The histories are generated once per test process, in `output_directory/histories`. Pass
/// `env!("CARGO_TARGET_TMPDIR")` so that they can be inspected after a test failure.
pub fn generate_histories(output_directory: &str) -> &'static Path {
    static DIRECTORY: OnceLock<PathBuf> = OnceLock::new();
    DIRECTORY.get_or_init(|| {
        let count_or_directory =
            std::env::var("HB2BT_HISTORIES").unwrap_or_else(|_| DEFAULT_HISTORY_COUNT.into());
        if count_or_directory.parse::<u32>().is_err() {
            return crate::repository_path(&count_or_directory);
        }
        let directory = Path::new(output_directory).join("histories");
        if directory.exists() {
            std::fs::remove_dir_all(&directory)
                .expect("cannot remove the histories of the previous run");
        }
        capture_stdout(
            build_hbase_command("histories")
                .arg(&directory)
                .args(["1", &count_or_directory]),
        );
        directory
    })
}
