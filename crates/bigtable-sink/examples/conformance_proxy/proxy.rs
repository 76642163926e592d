//! Maps each method of the proxy to the crate's public API.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use bigtable_sink::{
    CellError, Client, Config, Endpoint, Error, ReadQuery, Row, Table, Writer, WriterOptions,
};
use googleapis_tonic_google_bigtable_v2::google::{bigtable::v2 as data, rpc};
use parking_lot::Mutex;
use prost::Message;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

use crate::messages::{ClientRequest, OperationRequest, OperationResult};
use data::row_range::{EndKey, StartKey};

type Result<T> = std::result::Result<T, Status>;

#[derive(Default)]
pub struct Proxy {
    /// Each client, and the timeout of its operations.
    clients: Mutex<BTreeMap<String, (Client, Option<Duration>)>>,
}

impl Proxy {
    /// Returns the encoded response to the encoded `request`.
    pub fn call_method(&self, method: &str, request: &[u8]) -> Result<Vec<u8>> {
        let operation = match method {
            "CreateClient" => return self.create_client(decode(request)?).map(|()| Vec::new()),
            // Running operations keep their clone of the client.
            "CloseClient" | "RemoveClient" => {
                self.clients
                    .lock()
                    .remove(&decode::<ClientRequest>(request)?.client_id);
                return Ok(Vec::new());
            }
            "BulkMutateRows" => mutate_rows,
            "ReadRows" => read_rows,
            "SampleRowKeys" => sample_row_keys,
            _ => return Err(Status::unimplemented(format!("the client has no {method}"))),
        };
        let request: OperationRequest = decode(request)?;
        let mut result = OperationResult::default();
        let outcome = (self.start_operation(&request.client_id))
            .and_then(|client| operation(&client, &request, &mut result.items));
        result.status = Some(to_status_proto(
            &outcome.err().unwrap_or_else(|| Status::ok("")),
        ));
        Ok(result.encode_to_vec())
    }

    fn create_client(&self, request: ClientRequest) -> Result<()> {
        let config = Config {
            endpoint: Endpoint::Emulator(request.data_target),
            app_profile: Some(request.app_profile_id).filter(|id| !id.is_empty()),
            ..Config::new(request.project_id, request.instance_id)
        };
        let client = Client::connect(config).map_err(to_status)?;
        let timeout = request
            .per_operation_timeout
            .and_then(|timeout| timeout.try_into().ok());
        self.clients
            .lock()
            .insert(request.client_id, (client, timeout));
        Ok(())
    }

    /// Returns the client `id`, which is cancelled when the operation's timeout expires.
    fn start_operation(&self, id: &str) -> Result<Client> {
        let entry = self.clients.lock().get(id).cloned();
        let (client, timeout) =
            entry.ok_or_else(|| Status::not_found(format!("client {id:?} is closed")))?;
        let token = CancellationToken::new();
        let client = client.with_cancellation(token.clone());
        if let Some(timeout) = timeout {
            thread::spawn(move || {
                thread::sleep(timeout);
                token.cancel();
            });
        }
        Ok(client)
    }
}

fn decode<M: Message + Default>(message: &[u8]) -> Result<M> {
    M::decode(message).map_err(|cause| Status::invalid_argument(cause.to_string()))
}

fn open_table(client: &Client, table_name: &str) -> Table {
    client.table(table_name.rsplit('/').next().unwrap_or_default())
}

fn to_status(error: Error) -> Status {
    let code = match error {
        Error::Cancelled => Code::DeadlineExceeded,
        Error::NotFound { .. } => Code::NotFound,
        Error::PermissionDenied { .. } => Code::PermissionDenied,
        Error::Unauthenticated { .. } => Code::Unauthenticated,
        Error::Protocol { .. } => Code::Internal,
        _ => Code::Unknown,
    };
    Status::new(code, error.to_string())
}

fn to_status_proto(status: &Status) -> rpc::Status {
    rpc::Status {
        code: status.code().into(),
        message: status.message().to_owned(),
        details: Vec::new(),
    }
}

/// Appends the failed entries to `items`. When the writer fails, it does not tell which rows were
/// acknowledged, so all entries count as failed.
fn mutate_rows(
    client: &Client,
    request: &OperationRequest,
    items: &mut Vec<Vec<u8>>,
) -> Result<()> {
    let request: data::MutateRowsRequest = decode(&request.request)?;
    let result = write_entries(client, &request);
    for (index, entry) in (0..).zip(&request.entries) {
        let status = match &result {
            Ok(rejected_keys) if !rejected_keys.contains(&entry.row_key.to_vec()) => continue,
            Ok(_) => to_status_proto(&Status::invalid_argument("the row was rejected")),
            Err(status) => to_status_proto(status),
        };
        items.push(
            data::mutate_rows_response::Entry {
                index,
                status: Some(status),
            }
            .encode_to_vec(),
        );
    }
    result.map(drop)
}

/// Returns the keys of the rejected rows.
fn write_entries(client: &Client, request: &data::MutateRowsRequest) -> Result<Vec<Vec<u8>>> {
    let convert_error = |error| match error {
        CellError::WriterFailed(error) => to_status(error),
        CellError::LimitViolation(violation) => Status::invalid_argument(violation.to_string()),
    };
    let writer = Writer::new(client, WriterOptions::default());
    let mut batcher = writer.batcher(&open_table(client, &request.table_name));
    for entry in &request.entries {
        batcher.begin_row(&entry.row_key).map_err(convert_error)?;
        for mutation in &entry.mutations {
            let Some(data::mutation::Mutation::SetCell(cell)) = &mutation.mutation else {
                return Err(Status::unimplemented("the proxy supports only SetCell"));
            };
            (batcher.set_cell(
                &cell.family_name,
                &cell.column_qualifier,
                cell.timestamp_micros,
                &cell.value,
            ))
            .map_err(convert_error)?;
        }
    }
    let rejected_rows = batcher.flush().map_err(to_status)?.rejected_rows;
    Ok(rejected_rows.into_iter().map(|row| row.key).collect())
}

fn read_rows(client: &Client, request: &OperationRequest, items: &mut Vec<Vec<u8>>) -> Result<()> {
    let max_row_count = request.cancel_after_rows as usize;
    let request: data::ReadRowsRequest = decode(&request.request)?;
    let row_set = request.rows.unwrap_or_default();
    if request.reversed
        || request.filter.is_some()
        || row_set.row_keys.len() + row_set.row_ranges.len() > 1
    {
        return Err(Status::unimplemented(
            "a ReadQuery is one ascending range, without a RowFilter",
        ));
    }
    let to_successor = |key: &[u8]| [key, &[0]].concat();
    let mut query = ReadQuery {
        rows_limit: u64::try_from(request.rows_limit)
            .ok()
            .filter(|&limit| limit > 0),
        ..ReadQuery::default()
    };
    if let Some(key) = row_set.row_keys.first() {
        (query.start_key, query.end_key) = (key.to_vec(), to_successor(key));
    }
    if let Some(range) = row_set.row_ranges.first() {
        query.start_key = match &range.start_key {
            Some(StartKey::StartKeyClosed(key)) => key.to_vec(),
            Some(StartKey::StartKeyOpen(key)) => to_successor(key),
            None => Vec::new(),
        };
        query.end_key = match &range.end_key {
            Some(EndKey::EndKeyClosed(key)) => to_successor(key),
            Some(EndKey::EndKeyOpen(key)) => key.to_vec(),
            None => Vec::new(),
        };
    }
    let mut reader = open_table(client, &request.table_name).read(query);
    while let Some(row) = reader.next_row().map_err(to_status)? {
        items.push(to_row_proto(row).encode_to_vec());
        if items.len() == max_row_count {
            break;
        }
    }
    Ok(())
}

fn to_row_proto(row: &Row) -> data::Row {
    let to_column = |cells: &[bigtable_sink::Cell]| data::Column {
        qualifier: cells[0].qualifier.to_vec().into(),
        cells: (cells.iter())
            .map(|cell| data::Cell {
                timestamp_micros: cell.timestamp_micros,
                value: cell.value.to_vec().into(),
                labels: Vec::new(),
            })
            .collect(),
    };
    let to_family = |cells: &[bigtable_sink::Cell]| data::Family {
        name: cells[0].family.to_owned(),
        columns: cells
            .chunk_by(|left, right| left.qualifier == right.qualifier)
            .map(to_column)
            .collect(),
    };
    let cells: Vec<_> = row.cells().collect();
    data::Row {
        key: row.key().to_vec().into(),
        families: cells
            .chunk_by(|left, right| left.family == right.family)
            .map(to_family)
            .collect(),
    }
}

fn sample_row_keys(
    client: &Client,
    request: &OperationRequest,
    items: &mut Vec<Vec<u8>>,
) -> Result<()> {
    let request: data::SampleRowKeysRequest = decode(&request.request)?;
    for sample in open_table(client, &request.table_name)
        .sample_row_keys()
        .map_err(to_status)?
    {
        let response = data::SampleRowKeysResponse {
            row_key: sample.key.into(),
            offset_bytes: sample.offset_bytes.cast_signed(),
        };
        items.push(response.encode_to_vec());
    }
    Ok(())
}
