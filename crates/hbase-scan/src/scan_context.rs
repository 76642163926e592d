//! The state that all streams of one scan share: the table, the selection and the open regions.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::region::{OpenRegion, find_family_index};
use crate::{Result, SelectedFamily, Selection, Table, TtlPolicy};

/// The memory limit for the metadata of regions that are cached but not in use.
const MAX_CACHED_REGION_BYTES: usize = 8 << 20;

pub(crate) struct ScanContext {
    pub table: Table,
    pub selection: Selection,
    /// The selected families, sorted by their output names. A family has a TTL only if that TTL
    /// expires single cells.
    pub families: Vec<SelectedFamily>,
    /// Under [`TtlPolicy::PhoenixRow`], the scan of the cells that decide whether a row has expired.
    /// Each of its families has the table's TTL.
    pub row_context: Option<Box<Self>>,
    /// One entry for each region, which is live while a stream or `recent_regions` holds the region.
    open_regions: Vec<Mutex<Weak<OpenRegion>>>,
    recent_regions: Mutex<RegionCache>,
}

impl ScanContext {
    pub fn new(table: Table, mut selection: Selection) -> hb2bt_core::Result<Self> {
        let schema = table.schema();
        let (mut families, mut row_context) = (selection.resolve_families(schema)?, None);
        match TtlPolicy::resolve(table.policy.ttl, schema)? {
            TtlPolicy::Cell => {}
            TtlPolicy::PhoenixRow => {
                row_context = Some(Box::new(Self::create_row_context(
                    &table, &selection, &families,
                )));
                set_ttl(&mut families, None);
            }
            TtlPolicy::Ignore => {
                // No TTL of a single cell has elapsed at this time.
                selection.as_of = i64::MIN;
                set_ttl(&mut families, None);
            }
        }
        Ok(Self {
            row_context,
            ..Self::from_families(table, selection, families)
        })
    }

    /// Selects the newest versions of all families up to the end time of `selection`, so that the
    /// expiry of a row does not depend on which of its cells are selected.
    fn create_row_context(
        table: &Table,
        selection: &Selection,
        selected: &[SelectedFamily],
    ) -> Self {
        let schema = table.schema();
        // A local index has rows of its own, so it cannot affect the rows of other families.
        let mut families: Vec<_> = (schema.families.iter())
            .filter(|family| {
                !schema.is_local_index(&family.name)
                    || find_family_index(selected, &family.name).is_some()
            })
            .map(|family| SelectedFamily {
                name: family.name.clone(),
                settings: family.clone(),
            })
            .collect();
        // Phoenix applies the first family's TTL to the whole row.
        set_ttl(
            &mut families,
            schema
                .families
                .first()
                .and_then(|family| family.ttl_seconds),
        );
        let selection = Selection {
            start_time: None,
            versions: Some(1),
            ..selection.clone()
        };
        Self::from_families(table.clone(), selection, families)
    }

    fn from_families(table: Table, selection: Selection, families: Vec<SelectedFamily>) -> Self {
        Self {
            families,
            row_context: None,
            open_regions: table.regions().iter().map(|_| Mutex::default()).collect(),
            recent_regions: Mutex::default(),
            table,
            selection,
        }
    }

    /// Returns `row_context` and its TTL in seconds, if the scan expires whole rows.
    pub fn get_row_ttl(&self) -> Option<(&Self, u32)> {
        let context = self.row_context.as_deref()?;
        Some((context, context.families.first()?.settings.ttl_seconds?))
    }

    /// Returns the region at `region_index`, and opens it unless it is in use or cached. Concurrent
    /// callers wait for one of them to open the region.
    pub fn get_region(&self, region_index: usize) -> Result<Arc<OpenRegion>> {
        let mut entry = self.open_regions[region_index].lock();
        if let Some(region) = entry.upgrade() {
            return Ok(region);
        }
        let region = OpenRegion::open(&self.table, region_index, &self.families, &self.selection)?;
        let region = Arc::new(region);
        *entry = Arc::downgrade(&region);
        self.recent_regions.lock().insert(region.clone());
        Ok(region)
    }
}

fn set_ttl(families: &mut [SelectedFamily], ttl_seconds: Option<u32>) {
    for family in families {
        family.settings.ttl_seconds = ttl_seconds;
    }
}

/// A FIFO cache of the regions that were opened last.
#[derive(Default)]
struct RegionCache {
    regions: VecDeque<Arc<OpenRegion>>,
    memory_bytes: usize,
}

impl RegionCache {
    fn insert(&mut self, region: Arc<OpenRegion>) {
        self.memory_bytes += region.memory_bytes;
        while self.memory_bytes > MAX_CACHED_REGION_BYTES
            && let Some(oldest) = self.regions.pop_front()
        {
            self.memory_bytes -= oldest.memory_bytes;
        }
        self.regions.push_back(region);
    }
}
