//! Pairs each new snapshot with the base snapshot of its table.

use hb2bt_core::{Job, Result, Selection, bail};

use crate::format::format_time;
use crate::job::name_mapping::{MappingNotes, NameMappingOptions, TableMapping, get_names};
use crate::source::Input;

/// The two snapshots of one table.
pub(super) struct SnapshotPair {
    pub base: TableMapping,
    pub current: TableMapping,
}

/// Pairs each of `inputs` with one of `bases`. Also returns the warnings of the name mapping.
pub(super) fn pair_snapshots(
    inputs: &[Input],
    bases: &[Input],
    selection: &Selection,
    name_mapping: &NameMappingOptions,
    job: &Job,
) -> Result<(Vec<SnapshotPair>, Vec<String>)> {
    let (mut pairs, mut notes) = (Vec::<SnapshotPair>::new(), MappingNotes::default());
    for input in inputs {
        let base = find_base(input, bases)?;
        let base_selection = restrict_families(selection, base, input, job)?;
        let base =
            name_mapping.map_input(base, &base_selection, job, &mut MappingNotes::default())?;
        let current_selection = restrict_families(selection, input, &base.input, job)?;
        let mut current = name_mapping.map_input(input, &current_selection, job, &mut notes)?;
        match [&base.input, input].map(|it| name_mapping.find_explicit_id(get_names(it))) {
            [Some(base_id), Some(table_id)] if base_id != table_id => bail!(
                InvalidArgument,
                "the table map sends {} to {base_id:?} and {} to {table_id:?}, but a catch-up changes one table; map both to it",
                base.input.label,
                input.label
            ),
            [Some(_), None] => current.table_id.clone_from(&base.table_id),
            _ => {}
        }
        pairs
            .iter()
            .try_for_each(|other| current.check_distinct(&other.current))?;
        pairs.push(SnapshotPair { base, current });
    }
    let is_paired = |base: &&Input| {
        pairs
            .iter()
            .any(|pair| pair.base.input.fingerprint.as_str() == base.fingerprint.as_str())
    };
    if let Some(base) = bases.iter().find(|base| !is_paired(base)) {
        bail!(
            InvalidArgument,
            "--since-snapshot selects {}, of table {}, and --snapshot selects no later snapshot of that table, \
             so it would not be caught up; select one, or narrow --since-snapshot",
            base.label,
            get_table_name(base)
        );
    }
    let sources = pairs
        .iter()
        .flat_map(|pair| [&pair.base.input, &pair.current.input]);
    notes
        .warnings
        .extend(name_mapping.describe_unused_entries(sources.map(get_names)));
    Ok((pairs, notes.warnings))
}

fn find_base<'a>(input: &Input, bases: &'a [Input]) -> Result<&'a Input> {
    let created = get_creation_time(input)?;

    let candidates: Vec<_> = bases
        .iter()
        .filter(|base| base.table == input.table)
        .collect();
    let [base] = candidates[..] else {
        let names = bases
            .iter()
            .map(|base| format!("{} of table {}", base.label, get_table_name(base)));
        bail!(
            InvalidArgument,
            "{} is a snapshot of table {}, and --since-snapshot names {} of that table ({}); \
             name the one that Bigtable holds",
            input.label,
            get_table_name(input),
            if candidates.is_empty() {
                "none"
            } else {
                "several"
            },
            Vec::from_iter(names).join(", ")
        );
    };
    let base_created = get_creation_time(base)?;
    if base_created > created || base.fingerprint.as_str() == input.fingerprint.as_str() {
        bail!(
            InvalidArgument,
            "snapshot {} of {} is not older than {} of {}; pass the older one to --since-snapshot, and the newer to --snapshot",
            base.label,
            format_time(base_created),
            input.label,
            format_time(created)
        );
    }
    Ok(base)
}

fn get_table_name(input: &Input) -> String {
    input
        .table
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default()
}

pub(super) fn get_creation_time(input: &Input) -> Result<i64> {
    match input.created {
        Some(created) if input.capabilities.supports_diff => Ok(created),
        _ => bail!(
            InvalidArgument,
            "a catch-up needs two snapshots that record their creation time, and {} is not one; \
             `hb2bt verify --repair` makes a table equal to any source",
            input.label
        ),
    }
}

/// Removes the selected families that only `other` has, since a family can be added or dropped
/// between the snapshots.
fn restrict_families(
    selection: &Selection,
    input: &Input,
    other: &Input,
    job: &Job,
) -> Result<Selection> {
    let (own_families, other_families) = (
        input.provider().list_families(job)?,
        other.provider().list_families(job)?,
    );
    let mut restricted = selection.clone();
    (restricted.families)
        .retain(|it| own_families.contains(&it.name) || !other_families.contains(&it.name));
    if restricted.families.is_empty() && !selection.families.is_empty() {
        bail!(
            InvalidArgument,
            "snapshot {} has none of the selected families; also select one that both snapshots have",
            input.label
        );
    }
    Ok(restricted)
}
