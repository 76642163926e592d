//! The cases in which a repair refuses to write without `--force`.

use hb2bt_core::{CellCounts, Job, Result, Selection, TablePlan, bail};

use super::options::{RepairOptions, VerifyOptions};
use crate::format::format_time;
use crate::job::history::{LoadHistory, LoadSpec};
use crate::job::target::Target;
use crate::sink::verify::counters::{
    COLLECTED, DIFFERENT, DISPLACED, EXTRA, MISSING, NEWER, REPAIRED, count_differences,
};

/// A repair may always delete this many cells.
const MAX_UNCHECKED_DELETE_COUNT: u64 = 100;
const MAX_DELETE_PERCENT: u64 = 10;

/// Fails if the table has cells of another source or transform, which a repair would delete.
pub(super) fn check_history(
    table: &TablePlan,
    target: &Target,
    history: &LoadHistory,
    options: &VerifyOptions,
) -> Result<()> {
    let (source, as_of) = (table.metadata(), table.selection.as_of);
    if source.capabilities.uses_as_of_timestamp
        && options.cutoff.is_some_and(|cutoff| cutoff <= as_of)
    {
        bail!(
            InvalidArgument,
            "all cells of {} have the timestamp {}, which is not before the cutoff; pass a later --cutoff",
            source.label,
            format_time(as_of)
        );
    }
    if source.capabilities.is_supplement || options.repair.is_some_and(|repair| repair.force) {
        return Ok(());
    }
    let spec = LoadSpec::from_plan(table, options.compatibility, None);
    let mut specs = history.loads.iter().map(|load| &load.spec);
    // Another HBase table's families need not overlap: the names may simply be wrong.
    let is_only_other_tables = spec.hbase_table.is_some()
        && specs
            .clone()
            .all(|other| other.hbase_table.is_some() && other.is_other_table(&spec));
    let other = (specs.clone().find(|other| other.row_keys != spec.row_keys))
        .or(history.find_other_table(&spec))
        .or(specs.next().filter(|_| is_only_other_tables));
    if let Some(other) = other {
        let origin = match (&other.row_keys, &other.hbase_table) {
            (Some(name), _) => format!(", with the row key transform {name:?}"),
            (None, Some(name)) => format!(", of HBase's table {name}"),
            (None, None) => String::new(),
        };
        bail!(
            FailedPrecondition,
            "table {:?} was loaded from {}{origin}, and a repair from {} would delete those cells; nothing was \
             written. Check the names; if that is intended, pass --force",
            target.id(),
            other.label,
            source.label
        );
    }
    Ok(())
}

/// Returns the reason to refuse the changes that a comparison has counted in `counts`, if any.
pub(super) fn find_refusal(
    table: &TablePlan,
    target: &Target,
    counts: &CellCounts,
    repair: RepairOptions,
    job: &Job,
) -> Result<Option<String>> {
    let count = |name| counts.counts.get(name);
    let delete_count = count(REPAIRED).saturating_sub(count(MISSING) + count(DIFFERENT));
    let absent_count = count(MISSING) + count(COLLECTED) + count(DISPLACED);
    let table_cell_count = counts.written - absent_count + count(EXTRA) + count(NEWER);
    let (label, table_id) = (&table.metadata().label, target.id());
    let cause = if repair.force || count_differences(&counts.counts) == 0 {
        return Ok(None);
    } else if counts.written + counts.set_aside.total() == 0 && is_source_empty(table, job)? {
        format!(
            "{label} is empty, so a repair would delete {delete_count} cells of table {table_id:?}"
        )
    } else if delete_count > MAX_UNCHECKED_DELETE_COUNT
        && delete_count * 100 > table_cell_count * MAX_DELETE_PERCENT
    {
        format!(
            "a repair from {label} would delete {delete_count} of the {table_cell_count} cells of table {table_id:?}, \
             which is over {MAX_DELETE_PERCENT}%"
        )
    } else {
        return Ok(None);
    };
    Ok(Some(format!(
        "{cause}; nothing was written. Check the source and the table; if that is intended, pass --force"
    )))
}

/// Whether the source has no cell at all, in any shard and outside the selection too.
fn is_source_empty(table: &TablePlan, job: &Job) -> Result<bool> {
    let selection = Selection {
        as_of: table.selection.as_of,
        ..Selection::everything()
    };
    let source = table.provider.create_source(&selection, job)?;
    Ok(source.read_rows(&selection.rows)?.next_batch()?.is_none())
}

/// Whether an application is writing to the table, and so may also have deleted its missing cells.
pub(super) fn has_live_writes(counts: &CellCounts, repair: RepairOptions) -> bool {
    counts.counts.get(NEWER) > 0 && !repair.force && !repair.delete_newer
}
