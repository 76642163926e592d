//! The checks of `doctor`. Each one uses its own rows, and returns what it confirmed or measured.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use bigtable_sink::limits::{
    MAX_INITIAL_SPLITS, MAX_QUALIFIER_BYTES, MAX_ROW_KEY_BYTES, MAX_TIMESTAMP_MICROS,
};
use bigtable_sink::{GcRule, ReadQuery};

use super::scratch_table::{CheckResult, ScratchTable, TestCell, query_row};

type Check = fn(&ScratchTable) -> CheckResult<String>;

pub(super) const CHECKS: [(&str, Check); 9] = [
    ("schema changes", check_schema_changes),
    ("data endpoint", check_data_endpoint),
    ("round trip", measure_round_trip),
    ("consistency", check_consistency),
    ("rate limit flags", check_rate_limit_flags),
    ("limits", check_limits),
    ("deletes", check_deletes),
    ("missing family", check_missing_family),
    ("throughput", measure_throughput),
];

const TEST_CELL: TestCell = ("a", b"q", 1000, b"value");

pub(super) fn create_table(scratch: &ScratchTable) -> bigtable_sink::Result<String> {
    let families = BTreeMap::from(["a", "b"].map(|name| (name.to_owned(), GcRule::KeepAll)));
    let split_keys: Vec<_> = (0..MAX_INITIAL_SPLITS)
        .map(|index| format!("load{index:02}").into_bytes())
        .collect();
    scratch.table.create(&families, &split_keys)?;
    Ok(format!(
        "created {} with {MAX_INITIAL_SPLITS} split keys",
        scratch.table.id()
    ))
}

fn check_schema_changes(scratch: &ScratchTable) -> CheckResult<String> {
    let max_age = GcRule::MaxAge(Duration::from_hours(24));
    let rule = GcRule::Union(vec![
        GcRule::MaxVersions(3),
        GcRule::Intersection(vec![max_age, GcRule::MaxVersions(1)]),
    ]);
    scratch.table.add_family("added", &GcRule::KeepAll)?;
    scratch.table.set_gc_rule("added", &rule)?;
    match scratch
        .table
        .get_families()?
        .unwrap_or_default()
        .get("added")
    {
        Some(actual) if *actual == rule => Ok("added a family and changed its GC rule".to_owned()),
        Some(actual) => Err(format!("the GC rule `{rule}` was stored as `{actual}`").into()),
        None => Err("an added family is not in the schema".into()),
    }
}

fn check_data_endpoint(scratch: &ScratchTable) -> CheckResult<String> {
    scratch.write_row(b"endpoint", &[TEST_CELL])?;
    scratch.compare_row(b"endpoint", &[TEST_CELL])?;
    scratch.table.sample_row_keys()?;
    Ok("the credentials and the app profile can write, read and sample rows".to_owned())
}

fn measure_round_trip(scratch: &ScratchTable) -> CheckResult<String> {
    let mut latencies = [Duration::ZERO; 9];
    for latency in &mut latencies {
        let start_time = Instant::now();
        scratch.table.read(query_row(b"absent")).next_row()?;
        *latency = start_time.elapsed();
    }
    latencies.sort();
    Ok(format!(
        "{:.1?}, the median of {} reads",
        latencies[latencies.len() / 2],
        latencies.len()
    ))
}

fn check_consistency(scratch: &ScratchTable) -> CheckResult<String> {
    scratch.write_row(b"consistency", &[TEST_CELL])?;
    let wait_duration = scratch.wait_for_consistency()?;
    scratch.compare_row(b"consistency", &[TEST_CELL])?;
    let schema = scratch.table.get_schema()?.unwrap_or_default();
    let clusters = schema.cluster_ids.join(", ");
    match (wait_duration, schema.is_replicated()) {
        (Some(duration), true) => Ok(format!("a write reached the clusters {clusters} within {duration:.1?}")),
        (None, true) => Err(format!("the table has the clusters {clusters}, but the server does not implement the consistency calls, so reads can miss writes").into()),
        (_, false) => Ok("the table has one cluster".to_owned()),
    }
}

fn check_rate_limit_flags(scratch: &ScratchTable) -> CheckResult<String> {
    let stats = scratch.write_row(b"flags", &[TEST_CELL])?;
    match (stats.accepts_rate_limit_flags, stats.rate_limit_info_count) {
        (Some(false), _) => Err("the server rejects them, so only latency and throttling will limit a load; pass an --app-profile with single-cluster routing".into()),
        (_, 0) => Ok("the server accepts them, and sent no rate limit".to_owned()),
        _ => Ok("the server accepts them, and sent a rate limit".to_owned()),
    }
}

fn check_limits(scratch: &ScratchTable) -> CheckResult<String> {
    const COLUMN_COUNT: u16 = 5000;
    let (key, qualifier, value) = (
        vec![b'k'; MAX_ROW_KEY_BYTES],
        vec![b'q'; MAX_QUALIFIER_BYTES],
        vec![b'v'; 2 << 20],
    );
    let columns: Vec<_> = (0..COLUMN_COUNT).map(u16::to_be_bytes).collect();
    let mut cells: Vec<TestCell> = vec![
        ("a", b"", MAX_TIMESTAMP_MICROS, b""),
        ("a", b"", 0, &value),
        ("a", &qualifier, 1000, b""),
    ];
    cells.extend(
        columns
            .iter()
            .map(|column| ("b", &column[..], 1000, &b""[..])),
    );
    scratch.write_row(&key, &cells)?;
    scratch.compare_row(&key, &cells)?;
    Ok(format!(
        "stored the longest row key and qualifier, both extreme timestamps, a value of 2 MiB and {COLUMN_COUNT} columns"
    ))
}

fn check_deletes(scratch: &ScratchTable) -> CheckResult<String> {
    let build_cell =
        |family, timestamp_micros| -> TestCell { (family, b"q", timestamp_micros, b"value") };
    let mut cells = [5000, 4000, 3000, 2000, 1000]
        .map(|timestamp_micros| build_cell("a", timestamp_micros))
        .to_vec();
    cells.push(build_cell("b", 5000));
    scratch.write_row(b"deletes", &cells)?;
    // With multi-cluster routing, a delete removes only the cells that its cluster already has.
    scratch.wait_for_replication()?;
    scratch.write_rows(|batcher| {
        batcher.begin_row(b"deletes")?;
        batcher.delete_cell("a", b"q", 4000)?;
        batcher.delete_versions("a", b"q", 0..=2999)?;
        batcher.delete_family("b")
    })?;
    scratch.compare_row(b"deletes", &[cells[0], cells[2]])?;
    // Unlike in HBase, a delete does not hide a later write with an older timestamp.
    let older_cell = build_cell("b", 1000);
    scratch.write_row(b"deletes", &[older_cell])?;
    scratch.compare_row(b"deletes", &[cells[0], cells[2], older_cell])?;
    Ok("deleted a cell, a time range and a family, and a later write is visible".to_owned())
}

fn check_missing_family(scratch: &ScratchTable) -> CheckResult<String> {
    let Err(error) = scratch.write_row(b"missing", &[("missing", b"q", 1000, b"")]) else {
        return Err("a write to a missing family succeeded".into());
    };
    if !matches!(
        error.downcast_ref(),
        Some(bigtable_sink::Error::NotFound { .. })
    ) {
        return Err(
            format!("expected NOT_FOUND for a write to a missing family, but: {error}").into(),
        );
    }
    let query = ReadQuery {
        families: Some(vec!["missing".to_owned()]),
        ..ReadQuery::default()
    };
    match scratch.table.read(query).next_row()? {
        Some(_) => Err("a read of a missing family returned a row".into()),
        None => Ok("a write to it fails with NOT_FOUND, and a read of it is empty".to_owned()),
    }
}

/// Writes incompressible rows, spread over all initial tablets, and reads them back.
fn measure_throughput(scratch: &ScratchTable) -> CheckResult<String> {
    const WRITE_DURATION: Duration = Duration::from_secs(3);
    const ROWS_PER_TABLET: usize = 500;
    const VALUE_BYTES: usize = 1000;
    let hasher = RandomState::new();
    let random_bytes: Vec<_> = (0..1 << 16)
        .flat_map(|index: u32| hasher.hash_one(index).to_le_bytes())
        .collect();
    let keys = (0..MAX_INITIAL_SPLITS).flat_map(|tablet| {
        (0..ROWS_PER_TABLET).map(move |row| format!("load{tablet:02}-{row:03}"))
    });

    let start_time = Instant::now();
    let stats = scratch.write_rows(|batcher| {
        for (key, value) in keys.zip(random_bytes.as_chunks::<VALUE_BYTES>().0.iter().cycle()) {
            batcher.begin_row(key.as_bytes())?;
            batcher.set_cell("a", b"q", 1000, value)?;
            if start_time.elapsed() > WRITE_DURATION {
                break;
            }
        }
        Ok(())
    })?;
    let write_duration = start_time.elapsed();
    scratch.wait_for_replication()?;

    let (start_time, mut read_count) = (Instant::now(), 0);
    let mut reader = scratch.table.read(ReadQuery {
        start_key: b"load".to_vec(),
        end_key: b"loae".to_vec(),
        ..ReadQuery::default()
    });
    while reader.next_row()?.is_some() {
        read_count += 1;
    }
    if read_count != stats.row_count {
        return Err(format!(
            "a read returned {read_count} rows, expected the {} acknowledged rows",
            stats.row_count
        )
        .into());
    }
    let megabytes = read_count as f64 * VALUE_BYTES as f64 / 1e6;
    Ok(format!(
        "wrote {read_count} rows of 1 KB at {:.1} MB/s with {} retries, and one stream read them at {:.1} MB/s",
        megabytes / write_duration.as_secs_f64(),
        stats.retry_count,
        megabytes / start_time.elapsed().as_secs_f64()
    ))
}
