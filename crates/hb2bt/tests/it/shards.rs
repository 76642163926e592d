//! Tests that shards cover each row once, are balanced, and access only their own files.

use std::path::{Path, PathBuf};

use hb2bt::{CheckOptions, Input, Job, Report, RowRange, Selection, Shard, TextFormat};
use hfile_parse::escape::unescape;
use test_support::hfile_builder::{HFileBuilder, Put};
use test_support::synthetic::{File, Snapshot};
use test_support::write_file;

use crate::import::{INSTANCE, read_hbase_scan, start_bigtable};
use crate::sandbox::{Sandbox, testdata};
use crate::scan_cases::{ScanCase, find_first_difference};

pub const AS_OF: &str = "--as-of=1700000000000";

fn build_shard_job(index: usize, count: usize) -> Job {
    Job {
        threads: Some(1),
        shard: Some(Shard::new(index, count).unwrap()),
        ..Job::default()
    }
}

/// Returns the scan output of each of `count` shards. Each shard reopens `source`, as a separate
/// machine would.
fn scan_shards(
    source: &str,
    snapshots: &[String],
    selection: &Selection,
    count: usize,
) -> Vec<String> {
    let options = hb2bt::InputOptions {
        snapshots: snapshots.to_vec(),
        ..Default::default()
    };
    let cells = |index| {
        let (input, mut text) = (Input::open_one(source, &options).unwrap(), Vec::new());
        hb2bt::scan(
            &input,
            selection,
            TextFormat::Tsv,
            &mut text,
            &build_shard_job(index, count),
        )
        .unwrap();
        String::from_utf8(text).unwrap()
    };
    (0..count).map(cells).collect()
}

/// Returns the snapshot names and selection of `case`, or `None` if it filters by more than row
/// range.
fn parse_selection(case: &ScanCase) -> Option<(Vec<String>, Selection)> {
    let (mut snapshots, mut selection) = (Vec::new(), Selection::everything());
    for pair in case.args.chunks(2) {
        match &pair[0][..] {
            "--snapshot" => snapshots.push(pair[1].clone()),
            "--start-row" => selection.rows.start = unescape(&pair[1]).unwrap(),
            "--stop-row" => selection.rows.stop = unescape(&pair[1]).unwrap(),
            "--as-of" => selection.as_of = pair[1].parse().unwrap(),
            _ => return None,
        }
    }
    Some((snapshots, selection))
}

#[test]
fn concatenated_shards_match_hbase_scan() {
    let mut case_count = 0;
    for case in ScanCase::load_all(&test_support::testdata("")) {
        let Some((snapshots, selection)) = parse_selection(&case) else {
            continue;
        };
        let is_one_of = |names: &[&str]| names.iter().any(|name| case.source.ends_with(name));
        // 60 shards exceed the block count of these snapshots.
        let counts: &[usize] = match is_one_of(&["/demo", "/empty", "/split", "/merge"]) {
            true => &[1, 2, 7, 60],
            false => &[3],
        };
        for &count in counts {
            let cells = scan_shards(&case.source, &snapshots, &selection, count).concat();
            let difference = find_first_difference(&cells, &case.read_expected());
            assert_eq!(
                difference, None,
                "{count} of {} {:?}",
                case.source, case.args
            );
        }
        case_count += 1;
    }
    assert!(case_count > 40, "{case_count}");
}

/// Writes one region per row count in `rows`, and returns each region's files. A region's rows
/// alternate between two files. Value sizes increase with the row key, so equal row counts have
/// unequal byte sizes.
fn write_regions(root: &Path, rows: &[usize]) -> Vec<Vec<PathBuf>> {
    let key = |region: usize| match region % rows.len() {
        0 => String::new(),
        _ => format!("r{region}"),
    };
    let (mut snapshot, mut contents) = (
        Snapshot::new("synthetic", "synthetic").family("f", &[]),
        Vec::new(),
    );
    for (region, &count) in rows.iter().enumerate() {
        let files = [0, 1].map(|file_index| {
            let put = |row| Put {
                value: vec![b'v'; 250 + 1500 * row / count],
                ..Put::new(format!("r{region}-{row:05}"))
            };
            let puts: Vec<_> = (file_index..count).step_by(2).map(put).collect();
            let file = HFileBuilder {
                blocks: puts.chunks(2).map(<[Put]>::to_vec).collect(),
                ..HFileBuilder::from_rows("")
            };
            contents.push(file.build().bytes);
            let size = contents[contents.len() - 1].len() as u64;
            File::new("f", &format!("{region:031x}{file_index}"), size)
        });
        snapshot = snapshot.region(key(region).as_bytes(), key(region + 1).as_bytes(), &files);
    }
    let paths = snapshot.write(root);
    paths
        .iter()
        .zip(contents)
        .for_each(|(path, bytes)| write_file(path, bytes));
    paths.chunks(2).map(<[PathBuf]>::to_vec).collect()
}

#[test]
fn shards_are_balanced_with_skewed_regions() {
    let sandbox = Sandbox::new();
    write_regions(&sandbox.path("hbase"), &[100, 5700, 120, 80]);
    let source = sandbox.path("hbase").display().to_string();
    for (count, rows) in [
        (2, RowRange::default()),
        (7, RowRange::default()),
        (20, RowRange::default()),
        (5, RowRange::new(&b"r1-03000"[..], &b"r3"[..])),
    ] {
        let selection = Selection {
            rows,
            ..Selection::everything()
        };
        let shards = scan_shards(&source, &[], &selection, count);
        let sizes: Vec<_> = shards.iter().map(|text| text.len() as f64).collect();
        let mean = sizes.iter().sum::<f64>() / count as f64;
        assert!(
            sizes.iter().all(|size| (size / mean - 1.0).abs() < 0.1),
            "{sizes:?}"
        );
    }
}

#[test]
fn shard_planning_reads_only_manifest_and_few_indexes() {
    let sandbox = Sandbox::new();
    test_support::write_metadata_only_snapshot(&sandbox.path("hbase"), 200, 100_000_000, 20);
    let input = Input::open_one(sandbox.path("hbase").to_str().unwrap(), &Default::default());
    let source = input
        .unwrap()
        .select(&Selection::everything(), &Job::default())
        .unwrap();
    let regions = source.list_partitions().unwrap();
    let mut parts = hb2bt_core::partitioner::RangePartitioner::new(
        regions.iter().map(|region| (&*source, region)),
        20,
    );
    let mean = hb2bt_core::partitioner::sum_bytes(&regions) as f64 / 20.0;
    for shard in 0..20 {
        let clip = |(_, rows): &(_, RowRange)| {
            hb2bt_core::partitioner::clip_partitions(&*source, &regions, rows).unwrap()
        };
        let assigned: Vec<_> = parts
            .get_part(shard)
            .unwrap()
            .iter()
            .flat_map(clip)
            .collect();
        let bytes = hb2bt_core::partitioner::sum_bytes(&assigned) as f64;
        assert!(
            (bytes / mean - 1.0).abs() < 0.1,
            "shard {shard}: {bytes} of {mean}"
        );
    }
}

#[test]
fn shard_requires_only_files_of_assigned_regions() {
    // The second of the three shards starts and ends inside a region.
    for (index, assigned) in [(0, 0..2), (1, 1..3), (2, 2..4)] {
        let (fake, sandbox) = start_bigtable();
        let regions = write_regions(&sandbox.path("hbase"), &[300; 4]);
        let shard = format!("--shard={index}/3");
        let count = || sandbox.run(["count", "hbase", AS_OF, &shard]);
        let with_all_files = count().assert_success();
        for (region, files) in regions.iter().enumerate() {
            if !assigned.contains(&region) {
                files
                    .iter()
                    .for_each(|file| std::fs::remove_file(file).unwrap());
            }
        }
        assert_eq!(count().assert_success(), with_all_files);
        sandbox
            .run(["check", "hbase", AS_OF, &shard])
            .assert_success();
        let import = ["import", "hbase", INSTANCE, AS_OF, &shard];
        sandbox.run(import).assert_success();
        let cells = fake.table("synthetic").unwrap().cell_count();
        assert_eq!(with_all_files, format!("rows={cells} cells={cells}\n"));

        // `import` validates the shard's files before writing, and `check` reports a missing file
        // as a problem.
        let removed_file = &regions[assigned.start][0];
        std::fs::remove_file(removed_file).unwrap();
        let name = removed_file.file_name().unwrap().to_str().unwrap();
        assert!(fake.delete_table("synthetic"));
        sandbox.run(import).assert_error_contains(&[name]);
        assert!(fake.tables().is_empty());
        let stdout = sandbox
            .run(["check", "hbase", AS_OF, &shard])
            .assert_exit_code(1);
        assert!(stdout.contains(name), "{stdout}");
    }
}

#[test]
fn concurrent_shards_on_different_mounts_create_tables() {
    const SHARD_COUNT: usize = 6;
    let names = ["demo", "empty", "formats", "tools"];
    let (fake, shared) = start_bigtable();
    let reports = format!("--report={}/", shared.path("reports").display());
    let start = |index: usize| {
        let (machine, mount) = (
            Sandbox::with_bigtable(fake.address()),
            format!("mount-{index}/hbase"),
        );
        for name in names {
            machine.copy_directory(testdata(&format!("snapshots/{name}")), &mount);
        }
        let shard = format!("--shard={index}/{SHARD_COUNT}");
        let argv = [
            "import",
            &mount,
            INSTANCE,
            "--snapshot=*",
            AS_OF,
            &shard,
            &reports,
        ];
        let command = machine.build_command(argv);
        (machine, command)
    };
    let mut machines: Vec<_> = (0..SHARD_COUNT).map(start).collect();
    std::thread::scope(|scope| {
        for (_, command) in &mut machines {
            scope.spawn(|| test_support::capture_stdout(command));
        }
    });

    let merged: Report =
        serde_json::from_str(&shared.run(["report", "reports", "--json"]).assert_success())
            .unwrap();
    assert_eq!(merged.tables.len(), names.len());
    for (name, table) in names.into_iter().zip(merged.tables) {
        let expected = read_hbase_scan(name);
        assert_eq!(table.cells.written as usize, expected.lines().count());
        let loaded = fake.table(&table.table.unwrap()).unwrap().to_tsv();
        assert_eq!(find_first_difference(&loaded, &expected), None, "{name}");
    }
}

#[test]
fn each_shard_has_separate_checkpoint_rejects_and_report() {
    let (fake, sandbox) = start_bigtable();
    let source = sandbox.copy_directory(testdata("snapshots/unfit"), "hbase");
    // Add a second table with unsupported cells, so that both shards have rejects.
    sandbox.copy_directory(testdata("snapshots/cell-ttl"), "hbase");
    let import = |shard: &str| {
        let prefix = [
            "import",
            source.to_str().unwrap(),
            INSTANCE,
            "--snapshot=*",
            AS_OF,
        ];
        sandbox.run(
            [
                &prefix[..],
                &[shard, "--rejects=unfit.jsonl", "--report=reports/"],
            ]
            .concat(),
        )
    };
    let first = ["--shard=0/2", "--shard=1/2"].map(|shard| import(shard).assert_exit_code(1));
    let merged: Report = serde_json::from_str(
        &sandbox
            .run(["report", "reports", "--json"])
            .assert_exit_code(1),
    )
    .unwrap();
    assert_eq!(
        merged.rejects,
        ["./unfit-0-of-2.jsonl", "./unfit-1-of-2.jsonl"]
    );
    let count_rejected_cells = |file: &String| {
        std::fs::read_to_string(sandbox.path(file))
            .unwrap()
            .lines()
            .count()
            - 1
    };
    let rejected_count: usize = merged.rejects.iter().map(count_rejected_cells).sum();
    assert_eq!(rejected_count as u64, merged.total.set_aside.total());
    let unfit_counts = &merged.tables[1].cells;
    assert_eq!(
        (unfit_counts.written, unfit_counts.set_aside.total()),
        (4, 7)
    );

    // Each shard resumes from its own checkpoint and resends nothing.
    let mutation_count = fake.counters().mutation_count;
    let second = ["--shard=0/2", "--shard=1/2"].map(|shard| {
        let stdout = import(shard).assert_exit_code(1);
        assert!(stdout.contains("this run sent 0 cells"), "{stdout}");
        let lines = stdout.split_inclusive('\n');
        lines
            .filter(|line| !line.contains("this run sent"))
            .collect::<String>()
    });
    assert_eq!(
        (second, fake.counters().mutation_count),
        (first, mutation_count)
    );
    // No checkpoint covers the rows of a shard with a different shard count.
    import("--shard=0/1").assert_error_contains(&["already has rows"]);
}

#[test]
fn check_job_id_depends_on_destination_table() {
    let get_job_id = |table: &str| {
        let inputs = Input::open_each(&testdata("snapshots/demo"), &Default::default()).unwrap();
        let mut options = CheckOptions::default();
        options.name_mapping.table = Some(table.to_owned());
        let selection = Selection {
            as_of: 0,
            ..Selection::everything()
        };
        hb2bt::check(inputs, &selection, &options, &build_shard_job(0, 2))
            .unwrap()
            .job
    };
    assert_eq!(get_job_id("a"), get_job_id("a"));
    assert_ne!(get_job_id("a"), get_job_id("b"));
}
