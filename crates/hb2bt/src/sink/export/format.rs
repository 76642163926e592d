//! The file formats of an export.

/// The file format of an export.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExportFormat {
    /// Sequence files as HBase's Export tool writes them, for HBase's Import tool.
    #[default]
    SequenceFile,
    /// HFiles in the directory layout of a bulk load.
    HFile,
}
