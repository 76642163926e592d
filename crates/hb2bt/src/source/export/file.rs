//! Opens byte ranges of one Export file.

use std::ops::Range;

use hadoop_io::CodecError;
use hadoop_io::sequence_file::{self, ErrorKind};
use hb2bt_core::{Error, Job, MemoryConsumer, Result};
use hb2bt_storage::VerifiedReader;
use hbase_formats::export::{Header, Reader};
use hfile_parse::{MAX_BLOCK_BYTES, MAX_EXPANDED_BYTES, ZstdDictionary};

use crate::source::files::source_file::SourceFile;

const HEADER_BUFFER_BYTES: usize = 4 << 10;

/// Reads the SequenceFile header of `file`.
pub(crate) fn read_header(file: &SourceFile) -> Result<Header, sequence_file::Error> {
    Header::read(file.location.reader(0..file.size, HEADER_BUFFER_BYTES))
}

/// An Export file and its parsed header.
pub(super) struct ExportFile {
    pub file: SourceFile,
    pub header: Header,
    dictionary: Option<ZstdDictionary>,
    /// The size limit of a record or block, stored or decompressed.
    max_record_bytes: usize,
}

impl ExportFile {
    pub fn open(file: &SourceFile, dictionary: Option<&ZstdDictionary>, job: &Job) -> Result<Self> {
        Ok(Self {
            header: read_header(file).map_err(|error| file.build_error(error))?,
            file: file.clone(),
            dictionary: dictionary.cloned(),
            max_record_bytes: job.memory.clamp(MAX_EXPANDED_BYTES, MAX_BLOCK_BYTES),
        })
    }

    /// Opens the records that follow the sync markers that start in `byte_range`. An unusually
    /// large record is reserved through `memory`.
    pub fn open_records(
        &self,
        byte_range: Range<u64>,
        buffer_bytes: usize,
        memory: &MemoryConsumer,
    ) -> Result<Reader<VerifiedReader>> {
        let mut reservation = memory.reserve(0);
        let bytes = self.file.open_reader(byte_range.start, buffer_bytes)?;
        let records = sequence_file::Reader::from_split(&self.header, bytes, byte_range)
            .and_then(|records| records.with_dictionary(self.dictionary.as_ref()))
            .map_err(|error| self.file.build_error(error))?
            .with_size_limit(self.max_record_bytes)
            .with_growth_callback(move |bytes| reservation.grow_to(bytes));
        Reader::from_sequence_file(records).map_err(|error| self.file.build_error(error))
    }

    /// Adds the file name to an error from reading records, and the remedy if one is too large.
    pub fn convert_error(&self, error: hbase_formats::Error) -> Error {
        let remedy = match error {
            // An error from storage already names the file.
            hbase_formats::Error::SequenceFile(sequence_file::Error {
                kind: ErrorKind::Io(cause),
                ..
            }) => return Error::from_source(cause),
            hbase_formats::Error::SequenceFile(sequence_file::Error {
                kind: ErrorKind::TooLarge { .. } | ErrorKind::Codec(CodecError::TooLarge { .. }),
                ..
            }) => {
                "; if the table has such a row, pass --memory 1GiB, or export it in batches with \
                   -Dhbase.export.scanner.batch"
            }
            _ => "",
        };
        self.file.build_error(format!("{error}{remedy}"))
    }
}
