//! Expands the path and region arguments into the list of files to read.

use anyhow::{Result, anyhow, ensure};
use hb2bt_storage::Location;

use crate::args::Args;
use crate::store_path::is_link_or_reference;

/// A file's location and size in bytes.
type InputPath = (Location, u64);

/// Yields each file that `args` selects, and an error for each argument that selects none.
pub fn list_input_files(args: &Args) -> impl Iterator<Item = Result<InputPath>> {
    let region = args.region.as_ref().zip(args.root.as_ref());
    let region = region.map(|(region, root)| region.find_directory(root));
    let locations = args
        .file
        .iter()
        .chain(&args.paths)
        .cloned()
        .map(Ok)
        .chain(region);
    locations.flat_map(|location| match location.and_then(list_files) {
        Ok(files) => files.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    })
}

fn list_files(location: Location) -> Result<Vec<InputPath>> {
    let entry = location
        .stat()?
        .ok_or_else(|| anyhow!("{location:?}: no such file or directory"))?;
    if !entry.is_dir {
        return Ok(vec![(location, entry.size)]);
    }
    let mut files = Vec::new();
    collect_hfiles(&location, &mut files)?;
    ensure!(
        !files.is_empty(),
        "{location:?}: no HFile found under this directory"
    );
    Ok(files)
}

fn collect_hfiles(directory: &Location, files: &mut Vec<InputPath>) -> Result<()> {
    for entry in directory.list()? {
        // Skip the files that HBase and MapReduce store beside HFiles.
        let is_marker = !entry.is_dir && entry.name.starts_with('_');
        if is_marker || entry.name.starts_with('.') || entry.name == "recovered.edits" {
            continue;
        }
        let location = directory.join(&entry.name);
        if entry.is_dir {
            collect_hfiles(&location, files)?;
        } else if !is_link_or_reference(&entry.name) {
            files.push((location, entry.size));
        }
    }
    Ok(())
}
