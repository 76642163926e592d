//! The `MutateRows` and `MutateRow` handlers. A request is validated completely before any entry is
//! applied, so entries are atomic.

use std::time::Duration;

use tonic::{Code, Status};

use super::call::Call;
use crate::capacity::WriteSize;
use crate::fault_injector::FaultPlan;
use crate::limits::{self, require};
use crate::state::ServerState;
use crate::storage::mutation::{
    apply_entry, build_entry, iter_mutations, validate_entry, validate_entry_families,
};
use crate::v2::mutate_rows_request::Entry;
use crate::v2::mutation::Mutation;
use crate::{Fault, Table, rpc, v2};

/// Whether one entry is applied, and the code that is reported for it. `None` omits the result.
#[derive(Clone, Copy)]
struct EntryOutcome {
    is_applied: bool,
    reported_code: Option<Code>,
}

const SUCCESS: EntryOutcome = EntryOutcome {
    is_applied: true,
    reported_code: Some(Code::Ok),
};

pub async fn mutate_rows(call: &mut Call<'_>) -> Result<(), Status> {
    let request: v2::MutateRowsRequest = call.decode_request()?;
    let table = call.resolve_table(&request.table_name, &request.app_profile_id)?;
    let late_write_delay = call.state.access_control.lock().late_write_delay.take();
    if let Some(delay) = late_write_delay {
        return apply_entries_late(call, &table, request.entries, delay).await;
    }
    let write = enqueue_write(call.state, &request.entries)?;
    let outcomes = plan_entry_outcomes(&mut call.fault_plan, request.entries.len());
    let apply_result = apply_entries(call.state, &table, request.entries, &outcomes);
    write.wait_for_completion().await;

    let build_result = |(index, outcome): (usize, &EntryOutcome)| {
        let (code, message) = match &apply_result {
            Err(status) => (status.code(), status.message()),
            Ok(()) if outcome.reported_code? == Code::Ok => (Code::Ok, ""),
            Ok(()) => (outcome.reported_code?, "injected fault FailedEntries"),
        };
        let status = rpc::Status {
            code: code.into(),
            message: message.to_owned(),
            details: Vec::new(),
        };
        Some(v2::mutate_rows_response::Entry {
            index: index as i64,
            status: Some(status),
        })
    };
    let mut results: Vec<_> = outcomes
        .iter()
        .enumerate()
        .filter_map(build_result)
        .collect();
    // The protocol specifies neither the order of the results nor the number of response messages.
    call.fault_plan.rng.shuffle(&mut results);
    results.truncate(call.choose_result_count(results.len()));
    let supports_rate_limit =
        call.features.mutate_rows_rate_limit || call.features.mutate_rows_rate_limit2;
    let rate_limit_info = call
        .state
        .write_queue
        .lock()
        .compute_rate_limit()
        .filter(|_| supports_rate_limit);
    for entries in results.chunks(results.len().div_ceil(2).clamp(1, 10_000)) {
        let entries = entries.to_vec();
        call.response_stream
            .send(&v2::MutateRowsResponse {
                entries,
                rate_limit_info,
            })
            .await?;
    }
    Ok(())
}

pub async fn mutate_row(call: &mut Call<'_>) -> Result<(), Status> {
    let request: v2::MutateRowRequest = call.decode_request()?;
    let table = call.resolve_table(&request.table_name, &request.app_profile_id)?;
    let entries = vec![build_entry(request.row_key, request.mutations)];
    let write = enqueue_write(call.state, &entries)?;
    apply_entries(call.state, &table, entries, &[SUCCESS])?;
    write.wait_for_completion().await;
    call.send_unary_response(&v2::MutateRowResponse {}).await
}

/// Resets the call's stream, and applies `entries` after `delay` unless the call times out first.
async fn apply_entries_late(
    call: &mut Call<'_>,
    table: &Table,
    entries: Vec<Entry>,
    delay: Duration,
) -> Result<(), Status> {
    call.response_stream.reset();
    entries.iter().try_for_each(validate_entry)?;
    if call.parse_timeout().is_some_and(|timeout| timeout < delay) {
        return Ok(());
    }
    tokio::time::sleep(delay).await;
    let outcomes = vec![SUCCESS; entries.len()];
    apply_entries(call.state, table, entries, &outcomes)
}

/// A write whose mutations count as outstanding until it is dropped.
struct QueuedWrite<'a> {
    state: &'a ServerState,
    mutation_count: u64,
    latency: Duration,
}

impl QueuedWrite<'_> {
    /// Sleeps for `latency`. Skips a zero latency, because tokio would sleep until its next
    /// millisecond tick.
    async fn wait_for_completion(self) {
        if !self.latency.is_zero() {
            tokio::time::sleep(self.latency).await;
        }
    }
}

impl Drop for QueuedWrite<'_> {
    fn drop(&mut self) {
        self.state.counters.lock().outstanding_mutation_count -= self.mutation_count;
    }
}

fn measure_entries<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> WriteSize {
    let measure_mutation = |mutation: &Mutation| match mutation {
        Mutation::SetCell(cell) => cell.column_qualifier.len() + cell.value.len(),
        Mutation::DeleteFromColumn(delete) => delete.column_qualifier.len(),
        _ => 0,
    };
    entries
        .into_iter()
        .fold(WriteSize::default(), |size, entry| WriteSize {
            entry_count: size.entry_count + 1,
            mutation_count: size.mutation_count + entry.mutations.len() as u64,
            bytes: size.bytes
                + (entry.row_key.len() + iter_mutations(entry).map(measure_mutation).sum::<usize>())
                    as u64,
        })
}

/// Validates `entries` and adds them to the write queue.
fn enqueue_write<'a>(state: &'a ServerState, entries: &[Entry]) -> Result<QueuedWrite<'a>, Status> {
    require!(!entries.is_empty(), "entries must not be empty");
    let size = measure_entries(entries);
    limits::check_limit(
        "mutations in a request",
        size.mutation_count as usize,
        limits::MAX_MUTATIONS,
    )?;
    entries.iter().try_for_each(validate_entry)?;
    let rejected_rows = state.access_control.lock().rejected_rows.clone();
    require!(
        !entries
            .iter()
            .any(|entry| rejected_rows.contains(&entry.row_key[..])),
        "the request contains a row key that is always rejected"
    );
    let throttle_call = |message: &str| {
        state.counters.lock().throttled_call_count += 1;
        Status::resource_exhausted(message)
    };
    let mut write = QueuedWrite {
        state,
        mutation_count: size.mutation_count,
        latency: Duration::ZERO,
    };
    let outstanding_count = {
        let mut counters = state.counters.lock();
        counters.outstanding_mutation_count += size.mutation_count;
        counters.outstanding_mutation_count
    };
    if outstanding_count > limits::MAX_OUTSTANDING_MUTATIONS {
        return Err(throttle_call(&format!(
            "{outstanding_count} outstanding mutations exceed the limit of {}",
            limits::MAX_OUTSTANDING_MUTATIONS
        )));
    }
    let latency = state.write_queue.lock().enqueue(size);
    write.latency = latency.ok_or_else(|| {
        throttle_call("the write queue is full: the request exceeds the configured capacity")
    })?;
    Ok(write)
}

/// Plans the outcome of each entry. A per-entry fault affects one random entry, and each other
/// entry with probability 1/4.
fn plan_entry_outcomes(fault_plan: &mut FaultPlan, entry_count: usize) -> Vec<EntryOutcome> {
    let fault_codes: &[_] = match fault_plan.fault {
        Some(Fault::FailedEntries) => &[
            Some(Code::Unavailable),
            Some(Code::DeadlineExceeded),
            Some(Code::Aborted),
            Some(Code::ResourceExhausted),
        ],
        Some(Fault::OmittedEntries) => &[None],
        _ => return vec![SUCCESS; entry_count],
    };
    let rng = &mut fault_plan.rng;
    let faulty_index = rng.usize(..entry_count);
    let plan_outcome = |index| match index == faulty_index || rng.u8(..4) == 0 {
        true => EntryOutcome {
            is_applied: rng.u8(..4) == 0,
            reported_code: fault_codes[rng.usize(..fault_codes.len())],
        },
        false => SUCCESS,
    };
    (0..entry_count).map(plan_outcome).collect()
}

/// Applies the entries whose outcome has `is_applied`. Applies none if any entry refers to a
/// missing family or sets a cell in an aggregate family.
fn apply_entries(
    state: &ServerState,
    table: &Table,
    entries: Vec<Entry>,
    outcomes: &[EntryOutcome],
) -> Result<(), Status> {
    if let Some(code) = state.access_control.lock().entry_failure {
        return Err(Status::new(code, "simulated failure of the whole table"));
    }
    let replication_lag = state.replication_lag();
    let mut table_data = table.lock();
    if !table_data.aggregate_families.is_empty() {
        let sets_aggregate = |mutation: &Mutation| matches!(mutation, Mutation::SetCell(cell) if table_data.aggregate_families.contains(&cell.family_name));
        require!(
            !entries.iter().flat_map(iter_mutations).any(sets_aggregate),
            "the request contains a SetCell for a family with an aggregate type"
        );
    }
    entries
        .iter()
        .try_for_each(|entry| validate_entry_families(entry, &table_data.families))?;
    let entries = entries.into_iter().zip(outcomes);
    let entries: Vec<_> = entries
        .filter(|(_, outcome)| outcome.is_applied)
        .map(|(entry, _)| entry)
        .collect();
    let size = measure_entries(&entries);
    if !state.options.count_only {
        // The service does not guarantee the order of entries, even within one row. Reverse order
        // detects a client that depends on it.
        for entry in entries.into_iter().rev() {
            if let Some(lag) = replication_lag {
                let previous_row = table_data.rows.get(&entry.row_key).cloned();
                table_data.replication_log.replicate_writes(lag);
                table_data
                    .replication_log
                    .record_write(entry.row_key.clone(), previous_row);
            }
            apply_entry(entry, &mut table_data);
        }
    }
    drop(table_data);
    let mut counters = state.counters.lock();
    counters.entry_count += size.entry_count;
    counters.mutation_count += size.mutation_count;
    counters.bytes_written += size.bytes;
    Ok(())
}
