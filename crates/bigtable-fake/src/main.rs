//! The `bigtable-fake` command, which serves until SIGINT or SIGTERM and then prints its counters.

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use bigtable_fake::{Capacity, CapacityUnit, Fake, Fault, Faults, Options};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

const AFTER_HELP: &str = "\
The first output line is the listening address. Ctrl-C or SIGTERM prints the counters and exits.

Example that injects a fault into 20% of calls:
  bigtable-fake --port 8086 --faults 0.2 &
  export BIGTABLE_EMULATOR_HOST=127.0.0.1:8086";

/// A strict in-memory fake of Cloud Bigtable on 127.0.0.1, with the service's limits, seeded fault
/// injection and an optional write capacity
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
struct Args {
    /// Port to listen on; 0 selects an unused port
    #[arg(long, value_name = "N", default_value_t = 0)]
    port: u16,
    /// Validate and count writes without storing cells
    #[arg(long)]
    count_only: bool,
    /// Id of an app profile that exists in addition to "default"; repeatable
    #[arg(long, value_name = "ID")]
    app_profile: Vec<String>,
    /// Probability, from 0 to 1, of injecting a fault into each call
    #[arg(long, value_name = "PROBABILITY", value_parser = parse_probability)]
    faults: Option<f64>,
    /// Kinds of fault to inject [default: all kinds]
    #[arg(
        long,
        value_name = "KIND,...",
        value_delimiter = ',',
        requires = "faults",
        ignore_case = true
    )]
    fault_kinds: Option<Vec<Fault>>,
    /// Duration of a stall fault in milliseconds, unless the client cancels the call
    #[arg(
        long,
        value_name = "MS",
        default_value_t = 600_000,
        requires = "faults"
    )]
    stall_ms: u64,
    /// Seed for fault injection
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write capacity in units per second; a write that would be queued for over 500 ms fails with
    /// RESOURCE_EXHAUSTED
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    capacity: Option<u64>,
    /// Unit of --capacity
    #[arg(
        long,
        value_name = "UNIT",
        default_value = "rows",
        requires = "capacity",
        ignore_case = true
    )]
    capacity_unit: CapacityUnit,
    /// Send RateLimitInfo with a period of one second to clients that set the feature flag
    #[arg(long, requires = "capacity")]
    rate_advice: bool,
    /// Add a second cluster, which serves all reads and applies each write after MS milliseconds
    #[arg(long, value_name = "MS")]
    replication_lag_ms: Option<u32>,
    /// Round-trip time of each connection in milliseconds
    #[arg(long, value_name = "MS", default_value_t = 0)]
    round_trip_ms: u32,
    /// HTTP/2 flow control window of each connection in KiB
    #[arg(long, value_name = "KIB", default_value_t = 65_536, value_parser = clap::value_parser!(u32).range(64..1 << 21))]
    connection_window_kib: u32,
}

fn parse_probability(text: &str) -> Result<f64, &'static str> {
    let probability = text
        .parse()
        .ok()
        .filter(|probability| (0.0..=1.0).contains(probability));
    probability.ok_or("expected a number from 0 to 1, such as 0.2")
}

impl Args {
    fn into_options(self) -> Options {
        let probability = self.faults.unwrap_or_default();
        let faults = self.fault_kinds.map_or_else(
            || Faults::all(probability),
            |kinds| Faults::only(probability, kinds),
        );
        Options {
            port: self.port,
            count_only: self.count_only,
            app_profiles: self.app_profile,
            seed: self.seed,
            faults: Faults {
                stall_duration: Duration::from_millis(self.stall_ms),
                ..faults
            },
            capacity: self.capacity.map(|rate| Capacity {
                rate_limit_period: self.rate_advice.then_some(Duration::from_secs(1)),
                ..Capacity::new(rate as f64, self.capacity_unit)
            }),
            replication_lag: self
                .replication_lag_ms
                .map(|lag| Duration::from_millis(lag.into())),
            round_trip_time: Duration::from_millis(self.round_trip_ms.into()),
            connection_window_bytes: self.connection_window_kib << 10,
            ..Options::default()
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run_server(Args::parse().into_options()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bigtable-fake: {error}");
            ExitCode::from(2)
        }
    }
}

async fn run_server(options: Options) -> Result<(), Box<dyn Error>> {
    // Install the signal handlers before printing the address, because a caller can send a signal
    // as soon as it has read the address.
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let fake = Fake::start(options)?;
    writeln!(io::stdout(), "{}", fake.address())?;
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
    }
    let counters = fake.counters();
    // Ignore write errors: a caller that needed only the address may have closed the pipe.
    let _ = writeln!(
        io::stdout(),
        "calls={} refused={} invalid={} faults={} entries={} mutations={} bytes={}",
        counters.call_count,
        counters.throttled_call_count,
        counters.invalid_call_count,
        counters.fault_counts.values().sum::<u64>(),
        counters.entry_count,
        counters.mutation_count,
        counters.bytes_written,
    );
    Ok(())
}
