//! Flags that map HBase table and family names to Bigtable names.

use anyhow::{Result, anyhow, bail};
use hb2bt::{Destination, Location, NameMappingOptions};

use super::BigtableFlags;
use crate::formats::json_file::{self, StringMap};

const TABLE_MAP_FORMAT: &str =
    r#"one JSON object of old and new names, such as {"shop:orders": "orders"}"#;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Bigtable")]
pub struct NameMappingFlags {
    /// A JSON file that maps snapshot or HBase table names to Bigtable table ids: {"shop:orders":
    /// "orders"}
    #[arg(long, value_name = "FILE")]
    pub table_map: Option<Location>,
    /// Table mappings on the command line: shop:orders=orders
    #[arg(long, value_name = "OLD=NEW", value_delimiter = ',', value_parser = |text: &str| parse_rename(text, '='))]
    pub rename_tables: Vec<(String, String)>,
    /// Rename column families, without excluding the others: a:b,c:d
    #[arg(long, value_name = "OLD:NEW", value_delimiter = ',', value_parser = |text: &str| parse_rename(text, ':'))]
    pub rename_families: Vec<(String, String)>,
}

impl NameMappingFlags {
    pub fn load_options(&self) -> Result<NameMappingOptions> {
        let read = |file| json_file::read(file, TABLE_MAP_FORMAT);
        let mut tables: StringMap = self
            .table_map
            .as_ref()
            .map(read)
            .transpose()?
            .unwrap_or_default();
        let mut families = StringMap::default();
        for (map, renames) in [
            (&mut tables, &self.rename_tables),
            (&mut families, &self.rename_families),
        ] {
            for (old, new) in renames {
                map.insert(old, new).map_err(|_| {
                    anyhow!("{old:?} is mapped to two different names; remove one mapping")
                })?;
            }
        }
        Ok(NameMappingOptions {
            table: None,
            map: tables.0,
            families: families.0,
        })
    }

    pub fn open_destination(&self, address: &str, bigtable: &BigtableFlags) -> Result<Destination> {
        let mut destination = Destination::open(address, &bigtable.options())?;
        destination.name_mapping = NameMappingOptions {
            table: destination.name_mapping.table,
            ..self.load_options()?
        };
        Ok(destination)
    }
}

/// Parses `OLD`, `separator`, `NEW`.
pub fn parse_rename(text: &str, separator: char) -> Result<(String, String)> {
    match text.split(separator).map(str::trim).collect::<Vec<_>>()[..] {
        [old, new] if !old.is_empty() && !new.is_empty() => Ok((old.to_owned(), new.to_owned())),
        _ => bail!("expected OLD{separator}NEW"),
    }
}
