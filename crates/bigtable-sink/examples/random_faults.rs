//! Measures a write job under random faults, with and without flow control. Each job writes 400,000
//! rows of one cell to its own fake, whose capacity is 8,000 rows per second.
//!
//!     cargo run -p bigtable-sink --example random_faults -- FAULT_RATE SEED TABLE_COUNT

use std::error::Error;
use std::time::{Duration, Instant};
use std::{env, thread};

use bigtable_fake::{Capacity, CapacityUnit, Fake, Fault, Faults, GcRule, Options};
use bigtable_sink::{Client, Config, Endpoint, Writer, WriterOptions};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const ROW_COUNT: u32 = 400_000;
const FAULT_KINDS: [Fault; 3] = [
    Fault::UnavailableBefore,
    Fault::FailedEntries,
    Fault::ExhaustedBefore,
];

fn main() -> Result<()> {
    let [fault_rate, seed, table_count] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("expected the arguments FAULT_RATE SEED TABLE_COUNT, such as 0.3 7 1".into());
    };
    let options = Options {
        count_only: true,
        seed: seed.parse()?,
        faults: Faults::only(fault_rate.parse()?, FAULT_KINDS),
        capacity: Some(Capacity::new(8000.0, CapacityUnit::Rows)),
        ..Options::default()
    };
    let table_count = table_count.parse()?;
    let [baseline, duration] = thread::scope(|scope| {
        let jobs = [false, true].map(|flow_control| {
            let options = options.clone();
            scope.spawn(move || measure_job(options, table_count, flow_control))
        });
        jobs.map(|job| job.join().expect("a job panicked"))
    });
    let (baseline, duration) = (baseline?, duration?);
    println!(
        "without flow control: {baseline:.1?}, with flow control: {duration:.1?}, ratio: {:.2}",
        duration.div_duration_f64(baseline)
    );
    Ok(())
}

fn measure_job(options: Options, table_count: u32, flow_control: bool) -> Result<Duration> {
    let fake = Fake::start(options)?;
    let endpoint = Endpoint::Emulator(fake.address().to_string());
    let client = Client::connect(Config {
        endpoint,
        ..Config::new("p", "i")
    })?;
    let writer = Writer::new(
        &client,
        WriterOptions {
            flow_control,
            ..WriterOptions::default()
        },
    );
    let start_time = Instant::now();
    for table_index in 0..table_count {
        let name = format!("projects/p/instances/i/tables/t{table_index}");
        let fake_table = fake.create_table(&name, [("f", GcRule::Never)])?;
        let mut batcher = writer.batcher(&client.table(fake_table.id()));
        for row_index in 0..ROW_COUNT / table_count {
            batcher.begin_row(format!("row{row_index:08}").as_bytes())?;
            batcher.set_cell("f", b"q", 1_700_000_000_000_000, b"value")?;
        }
        batcher.finish(drop)?;
    }
    writer.flush()?;
    Ok(start_time.elapsed())
}
