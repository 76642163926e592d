//! Writes under transient and permanent server failures.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use bigtable_fake::{Cell, Code, Fault, Faults, Options};
use bigtable_sink::{Error, Mutation, ReadQuery};

use crate::fixture::*;

fn build_faulty_options(probability: f64, seed: u64) -> Options {
    let faults = Faults {
        stall_duration: Duration::from_millis(100),
        ..Faults::all(probability)
    };
    Options {
        faults,
        seed,
        ..Options::default()
    }
}

#[test]
fn no_cell_is_lost_at_20_percent_fault_rate() {
    for seed in 0..3 {
        let (fixture, cells) = (
            Fixture::with_options(build_faulty_options(0.2, seed), |_| {}),
            generate_cells(seed, 3000),
        );
        let writer = fixture.create_writer(MIB);
        for chunk in cells.chunks(200) {
            let mut batcher = writer.batcher(&fixture.table);
            add_cells(&mut batcher, chunk).unwrap();
            batcher
                .finish(|outcome| assert_eq!(outcome.rejected_rows, []))
                .unwrap();
        }
        writer.flush().unwrap();
        assert_cells_equal(&fixture.fake_table.cells(), &cells);
        assert_eq!(
            writer.stats().mutation_count,
            cells.len() as u64,
            "seed {seed}"
        );
        assert!(writer.stats().retry_count > 5);
        assert_cells_equal(&read_cells(&fixture.table, ReadQuery::default()), &cells);
    }
}

#[test]
fn only_failed_and_omitted_entries_are_retried() {
    for fault in [Fault::FailedEntries, Fault::OmittedEntries] {
        let (fixture, cells) = (Fixture::new(), generate_cells(1, 60));
        fixture.fake.inject_faults([fault]);
        fixture.write_cells(&cells).unwrap();
        assert_cells_equal(&fixture.fake_table.cells(), &cells);
        let counters = fixture.fake.counters();
        assert_eq!(counters.write_call_count, 2);
        assert!(counters.entry_count < 75, "{}", counters.entry_count);
    }
}

#[test]
fn retries_honor_retry_info_and_echo_routing_cookies() {
    let (fixture, cells) = (Fixture::new(), generate_cells(1, 10));
    let faults = [
        Fault::RetryInfo,
        Fault::RoutingCookie,
        Fault::RoutingCookie,
        Fault::RetryInfo,
    ];
    fixture.fake.inject_faults(faults);
    fixture.write_cells(&cells).unwrap();
    fixture.fake.inject_faults(faults);
    assert_cells_equal(&read_cells(&fixture.table, ReadQuery::default()), &cells);
    let counters = fixture.fake.counters();
    assert_eq!(counters.hinted_retry_count, 8);
    assert_eq!(
        (
            counters.early_retry_count,
            counters.missing_cookie_retry_count
        ),
        (0, 0)
    );
}

#[test]
fn idle_timeout_retries_on_new_connection() {
    let fixture = Fixture::with_options(Options::default(), |config| {
        config.retry_timeout = Duration::from_secs(8)
    });
    let cells = generate_cells(1, 10);
    fixture.fake.inject_faults([Fault::Stall]);
    fixture.write_cells(&cells).unwrap();
    fixture.fake.inject_faults([Fault::Stall]);
    assert_cells_equal(&read_cells(&fixture.table, ReadQuery::default()), &cells);
    assert!(fixture.fake.counters().connection_count >= 3);
}

#[test]
fn rejected_rows_are_isolated_and_returned() {
    let (fixture, cells) = (Fixture::new(), generate_cells(1, 500));
    let rejected_keys = [0, 250, 251, 499].map(format_row_key);
    fixture.fake.set_rejected_rows(&rejected_keys);
    let outcome = fixture.write_cells(&cells).unwrap();
    let (rejected_cells, accepted_cells): (Vec<_>, Vec<_>) = cells
        .into_iter()
        .partition(|cell| rejected_keys.contains(&cell.row));
    assert_cells_equal(&fixture.fake_table.cells(), &accepted_cells);
    let mut returned_cells = Vec::new();
    for row in outcome.rejected_rows {
        assert!(row.reason.contains("always rejected"), "{}", row.reason);
        for mutation in row.mutations {
            let Mutation::SetCell {
                family,
                qualifier,
                timestamp_micros,
                value,
            } = mutation
            else {
                panic!("{mutation:?}");
            };
            returned_cells.push(Cell::new(
                &row.key,
                &family,
                qualifier,
                timestamp_micros,
                value,
            ));
        }
    }
    assert_cells_equal(&returned_cells, &rejected_cells);
    assert!(fixture.fake.counters().write_call_count < 80);
}

#[test]
fn rejected_wide_row_is_reported_once() {
    let fixture = Fixture::new();
    fixture.fake.set_rejected_rows(["r"]);
    let cells: Vec<_> = (0..30_u8)
        .map(|index| Cell::new("r", "a", [index], 0, [index; 100_000]))
        .collect();
    let rejected_rows = fixture.write_cells(&cells).unwrap().rejected_rows;
    assert_eq!(
        (rejected_rows.len(), rejected_rows[0].mutations.len()),
        (1, 30)
    );
}

#[test]
fn not_found_and_auth_errors_fail_the_writer() {
    let cells = generate_cells(1, 5);
    let assert_write_fails = |fixture: &Fixture, cells: &[Cell], expected_fragments: [&str; 2]| {
        let message = fixture.write_cells(cells).unwrap_err().to_string();
        assert!(
            expected_fragments
                .iter()
                .all(|fragment| message.contains(fragment)),
            "{message}"
        );
    };
    let mut fixture = Fixture::new();
    assert_write_fails(
        &fixture,
        &[Cell::new("r", "nope", "", 0, "")],
        ["\"nope\" not found", "check that"],
    );
    fixture.fake.set_token(Some("secret"));
    assert_write_fails(&fixture, &cells, ["Unauthenticated", "gcloud auth"]);
    fixture.fake.set_token(None);
    fixture.fake.set_permission_denied(true);
    assert_write_fails(
        &fixture,
        &cells,
        ["PermissionDenied", "roles/bigtable.user"],
    );
    fixture.fake.set_permission_denied(false);
    fixture.table = fixture.client.table("missing");
    assert_write_fails(&fixture, &cells, ["tables/missing", "NotFound"]);
    fixture.table = fixture.client.table("ns:illegal");
    assert_write_fails(
        &fixture,
        &cells,
        ["InvalidArgument", "check the endpoint, the resource names"],
    );
    let fixture = Fixture::with_options(Options::default(), |config| {
        config.app_profile = Some("gone".into())
    });
    assert_write_fails(&fixture, &cells, ["app profile \"gone\"", "check that"]);
}

#[test]
fn first_error_stops_all_batchers_and_skips_callbacks() {
    let fixture = Fixture::new();
    let writer = fixture.create_writer(MIB);
    let mut valid_batcher = writer.batcher(&fixture.table);
    let mut failing_batcher = writer.batcher(&fixture.client.table("missing"));
    let (sender, receiver) = mpsc::channel();
    add_cells(&mut failing_batcher, &generate_cells(1, 1)).unwrap();
    let _may_have_failed = failing_batcher.finish(move |_| sender.send(()).unwrap());
    assert!(matches!(writer.flush(), Err(Error::NotFound { .. })));
    assert!(receiver.recv().is_err());
    assert!(matches!(
        add_cells(&mut valid_batcher, &generate_cells(1, 1)),
        Err(Error::NotFound { .. })
    ));
    assert!(matches!(valid_batcher.flush(), Err(Error::NotFound { .. })));
}

#[test]
fn callback_panic_fails_the_writer() {
    let fixture = Fixture::new();
    let writer = fixture.create_writer(MIB);
    writer
        .batcher(&fixture.table)
        .finish(|_| panic!("injected panic"))
        .unwrap();
    assert!(matches!(writer.flush(), Err(Error::Internal(_))));
}

#[test]
fn outage_is_retried_until_retry_timeout() {
    let (fixture, cells) = (Fixture::new(), generate_cells(1, 10));
    fixture.fake.set_outage(true);
    thread::scope(|scope| {
        scope.spawn(|| fixture.write_cells(&cells).unwrap());
        wait_until(|| fixture.fake.counters().write_call_count >= 4);
        fixture.fake.set_outage(false);
    });
    assert_cells_equal(&fixture.fake_table.cells(), &cells);

    let fixture = Fixture::with_options(Options::default(), |config| {
        config.retry_timeout = Duration::from_secs(1)
    });
    fixture.fake.set_outage(true);
    assert!(matches!(
        fixture.write_cells(&cells),
        Err(Error::RetriesExhausted { .. })
    ));
}

#[test]
fn retry_timeout_does_not_expire_while_other_batches_succeed() {
    let retry_timeout = Duration::from_secs(4);
    let fixture = Fixture::with_options(Options::default(), |config| {
        config.retry_timeout = retry_timeout
    });
    let failing_fixture = Fixture::with_options(Options::default(), |config| {
        config.retry_timeout = retry_timeout
    });
    failing_fixture
        .fake
        .set_entry_failure(Some(Code::Unavailable));
    let (writer, cells) = (fixture.create_writer(MIB), generate_cells(1, 1));
    let mut batcher = writer.batcher(&failing_fixture.table);
    add_cells(&mut batcher, &cells).unwrap();
    batcher.finish(drop).unwrap();
    let start_time = std::time::Instant::now();
    while start_time.elapsed() < retry_timeout * 3 / 2 {
        let mut batcher = writer.batcher(&fixture.table);
        add_cells(&mut batcher, &cells).unwrap();
        batcher.flush().unwrap();
        thread::sleep(Duration::from_millis(50));
    }
    failing_fixture.fake.set_entry_failure(None);
    writer.flush().unwrap();
    assert_cells_equal(&failing_fixture.fake_table.cells(), &cells);
}
