//! Generates the names of an export's files, and recognizes such names in an output directory.

use hb2bt_core::{Result, SelectedFamily, Shard, bail};

use super::format::ExportFormat;
use crate::format::job_output::is_part_file;
use crate::sink::output_directory::{FileClass, is_hex, parse_part_number};

const PART_FILE_PREFIX: &str = "part-m-";
/// HBase names an HFile with 32 random hexadecimal digits. hb2bt's names start with these eight.
const HFILE_NAME_PREFIX: &str = "b2b7f11e";

/// The naming scheme of one export's files.
pub(crate) struct FileNamer<'a> {
    pub format: ExportFormat,
    /// The job's fingerprint, as hexadecimal digits.
    pub job_fingerprint: &'a str,
    pub families: &'a [SelectedFamily],
    pub shard: Option<Shard>,
    pub sequence_files_per_shard: usize,
    /// The prefix of Dataflow-style sequence file names. `None` selects Hadoop's names.
    pub prefix: Option<&'a str>,
}

impl FileNamer<'_> {
    pub(super) fn shard_index(&self) -> usize {
        self.shard.map_or(0, Shard::index)
    }

    /// The number of sequence files that all shards write.
    fn sequence_file_count(&self) -> u64 {
        (self.sequence_files_per_shard * self.shard.map_or(1, Shard::count)) as u64
    }

    /// Formats the name of this shard's sequence file `part_index`.
    pub(super) fn format_sequence_file_name(&self, part_index: usize) -> String {
        let number = self.shard_index() * self.sequence_files_per_shard + part_index;
        match self.prefix {
            Some(prefix) => format!("{prefix}-{number:05}-of-{:05}", self.sequence_file_count()),
            None => format!("{PART_FILE_PREFIX}{number:05}"),
        }
    }

    /// Whether this job writes the sequence file `name`. Returns `None` unless an export with this
    /// job's prefix, or with no prefix, can generate `name`.
    fn is_planned_sequence_file(&self, name: &str) -> Option<bool> {
        if let Some(number) = parse_part_number(PART_FILE_PREFIX, name) {
            return Some(self.prefix.is_none() && number < self.sequence_file_count());
        }
        let (number, file_count) = name.strip_prefix(self.prefix?)?.split_once("-of")?;
        let (number, file_count) = (
            parse_part_number("-", number)?,
            parse_part_number("-", file_count)?,
        );
        Some(file_count == self.sequence_file_count() && number < file_count)
    }

    /// Formats the relative path of an HFile. The paths of one family sort in row key order.
    pub(super) fn format_hfile_path(
        &self,
        family: &str,
        part_index: usize,
        file_index: u64,
    ) -> String {
        let (job, shard) = (self.job_fingerprint, self.shard_index());
        format!("{family}/{HFILE_NAME_PREFIX}{job:.8}{shard:05x}{part_index:06x}{file_index:05x}")
    }

    /// Classifies `path`, which is relative to the output directory.
    pub fn classify_path(&self, path: &str) -> FileClass {
        let (format, is_planned) = match path.split_once('/') {
            None => match self.is_planned_sequence_file(path) {
                Some(is_planned) => (ExportFormat::SequenceFile, is_planned),
                None if path.starts_with("part-") || is_part_file(path) => {
                    return FileClass::Conflicting;
                }
                None => return FileClass::Unrelated,
            },
            Some((name, "")) if self.families.iter().any(|family| family.name == name) => {
                return FileClass::Stale;
            }
            Some((_, name)) if !name.get(..32).is_some_and(is_hex) => return FileClass::Unrelated,
            Some((_, name)) => match name.strip_prefix(HFILE_NAME_PREFIX) {
                Some(rest) if is_hex(rest) => {
                    (ExportFormat::HFile, rest[..8] == self.job_fingerprint[..8])
                }
                _ => return FileClass::Conflicting,
            },
        };
        match format == self.format && is_planned {
            true => FileClass::Planned,
            false => FileClass::Stale,
        }
    }
}

/// Fails if HBase does not allow one of the output names of `families`. A bulk load would silently
/// skip the directory of such a family.
pub(crate) fn check_family_names(families: &[SelectedFamily]) -> Result<()> {
    for SelectedFamily { name, settings } in families {
        let is_invalid = !(1..=127).contains(&name.len())
            || name.contains(|c: char| c.is_control() || ":/\\".contains(c))
            || name.starts_with('.')
            || name == "recovered.edits";
        if is_invalid {
            bail!(
                InvalidArgument,
                "{name:?} is not a valid HBase family name; rename the family with --families {}:NAME",
                settings.name
            );
        }
    }
    Ok(())
}

/// Fails if `prefix` cannot start a file name. Hadoop ignores names that start with `_` or `.`.
pub(crate) fn check_file_prefix(prefix: &str) -> Result<()> {
    if prefix.is_empty() || prefix.starts_with(['_', '.']) || prefix.contains(['/', '*', '?']) {
        bail!(
            InvalidArgument,
            "invalid file name prefix {prefix:?}; pass a non-empty prefix that contains no /, * or ? \
             and does not start with _ or ."
        );
    }
    Ok(())
}
