//! `hb2bt scan`: prints the visible cells of a source.

use std::io;

use anyhow::Result;
use hb2bt::{Progress, TextFormat};

use crate::flags::{ResourceFlags, SelectionFlags, SourceFlags};
use crate::outcome::Outcome;

/// Print the cells that an HBase scan would return, one per line
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  hb2bt scan /backups/hbase --snapshot orders-final --start-row 'user\\x00' --versions 1

Each line contains the row, family, qualifier, timestamp in milliseconds and value. Bytes other than
printable ASCII, and the backslash, are escaped as \\xNN.")]
pub struct ScanArgs {
    #[command(flatten)]
    pub source: SourceFlags,
    /// The output format: tab-separated values, or one JSON object per line
    #[arg(long, value_enum, ignore_case = true, default_value = "tsv")]
    format: OutputFormat,
    /// Equivalent to --format jsonl
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    pub selection: SelectionFlags,
    #[command(flatten)]
    resources: ResourceFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OutputFormat {
    Tsv,
    Jsonl,
}

impl ScanArgs {
    pub fn run(self, progress: &Progress) -> Result<Outcome> {
        let selection = self.selection.to_selection()?;
        let input = self.source.open_one()?;
        if let Some(warning) = &input.warning {
            tracing::warn!("note: {}", warning.message);
        }
        let format = if self.json || self.format == OutputFormat::Jsonl {
            TextFormat::Jsonl
        } else {
            TextFormat::Tsv
        };
        let report = hb2bt::scan(
            &input,
            &selection,
            format,
            &mut io::stdout().lock(),
            &self.resources.create_job(progress),
        )?;
        let is_printed =
            |note: &String| input.warning.as_ref().is_some_and(|it| it.message == *note);
        for note in report.notes.iter().filter(|note| !is_printed(note)) {
            tracing::warn!("note: {note}");
        }
        for problem in &report.problems {
            tracing::warn!("problem: {problem}");
        }
        Ok(match report.is_clean() {
            true => Outcome::Clean,
            false => Outcome::ProblemsFound,
        })
    }
}
