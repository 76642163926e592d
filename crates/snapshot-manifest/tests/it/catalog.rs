//! Tests of listing snapshots and parsing `.snapshotinfo`.

use std::fs;

use snapshot_manifest::{Error, Snapshot, SnapshotKind, list_snapshots};
use test_support::synthetic::{self, Message};
use test_support::write_file;

use crate::{assert_fails, create_builder, open_snapshot, write_and_open, write_snapshot};

#[test]
fn unknown_snapshot_error_suggests_closest_names() {
    let root = tempfile::tempdir().unwrap();
    let location = root.path().into();
    assert_fails(open_snapshot(root.path()), "No snapshots were found");
    for name in ["accounts", "orders-2024", "users"] {
        synthetic::Snapshot::new(name, "t").write(root.path());
    }
    write_file(
        &root.path().join(".hbase-snapshot/.tmp/later/.snapshotinfo"),
        "",
    );
    write_file(&root.path().join(".hbase-snapshot/stray"), "");
    assert_eq!(
        list_snapshots(&location).unwrap(),
        ["accounts", "orders-2024", "users"]
    );
    assert_fails(
        Snapshot::open(&location, "Orders_2024"),
        r#"closest match is "orders-2024"; other snapshots: "users", "accounts""#,
    );
    for name in [
        "",
        ".",
        "..",
        ".tmp/later",
        "../.hbase-snapshot/users",
        "\x1b[2J",
    ] {
        assert_fails(Snapshot::open(&location, name), "has no snapshot");
    }
}

#[test]
fn reports_incomplete_export() {
    for (from, to) in [
        ("s", ".tmp/s"),
        ("s/data.manifest", "x"),
        ("s/.snapshotinfo", "x"),
    ] {
        let root = write_snapshot(create_builder().region(b"", b"", &[]));
        let snapshots = root.path().join(".hbase-snapshot");
        fs::create_dir(snapshots.join(".tmp")).unwrap();
        fs::rename(snapshots.join(from), snapshots.join(to)).unwrap();
        assert!(matches!(
            open_snapshot(root.path()),
            Err(Error::Incomplete { .. })
        ));
        assert_fails(open_snapshot(root.path()), "unfinished export");
    }
}

#[test]
fn parses_kind_and_creation_time_from_snapshot_info() {
    let snapshot = write_and_open(create_builder().skip_flush().created(1234).region(
        b"",
        b"",
        &[],
    ))
    .unwrap();
    assert_eq!(
        (snapshot.kind, snapshot.created_at_millis),
        (SnapshotKind::SkipFlush, Some(1234))
    );

    let root = write_snapshot(create_builder().region(b"", b"", &[]));
    let open_with_description = |description: Message| {
        write_file(
            &root.path().join(".hbase-snapshot/s/.snapshotinfo"),
            description,
        );
        open_snapshot(root.path())
    };
    let minimal_description = || Message::default().bytes(2, "t").number(5, 2);
    let snapshot = open_with_description(minimal_description()).unwrap();
    assert_eq!(
        (snapshot.kind, snapshot.created_at_millis),
        (SnapshotKind::Flush, None)
    );
    assert_eq!(
        open_with_description(minimal_description().number(4, 0))
            .unwrap()
            .kind,
        SnapshotKind::Disabled
    );
    assert_fails(
        open_with_description(minimal_description().number(4, 3)),
        "unknown snapshot type 3",
    );
    assert_fails(
        open_with_description(minimal_description().number(5, 3)),
        "unknown manifest version 3",
    );
    assert_fails(
        open_with_description(minimal_description().bytes(2, "u")),
        ".snapshotinfo specifies table u",
    );
}

#[test]
fn snapshot_is_send_and_sync() {
    let snapshot = write_and_open(create_builder().region(b"", b"", &[])).unwrap();
    let snapshot = std::sync::Arc::new(snapshot);
    let regions = std::thread::spawn(move || snapshot.regions.len());
    assert_eq!(regions.join().unwrap(), 1);
}
