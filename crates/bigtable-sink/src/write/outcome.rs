//! The result of a batcher's writes: the rejected rows, with their decoded mutations.

use googleapis_tonic_google_bigtable_v2::google::bigtable::v2 as data;
use prost::Message;

use crate::error::{Error, Result};
use data::mutation::Mutation as MutationProto;

/// The result of a finished [`Batcher`](crate::Batcher). Bigtable has acknowledged every mutation
/// that is not in `rejected_rows`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WriteOutcome {
    /// The rejected rows, sorted by row key.
    pub rejected_rows: Vec<RejectedRow>,
}

/// A row that the server rejected permanently, even in a request with no other row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RejectedRow {
    /// The row key.
    pub key: Vec<u8>,
    /// The server's message and status code.
    pub reason: String,
    /// The mutations that were not applied: all of the row's, unless the row was sent in chunks.
    pub mutations: Vec<Mutation>,
}

/// A mutation that was passed to a [`Batcher`](crate::Batcher).
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Mutation {
    SetCell {
        family: String,
        qualifier: Vec<u8>,
        timestamp_micros: i64,
        value: Vec<u8>,
    },
    /// For a deleted timestamp range, `timestamp_micros` is the start of the range.
    DeleteCell {
        family: String,
        qualifier: Vec<u8>,
        timestamp_micros: i64,
    },
    DeleteFamily {
        family: String,
    },
}

/// Decodes the row key and mutations of an entry that a batcher encoded.
pub(super) fn decode_entry(entry: impl bytes::Buf) -> Result<(Vec<u8>, Vec<Mutation>)> {
    let to_error = || Error::Internal("cannot decode an encoded MutateRows entry".to_owned());
    let request = data::MutateRowsRequest::decode(entry).ok();
    let entry = request.and_then(|mut request| request.entries.pop());
    let entry = entry.ok_or_else(to_error)?;
    let convert_mutation = |mutation: data::Mutation| match mutation.mutation {
        Some(MutationProto::SetCell(cell)) => Ok(Mutation::SetCell {
            family: cell.family_name,
            qualifier: cell.column_qualifier.into(),
            timestamp_micros: cell.timestamp_micros,
            value: cell.value.into(),
        }),
        Some(MutationProto::DeleteFromColumn(column)) => Ok(Mutation::DeleteCell {
            family: column.family_name,
            qualifier: column.column_qualifier.into(),
            timestamp_micros: column.time_range.unwrap_or_default().start_timestamp_micros,
        }),
        Some(MutationProto::DeleteFromFamily(family)) => Ok(Mutation::DeleteFamily {
            family: family.family_name,
        }),
        _ => Err(to_error()),
    };
    let mutations = entry.mutations.into_iter().map(convert_mutation);
    Ok((entry.row_key.into(), mutations.collect::<Result<_>>()?))
}
