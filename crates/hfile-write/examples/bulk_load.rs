//! Writes cells as a directory of HFiles that HBase can bulk-load.
//!
//! ```text
//! cargo run -p hfile-write --example bulk_load -- DIR
//! hbase completebulkload DIR TABLE
//! ```

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::{self, File};
use std::path::PathBuf;

use hfile_write::{Cell, Codec, Encoding, Options, Writer};

/// The start key of each region after the first. HBase would have to split a file that spans two
/// regions.
const SPLIT_KEYS: [&[u8]; 1] = [b"m"];

fn main() -> Result<(), Box<dyn Error>> {
    let directory = std::env::args_os().nth(1).ok_or("usage: bulk_load DIR")?;
    let directory = PathBuf::from(directory);
    let cells = [
        ("sencha", "item", "origin", "Japan"),
        ("assam", "item", "origin", "India"),
        ("assam", "stock", "bags", "40"),
        ("keemun", "item", "origin", "China"),
    ];

    // Each file contains one family of one region.
    let mut files = BTreeMap::<_, Vec<Cell<'_>>>::new();
    for (row, family, qualifier, value) in cells {
        let region = SPLIT_KEYS.partition_point(|&split| split <= row.as_bytes());
        files.entry((family, region)).or_default().push(Cell {
            row: row.as_bytes(),
            family: family.as_bytes(),
            qualifier: qualifier.as_bytes(),
            timestamp: 1_700_000_000_000,
            value: value.as_bytes(),
            ..Cell::default()
        });
    }

    let options = Options {
        codec: Codec::Gzip,
        encoding: Encoding::FastDiff,
        ..Options::bulk_load()
    };
    for ((family, region), mut cells) in files {
        cells.sort_by_key(Cell::key);
        fs::create_dir_all(directory.join(family))?;
        let path = directory.join(family).join(format!("{region:032x}"));
        let mut writer = Writer::new(File::create_new(&path)?, &options)?;
        for cell in &cells {
            writer.append(cell)?;
        }
        writer.finish()?.sync_all()?;
        println!("{}", path.display());
    }
    Ok(())
}
