//! Sends batches until every entry is acknowledged or rejected. It retries transient failures, and
//! bisects a rejected request to isolate the invalid rows.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use googleapis_tonic_google_bigtable_v2::google::bigtable::v2 as data;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::{OnceCell, watch};
use tokio::time::sleep_until;
use tonic::Code;

use super::attempt_result::AttemptResult;
use super::batch::{Batch, Entry};
use super::flow::AttemptSample;
use super::outcome::{RejectedRow, WriteOutcome, decode_entry};
use super::rate_limiter::RequestSize;
use super::state::{InFlightPermit, WriterState};
use super::stats::TransientFailure;
use crate::error::{Error, Result};
use crate::rpc::{FailureKind, Method, Operation, RpcFailure};
use crate::table::Table;

/// Maximum size of the rejected rows that a batcher keeps in memory until it finishes. Exceeding it
/// indicates a systematic error, and fails the writer.
const MAX_REJECTED_BYTES: usize = 256 << 20;
/// A batch of several rows fails the writer if all its rows, or this many before any is accepted, are
/// rejected.
const MAX_INITIAL_REJECTIONS: usize = 100;

/// Sends the batches of one batcher, with one task per batch.
pub(super) struct BatchSender {
    state: Arc<WriterState>,
    table: Table,
    /// The encoded `table_name` and `app_profile_id` fields of every request.
    request_header: Bytes,
    /// Decremented only when all entries of a batch are acknowledged or rejected, so it never
    /// reaches 0 after an error.
    pending_batch_count: watch::Sender<usize>,
    /// The rejected rows, and their total size in bytes.
    rejected_rows: Mutex<(Vec<RejectedRow>, usize)>,
    resource_names_validated: OnceCell<()>,
}

impl BatchSender {
    pub fn new(state: &Arc<WriterState>, table: &Table) -> Arc<Self> {
        let request_header = data::MutateRowsRequest {
            table_name: table.context.table_name.clone(),
            app_profile_id: table.context.app_profile_id().to_owned(),
            ..Default::default()
        };
        Arc::new(Self {
            state: state.clone(),
            table: table.clone(),
            request_header: request_header.encode_to_vec().into(),
            pending_batch_count: watch::Sender::new(0),
            rejected_rows: Mutex::default(),
            resource_names_validated: OnceCell::new(),
        })
    }

    pub fn send_batch(self: &Arc<Self>, permit: InFlightPermit, batch: Batch) {
        self.pending_batch_count.send_modify(|count| *count += 1);
        permit.spawn_task(self.clone().send_with_retries(batch), None);
    }

    /// Runs `callback` when all batches sent so far are complete. It never runs if the writer fails
    /// first.
    pub fn spawn_completion_callback(
        self: &Arc<Self>,
        callback: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        let mut pending_batch_count = self.pending_batch_count.subscribe();
        let batch_sender = self.clone();
        let completion = async move {
            let _ = pending_batch_count.wait_for(|&count| count == 0).await;
            batch_sender.state.check_error()
        };
        self.state
            .acquire_empty_permit()?
            .spawn_task(completion, Some(Box::new(callback)));
        Ok(())
    }

    pub fn wait_until_complete(self: &Arc<Self>) -> Result<()> {
        let (done_sender, receiver) = std::sync::mpsc::channel();
        self.spawn_completion_callback(move || _ = done_sender.send(()))?;
        receiver
            .recv()
            .map_err(|_| self.state.record_error(Error::Cancelled))
    }

    pub fn take_outcome(&self) -> WriteOutcome {
        let mut rejected_rows = std::mem::take(&mut self.rejected_rows.lock().0);
        rejected_rows.sort_by(|left, right| left.key.cmp(&right.key));
        rejected_rows.dedup_by(|chunk, row| {
            let is_same_row = chunk.key == row.key;
            if is_same_row {
                row.mutations.append(&mut chunk.mutations);
            }
            is_same_row
        });
        WriteOutcome { rejected_rows }
    }

    async fn send_with_retries(self: Arc<Self>, batch: Batch) -> Result<()> {
        let (encoded_entries, entry_count) = (Bytes::from_owner(batch.buffer), batch.entries.len());
        let mut operation = Operation::new(
            &self.table.context,
            Method::MutateRows {
                requests_rate_limit_info: false,
            },
        );
        let mut pending_groups = vec![batch.entries];
        let (mut rejected_count, mut has_acknowledged_entry) = (0, false);
        // True while a rejected request is repeated without the rate limit flags.
        let mut omits_flags = false;
        let mut expiry_time = None;
        while let Some(mut entries) = pending_groups.pop() {
            // A retry is not split: its routing cookies and delay apply to exactly these entries.
            if !operation.is_retrying() && !omits_flags {
                pending_groups.extend(self.split_oversized_group(&mut entries));
            }
            let accepts_flags = self.state.stats.lock().accepts_rate_limit_flags;
            let has_flow_control = self.state.rate_limiter.has_flow_control();
            let sends_flags = has_flow_control && !omits_flags && accepts_flags != Some(false);
            operation.method = Method::MutateRows {
                requests_rate_limit_info: sends_flags,
            };
            let mut attempt = self
                .send_attempt(&mut operation, &encoded_entries, &entries)
                .await;
            expiry_time = expiry_time.max(attempt.expiry_time);
            if !attempt.acknowledged.is_empty() {
                has_acknowledged_entry = true;
                if has_flow_control {
                    self.state
                        .stats
                        .lock()
                        .accepts_rate_limit_flags
                        .get_or_insert(sends_flags);
                }
            }
            if sends_flags && accepts_flags.is_none() && attempt.is_request_rejected() {
                omits_flags = true;
                pending_groups.push(entries);
                continue;
            }
            if let Some(failure) = attempt.permanent_failure {
                return Err(failure.into_error(&self.table.context.table_name));
            }
            if attempt.retryable.len() < entries.len() {
                operation.record_progress();
                omits_flags = false;
            }
            if let Some(rejection) = attempt.rejection {
                self.check_resource_names().await?;
                attempt.rejected.sort_unstable_by_key(|entry| entry.start);
                if let [entry] = entries[..] {
                    rejected_count += 1;
                    if !has_acknowledged_entry
                        && rejected_count >= entry_count.clamp(2, MAX_INITIAL_REJECTIONS)
                    {
                        return Err(self.to_batch_rejected_error(rejected_count, &rejection));
                    }
                    self.record_rejected_row(&encoded_entries, entry, &rejection)?;
                } else {
                    let second_half = attempt.rejected.split_off(attempt.rejected.len() / 2);
                    let halves = [second_half, attempt.rejected];
                    pending_groups.extend(halves.into_iter().filter(|half| !half.is_empty()));
                }
            }
            if let Some(failure) = attempt.transient_failure {
                attempt.retryable.sort_unstable_by_key(|entry| entry.start);
                pending_groups.push(attempt.retryable);
                if let Some(progress_time) = self.state.stats.lock().last_progress_time {
                    operation.postpone_retry_timeout(progress_time);
                }
                operation.wait_before_retry(failure).await?;
            }
        }
        match expiry_time {
            Some(time) if batch.is_barrier => sleep_until(time.into()).await,
            _ => self.state.record_abandoned_call(expiry_time),
        }
        self.pending_batch_count.send_modify(|count| *count -= 1);
        Ok(())
    }

    /// Splits off and returns the entries beyond the current batch limits, if they are the majority.
    /// Those limits may have decreased since the batch was filled.
    fn split_oversized_group(&self, entries: &mut Vec<Entry>) -> Option<Vec<Entry>> {
        let limits = self.state.rate_limiter.compute_batch_limits();
        let start = entries[0].start;
        let fitting_count = entries
            .partition_point(|entry| ((entry.start - start) as usize) < limits.max_bytes)
            .min(limits.max_rows);
        (fitting_count * 2 < entries.len()).then(|| entries.split_off(fitting_count))
    }

    fn to_batch_rejected_error(&self, rejected_count: usize, rejection: &RpcFailure) -> Error {
        Error::Rejected {
            table: self.table.context.table_name.clone(),
            cause: format!(
                "{rejected_count} consecutive rows were each rejected, and no row of their batch was \
                 accepted, which indicates a failure of the whole table; the last error was: {rejection}"
            ),
        }
    }

    async fn send_attempt(
        &self,
        operation: &mut Operation,
        encoded_entries: &Bytes,
        entries: &[Entry],
    ) -> AttemptResult {
        let sum_bytes = |entries: &[Entry]| entries.iter().map(Entry::len).sum::<usize>();
        let sent_bytes = sum_bytes(entries);
        let size = RequestSize {
            bytes: sent_bytes,
            row_count: entries.len(),
            mutation_count: entries
                .iter()
                .map(|entry| entry.mutation_count as usize)
                .sum(),
        };
        let permit = self.state.rate_limiter.acquire_permit(size).await;
        let mut attempt = AttemptResult::default();
        let mut pending: Vec<_> = entries.iter().copied().map(Some).collect();
        let call = async {
            let mut segments = vec![self.request_header.clone()];
            for adjacent in entries.chunk_by(|previous, next| previous.end == next.start) {
                let (start, end) = (adjacent[0].start, adjacent[adjacent.len() - 1].end);
                segments.push(encoded_entries.slice(start as usize..end as usize));
            }
            let mut stream = operation.start_attempt(segments).await?;
            while let Some(response) = operation.receive_message(&mut stream).await? {
                attempt.record_response(&response, &mut pending)?;
            }
            Ok(())
        };
        let call_failure = call.await.err();
        let pending: Vec<_> = pending.into_iter().flatten().collect();
        if !pending.is_empty() {
            if call_failure
                .as_ref()
                .is_some_and(RpcFailure::is_call_abandoned)
            {
                attempt.expiry_time = operation.compute_attempt_expiry_time();
            }
            let to_missing_entries_failure = || {
                RpcFailure::new(
                    FailureKind::Transport,
                    "the MutateRows response has no status for some entries",
                )
            };
            let failure = call_failure.unwrap_or_else(to_missing_entries_failure);
            attempt.record_failure(&pending, failure);
        }

        let acknowledged_bytes = sum_bytes(&attempt.acknowledged);
        permit.record_sample(&AttemptSample {
            sent_bytes,
            acknowledged_bytes,
            is_throttled: attempt.is_throttled,
            rate_limit_info: attempt.rate_limit_info,
        });
        let mut stats = self.state.stats.lock();
        for entry in &attempt.acknowledged {
            stats.row_count += u64::from(entry.ends_row);
            stats.mutation_count += u64::from(entry.mutation_count);
        }
        stats.byte_count += acknowledged_bytes as u64;
        stats.call_count += 1;
        stats.retry_count += u64::from(attempt.transient_failure.is_some());
        stats.throttled_call_count += u64::from(attempt.is_throttled);
        stats.rate_limit_info_count += u64::from(attempt.rate_limit_info.is_some());
        let time = Instant::now();
        if acknowledged_bytes > 0 {
            stats.last_progress_time = Some(time);
        }
        if let Some(failure) = &attempt.transient_failure {
            stats.last_failure = Some(TransientFailure {
                message: failure.to_string(),
                time,
            });
        }
        attempt
    }

    /// Fails if the instance, table or app profile name is invalid. Invalid names and invalid rows
    /// both cause INVALID_ARGUMENT, so this sends a request that has no rows.
    async fn check_resource_names(&self) -> Result<()> {
        let validate = async || match self.table.call_sample_row_keys().await? {
            Err(failure) if failure.code() == Some(Code::InvalidArgument) => {
                Err(failure.into_error(&self.table.context.table_name))
            }
            _ => Ok(()),
        };
        self.resource_names_validated
            .get_or_try_init(validate)
            .await
            .copied()
    }

    fn record_rejected_row(
        &self,
        encoded_entries: &[u8],
        entry: Entry,
        failure: &RpcFailure,
    ) -> Result<()> {
        let (key, mutations) =
            decode_entry(&encoded_entries[entry.start as usize..entry.end as usize])?;
        let reason = failure.to_string();
        let (rows, rejected_bytes) = &mut *self.rejected_rows.lock();
        if *rejected_bytes > MAX_REJECTED_BYTES {
            return Err(Error::Rejected {
                table: self.table.context.table_name.clone(),
                cause: format!(
                    "{} rejected rows exceed the limit of {} MiB; the last error was: {reason}",
                    rows.len(),
                    MAX_REJECTED_BYTES >> 20
                ),
            });
        }
        *rejected_bytes += entry.len() + reason.len() + size_of_val(&mutations[..]);
        rows.push(RejectedRow {
            key,
            reason,
            mutations,
        });
        self.state.stats.lock().rejected_row_count += 1;
        Ok(())
    }
}
