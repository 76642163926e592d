//! Measures the throughput of the default settings through a fake that gives each connection a
//! window of 1 MiB and a round trip of 80 ms.
//!
//!     cargo run -p bigtable-sink --example high_latency -- VALUE_BYTES

use std::env;
use std::error::Error;
use std::time::{Duration, Instant};

use bigtable_fake::{Fake, GcRule, Options};
use bigtable_sink::{Client, Config, Endpoint, Writer, WriterOptions};

const TOTAL_VALUE_BYTES: usize = 2_000_000_000;

fn main() -> Result<(), Box<dyn Error>> {
    let argument = env::args()
        .nth(1)
        .ok_or("expected the argument VALUE_BYTES, such as 10000")?;
    let value = vec![1; argument.parse::<std::num::NonZeroUsize>()?.get()];
    let fake = Fake::start(Options {
        count_only: true,
        round_trip_time: Duration::from_millis(80),
        connection_window_bytes: 1 << 20,
        ..Options::default()
    })?;
    fake.create_table("projects/p/instances/i/tables/t", [("f", GcRule::Never)])?;
    let endpoint = Endpoint::Emulator(fake.address().to_string());
    let client = Client::connect(Config {
        endpoint,
        ..Config::new("p", "i")
    })?;

    let start_time = Instant::now();
    let mut batcher = Writer::new(&client, WriterOptions::default()).batcher(&client.table("t"));
    for row_index in 0..TOTAL_VALUE_BYTES / value.len() {
        batcher.begin_row(&row_index.to_be_bytes())?;
        batcher.set_cell("f", b"q", 1_700_000_000_000_000, &value)?;
    }
    batcher.flush()?;
    let (seconds, counters) = (start_time.elapsed().as_secs_f64(), fake.counters());
    println!(
        "{:.0} MB/s for {seconds:.1} s on {} connections",
        counters.bytes_written as f64 / 1e6 / seconds,
        counters.connection_count
    );
    Ok(())
}
