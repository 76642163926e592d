//! The options for opening a source.

use std::fmt::Display;

use hb2bt_core::{Result, TableMetadata, bail};
use hbase_scan::{ScanPolicy, TtlPolicy};
use hfile_parse::ZstdDictionary;

use crate::bigtable::BigtableOptions;

/// The options for opening a source.
#[derive(Clone, Default)]
pub struct InputOptions {
    /// The names of the snapshots to open, with `*` and `?` as wildcards. The list may be empty if
    /// the source has only one snapshot.
    pub snapshots: Vec<String>,
    /// The dictionaries that ZSTD blocks were compressed with.
    pub zstd_dictionary: Option<ZstdDictionary>,
    /// Allows copying a SKIPFLUSH snapshot, which lacks the writes that were in the memstore.
    pub allow_skipflush: bool,
    /// Allows copying a live table's store files, in which deleted cells can reappear.
    pub store_files: bool,
    /// The rule by which TTLs expire the cells of HFiles. `None` is HBase's rule, and refuses a
    /// Phoenix table that has a TTL.
    pub ttl_policy: Option<TtlPolicy>,
    /// Leaves out the rows of damaged HFile blocks and lists them in the report, instead of failing.
    /// Only an import, a check, a scan and a count accept it.
    pub skip_damaged: bool,
    /// The connection options for a source that is a Bigtable table.
    pub bigtable: BigtableOptions,
    /// Reads the source as delimited text, which is the only format that is not detected.
    pub text: Option<TextOptions>,
}

impl InputOptions {
    /// Fails if `snapshots` names a snapshot, for a `source` that has none. The pattern `*` is
    /// accepted for every kind of source.
    pub(super) fn check_no_snapshot(&self, source: impl Display) -> Result<()> {
        if let Some(name) = self.snapshots.iter().find(|&name| name != "*") {
            bail!(
                InvalidArgument,
                "cannot select snapshot {name:?}: {source} contains no snapshots; omit --snapshot"
            );
        }
        Ok(())
    }

    /// Fails if `text` is set, for a `source` of another kind, such as `an HFile`.
    pub(super) fn check_not_text(&self, source: impl Display, actual_kind: &str) -> Result<()> {
        if self.text.is_some() {
            bail!(
                InvalidArgument,
                "{source} is {actual_kind}, not delimited text; omit --columns"
            );
        }
        Ok(())
    }

    /// Fails if an option that only HFiles support is set, for a `source` of another kind.
    pub(super) fn check_no_scan_policy(&self, source: impl Display) -> Result<()> {
        let flag = match self.ttl_policy {
            Some(TtlPolicy::PhoenixRow | TtlPolicy::Ignore) => "--ttl-policy",
            _ if self.skip_damaged => "--skip-damaged",
            _ => return Ok(()),
        };
        bail!(
            InvalidArgument,
            "{source} is not a snapshot, a backup image or HFiles; omit {flag}"
        )
    }

    /// Returns the policy for scanning a table of HFiles, and records it in the table's `metadata`.
    pub(super) fn apply_scan_policy(&self, metadata: &mut TableMetadata) -> ScanPolicy {
        // `cell` yields the same cells as no policy, so it keeps the fingerprint too. A load with
        // `skip_damaged` resumes the load that failed on the damage, so that is excluded as well.
        let policy_name = match self.ttl_policy {
            None | Some(TtlPolicy::Cell) => None,
            Some(TtlPolicy::PhoenixRow) => Some("phoenix-row"),
            Some(TtlPolicy::Ignore) => Some("ignore"),
        };
        if let Some(name) = policy_name {
            metadata.fingerprint = metadata.fingerprint.with_setting(name);
        }
        metadata.capabilities.skips_damaged = self.skip_damaged;
        ScanPolicy {
            ttl: self.ttl_policy,
            skip_damaged: self.skip_damaged,
        }
    }

    pub(super) fn to_hfile_options(&self) -> hfile_parse::Options {
        hfile_parse::Options {
            zstd_dictionary: self.zstd_dictionary.clone(),
        }
    }
}

/// The format of delimited text. [`new`](Self::new) returns ImportTsv's defaults.
#[derive(Clone, Debug)]
pub struct TextOptions {
    /// The column of each field, as in `importtsv.columns`: `HBASE_ROW_KEY,d:name,e`.
    pub columns: String,
    /// The byte that separates fields.
    pub separator: u8,
    /// The timestamp of every cell, unless `columns` includes `HBASE_TS_KEY`. The default is the
    /// selection's `as_of`.
    pub timestamp: Option<i64>,
    /// Whether an empty field produces no cell, rather than a cell with an empty value.
    pub skip_empty_columns: bool,
    /// Whether fields may be enclosed in double quotes. `None` parses as `Some(false)` does, but
    /// fails if a field appears to be quoted.
    pub quoted: Option<bool>,
    /// Whether each file starts with a header line. `None` parses as `Some(false)` does, but fails
    /// if a line appears to be a header.
    pub header: Option<bool>,
}

impl TextOptions {
    /// Creates options for tab-separated fields with no quoting and no header. An empty field
    /// produces a cell.
    pub fn new(columns: impl Into<String>) -> Self {
        Self {
            columns: columns.into(),
            separator: b'\t',
            timestamp: None,
            skip_empty_columns: false,
            quoted: None,
            header: None,
        }
    }

    /// Describes the options that affect the cells. Stored checkpoints depend on this format.
    pub(super) fn fingerprint(&self) -> String {
        let (is_quoted, has_header) = (self.quoted == Some(true), self.header == Some(true));
        let fields = (&self.columns, self.separator, self.skip_empty_columns);
        serde_json::json!([fields, self.timestamp, is_quoted, has_header]).to_string()
    }
}
