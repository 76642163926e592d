//! Tests of the table admin API, as `bigtable_table_admin.proto` and `table.proto` specify it.

use std::time::Duration;

use bigtable_fake::{GcRule, Options};
use tonic::Code;

use crate::admin_v2::drop_row_range_request::Target;
use crate::admin_v2::gc_rule::{Rule, Union};
use crate::admin_v2::modify_column_families_request::{Modification, modification::Mod};
use crate::admin_v2::{self, ColumnFamily};
use crate::client::*;
use crate::requests::*;

fn build_family(rule: Rule) -> ColumnFamily {
    ColumnFamily {
        gc_rule: Some(admin_v2::GcRule { rule: Some(rule) }),
        value_type: None,
    }
}

async fn modify_families(client: &Client, changes: impl IntoIterator<Item = (&str, Mod)>) -> Code {
    let modification = |(id, change): (&str, _)| Modification {
        id: id.into(),
        update_mask: None,
        r#mod: Some(change),
    };
    let modifications = changes.into_iter().map(modification).collect();
    let request = admin_v2::ModifyColumnFamiliesRequest {
        name: TABLE.into(),
        modifications,
        ignore_warnings: false,
    };
    to_code(
        client
            .admin_client()
            .modify_column_families(client.build_request("name", TABLE, request))
            .await,
    )
}

#[tokio::test]
async fn create_table_validates_names_and_split_keys() {
    let (fake, _, client) = start_fake(Options::default());
    for id in ["", "ns:t", "-x", ".x", "a/b", &"t".repeat(51)] {
        assert_eq!(
            to_code(client.create_table(id, &[], &[]).await),
            Code::InvalidArgument,
            "{id}"
        );
    }
    for family in ["", "L#0", "a b", "é", &"f".repeat(65)] {
        assert_eq!(
            to_code(client.create_table("u", &[family], &[]).await),
            Code::InvalidArgument,
            "{family}"
        );
    }
    let keys: Vec<_> = (100..=200).map(|n| n.to_string()).collect();
    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
    for split_keys in [&keys[..], &[""], &[&"k".repeat(4_097)]] {
        assert_eq!(
            to_code(client.create_table("u", &[], split_keys).await),
            Code::InvalidArgument
        );
    }
    assert_eq!(
        to_code(client.create_table("t", &[], &[]).await),
        Code::AlreadyExists
    );
    assert_eq!(fake.tables().len(), 1);

    let id = "_t.-9".repeat(10);
    client
        .create_table(&id, &[&"f".repeat(64)], &keys[..100])
        .await
        .unwrap();
    assert_eq!(fake.table(&id).unwrap().split_keys().len(), 100);
}

#[tokio::test]
async fn list_tables_paginates_up_to_1000_table_limit() {
    let (fake, _, client) = start_fake(Options::default());
    fake.create_table("projects/p/instances/other/tables/t", [])
        .unwrap();
    for n in 1..1_000 {
        fake.create_table(&format!("{TABLE}{n:03}"), []).unwrap();
    }
    assert_eq!(
        to_code(client.create_table("more", &[], &[]).await),
        Code::ResourceExhausted
    );

    let (mut names, mut page_token) = (Vec::new(), String::new());
    while names.is_empty() || !page_token.is_empty() {
        let request = admin_v2::ListTablesRequest {
            parent: INSTANCE.into(),
            page_token,
            ..Default::default()
        };
        let page = client
            .admin_client()
            .list_tables(client.build_request("parent", INSTANCE, request))
            .await;
        let page = page.unwrap().into_inner();
        names.extend(page.tables.into_iter().map(|table| table.name));
        page_token = page.next_page_token;
    }
    assert!(names.is_sorted_by(|a, b| a < b));
    assert_eq!(names.len(), 1_000);
}

#[tokio::test]
async fn modify_column_families_is_atomic() {
    let (_fake, table, client) = start_fake(Options::default());
    client.write_successfully(build_batch(1)).await;
    let hour = Rule::MaxAge(Duration::from_secs(3_600).try_into().unwrap());
    let build_union = |rules: Vec<Rule>| {
        let rules = rules
            .into_iter()
            .map(|rule| admin_v2::GcRule { rule: Some(rule) });
        build_family(Rule::Union(Union {
            rules: rules.collect(),
        }))
    };
    let submillisecond_age = Rule::MaxAge(Duration::from_micros(999).try_into().unwrap());
    for (name, change, expected) in [
        (
            "b",
            Mod::Create(ColumnFamily::default()),
            Code::AlreadyExists,
        ),
        ("c", Mod::Drop(true), Code::NotFound),
        (
            "b",
            Mod::Update(build_family(Rule::MaxNumVersions(0))),
            Code::InvalidArgument,
        ),
        (
            "b",
            Mod::Update(build_union(vec![submillisecond_age])),
            Code::InvalidArgument,
        ),
        (
            "b",
            Mod::Update(build_union(vec![hour.clone(); 100])),
            Code::InvalidArgument,
        ),
    ] {
        assert_eq!(
            modify_families(&client, [("a", Mod::Drop(true)), (name, change)]).await,
            expected
        );
    }
    assert_eq!((table.families().len(), table.cell_count()), (2, 1));

    let union_family = build_union(vec![Rule::MaxNumVersions(2), hour]);
    assert_eq!(
        modify_families(
            &client,
            [
                ("a", Mod::Drop(true)),
                ("b", Mod::Update(union_family.clone()))
            ]
        )
        .await,
        Code::Ok
    );
    let rule = GcRule::Union(vec![
        GcRule::MaxVersions(2),
        GcRule::MaxAge(Duration::from_secs(3_600)),
    ]);
    assert_eq!(
        (table.families(), table.row_count()),
        ([("b".into(), rule)].into(), 0)
    );
    let request = admin_v2::GetTableRequest {
        name: TABLE.into(),
        view: 0,
    };
    let table_proto = client
        .admin_client()
        .get_table(client.build_request("name", TABLE, request))
        .await;
    let table_proto = table_proto.unwrap().into_inner();
    assert_eq!(
        table_proto.granularity(),
        admin_v2::table::TimestampGranularity::Millis
    );
    assert_eq!(
        table_proto.column_families,
        [("b".into(), union_family)].into()
    );
}

#[tokio::test]
async fn drop_row_range_and_delete_table_remove_data() {
    let (_fake, table, client) = start_fake(Options::default());
    client.write_successfully(build_batch(25)).await;
    for (target, expected_row_count) in [
        (Target::RowKeyPrefix("r001".into()), 15),
        (Target::DeleteAllDataFromTable(true), 0),
    ] {
        let request = admin_v2::DropRowRangeRequest {
            name: TABLE.into(),
            target: Some(target),
        };
        client
            .admin_client()
            .drop_row_range(client.build_request("name", TABLE, request))
            .await
            .unwrap();
        assert_eq!(table.row_count(), expected_row_count);
    }
    for expected in [Code::Ok, Code::NotFound] {
        let request = admin_v2::DeleteTableRequest { name: TABLE.into() };
        assert_eq!(
            to_code(
                client
                    .admin_client()
                    .delete_table(client.build_request("name", TABLE, request))
                    .await
            ),
            expected
        );
    }
}
