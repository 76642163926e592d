//! `hb2bt throttle`: changes the maximum write rate of running jobs.

use anyhow::Result;
use hb2bt::monitoring::throttle_jobs;
use hb2bt::{Rate, SystemClock};

use crate::flags::{StateFlags, parse_rate};
use crate::outcome::Outcome;
use crate::output::print_line;

/// Change the --max-rate of a running job
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hb2bt throttle --state gs://backups/state 20MB/s")]
pub struct ThrottleArgs {
    /// The maximum write rate, such as 50MB/s or 10000rows/s, or off. It is divided among the
    /// running shards
    #[arg(value_name = "RATE", value_parser = parse_max_rate)]
    max_rate: MaxRate,
    #[command(flatten)]
    state: StateFlags,
}

#[derive(Clone)]
struct MaxRate(Option<Rate>);

fn parse_max_rate(text: &str) -> Result<MaxRate> {
    let rate = (!text.eq_ignore_ascii_case("off")).then(|| parse_rate(text));
    rate.transpose().map(MaxRate)
}

impl ThrottleArgs {
    pub fn run(self) -> Result<Outcome> {
        for job in throttle_jobs(&self.state.directory(), self.max_rate.0, &SystemClock)? {
            let limit = match (job.max_rate, job.process_count) {
                (None, _) => "no maximum rate".to_owned(),
                (Some(rate), 1) => rate.to_string(),
                (Some(rate), count) => format!("{rate} for each of {count} running shards"),
            };
            print_line(format!("{}: requested {limit}", job.name))?;
        }
        Ok(Outcome::Clean)
    }
}
