//! Flags that limit the rate of writes to Bigtable.

use anyhow::{Result, anyhow, ensure};
use hb2bt::{Rate, RateLimitOptions};

use super::resources::parse_byte_size;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Resources")]
pub struct RateLimitFlags {
    /// The maximum write rate, such as 50MB/s or 10000rows/s
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    pub max_rate: Option<Rate>,
    /// Do not throttle writes in response to the server's rate limit or latency
    #[arg(long)]
    pub no_flow_control: bool,
}

impl RateLimitFlags {
    pub fn options(&self) -> RateLimitOptions {
        RateLimitOptions {
            max_rate: self.max_rate,
            no_flow_control: self.no_flow_control,
        }
    }
}

pub fn parse_rate(text: &str) -> Result<Rate> {
    let invalid_rate = || anyhow!("expected a rate with a unit, such as 50MB/s or 10000rows/s");
    let contains_unit = |unit| text.contains(unit);
    ensure!(
        !["Kb", "Mb", "Gb", "Tb", "Kib", "Mib", "Gib"]
            .into_iter()
            .any(contains_unit),
        "a lowercase b can mean bits; specify the rate in bytes, such as 50MB/s"
    );
    let text = text.to_ascii_lowercase().replace([' ', '_'], "");
    let amount = ["/s", "/sec", "/second"]
        .iter()
        .find_map(|suffix| text.strip_suffix(suffix))
        .unwrap_or(&text);
    let rate = match amount.strip_suffix("rows").or(amount.strip_suffix("row")) {
        Some(rows) if !rows.ends_with('b') => {
            Rate::RowsPerSecond(parse_byte_size(rows).map_err(|_| invalid_rate())?)
        }
        None if amount.ends_with('b') => {
            Rate::BytesPerSecond(parse_byte_size(amount).map_err(|_| invalid_rate())?)
        }
        _ => return Err(invalid_rate()),
    };
    ensure!(
        !matches!(rate, Rate::RowsPerSecond(0) | Rate::BytesPerSecond(0)),
        "the rate must be greater than 0"
    );
    Ok(rate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_rate_requires_unit() {
        for text in ["50MB/s", "50 mb/sec", "50000000B/s", "0.05GB"] {
            assert_eq!(
                parse_rate(text).ok(),
                Some(Rate::BytesPerSecond(50_000_000)),
                "{text}"
            );
        }
        for text in ["10000rows/s", "10k Rows/s", "10_000rows"] {
            assert_eq!(
                parse_rate(text).ok(),
                Some(Rate::RowsPerSecond(10_000)),
                "{text}"
            );
        }
        for text in [
            "50", "50M/s", "50Mbps", "80Mb/s", "0MB/s", "5MB/min", "rows/s",
        ] {
            assert!(parse_rate(text).is_err(), "{text}");
        }
    }
}
