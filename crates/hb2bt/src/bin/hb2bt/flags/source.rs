//! The SOURCE argument, and the flags that control how it is read.

use anyhow::{Result, anyhow};
use hb2bt::{Input, InputOptions, Location, TtlPolicy, ZstdDictionary};

use super::BigtableFlags;
use super::text::TextFlags;

#[derive(clap::Args, Clone, Default)]
pub struct SourceFlags {
    /// Snapshots, backup images, HFiles, Export files or text at a path or a gs://, s3:// or hdfs:// URL; or
    /// bigtable://PROJECT/INSTANCE/TABLE
    #[arg(value_name = "SOURCE")]
    pub source: String,
    /// The snapshot or backup image to read. Repeatable; * and ? are wildcards [default: the only one]
    #[arg(long = "snapshot", value_name = "NAME", help_heading = "Reading")]
    pub snapshots: Vec<String>,
    /// A dictionary for decompressing ZSTD blocks. Repeatable
    #[arg(long, value_name = "FILE", help_heading = "Reading")]
    pub zstd_dictionary: Vec<Location>,
    /// Accept a SKIPFLUSH snapshot, which lacks the writes that were still in the memstore
    #[arg(long, help_heading = "Reading")]
    pub allow_skipflush: bool,
    /// Read a live table's store files without a snapshot. Deleted cells can reappear
    #[arg(long, help_heading = "Reading")]
    pub store_files: bool,
    /// How TTLs expire cells. Required for a Phoenix table with a TTL [default: cell]
    #[arg(long, value_enum, value_name = "POLICY", help_heading = "Reading")]
    pub ttl_policy: Option<TtlPolicyFlag>,
    /// Leave out the rows of damaged HFile blocks, list them and exit with status 1. Only for import,
    /// check, scan and count
    #[arg(long, help_heading = "Reading")]
    pub skip_damaged: bool,
    #[command(flatten)]
    pub bigtable: BigtableFlags,
    #[command(flatten)]
    pub text: TextFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum TtlPolicyFlag {
    /// HBase's rule: each cell expires by its own timestamp
    Cell,
    /// The rule of Phoenix 5.2: a cell lives while its row is updated
    PhoenixRow,
    /// No cell expires
    Ignore,
}

impl From<TtlPolicyFlag> for TtlPolicy {
    fn from(flag: TtlPolicyFlag) -> Self {
        match flag {
            TtlPolicyFlag::Cell => Self::Cell,
            TtlPolicyFlag::PhoenixRow => Self::PhoenixRow,
            TtlPolicyFlag::Ignore => Self::Ignore,
        }
    }
}

impl SourceFlags {
    pub fn options(&self) -> Result<InputOptions> {
        Ok(InputOptions {
            snapshots: self.snapshots.clone(),
            zstd_dictionary: self.load_dictionaries()?,
            allow_skipflush: self.allow_skipflush,
            store_files: self.store_files,
            ttl_policy: self.ttl_policy.map(Into::into),
            skip_damaged: self.skip_damaged,
            bigtable: self.bigtable.options(),
            text: self.text.options()?,
        })
    }

    pub fn open(&self) -> Result<Vec<Input>> {
        Ok(Input::open(&self.source, &self.options()?)?)
    }

    /// Opens the base snapshots of a catch-up. Each of `snapshots` is a snapshot name in SOURCE or
    /// the location of a snapshot directory.
    pub fn open_base_snapshots(&self, snapshots: &[String]) -> Result<Vec<Input>> {
        let (mut options, mut inputs) = (self.options()?, Vec::new());
        for snapshot in snapshots {
            let is_location = snapshot.contains('/');
            options.snapshots = Vec::from_iter((!is_location).then(|| snapshot.clone()));
            inputs.extend(Input::open(
                if is_location { snapshot } else { &self.source },
                &options,
            )?);
        }
        Ok(inputs)
    }

    pub fn open_one(&self) -> Result<Input> {
        Ok(Input::open_one(&self.source, &self.options()?)?)
    }

    /// Opens the selected snapshots, or all snapshots by default. Each has its own result, so that
    /// the caller can continue after a corrupt one.
    pub fn open_all(&self) -> Result<Vec<hb2bt::Result<Input>>> {
        let mut options = self.options()?;
        if options.snapshots.is_empty() {
            options.snapshots.push("*".to_owned());
        }
        Ok(Input::open_each(&self.source, &options)?)
    }

    fn load_dictionaries(&self) -> Result<Option<ZstdDictionary>> {
        let mut dictionaries = ZstdDictionary::default();
        for file in &self.zstd_dictionary {
            dictionaries
                .add(file.read_verified(ZstdDictionary::MAX_BYTES)?)
                .map_err(|error| anyhow!("{file}: {error}"))?;
        }
        Ok((!self.zstd_dictionary.is_empty()).then_some(dictionaries))
    }
}
