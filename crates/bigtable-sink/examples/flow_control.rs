//! Measures flow control: writes to a fake cluster whose capacity is halved and then restored, and
//! prints the utilization and the fraction of throttled calls at each capacity.
//!
//!     cargo run -p bigtable-sink --example flow_control

use std::error::Error;
use std::thread;
use std::time::Duration;

use bigtable_fake::{Capacity, CapacityUnit, Fake, GcRule, Options};
use bigtable_sink::{Batcher, CellError, Client, Config, Endpoint, Writer, WriterOptions};

const ROWS_PER_SECOND: [f64; 3] = [10_000.0, 5_000.0, 10_000.0];
const WARM_UP_DURATION: Duration = Duration::from_secs(12);
const MEASUREMENT_DURATION: Duration = Duration::from_secs(15);

fn main() -> Result<(), Box<dyn Error>> {
    let queueing = Capacity::new(ROWS_PER_SECOND[0], CapacityUnit::Rows);
    let throttling = Capacity {
        max_queue_delay: Duration::from_millis(50),
        ..queueing
    };
    let rate_limiting = Capacity {
        rate_limit_period: Some(Duration::from_secs(1)),
        ..queueing
    };
    println!("| Server | Capacity, rows/s | Utilization | Calls throttled |\n|---|--:|--:|--:|");
    measure_scenario("queues for 500 ms", queueing)?;
    measure_scenario("queues for 50 ms", throttling)?;
    measure_scenario("sends RateLimitInfo for 95%", rate_limiting)
}

fn measure_scenario(name: &str, capacity: Capacity) -> Result<(), Box<dyn Error>> {
    let fake = Fake::start(Options {
        count_only: true,
        capacity: Some(capacity),
        ..Options::default()
    })?;
    fake.create_table("projects/p/instances/i/tables/t", [("f", GcRule::Never)])?;
    let endpoint = Endpoint::Emulator(fake.address().to_string());
    let client = Client::connect(Config {
        endpoint,
        ..Config::new("p", "i")
    })?;
    let writer = Writer::new(&client, WriterOptions::default());
    let batcher = writer.batcher(&client.table("t"));
    let writer_thread = thread::spawn(|| write_until_aborted(batcher));

    for rows_per_second in ROWS_PER_SECOND {
        fake.set_capacity(Some(Capacity {
            units_per_second: rows_per_second,
            ..capacity
        }));
        thread::sleep(WARM_UP_DURATION);
        let before = writer.stats();
        thread::sleep(MEASUREMENT_DURATION);
        let after = writer.stats();
        let rate = (after.row_count - before.row_count) as f64 / MEASUREMENT_DURATION.as_secs_f64();
        let throttled_ratio = (after.throttled_call_count - before.throttled_call_count) as f64
            / (after.call_count - before.call_count) as f64;
        println!(
            "| {name} | {rows_per_second} | {:.0}% | {:.1}% |",
            100.0 * rate / rows_per_second,
            100.0 * throttled_ratio
        );
    }
    writer.abort();
    match writer_thread.join() {
        Ok(Err(CellError::WriterFailed(bigtable_sink::Error::Cancelled))) => Ok(()),
        other => Err(format!("the writer thread ended before the abort: {other:?}").into()),
    }
}

fn write_until_aborted(mut batcher: Batcher) -> Result<(), CellError> {
    for row in 0..u64::MAX {
        batcher.begin_row(&row.to_be_bytes())?;
        batcher.set_cell("f", b"q", 0, &[0; 1000])?;
    }
    Ok(())
}
