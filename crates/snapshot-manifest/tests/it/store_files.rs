//! Tests of resolving and locating store files, links, references and MOB files.

use std::fs;

use snapshot_manifest::{Error, Result, SplitReference, StoreFile};
use test_support::synthetic::{self, File, Message, RegionState, encode_split_key};
use test_support::write_file;

use crate::{assert_fails, create_builder, open_snapshot, write_and_open};

/// Encoded name of the only region of `test-table`, as computed by HBase.
const REGION: &str = "1fbddd7d5db627713df9c912955fc697";

fn resolve_file(file: File) -> Result<StoreFile> {
    let table = synthetic::Snapshot::new("s", "test-table").family("f", &[]);
    let snapshot = write_and_open(table.region(b"", b"", &[file]))?;
    Ok(snapshot.files().next().unwrap().clone())
}

#[test]
fn resolves_plain_link_and_reference_names() {
    let store_region = format!("default/test-table/{REGION}");
    for (name, is_reference, directory, file) in [
        ("0a", false, &*store_region, "0a"),
        ("0a_SeqId_7_", false, &store_region, "0a_SeqId_7_"),
        (
            "0a_SeqId_7_.1b",
            true,
            "default/test-table/1b",
            "0a_SeqId_7_",
        ),
        ("u=1b-0a", false, "default/u/1b", "0a"),
        ("ns=u.v-w=1b-0a", false, "ns/u.v-w/1b", "0a"),
        ("ns=u.v-w=1b-0a.2c", true, "ns/u.v-w/1b", "0a"),
        ("größe=表=1b-0a_3d", false, "größe/表/1b", "0a_3d"),
    ] {
        let listed = File::new("f", name, 9);
        let resolved = resolve_file(if is_reference {
            listed.top(b"m")
        } else {
            listed
        })
        .unwrap();
        assert_eq!(resolved.target_path(), format!("data/{directory}/f/{file}"));
        assert_eq!((&*resolved.name, resolved.size), (name, Some(9)));
        assert_eq!(
            resolved.reference,
            is_reference.then(|| SplitReference::Top(b"m".into()))
        );
        assert_eq!(resolved.is_link(), name.contains('='));
    }
}

#[test]
fn extracts_split_row_from_split_key() {
    let reference = || File::new("f", "0a.1b", 9);
    assert_eq!(
        resolve_file(reference().bottom(b"\0m")).unwrap().reference,
        Some(SplitReference::Bottom(b"\0m".into()))
    );
    assert_eq!(
        resolve_file(reference().top(b"")).unwrap().reference,
        Some(SplitReference::Top(vec![]))
    );
    assert_fails(
        resolve_file(File::new("f", "0a", 9).top(b"m")),
        "is not a reference",
    );
}

#[test]
fn rejects_path_traversal_in_names() {
    for name in [
        "",
        ".",
        "..",
        "../0a",
        "/0a",
        "0a/..",
        "0a...",
        "0a./",
        "..=1b-0a",
        "..=u=1b-0a",
        "u=..-0a",
        "u=1b-..",
        "u/..=1b-0a",
        "a=b=c=1b-0a",
        "=1b-0a",
        "u=0a",
        "0a\0",
        "0a\\b",
        "\x1b[2J",
    ] {
        for file in [File::new("f", name, 1), File::new("f", name, 1).top(b"m")] {
            assert_fails(resolve_file(file), "data.manifest");
        }
    }
    for name in ["", "..", "a/b", "a\\b", "a\n"] {
        assert_fails(
            write_and_open(synthetic::Snapshot::new("s", name).family("f", &[])),
            "invalid table name",
        );
        assert_fails(
            write_and_open(create_builder().family(name, &[])),
            "invalid family name",
        );
        let snapshot = write_and_open(create_builder().region(b"", b"", &[])).unwrap();
        assert_fails(
            snapshot.locate_mob(&snapshot.table, "f", name),
            "not a valid file name",
        );
        assert_fails(
            snapshot.locate_mob(&snapshot.table, name, "0a"),
            "not a valid file name",
        );
    }
}

#[test]
fn reads_reference_file_if_manifest_lacks_split_key() {
    let root = tempfile::tempdir().unwrap();
    let file_path = &create_builder()
        .region(b"", b"", &[File::new("f", "0a.1b", 9)])
        .write(root.path())[0];
    assert_fails(open_snapshot(root.path()), "0a.1b is missing");

    let parse_reference = |content: &[&[u8]]| {
        write_file(file_path, content.concat());
        open_snapshot(root.path()).map(|s| s.files().next().unwrap().reference.clone().unwrap())
    };
    let (short_key, long_key) = (encode_split_key(b"m"), encode_split_key(&[7; 300]));
    let message = |range| Message::default().bytes(1, &short_key).number(2, range).0;
    assert_eq!(
        parse_reference(&[b"PBUF", &message(0)]).unwrap(),
        SplitReference::Top(b"m".into())
    );
    assert_eq!(
        parse_reference(&[b"PBUF", &message(1)]).unwrap(),
        SplitReference::Bottom(b"m".into())
    );
    assert_eq!(
        parse_reference(&[&[1, 13], &short_key]).unwrap(),
        SplitReference::Top(b"m".into())
    );
    assert_eq!(
        parse_reference(&[&[0, 0x8E, 1, 56], &long_key]).unwrap(),
        SplitReference::Bottom(vec![7; 300])
    );
    assert_fails(
        parse_reference(&[b"PBUF", &message(2)]),
        "neither top nor bottom",
    );
    assert_fails(
        parse_reference(&[&[1, 1], b"m"]),
        "not the first key of a row",
    );
    assert_fails(parse_reference(&[]), "invalid reference file format");
}

#[test]
fn locates_file_under_every_search_prefix() {
    let root = tempfile::tempdir().unwrap();
    create_builder()
        .region(b"", b"", &[File::new("f", "0a", 3)])
        .write(root.path());
    let snapshot = open_snapshot(root.path()).unwrap();
    let file = snapshot.files().next().unwrap();
    let path_under = |prefix: &str| root.path().join(prefix).join(file.target_path());
    for prefix in ["", "archive", ".tmp", "mobdir", "", ".tmp", "archive"] {
        write_file(&path_under(prefix), "abc");
        let located = snapshot.locate(file).unwrap();
        assert_eq!(
            (located.location, located.size),
            (path_under(prefix).into(), 3)
        );
        fs::remove_file(path_under(prefix)).unwrap();
        assert_fails(snapshot.locate(file), "/f/0a is missing");
    }
    write_file(&path_under("archive"), "ab");
    assert_fails(
        snapshot.locate(file),
        "has 2 bytes, but the snapshot recorded 3",
    );
    write_file(&path_under(""), "abc");
    assert_eq!(
        snapshot.locate(file).unwrap().location,
        path_under("").into()
    );
}

#[test]
fn locates_mob_file_under_table_from_cell_tag() {
    let root = tempfile::tempdir().unwrap();
    let mob = RegionState {
        id: 0,
        ..RegionState::OPEN
    };
    let listed = [
        File::new("f", "0b_1b", 3),
        File::new("f", "t1=78e317a6e78a0fceb27b9fa0cb9dcf5b-0a_1b", 0),
    ];
    let snapshot = create_builder()
        .region(b"", b"", &[])
        .region_in_state(mob, b".mob", b"", &listed);
    let file_path = &snapshot.write(root.path())[0];
    let snapshot = open_snapshot(root.path()).unwrap();
    assert_eq!(
        (snapshot.files().count(), snapshot.mob_files().count()),
        (0, 2)
    );

    let locate = |table: &str, name| snapshot.locate_mob(&table.parse().unwrap(), "f", name);
    assert!(matches!(
        locate("t", "0b_1b"),
        Err(Error::MissingFile { .. })
    ));
    write_file(file_path, "ab");
    assert!(matches!(
        locate("t", "0b_1b"),
        Err(Error::SizeMismatch { .. })
    ));
    assert_fails(locate("t1", "0b_1b"), "Export the snapshot of t1");

    let inherited = root
        .path()
        .join("mobdir/data/default/t1/78e317a6e78a0fceb27b9fa0cb9dcf5b/f/0a_1b");
    write_file(&inherited, "abcd");
    assert_eq!(locate("t1", "0a_1b").unwrap().location, inherited.into());
}
