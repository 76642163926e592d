//! The options of an export.

use hb2bt_core::{Error, Location, Result, compute_fingerprint};
use hbase_formats::export::Compression;
use hfile_write::{Codec, Encoding, ZstdFraming};

use super::split_keys::parse_split_keys;
use crate::sink::export::{
    ExportFormat, HFileSink, SequenceFileSink, TagPolicy, check_file_prefix,
};

/// The row keys that no HFile may span, so that a bulk load does not have to split files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Splits {
    /// The start keys of the source snapshot's regions.
    Regions,
    /// A list of row keys, in any order.
    Keys(Vec<Vec<u8>>),
}

/// The size limit of a split key file, which is enough for a million keys of 30 bytes.
const MAX_SPLIT_FILE_BYTES: u64 = 32 << 20;

impl Splits {
    /// Reads `file`, which has one row key on each line. Any byte may be escaped as `\xNN`.
    pub fn read(file: &Location) -> Result<Self> {
        let keys = parse_split_keys(&file.read_verified(MAX_SPLIT_FILE_BYTES)?);
        keys.map(Self::Keys)
            .map_err(|message| Error::from_file(file, message))
    }
}

/// The options of [`export`](crate::export).
#[derive(Clone, Debug)]
pub struct ExportOptions {
    /// The file format.
    pub format: ExportFormat,
    /// The compression codec.
    pub compression: Codec,
    /// Compresses each record of a sequence file separately. The default compresses blocks.
    pub compress_records: bool,
    /// Names sequence files `PREFIX-00000-of-00002`, as Dataflow does, instead of `part-m-00000`.
    pub prefix: Option<String>,
    /// The framing of ZSTD blocks in HFiles, which must match the cluster's codec class.
    pub zstd_framing: ZstdFraming,
    /// The data block encoding of HFiles.
    pub encoding: Encoding,
    /// The row keys at which HFiles must end.
    pub splits: Option<Splits>,
    /// An HFile ends with the row in which it reaches this many bytes. In both formats, a file is
    /// planned to cover at most a quarter as many stored source bytes, which may be compressed.
    pub max_file_size: u64,
    /// Writes cells without their TTL tags.
    pub drop_cell_ttl: bool,
    /// Writes cells without their visibility labels and ACLs.
    pub drop_labels: bool,
    /// Replaces an earlier export in the output directory. Unrelated files are not deleted.
    pub overwrite: bool,
}

impl Default for ExportOptions {
    fn default() -> Self {
        Self {
            format: ExportFormat::default(),
            compression: Codec::None,
            compress_records: false,
            prefix: None,
            zstd_framing: ZstdFraming::default(),
            encoding: Encoding::FastDiff,
            splits: None,
            max_file_size: 4 << 30,
            drop_cell_ttl: false,
            drop_labels: false,
            overwrite: false,
        }
    }
}

impl ExportOptions {
    /// Fails if the format does not support the codec, or if the prefix is invalid.
    pub(super) fn validate(&self) -> Result<()> {
        match self.format {
            ExportFormat::SequenceFile => {
                SequenceFileSink::check_compression(self.sequence_file_compression())?
            }
            ExportFormat::HFile => HFileSink::check_options(&self.hfile_options())?,
        }
        self.prefix.as_deref().map_or(Ok(()), check_file_prefix)
    }

    pub(super) fn sequence_file_compression(&self) -> Compression {
        match self.compress_records {
            true => Compression::Record(self.compression),
            false => Compression::Block(self.compression),
        }
    }

    pub(super) fn hfile_options(&self) -> hfile_write::Options {
        hfile_write::Options {
            codec: self.compression,
            zstd_framing: self.zstd_framing,
            encoding: self.encoding,
            ..hfile_write::Options::bulk_load()
        }
    }

    pub(super) fn tag_policy(&self) -> TagPolicy {
        TagPolicy {
            drop_cell_ttl: self.drop_cell_ttl,
            drop_labels: self.drop_labels,
        }
    }

    /// Hashes the options that determine the output files. The hash includes the release, because
    /// another release may divide the rows differently.
    pub(super) fn compute_fingerprint(&self) -> String {
        compute_fingerprint([env!("CARGO_PKG_VERSION"), &self.describe_output()])
    }

    /// Describes the options that determine the output files. The names of stored markers and
    /// HFiles derive from this text, so it must not follow a renamed field or variant.
    fn describe_output(&self) -> String {
        let Self {
            format,
            compression,
            compress_records,
            prefix,
            zstd_framing,
            encoding,
            splits,
            max_file_size,
            drop_cell_ttl,
            drop_labels,
            overwrite: _,
        } = self;
        let format = match format {
            ExportFormat::SequenceFile => "SequenceFile",
            ExportFormat::HFile => "HFile",
        };
        let compression = match compression {
            Codec::None => "None",
            Codec::Zlib => "Zlib",
            Codec::Gzip => "Gzip",
            Codec::Snappy => "Snappy",
            Codec::Lz4 => "Lz4",
            Codec::Lzo => "Lzo",
            Codec::Bzip2 => "Bzip2",
            Codec::Zstd => "Zstd",
            Codec::Lzma => "Lzma",
            Codec::Brotli => "Brotli",
        };
        let zstd_framing = match zstd_framing {
            ZstdFraming::Bare => "Bare",
            ZstdFraming::Blocks => "Blocks",
        };
        let encoding = match encoding {
            Encoding::None => "None",
            Encoding::FastDiff => "FastDiff",
        };
        let splits = match splits {
            None => "None".to_owned(),
            Some(Splits::Regions) => "Some(Regions)".to_owned(),
            Some(Splits::Keys(keys)) => format!("Some(Keys({keys:?}))"),
        };
        format!(
            "ExportOptions {{ format: {format}, compression: {compression}, \
             compress_records: {compress_records}, prefix: {prefix:?}, zstd_framing: {zstd_framing}, \
             encoding: {encoding}, splits: {splits}, max_file_size: {max_file_size}, \
             drop_cell_ttl: {drop_cell_ttl}, drop_labels: {drop_labels}, overwrite: false }}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_description_is_stable_and_ignores_overwrite() {
        let options = ExportOptions {
            format: ExportFormat::HFile,
            compression: Codec::Gzip,
            prefix: Some("orders".to_owned()),
            splits: Some(Splits::Keys(vec![b"ab".to_vec(), vec![0xFF]])),
            drop_labels: true,
            overwrite: true,
            ..ExportOptions::default()
        };
        let expected = "ExportOptions { format: HFile, compression: Gzip, compress_records: false, \
            prefix: Some(\"orders\"), zstd_framing: Bare, encoding: FastDiff, \
            splits: Some(Keys([[97, 98], [255]])), max_file_size: 4294967296, \
            drop_cell_ttl: false, drop_labels: true, overwrite: false }";
        assert_eq!(options.describe_output(), expected);
    }
}
