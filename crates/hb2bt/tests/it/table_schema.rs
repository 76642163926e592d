//! Tests table creation, name mapping and imports into existing tables.

use std::time::Duration;

use bigtable_fake::{Cell, GcRule};
use test_support::synthetic::Snapshot;

use crate::import::{INSTANCE, TABLE, assert_table_equals, read_hbase_scan, start_bigtable};
use crate::sandbox::testdata;
use crate::snapshot_builder;

const TABLE_RESOURCE_NAME: &str = "projects/p/instances/i/tables/t";

#[test]
fn schema_derives_gc_rules_from_hbase_settings() {
    let (fake, sandbox) = start_bigtable();
    let source = testdata("snapshots/ttl");
    let stdout = sandbox.run(["schema", &source]).assert_success();
    assert!(
        stdout.contains("family f: maxage=10s or maxversions=3") && fake.tables().is_empty(),
        "{stdout}"
    );

    let (age, versions) = (
        GcRule::MaxAge(Duration::from_secs(10)),
        GcRule::MaxVersions(3),
    );
    let min_versions_rule = GcRule::Intersection(vec![age.clone(), GcRule::MaxVersions(1)]);
    let expected = [("f", age), ("min", min_versions_rule)]
        .map(|(name, rule)| (name.to_owned(), GcRule::Union(vec![rule, versions.clone()])));
    for _ in 0..2 {
        sandbox
            .run(["schema", &source, INSTANCE, "--expect-empty"])
            .assert_success();
        assert_eq!(
            fake.table("ttl").unwrap().families(),
            expected.clone().into()
        );
    }
}

#[test]
fn schema_splits_single_region_into_balanced_tablets() {
    const ROW_COUNT: usize = 30_000;
    let (fake, sandbox) = start_bigtable();
    let (source, _) =
        snapshot_builder::write_single_cell_rows(&sandbox.path("source"), "t", ROW_COUNT);
    sandbox.run(["schema", &source, INSTANCE]).assert_success();
    let parse_row_number = |key: &Vec<u8>| {
        format!("{:0<8}", str::from_utf8(&key[3..]).unwrap())
            .parse::<usize>()
            .unwrap()
    };
    let boundaries: Vec<_> = [0]
        .into_iter()
        .chain(
            fake.table("t")
                .unwrap()
                .split_keys()
                .iter()
                .map(parse_row_number),
        )
        .chain([ROW_COUNT])
        .collect();
    let mean_row_count = ROW_COUNT / (boundaries.len() - 1);
    assert!(
        boundaries.len() > 5
            && boundaries
                .windows(2)
                .all(|pair| (pair[1] - pair[0]).abs_diff(mean_row_count) < mean_row_count / 10),
        "{boundaries:?}"
    );
}

#[test]
fn import_into_existing_table_adds_families_and_preserves_cells() {
    let (fake, sandbox) = start_bigtable();
    let table = fake
        .create_table(
            TABLE_RESOURCE_NAME,
            [("price", GcRule::Never), ("own", GcRule::MaxVersions(1))],
        )
        .unwrap();
    table
        .put(Cell::new("zebra", "own", "q", 1000, "v"))
        .unwrap();
    let argv = ["import", &testdata("snapshots/demo"), TABLE];
    sandbox
        .run(argv)
        .assert_error_contains(&["already has rows", "zebra", "--merge"]);
    sandbox
        .run(["schema", argv[1], TABLE, "--expect-empty"])
        .assert_error_contains(&["already has rows"]);
    assert_eq!(table.families().len(), 2);

    let expected = read_hbase_scan("demo") + "zebra\town\tq\t1\tv\n";
    for extra_flags in [&["--stop-row", "z"][..], &["--merge"]] {
        sandbox.run(argv.iter().chain(extra_flags)).assert_success();
        assert_table_equals(&fake, "t", &expected);
    }
    assert_eq!(
        (table.families().len(), &table.families()["price"]),
        (4, &GcRule::Never)
    );
}

#[test]
fn stricter_gc_rule_fails_import_before_writing() {
    let (fake, sandbox) = start_bigtable();
    let argv = ["import", &testdata("snapshots/demo"), TABLE];
    let table = fake.create_table(TABLE_RESOURCE_NAME, []).unwrap();
    for (rule, text) in [
        (GcRule::MaxAge(Duration::from_secs(86_400)), "maxage=1d"),
        (GcRule::MaxVersions(2), "maxversions=2"),
    ] {
        table.set_family("price", rule).unwrap();
        sandbox
            .run(argv)
            .assert_error_contains(&[text, "\"price\"", "would discard"]);
        assert_eq!((table.cell_count(), table.families().len()), (0, 1));
    }
    // Rows from `tea` onward have at most two versions, so the GC rule deletes none of their cells.
    let stdout = sandbox
        .run(argv.iter().chain(&["--start-row", "tea"]))
        .assert_success();
    assert!(stdout.contains("stricter"), "{stdout}");
    sandbox
        .run(argv.iter().chain(&["--stop-row", "tea", "--versions", "2"]))
        .assert_success();
    assert_eq!(table.cell_count(), 13);
}

#[test]
fn import_fails_if_converted_nanosecond_timestamps_would_expire() {
    let (fake, sandbox) = start_bigtable();
    let populate = |store: &mut snapshot_builder::StoreFileBuilder| {
        store.put_at("r", "q", snapshot_builder::TIMESTAMP * 1_000_000, "v")
    };
    let source = snapshot_builder::write_single_file_snapshot(
        &sandbox.path("source"),
        "t",
        &[("TTL", "60")],
        populate,
    );
    sandbox
        .run(["import", &source, TABLE, "--timestamps", "nanos"])
        .assert_error_contains(&["would discard", "no age limit"]);
    assert!(fake.tables().is_empty());
}

#[test]
fn invalid_table_and_family_names_are_mapped_and_reported() {
    let (fake, sandbox) = start_bigtable();
    let write_snapshot = |name, table| {
        Snapshot::new(name, table)
            .family("my family", &[])
            .region(b"", b"", &[])
            .write(&sandbox.path("root"))
    };
    write_snapshot("a", "shop:orders");
    let stdout = sandbox.run(["import", "root", INSTANCE]).assert_success();
    assert!(
        stdout.contains("\"shop-orders\"") && stdout.contains("\"my_family\""),
        "{stdout}"
    );
    assert!(
        fake.table("shop-orders")
            .unwrap()
            .families()
            .contains_key("my_family")
    );
    sandbox
        .run(["import", "root", "bigtable://p/i/shop:orders"])
        .assert_error_contains(&["does not allow", "shop-orders"]);
    sandbox
        .run(["import", "root", INSTANCE, "--families", "my family:a b"])
        .assert_error_contains(&["does not allow", "a_b"]);

    write_snapshot("b", "shop-orders");
    sandbox
        .run(["import", "root", INSTANCE, "--snapshot", "*"])
        .assert_error_contains(&["a and b", "--table-map"]);
    assert!(
        sandbox
            .run(["check", "root"])
            .assert_exit_code(1)
            .contains("a and b")
    );
}

#[test]
fn import_loads_multiple_tables() {
    let (fake, sandbox) = start_bigtable();
    for name in ["demo", "split", "mob"] {
        sandbox.copy_directory(testdata(&format!("snapshots/{name}")), "root");
    }
    std::fs::write(
        sandbox.path("map.json"),
        r#"{"default:demo": "shop", "split": "halves", "mbo": "x"}"#,
    )
    .unwrap();
    let report = sandbox
        .run([
            "import",
            "root",
            INSTANCE,
            "--snapshot",
            "*",
            "--table-map",
            "map.json",
            "--json",
        ])
        .parse_json(0);
    let mut written = 0;
    for (index, (name, table)) in [("demo", "shop"), ("mob", "mob"), ("split", "halves")]
        .into_iter()
        .enumerate()
    {
        assert_table_equals(&fake, table, &read_hbase_scan(name));
        assert_eq!(report["tables"][index]["table"], table);
        written += read_hbase_scan(name).lines().count();
    }
    assert_eq!(report["written"], written);
    assert!(report["notes"].to_string().contains("mbo"));
}
