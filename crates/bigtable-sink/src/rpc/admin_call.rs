//! Blocking unary calls of the table admin API.

use std::sync::Arc;

use prost::Message;
use tonic::Code;

use super::failure::RpcFailure;
use super::method::Method;
use super::operation::Operation;
use super::table_context::TableContext;
use crate::config::Endpoint;
use crate::error::Result;

/// Returns the response, or `None` if the call fails with `expected_error`.
pub(crate) fn call_admin_method<R: Message + Default>(
    table: &Arc<TableContext>,
    method: Method,
    request: &impl Message,
    expected_error: Option<Code>,
) -> Result<Option<R>> {
    let call = Operation::new(table, method).call_with_retries(request);
    let mut failure = match table.block_on(call)?.map(|mut responses| responses.pop()) {
        Ok(Some(response)) => return Ok(Some(response)),
        Ok(None) => RpcFailure::from_protocol_error(format!("{method:?} returned no message")),
        Err(failure) if expected_error.is_some() && failure.code() == expected_error => {
            return Ok(None);
        }
        Err(failure) => failure,
    };
    let config = &table.connection.config;
    if failure.code() == Some(Code::Unimplemented)
        && config.admin_url.is_none()
        && matches!(config.endpoint, Endpoint::Custom { .. })
    {
        failure.message += "; if the table admin API has a separate host, set the admin endpoint";
    }
    Err(failure.into_error(&table.table_name))
}
