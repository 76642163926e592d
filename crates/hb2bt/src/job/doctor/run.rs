//! The steps of `doctor`: it creates the scratch table, runs the checks and deletes the table.

use std::hash::{BuildHasher, RandomState};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use bigtable_sink::Client;
use hb2bt_core::{Error, Job, Result, bail};
use tokio_util::sync::CancellationToken;

use super::checks::{CHECKS, create_table};
use super::report::{DoctorCheck, DoctorReport};
use super::scratch_table::ScratchTable;
use crate::bigtable::{Address, BigtableOptions, Instance, convert_error};

/// Together with `CLEANUP_TIMEOUT`, this stays below one minute.
const CHECKS_TIMEOUT: Duration = Duration::from_secs(45);
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(14);
/// Shorter than `CHECKS_TIMEOUT`, so that a persistent failure is reported with its cause.
const DEFAULT_RETRY_TIMEOUT: Duration = Duration::from_secs(30);

/// Tests the instance `bigtable://PROJECT/INSTANCE` on a scratch table, in under a minute. It calls
/// `on_check` with each result, and accesses no other table.
///
/// It fails if the scratch table cannot be created or deleted. A failure in between is a check that
/// did not pass. The table is also deleted after `job` is cancelled.
pub fn doctor(
    address: &str,
    options: &BigtableOptions,
    job: &Job,
    mut on_check: impl FnMut(&DoctorCheck),
) -> Result<DoctorReport> {
    let parsed_address = Address::parse(address)?;
    if parsed_address.table.is_some() {
        bail!(
            InvalidArgument,
            "{address} names a table, but doctor uses only its own scratch table; write bigtable://PROJECT/INSTANCE"
        );
    }
    let options = BigtableOptions {
        retry_timeout: options.retry_timeout.or(Some(DEFAULT_RETRY_TIMEOUT)),
        ..options.clone()
    };
    let instance = Instance::connect(&parsed_address, &options)?;
    let table_id = format!("hb2bt-doctor-{:016x}", RandomState::new().hash_one(address));
    let mut checks = Vec::new();
    let mut add_check = |name, passed, detail| {
        on_check(checks.push_mut(DoctorCheck {
            name,
            passed,
            detail,
        }))
    };

    let mut may_have_table = false;
    let token = job.progress.cancellation_token().child_token();
    let result = run_with_timeout(instance.client(), token.clone(), CHECKS_TIMEOUT, |client| {
        let scratch = ScratchTable::new(client, &table_id);
        if scratch.table.get_families()?.is_some() {
            return Err(bigtable_sink::Error::FailedPrecondition(format!(
                "the scratch table {table_id:?} already exists; run the command again"
            )));
        }
        add_check(
            "admin endpoint",
            true,
            "it is reachable and accepts the credentials".to_owned(),
        );
        let created = create_table(&scratch);
        // A call that fails in any other way may still have created the table.
        may_have_table = !matches!(
            created,
            Err(bigtable_sink::Error::PermissionDenied { .. }
                | bigtable_sink::Error::NotFound { .. })
        );
        add_check("create table", true, created?);
        for (name, check) in CHECKS {
            match check(&scratch) {
                Ok(detail) => add_check(name, true, detail),
                Err(_) if token.is_cancelled() => {
                    add_check(name, false, "it was stopped before it finished".to_owned())
                }
                Err(difference) => add_check(name, false, difference.to_string()),
            }
        }
        Ok(())
    });
    let result = result.map_err(|error| match error {
        bigtable_sink::Error::Cancelled if job.progress.check_cancelled().is_ok() => Error::FailedPrecondition(format!(
            "cannot create the scratch table {table_id:?} within {CHECKS_TIMEOUT:?}; check the instance's health"
        )),
        error => convert_error(error),
    });
    if may_have_table {
        let delete_table = |client: Client| client.table(&table_id).delete();
        if let Err(error) = run_with_timeout(
            instance.client(),
            CancellationToken::new(),
            CLEANUP_TIMEOUT,
            delete_table,
        ) {
            let previous_error = result
                .err()
                .map(|error| format!("{error}. "))
                .unwrap_or_default();
            bail!(
                FailedPrecondition,
                "{previous_error}cannot delete the scratch table {table_id:?}: {error}. Delete it with `cbt deletetable {table_id}`"
            );
        }
    }
    result?;
    job.progress.check_cancelled()?;
    add_check("delete table", true, format!("deleted {table_id}"));
    Ok(DoctorReport {
        table: table_id,
        checks,
    })
}

/// Calls `operation` with a client that `token` cancels, and cancels `token` after `timeout`.
fn run_with_timeout<T>(
    client: &Client,
    token: CancellationToken,
    timeout: Duration,
    operation: impl FnOnce(Client) -> T,
) -> T {
    let client = client.with_cancellation(token.clone());
    let (_completion_sender, receiver) = mpsc::channel::<()>();
    thread::spawn(move || {
        if receiver.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
            token.cancel();
        }
    });
    operation(client)
}
