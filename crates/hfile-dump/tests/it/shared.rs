//! Tests on the external corpus, including comparisons with the recorded output of `hbase hfile`.

use std::fs;

use test_support::{build_hbase_command, capture_stdout, list_files, list_hfiles, shared_path};

use crate::logs::assert_large_output_matches;
use crate::{run_in_directory, run_on_bytes};

/// Removes the output that describes the state of HBase's reader rather than the file.
fn strip_reader_state(text: &str) -> String {
    let reader_state_prefixes = [
        "Block index size as per",
        "cache",
        "prefetchOnOpen=",
        "comparatorClassName=",
    ];
    let lines = text.lines().filter(|line| {
        !reader_state_prefixes
            .iter()
            .any(|start| line.trim_start().starts_with(start))
    });
    let remove_between =
        |line: String, from: &str, to: &str| match (line.find(from), line.rfind(to)) {
            (Some(start), Some(end)) => format!("{}{}", &line[..start], &line[end..]),
            _ => line,
        };
    let lines =
        lines.map(|line| remove_between(format!("{line}\n"), "isUnpacked=", "dataBeginsWith="));
    lines
        .map(|line| remove_between(line, "fileContext=", "nextBlockOnDiskSize="))
        .collect()
}

#[test]
#[ignore = "needs the shared corpus"]
fn output_matches_hbase_hfile() {
    let read = |name| fs::read_to_string(shared_path("data/hbase/pretty").join(name)).unwrap();
    let commands = read("commands.txt");
    assert_eq!(commands.lines().count(), 8);
    for (name, arguments) in commands.lines().map(|line| line.split_once(": ").unwrap()) {
        let run = run_in_directory(&shared_path("data/hbase"), arguments);
        run.assert_success();
        assert_eq!(
            strip_reader_state(&run.stdout),
            strip_reader_state(&read(name)),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs the shared corpus"]
fn every_supported_file_passes_check() {
    let data = shared_path("data");
    let mut files = list_hfiles(&data);
    files.retain(|path| !path.to_string_lossy().contains("/refuse-"));
    let flags = "--json -cmb --zstd-dictionary hbase/needs-dictionary/zstd.dict";
    let output = crate::build_command(&data, flags)
        .args(&files)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let check_record_count = String::from_utf8_lossy(&output.stdout)
        .matches(r#"{"type":"check""#)
        .count();
    assert_eq!(check_record_count, files.len());
}

#[test]
#[ignore = "needs the shared corpus"]
fn prints_hudi_keys_with_empty_family() {
    let run = run_in_directory(
        &shared_path("data/public"),
        "-e -w key07 hudi/hudi_0_11_hbase_2_4_9_simple.hfile",
    );
    run.assert_success();
    assert!(
        run.stdout
            .starts_with("K: key07//LATEST_TIMESTAMP/Put/vlen="),
        "{run:?}"
    );
}

#[test]
#[ignore = "needs the shared corpus"]
fn reports_missing_dictionary_and_mob_file() {
    let run = |arguments| run_in_directory(&shared_path("data/hbase"), arguments);
    run("needs-dictionary/archive").assert_status_and_stderr(2, "--zstd-dictionary");
    run("-i mob-clone").assert_status_and_stderr(1, "missing MOB file");
    run("-ia mob-with-origin live-root").assert_success();
}

#[test]
#[ignore = "needs the shared corpus"]
fn damaged_leaf_index_block_loses_no_cells() {
    let name = "data/public/hudi-rs/hudi_1_0_hbase_2_4_13_1KB_GZ_10000_large_keys_deep_index.hfile";
    let mut bytes = fs::read(shared_path(name)).unwrap();
    let valid = run_on_bytes(&bytes, "-m --index --json");
    let list_entries_at_depth = |depth: u64| {
        Vec::from_iter(
            valid
                .parse_records("index")
                .into_iter()
                .filter(|entry| entry["depth"] == depth),
        )
    };
    let (leaves, data) = (list_entries_at_depth(1), list_entries_at_depth(2));
    assert_eq!(
        [list_entries_at_depth(0).len(), leaves.len(), data.len()],
        [7, 103, 1_429]
    );
    assert_eq!(valid.parse_records("meta")[0]["midKey"], data[714]["key"]);

    for offset_in_block in [40, 2] {
        bytes[leaves[5]["offset"].as_u64().unwrap() as usize + offset_in_block] ^= 1;
        let run = run_on_bytes(&bytes, "--check");
        run.assert_status_and_stderr(1, "it contains no cells");
        assert!(run.stdout.contains("10000 of 10000 cells"), "{run:?}");
    }
}

#[test]
#[ignore = "needs the shared corpus, Java and Maven"]
fn prints_cluster_logs_as_hbase_does() {
    let root = shared_path("data/wal");
    let mut logs = list_files(&root);
    logs.retain(|path| {
        !path.starts_with(root.join("encrypted")) && fs::read(path).unwrap().starts_with(b"PWAL")
    });
    assert!(logs.len() > 100, "found only {} logs", logs.len());
    let expected_directory = tempfile::tempdir().unwrap();
    let mut hbase = build_hbase_command("print-logs");
    capture_stdout(hbase.arg(expected_directory.path()).args(&logs));
    for (index, log) in logs.iter().enumerate() {
        let expected_path = expected_directory.path().join(index.to_string());
        assert_large_output_matches(log, &expected_path);
    }
}

#[test]
#[ignore = "needs the shared corpus"]
fn prints_all_cells_of_native_hudi_file() {
    let run = run_in_directory(
        &shared_path("data/field/hudi-native-hfile"),
        "-em input.hfile",
    );
    run.assert_success();
    let keys = Vec::from_iter(run.stdout.lines().filter(|line| line.starts_with("K: ")));
    assert_eq!(keys.len(), 50);
    assert!(keys[49].starts_with("K: city=p00000049/"), "{run:?}");
}
