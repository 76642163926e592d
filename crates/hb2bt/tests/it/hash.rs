//! Compares `hb2bt hash` with the output of HBase's HashTable. `export/hbase_interop.rs` tests that
//! HBase reads it.

use std::fs::{self, File};
use std::path::Path;

use hbase_formats::hash_table::{
    Batch, BatchReader, Manifest, build_hash_file_paths, read_partitions,
};
use test_support::write_file;

use crate::export::helpers::list_entry_names;
use crate::sandbox::{CommandOutput, Sandbox, testdata};

/// Reads the manifest, the partition keys and the batches of each hash file in `directory`.
fn read_hash_output(directory: impl AsRef<Path>) -> (Manifest, Vec<Vec<u8>>, Vec<Vec<Batch>>) {
    let path = |name: &str| directory.as_ref().join(name);
    let manifest = Manifest {
        // HashTable does not write `ignore_timestamps` to its manifest.
        ignore_timestamps: None,
        ..Manifest::parse(&fs::read(path("manifest")).unwrap()).unwrap()
    };
    let batches = |number| {
        let data = File::open(path(&build_hash_file_paths(number)[0])).unwrap();
        let mut reader = BatchReader::new(data).unwrap();
        std::iter::from_fn(|| reader.next_batch().unwrap()).collect()
    };
    let batches = (0..manifest.hash_files).map(batches).collect();
    let partitions = read_partitions(File::open(path("partitions")).unwrap());
    (manifest, partitions.unwrap(), batches)
}

fn run_hash(sandbox: &Sandbox, source: &str, args: &str) -> CommandOutput {
    sandbox.run(
        ["hash", source, "out"]
            .into_iter()
            .chain(args.split_whitespace()),
    )
}

#[test]
fn hash_output_matches_hashtable() {
    let (sandbox, tools) = (Sandbox::new(), testdata("snapshots/tools"));
    let args = "--batchsize 300 --versions 99 --numhashfiles 2";
    assert!(
        !run_hash(&sandbox, &tools, args)
            .assert_success()
            .contains("newest version")
    );
    assert_eq!(
        read_hash_output(sandbox.path("out")),
        read_hash_output(testdata("tools/hashtable/all-versions"))
    );

    run_hash(&sandbox, &tools, "--batchsize 300").assert_error_contains(&["--overwrite"]);
    write_file(&sandbox.path("out/notes"), "mine");
    let stdout =
        run_hash(&sandbox, &tools, "--batchsize 300 --overwrite --threads 5").assert_success();
    assert!(stdout.contains("only the newest version"), "{stdout}");
    assert_eq!(
        read_hash_output(sandbox.path("out")),
        read_hash_output(testdata("tools/hashtable/default"))
    );
    // SyncTable counts the hash files, so stale ones must be deleted.
    assert_eq!(
        list_entry_names(&sandbox.path("out/hashes")),
        ["_SUCCESS", "part-r-00000"]
    );
    assert_eq!(
        list_entry_names(&sandbox.path("out")),
        ["hashes", "manifest", "notes", "partitions"]
    );
}

#[test]
fn hash_rejects_time_range_unsupported_by_hbase() {
    let sandbox = Sandbox::new();
    for args in ["--start-time -5", "--end-time 0"] {
        run_hash(&sandbox, &testdata("snapshots/tools"), args)
            .assert_error_contains(&["must be at least 0"]);
    }
    assert!(!sandbox.path("out").exists());
}

mod shared {
    use super::*;
    use crate::sandbox::shared_path;

    #[test]
    #[ignore = "needs the external corpus"]
    fn hash_output_matches_hashtable() {
        let sandbox = Sandbox::new();
        for (name, args) in [
            ("default", ""),
            (
                "all-versions",
                "--batchsize 1000 --versions 2147483647 --numhashfiles 3",
            ),
            ("ignore-timestamps", "--batchsize 1000 --ignore-timestamps"),
            (
                "selected",
                "--batchsize 1000 --versions 2 --families b --start-row row00050 \
                 --stop-row row00250 --start-time 1700000000002 --end-time 1700000000009",
            ),
        ] {
            run_hash(
                &sandbox,
                &shared_path("data/hbase/tools"),
                &format!("--overwrite {args}"),
            )
            .assert_success();
            let expected = shared_path(&format!("data/hbase/hashtable/{name}"));
            assert_eq!(
                read_hash_output(sandbox.path("out")),
                read_hash_output(expected),
                "{name}"
            );
        }
        for case in ["google-e2e", "google-hbase1-hashtable"] {
            let expected = read_hash_output(shared_path(&format!("data/public/{case}/hashtable")));
            let (size, files) = (expected.0.batch_size, expected.0.hash_files);
            let args = format!(
                "--overwrite --snapshot test-snapshot --batchsize {size} --numhashfiles {files}"
            );
            run_hash(
                &sandbox,
                &shared_path(&format!("data/public/{case}/data")),
                &args,
            )
            .assert_success();
            let actual = read_hash_output(sandbox.path("out"));
            assert_eq!((actual.1, actual.2), (expected.1, expected.2), "{case}");
        }
    }
}
