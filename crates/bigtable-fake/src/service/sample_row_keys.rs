//! The `SampleRowKeys` handler.

use std::collections::BTreeMap;

use bytes::Bytes;
use tonic::Status;

use super::call::Call;
use crate::{Table, v2};

pub async fn sample_row_keys(call: &mut Call<'_>) -> Result<(), Status> {
    let request: v2::SampleRowKeysRequest = call.decode_request()?;
    let table = call.resolve_table(&request.table_name, &request.app_profile_id)?;
    let mut samples = collect_samples(&table, call.state.options.sample_interval_bytes);
    samples.truncate(call.choose_result_count(samples.len()));
    for (row_key, offset) in samples {
        call.response_stream
            .send(&v2::SampleRowKeysResponse {
                row_key,
                offset_bytes: offset as i64,
            })
            .await?;
    }
    Ok(())
}

/// Returns each sample key with the number of bytes before it. The samples are the initial split
/// keys, one key per `interval_bytes`, and finally the empty key.
fn collect_samples(table: &Table, interval_bytes: usize) -> Vec<(Bytes, usize)> {
    let mut split_keys = table.split_keys().into_iter().map(Bytes::from).peekable();
    let mut samples = BTreeMap::new();
    let (mut offset, mut last_sample_offset) = (0, 0);
    for (key, row) in &table.lock().rows {
        while let Some(split_key) = split_keys.next_if(|split_key| split_key <= key) {
            samples.insert(split_key, offset);
            last_sample_offset = offset;
        }
        if offset - last_sample_offset >= interval_bytes {
            samples.insert(key.clone(), offset);
            last_sample_offset = offset;
        }
        offset += key.len() + row.cells().map(|cell| cell.size()).sum::<usize>();
    }
    let trailing_samples = split_keys.chain([Bytes::new()]).map(|key| (key, offset));
    samples.into_iter().chain(trailing_samples).collect()
}
