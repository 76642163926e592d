//! Prints the trailer, file info, mid-key and bloom filter metadata (`-m`) with HBase's field
//! names.

use anyhow::Result;
use hfile_parse::{BlockKind, BloomFilterMetadata, FileInfo, Key, Trailer};
use serde_json::{Value, json};

use crate::fields::{Fields, escape_to_string, fields};
use crate::input_file::{InputFile, require_index};
use crate::output::Output;

const INDENT: &str = "\n    ";

/// The file info keys whose values HBase prints as integers.
const INTEGER_KEYS: [&str; 11] = [
    "BULKLOAD_TIMESTAMP",
    "DELETE_FAMILY_COUNT",
    "EARLIEST_PUT_TS",
    "KEY_VALUE_VERSION",
    "MAX_MEMSTORE_TS_KEY",
    "MAX_SEQ_ID_KEY",
    "MOB_CELLS_COUNT",
    "hfile.AVG_KEY_LEN",
    "hfile.AVG_VALUE_LEN",
    "hfile.CREATE_TIME_TS",
    "hfile.MAX_TAGS_LEN",
];
/// The file info keys whose values HBase prints as booleans. It prints all other values as bytes.
const BOOLEAN_KEYS: [&str; 4] = [
    "EXCLUDE_FROM_MINOR_COMPACTION",
    "HISTORICAL",
    "MAJOR_COMPACTION_KEY",
    "hfile.TAGS_COMPRESSED",
];

pub fn print_metadata(input: &mut InputFile, output: &mut Output) -> Result<()> {
    let file = require_index(&input.file)?;
    let (trailer, info) = (&input.trailer, &input.info);
    let is_json = output.json;
    let format_optional_key = |key: Option<Key<'_>>| match key {
        _ if is_json => json!(key.map(|key| key.to_string())),
        Some(key) => json!(format!("Optional[{key}/seqid=0]")),
        None => json!("Optional.empty"),
    };
    let summary = fields! {
        "reader" => output.file_path(),
        "compression" => trailer.codec.to_string().to_lowercase(),
        "firstKey" => format_optional_key(file.root_index().entries().next().map(|entry| entry.key)),
        "lastKey" => format_optional_key(info.last_key()),
        "avgKeyLen" => info.get_i64("hfile.AVG_KEY_LEN"),
        "avgValueLen" => info.get_i64("hfile.AVG_VALUE_LEN"),
        "entries" => trailer.entry_count,
        "length" => input.size,
    };
    let (trailer, info) = (
        collect_trailer_fields(trailer),
        collect_file_info_fields(info, is_json),
    );
    let separator = &format!(",{INDENT}");
    output.write_text(summary.join("=", separator))?;
    output.write_text(format_args!(
        "Trailer:{INDENT}{}",
        trailer.join("=", separator)
    ))?;
    output.write_text(format_args!(
        "Fileinfo:{INDENT}{}",
        info.join(" = ", INDENT)
    ))?;

    let mid_key = file.index_reader()?.read_mid_key(&mut input.source)?;
    let mid_key = format_optional_key(mid_key.as_deref().and_then(Key::parse_metadata));
    output.write_text(format_args!(
        "Mid-key: {}",
        mid_key.as_str().unwrap_or_default()
    ))?;

    let filters = file.read_bloom_metadata(&mut input.source)?;
    let [general, delete_family] = [
        BlockKind::GeneralBloomMeta,
        BlockKind::DeleteFamilyBloomMeta,
    ]
    .map(|kind| {
        filters
            .iter()
            .find(|filter| filter.kind == kind)
            .map(collect_bloom_fields)
    });
    for (title, filter) in [
        ("Bloom filter", &general),
        ("Delete Family Bloom filter", &delete_family),
    ] {
        let lines = filter
            .as_ref()
            .map_or("Not present".to_owned(), |f| f.join(": ", INDENT));
        output.write_text(format_args!("{title}:{INDENT}{lines}"))?;
    }

    let mut record = summary;
    let sections = fields! {
        "trailer" => trailer,
        "fileInfo" => info,
        "midKey" => mid_key,
        "bloomFilter" => general,
        "deleteFamilyBloomFilter" => delete_family,
    };
    record.0.extend(sections.0);
    output.write_record("meta", record)
}

fn collect_trailer_fields(trailer: &Trailer) -> Fields {
    let mut fields = fields! {
        "fileinfoOffset" => trailer.file_info_offset,
        "loadOnOpenDataOffset" => trailer.load_on_open_offset,
        "dataIndexCount" => trailer.data_index_count,
        "metaIndexCount" => trailer.meta_index_count,
        // The misspelling is HBase's; scripts search for it.
        "totalUncomressedBytes" => trailer.total_uncompressed_bytes,
        "entryCount" => trailer.entry_count,
        "compressionCodec" => trailer.codec.to_string(),
        "uncompressedDataIndexSize" => trailer.uncompressed_index_size,
        "numDataIndexLevels" => trailer.index_levels,
        "firstDataBlockOffset" => trailer.first_data_block_offset,
        "lastDataBlockOffset" => trailer.last_data_block_offset,
        "comparatorClassName" => escape_to_string(trailer.comparator.as_bytes()),
        "encryptionKey" => if trailer.encrypted { "PRESENT" } else { "NONE" },
        "majorVersion" => trailer.major_version,
        "minorVersion" => trailer.minor_version,
    };
    fields
        .0
        .retain(|(name, _)| name != "encryptionKey" || trailer.major_version >= 3);
    fields
}

fn collect_file_info_fields(info: &FileInfo, is_json: bool) -> Fields {
    let decode_value = |name: &str| -> Option<Value> {
        match name {
            "TIMERANGE" if is_json => info.time_range().map(|range| json!(range)),
            "TIMERANGE" => info
                .time_range()
                .map(|(from, to)| json!(format!("{from}....{to}"))),
            "hfile.LASTKEY" if is_json => info.last_key().map(|key| json!(key.to_string())),
            "hfile.LASTKEY" => info
                .last_key()
                .map(|key| json!(format!("{key}/vlen=0/mvcc=0"))),
            _ if INTEGER_KEYS.contains(&name) => info.get_i64(name).map(Value::from),
            _ => BOOLEAN_KEYS
                .contains(&name)
                .then(|| info.get_bool(name).into()),
        }
    };
    let entries = info.iter().map(|(name, value)| {
        let name = escape_to_string(name);
        let value = decode_value(&name).unwrap_or_else(|| escape_to_string(value).into());
        (name, value)
    });
    Fields(entries.collect())
}

fn collect_bloom_fields(filter: &BloomFilterMetadata) -> Fields {
    let class = filter
        .comparator
        .rsplit(['.', '$'])
        .next()
        .filter(|name| !name.is_empty());
    fields! {
        "BloomSize" => filter.byte_size,
        "No of Keys in bloom" => filter.key_count,
        "Max Keys for bloom" => filter.max_key_count,
        "Percentage filled" => format!("{:.0}%", 100.0 * filter.key_count as f64 / filter.max_key_count.max(1) as f64),
        "Number of chunks" => filter.chunk_count,
        "Comparator" => escape_to_string(class.unwrap_or("ByteArrayComparator").as_bytes()),
    }
}
