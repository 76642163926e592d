//! The server state that all calls share. No code holds two of its locks at the same time.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tonic::Status;

use crate::access_control::AccessControl;
use crate::capacity::WriteQueue;
use crate::fault_injector::FaultInjector;
use crate::retry_tracker::RetryTracker;
use crate::storage::FamilyRules;
use crate::{Counters, Options, Table, limits};

const MAX_RECORDED_CALLS: usize = 1_000;

pub struct ServerState {
    pub options: Options,
    pub tables: Mutex<BTreeMap<String, Table>>,
    pub access_control: Mutex<AccessControl>,
    pub fault_injector: Mutex<FaultInjector>,
    pub retry_tracker: Mutex<RetryTracker>,
    pub write_queue: Mutex<WriteQueue>,
    /// `None` if the instance has one cluster.
    pub replication_lag: Mutex<Option<Duration>>,
    pub counters: Mutex<Counters>,
    pub recorded_heads: Mutex<VecDeque<http::request::Parts>>,
}

impl ServerState {
    pub fn new(options: Options) -> Self {
        Self {
            tables: Mutex::default(),
            access_control: Mutex::new(AccessControl {
                token: options.token.clone(),
                ..AccessControl::default()
            }),
            fault_injector: Mutex::new(FaultInjector::new(options.faults.clone(), options.seed)),
            retry_tracker: Mutex::default(),
            write_queue: Mutex::new(WriteQueue::new(options.capacity)),
            replication_lag: Mutex::new(options.replication_lag),
            counters: Mutex::default(),
            recorded_heads: Mutex::default(),
            options,
        }
    }

    pub fn replication_lag(&self) -> Option<Duration> {
        *self.replication_lag.lock()
    }

    pub fn record_call(&self, head: &http::request::Parts) {
        let mut recorded_heads = self.recorded_heads.lock();
        if recorded_heads.len() == MAX_RECORDED_CALLS {
            recorded_heads.pop_front();
        }
        recorded_heads.push_back(head.clone());
    }

    pub fn find_table(&self, name: &str) -> Result<Table, Status> {
        limits::parse_table_name(name)?;
        let table = self.tables.lock().get(name).cloned();
        table.ok_or_else(|| Status::not_found(format!("table {name:?} not found")))
    }

    pub fn list_tables(&self, instance: &str) -> Vec<Table> {
        let tables = self.tables.lock();
        let tables = tables.values().filter(|table| table.instance() == instance);
        tables.cloned().collect()
    }

    pub fn create_table(
        &self,
        name: &str,
        families: FamilyRules,
        split_keys: Vec<Bytes>,
    ) -> Result<Table, Status> {
        let table = Table::new(name, families, split_keys)?;
        let mut tables = self.tables.lock();
        if tables.contains_key(name) {
            return Err(Status::already_exists(format!(
                "table {name:?} already exists"
            )));
        }
        let instance_tables = tables
            .values()
            .filter(|other| other.instance() == table.instance());
        if instance_tables.count() >= limits::MAX_TABLES {
            let message = format!(
                "cannot create table {name:?}: the instance has reached the limit of {} tables",
                limits::MAX_TABLES
            );
            return Err(Status::resource_exhausted(message));
        }
        tables.insert(name.to_owned(), table.clone());
        Ok(table)
    }
}
