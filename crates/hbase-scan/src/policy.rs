//! The choices of a scan that a table's files do not record.

use crate::{Error, Result, TableSchema};

/// The rule by which TTLs expire cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TtlPolicy {
    /// HBase's rule: each cell expires by its own timestamp.
    Cell,
    /// The rule of Phoenix 5.2: a row expires as a whole, once it has had no update for the TTL.
    PhoenixRow,
    /// No cell expires, either by its family's TTL or by its own.
    Ignore,
}

impl TtlPolicy {
    /// Returns `policy`, or the default for a table with `schema`. A Phoenix table that has a TTL has
    /// no default.
    pub fn resolve(policy: Option<Self>, schema: &TableSchema) -> Result<Self> {
        let has_ttl = schema
            .families
            .iter()
            .any(|family| family.ttl_seconds.is_some());
        match policy {
            None if has_ttl && schema.is_phoenix() => Err(Error::MissingTtlPolicy {
                table: schema.table.clone(),
            }),
            _ => Ok(policy.unwrap_or(Self::Cell)),
        }
    }
}

/// How every scan of a [`Table`](crate::Table) treats TTLs and damage.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScanPolicy {
    /// `None` is [`TtlPolicy::Cell`], except that it refuses a Phoenix table that has a TTL.
    pub ttl: Option<TtlPolicy>,
    /// Leaves out every row of a family that a damaged block or store file can contain, instead of
    /// failing. A stream then reads its blocks twice, and
    /// [lists](crate::CellStream::list_skipped_ranges) the rows.
    pub skip_damaged: bool,
}
