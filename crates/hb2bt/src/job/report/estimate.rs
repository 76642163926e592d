//! Estimates the nodes and time of a load from Google's published figures for SSD nodes.

use serde::{Deserialize, Serialize};

/// The write rate of one node, for rows of about 1 KB.
const ROWS_PER_SECOND: f64 = 14_000.0;
const BYTES_PER_SECOND: f64 = ROWS_PER_SECOND * 1000.0;
/// 70% of a node's 5 TiB, as Google recommends.
const BYTES_PER_NODE: u64 = (5 << 40) / 10 * 7;

/// The size of a load, and the minimum nodes and time that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The size of the cells before Bigtable compresses them.
    pub bytes: u64,
    /// The minimum number of SSD nodes that store `bytes`.
    pub nodes: u64,
    /// The time that those nodes need for the load. It is inversely proportional to the node count.
    pub hours: f64,
}

impl Estimate {
    pub(in crate::job) fn new(bytes: u64, row_count: u64) -> Self {
        let nodes = bytes.div_ceil(BYTES_PER_NODE).max(1);
        let seconds = (bytes as f64 / BYTES_PER_SECOND).max(row_count as f64 / ROWS_PER_SECOND);
        Self {
            bytes,
            nodes,
            hours: seconds / 3600.0 / nodes as f64,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terabyte_of_small_rows_takes_one_node_twenty_hours() {
        let Estimate { nodes, hours, .. } = Estimate::new(1_000_000_000_000, 1_000_000_000);
        assert_eq!((nodes, hours.round()), (1, 20.0));
    }
}
