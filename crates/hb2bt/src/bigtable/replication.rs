//! Makes a replicated table safe to read.

use bigtable_sink::{Table, TableSchema};
use hb2bt_core::Result;

use super::instance::convert_error;

/// Blocks until every cluster of `table` has all earlier writes, because any cluster may serve a
/// read. Returns a note for the report, or `None` if the table has one cluster.
pub(crate) fn wait_for_replication(table: &Table, schema: &TableSchema) -> Result<Option<String>> {
    if !schema.is_replicated() {
        return Ok(None);
    }
    let wait_duration = table.wait_for_consistency(None).map_err(convert_error)?;
    // The note omits the duration, so that the equal notes of all shards merge into one.
    Ok(wait_duration.map(|_| {
        format!(
            "table {:?} is replicated to the clusters {}; it was read after all of them had the earlier writes",
            table.id(),
            schema.cluster_ids.join(", ")
        )
    }))
}
