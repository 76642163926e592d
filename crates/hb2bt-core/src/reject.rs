//! Reasons for rejecting a cell or a row that the destination cannot store.

use std::collections::BTreeMap;

/// The reason that a cell is not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RejectReason {
    /// The reason's name in reports and rejects files.
    pub name: &'static str,
    /// Set if the user chose to skip such cells. They then count as not selected and under this
    /// counter, and do not go to a rejects file.
    pub skip_counter: Option<&'static str>,
}

impl RejectReason {
    /// A reason whose cells are not skipped.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            skip_counter: None,
        }
    }
}

/// The keys of rows that are rejected as a whole, each with its reason.
pub type RejectedRows = BTreeMap<Vec<u8>, RejectReason>;
