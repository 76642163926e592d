//! The entry point: a client for one Bigtable instance.

use std::fmt;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::error::Result;
use crate::rpc::{CallMonitor, Connection, TableContext};
use crate::table::Table;

/// A client for one Bigtable instance. Clones share the connections.
///
/// Its I/O runs on the threads of [`hb2bt_runtime`], so its blocking methods work both inside and
/// outside an async runtime.
#[derive(Clone)]
pub struct Client {
    connection: Arc<Connection>,
    pub(crate) cancellation: CancellationToken,
}

impl Client {
    /// Validates `config` and loads the credentials. The first call opens the first connection.
    pub fn connect(config: Config) -> Result<Self> {
        Ok(Self {
            connection: Arc::new(Connection::new(config)?),
            cancellation: CancellationToken::new(),
        })
    }

    /// Returns a handle to the table `id`, which need not exist yet.
    pub fn table(&self, id: impl Into<String>) -> Table {
        let (connection, cancellation) = (self.connection.clone(), self.cancellation.clone());
        Table::new(TableContext::new(connection, cancellation, id.into()))
    }

    /// The monitor of all calls on this client's connections.
    pub fn call_monitor(&self) -> &CallMonitor {
        &self.connection.call_monitor
    }

    /// Returns a client that shares this client's connections and is cancelled by `token` only.
    ///
    /// Once `token` is cancelled, every pending and later call of the returned client's tables,
    /// readers and writers fails with [`Error::Cancelled`](crate::Error::Cancelled). This client is
    /// not affected. A [`Writer`](crate::Writer) uses the token of the client passed to its
    /// constructor.
    #[must_use]
    pub fn with_cancellation(&self, token: CancellationToken) -> Self {
        Self {
            connection: self.connection.clone(),
            cancellation: token,
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client")
            .field(&self.connection.config)
            .finish()
    }
}
