//! Validates that every row key belongs to exactly one region.
//!
//! A manifest has no checksum and no region count, so this is the only check that detects
//! truncation at a region boundary.

use crate::Region;
use crate::end_key::is_before_end_key;
use crate::parse_error::{ParseError, bail_parse};

/// Sorts `regions` and validates their coverage. Each of `split_parents` is added to `regions` only
/// if it overlaps none of them.
pub(crate) fn sort_and_validate(
    regions: &mut Vec<Region>,
    mut split_parents: Vec<Region>,
) -> Result<(), ParseError> {
    regions.sort_by(|a, b| a.start.cmp(&b.start));
    split_parents.retain(|parent| {
        let insertion_index = regions.partition_point(|region| region.start < parent.start);
        let overlaps = |region: &Region| {
            is_before_end_key(&region.start, &parent.end)
                && is_before_end_key(&parent.start, &region.end)
        };
        !regions
            .iter()
            .skip(insertion_index.saturating_sub(1))
            .take(2)
            .any(overlaps)
    });
    regions.append(&mut split_parents);
    regions.sort_by(|a, b| a.start.cmp(&b.start));
    validate_coverage(regions)
}

fn validate_coverage(regions: &[Region]) -> Result<(), ParseError> {
    let (Some(first), Some(last)) = (regions.first(), regions.last()) else {
        bail_parse!("the manifest lists no region to read, so it is truncated or incomplete");
    };
    if let Some(region) = regions
        .iter()
        .find(|region| !is_before_end_key(&region.start, &region.end))
    {
        bail_parse!(
            "the end key of region {} is not greater than its start key",
            region.encoded_name
        );
    }
    if !first.start.is_empty() {
        return Err(gap_error(b"", &first.start));
    }
    for [lower, upper] in regions.array_windows() {
        if is_before_end_key(&upper.start, &lower.end) {
            bail_parse!(
                "regions {} and {} overlap at row \"{}\" (if they also overlap in HBase, \
                 repair the table first)",
                lower.encoded_name,
                upper.encoded_name,
                upper.start.escape_ascii()
            );
        }
        if lower.end != upper.start {
            return Err(gap_error(&lower.end, &upper.start));
        }
    }
    if !last.end.is_empty() {
        return Err(gap_error(&last.end, b""));
    }
    Ok(())
}

fn gap_error(start: &[u8], end: &[u8]) -> ParseError {
    let format_bound = |key: &[u8], bound_name: &str| match key {
        [] => format!("the {bound_name} of the table"),
        _ => format!("\"{}\"", key.escape_ascii()),
    };
    ParseError(format!(
        "no region contains the rows from {} to {}, so the manifest is truncated or the table has \
         a region hole",
        format_bound(start, "start"),
        format_bound(end, "end")
    ))
}
