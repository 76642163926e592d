//! Behaviour of the service that Google's emulator does not have.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use bigtable_fake::{Capacity, CapacityUnit, Cell, Code, Options};
use bigtable_sink::{Error, GcRule, ReadQuery, Writer, WriterOptions};

use crate::fixture::*;

const DAY: Duration = Duration::from_hours(24);

fn create_replicated_fixture() -> Fixture {
    let options = Options {
        replication_lag: Some(DAY),
        ..Options::default()
    };
    Fixture::with_options(options, |_| {})
}

#[test]
fn wait_for_consistency_blocks_until_second_cluster_has_the_writes() {
    let (fixture, cells) = (create_replicated_fixture(), generate_cells(1, 10));
    let schema = fixture.table.get_schema().unwrap().unwrap();
    assert_eq!(schema.cluster_ids, ["cluster-1", "cluster-2"]);
    fixture.write_cells(&cells).unwrap();
    assert_eq!(read_cells(&fixture.table, ReadQuery::default()), []);
    let result = fixture.table.wait_for_consistency(Some(Duration::ZERO));
    assert!(
        matches!(result, Err(Error::FailedPrecondition(_))),
        "{result:?}"
    );
    thread::scope(|scope| {
        let reader_thread = scope.spawn(|| {
            assert!(fixture.table.wait_for_consistency(None).unwrap().is_some());
            read_cells(&fixture.table, ReadQuery::default())
        });
        wait_until(|| fixture.count_calls("CheckConsistency") >= 3);
        fixture.fake.set_replication_lag(Some(Duration::ZERO));
        assert_cells_equal(&reader_thread.join().unwrap(), &cells);
    });
}

#[test]
fn server_without_consistency_calls_counts_as_one_cluster() {
    for method in ["GenerateConsistencyToken", "CheckConsistency"] {
        let fixture = Fixture::new();
        assert!(!fixture.table.get_schema().unwrap().unwrap().is_replicated());
        fixture
            .fake
            .fail_calls(method, Code::Unimplemented, "unknown method", 1);
        assert_eq!(fixture.table.wait_for_consistency(None).unwrap(), None);
    }
}

#[test]
fn schema_reports_aggregate_families_and_row_key_schema() {
    let fixture = Fixture::new();
    let schema = fixture.table.get_schema().unwrap().unwrap();
    assert!(schema.aggregate_families.is_empty() && !schema.has_row_key_schema);
    fixture.fake_table.set_aggregate_family("sum").unwrap();
    fixture.fake_table.set_row_key_schema();
    let schema = fixture.table.get_schema().unwrap().unwrap();
    assert!(schema.aggregate_families.iter().eq(["sum"]) && schema.has_row_key_schema);
    fixture.table.delete().unwrap();
    fixture.table.delete().unwrap();
    assert_eq!(fixture.table.get_schema().unwrap(), None);
}

#[test]
fn flush_and_expire_calls_orders_an_abandoned_put_before_a_delete() {
    let fixture = Fixture::with_options(Options::default(), |config| {
        config.retry_timeout = Duration::from_secs(40)
    });
    fixture.fake.apply_next_write_late(Duration::from_secs(1));
    let writer = fixture.create_writer(MIB);
    let mut batcher = writer.batcher(&fixture.table);
    add_cells(&mut batcher, &[Cell::new("r", "a", "q", 0, "v")]).unwrap();
    batcher.finish(drop).unwrap();
    writer.flush_and_expire_calls().unwrap();
    let mut batcher = writer.batcher(&fixture.table);
    batcher.begin_row(b"r").unwrap();
    batcher.delete_family("a").unwrap();
    batcher.flush().unwrap();
    wait_until(|| fixture.fake.counters().entry_count >= 3);
    assert_eq!(fixture.fake_table.cells(), []);
}

#[test]
fn replicated_age_rule_is_relaxed_up_to_90_days() {
    let fixture = create_replicated_fixture();
    fixture
        .table
        .set_gc_rule("a", &GcRule::MaxAge(DAY))
        .unwrap();
    fixture
        .table
        .set_gc_rule("a", &GcRule::MaxAge(90 * DAY))
        .unwrap();
    for rule in [GcRule::MaxAge(91 * DAY), GcRule::KeepAll] {
        let message = fixture
            .table
            .set_gc_rule("a", &rule)
            .unwrap_err()
            .to_string();
        assert!(
            message.contains("2 clusters") && message.contains("90 days"),
            "{message}"
        );
    }
    assert_eq!(fixture.count_calls("ModifyColumnFamilies"), 2);
    fixture.fake.set_replication_lag(None);
    fixture.table.set_gc_rule("a", &GcRule::KeepAll).unwrap();
}

#[test]
fn filter_on_missing_family_reads_the_existing_families() {
    let (fixture, mut cells) = (Fixture::new(), generate_cells(1, 5));
    fixture.store_cells(&cells);
    let build_query = |families: &[&str]| ReadQuery {
        families: Some(families.iter().map(|&name| name.to_owned()).collect()),
        ..ReadQuery::default()
    };
    cells.retain(|cell| cell.family == "a.b");
    assert_cells_equal(
        &read_cells(&fixture.table, build_query(&["a.b", "new"])),
        &cells,
    );
    assert_eq!(read_cells(&fixture.table, build_query(&["new"])), []);

    fixture.table.add_family("new", &GcRule::KeepAll).unwrap();
    let new_cells = [Cell::new("r", "new", "q", 0, "v")];
    fixture.store_cells(&new_cells);
    assert_eq!(
        read_cells(&fixture.table, build_query(&["new", "other"])),
        new_cells
    );
    let mut reader = fixture.client.table("missing").read(build_query(&["a"]));
    assert!(matches!(reader.next_row(), Err(Error::NotFound { .. })));
}

#[test]
fn table_wide_entry_failure_stops_the_writer() {
    for code in [
        Code::FailedPrecondition,
        Code::OutOfRange,
        Code::InvalidArgument,
    ] {
        for row_count in [2, 1000] {
            let fixture = Fixture::new();
            fixture.fake.set_entry_failure(Some(code));
            let message = fixture
                .write_cells(&generate_cells(1, row_count))
                .unwrap_err()
                .to_string();
            assert!(message.contains(&format!("{code:?}")), "{message}");
        }
    }
}

#[test]
fn rejected_rate_limit_flags_are_no_longer_sent() {
    let (fixture, cells) = (Fixture::new(), generate_cells(1, 10));
    fixture.fake.set_rate_limit_flags_rejected(true);
    let writer = fixture.create_writer(MIB);
    for _ in 0..3 {
        let mut batcher = writer.batcher(&fixture.table);
        add_cells(&mut batcher, &cells).unwrap();
        assert_eq!(batcher.flush().unwrap().rejected_rows, []);
    }
    assert_cells_equal(&fixture.fake_table.cells(), &cells);
    assert_eq!(fixture.count_calls("MutateRows"), 4);
    assert_eq!(writer.stats().accepts_rate_limit_flags, Some(false));
}

#[test]
fn table_that_is_being_created_is_retried() {
    let (fixture, cells) = (Fixture::new(), generate_cells(1, 10));
    let message = "Table t is either creating or deleting, please try again.";
    for method in ["GetTable", "MutateRows"] {
        fixture
            .fake
            .fail_calls(method, Code::FailedPrecondition, message, 3);
    }
    assert!(fixture.table.get_families().unwrap().is_some());
    assert_eq!(fixture.write_cells(&cells).unwrap().rejected_rows, []);
    assert_cells_equal(&fixture.fake_table.cells(), &cells);
}

#[test]
fn calls_send_timeouts_and_create_table_gets_five_minutes() {
    let fixture = Fixture::new();
    fixture
        .client
        .table("new")
        .create(&BTreeMap::new(), &[])
        .unwrap();
    fixture.write_cells(&generate_cells(1, 1)).unwrap();
    read_cells(&fixture.table, ReadQuery::default());
    let calls = fixture.fake.recorded_calls();
    let get_timeout = |method: &str| {
        let call = calls.iter().find(|call| call.method == method).unwrap();
        call.headers.get("grpc-timeout").map(String::as_str)
    };
    assert_eq!(
        ["CreateTable", "MutateRows", "ReadRows"].map(get_timeout),
        [Some("300000m"), Some("60000m"), None]
    );
}

#[test]
fn outstanding_mutations_stay_within_the_limit() {
    // A request of 25,000 mutations has a latency of at least 250 ms.
    let capacity = Capacity {
        max_queue_delay: DAY,
        ..Capacity::new(100_000.0, CapacityUnit::Cells)
    };
    let options = Options {
        count_only: true,
        capacity: Some(capacity),
        ..Options::default()
    };
    let fixture = Fixture::with_options(options, |_| {});
    let writer = Writer::new(
        &fixture.client,
        WriterOptions {
            flow_control: false,
            ..WriterOptions::default()
        },
    );
    let batchers: Vec<_> = (0..20)
        .map(|row_index| {
            let mut batcher = writer.batcher(&fixture.table);
            batcher.begin_row(&format_row_key(row_index)).unwrap();
            for _ in 0..25_000 {
                batcher.set_cell("a", b"", 0, b"").unwrap();
            }
            batcher
        })
        .collect();
    for batcher in batchers {
        batcher.finish(drop).unwrap();
    }
    writer.flush().unwrap();
    let counters = fixture.fake.counters();
    assert_eq!(
        (counters.mutation_count, counters.throttled_call_count),
        (500_000, 0)
    );
}

#[test]
fn abandoned_delete_is_not_applied_after_the_later_chunks() {
    let fixture = Fixture::with_options(Options::default(), |config| {
        config.retry_timeout = Duration::from_secs(40)
    });
    let cells: Vec<_> = (0..30_u8)
        .map(|index| Cell::new("r", "a", [index], 0, [index; 100_000]))
        .collect();
    fixture.fake.apply_next_write_late(Duration::from_secs(1));
    let mut batcher = fixture.create_writer(16 * MIB).batcher(&fixture.table);
    batcher.begin_row(b"r").unwrap();
    batcher.delete_family("a").unwrap();
    for cell in &cells {
        batcher
            .set_cell("a", &cell.qualifier, 0, &cell.value)
            .unwrap();
    }
    batcher.flush().unwrap();
    // Three chunks, and the late copy of the first.
    wait_until(|| fixture.fake.counters().entry_count >= 4);
    assert_cells_equal(&fixture.fake_table.cells(), &cells);
}

#[test]
fn permission_denied_error_names_access_scopes() {
    let fixture = Fixture::new();
    fixture.fake.set_permission_denied(true);
    let message = fixture.table.get_families().unwrap_err().to_string();
    assert!(
        message.contains("access scopes") && message.contains("cloud-platform"),
        "{message}"
    );
}
