//! The gRPC layer: connections, request headers, failure classification and retries.

mod admin_call;
mod call;
mod call_monitor;
mod channel_pool;
mod codec;
mod connection;
mod failure;
mod framed_body;
mod method;
mod operation;
mod proxy;
mod table_context;

pub(crate) use admin_call::call_admin_method;
pub use call_monitor::{CallMonitor, CallStats};
pub(crate) use connection::Connection;
pub(crate) use failure::{FailureKind, RpcFailure};
pub(crate) use method::Method;
pub(crate) use operation::{Operation, ResponseStream};
pub(crate) use table_context::TableContext;
