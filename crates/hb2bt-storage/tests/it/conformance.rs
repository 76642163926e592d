//! The conformance suite that every backend must pass.

use std::fs;
use std::io::{BufRead, Read, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use hb2bt_storage::Location;
use tempfile::TempDir;
use test_support::list_files;

use crate::{CREATE_NEW, MIB, OVERWRITE, assert_fails, generate_bytes, list_names};

/// A file size that spans two HDFS blocks.
const LARGE_FILE_BYTES: usize = 3 * MIB + 100_001;
/// A file size that needs three parts in a multipart upload.
const MULTIPART_FILE_BYTES: usize = 10 * MIB + 1;
const SPECIAL_NAMES: [&str; 5] = ["a b+c", "ns=table=1f-2e.3d", "p%20q%", "x&y#z?~", "ü'[1]"];

/// A backend, with upload and download functions that do not use the crate under test.
pub struct BackendFixture<'a> {
    pub root: Location,
    /// Copies a local directory to the given name below `root`.
    pub upload: &'a dyn Fn(&Path, &str),
    /// Copies the given name below `root` to a new local directory.
    pub download: &'a dyn Fn(&str, &Path),
}

pub fn check_conformance(backend: &BackendFixture) {
    let temp_directory = TempDir::new().unwrap();
    let input_directory = temp_directory.path().join("uploaded");
    fs::create_dir_all(input_directory.join(".hbase-snapshot/s")).unwrap();
    fs::write(
        input_directory.join(".hbase-snapshot/s/.snapshotinfo"),
        "one\ntwo\n",
    )
    .unwrap();
    fs::write(
        input_directory.join("large"),
        generate_bytes(LARGE_FILE_BYTES),
    )
    .unwrap();
    fs::write(input_directory.join("empty"), "").unwrap();
    for name in SPECIAL_NAMES {
        fs::create_dir_all(input_directory.join("special").join(name)).unwrap();
        fs::write(input_directory.join("special").join(name).join(name), name).unwrap();
    }
    (backend.upload)(&input_directory, "uploaded");
    let input_directory = backend.root.join("uploaded");
    check_list_and_stat(&input_directory);
    check_reads(&input_directory);
    check_random_reads(&input_directory.join("large"));
    check_missing_files(&input_directory);

    let output_directory = backend.root.join("written");
    check_writes(&output_directory);
    let downloaded = temp_directory.path().join("copy");
    (backend.download)("written", &downloaded);
    assert_eq!(list_files(&downloaded).len(), 3 + SPECIAL_NAMES.len());
    assert!(
        fs::read(downloaded.join("multipart")).unwrap() == generate_bytes(MULTIPART_FILE_BYTES)
    );
    assert_eq!(fs::read(downloaded.join("a/b/small")).unwrap(), b"second");
    assert_eq!(fs::read(downloaded.join("empty")).unwrap(), b"");
    for name in SPECIAL_NAMES {
        assert_eq!(fs::read(downloaded.join(name)).unwrap(), name.as_bytes());
    }
    check_concurrent_modification(&output_directory.join("replaced"));
    check_removal(&output_directory);
}

fn check_list_and_stat(input_directory: &Location) {
    assert_eq!(
        list_names(input_directory),
        [".hbase-snapshot/", "empty", "large", "special/"]
    );
    assert_eq!(
        list_names(&input_directory.join("special")),
        SPECIAL_NAMES.map(|name| format!("{name}/"))
    );
    for name in SPECIAL_NAMES {
        assert_eq!(
            list_names(&input_directory.join("special").join(name)),
            [name]
        );
    }
    for (listed_entry, size) in
        input_directory
            .list()
            .unwrap()
            .into_iter()
            .zip([0, 0, LARGE_FILE_BYTES as u64, 0])
    {
        let stat_entry = input_directory
            .join(&listed_entry.name)
            .stat()
            .unwrap()
            .unwrap();
        assert_eq!(
            (&stat_entry.name, stat_entry.is_dir),
            (&listed_entry.name, listed_entry.is_dir)
        );
        assert_eq!((stat_entry.size, listed_entry.size), (size, size));
        let one_hour_ago = SystemTime::now() - Duration::from_secs(3600);
        assert_eq!(
            [
                stat_entry.modified > one_hour_ago,
                listed_entry.modified > one_hour_ago
            ],
            [!stat_entry.is_dir; 2]
        );
    }
    assert!(
        input_directory
            .parent()
            .unwrap()
            .stat()
            .unwrap()
            .unwrap()
            .is_dir
    );
}

fn check_reads(input_directory: &Location) {
    for name in SPECIAL_NAMES {
        assert_eq!(
            input_directory
                .join("special")
                .join(name)
                .join(name)
                .read()
                .unwrap(),
            name.as_bytes()
        );
    }
    assert_eq!(input_directory.join("empty").read().unwrap(), b"");
    let (large_file, expected, size) = (
        input_directory.join("large"),
        generate_bytes(LARGE_FILE_BYTES),
        LARGE_FILE_BYTES as u64,
    );
    assert!(large_file.read().unwrap() == expected);
    assert_eq!(
        large_file.read_range(size - 9..size).unwrap(),
        expected[LARGE_FILE_BYTES - 9..]
    );
    assert_eq!(large_file.read_range(size..size).unwrap(), b"");
    for range in [
        size - 1..size + 1,
        size..size + 1,
        size + 5..size + 6,
        0..1 << 60,
    ] {
        assert!(
            large_file
                .read_range(range)
                .unwrap_err()
                .is_unexpected_eof()
        );
    }

    let mut bytes = Vec::new();
    large_file
        .reader(7..size - 7, MIB)
        .read_to_end(&mut bytes)
        .unwrap();
    assert!(bytes == expected[7..LARGE_FILE_BYTES - 7]);
    let lines = input_directory
        .join(".hbase-snapshot/s/.snapshotinfo")
        .reader(1..7, MIB)
        .lines();
    assert_eq!(lines.map(Result::unwrap).collect::<Vec<_>>(), ["ne", "two"]);

    let mut past_end_reader = large_file.reader(size - 10..1 << 60, MIB);
    assert!(
        past_end_reader
            .read_at(size - 10, 1 << 50)
            .unwrap_err()
            .is_unexpected_eof()
    );
    assert_eq!(
        past_end_reader.read_at(size - 10, 10).unwrap(),
        &expected[LARGE_FILE_BYTES - 10..]
    );
    assert!(
        past_end_reader
            .read_at(u64::MAX - 1, 5)
            .unwrap_err()
            .is_unexpected_eof()
    );
    let error = past_end_reader.read_to_end(&mut bytes).unwrap_err();
    assert!(
        error.to_string().contains("large: unexpected end of file"),
        "{error}"
    );
}

fn check_random_reads(large_file: &Location) {
    let expected = generate_bytes(LARGE_FILE_BYTES);
    for (seed, buffer_bytes) in [(1, 100_000), (2, MIB), (3, 8 * MIB)] {
        let mut random = fastrand::Rng::with_seed(seed);
        let range = random.usize(..1000)..LARGE_FILE_BYTES - random.usize(..50_000);
        let mut reader = large_file.reader(range.start as u64..range.end as u64, buffer_bytes);
        let mut next_offset = range.start;
        while next_offset < LARGE_FILE_BYTES {
            let (offset, max_len) = match random.u8(..40) {
                0 => (random.usize(..=next_offset), 1000),
                1 => (
                    LARGE_FILE_BYTES.min(next_offset + random.usize(..600_000)),
                    1000,
                ),
                2 => (next_offset, 600_000),
                3..20 => (next_offset.saturating_sub(33), 70_000),
                _ => (next_offset, 40),
            };
            let end = LARGE_FILE_BYTES.min(offset + random.usize(..max_len));
            let bytes = reader.read_at(offset as u64, end - offset).unwrap();
            assert!(
                bytes == &expected[offset..end],
                "seed {seed}, {offset}..{end}"
            );
            next_offset = next_offset.max(end);
        }
    }
}

fn check_missing_files(input_directory: &Location) {
    for missing in [
        input_directory.join("larg"),
        input_directory.join("specia"),
        input_directory.join("no/such"),
        input_directory.join("large/below"),
    ] {
        assert_eq!(missing.stat().unwrap(), None);
        assert_eq!(missing.list().unwrap(), []);
        let reader_error = missing.reader(0..10, MIB).read_at(0, 1).unwrap_err();
        for error in [
            missing.read().unwrap_err(),
            missing.read_range(0..1).unwrap_err(),
            reader_error,
        ] {
            assert!(error.is_not_found(), "{error}");
            assert!(error.to_string().starts_with(&format!("{missing}: ")));
        }
    }
    assert_eq!(input_directory.join("large").list().unwrap(), []);
}

fn check_writes(output_directory: &Location) {
    let small_file = output_directory.join("a/b/small");
    small_file.write(b"first", CREATE_NEW).unwrap();
    assert!(
        small_file
            .create(CREATE_NEW)
            .unwrap_err()
            .is_already_exists()
    );
    let mut uncommitted_writer = small_file.create(OVERWRITE).unwrap();
    uncommitted_writer
        .write_all(&generate_bytes(6 * MIB))
        .unwrap();
    drop(uncommitted_writer);
    assert_eq!(small_file.read().unwrap(), b"first");
    small_file.write(b"second", OVERWRITE).unwrap();

    output_directory
        .join("empty")
        .write(b"", CREATE_NEW)
        .unwrap();
    for name in SPECIAL_NAMES {
        output_directory
            .join(name)
            .write(name.as_bytes(), CREATE_NEW)
            .unwrap();
    }

    let multipart_file = output_directory.join("multipart");
    let (mut file, mut late_writer) = (
        multipart_file.create(CREATE_NEW).unwrap(),
        multipart_file.create(CREATE_NEW).unwrap(),
    );
    for chunk in generate_bytes(MULTIPART_FILE_BYTES).chunks(700_001) {
        file.write_all(chunk).unwrap();
    }
    late_writer.write_all(&generate_bytes(6 * MIB)).unwrap();
    assert_eq!(multipart_file.stat().unwrap(), None);
    file.commit().unwrap();
    assert!(late_writer.commit().unwrap_err().is_already_exists());
}

fn check_concurrent_modification(file: &Location) {
    file.write(&vec![1; MIB], CREATE_NEW).unwrap();
    let mut reader = file.reader(0..MIB as u64, 100_000);
    assert_eq!(reader.read_at(0, 1).unwrap(), [1]);
    // File systems store modification times at a coarse resolution.
    std::thread::sleep(Duration::from_millis(20));
    file.write(&vec![2; MIB], OVERWRITE).unwrap();
    match reader.read_at(900_000, 1) {
        Ok(bytes) => assert_eq!(bytes, [1]),
        failure => assert_fails(failure, "changed while it was being read"),
    }
}

fn check_removal(output_directory: &Location) {
    output_directory
        .join("ab")
        .write(b"a neighbour", CREATE_NEW)
        .unwrap();
    for _ in 0..2 {
        output_directory.join("multipart").remove().unwrap();
        output_directory.join("empty").remove_all().unwrap();
        output_directory.join("a").remove_all().unwrap();
    }
    for removed_name in ["multipart", "empty", "a"] {
        assert_eq!(output_directory.join(removed_name).stat().unwrap(), None);
    }
    assert_eq!(output_directory.join("ab").read().unwrap(), b"a neighbour");
    output_directory.remove_all().unwrap();
    assert_eq!(output_directory.stat().unwrap(), None);
}
