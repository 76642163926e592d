//! `range-server DIRECTORY [DELAY_MS [FAULT_FRACTION [SEED]]]` serves a directory as `s3://bucket`
//! and `gs://bucket`. The default delay is 30 ms per request.
//!
//! The first output line has the environment variables for clients, as `NAME=VALUE` pairs. For each
//! line on standard input, the command prints the traffic since the previous report. At the end of
//! standard input, it prints a final report and exits.

use std::str::FromStr;
use std::time::Duration;
use std::{env, io};

use test_support::{RangeServer, TrafficStats};

const USAGE: &str = "usage: range-server DIRECTORY [DELAY_MS [FAULT_FRACTION [SEED]]]";

fn parse_argument<T: FromStr>(index: usize, default: T) -> T {
    let text = env::args().nth(index);
    text.map_or(Some(default), |text| text.parse().ok())
        .expect(USAGE)
}

fn main() {
    let server = RangeServer::start(env::args().nth(1).expect(USAGE).as_ref());
    server.set_delay(Duration::from_millis(parse_argument(2, 30)));
    server.set_fault_probability(parse_argument(3, 0.0), parse_argument(4, 0));
    let pairs = server
        .env_vars()
        .into_iter()
        .map(|(name, value)| format!("{name}={value}"));
    println!("{}", pairs.collect::<Vec<_>>().join(" "));

    for () in io::stdin()
        .lines()
        .map_while(Result::ok)
        .map(drop)
        .chain([()])
    {
        let TrafficStats {
            request_count: requests,
            bytes_sent,
            fault_count: faults,
            ..
        } = server.take_traffic();
        println!("requests={requests} bytes_sent={bytes_sent} faults={faults}");
    }
}
