//! Waits until every cluster of a replicated table has the earlier writes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use googleapis_tonic_google_bigtable_admin_v2::google::bigtable::admin::v2 as admin;
use hb2bt_runtime::Backoff;
use tonic::Code;

use crate::error::{Error, Result};
use crate::rpc::{Method, TableContext, call_admin_method};

/// Each poll counts against the per-minute quota of admin reads.
const POLL_BACKOFF: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
const LOG_INTERVAL: Duration = Duration::from_secs(30);

pub(crate) fn wait_for_consistency(
    table: &Arc<TableContext>,
    timeout: Option<Duration>,
) -> Result<Option<Duration>> {
    let (start_time, name) = (Instant::now(), &table.table_name);
    let request = admin::GenerateConsistencyTokenRequest { name: name.clone() };
    let unimplemented = Some(Code::Unimplemented);
    let Some(admin::GenerateConsistencyTokenResponse { consistency_token }) = call_admin_method(
        table,
        Method::GenerateConsistencyToken,
        &request,
        unimplemented,
    )?
    else {
        return Ok(None);
    };
    let request = admin::CheckConsistencyRequest {
        name: name.clone(),
        consistency_token,
        mode: None,
    };
    let (mut backoff, mut next_log_time) = (POLL_BACKOFF, Duration::ZERO);
    loop {
        let Some(admin::CheckConsistencyResponse { consistent }) =
            call_admin_method(table, Method::CheckConsistency, &request, unimplemented)?
        else {
            return Ok(None);
        };
        let elapsed = start_time.elapsed();
        if consistent {
            return Ok(Some(elapsed));
        }
        let remaining = timeout.map_or(Duration::MAX, |timeout| timeout.saturating_sub(elapsed));
        if remaining.is_zero() {
            return Err(Error::FailedPrecondition(format!(
                "the clusters of {name} are not consistent after {elapsed:.0?}; check the instance's \
                 replication latency and the health of each cluster"
            )));
        }
        if elapsed >= next_log_time {
            let (table_id, seconds) = (&table.table_id, elapsed.as_secs());
            tracing::info!(
                "Waiting for table {table_id:?} to replicate to all clusters ({seconds} s so far)."
            );
            next_log_time = elapsed + LOG_INTERVAL;
        }
        let delay = backoff.next_delay().min(remaining);
        table.block_on(async {
            tokio::time::sleep(delay).await;
            Ok(())
        })?;
    }
}
