//! The errors of opening and reading store files.

use hb2bt_core::{RowRange, TableName};
use hb2bt_storage::Location;
use hfile_parse::{CodecError, ErrorKind};

/// The result of opening or reading store files.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The reason that a table cannot be read.
///
/// The methods of [`Source`](crate::Source) return it inside [`hb2bt_core::Error::Source`], from
/// which a caller can downcast it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The snapshot's metadata is invalid, or a file that the manifest lists is missing.
    #[error(transparent)]
    Snapshot(#[from] snapshot_manifest::Error),
    /// An HFile cannot be read.
    #[error("{file}: {error}")]
    File {
        /// The HFile.
        file: Location,
        /// The fault and its offset.
        error: hfile_parse::Error,
    },
    /// A block of an HFile is damaged.
    #[error(
        "{file}: {error}. The damage affects {rows} of this file's family; import --skip-damaged \
         loads the other rows"
    )]
    DamagedBlock {
        /// The HFile.
        file: Location,
        /// The fault and its offset.
        error: hfile_parse::Error,
        /// The rows that the block can contain.
        rows: Box<RowRange>,
    },
    /// A Phoenix table has a TTL, and the scan has no [`TtlPolicy`](crate::TtlPolicy).
    #[error(
        "table {table} is a Phoenix table with a TTL, and its files do not record whether Phoenix \
         expires cells or whole rows. Pass --ttl-policy phoenix-row for the rule of Phoenix 5.2, \
         under which a cell lives while its row is updated; --ttl-policy cell for HBase's rule, \
         which applies before Phoenix 5.2 and with phoenix.table.ttl.enabled=false; or \
         --ttl-policy ignore to expire nothing"
    )]
    MissingTtlPolicy {
        /// The table.
        table: TableName,
    },
    /// A store of a Phoenix local index reads another region's file through a reference.
    #[error(
        "family {family:?} of table {table} is a Phoenix local index with references from a region \
         split or merge. Phoenix rewrites the row keys of such files as it reads them, so the stored \
         keys are not the cluster's. Run a major compaction and take a new snapshot, or leave the \
         family out with --families"
    )]
    LocalIndexReference {
        /// The table.
        table: TableName,
        /// The family.
        family: String,
    },
    /// The metadata of an HFile without block checksums fails verification against Hadoop's
    /// checksum file.
    #[error(transparent)]
    ChecksumFile(std::io::Error),
    /// An HFile is not sorted by the comparator of user tables.
    #[error(
        "{file}: cannot scan an HFile whose keys are ordered by comparator {comparator:?}, which is \
         not the comparator of user tables; use hfile-dump to print its cells in stored order"
    )]
    UnsupportedComparator {
        /// The HFile.
        file: Location,
        /// The Java class that the file's trailer names.
        comparator: String,
    },
    /// A MOB reference cell cannot be resolved to its value.
    #[error("{file}: cannot read the MOB value of cell {cell}: {reason}")]
    Mob {
        /// The store file that holds the reference cell.
        file: Location,
        /// The cell's key, escaped.
        cell: String,
        /// The cause of the failure.
        reason: String,
    },
    /// A run of a [`SortedRunsSource`](crate::SortedRunsSource) is not sorted.
    #[error(
        "the cells near {cell} are no longer in order, so the source was modified during the job; \
         retry when no process writes to the source"
    )]
    UnsortedRun {
        /// The escaped key of the first cell that sorts before its predecessor.
        cell: String,
    },
}

impl Error {
    /// Returns the error of this crate that `error` wraps, if any.
    pub fn downcast(error: &hb2bt_core::Error) -> Option<&Self> {
        match error {
            hb2bt_core::Error::Source(source) => source.downcast_ref(),
            _ => None,
        }
    }

    /// Whether the cause is a file's content or size, rather than a failed read, a missing file or an
    /// unsupported feature.
    pub(crate) fn is_damage(&self) -> bool {
        match self {
            Self::File { error, .. } => {
                error.is_damage() || matches!(error.kind(), ErrorKind::NotAnHFile)
            }
            Self::DamagedBlock { .. }
            | Self::Snapshot(snapshot_manifest::Error::SizeMismatch { .. }) => true,
            _ => false,
        }
    }

    /// Whether the cause is a missing or wrong ZSTD dictionary in [`Options`](crate::Options).
    pub fn needs_dictionary(&self) -> bool {
        use CodecError::{DictionaryMismatch, MissingDictionary};
        matches!(self, Self::File { error, .. }
            if matches!(error.kind(), ErrorKind::Codec(MissingDictionary { .. } | DictionaryMismatch { .. })))
    }
}

impl From<Error> for hb2bt_core::Error {
    fn from(error: Error) -> Self {
        Self::from_source(error)
    }
}
