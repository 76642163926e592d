//! A strict, in-process fake of Cloud Bigtable that serves gRPC on loopback.
//!
//! Google's emulator accepts many requests that the service rejects, and it has no transient
//! failures. A [`Fake`] enforces the service's documented limits, injects seeded [`Faults`], can
//! limit writes to a [`Capacity`], and gives a test direct access to each [`Table`]. It owns its
//! tokio runtime, so it can be started and dropped inside or outside another runtime.
//!
//! ```
//! use bigtable_fake::{Cell, Fake, Faults, GcRule, Options};
//!
//! let fake = Fake::start(Options { faults: Faults::all(0.2), seed: 7, ..Options::default() })?;
//! // Connect a client to this address, for example through BIGTABLE_EMULATOR_HOST.
//! assert!(fake.address().ip().is_loopback());
//!
//! let name = "projects/p/instances/i/tables/users";
//! let table = fake.create_table(name, [("info", GcRule::MaxVersions(1))])?;
//! table.put(Cell::new("ada", "info", "city", 1_000, "London"))?;
//! table.put(Cell::new("ada", "info", "city", 2_000, "Surrey"))?;
//! assert_eq!(table.cells().len(), 2);
//!
//! fake.collect_garbage(std::time::SystemTime::now());
//! assert_eq!(table.to_tsv(), "ada\tinfo\tcity\t2\tSurrey\n");
//! # Ok::<(), bigtable_fake::Error>(())
//! ```

mod access_control;
mod capacity;
mod counters;
mod error;
mod fake;
mod fault_injector;
mod faults;
mod grpc;
mod limits;
mod method;
mod network_delay;
mod options;
mod recorded_call;
mod retry_tracker;
mod server;
mod service;
mod state;
mod storage;

pub use capacity::{Capacity, CapacityUnit};
pub use counters::Counters;
pub use error::Error;
pub use fake::Fake;
pub use faults::{Fault, Faults};
pub use options::{Options, TlsIdentity};
pub use recorded_call::RecordedCall;
pub use storage::{Cell, GcRule, Table};
pub use tonic::Code;

use googleapis_tonic_google_bigtable_admin_v2::google::bigtable::admin::v2 as admin_v2;
use googleapis_tonic_google_bigtable_v2::google::{bigtable::v2, rpc};
