//! Detects the entries that a server writes again, to the next file, after a failed sync.

use std::collections::HashMap;

use crate::error::ErrorKind;
use crate::format::{Entry, Marker};

const MAX_REGION_COUNT: usize = 1 << 20;

struct LatestEntry {
    sequence_id: i64,
    write_time_millis: i64,
}

/// The latest entry of each region in one stream. It must not span streams: after a crash, a region
/// reuses sequence ids on its next server.
#[derive(Default)]
pub(super) struct DuplicateFilter {
    regions: HashMap<String, LatestEntry>,
}

impl DuplicateFilter {
    /// Records `entry`, and returns whether it is new.
    pub fn insert_entry(&mut self, entry: &Entry<'_>) -> Result<bool, ErrorKind> {
        let new_entry = LatestEntry {
            sequence_id: entry.sequence_id,
            write_time_millis: entry.write_time_millis,
        };
        if let Some(latest) = self.regions.get_mut(entry.encoded_region_name) {
            // Restoring a snapshot can recreate a region with its old name and lower sequence ids.
            // A duplicate differs from that case in keeping its original write time.
            let is_recreated = matches!(entry.marker, Some(Marker::RegionOpen(_)))
                && entry.write_time_millis > latest.write_time_millis;
            let is_new = entry.sequence_id > latest.sequence_id || is_recreated;
            if is_new {
                latest.sequence_id = entry.sequence_id;
                latest.write_time_millis = latest.write_time_millis.max(entry.write_time_millis);
            }
            return Ok(is_new);
        }
        if self.regions.len() == MAX_REGION_COUNT {
            return Err(ErrorKind::LimitExceeded {
                quantity: "the number of regions in the stream",
                limit: MAX_REGION_COUNT,
            });
        }
        let name = entry.encoded_region_name.to_owned();
        self.regions.insert(name, new_entry);
        Ok(true)
    }
}
