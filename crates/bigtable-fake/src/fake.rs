//! The public handle that starts, configures, inspects and stops a fake server.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, SystemTime};

use tokio::runtime::{Builder, Runtime};
use tonic::{Code, Status};

use crate::state::ServerState;
use crate::{
    Capacity, Counters, Error, Fault, Faults, GcRule, Options, RecordedCall, Table, server,
};

/// A running fake that serves the data API and the table admin API on one port. It accepts every
/// project and instance name. Dropping it closes the port and all connections.
pub struct Fake {
    address: SocketAddr,
    state: Arc<ServerState>,
    _runtime: OwnedRuntime,
}

/// A tokio runtime that shuts down on a separate thread, because dropping a runtime inside another
/// runtime panics.
struct OwnedRuntime(Option<Runtime>);

impl Drop for OwnedRuntime {
    fn drop(&mut self) {
        let runtime = self.0.take();
        let _ = thread::spawn(move || drop(runtime)).join();
    }
}

impl Fake {
    /// Starts the server. The port accepts connections as soon as this function returns.
    pub fn start(options: Options) -> Result<Self, Error> {
        let tls = options
            .tls
            .as_ref()
            .map(server::build_tls_acceptor)
            .transpose()?;
        let port = options.port;
        let state = Arc::new(ServerState::new(options));
        let listen = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
            listener.set_nonblocking(true)?;
            let address = listener.local_addr()?;
            // Use at least two workers, so that one large request does not block all connections.
            let worker_count =
                thread::available_parallelism().map_or(2, |cores| cores.get().max(2));
            let runtime = Builder::new_multi_thread()
                .worker_threads(worker_count)
                .thread_name("bigtable-fake")
                .enable_all()
                .build()?;
            let handle = runtime.handle().clone();
            let owned_runtime = OwnedRuntime(Some(runtime));
            let _context = handle.enter();
            let listener = tokio::net::TcpListener::from_std(listener)?;
            handle.spawn(server::accept_connections(listener, tls, state.clone()));
            Ok((address, owned_runtime))
        };
        let (address, _runtime) = listen().map_err(|cause| Error::Listen { port, cause })?;
        Ok(Self {
            address,
            state,
            _runtime,
        })
    }

    /// Returns the listening address. Its string form is the value for `BIGTABLE_EMULATOR_HOST`.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Replaces the configuration of random faults. [`Faults::default`] disables them.
    pub fn set_faults(&self, faults: Faults) {
        self.state.fault_injector.lock().faults = faults;
    }

    /// Appends `faults` to a queue. Each fault is injected, in order, into the next call whose
    /// method it applies to.
    pub fn inject_faults(&self, faults: impl IntoIterator<Item = Fault>) {
        self.state
            .fault_injector
            .lock()
            .queued_faults
            .extend(faults);
    }

    /// Sets the write capacity. `None` removes the limit.
    pub fn set_capacity(&self, capacity: Option<Capacity>) {
        self.state.write_queue.lock().set_capacity(capacity);
    }

    /// While `outage` is true, every new call fails with UNAVAILABLE.
    pub fn set_outage(&self, outage: bool) {
        self.state.access_control.lock().outage = outage;
    }

    /// While `denied` is true, every new call fails with PERMISSION_DENIED.
    pub fn set_permission_denied(&self, denied: bool) {
        self.state.access_control.lock().permission_denied = denied;
    }

    /// Sets the required bearer token. A call without `token` fails with UNAUTHENTICATED. `None`
    /// disables authentication.
    pub fn set_token(&self, token: Option<&str>) {
        self.state.access_control.lock().token = token.map(str::to_owned);
    }

    /// Replaces the set of rejected row keys. A write request that contains one of `keys` fails as
    /// a whole with INVALID_ARGUMENT.
    pub fn set_rejected_rows(&self, keys: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        let keys = keys.into_iter().map(|key| key.as_ref().to_vec());
        self.state.access_control.lock().rejected_rows = keys.collect();
    }

    /// Fails the next `call_count` calls of `method`, such as `GetTable`, with `code` and
    /// `message`. It replaces the previous setting for that method.
    pub fn fail_calls(&self, method: &str, code: Code, message: &str, call_count: usize) {
        let failure = (Status::new(code, message), call_count);
        let mut access_control = self.state.access_control.lock();
        access_control
            .method_failures
            .insert(method.to_owned(), failure);
    }

    /// Sets the code that `MutateRows` reports for every entry, as the service does for a failure of
    /// the whole table. No entry is applied. `None` restores normal writes.
    pub fn set_entry_failure(&self, code: Option<Code>) {
        self.state.access_control.lock().entry_failure = code;
    }

    /// While `is_rejected` is true, a call that sets a rate limit feature flag fails with
    /// FAILED_PRECONDITION. This models an app profile with multi-cluster routing.
    pub fn set_rate_limit_flags_rejected(&self, is_rejected: bool) {
        self.state.access_control.lock().rejects_rate_limit_flags = is_rejected;
    }

    /// Resets the stream of the next `MutateRows` call, and applies its entries after `delay`. They
    /// are discarded if the call's `grpc-timeout` is shorter than `delay`.
    pub fn apply_next_write_late(&self, delay: Duration) {
        self.state.access_control.lock().late_write_delay = Some(delay);
    }

    /// Sets the lag of a second cluster, which serves all `ReadRows` calls and applies each write
    /// call after `lag`. The new lag also applies to pending writes. `None` removes that cluster.
    pub fn set_replication_lag(&self, lag: Option<Duration>) {
        *self.state.replication_lag.lock() = lag;
        for table in self.tables() {
            table
                .lock()
                .replication_log
                .replicate_writes(lag.unwrap_or_default());
        }
    }

    /// Returns a copy of the current counters.
    pub fn counters(&self) -> Counters {
        self.state.counters.lock().clone()
    }

    /// Returns the method and headers of the most recent 1,000 calls, oldest first.
    pub fn recorded_calls(&self) -> Vec<RecordedCall> {
        self.state
            .recorded_heads
            .lock()
            .iter()
            .map(RecordedCall::new)
            .collect()
    }

    /// Returns all tables, sorted by full name.
    pub fn tables(&self) -> Vec<Table> {
        self.state.tables.lock().values().cloned().collect()
    }

    /// Returns the first table whose full name or table id is `name_or_id`.
    pub fn table(&self, name_or_id: &str) -> Option<Table> {
        let mut tables = self.tables().into_iter();
        tables.find(|table| table.name() == name_or_id || table.id() == name_or_id)
    }

    /// Creates the table `name` (`projects/P/instances/I/tables/T`) directly, without an RPC.
    pub fn create_table<'a>(
        &self,
        name: &str,
        families: impl IntoIterator<Item = (&'a str, GcRule)>,
    ) -> Result<Table, Error> {
        let families = families.into_iter().map(|(name, rule)| (name.into(), rule));
        let table = self
            .state
            .create_table(name, families.collect(), Vec::new());
        table.map_err(Error::from_status)
    }

    /// Deletes the table that [`table`](Self::table) returns for `name_or_id`. Returns whether the
    /// table existed.
    pub fn delete_table(&self, name_or_id: &str) -> bool {
        let table = self.table(name_or_id);
        table.is_some_and(|table| self.state.tables.lock().remove(table.name()).is_some())
    }

    /// Deletes the cells that are eligible for garbage collection at `now`, and returns their
    /// count. The fake never collects garbage automatically, because the service can take a week to
    /// do so.
    pub fn collect_garbage(&self, now: SystemTime) -> usize {
        let tables = self.tables().into_iter();
        tables.map(|table| table.lock().collect_garbage(now)).sum()
    }
}
