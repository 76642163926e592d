//! The invariant that a step removes only cells that HBase deleted, or that an undo file has.

use super::cells::{Cells, Column, TableState, Version};
use super::chains::CHAINS;
use super::claims::{is_copy_of, is_in_source, is_out_of_range};
use super::step::{Action, Command};

/// Asserts the invariant for the change from `before` to `after`, which `commands` made.
pub fn assert_removals_justified(
    commands: &[&Command],
    [before, after]: [&TableState; 2],
    undo_cells: &Cells,
) {
    for (column, removed) in before.cells.subtract(&after.cells) {
        let is_overwritten = after
            .cells
            .get_versions(column)
            .iter()
            .any(|it| it.millis == removed.millis);
        let is_justified = |command: &&Command| match command.action {
            Action::Verify | Action::Export { .. } => false,
            Action::Repair { .. } => undo_cells.get_versions(column).contains(removed),
            // A put replaces the value at its own key, as it does in HBase.
            Action::Import | Action::Merge | Action::LoadRejects { .. } | Action::LoadUndo => {
                is_overwritten
            }
            Action::CatchUp { .. } => {
                !before.get_live_versions(column).contains(removed)
                    || is_deleted_in_hbase(command, column, removed)
                    || is_remapped(command, column, removed, after)
            }
        };
        assert!(
            commands.iter().any(is_justified),
            "{removed:?} was removed from {column:?}; HBase did not delete it, and no undo file has it"
        );
    }
}

/// Whether an earlier snapshot has the cell, and the command's snapshot does not.
fn is_deleted_in_hbase(command: &Command, column: &Column, removed: &Version) -> bool {
    let (earlier, rest) = CHAINS[command.snapshot.chain].split_at(command.snapshot.index);
    let current_versions = rest[0].cells.get_versions(column);
    let mut versions = earlier.iter().flat_map(|it| it.cells.get_versions(column));
    versions
        .any(|version| is_copy_of(removed, version, None) && !current_versions.contains(version))
}

/// Whether the cell has an out-of-range timestamp, and has only moved to another mapped timestamp.
fn is_remapped(command: &Command, column: &Column, removed: &Version, after: &TableState) -> bool {
    let source = &command.snapshot.get_snapshot().cells;
    let has_copy = |version| {
        after
            .cells
            .get_versions(column)
            .iter()
            .any(|it| is_copy_of(it, version, None))
    };
    is_in_source(source, column, removed)
        && (source.get_versions(column).iter())
            .any(|it| is_out_of_range(it) && it.value == removed.value && has_copy(it))
}
