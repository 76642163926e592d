//! Labelled delete markers, in cases for which an HBase scan cannot supply the expected result.
//! In each case, a deleted cell must stay deleted.

use hbase_scan::CellKind::{Delete, DeleteColumn, Put};
use hbase_scan::FilterDecision::{self, Filtered, Visible};
use hbase_scan::{
    Cell, CellKind, Family, FilterReason, KeyBoundary, Selection, Tag, VisibilityFilter,
};

const DELETED: FilterDecision = Filtered(FilterReason::Deleted);

/// Filters the cells of one column, and returns the decision on the last. Each cell is a kind, a
/// timestamp and one clause of labels.
fn match_last_cell(new_version_behavior: bool, cells: &[(CellKind, i64, &[u8])]) -> FilterDecision {
    let mut family = Family::unlimited("f");
    family.new_version_behavior = new_version_behavior;
    let mut filter = VisibilityFilter::new(&family, &Selection::everything());
    let mut boundary = KeyBoundary::Row;
    let match_cell = |&(kind, timestamp, body): &(CellKind, i64, &[u8])| {
        let (code, mut tags) = (Tag::VISIBILITY, Vec::new());
        Tag { code, body }.write_to(&mut tags);
        let cell = Cell {
            kind,
            timestamp,
            tags: &tags,
            sequence_id: if kind == Put { 1 } else { 2 },
            ..Cell::default()
        };
        filter.match_cell(
            std::mem::replace(&mut boundary, KeyBoundary::Version),
            &cell,
        )
    };
    Vec::from_iter(cells.iter().map(match_cell))[cells.len() - 1]
}

#[test]
fn column_marker_still_applies_after_marker_with_other_labels() {
    for new_version_behavior in [false, true] {
        for second_marker_kind in [Delete, DeleteColumn] {
            let match_put = |labels| {
                let cells = [
                    (DeleteColumn, 3, &[1][..]),
                    (second_marker_kind, 2, &[2]),
                    (Put, 1, labels),
                ];
                match_last_cell(new_version_behavior, &cells)
            };
            assert_eq!([match_put(&[1]), match_put(&[3])], [DELETED, Visible]);
        }
        let cells = [
            (DeleteColumn, 3, &[1][..]),
            (DeleteColumn, 2, &[2]),
            (Put, 1, &[2]),
        ];
        assert_eq!(match_last_cell(new_version_behavior, &cells), DELETED);
    }
}

#[test]
fn labels_within_clause_match_in_any_order() {
    let marker = (DeleteColumn, 2, &[3, 0x81, 1][..]);
    let match_put = |clause| match_last_cell(false, &[marker, (Put, 1, clause)]);
    assert_eq!(match_put(&[0x81, 1, 3]), DELETED);
    assert_eq!(match_put(&[0x81, 3, 1]), Visible);
}
