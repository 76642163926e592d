//! Validates a `MutateRows` entry and applies its mutations to a table.

use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use prost::Message;
use tonic::Status;

use super::gc_rule::FamilyRules;
use super::row::Row;
use super::table_data::TableData;
use super::time_range::{to_inclusive_range, validate_time_range};
use crate::limits::{self, require};
use crate::v2;
use crate::v2::mutate_rows_request::Entry;
use crate::v2::mutation::Mutation;

/// The timestamp value that requests the server's current time.
const SERVER_TIME: i64 = -1;

pub fn build_entry(row_key: Bytes, mutations: Vec<v2::Mutation>) -> Entry {
    Entry {
        row_key,
        mutations,
        idempotency: None,
    }
}

pub fn iter_mutations(entry: &Entry) -> impl Iterator<Item = &Mutation> {
    entry
        .mutations
        .iter()
        .filter_map(|mutation| mutation.mutation.as_ref())
}

/// Validates `entry` against the service's limits.
pub fn validate_entry(entry: &Entry) -> Result<(), Status> {
    limits::validate_row_key(&entry.row_key)?;
    require!(
        !entry.mutations.is_empty(),
        "an entry must have at least one mutation"
    );
    for mutation in &entry.mutations {
        match &mutation.mutation {
            Some(Mutation::SetCell(cell)) => {
                limits::validate_qualifier(&cell.column_qualifier)?;
                limits::check_limit(
                    "bytes in a value",
                    cell.value.len(),
                    limits::MAX_VALUE_BYTES,
                )?;
                if cell.timestamp_micros != SERVER_TIME {
                    limits::validate_timestamp(cell.timestamp_micros)?;
                }
            }
            Some(Mutation::DeleteFromColumn(delete)) => {
                limits::validate_qualifier(&delete.column_qualifier)?;
                let range = delete.time_range.unwrap_or_default();
                validate_time_range(range)?;
                require!(
                    !to_inclusive_range(range).is_empty(),
                    "the time_range of DeleteFromColumn must not be empty"
                );
            }
            Some(Mutation::DeleteFromFamily(_) | Mutation::DeleteFromRow(_)) => {}
            Some(_) => {
                return Err(Status::unimplemented(
                    "the fake does not implement aggregate cells",
                ));
            }
            None => {
                return Err(Status::invalid_argument(
                    "a Mutation must have its mutation field set",
                ));
            }
        }
    }
    limits::check_limit(
        "bytes in an entry",
        entry.encoded_len(),
        limits::MAX_ENTRY_BYTES,
    )
}

/// Returns an error if `entry` refers to a family that is not in `families`.
pub fn validate_entry_families(entry: &Entry, families: &FamilyRules) -> Result<(), Status> {
    for mutation in iter_mutations(entry) {
        let family = match mutation {
            Mutation::SetCell(cell) => &cell.family_name,
            Mutation::DeleteFromColumn(delete) => &delete.family_name,
            Mutation::DeleteFromFamily(delete) => &delete.family_name,
            _ => continue,
        };
        if !families.contains_key(family) {
            limits::validate_family_name(family)?;
            return Err(Status::not_found(format!(
                "column family {family:?} not found"
            )));
        }
    }
    Ok(())
}

/// Applies the mutations of a validated `entry` in order.
pub fn apply_entry(entry: Entry, table_data: &mut TableData) {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    let now = now.as_millis() as i64 * 1_000;
    table_data.edit_row(entry.row_key, |row| {
        for mutation in entry.mutations {
            match mutation.mutation {
                Some(Mutation::SetCell(cell)) => {
                    let timestamp = match cell.timestamp_micros {
                        SERVER_TIME => now,
                        timestamp => timestamp,
                    };
                    row.set_cell(
                        cell.family_name,
                        cell.column_qualifier,
                        timestamp,
                        cell.value,
                    );
                }
                Some(Mutation::DeleteFromColumn(delete)) => {
                    let timestamps = to_inclusive_range(delete.time_range.unwrap_or_default());
                    row.delete_versions(&delete.family_name, &delete.column_qualifier, timestamps);
                }
                Some(Mutation::DeleteFromFamily(delete)) => row.delete_family(&delete.family_name),
                Some(Mutation::DeleteFromRow(_)) => *row = Row::default(),
                _ => unreachable!("validate_entry rejects all other mutations"),
            }
        }
    });
}
