//! Reads the JSON file of `importsnapshot --importConfigFilePath`.

use anyhow::{Result, ensure};
use hb2bt::Location;
use serde::Deserialize;

use super::dataflow::TableFlags;
use super::java_options::JavaOptions;
use super::schema_translator::{INSTANCE_ID, PROJECT_ID};
use crate::formats::json_file::{self, Scalar, StringMap};

const EXPECTED_FORMAT: &str =
    r#"JSON such as {"sourcepath": "gs://backups/hbase", "snapshots": {"orders-final": "orders"}}"#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ImportConfig {
    #[serde(alias = "sourcePath")]
    pub sourcepath: String,
    /// Maps snapshot names to table ids.
    pub snapshots: StringMap,
    hbase_configuration: Option<StringMap>,
    bigtable_configuration: Option<StringMap>,
    #[serde(alias = "restorePath")]
    restorepath: Option<Scalar>,
    runstatuspath: Option<Scalar>,
    backoff_initial_interval_in_millis: Option<Scalar>,
    backoff_max_interval_in_millis: Option<Scalar>,
    backoff_maxretries: Option<Scalar>,
}

impl ImportConfig {
    /// Reads `file`. `source` is the value of `--hbaseSnapshotSourceDir`, or empty if that is not
    /// set.
    pub fn read(file: &Location, source: &str) -> Result<Self> {
        let mut config: Self = json_file::read(file, EXPECTED_FORMAT)?;
        config.sourcepath = config.sourcepath.trim().to_owned();
        let path = &config.sourcepath;
        ensure!(!path.is_empty(), "{file}: sourcepath is empty");
        ensure!(
            source.is_empty() || source.trim_end_matches('/') == path.trim_end_matches('/'),
            "{file}: sourcepath is {path}, but --hbaseSnapshotSourceDir is {source}; remove one of them"
        );
        for (name, table) in &config.snapshots.0 {
            ensure!(
                !table.is_empty(),
                "{file}: the table id of snapshot {name:?} is empty"
            );
        }
        Ok(config)
    }

    /// Adds the Hadoop and Bigtable client settings to the properties of `java_options`.
    pub fn apply_settings(&self, table: &TableFlags, java_options: &mut JavaOptions) -> Result<()> {
        let settings = [&self.hbase_configuration, &self.bigtable_configuration];
        for (name, value) in settings.into_iter().flatten().flat_map(|map| &map.0) {
            java_options.properties.insert(name, value)?;
        }
        for (name, flag) in [
            (PROJECT_ID, table.project()),
            (INSTANCE_ID, &table.bigtable_instance_id),
        ] {
            if let Some(value) = java_options.take_property(name) {
                ensure!(
                    value == flag,
                    "{name} is {value:?}, but the command line specifies {flag:?}; remove one of them"
                );
            }
        }
        for (name, value) in [
            ("restorepath", &self.restorepath),
            ("runstatuspath", &self.runstatuspath),
            (
                "backoffInitialIntervalInMillis",
                &self.backoff_initial_interval_in_millis,
            ),
            (
                "backoffMaxIntervalInMillis",
                &self.backoff_max_interval_in_millis,
            ),
            ("backoffMaxretries", &self.backoff_maxretries),
        ] {
            if value.is_some() {
                java_options.ignore(name);
            }
        }
        Ok(())
    }
}
