//! Reads the metadata of an HBase snapshot directly from storage, without a cluster or a restore.
//!
//! [`Snapshot::open`] returns the table's [`TableSchema`] and the [`Region`]s to read. Each region
//! lists its [`StoreFile`]s with links and references resolved. [`Snapshot::locate`] finds a store
//! file's HFile in an export directory or in the root directory of a live cluster. This crate does
//! not parse HFiles.
//!
//! Snapshot metadata has no checksum. Consistency checks detect corruption that would drop a region
//! or a file, or resolve to a different file. They cannot detect corruption that yields another
//! valid setting or split key.
//!
//! ```
//! use hb2bt_storage::Location;
//! use snapshot_manifest::{Snapshot, list_snapshots};
//!
//! # let directory = tempfile::tempdir()?;
//! # test_support::synthetic::Snapshot::new("nightly", "shop:orders")
//! #     .family("d", &[("VERSIONS", "3")])
//! #     .region(b"", b"", &[])
//! #     .write(directory.path());
//! # let path = directory.path().to_str().unwrap();
//! let root = Location::parse(path)?;
//! assert_eq!(list_snapshots(&root)?, ["nightly"]);
//!
//! let snapshot = Snapshot::open(&root, "nightly")?;
//! assert_eq!(snapshot.table.to_string(), "shop:orders");
//! assert_eq!(snapshot.schema.families[0].versions, 3);
//! for file in snapshot.files() {
//!     let hfile = snapshot.locate(file)?;
//!     println!("{}: {} bytes", hfile.location, hfile.size);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attributes;
mod backup;
mod catalog;
mod coverage;
mod end_key;
mod error;
mod family;
mod locator;
mod manifest_v1;
mod manifest_v2;
mod parse_error;
mod path_segment;
mod proto;
mod reference;
mod region;
mod region_collector;
mod schema;
mod snapshot;
mod store_file;
mod table_name;

pub use attributes::Attributes;
pub use backup::BackupImage;
pub use catalog::list_snapshots;
pub use error::{Error, Result};
pub use family::{Family, KeepDeletedCells};
pub use locator::{LocatedFile, find_mob_file};
pub use parse_error::ParseError;
pub use reference::SplitReference;
pub use region::{Region, Store};
pub use schema::TableSchema;
pub use snapshot::{Snapshot, SnapshotKind};
pub use store_file::StoreFile;
pub use table_name::TableName;
