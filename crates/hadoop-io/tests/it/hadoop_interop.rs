//! Interoperability with Hadoop, which reads this crate's files and writes the same records with
//! each of its codec classes.

use std::fs;

use hadoop_io::Codec;
use hadoop_io::sequence_file::Compression;
use test_support::{build_hbase_command, capture_stdout, list_files};

use crate::{WRITABLE_CODECS, generate_records, read_in_splits, write_records};

#[test]
#[ignore = "needs Java"]
fn sequence_files_are_interoperable_with_hadoop() {
    // The 1 MB value spans several chunks and forces the following records into a second block.
    let records = generate_records([0, 10, 1_000_000, 0, 200, 70_000, 3]);
    let temp_directory = tempfile::tempdir().unwrap();
    let (rust_directory, hadoop_directory) = (
        temp_directory.path().join("rust"),
        temp_directory.path().join("hadoop"),
    );
    fs::create_dir(&rust_directory).unwrap();
    fs::write(
        temp_directory.path().join("plain"),
        write_records(&records, Compression::None),
    )
    .unwrap();
    // Hadoop reads ZSTD only through a native library.
    for codec in WRITABLE_CODECS
        .into_iter()
        .filter(|&codec| codec != Codec::Zstd)
    {
        fs::write(
            rust_directory.join(format!("record-{codec}")),
            write_records(&records, Compression::Record(codec)),
        )
        .unwrap();
        fs::write(
            rust_directory.join(format!("block-{codec}")),
            write_records(&records, Compression::Block(codec)),
        )
        .unwrap();
    }

    let comparison_results = capture_stdout(
        build_hbase_command("sequence-files")
            .arg(temp_directory.path().join("plain"))
            .args([&rust_directory, &hadoop_directory]),
    );
    assert_eq!(comparison_results.lines().count(), 10);
    assert!(
        comparison_results
            .lines()
            .all(|line| line.ends_with(" same")),
        "{comparison_results}"
    );

    let files = list_files(&hadoop_directory);
    assert_eq!(files.len(), 30);
    for path in files {
        let file = fs::read(&path).unwrap();
        let actual = read_in_splits(&file, &[file.len() / 2]);
        assert!(
            actual.unwrap_or_else(|error| panic!("{path:?}: {error}")) == records,
            "{path:?}"
        );
    }
}
