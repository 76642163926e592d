//! The configuration of a writer.

/// A write rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// Request bytes per second.
    BytesPerSecond(u64),
    /// Rows per second. Each chunk of a wide row counts as one row.
    RowsPerSecond(u64),
}

/// The memory and rate limits of a [`Writer`](crate::Writer).
#[derive(Clone, Debug)]
pub struct WriterOptions {
    /// Maximum memory for the rows that are being encoded, buffered or sent. One cell that exceeds
    /// half of this limit may be in flight in addition. The default is 128 MiB.
    pub max_memory_bytes: usize,
    /// A fixed upper bound on the write rate. Retries count against it.
    /// [`Writer::set_max_rate`](crate::Writer::set_max_rate) changes it.
    pub max_rate: Option<Rate>,
    /// Whether to adapt the rate to the server's `RateLimitInfo`, throttling and latency. The
    /// default is true.
    pub flow_control: bool,
}

impl Default for WriterOptions {
    fn default() -> Self {
        Self {
            max_memory_bytes: 128 << 20,
            max_rate: None,
            flow_control: true,
        }
    }
}
