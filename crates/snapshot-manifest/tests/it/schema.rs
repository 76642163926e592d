//! Tests of table schemas, family attributes and table names.

use snapshot_manifest::{Family, KeepDeletedCells, Result, TableName, TableSchema};
use test_support::synthetic::{self, Message};

use crate::{assert_fails, create_builder, write_and_open};

fn parse_family(attributes: &[(&str, &str)]) -> Result<Family> {
    let table = synthetic::Snapshot::new("s", "t").family("f", attributes);
    Ok(write_and_open(table.region(b"", b"", &[]))?
        .schema
        .families
        .remove(0))
}

#[test]
fn absent_and_empty_attributes_use_hbase_defaults() {
    for attributes in [
        &[][..],
        &[("VERSIONS", ""), ("TTL", ""), ("KEEP_DELETED_CELLS", "")],
    ] {
        let family = parse_family(attributes).unwrap();
        assert_eq!(
            (family.versions, family.min_versions, family.ttl_seconds),
            (1, 0, None)
        );
        assert_eq!(family.keep_deleted_cells, KeepDeletedCells::False);
        assert!(!family.new_version_behavior && !family.is_mob);
    }
}

#[test]
fn attribute_parsing_matches_java() {
    let parsed = parse_family(&[
        ("VERSIONS", "+05"),
        ("MIN_VERSIONS", "2"),
        ("TTL", "86400"),
        ("KEEP_DELETED_CELLS", "ttl"),
        ("NEW_VERSION_BEHAVIOR", "TRUE"),
        ("IS_MOB", "yes"),
    ])
    .unwrap();
    assert_eq!(
        (parsed.versions, parsed.min_versions, parsed.ttl_seconds),
        (5, 2, Some(86400))
    );
    assert_eq!(parsed.keep_deleted_cells, KeepDeletedCells::Ttl);
    assert!(parsed.new_version_behavior && !parsed.is_mob);
    for unlimited_ttl in ["2147483647", "-1"] {
        assert_eq!(
            parse_family(&[("TTL", unlimited_ttl)]).unwrap().ttl_seconds,
            None
        );
    }
}

#[test]
fn rejects_malformed_attributes() {
    for (key, value) in [
        ("VERSIONS", "0"),
        ("VERSIONS", " 1"),
        ("VERSIONS", "\0\0\0\x03"),
        ("MIN_VERSIONS", "-1"),
        ("TTL", "FOREVER"),
        ("TTL", "2147483648"),
        ("TTL", "-2"),
        ("KEEP_DELETED_CELLS", "maybe"),
    ] {
        assert_fails(
            parse_family(&[(key, value)]),
            &format!("in family \"f\", {key} is"),
        );
    }
    assert_fails(
        write_and_open(create_builder().family("f", &[])),
        "defined twice",
    );
}

#[test]
fn family_settings_override_table_settings() {
    let pair = |key: &str, value: &str| Message::default().bytes(1, key).bytes(2, value);
    let family = Message::default()
        .bytes(1, "f")
        .bytes(2, pair("a", "family attribute"))
        .bytes(3, pair("a", "family configuration"))
        .bytes(3, pair("b", "family configuration"));
    let message = Message::default()
        .bytes(1, Message::default().bytes(1, "ns").bytes(2, "t"))
        .bytes(2, pair("b", "table"))
        .bytes(2, pair("c", "table"))
        .bytes(3, family)
        .bytes(4, pair("d", "table configuration"));
    let bytes = [b"PBUF", message.as_ref()].concat();
    let schema = TableSchema::from_protobuf(&bytes).unwrap();
    let get_setting = |family, key| {
        schema
            .get_setting(family, key)
            .map(|value| str::from_utf8(value).unwrap())
    };
    assert_eq!(get_setting("f", "a"), Some("family attribute"));
    assert_eq!(get_setting("f", "b"), Some("family configuration"));
    assert_eq!(get_setting("f", "c"), Some("table"));
    assert_eq!(get_setting("f", "d"), Some("table configuration"));
    assert_eq!(
        (get_setting("g", "b"), get_setting("f", "e")),
        (Some("table"), None)
    );
    assert_eq!(schema.to_protobuf(), bytes);
    assert_fails(TableSchema::from_protobuf(message.as_ref()), "PBUF");
}

#[test]
fn serializes_modified_fields_as_attributes() {
    let family = Family {
        versions: 3,
        ttl_seconds: Some(60),
        ..Family::unlimited("f")
    };
    let schema = TableSchema::new("t".parse().unwrap(), vec![Family::unlimited("g"), family]);
    let parsed = TableSchema::from_protobuf(&schema.to_protobuf()).unwrap();
    let attributes = |index: usize| parsed.families[index].attributes.iter().collect::<Vec<_>>();
    assert_eq!(
        attributes(0),
        [(&b"TTL"[..], &b"60"[..]), (b"VERSIONS", b"3")]
    );
    assert_eq!(attributes(1), [(&b"VERSIONS"[..], &b"2147483647"[..])]);
}

#[test]
fn lists_coprocessor_class_names() {
    let table = create_builder().attributes(&[
        ("coprocessor$1", "|org.example.Observer|1073741823|"),
        ("COPROCESSOR$2", "hdfs:///a.jar| org.example.Index |1|k=v"),
        ("IS_META", "false"),
    ]);
    let schema = write_and_open(table.region(b"", b"", &[])).unwrap().schema;
    assert_eq!(
        schema.coprocessors(),
        ["org.example.Index", "org.example.Observer"]
    );
}

#[test]
fn parses_and_formats_table_names_like_hbase() {
    for (text, namespace, expected_display) in [
        ("t", "default", "t"),
        ("default:t", "default", "t"),
        ("n_1:a.b-c", "n_1", "n_1:a.b-c"),
    ] {
        let table: TableName = text.parse().unwrap();
        assert_eq!(
            (&*table.namespace, &*table.to_string()),
            (namespace, expected_display)
        );
    }
    for text in ["", "ns:", ":t", "a:b:c", "a.b:t", "-t", ".t", "a b"] {
        let expected_message = match text {
            ":t" | "a.b:t" => "invalid namespace name",
            _ => "invalid table name",
        };
        assert_fails(text.parse::<TableName>(), expected_message);
    }
}
