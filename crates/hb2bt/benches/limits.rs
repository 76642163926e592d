//! Imports full-size tables at Bigtable's limits and prints the peak memory of each import. Then
//! compares an import from a high-latency object store with a local import.
//!
//! `cargo bench -p hb2bt --bench limits`

#[path = "../tests/it/limit_cases.rs"]
mod limit_cases;
#[path = "../tests/it/snapshot_builder.rs"]
#[expect(dead_code, reason = "only the integration tests use the other helpers")]
mod snapshot_builder;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use bigtable_fake::{Fake, Options};
use limit_cases::LimitCase;
use test_support::RangeServer;

type CaseBuilder = fn(&Path) -> LimitCase;

fn main() {
    let cases: [(&str, CaseBuilder); _] = [
        ("Rows of 99,999, 100,000 and 100,001 cells", |root| {
            LimitCase::with_row_widths(root, &[99_999, 100_000, 100_001])
        }),
        ("50 rows of 3,000 cells", |root| {
            LimitCase::with_row_widths(root, &[3000; 50])
        }),
        ("A row of 2 million cells", |root| {
            LimitCase::with_row_widths(root, &[2_000_000])
        }),
        ("Keys of 4,096 and 4,097 bytes", LimitCase::with_long_keys),
        ("A value of 100 MiB", |root| {
            LimitCase::with_large_value(root, 100)
        }),
        ("A value of 101 MiB", |root| {
            LimitCase::with_large_value(root, 101)
        }),
        ("A value of 100 MiB, from text", |root| {
            LimitCase::with_large_text_values(root, 1, 100)
        }),
        ("A value of 101 MiB, from text", |root| {
            LimitCase::with_large_text_values(root, 1, 101)
        }),
        ("20 values of 50 MiB, from text", |root| {
            LimitCase::with_large_text_values(root, 20, 50)
        }),
        ("A value of 100 MiB, from rejects", |root| {
            LimitCase::with_large_rejected_value(root, 100)
        }),
        ("1,000 families, from text, in 32 MiB", |root| {
            LimitCase::with_many_families(root, 500)
        }),
        ("A row of 250 MiB", |root| {
            LimitCase::with_large_row(root, 250)
        }),
        ("A row of 300 MiB", |root| {
            LimitCase::with_large_row(root, 300)
        }),
        ("A store of 500 files", |root| {
            LimitCase::with_many_files(root, 1, 500, 5000)
        }),
        ("A snapshot of 100,000 files", |root| {
            LimitCase::with_many_files(root, 10_000, 10, 2)
        }),
    ];
    println!("|Table|Peak MiB|Bound|\n|---|--:|--:|");
    for (name, build_case) in cases {
        let root = tempfile::tempdir().unwrap();
        let (peak_mib, limit_mib) = build_case(root.path()).assert_import();
        println!("|{name}|{peak_mib}|{limit_mib}|");
    }
    compare_remote_with_local();
}

fn compare_remote_with_local() {
    let bucket = tempfile::tempdir().unwrap();
    LimitCase::with_many_files(&bucket.path().join("export"), 8, 2, 500_000 / 2);
    let stored_bytes: u64 = test_support::list_files(bucket.path())
        .iter()
        .map(|file| file.metadata().unwrap().len())
        .sum();
    let storage = RangeServer::start(bucket.path());
    storage.set_delay(Duration::from_millis(30));
    let measure_median_seconds = |source: &Path| {
        let mut seconds = [(); 5].map(|()| {
            let fake = Fake::start(Options {
                count_only: true,
                ..Options::default()
            })
            .unwrap();
            let (directory, started) = (tempfile::tempdir().unwrap(), Instant::now());
            storage.take_traffic();
            let mut import = Command::new(env!("CARGO_BIN_EXE_hb2bt"));
            import
                .arg("import")
                .arg(source)
                .arg("bigtable://p/i")
                .current_dir(&directory);
            import
                .envs(storage.env_vars())
                .env("BIGTABLE_EMULATOR_HOST", fake.address().to_string());
            assert!(import.output().unwrap().status.success());
            started.elapsed().as_secs_f64()
        });
        seconds.sort_by(f64::total_cmp);
        seconds[2]
    };
    let (local, remote) = (
        measure_median_seconds(&bucket.path().join("export")),
        measure_median_seconds("gs://bucket/export".as_ref()),
    );
    println!(
        "\n{} MB: local {local:.2} s; remote {remote:.2} s, which is {:.0}% of its speed, fetching {:.3} times the bytes",
        stored_bytes / 1_000_000,
        100.0 * local / remote,
        storage.take_traffic().bytes_sent as f64 / stored_bytes as f64
    );
}
