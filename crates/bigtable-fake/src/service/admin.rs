//! The handlers of the table admin API.

use tonic::Status;

use super::call::Call;
use crate::admin_v2::drop_row_range_request::Target;
use crate::admin_v2::modify_column_families_request::modification::Mod;
use crate::admin_v2::table::cluster_state::ReplicationState;
use crate::admin_v2::table::{ClusterState, TimestampGranularity, View};
use crate::admin_v2::r#type::Kind;
use crate::limits::{self, require};
use crate::method::AdminMethod;
use crate::storage::validate_family;
use crate::{GcRule, Table, admin_v2};

/// Maximum page size of `ListTables`. It is small, so that tests detect a client that ignores
/// `next_page_token`.
const MAX_PAGE_SIZE: usize = 20;

pub async fn execute_admin_method(method: AdminMethod, call: &mut Call<'_>) -> Result<(), Status> {
    match method {
        AdminMethod::CreateTable => call.send_unary_response(&create_table(call)?).await,
        AdminMethod::GetTable => call.send_unary_response(&get_table(call)?).await,
        AdminMethod::ListTables => call.send_unary_response(&list_tables(call)?).await,
        AdminMethod::DeleteTable => call.send_unary_response(&delete_table(call)?).await,
        AdminMethod::ModifyColumnFamilies => {
            call.send_unary_response(&modify_column_families(call)?)
                .await
        }
        AdminMethod::DropRowRange => call.send_unary_response(&drop_row_range(call)?).await,
        AdminMethod::GenerateConsistencyToken => {
            call.send_unary_response(&generate_consistency_token(call)?)
                .await
        }
        AdminMethod::CheckConsistency => call.send_unary_response(&check_consistency(call)?).await,
    }
}

fn resolve_table(call: &Call, name: &str) -> Result<Table, Status> {
    call.validate_routing_header("name", name)?;
    call.state.find_table(name)
}

fn to_table_proto(call: &Call, table: &Table, view: View) -> admin_v2::Table {
    let mut proto = admin_v2::Table {
        name: table.name().to_owned(),
        ..Default::default()
    };
    if matches!(view, View::SchemaView | View::Full) {
        let table_data = table.lock();
        for (name, rule) in &table_data.families {
            let aggregate_type = admin_v2::Type {
                kind: Some(Kind::AggregateType(Default::default())),
            };
            let family = admin_v2::ColumnFamily {
                gc_rule: Some(rule.to_proto()),
                value_type: table_data
                    .aggregate_families
                    .contains(name)
                    .then_some(aggregate_type),
            };
            proto.column_families.insert(name.clone(), family);
        }
        proto.row_key_schema = table_data.has_row_key_schema.then(Default::default);
        proto.set_granularity(TimestampGranularity::Millis);
    }
    if matches!(view, View::ReplicationView | View::Full) {
        let cluster_count = 1 + usize::from(call.state.replication_lag().is_some());
        let state = ClusterState {
            replication_state: ReplicationState::Ready.into(),
            ..Default::default()
        };
        let to_entry = |number| (format!("cluster-{number}"), state.clone());
        proto.cluster_states = (1..=cluster_count).map(to_entry).collect();
    }
    proto
}

fn parse_gc_rule(family: admin_v2::ColumnFamily) -> Result<GcRule, Status> {
    if family.value_type.is_some() {
        return Err(Status::unimplemented(
            "the fake does not implement column families with a value_type",
        ));
    }
    Ok(GcRule::from_proto(family.gc_rule.unwrap_or_default()))
}

fn create_table(call: &Call) -> Result<admin_v2::Table, Status> {
    let request: admin_v2::CreateTableRequest = call.decode_request()?;
    call.validate_routing_header("parent", &request.parent)?;
    let table = request
        .table
        .ok_or_else(|| Status::invalid_argument("CreateTableRequest.table is required"))?;
    require!(
        table.name.is_empty(),
        "table.name must be empty; set table_id instead"
    );
    let families = table.column_families.into_iter();
    let families = families
        .map(|(name, family)| Ok((name, parse_gc_rule(family)?)))
        .collect::<Result<_, Status>>()?;
    let split_keys = request
        .initial_splits
        .into_iter()
        .map(|split| split.key)
        .collect();
    let name = format!("{}/tables/{}", request.parent, request.table_id);
    Ok(to_table_proto(
        call,
        &call.state.create_table(&name, families, split_keys)?,
        View::SchemaView,
    ))
}

fn get_table(call: &Call) -> Result<admin_v2::Table, Status> {
    let request: admin_v2::GetTableRequest = call.decode_request()?;
    let view = match request.view() {
        View::Unspecified => View::SchemaView,
        view => view,
    };
    Ok(to_table_proto(
        call,
        &resolve_table(call, &request.name)?,
        view,
    ))
}

fn list_tables(call: &Call) -> Result<admin_v2::ListTablesResponse, Status> {
    let request: admin_v2::ListTablesRequest = call.decode_request()?;
    call.validate_routing_header("parent", &request.parent)?;
    limits::validate_instance_name(&request.parent)?;
    require!(request.page_size >= 0, "page_size must not be negative");
    let page_size = match request.page_size as usize {
        0 => MAX_PAGE_SIZE,
        requested => requested.min(MAX_PAGE_SIZE),
    };
    let tables = call.state.list_tables(&request.parent);
    let mut tables = tables
        .iter()
        .filter(|table| table.id() >= request.page_token.as_str());
    Ok(admin_v2::ListTablesResponse {
        tables: tables
            .by_ref()
            .take(page_size)
            .map(|table| to_table_proto(call, table, request.view()))
            .collect(),
        next_page_token: tables.next().map_or("", Table::id).to_owned(),
    })
}

fn delete_table(call: &Call) -> Result<(), Status> {
    let request: admin_v2::DeleteTableRequest = call.decode_request()?;
    let table = resolve_table(call, &request.name)?;
    call.state.tables.lock().remove(table.name());
    Ok(())
}

/// Applies the modifications atomically: if one is invalid, none is applied.
fn modify_column_families(call: &Call) -> Result<admin_v2::Table, Status> {
    let request: admin_v2::ModifyColumnFamiliesRequest = call.decode_request()?;
    let table = resolve_table(call, &request.name)?;
    require!(
        !request.modifications.is_empty(),
        "modifications must not be empty"
    );
    let is_replicated = call.state.replication_lag().is_some();
    let mut table_data = table.lock();
    let mut families = table_data.families.clone();
    let mut dropped_families = Vec::new();
    for modification in request.modifications {
        let name = modification.id;
        limits::validate_family_name(&name)?;
        match (modification.r#mod, families.contains_key(&name)) {
            (Some(Mod::Create(family)), false) | (Some(Mod::Update(family)), true) => {
                let rule = parse_gc_rule(family)?;
                validate_family(&name, &rule)?;
                if is_replicated && let Some(previous_rule) = families.get(&name) {
                    previous_rule.validate_replicated_change(&rule, request.ignore_warnings)?;
                }
                families.insert(name, rule);
            }
            (Some(Mod::Drop(true)), true) => {
                families.remove(&name);
                dropped_families.push(name);
            }
            (Some(Mod::Create(_)), true) => {
                return Err(Status::already_exists(format!(
                    "column family {name:?} already exists"
                )));
            }
            (Some(Mod::Update(_) | Mod::Drop(true)), false) => {
                return Err(Status::not_found(format!(
                    "column family {name:?} not found"
                )));
            }
            (Some(Mod::Drop(false)) | None, _) => {
                return Err(Status::invalid_argument(format!(
                    "the modification of column family {name:?} must set create, update or drop"
                )));
            }
        }
    }
    table_data.families = families;
    for name in dropped_families {
        table_data.edit_all_rows(|row, _| row.delete_family(&name));
        table_data.aggregate_families.remove(&name);
    }
    drop(table_data);
    Ok(to_table_proto(call, &table, View::SchemaView))
}

fn drop_row_range(call: &Call) -> Result<(), Status> {
    let request: admin_v2::DropRowRangeRequest = call.decode_request()?;
    let table = resolve_table(call, &request.name)?;
    match request.target {
        Some(Target::RowKeyPrefix(prefix)) => {
            limits::validate_row_key(&prefix)?;
            table.lock().rows.retain(|key, _| !key.starts_with(&prefix));
        }
        Some(Target::DeleteAllDataFromTable(true)) => table.clear(),
        Some(Target::DeleteAllDataFromTable(false)) => {}
        None => {
            return Err(Status::invalid_argument(
                "either row_key_prefix or delete_all_data_from_table is required",
            ));
        }
    }
    Ok(())
}

fn generate_consistency_token(
    call: &Call,
) -> Result<admin_v2::GenerateConsistencyTokenResponse, Status> {
    let request: admin_v2::GenerateConsistencyTokenRequest = call.decode_request()?;
    let table = resolve_table(call, &request.name)?;
    let write_count = table.lock().replication_log.write_count();
    Ok(admin_v2::GenerateConsistencyTokenResponse {
        consistency_token: format!("{}@{write_count}", table.name()),
    })
}

fn check_consistency(call: &Call) -> Result<admin_v2::CheckConsistencyResponse, Status> {
    let request: admin_v2::CheckConsistencyRequest = call.decode_request()?;
    let table = resolve_table(call, &request.name)?;
    let token = request.consistency_token;
    let write_count: u64 = (token.strip_prefix(table.name()))
        .and_then(|suffix| suffix.strip_prefix('@')?.parse().ok())
        .ok_or_else(|| {
            Status::invalid_argument(format!(
                "consistency_token {token:?} was not generated for this table"
            ))
        })?;
    let lag = call.state.replication_lag().unwrap_or_default();
    let replicated_count = table.lock().replication_log.replicate_writes(lag);
    Ok(admin_v2::CheckConsistencyResponse {
        consistent: replicated_count >= write_count,
    })
}
