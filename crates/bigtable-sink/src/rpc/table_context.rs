//! The connection, resource names and cancellation token that the calls for one table use.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::connection::Connection;
use crate::error::{Error, Result};

pub(crate) struct TableContext {
    pub table_id: String,
    /// `projects/PROJECT/instances/INSTANCE`.
    pub instance_name: String,
    /// `projects/PROJECT/instances/INSTANCE/tables/TABLE`.
    pub table_name: String,
    /// The table's family names and the time at which they were fetched.
    pub cached_family_names: Mutex<Option<(BTreeSet<String>, Instant)>>,
    pub(super) connection: Arc<Connection>,
    cancellation: CancellationToken,
}

impl TableContext {
    pub fn new(
        connection: Arc<Connection>,
        cancellation: CancellationToken,
        table_id: String,
    ) -> Self {
        let config = &connection.config;
        let instance_name = format!("projects/{}/instances/{}", config.project, config.instance);
        Self {
            table_name: format!("{instance_name}/tables/{}", table_id.escape_debug()),
            instance_name,
            table_id,
            cached_family_names: Mutex::default(),
            connection,
            cancellation,
        }
    }

    /// The app profile id. The empty string selects the instance's default profile.
    pub fn app_profile_id(&self) -> &str {
        let app_profile = self.connection.config.app_profile.as_deref();
        app_profile.unwrap_or_default()
    }

    /// Polls `future` on the calling thread until it completes or the token is cancelled.
    pub fn block_on<T>(&self, future: impl Future<Output = Result<T>>) -> Result<T> {
        hb2bt_runtime::block_on(self.cancellation.run_until_cancelled(future))?
            .unwrap_or(Err(Error::Cancelled))
    }
}
