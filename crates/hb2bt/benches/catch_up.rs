//! Changes 1% of the rows of a 300 MB table, and prints the bytes read and the mutations sent by a
//! catch-up.
//!
//! `cargo bench -p hb2bt --bench catch_up`

#[path = "../tests/it/sandbox.rs"]
#[expect(dead_code, reason = "only the integration tests use the other helpers")]
mod sandbox;
#[path = "../tests/it/snapshot_builder.rs"]
#[expect(dead_code, reason = "only the integration tests use the other helpers")]
mod snapshot_builder;

use bigtable_fake::{Fake, Options};
use sandbox::Sandbox;
use test_support::{RangeServer, read_child_cpu_seconds};

const ROW_COUNT: usize = 300_000;

fn main() {
    println!(
        "|Changed rows|Bytes read, of an import's|CPU s|Cells changed|Mutations sent|\n|---|--:|--:|--:|--:|"
    );
    measure_catch_up("Together", |row| row / (ROW_COUNT / 100) == 37);
    measure_catch_up("Spread evenly", |row| row % 100 == 37);
}

fn measure_catch_up(name: &str, is_changed: fn(usize) -> bool) {
    let (fake, bucket) = (
        Fake::start(Options::default()).unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let expected =
        snapshot_builder::write_appended_pair(&bucket.path().join("root"), ROW_COUNT, is_changed);
    let storage = RangeServer::start(bucket.path());
    let sandbox = Sandbox::with_bigtable(fake.address()).with_env(storage.env_vars());
    let [import, catch_up] = ["1", "2 --since-snapshot 1"].map(|flags| {
        let argv = format!("import gs://bucket/root bigtable://p/i --snapshot {flags}");
        sandbox.run(argv.split(' ')).assert_success();
        (
            storage.take_traffic().bytes_sent as f64,
            fake.counters().mutation_count,
            read_child_cpu_seconds(),
        )
    });
    assert!(fake.table("t").unwrap().to_tsv() == expected);
    let (percent, mutation_count) = (100.0 * catch_up.0 / import.0, catch_up.1 - import.1);
    let seconds = catch_up.2 - import.2;
    println!(
        "|{name}|{percent:.1}%|{seconds:.2}|{}|{mutation_count}|",
        ROW_COUNT / 100
    );
}
