//! One `ReadRows` operation, which resumes after the last complete row when a call fails.

use std::mem;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::RangeBounds;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use googleapis_tonic_google_bigtable_v2::google::bigtable::v2 as data;
use prost::Message;
use tonic::Code;

use super::chunk_merger::ChunkMerger;
use super::row::Row;
use crate::error::Result;
use crate::rpc::{FailureKind, Method, Operation, ResponseStream, RpcFailure, TableContext};
use crate::wire_format::{FieldValue, read_field};
use data::row_filter::{Chain, Filter};
use data::row_range::{EndKey, StartKey};

pub(super) type KeyRange = (Bound<Vec<u8>>, Bound<Vec<u8>>);

pub(super) enum ScanResult {
    /// A complete row was read.
    Row,
    /// No row remains.
    End,
    /// The next row is too large to read whole. Holds its key if the server reports it.
    TooLarge(Option<Vec<u8>>),
}

pub(super) struct Scan {
    /// The key range that remains to be read.
    pub key_range: KeyRange,
    pub filters: Vec<Filter>,
    /// A row of several cells that exceeds this size yields `ScanResult::TooLarge`.
    pub max_page_bytes: Option<usize>,
    remaining_row_count: Option<u64>,
    operation: Operation,
    stream: Option<ResponseStream>,
    /// The unparsed remainder of the current response message.
    message: Bytes,
    /// The `last_scanned_row_key` of `message`.
    last_scanned_key: Vec<u8>,
    merger: ChunkMerger,
}

impl Scan {
    pub fn new(
        table: &Arc<TableContext>,
        key_range: KeyRange,
        filters: Vec<Filter>,
        rows_limit: Option<u64>,
    ) -> Self {
        Self {
            key_range,
            filters,
            max_page_bytes: None,
            remaining_row_count: rows_limit,
            operation: Operation::new(table, Method::ReadRows),
            stream: None,
            message: Bytes::new(),
            last_scanned_key: Vec::new(),
            merger: ChunkMerger::default(),
        }
    }

    pub fn with_max_page_bytes(self, max_page_bytes: Option<usize>) -> Self {
        Self {
            max_page_bytes,
            ..self
        }
    }

    pub fn table(&self) -> &Arc<TableContext> {
        &self.operation.table
    }

    pub fn read_row(&mut self, row: &mut Row) -> Result<ScanResult> {
        while self.remaining_row_count != Some(0) {
            match self.merge_chunks(row) {
                Ok(true) => return Ok(ScanResult::Row),
                Ok(false) => {}
                Err(cause) => {
                    return Err(
                        RpcFailure::from_protocol_error(cause).into_error(&self.table().table_name)
                    );
                }
            }
            if self.merger.is_row_open()
                && !row.cells.is_empty()
                && self
                    .max_page_bytes
                    .is_some_and(|max_bytes| row.memory_bytes() > max_bytes)
            {
                (self.stream, self.merger) = (None, ChunkMerger::default());
                return Ok(ScanResult::TooLarge(None));
            }
            let table = self.table().clone();
            if let Some(result) = table.block_on(self.receive_with_retries())? {
                return Ok(result);
            }
        }
        self.stream = None;
        Ok(ScanResult::End)
    }

    /// Resumes the scan after `key`, and counts that row against the row limit.
    pub fn skip_row(&mut self, key: &[u8]) {
        self.resume_after(key);
        self.remaining_row_count = self.remaining_row_count.map(|rows| rows.saturating_sub(1));
    }

    fn resume_after(&mut self, key: &[u8]) {
        match &mut self.key_range.0 {
            Excluded(start) => key.clone_into(start),
            start => *start = Excluded(key.to_vec()),
        }
        self.operation.record_progress();
    }

    /// Merges chunks of the current message into `row`. Returns true if the row is complete, and
    /// false at the end of the message.
    fn merge_chunks(&mut self, row: &mut Row) -> Result<bool, &'static str> {
        let mut unparsed = &self.message[..];
        let mut is_complete = false;
        while !unparsed.is_empty() && !is_complete {
            match read_field(&mut unparsed)? {
                (1, FieldValue::Bytes(chunk)) => is_complete = self.merger.add_chunk(chunk, row)?,
                (2, FieldValue::Bytes(key)) => key.clone_into(&mut self.last_scanned_key),
                _ => {}
            }
        }
        self.message.advance(self.message.len() - unparsed.len());
        if is_complete {
            if !self.key_range.contains(&row.key) {
                return Err(
                    "row keys are not strictly increasing, or are outside the requested range",
                );
            }
            self.skip_row(&row.key);
        } else {
            let last_scanned_key = mem::take(&mut self.last_scanned_key);
            // A retry must read an uncommitted row again, so the resume key cannot advance past it.
            if !last_scanned_key.is_empty()
                && !self.merger.is_row_open()
                && self.key_range.contains(&last_scanned_key)
            {
                self.resume_after(&last_scanned_key);
            }
        }
        Ok(is_complete)
    }

    /// Stores the next response message and returns `None`, or returns the result that ends the
    /// call.
    async fn receive_with_retries(&mut self) -> Result<Option<ScanResult>> {
        loop {
            let failure = match self.try_receive_message().await {
                Ok(Some(message)) => {
                    self.message = message;
                    return Ok(None);
                }
                Ok(None) if !self.merger.is_row_open() => {
                    (self.remaining_row_count, self.stream) = (Some(0), None);
                    return Ok(Some(ScanResult::End));
                }
                Ok(None) => RpcFailure::new(
                    FailureKind::Transport,
                    "the response ended before commit_row",
                ),
                Err(failure) => failure,
            };
            self.stream = None;
            self.merger = ChunkMerger::default();
            match failure.kind {
                FailureKind::LargeRow(key) => return Ok(Some(ScanResult::TooLarge(key))),
                // The emulator sends each row as one message, which can exceed gRPC's size limit.
                FailureKind::Status(Code::ResourceExhausted)
                    if failure.message.contains("larger than max") =>
                {
                    return Ok(Some(ScanResult::TooLarge(None)));
                }
                _ => self.operation.wait_before_retry(failure).await?,
            }
        }
    }

    async fn try_receive_message(&mut self) -> Result<Option<Bytes>, RpcFailure> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            None => {
                let Some(request) = self.build_request() else {
                    return Ok(None);
                };
                let attempt = self
                    .operation
                    .start_attempt(vec![request.encode_to_vec().into()]);
                self.stream.insert(attempt.await?)
            }
        };
        self.operation.receive_message(stream).await
    }

    /// Returns the request for the remaining key range, or `None` if that range is empty.
    fn build_request(&self) -> Option<data::ReadRowsRequest> {
        let to_bytes = |key: &Vec<u8>| Bytes::copy_from_slice(key);
        let start_key = match &self.key_range.0 {
            Included(key) if !key.is_empty() => Some(StartKey::StartKeyClosed(to_bytes(key))),
            Excluded(key) => Some(StartKey::StartKeyOpen(to_bytes(key))),
            _ => None,
        };
        let end_key = match &self.key_range {
            (Included(start), Excluded(end)) if start >= end => return None,
            (Excluded(start), Included(end) | Excluded(end)) if start >= end => return None,
            (_, Included(key)) => Some(EndKey::EndKeyClosed(to_bytes(key))),
            (_, Excluded(key)) => Some(EndKey::EndKeyOpen(to_bytes(key))),
            (_, Unbounded) => None,
        };
        let to_row_filter = |filter| data::RowFilter {
            filter: Some(filter),
        };
        let mut filters: Vec<_> = self.filters.iter().cloned().map(to_row_filter).collect();
        Some(data::ReadRowsRequest {
            table_name: self.table().table_name.clone(),
            app_profile_id: self.table().app_profile_id().to_owned(),
            rows: Some(data::RowSet {
                row_keys: Vec::new(),
                row_ranges: vec![data::RowRange { start_key, end_key }],
            }),
            filter: match filters.len() {
                0 | 1 => filters.pop(),
                _ => Some(to_row_filter(Filter::Chain(Chain { filters }))),
            },
            rows_limit: (self
                .remaining_row_count
                .and_then(|rows| rows.try_into().ok()))
            .unwrap_or(0),
            ..Default::default()
        })
    }
}
