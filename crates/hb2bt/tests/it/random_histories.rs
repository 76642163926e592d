//! Compares `scan` with HBase on random tables that HBase generates during the test.

use crate::scan_cases::{ScanCase, assert_scans_match};

#[test]
#[ignore = "needs Java"]
fn scan_matches_hbase_on_random_histories() {
    let histories = test_support::generate_histories(env!("CARGO_TARGET_TMPDIR"));
    assert_scans_match(&ScanCase::load_all(histories));
}
