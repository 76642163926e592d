//! Cancelling one job's calls with a token, and aborting a writer.

use std::thread;

use bigtable_fake::{Fault, Faults};
use bigtable_sink::{Error, ReadQuery, Writer, WriterOptions};
use tokio_util::sync::CancellationToken;

use crate::fixture::*;

#[test]
fn cancellation_and_abort_unblock_pending_calls() {
    for cancels_token in [false, true] {
        let (fixture, cells) = (Fixture::new(), generate_cells(1, 100));
        fixture.fake.set_faults(Faults::only(1.0, [Fault::Stall]));
        let token = CancellationToken::new();
        let client = fixture.client.with_cancellation(token.clone());
        let table = client.table("t");
        let options = WriterOptions {
            max_memory_bytes: MIB,
            ..WriterOptions::default()
        };
        let writer = Writer::new(&client, options);
        thread::scope(|scope| {
            let mut batcher = writer.batcher(&table);
            let blocked_writer = scope.spawn(move || {
                loop {
                    if let Err(error) = add_cells(&mut batcher, &cells) {
                        break error;
                    }
                }
            });
            wait_until(|| fixture.fake.counters().write_call_count > 0);
            if cancels_token {
                let sampler = scope.spawn(|| table.sample_row_keys());
                let reader = scope.spawn(|| table.read(ReadQuery::default()).next_row().err());
                wait_until(|| {
                    fixture
                        .fake
                        .recorded_calls()
                        .iter()
                        .any(|call| call.method == "ReadRows")
                });
                token.cancel();
                assert!(matches!(sampler.join().unwrap(), Err(Error::Cancelled)));
                assert!(matches!(reader.join().unwrap(), Some(Error::Cancelled)));
            } else {
                writer.abort();
            }
            assert!(matches!(blocked_writer.join().unwrap(), Error::Cancelled));
        });
        assert!(matches!(writer.flush(), Err(Error::Cancelled)));
    }
}

#[test]
fn cancelled_client_sends_nothing_and_other_clients_stay_usable() {
    let (fixture, cells) = (Fixture::new(), generate_cells(1, 10));
    let token = CancellationToken::new();
    let cancelled_client = fixture.client.with_cancellation(token.clone());
    let other_client = fixture.client.with_cancellation(CancellationToken::new());
    token.cancel();

    let table = cancelled_client.table("t");
    assert!(matches!(table.get_families(), Err(Error::Cancelled)));
    assert!(matches!(
        table.read(ReadQuery::default()).next_row(),
        Err(Error::Cancelled)
    ));
    let mut batcher = Writer::new(&cancelled_client, WriterOptions::default()).batcher(&table);
    let result = add_cells(&mut batcher, &cells).and_then(|()| batcher.flush());
    assert!(matches!(result, Err(Error::Cancelled)));
    assert_eq!(fixture.fake.counters().call_count, 0);

    fixture.write_cells(&cells).unwrap();
    assert_cells_equal(
        &read_cells(&other_client.table("t"), ReadQuery::default()),
        &cells,
    );
}
