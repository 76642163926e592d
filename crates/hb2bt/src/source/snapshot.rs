//! The provider for the snapshots in an HBase root directory or an ExportSnapshot directory.

use std::sync::Arc;

use hb2bt_core::{
    Capabilities, ChangeSource, ConsistencyWarning, FileInventory, Job, Location, Result, RowRange,
    Selection, Source, TableMetadata, TableName, TableProvider, bail, compute_fingerprint, map_io,
};
use hbase_scan::{SnapshotDiff, Table};
use snapshot_manifest::{Snapshot, SnapshotKind, SplitReference, list_snapshots};
use wildmatch::WildMatch;

use super::options::InputOptions;
use super::schema::fingerprint_family;
use super::store_files::list_store_files;

/// The subdirectory of a root directory that contains the snapshot manifests.
pub(super) const SNAPSHOT_DIRECTORY: &str = ".hbase-snapshot";
/// The subdirectories of a root directory that contain the files of its snapshots.
const DATA_DIRECTORIES: [&str; 5] = [SNAPSHOT_DIRECTORY, ".tmp", "archive", "data", "mobdir"];

struct SnapshotProvider {
    metadata: TableMetadata,
    root: Location,
    table: Table,
    options: InputOptions,
}

/// Opens each snapshot in `root` whose name matches one of `patterns`.
pub(super) fn open_snapshots(
    root: &Location,
    patterns: &[String],
    options: &InputOptions,
) -> Result<Vec<Result<Arc<dyn TableProvider>>>> {
    options.check_not_text(root, "a directory of snapshots")?;
    let open_snapshot = |name: &String| Ok(create_provider(Snapshot::open(root, name)?, options));
    let names = match_snapshot_names(root, patterns)?;
    Ok(names.iter().map(open_snapshot).collect())
}

pub(super) fn create_provider(
    snapshot: Snapshot,
    options: &InputOptions,
) -> Arc<dyn TableProvider> {
    Arc::new(SnapshotProvider::new(snapshot, options))
}

/// Returns the matching names sorted, so that the order of `patterns` does not change the job's
/// fingerprint.
fn match_snapshot_names(root: &Location, patterns: &[String]) -> Result<Vec<String>> {
    let available = list_snapshots(root)?;
    if available.is_empty() && patterns.iter().all(|pattern| pattern == "*") {
        bail!(
            FailedPrecondition,
            "{root} has no finished snapshot in {SNAPSHOT_DIRECTORY}. A snapshot under \
             {SNAPSHOT_DIRECTORY}/.tmp is an unfinished export: wait for ExportSnapshot to finish, \
             or run it again with -overwrite"
        );
    }
    if patterns.is_empty() {
        if available.len() > 1 {
            bail!(
                InvalidArgument,
                "{root} has the snapshots {available:?}; select one with --snapshot NAME, or all \
                 with --snapshot '*'"
            );
        }
        return Ok(available);
    }
    let mut names = Vec::new();
    for pattern in patterns {
        let (matcher, previous_count) = (WildMatch::new(pattern), names.len());
        let matches = available.iter().filter(|name| matcher.matches(name));
        names.extend(matches.cloned());
        if names.len() == previous_count {
            // The error of `open` tells an unknown snapshot from an unfinished one.
            let result = Snapshot::open(root, pattern);
            if let Err(snapshot_manifest::Error::UnknownSnapshot { .. }) = result {
                check_not_table_name(root, pattern, &available)?;
            }
            result?;
        }
    }
    names.sort();
    names.dedup();
    Ok(names)
}

/// Fails with the list of the table's snapshots if `name` is the table of any of `snapshot_names`.
fn check_not_table_name(root: &Location, name: &str, snapshot_names: &[String]) -> Result<()> {
    let Ok(table) = name.parse::<TableName>() else {
        return Ok(());
    };
    // A damaged snapshot is skipped, because its table is unknown.
    let matches = map_io(snapshot_names, root.is_remote(), |snapshot_name| {
        let snapshot = Snapshot::open(root, snapshot_name).ok();
        Result::<_>::Ok(snapshot.filter(|it| it.table == table).map(|it| it.name))
    })?;
    let matches: Vec<_> = matches.into_iter().flatten().collect();
    if !matches.is_empty() {
        bail!(
            InvalidArgument,
            "{name:?} is a table, not a snapshot. The snapshots of table {table} in {root} are \
             {matches:?}; select one with --snapshot NAME"
        );
    }
    Ok(())
}

impl SnapshotProvider {
    fn new(snapshot: Snapshot, options: &InputOptions) -> Self {
        let warning = (snapshot.kind == SnapshotKind::SkipFlush).then(|| ConsistencyWarning {
            message: format!(
                "snapshot {:?} was taken with SKIP_FLUSH, so it lacks the puts and deletes that \
                 were still in memory",
                snapshot.name
            ),
            hint: (!options.allow_skipflush)
                .then_some("Take a snapshot without SKIP_FLUSH, or pass --allow-skipflush"),
        });
        let root = snapshot.root().clone();
        let mut metadata = TableMetadata {
            producer_jobs: Vec::new(),
            label: snapshot.name.clone(),
            kind: "snapshot",
            table: Some(snapshot.table.clone()),
            created: snapshot.created_at_millis,
            fingerprint: fingerprint_snapshot(&snapshot).into(),
            location: Some(root.clone()),
            schema: Some(snapshot.schema.clone()),
            regions: None,
            warning,
            capabilities: Capabilities {
                is_remote: root.is_remote(),
                supports_diff: true,
                ..Capabilities::default()
            },
        };
        let policy = options.apply_scan_policy(&mut metadata);
        let table = Table::from_snapshot(snapshot, options.to_hfile_options()).with_policy(policy);
        metadata.regions = Some(table.regions().into());
        Self {
            metadata,
            root,
            table,
            options: options.clone(),
        }
    }
}

impl TableProvider for SnapshotProvider {
    fn metadata(&self) -> &TableMetadata {
        &self.metadata
    }

    fn create_source(&self, selection: &Selection, _: &Job) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(self.table.scan(selection)?))
    }

    fn create_change_source(
        &self,
        base: &TableMetadata,
        base_selection: &Selection,
        selection: &Selection,
    ) -> Result<Arc<dyn ChangeSource>> {
        let base_name = &base.label;
        let (Some(base_root), true) = (&base.location, base.capabilities.supports_diff) else {
            bail!(
                InvalidArgument,
                "{base_name} is not a snapshot, so it cannot be the base of snapshot {:?}",
                self.metadata.label
            );
        };
        base.check_no_skipping("a catch-up")?;
        self.metadata.check_no_skipping("a catch-up")?;
        let reopened_base = Self::new(Snapshot::open(base_root, base_name)?, &self.options);
        if reopened_base.metadata.fingerprint.as_str() != base.fingerprint.as_str() {
            bail!(
                FailedPrecondition,
                "base snapshot {base_name:?} in {base_root} was replaced after it was opened, or was \
                 opened with another TTL policy; run the command again once nothing writes to that \
                 directory"
            );
        }
        let (base, current) = (
            reopened_base.table.scan(base_selection)?,
            self.table.scan(selection)?,
        );
        Ok(Arc::new(SnapshotDiff::new(base, current)))
    }

    fn list_files(&self, rows: &RowRange, job: &Job) -> Result<FileInventory> {
        list_store_files(&self.table, rows, job)
    }

    /// Only [`DATA_DIRECTORIES`] belong to the source, so that the working directory can be the
    /// root and also contain the state directory.
    fn contains_location(&self, output: &Location) -> Result<bool> {
        for name in DATA_DIRECTORIES {
            if self.root.join(name).contains(output)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Hashes the snapshot's manifest. The name alone is not enough, because names can be reused. The
/// location is excluded, because machines can mount the same bucket at different paths.
pub(super) fn fingerprint_snapshot(snapshot: &Snapshot) -> String {
    let created = snapshot.created_at_millis.unwrap_or_default();
    let mut parts = vec![format!("{} {} {created}", snapshot.name, snapshot.table)];
    parts.extend(snapshot.schema.families.iter().map(fingerprint_family));
    parts.extend((snapshot.regions.iter()).map(|region| region.encoded_name.clone()));
    let files = snapshot.files().map(|file| {
        let reference = match &file.reference {
            Some(SplitReference::Top(_)) => "top",
            Some(SplitReference::Bottom(_)) => "bottom",
            None => "whole",
        };
        let size = file.size.unwrap_or_default();
        format!("{} {size} {reference}", file.name)
    });
    compute_fingerprint(parts.into_iter().chain(files))
}
