//! Tests of region selection and key range coverage.

use proptest::prelude::*;
use snapshot_manifest::{Result, Snapshot};
use test_support::synthetic::{self, File, RegionState};

use crate::{assert_fails, create_builder, write_and_open};

const OPEN: RegionState = RegionState::OPEN;
const PARENT: RegionState = RegionState {
    split: true,
    offline: true,
    ..OPEN
};
const SPLIT_ONLY: RegionState = RegionState {
    split: true,
    ..OPEN
};
const OFFLINE: RegionState = RegionState {
    offline: true,
    ..OPEN
};
const REPLICA: RegionState = RegionState { replica: 1, ..OPEN };
const MOB: RegionState = RegionState { id: 0, ..OPEN };

/// Opens a snapshot with the `listed` regions and formats the selected regions as space-separated
/// `start-end` ranges.
fn format_selected_ranges(listed: &[(RegionState, &str, &str)]) -> Result<String> {
    let snapshot = listed
        .iter()
        .fold(create_builder(), |builder, (state, start, end)| {
            builder.region_in_state(*state, start.as_bytes(), end.as_bytes(), &[])
        });
    let regions = write_and_open(snapshot)?.regions.into_iter();
    let ranges = regions.map(|region| {
        format!(
            "{}-{}",
            region.start.escape_ascii(),
            region.end.escape_ascii()
        )
    });
    Ok(ranges.collect::<Vec<_>>().join(" "))
}

#[test]
fn encoded_region_names_match_hbase() {
    let table = synthetic::Snapshot::new("s", "test-table").family("f", &[]);
    let Snapshot { regions, .. } =
        write_and_open(table.region(b"50", b"", &[]).region(b"", b"50", &[])).unwrap();
    assert_eq!(regions[0].encoded_name, "1fbddd7d5db627713df9c912955fc697");
    assert_eq!(regions[1].encoded_name, "90bb1f99aa849c964a755edd0330c24a");
}

#[test]
fn excludes_split_parents_replicas_and_mob_region() {
    for other in [
        (PARENT, "", ""),
        (SPLIT_ONLY, "", ""),
        (SPLIT_ONLY, "m", ""),
        (REPLICA, "", "m"),
        (MOB, ".mob", ""),
    ] {
        assert_eq!(
            format_selected_ranges(&[(OFFLINE, "m", ""), other, (OPEN, "", "m")]).unwrap(),
            "-m m-"
        );
    }
}

#[test]
fn accepts_data_region_starting_at_mob_key() {
    assert_eq!(
        format_selected_ranges(&[(OPEN, "", ".mob"), (OPEN, ".mob", "")]).unwrap(),
        "-.mob .mob-"
    );
}

#[test]
fn includes_online_split_parent_without_daughters() {
    let with_outer_regions = |middle: &[_]| {
        format_selected_ranges(&[&[(OPEN, "", "c"), (OPEN, "m", "")], middle].concat())
    };
    assert_eq!(
        with_outer_regions(&[(SPLIT_ONLY, "c", "m")]).unwrap(),
        "-c c-m m-"
    );
    assert_fails(
        with_outer_regions(&[(SPLIT_ONLY, "c", "m"), (OPEN, "f", "m")]),
        r#"from "c" to "f""#,
    );
    assert_fails(
        with_outer_regions(&[(PARENT, "c", "m")]),
        r#"from "c" to "m""#,
    );
}

#[test]
fn rejects_gaps_and_overlaps() {
    assert_fails(format_selected_ranges(&[]), "no region to read");
    assert_fails(
        format_selected_ranges(&[(OPEN, "a", "")]),
        r#"from the start of the table to "a""#,
    );
    assert_fails(
        format_selected_ranges(&[(OPEN, "", "a")]),
        r#"from "a" to the end of the table"#,
    );
    assert_fails(
        format_selected_ranges(&[(OPEN, "", "b"), (OPEN, "a", "")]),
        r#"overlap at row "a""#,
    );
    assert_fails(
        format_selected_ranges(&[(OPEN, "", ""), (OPEN, "", "")]),
        "overlap",
    );
    assert_fails(
        format_selected_ranges(&[(OPEN, "", "a"), (OPEN, "a", "a"), (OPEN, "a", "")]),
        "not greater than its start key",
    );
}

#[test]
fn rejects_files_of_family_missing_from_schema() {
    let snapshot = create_builder().region(b"", b"", &[File::new("g", "0a", 1)]);
    assert_fails(write_and_open(snapshot), "not in the schema");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn accepts_regions_only_if_they_partition_key_space(
        listed in prop::collection::vec(("[ab]?", "[ab]?"), 0..4),
    ) {
        let contains_row = |(start, end): &(String, String), row: &str| {
            start.as_str() <= row && (end.is_empty() || row < end.as_str())
        };
        let rows = ["0", "a", "b"];
        let is_covered = rows.iter().all(|row| listed.iter().filter(|region| contains_row(region, row)).count() == 1);
        let none_empty = listed.iter().all(|region| rows.iter().any(|row| contains_row(region, row)));
        let regions: Vec<_> = listed.iter().map(|(start, end)| (OPEN, &**start, &**end)).collect();
        prop_assert_eq!(format_selected_ranges(&regions).is_ok(), is_covered && none_empty);
    }
}
