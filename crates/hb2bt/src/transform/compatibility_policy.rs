//! The user's options for cells that Bigtable cannot store unchanged.

use serde::{Deserialize, Serialize};

use crate::bigtable::timestamp_mapping::TimestampMapping;

/// How to handle cells that Bigtable cannot store unchanged. The default rejects all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CompatibilityPolicy {
    /// The mapping of timestamps that are outside Bigtable's range.
    pub timestamps: Option<TimestampMapping>,
    /// Loads cells that have their own TTL, without that TTL.
    pub drop_cell_ttl: bool,
    /// Loads cells that have a visibility label or an ACL. Every reader of the table can see them.
    pub drop_labels: bool,
    /// Skips oversized cells and rows, and counts them as not selected.
    pub skip_oversized: bool,
}

impl CompatibilityPolicy {
    /// Whether this policy writes every cell that `other` writes, with the same timestamp.
    pub(crate) fn accepts_all_of(self, other: Self) -> bool {
        other
            .timestamps
            .is_none_or(|mapping| self.timestamps == Some(mapping))
            && (self.drop_cell_ttl || !other.drop_cell_ttl)
            && (self.drop_labels || !other.drop_labels)
    }
}
