//! Reads the directory that HBase's HashTable job writes.

use hb2bt_core::{Error, Job, Location, Result, RowRange, compute_fingerprint};
use hb2bt_storage::VerifiedReader;
use hbase_formats::hash_table::{
    Batch, BatchReader, Digest, MANIFEST_FILE_NAME, Manifest, build_hash_file_paths,
};

use crate::bigtable::Address;
use crate::source::{SourceFile, identify_contents, is_hash_table_output};

const MAX_MANIFEST_BYTES: u64 = 1 << 20;

/// The output of HBase's HashTable or of [`hash`](crate::hash): one digest for each row range.
pub struct HashTableOutput {
    pub(super) location: Location,
    pub(super) manifest: Manifest,
    manifest_bytes: Vec<u8>,
    /// The data file of each hash file.
    pub(super) files: Vec<SourceFile>,
}

impl HashTableOutput {
    /// Whether `source`, in the syntax of [`Input::open`](crate::Input::open), is such a directory.
    pub fn exists_at(source: &str) -> Result<bool> {
        Ok(!Address::has_scheme(source) && is_hash_table_output(&Location::parse(source)?)?)
    }

    /// Reads the manifest, and checks that every hash file exists.
    pub fn open(location: &Location) -> Result<Self> {
        let manifest_file = location.join(MANIFEST_FILE_NAME);
        if manifest_file.stat()?.is_none() {
            let message = "the directory has no manifest, so it is not the output of a finished HashTable job; \
                           pass that job's directory, or run it again";
            return Err(Error::from_file(location, message));
        }
        let bytes = manifest_file.read_verified(MAX_MANIFEST_BYTES)?;
        let manifest =
            Manifest::parse(&bytes).map_err(|error| Error::from_file(&manifest_file, error))?;
        if manifest.raw_scan {
            let message = "the digests are of a raw scan, with delete markers that Bigtable does not have; \
                           run HashTable without --rawScan";
            return Err(Error::from_file(manifest_file, message));
        }
        let mut files = Vec::new();
        for file_index in 0..manifest.hash_files {
            let [data_file, _] = build_hash_file_paths(file_index).map(|path| location.join(&path));
            let Some(entry) = data_file.stat()? else {
                return Err(Error::from_file(
                    data_file,
                    "this hash file is missing; copy all of HashTable's output",
                ));
            };
            files.push(SourceFile::new(data_file, &entry));
        }
        Ok(Self {
            location: location.clone(),
            manifest,
            manifest_bytes: bytes,
            files,
        })
    }

    /// Computes a value that differs whenever the digests differ.
    pub(super) fn compute_fingerprint(&self, job: &Job) -> Result<String> {
        let contents = identify_contents(&self.files, job)?;
        let parts = contents.iter().map(String::as_bytes);
        Ok(compute_fingerprint(parts.chain([&*self.manifest_bytes])))
    }

    /// Fails if `output` lies inside this directory.
    pub fn check_not_written(&self, output: &Location) -> Result<()> {
        if self.location.contains(output)? {
            let message = "the path is inside the source, which is never written to; choose a location outside it";
            return Err(Error::from_file(output, message));
        }
        Ok(())
    }

    pub(super) fn read_ranges(&self) -> Result<HashedRangeReader<'_>> {
        let mut reader = HashedRangeReader {
            output: self,
            opened_file_count: 0,
            batches: None,
            next_batch: None,
        };
        let Some(first) = reader.read_batch()? else {
            return Err(Error::from_file(
                &self.location,
                "its hash files are empty; run HashTable again",
            ));
        };
        // Starting at the manifest's row leaves no row unchecked, even if the first batch is lost.
        reader.next_batch = Some(Batch {
            start: self.manifest.start_row.clone(),
            ..first
        });
        Ok(reader)
    }
}

/// Yields the consecutive ranges that cover the hashed rows, each with its digest.
pub(super) struct HashedRangeReader<'a> {
    output: &'a HashTableOutput,
    opened_file_count: usize,
    batches: Option<BatchReader<VerifiedReader>>,
    next_batch: Option<Batch>,
}

impl HashedRangeReader<'_> {
    pub fn next_range(&mut self) -> Result<Option<(RowRange, Digest)>> {
        let Some(Batch { start, digest }) = self.next_batch.take() else {
            return Ok(None);
        };
        self.next_batch = self.read_batch()?;
        let stop = match &self.next_batch {
            None => &self.output.manifest.stop_row,
            Some(next) if next.start >= start && !next.start.is_empty() => &next.start,
            Some(_) => {
                let file = &self.output.files[self.opened_file_count - 1].location;
                return Err(Error::from_file(
                    file,
                    "its keys are out of order; run HashTable again",
                ));
            }
        };
        Ok(Some((RowRange::new(start, &stop[..]), digest)))
    }

    fn read_batch(&mut self) -> Result<Option<Batch>> {
        let files = &self.output.files;
        loop {
            if let Some(batches) = &mut self.batches {
                let file = &files[self.opened_file_count - 1].location;
                if let Some(batch) = batches
                    .next_batch()
                    .map_err(|error| Error::from_file(file, error))?
                {
                    return Ok(Some(batch));
                }
            }
            let Some(file) = files.get(self.opened_file_count) else {
                return Ok(None);
            };
            let batches = BatchReader::new(file.open_reader(0, 1 << 20)?);
            self.batches = Some(batches.map_err(|error| file.build_error(error))?);
            self.opened_file_count += 1;
        }
    }
}
