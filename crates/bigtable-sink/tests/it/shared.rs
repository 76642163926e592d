//! Google's cross-language test cases for merging `ReadRows` chunks.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bigtable_fake::Cell;
use bigtable_sink::{Error, ReadQuery, Table};
use googleapis_tonic_google_bigtable_v2::google::bigtable::v2::ReadRowsResponse;
use googleapis_tonic_google_bigtable_v2::google::bigtable::v2::read_rows_response::{
    CellChunk, cell_chunk::RowStatus,
};
use prost::Message;
use serde_json::Value;

use crate::scripted_server::{ScriptedResponse, run_with_responses};

fn get_text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

fn get_timestamp(object: &Value) -> i64 {
    object["timestampMicros"]
        .as_str()
        .map_or(0, |text| text.parse().unwrap())
}

fn list_items<'a>(object: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> {
    object[key].as_array().into_iter().flatten()
}

/// Encodes `chunk`, which is in protobuf's JSON format, as a gRPC message of its own.
fn encode_message(chunk: &Value) -> Vec<u8> {
    let decode_bytes = |key| STANDARD.decode(get_text(chunk, key)).unwrap();
    let chunk = CellChunk {
        row_key: decode_bytes("rowKey").into(),
        family_name: chunk["familyName"].as_str().map(str::to_owned),
        qualifier: chunk.get("qualifier").map(|_| decode_bytes("qualifier")),
        timestamp_micros: get_timestamp(chunk),
        labels: list_items(chunk, "labels")
            .map(|label| label.as_str().unwrap().to_owned())
            .collect(),
        value: decode_bytes("value").into(),
        value_size: chunk["valueSize"].as_i64().unwrap_or(0) as i32,
        row_status: (chunk["resetRow"].as_bool().map(RowStatus::ResetRow))
            .or(chunk["commitRow"].as_bool().map(RowStatus::CommitRow)),
    };
    let message = ReadRowsResponse {
        chunks: vec![chunk],
        ..Default::default()
    }
    .encode_to_vec();
    [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat()
}

/// Returns the cells before the first error, and whether there was an error.
fn read_until_error(table: Table) -> (Vec<Cell>, bool) {
    let (mut reader, mut cells) = (table.read(ReadQuery::default()), Vec::new());
    loop {
        match reader.next_row() {
            Ok(Some(row)) => cells.extend(row.cells().map(|cell| {
                Cell::new(
                    row.key(),
                    cell.family,
                    cell.qualifier,
                    cell.timestamp_micros,
                    cell.value,
                )
            })),
            Ok(None) => return (cells, false),
            Err(Error::Protocol { .. } | Error::NotFound { .. }) => return (cells, true),
            Err(error) => panic!("{error}"),
        }
    }
}

#[test]
#[ignore = "needs the shared corpus"]
fn read_rows_cases_match_expected_cells() {
    let path = test_support::shared_path("data/public/bigtable/readrows.json");
    let document: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(list_items(&document, "readRowsTests").count(), 48);
    for case in list_items(&document, "readRowsTests") {
        let body: Vec<_> = list_items(case, "chunks")
            .flat_map(encode_message)
            .collect();
        let response = ScriptedResponse {
            http_status: 200,
            headers: &[("content-type", "application/grpc")],
            body: body.leak(),
            trailers: &[("grpc-status", "0")],
        };
        // The client retries a stream that ends inside a row. That retry fails with NOT_FOUND.
        let retry_response = ScriptedResponse {
            body: b"",
            trailers: &[("grpc-status", "5")],
            ..response
        };
        let (actual, _) = run_with_responses([response, retry_response], read_until_error);

        // The client applies no labels, so it does not return them.
        let (errors, results): (Vec<_>, Vec<_>) =
            list_items(case, "results").partition(|result| result["error"] == true);
        let to_cell = |result| {
            let [key, family, qualifier, value] =
                ["rowKey", "familyName", "qualifier", "value"].map(|key| get_text(result, key));
            Cell::new(key, family, qualifier, get_timestamp(result), value)
        };
        let expected = (
            results.into_iter().map(to_cell).collect(),
            !errors.is_empty(),
        );
        assert_eq!(actual, expected, "{}", case["description"]);
    }
}
