//! `hb2bt inspect`: prints a source's metadata.

use anyhow::Result;
use hb2bt::{Progress, Summary, format_time};
use indicatif::HumanBytes;

use crate::flags::{ResourceFlags, SelectionFlags, SourceFlags, TtlPolicyFlag};
use crate::outcome::Outcome;
use crate::{logging, output};

/// Limits the text output, because a table can have tens of thousands of regions.
const MAX_PRINTED_REGIONS: usize = 20;

/// Show a source's snapshots, schema, regions, sizes and newest timestamp
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hb2bt inspect gs://backups/hbase")]
pub struct InspectArgs {
    #[command(flatten)]
    pub source: SourceFlags,
    /// Print a JSON array with one object per table, including all regions
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub selection: SelectionFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

impl InspectArgs {
    pub fn run(mut self, progress: &Progress) -> Result<Outcome> {
        // No cell is read, so any policy gives the same summary.
        self.source.ttl_policy.get_or_insert(TtlPolicyFlag::Cell);
        let (selection, job) = (
            self.selection.to_selection()?,
            self.resources.create_job(progress),
        );
        let (mut summaries, mut failures) = (Vec::new(), Vec::new());
        for input in self.source.open_all()? {
            match input.and_then(|input| hb2bt::inspect(&input, &selection, &job)) {
                Ok(summary) => summaries.push(summary),
                Err(error) => failures.push(anyhow::Error::from(error)),
            }
        }
        match self.json {
            true => output::print_json(&summaries)?,
            false => summaries.iter().try_for_each(print_source_summary)?,
        }
        failures.extend(
            summaries
                .iter()
                .flat_map(|summary| &summary.problems)
                .map(|problem| anyhow::anyhow!("{problem}")),
        );
        let last_failure = failures.pop();
        failures
            .iter()
            .for_each(|error| logging::log_error(&error.to_string()));
        last_failure.map_or(Ok(Outcome::Clean), Err)
    }
}

fn print_source_summary(summary: &Summary) -> Result<()> {
    let print_field =
        |name: &str, value: String| output::print_line(format!("  {name:<18}{value}"));
    output::print_line(format!("{} {}", summary.kind, summary.source))?;
    summary
        .table
        .iter()
        .try_for_each(|table| print_field("table", table.clone()))?;
    summary
        .created
        .iter()
        .try_for_each(|&time| print_field("created", format_time(time)))?;
    summary
        .newest_timestamp
        .iter()
        .try_for_each(|&time| print_field("newest timestamp", format_time(time)))?;
    print_field("size", HumanBytes(summary.bytes).to_string())?;
    for family in &summary.families {
        let files = format!(
            ": {} files, {}, {} stored cells",
            family.files,
            HumanBytes(family.bytes),
            family.stored_cells
        );
        print_field(
            "family",
            format!(
                "{}{}",
                family.name,
                if family.files > 0 { &files } else { "" }
            ),
        )?;
        let settings: Vec<_> = family
            .settings
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect();
        if !settings.is_empty() {
            print_field("", settings.join(" "))?;
        }
    }
    print_field("regions", summary.regions.len().to_string())?;
    for region in summary.regions.iter().take(MAX_PRINTED_REGIONS) {
        print_field(
            "",
            format!(
                "\"{}\" to \"{}\": {}",
                region.start,
                region.stop,
                HumanBytes(region.bytes)
            ),
        )?;
    }
    if summary.regions.len() > MAX_PRINTED_REGIONS {
        print_field("", "... (--json lists all)".to_owned())?;
    }
    summary
        .notes
        .iter()
        .try_for_each(|note| print_field("note", note.clone()))
}
