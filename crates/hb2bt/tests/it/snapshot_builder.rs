//! Builds synthetic snapshots with a given size, layout and cells.

use std::path::Path;

use hfile_parse::Tag;
use hfile_write::{Cell, Codec, Options, Writer};
use test_support::synthetic::{File, Snapshot};

pub const TIMESTAMP: i64 = 1_700_000_000_000;

/// Builder of one HFile in the family `f`.
pub struct StoreFileBuilder(Writer<Vec<u8>>);

impl StoreFileBuilder {
    pub fn build(populate: impl FnOnce(&mut Self)) -> Vec<u8> {
        let options = Options {
            codec: Codec::None,
            block_size: 8 << 10,
            ..Options::bulk_load()
        };
        let mut store = Self(Writer::new(Vec::new(), &options).unwrap());
        populate(&mut store);
        store.0.finish().unwrap()
    }

    pub fn put(
        &mut self,
        row: impl AsRef<[u8]>,
        qualifier: impl AsRef<[u8]>,
        value: impl AsRef<[u8]>,
    ) {
        self.put_at(row, qualifier, TIMESTAMP, value);
    }

    pub fn put_with_ttl(&mut self, row: &str, timestamp: i64, ttl_millis: i64) {
        let mut tags = Vec::new();
        Tag {
            code: Tag::TTL,
            body: &ttl_millis.to_be_bytes(),
        }
        .write_to(&mut tags);
        let cell = Cell {
            row: row.as_bytes(),
            family: b"f",
            qualifier: b"q",
            timestamp,
            tags: &tags,
            ..Cell::default()
        };
        self.0.append(&cell).unwrap();
    }

    pub fn put_at(
        &mut self,
        row: impl AsRef<[u8]>,
        qualifier: impl AsRef<[u8]>,
        timestamp: i64,
        value: impl AsRef<[u8]>,
    ) {
        let (row, qualifier, value) = (row.as_ref(), qualifier.as_ref(), value.as_ref());
        self.0
            .append(&Cell {
                row,
                family: b"f",
                qualifier,
                timestamp,
                value,
                ..Cell::default()
            })
            .unwrap();
    }
}

/// Writes a snapshot and table called `name` under `root`, with one family `f` that has `settings`.
/// Each element of `regions` is a start row and the region's HFiles. Returns the source path.
pub fn write_snapshot(
    root: &Path,
    name: &str,
    settings: &[(&str, &str)],
    regions: &[(String, Vec<Vec<u8>>)],
) -> String {
    let mut snapshot = Snapshot::new(name, name).family("f", settings);
    for (index, (start, files)) in regions.iter().enumerate() {
        let end = regions.get(index + 1).map_or("", |next| &next.0);
        let entry = |(file_index, file): (usize, &Vec<u8>)| {
            File::new(
                "f",
                &format!("{index:016x}{file_index:016x}"),
                file.len() as u64,
            )
        };
        snapshot = snapshot.region(
            start.as_bytes(),
            end.as_bytes(),
            &files.iter().enumerate().map(entry).collect::<Vec<_>>(),
        );
    }
    let files = regions.iter().flat_map(|(_, files)| files);
    snapshot
        .write(root)
        .iter()
        .zip(files)
        .for_each(|(path, file)| test_support::write_file(path, file));
    root.display().to_string()
}

/// Writes a snapshot with one HFile, whose cells `populate` appends. Returns the source path.
pub fn write_single_file_snapshot(
    root: &Path,
    name: &str,
    settings: &[(&str, &str)],
    populate: impl FnOnce(&mut StoreFileBuilder),
) -> String {
    write_snapshot(
        root,
        name,
        settings,
        &[(String::new(), vec![StoreFileBuilder::build(populate)])],
    )
}

/// Writes a snapshot of `row_count` single-cell rows. Returns its path and the expected scan
/// output.
pub fn write_single_cell_rows(root: &Path, name: &str, row_count: usize) -> (String, String) {
    let mut expected_tsv = String::new();
    let source = write_single_file_snapshot(root, name, &[], |store| {
        for index in 0..row_count {
            let (row, value) = (format!("row{index:08}"), format!("{name}{index:0>200}"));
            store.put(&row, "q", &value);
            expected_tsv += &format!("{row}\tf\tq\t{TIMESTAMP}\t{value}\n");
        }
    });
    (source, expected_tsv)
}

/// Writes a single-region snapshot named `number`, created `number` seconds after [`TIMESTAMP`].
/// Each element of `files` is a sequence id and an HFile.
pub fn write_numbered_snapshot(
    root: &Path,
    table: &str,
    number: u64,
    settings: &[(&str, &str)],
    files: &[(u8, &[u8])],
) {
    let entry = |(sequence_id, bytes): &(u8, &[u8])| {
        File::new("f", &format!("a_SeqId_{sequence_id}_"), bytes.len() as u64)
    };
    let paths = Snapshot::new(&number.to_string(), table)
        .created(TIMESTAMP as u64 + 1000 * number)
        .family("f", settings)
        .region(b"", b"", &files.iter().map(entry).collect::<Vec<_>>())
        .write(root);
    for (path, (_, bytes)) in paths.iter().zip(files) {
        test_support::write_file(path, bytes);
    }
}

/// Writes snapshot `1` with `row_count` rows, and snapshot `2` with an additional HFile that
/// overwrites the rows selected by `is_changed`. Returns the expected scan output of `2`.
pub fn write_appended_pair(
    root: &Path,
    row_count: usize,
    is_changed: impl Fn(usize) -> bool,
) -> String {
    let (key, mut expected_tsv) = (|row| format!("row{row:08}"), String::new());
    let base = StoreFileBuilder::build(|store| {
        (0..row_count).for_each(|row| store.put(key(row), "q", [b'a'; 1000]))
    });
    let changed_rows = (0..row_count).filter(|&row| is_changed(row));
    let added = StoreFileBuilder::build(|store| {
        changed_rows.for_each(|row| store.put(key(row), "q", [b'b'; 1000]))
    });
    for row in 0..row_count {
        let value = if is_changed(row) { "b" } else { "a" }.repeat(1000);
        expected_tsv += &format!("{}\tf\tq\t{TIMESTAMP}\t{value}\n", key(row));
    }
    write_numbered_snapshot(root, "t", 1, &[], &[(1, &base)]);
    write_numbered_snapshot(root, "t", 2, &[], &[(1, &base), (2, &added)]);
    expected_tsv
}
