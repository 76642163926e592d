//! The options of a verification or a repair.

use hb2bt_core::{CheckpointOptions, Result, Selection, bail};

use crate::sink::mutation_writer::RateLimitOptions;
use crate::sink::verify::{ComparisonOptions, RepairMode};
use crate::source::Input;
use crate::transform::CompatibilityPolicy;

/// How to verify. By default every version of every cell is compared, and nothing is changed.
#[derive(Clone, Debug, Default)]
pub struct VerifyOptions {
    /// The policy that the import used.
    pub compatibility: CompatibilityPolicy,
    /// Pairs a column's versions by their order, regardless of their timestamps.
    pub ignore_timestamps: bool,
    /// Cells at or after this timestamp are not compared. A repair reports the table's as newer.
    pub cutoff: Option<i64>,
    /// Compares only about this fraction of the rows, chosen at random.
    pub sample: Option<f64>,
    /// Makes the table equal to the source.
    pub repair: Option<RepairOptions>,
    /// How the job resumes.
    pub checkpoint: CheckpointOptions,
}

/// How to repair.
#[derive(Clone, Copy, Debug, Default)]
pub struct RepairOptions {
    /// Also deletes the cells that are newer than the source, although they may be live writes.
    pub delete_newer: bool,
    /// Repairs even if the source is empty, the table has cells of another source, or many cells would
    /// be deleted; and writes missing cells even if the table has live writes.
    pub force: bool,
    /// Lists the differences and counts the mutations, but sends none.
    pub dry_run: bool,
    /// How fast the repair writes.
    pub rate_limit: RateLimitOptions,
}

impl VerifyOptions {
    pub(super) fn command(&self) -> &'static str {
        match self.repair {
            None => "verify",
            Some(RepairOptions { dry_run: true, .. }) => "repair-dry-run",
            Some(_) => "repair",
        }
    }

    pub(super) fn is_dry_run(&self) -> bool {
        self.repair.is_some_and(|repair| repair.dry_run)
    }

    /// Describes the options that change the result, other than the transforms.
    pub(super) fn fingerprint(&self) -> String {
        let delete_newer = self.repair.map(|repair| repair.delete_newer);
        serde_json::json!([
            self.ignore_timestamps,
            self.cutoff,
            self.sample,
            delete_newer
        ])
        .to_string()
    }

    pub(super) fn to_comparison_options(&self, selection: &Selection) -> ComparisonOptions {
        ComparisonOptions {
            ignore_timestamps: self.ignore_timestamps,
            cutoff: self.cutoff,
            maps_timestamps: self.compatibility.timestamps.is_some(),
            selects_families: !selection.families.is_empty(),
            repair: self.repair.map(|repair| RepairMode {
                deletes_newer: repair.delete_newer,
                writes_missing: true,
            }),
            ..ComparisonOptions::default()
        }
    }

    pub(super) fn validate(&self, inputs: &[Input], selection: &Selection) -> Result<()> {
        for input in inputs {
            input.check_copyable()?;
            input.check_no_skipping("a verification")?;
            input.check_not_written(&self.checkpoint.state)?;
        }
        if let Some(fraction) = self
            .sample
            .filter(|&fraction| !(fraction > 0.0 && fraction <= 1.0))
        {
            bail!(
                InvalidArgument,
                "a sample is a fraction above 0 and up to 1, such as 0.01, and not {fraction}"
            );
        }
        if self.repair.is_none() {
            return Ok(());
        }
        if self.ignore_timestamps {
            bail!(
                InvalidArgument,
                "a repair needs timestamps to identify the cells to change; omit --ignore-timestamps"
            );
        }
        if self.compatibility.timestamps.is_some()
            && selection.start_time.or(selection.end_time).is_some()
        {
            bail!(
                InvalidArgument,
                "a mapped timestamp does not show whether its cell is in the selected times, so a repair \
                 could delete one that is not; omit --start-time and --end-time"
            );
        }
        match inputs.iter().find(|input| input.created.is_none()) {
            Some(input) if self.cutoff.is_none() => bail!(
                InvalidArgument,
                "{} does not record its creation time, so a repair cannot distinguish live writes from extra \
                 cells; pass --cutoff with a time after its last write and before the first live one",
                input.label
            ),
            _ => Ok(()),
        }
    }
}
