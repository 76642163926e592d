//! Resolves the paths of test data and test tools.

use std::path::{Path, PathBuf};

/// Joins `relative` to the root directory of the repository.
pub fn repository_path(relative: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2);
    root.expect("test-support must be located in crates/")
        .join(relative)
}

/// Joins `relative` to the repository's `testdata/` directory.
pub fn testdata(relative: &str) -> PathBuf {
    repository_path("testdata").join(relative)
}

/// Joins `relative` to the external corpus directory in `HB2BT_SHARED`.
pub fn shared_path(relative: &str) -> PathBuf {
    path_from_env("HB2BT_SHARED").join(relative)
}

/// Returns the path in the environment variable `variable`, which `scripts/test` sets.
pub fn path_from_env(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| panic!("{variable} is not set: run this test through scripts/test"))
        .into()
}
