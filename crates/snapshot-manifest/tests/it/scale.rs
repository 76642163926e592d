//! Tests a manifest with thousands of regions.

use test_support::synthetic::File;

use crate::{create_builder, write_and_open};

#[test]
fn sorts_thousands_of_regions_by_start_key() {
    const REGION_COUNT: usize = 2_000;
    let build_start_key = |index: usize| match index % REGION_COUNT {
        0 => Vec::new(),
        _ => format!("row{index:08}").into_bytes(),
    };
    let snapshot = (0..REGION_COUNT)
        .rev()
        .fold(create_builder(), |builder, index| {
            let file = |number| File::new("f", &format!("{index:024x}{number:08x}"), 1 << 30);
            builder.region(
                &build_start_key(index),
                &build_start_key(index + 1),
                &(0..10).map(file).collect::<Vec<_>>(),
            )
        });
    let snapshot = write_and_open(snapshot).unwrap();
    assert!(
        snapshot
            .regions
            .iter()
            .map(|region| region.start.clone())
            .eq((0..REGION_COUNT).map(build_start_key))
    );
    let total_bytes: u64 = snapshot.files().filter_map(|file| file.size).sum();
    assert_eq!(total_bytes, 20_000 << 30);
}
