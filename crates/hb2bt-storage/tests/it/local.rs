//! Behavior specific to the local backend: permissions, links, file types and descriptors.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;

use hb2bt_storage::{Location, WriteOptions};
use tempfile::TempDir;

use crate::{CREATE_NEW, MIB, OVERWRITE, assert_fails, generate_bytes, list_names};

fn create_temp_root() -> (TempDir, Location) {
    let directory = TempDir::new().unwrap();
    let location = directory.path().into();
    (directory, location)
}

#[test]
fn private_file_has_mode_0600_before_and_after_commit() {
    let (directory, root) = create_temp_root();
    let get_mode = || {
        let entry = directory
            .path()
            .read_dir()
            .unwrap()
            .next()
            .unwrap()
            .unwrap();
        entry.metadata().unwrap().permissions().mode() & 0o777
    };
    let file = root
        .join("rejects")
        .create(WriteOptions {
            private: true,
            ..CREATE_NEW
        })
        .unwrap();
    assert_eq!(get_mode(), 0o600);
    file.commit().unwrap();
    assert_eq!(get_mode(), 0o600);
}

#[test]
fn symbolic_links_are_followed_except_by_remove_all() {
    let (directory, root) = create_temp_root();
    root.join("real/file").write(b"kept", CREATE_NEW).unwrap();
    fs::create_dir(directory.path().join("links")).unwrap();
    symlink("../real", directory.path().join("links/to")).unwrap();
    assert_eq!(list_names(&root.join("links")), ["to/"]);

    let through_link = root.join("links/to/../real/./new/../newer");
    assert_eq!(
        through_link.canonicalize().unwrap(),
        root.canonicalize().unwrap().join("real/newer")
    );
    assert!(root.join("real").contains(&through_link).unwrap());
    assert!(!root.join("links").contains(&through_link).unwrap());

    symlink("gone", directory.path().join("links/broken")).unwrap();
    assert_fails(
        root.join("links").list(),
        "cannot follow symbolic link broken",
    );
    root.join("links").remove_all().unwrap();
    assert_eq!(root.join("real/file").read().unwrap(), b"kept");
}

#[test]
fn stat_and_create_reject_special_files() {
    let (directory, root) = create_temp_root();
    let _socket = UnixListener::bind(directory.path().join("socket")).unwrap();
    assert_fails(root.join("socket").stat(), "specify a regular file");
    assert_fails(
        root.join("socket").create(OVERWRITE),
        "specify a regular file",
    );
    assert_fails(root.create(OVERWRITE), "is a directory");
    assert_fails(
        root.join("socket/below").create(CREATE_NEW),
        "is not a directory",
    );
}

#[test]
fn read_rejects_file_over_one_gib() {
    let (directory, root) = create_temp_root();
    let sparse = fs::File::create(directory.path().join("sparse")).unwrap();
    sparse.set_len((1 << 30) + 1).unwrap();
    assert_fails(root.join("sparse").read(), "too large");
}

#[test]
#[cfg(target_os = "linux")]
fn reader_keeps_no_file_descriptor_open() {
    let (directory, root) = create_temp_root();
    root.join("file")
        .write(&generate_bytes(MIB), CREATE_NEW)
        .unwrap();
    let mut reader = root.join("file").reader(0..MIB as u64, MIB);
    reader.read_at(0, 10).unwrap();
    let descriptors = fs::read_dir("/proc/self/fd").unwrap().flatten();
    let mut open_paths = descriptors.filter_map(|entry| entry.path().read_link().ok());
    assert!(!open_paths.any(|path| path.starts_with(directory.path())));
}
