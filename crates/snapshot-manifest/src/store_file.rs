//! Resolves a store file name in a manifest to the path of its HFile.
//!
//! | Name | Kind | Location of HFile `H` |
//! |---|---|---|
//! | `H` | plain | the store itself |
//! | `H.R` | reference | region `R` of the same table |
//! | `[namespace=]table=R-H` | link | region `R` of that table |
//! | `[namespace=]table=R-H.P` | reference to a link | as for a link; `P` is ignored |

use std::sync::Arc;

use crate::parse_error::{ParseError, bail_parse};
use crate::{SplitReference, TableName, proto};

/// An entry of a store: an HFile, a link to an HFile, or a reference to half of an HFile.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StoreFile {
    /// The file name in the manifest.
    pub name: String,
    /// Size of the entire HFile in bytes. Version 1 manifests record no size.
    pub size: Option<u64>,
    /// The selected half of the HFile, if this entry is a reference.
    pub reference: Option<SplitReference>,
    /// Directory of the HFile. The plain files of a store share one allocation, because a snapshot
    /// can list several hundred thousand files.
    target_directory: Arc<str>,
}

impl StoreFile {
    /// Returns `data/<namespace>/<table>/<region>/<family>/<file>`. This path identifies the HFile,
    /// whether the entry is a plain file, a link or a reference.
    pub fn target_path(&self) -> String {
        format!("{}/{}", self.target_directory, self.target_name())
    }

    /// Returns the last segment of [`Self::target_path`].
    pub fn target_name(&self) -> &str {
        StoreFileName::parse(&self.name).file
    }

    /// Returns whether the entry is an HFile link, whose name includes the table and region of its
    /// HFile. Cloned tables consist of links.
    pub fn is_link(&self) -> bool {
        StoreFileName::parse(&self.name).link.is_some()
    }
}

/// Resolves the manifest entries of one store.
pub(crate) struct StoreFileResolver<'a> {
    table: &'a TableName,
    family: &'a str,
    directory: Arc<str>,
}

impl<'a> StoreFileResolver<'a> {
    pub fn new(table: &'a TableName, region: &str, family: &'a str) -> Self {
        let directory = table.build_store_path(region, family).into();
        Self {
            table,
            family,
            directory,
        }
    }

    /// Returns the path of the reference file if `listed` is a reference whose split key is not in
    /// the manifest.
    pub fn find_reference_path(&self, listed: &proto::StoreFile) -> Option<String> {
        let name = StoreFileName::parse(&listed.name);
        let needed = name.parent_region.is_some() && listed.reference.is_none();
        (needed && self.resolve_directory(&name).is_ok())
            .then(|| format!("{}/{}", self.directory, listed.name))
    }

    pub fn resolve(&self, listed: proto::StoreFile) -> Result<StoreFile, ParseError> {
        let name = StoreFileName::parse(&listed.name);
        let add_file_name = |error| ParseError(format!("file {:?}: {error}", listed.name));
        let target_directory = self.resolve_directory(&name).map_err(add_file_name)?;
        let reference = match (name.parent_region, &listed.reference) {
            (None, None) => None,
            (Some(_), Some(reference)) => {
                Some(SplitReference::from_proto(reference).map_err(add_file_name)?)
            }
            (None, Some(_)) => bail_parse!(
                "file {:?} has a split key, but is not a reference",
                listed.name
            ),
            (Some(_), None) => bail_parse!("reference {:?} has no split key", listed.name),
        };
        Ok(StoreFile {
            name: listed.name,
            size: listed.size,
            reference,
            target_directory,
        })
    }

    fn resolve_directory(&self, name: &StoreFileName) -> Result<Arc<str>, ParseError> {
        // This check is looser than HBase's patterns, which wrongly exclude MOB files, but it
        // rejects `.` and `/`.
        let is_identifier = |component: &str| {
            !component.is_empty()
                && component
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b == b'_')
        };
        let linked_region = name.link.map(|(_, region)| region);
        if ![Some(name.file), name.parent_region, linked_region]
            .into_iter()
            .flatten()
            .all(is_identifier)
        {
            bail_parse!("invalid name for an HFile, a link or a reference");
        }
        Ok(match (name.link, name.parent_region) {
            (Some((table, region)), _) => {
                let table = match table.split_once('=') {
                    Some((namespace, name)) => TableName::new(Some(namespace), name)?,
                    None => TableName::new(None, table)?,
                };
                table.build_store_path(region, self.family).into()
            }
            (None, Some(parent_region)) => self
                .table
                .build_store_path(parent_region, self.family)
                .into(),
            (None, None) => Arc::clone(&self.directory),
        })
    }
}

/// The unvalidated components of a store file name.
struct StoreFileName<'a> {
    /// For a link, `[namespace=]table` and the encoded region name.
    link: Option<(&'a str, &'a str)>,
    file: &'a str,
    parent_region: Option<&'a str>,
}

impl<'a> StoreFileName<'a> {
    fn parse(name: &'a str) -> Self {
        // Table names can contain `-` and `.`, so the table name is split off first.
        let link = name.rsplit_once('=').and_then(|(table, rest)| {
            let (region, rest) = rest.split_once('-')?;
            Some(((table, region), rest))
        });
        let (link, rest) = link.unzip();
        let rest = rest.unwrap_or(name);
        let (file, parent_region) = rest.split_once('.').unzip();
        Self {
            link,
            file: file.unwrap_or(rest),
            parent_region,
        }
    }
}
