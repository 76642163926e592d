//! Reads and writes the schema files of Google's schema translator: its `ClusterSchemaDefinition`
//! class, serialized by Gson.

use anyhow::{Result, anyhow, ensure};
use hb2bt::{Location, TableDefinition};
use serde::{Deserialize, Serialize};
use snapshot_manifest::TableSchema;

use super::json_file;

const EXPECTED_FORMAT: &str =
    r#"a file of Google's schema translator, which starts {"tableSchemaDefinitions":["#;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ClusterSchemaDefinition {
    table_schema_definitions: Vec<TableSchemaDefinition>,
}

/// Byte arrays are `i8`, because Java's `byte` is signed.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct TableSchemaDefinition {
    name: String,
    table_descriptor: Vec<i8>,
    splits: Option<Vec<Vec<i8>>>,
}

pub fn read(file: &Location) -> Result<Vec<TableDefinition>> {
    let to_unsigned = |bytes: Vec<i8>| bytes.into_iter().map(i8::cast_unsigned).collect::<Vec<_>>();
    let tables =
        json_file::read::<ClusterSchemaDefinition>(file, EXPECTED_FORMAT)?.table_schema_definitions;
    ensure!(
        !tables.is_empty(),
        "{file}: the schema file defines no table"
    );
    let to_definition = |TableSchemaDefinition {
                             name,
                             table_descriptor,
                             splits,
                         }| {
        let schema = TableSchema::from_protobuf(&to_unsigned(table_descriptor));
        Ok(TableDefinition {
            schema: schema.map_err(|error| anyhow!("{file}: the tableDescriptor of {name:?} is corrupt: {error}; regenerate the file"))?,
            source: name,
            splits: splits.into_iter().flatten().map(to_unsigned).collect(),
        })
    };
    tables.into_iter().map(to_definition).collect()
}

pub fn format_json(definitions: &[TableDefinition]) -> Result<String> {
    let to_signed = |bytes: &Vec<u8>| bytes.iter().map(|byte| byte.cast_signed()).collect();
    let mut tables = Vec::<TableSchemaDefinition>::new();
    for TableDefinition { schema, splits, .. } in definitions {
        let name = schema.table.to_string();
        ensure!(
            tables.iter().all(|earlier| earlier.name != name),
            "the schema file would contain table {name:?} twice; select one snapshot with --snapshot, or rename one with --table-map"
        );
        tables.push(TableSchemaDefinition {
            name,
            table_descriptor: to_signed(&schema.to_protobuf()),
            splits: Some(splits.iter().map(to_signed).collect()),
        });
    }
    Ok(serde_json::to_string(&ClusterSchemaDefinition {
        table_schema_definitions: tables,
    })?)
}
