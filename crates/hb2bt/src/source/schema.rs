//! Default schemas for sources that have none, and lookups of families.

use hb2bt_core::{Family, SelectedFamily, TableName, TableSchema};

/// Returns the table name `name` in the default namespace, without validating it.
pub(super) fn build_table_name(name: &str) -> TableName {
    TableName {
        namespace: "default".to_owned(),
        name: name.to_owned(),
    }
}

/// Builds a schema whose `families` keep every version. Messages refer to its table as `label`.
pub(super) fn build_default_schema(
    label: &str,
    families: impl IntoIterator<Item: Into<String>>,
) -> TableSchema {
    let families = families.into_iter().map(Family::unlimited).collect();
    TableSchema::new(build_table_name(label), families)
}

/// Returns the index in `families` of the family whose source name is `name`.
#[inline]
pub(super) fn find_family_index(families: &[SelectedFamily], name: &[u8]) -> Option<usize> {
    // `families` is sorted by output name, so the search can miss if families are renamed.
    if families.len() > 8
        && let Ok(index) =
            families.binary_search_by(|family| family.settings.name.as_bytes().cmp(name))
    {
        return Some(index);
    }
    // Family names are typically one or two bytes, so a loop is faster than a call to memcmp.
    (families.iter()).position(|family| family.settings.name.as_bytes().iter().eq(name))
}

/// Describes the settings of `family` that affect which cells are visible. Stored checkpoints
/// depend on this format.
pub(super) fn fingerprint_family(family: &Family) -> String {
    format!(
        "{} {} {} {} {} {}",
        family.name,
        family.versions,
        family.min_versions,
        family.ttl_seconds.map_or(-1, i64::from),
        family.keep_deleted_cells.as_str(),
        family.new_version_behavior
    )
}
