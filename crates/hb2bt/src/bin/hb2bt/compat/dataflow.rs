//! The flags and value parsers that Google's Dataflow jobs share.

use anyhow::{Result, anyhow, ensure};

use super::java_options::set_flag;
use crate::flags::BigtableFlags;

/// Beam's runner options, which hb2bt ignores. Options that prevent the job from running, such as
/// `--templateLocation`, or that select the caller's identity are not listed, so they are errors.
pub const RUNNER_FLAGS: &[&str] = &[
    "appName",
    "autoscalingAlgorithm",
    "dataflowKmsKey",
    "dataflowServiceOptions",
    "defaultSdkHarnessLogLevel",
    "defaultWorkerLogLevel",
    "diskSizeGb",
    "dumpHeapOnOOM",
    "enableStreamingEngine",
    "experiments",
    "filesToStage",
    "flexRSGoal",
    "gcpTempLocation",
    "gcsUploadBufferSizeBytes",
    "hotKeyLoggingEnabled",
    "jdkAddOpenModules",
    "jobName",
    "labels",
    "maxNumWorkers",
    "minCpuPlatform",
    "network",
    "numWorkers",
    "numberOfWorkerHarnessThreads",
    "region",
    "runner",
    "saveHeapDumpsToGcsPath",
    "sdkContainerImage",
    "sdkHarnessLogLevelOverrides",
    "serviceAccount",
    "stagingLocation",
    "subnetwork",
    "tempLocation",
    "usePublicIps",
    "wait",
    "workerCacheMb",
    "workerDiskType",
    "workerHarnessContainerImage",
    "workerLogLevelOverrides",
    "workerMachineType",
    "workerRegion",
    "workerZone",
    "zone",
];

/// The client tuning flags of Google's imports. hb2bt ignores them and uses flow control.
pub const WRITE_TUNING_FLAGS: &[&str] = &[
    "bulkMutationCloseTimeoutMinutes",
    "maxInflightRpcs",
    "mutationThrottleLatencyMs",
];

#[derive(clap::Args)]
#[command(rename_all = "camelCase")]
pub struct TableFlags {
    /// The Google Cloud project id
    #[arg(long, value_name = "ID", value_parser = parse_id, required_unless_present = "bigtable_project")]
    project: Option<String>,
    /// The project id of the Bigtable instance [default: --project]
    #[arg(long, value_name = "ID", value_parser = parse_id)]
    bigtable_project: Option<String>,
    /// The Bigtable instance id
    #[arg(long, value_name = "ID", value_parser = parse_id)]
    pub bigtable_instance_id: String,
    /// The Bigtable table id
    #[arg(long, value_name = "ID", value_parser = parse_id)]
    pub bigtable_table_id: Option<String>,
    /// The Bigtable app profile id
    #[arg(long, value_name = "ID", value_parser = parse_id)]
    bigtable_app_profile_id: Option<String>,
}

impl TableFlags {
    /// Sets `--app-profile` in `bigtable` from `--bigtableAppProfileId`.
    pub fn apply_app_profile(&self, bigtable: &mut BigtableFlags) -> Result<()> {
        match self.bigtable_app_profile_id.clone() {
            None => Ok(()),
            profile => set_flag(
                "--bigtableAppProfileId",
                "--app-profile",
                &mut bigtable.app_profile,
                profile,
            ),
        }
    }

    /// Returns the `bigtable://` address of the table, or of the instance if there is no table id.
    pub fn format_address(&self) -> String {
        let table_id = self.bigtable_table_id.as_deref().unwrap_or_default();
        format!(
            "bigtable://{}/{}/{table_id}",
            self.project(),
            self.bigtable_instance_id
        )
    }

    /// Like [`format_address`](Self::format_address), but requires a table id.
    pub fn format_table_address(&self) -> Result<String> {
        ensure!(
            self.bigtable_table_id.is_some(),
            "missing table id; pass --bigtableTableId=ID"
        );
        Ok(self.format_address())
    }

    pub fn project(&self) -> &str {
        let project = self.bigtable_project.as_ref().or(self.project.as_ref());
        project.expect("clap requires --project or --bigtableProject")
    }
}

/// Rejects an empty value, so that an unset shell variable does not select a default.
pub fn parse_non_empty(text: &str) -> Result<String> {
    ensure!(
        !text.trim().is_empty(),
        "the value is empty; check for an unset shell variable"
    );
    Ok(text.to_owned())
}

/// Parses a project, instance, table or app profile id.
pub fn parse_id(text: &str) -> Result<String> {
    ensure!(!text.contains('/'), "expected an id without '/'");
    parse_non_empty(text.trim())
}

/// Parses `true` or `false` in any case. Java reads any other value as false; here it is an error.
pub fn parse_bool(text: &str) -> Result<bool> {
    let value = text.trim().to_ascii_lowercase().parse();
    value.map_err(|_| anyhow!("expected true or false"))
}
