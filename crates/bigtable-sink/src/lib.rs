//! A blocking Cloud Bigtable client for bulk loads.
//!
//! A [`Client`] returns [`Table`] handles, which create, sample and read tables. A [`Writer`] sends
//! the rows that its [`Batcher`]s encode, with one batcher per thread. The writer keeps requests
//! within the service's [`limits`] and its own memory limit, retries transient failures, and adapts
//! its rate to the server's capacity.
//!
//! ```
//! use bigtable_sink::{Client, Config, Endpoint, GcRule, ReadQuery, Writer, WriterOptions};
//!
//! # let fake = bigtable_fake::Fake::start(Default::default())?;
//! # let address = fake.address().to_string();
//! let mut config = Config::new("my-project", "my-instance");
//! config.endpoint = Endpoint::Emulator(address); // Omit this line for Google's service.
//! let client = Client::connect(config)?;
//! let table = client.table("users");
//! table.create(&[("info".into(), GcRule::MaxVersions(1))].into(), &[])?;
//!
//! let writer = Writer::new(&client, WriterOptions::default());
//! let mut batcher = writer.batcher(&table);
//! batcher.begin_row(b"ada")?;
//! batcher.set_cell("info", b"city", 1_700_000_000_000_000, b"London")?;
//! assert!(batcher.flush()?.rejected_rows.is_empty());
//!
//! let mut rows = table.read(ReadQuery::default());
//! let row = rows.next_row()?.expect("one row");
//! assert_eq!(row.cell(0).map(|cell| cell.value), Some(&b"London"[..]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Timestamps are microseconds and must be multiples of 1000. I/O runs on the threads of
//! [`hb2bt_runtime`], so the blocking methods work both inside and outside an async runtime.

mod client;
mod config;
mod error;
mod gc_rule;
pub mod limits;
mod read;
mod replication;
mod rpc;
mod schema;
mod table;
mod wire_format;
mod write;

pub use client::Client;
pub use config::{Config, Endpoint};
pub use error::{CellError, Error, Result};
pub use gc_rule::GcRule;
pub use limits::LimitViolation;
pub use read::{Cell, ReadQuery, Row, RowReader};
pub use rpc::{CallMonitor, CallStats};
pub use schema::TableSchema;
pub use table::{KeySample, Table};
pub use write::{
    Batcher, Mutation, Rate, RejectedRow, RolledBackRow, TransientFailure, WeakWriter,
    WriteOutcome, Writer, WriterOptions, WriterStats,
};
