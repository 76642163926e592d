//! Checks that the MOB files that cells reference exist (`-i`).

use std::collections::HashMap;
use std::iter::successors;

use anyhow::{Context, Result};
use hb2bt_storage::Location;
use hfile_parse::escape::escaped;
use hfile_parse::{Cell, Tag};
use serde_json::json;
use snapshot_manifest::{TableName, find_mob_file};

use crate::output::Output;

pub struct MobValidator {
    root: Option<Location>,
    /// Whether each MOB file exists, by table and file name.
    existence_cache: HashMap<(TableName, String), bool>,
}

impl MobValidator {
    pub fn new(file: &Location, root: Option<&Location>) -> Self {
        Self {
            root: root.cloned().or_else(|| infer_root_directory(file)),
            existence_cache: HashMap::new(),
        }
    }

    pub fn validate_cell(&mut self, cell: &Cell<'_>, output: &mut Output) -> Result<()> {
        if cell.find_tag(Tag::MOB_REFERENCE).is_none() {
            return Ok(());
        }
        let description = match self.check_file_exists(cell)? {
            Some(true) => return Ok(()),
            Some(false) => format!(
                "references the missing MOB file {}",
                escaped(&cell.value[4..])
            ),
            None => "is a malformed MOB reference".to_owned(),
        };
        let key = cell.key();
        output.report_problem(
            "mob",
            format_args!("{key} {description}"),
            json!({ "current": key.to_string() }),
        )
    }

    /// Whether the MOB file that `cell` references exists, or `None` if the reference is malformed.
    fn check_file_exists(&mut self, cell: &Cell<'_>) -> Result<Option<bool>> {
        let table = cell
            .find_tag(Tag::MOB_TABLE)
            .and_then(|name| str::from_utf8(name).ok()?.parse().ok());
        // The value is the real value's four-byte length, then the MOB file name.
        let name = cell
            .value
            .get(4..)
            .and_then(|name| String::from_utf8(name.to_vec()).ok());
        let Some(file) = table.zip(name) else {
            return Ok(None);
        };
        if let Some(&exists) = self.existence_cache.get(&file) {
            return Ok(Some(exists));
        }
        let root = self
            .root
            .as_ref()
            .context("cannot infer HBase's root directory from the file's path; pass --root")?;
        let exists = match find_mob_file(
            root,
            &file.0,
            &String::from_utf8_lossy(cell.family),
            &file.1,
        ) {
            Err(snapshot_manifest::Error::InvalidMobFileName { .. }) => return Ok(None),
            result => result?.is_some(),
        };
        self.existence_cache.insert(file, exists);
        Ok(Some(exists))
    }
}

/// Returns `ROOT` if the path of `file` is
/// `ROOT/[archive/]data/NAMESPACE/TABLE/REGION/FAMILY/NAME`.
fn infer_root_directory(file: &Location) -> Option<Location> {
    let data_directory = successors(file.canonicalize().ok(), Location::parent).nth(5)?;
    let parent = data_directory
        .parent()
        .filter(|_| data_directory.name() == "data")?;
    match parent.name() {
        "archive" | ".tmp" => parent.parent(),
        _ => Some(parent),
    }
}
