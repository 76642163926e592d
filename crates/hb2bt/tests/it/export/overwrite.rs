//! Tests that `--overwrite` keeps the earlier output until the new one is complete.

use std::fs;
use std::path::{Path, PathBuf};

use test_support::{Hdfs, RangeServer, StorageFault, list_files, write_file};

use super::helpers::{list_entry_names, read_exported_cells};
use crate::sandbox::{Sandbox, testdata};

const TEXT_FLAGS: &str = "--columns HBASE_ROW_KEY,d:v --as-of 2020-01-01";
const OLD_CELLS: &str = "a\td\tv\t1577836800000\told\n";
const NEW_CELLS: &str = "b\td\tv\t1577836800000\tnew\n";

fn create_sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    write_file(&sandbox.path("old.tsv"), "a\told\n");
    write_file(&sandbox.path("new.tsv"), "b\tnew\n");
    sandbox
}

fn read_files(directory: &Path) -> Vec<(Vec<u8>, PathBuf)> {
    let files = list_files(directory).into_iter();
    files.map(|file| (fs::read(&file).unwrap(), file)).collect()
}

#[test]
fn failed_overwrite_leaves_earlier_output_unchanged() {
    let sandbox = create_sandbox();
    let source = sandbox.copy_directory(testdata("snapshots/deep-index"), "damaged");
    let files = list_files(&source.join("archive")).into_iter();
    let hfile = files.max_by_key(|it| it.metadata().unwrap().len()).unwrap();
    let mut bytes = fs::read(&hfile).unwrap();
    bytes[40] ^= 0xff;
    fs::write(hfile, bytes).unwrap();
    for command in [
        "export --format sequencefile",
        "export --format hfile",
        "hash",
    ] {
        let run = |args: &str| sandbox.run(format!("{command} {args}").split(' '));
        run(&format!("old.tsv out {TEXT_FLAGS}")).assert_success();
        let expected_files = read_files(&sandbox.path("out"));
        run("damaged out --overwrite").assert_error_contains(&["checksum"]);
        assert_eq!(read_files(&sandbox.path("out")), expected_files);

        run(&format!("new.tsv out {TEXT_FLAGS} --overwrite")).assert_success();
        let replaced_files = read_files(&sandbox.path("out"));
        assert_ne!(replaced_files, expected_files);
        assert_eq!(replaced_files.len(), expected_files.len());
        fs::remove_dir_all(sandbox.path("out")).unwrap();
    }
}

fn assert_shards_replace_output_together(sandbox: &Sandbox, output: &str) {
    for format in ["sequencefile", "hfile"] {
        let export = |source: &str, flags: &str| {
            let args = format!("export {source} {output} --format {format} {TEXT_FLAGS} {flags}");
            sandbox.run(args.split(' ')).assert_success()
        };
        let scan = || sandbox.run(["scan", output]).assert_success();
        export("old.tsv", "--overwrite");
        for shard in [0, 2, 0] {
            let report = export("new.tsv", &format!("--overwrite --shard {shard}/3"));
            assert!(report.contains("this shard's files are staged"), "{report}");
            assert_eq!(scan(), OLD_CELLS);
        }
        assert!(export("new.tsv", "--overwrite --shard 1/3").contains("all shards are done"));
        assert_eq!(scan(), NEW_CELLS);
    }
}

#[test]
fn sharded_overwrite_publishes_after_last_shard() {
    let storage_root = tempfile::tempdir().unwrap();
    let storage = RangeServer::start(storage_root.path());
    let sandbox = create_sandbox().with_env(storage.env_vars());
    for output in ["out", "s3://bucket/s3", "gs://bucket/gcs"] {
        assert_shards_replace_output_together(&sandbox, output);
    }
    let names = list_entry_names(&sandbox.path("out"));
    assert!(!names.iter().any(|name| name.starts_with('.')), "{names:?}");
}

#[test]
#[ignore = "needs Java"]
fn sharded_overwrite_publishes_after_last_shard_on_hdfs() {
    let hdfs = Hdfs::start();
    let sandbox = create_sandbox().with_env(hdfs.env_vars());
    assert_shards_replace_output_together(&sandbox, &hdfs.url("out"));
}

/// Fails every request from the nth on, for each n, which leaves the same files as a kill.
#[test]
fn overwrite_interrupted_at_any_request_leaves_whole_or_marked_output() {
    let sandbox = create_sandbox();
    let storage = RangeServer::start(&sandbox.path("bucket"));
    let sandbox = sandbox.with_env(storage.env_vars());
    let export = |args: &str| {
        let args = format!("export --format sequencefile --overwrite {TEXT_FLAGS} {args}");
        sandbox.run(args.split(' '))
    };
    for (first_run, last_run) in [
        (None, "new.tsv s3://bucket/out"),
        (
            Some("new.tsv s3://bucket/out --shard 0/2"),
            "new.tsv s3://bucket/out --shard 1/2",
        ),
    ] {
        export("old.tsv s3://bucket/out").assert_success();
        first_run.map(|args| export(args).assert_success());
        let initial_state = sandbox.copy_directory(sandbox.path("bucket/out"), "initial");
        let mut states = Vec::new();
        for request_count in 0.. {
            fs::remove_dir_all(sandbox.path("bucket/out")).unwrap();
            sandbox.copy_directory(&initial_state, "bucket/out");
            let faults = [
                vec![None; request_count],
                vec![Some(StorageFault::Status(403)); 200],
            ];
            storage.inject_faults(&faults.concat());
            let status = export(last_run).status;
            storage.inject_faults(&[]);

            let scan = sandbox.run(["scan", "bucket/out"]);
            let state = match &*scan.stdout {
                OLD_CELLS => "old",
                NEW_CELLS => "new",
                _ => "incomplete",
            };
            match state {
                "incomplete" => scan.assert_error_contains(&["_INCOMPLETE"]),
                _ => drop(scan.assert_success()),
            }
            if sandbox.path("bucket/out/_SUCCESS").exists() {
                // HBase's tools read the data files regardless of an incomplete marker.
                let copy = sandbox.path("visible");
                for file in list_files(&sandbox.path("bucket/out")) {
                    if file.parent() == Some(&sandbox.path("bucket/out")) {
                        write_file(
                            &copy.join(file.file_name().unwrap()),
                            fs::read(&file).unwrap(),
                        );
                    }
                }
                let cells = read_exported_cells(&copy);
                fs::remove_dir_all(copy).unwrap();
                assert!([OLD_CELLS, NEW_CELLS].contains(&&*cells), "{cells}");
            }
            states.push(state);
            if status == Some(0) {
                break;
            }
            assert_eq!(status, Some(2));
            export(last_run).assert_success();
            assert_eq!(
                sandbox.run(["scan", "bucket/out"]).assert_success(),
                NEW_CELLS
            );
        }
        states.dedup();
        assert_eq!(states, ["old", "incomplete", "new"]);
        fs::remove_dir_all(initial_state).unwrap();
    }
}
