//! Tests imports at Bigtable's service limits and at hb2bt's memory and file descriptor limits.

use std::path::Path;

use crate::limit_cases::LimitCase;

fn assert_import(build_case: impl FnOnce(&Path) -> LimitCase) {
    let root = tempfile::tempdir().unwrap();
    build_case(root.path()).assert_import();
}

#[test]
fn import_writes_rows_at_mutation_limit() {
    assert_import(|root| LimitCase::with_row_widths(root, &[99_999, 100_000, 100_001]));
    assert_import(|root| LimitCase::with_row_widths(root, &[3000; 50]));
}

#[test]
fn import_rejects_oversized_keys_and_rows() {
    assert_import(LimitCase::with_long_keys);
    assert_import(|root| LimitCase::with_large_value(root, 5));
    assert_import(|root| LimitCase::with_large_row(root, 256));
}

#[test]
fn import_merges_more_files_than_descriptor_limit() {
    assert_import(|root| LimitCase::with_many_files(root, 1, 1100, 3));
}

#[test]
fn import_of_sorted_sources_stays_within_memory_limit() {
    assert_import(|root| LimitCase::with_many_families(root, 500));
    assert_import(|root| LimitCase::with_large_text_values(root, 3, 5));
    assert_import(|root| LimitCase::with_large_rejected_value(root, 2));
}
