//! Lists and writes local files.

use std::path::{Path, PathBuf};

/// Lists the files under `directory` recursively, sorted by path.
pub fn list_files(directory: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in directory.read_dir().expect("cannot list the directory") {
        let path = entry.expect("cannot read a directory entry").path();
        if path.is_dir() {
            files.extend(list_files(&path));
        } else {
            files.push(path);
        }
    }
    files.sort();
    files
}

/// Lists the files under `directory` that end with a version 2 or 3 HFile trailer, sorted by path.
pub fn list_hfiles(directory: &Path) -> Vec<PathBuf> {
    let is_hfile = |path: &PathBuf| {
        let bytes = std::fs::read(path).expect("cannot read the file");
        let has_trailer = |trailer_size| {
            bytes
                .rchunks_exact(trailer_size)
                .next()
                .is_some_and(|trailer| trailer.starts_with(b"TRABLK"))
        };
        has_trailer(212) || has_trailer(4096)
    };
    list_files(directory).into_iter().filter(is_hfile).collect()
}

/// Writes `content` to `path`, creating the parent directories.
pub fn write_file(path: &Path, content: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.parent().expect("path has no parent directory"))
        .expect("cannot create the parent directory");
    std::fs::write(path, content).expect("cannot write the file");
}
