//! `hb2bt export`: writes a source as SequenceFiles or HFiles.

use anyhow::{Result, ensure};
use hb2bt::{
    Codec, Encoding, ExportFormat, ExportOptions, Location, Progress, Splits, ZstdFraming,
};

use crate::flags::{ReportFlags, SelectionFlags, ShardFlags, SourceFlags, parse_byte_size};
use crate::job_run::JobRun;
use crate::outcome::Outcome;
use crate::summary;

const MIN_FILE_SIZE: u64 = 64 << 10;

/// Write SequenceFiles for HBase's Import, or HFiles for a bulk load
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hb2bt export /backups/hbase gs://backups/orders --snapshot orders-final --format sequencefile
  hb2bt export bigtable://my-project/my-instance/orders hdfs:///load/orders --format hfile --splits keys.txt")]
pub struct ExportArgs {
    #[command(flatten)]
    pub source: SourceFlags,
    /// The output directory: a path, or a gs://, s3:// or hdfs:// URL
    #[arg(value_name = "DIR")]
    pub directory: Location,
    #[command(flatten)]
    pub files: ExportFileFlags,
    #[command(flatten)]
    pub selection: SelectionFlags,
    #[command(flatten)]
    resources: ShardFlags,
    #[command(flatten)]
    report: ReportFlags,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Output files")]
pub struct ExportFileFlags {
    /// The file format: sequencefile for HBase's Import, or hfile for completebulkload
    #[arg(long, value_enum, ignore_case = true)]
    pub format: FileFormat,
    /// The codec: none, gz, snappy, lz4, bzip2 or zstd, or zlib for sequence files [default: none]
    #[arg(long, value_name = "CODEC")]
    pub compression: Option<Codec>,
    /// Sequence files: use record compression instead of block compression
    #[arg(long)]
    pub compress_records: bool,
    /// Sequence files: name the files PREFIX-00000-of-0000N instead of part-m-00000
    #[arg(long)]
    pub prefix: Option<String>,
    /// HFiles: use the ZSTD framing of hbase-compression's codecs instead of Hadoop's native codec
    #[arg(long)]
    zstd_blocks: bool,
    /// HFiles: the data block encoding, none or fast_diff [default: fast_diff]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<Encoding>,
    /// HFiles: split files at the row keys in FILE (one per line), or at the snapshot's region
    /// boundaries
    #[arg(long, value_name = "FILE|regions")]
    splits: Option<String>,
    /// The maximum HFile size. Each file holds at most a quarter of SIZE of source data [default:
    /// 4GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_max_file_size)]
    pub max_file_size: Option<u64>,
    /// Remove per-cell TTLs from the exported cells
    #[arg(long)]
    drop_cell_ttl: bool,
    /// Remove visibility labels and ACLs from the exported cells
    #[arg(long)]
    drop_labels: bool,
    /// Replace an existing export in DIR. Other files are kept
    #[arg(long)]
    overwrite: bool,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum FileFormat {
    #[default]
    #[value(alias = "sequencefiles")]
    Sequencefile,
    #[value(alias = "hfiles")]
    Hfile,
}

impl ExportArgs {
    /// Creates arguments that write to `directory`, with no source and default flags.
    pub fn new(directory: Location) -> Self {
        Self {
            source: SourceFlags::default(),
            directory,
            files: ExportFileFlags::default(),
            selection: SelectionFlags::default(),
            resources: ShardFlags::default(),
            report: ReportFlags::default(),
        }
    }

    pub fn describe_run(&self) -> JobRun {
        JobRun {
            destination: Some(self.directory.to_string()),
            ..JobRun::new("export", &self.source, self.resources.shard, &self.report)
        }
    }

    pub fn run(self, progress: &Progress) -> Result<Outcome> {
        let (selection, options) = (self.selection.to_selection()?, self.files.options()?);
        let input = self.source.open_one()?;
        self.report.validate_outside(&input, &self.directory)?;
        let job = self.resources.create_job(progress);
        let report = hb2bt::export(&input, &selection, &self.directory, &options, &job)?;
        self.report.print_and_save(&report, summary::print_summary)
    }
}

impl ExportFileFlags {
    fn options(&self) -> Result<ExportOptions> {
        let splits = match self.splits.as_deref() {
            None => None,
            Some(value) if value.eq_ignore_ascii_case("regions") => Some(Splits::Regions),
            Some(file) => Some(Splits::read(&Location::parse(file)?)?),
        };
        Ok(ExportOptions {
            format: match self.format {
                FileFormat::Sequencefile => ExportFormat::SequenceFile,
                FileFormat::Hfile => ExportFormat::HFile,
            },
            compression: self.compression.unwrap_or(Codec::None),
            compress_records: self.compress_records,
            prefix: self.prefix.clone(),
            zstd_framing: match self.zstd_blocks {
                true => ZstdFraming::Blocks,
                false => ZstdFraming::Bare,
            },
            encoding: self.encoding.unwrap_or(Encoding::FastDiff),
            splits,
            max_file_size: (self.max_file_size).unwrap_or(ExportOptions::default().max_file_size),
            drop_cell_ttl: self.drop_cell_ttl,
            drop_labels: self.drop_labels,
            overwrite: self.overwrite,
        })
    }
}

pub fn parse_max_file_size(text: &str) -> Result<u64> {
    let bytes = parse_byte_size(text)?;
    ensure!(
        bytes >= MIN_FILE_SIZE,
        "{bytes} bytes is below the minimum of 64KiB"
    );
    Ok(bytes)
}
