//! The fields of the suite's `CloudBigtableV2TestProxy` messages that the proxy uses.

use googleapis_tonic_google_bigtable_v2::google::rpc;
use prost::Message;

/// A `CreateClientRequest`. `CloseClientRequest` and `RemoveClientRequest` have only its first field.
#[derive(Message)]
pub struct ClientRequest {
    #[prost(string, tag = "1")]
    pub client_id: String,
    #[prost(string, tag = "2")]
    pub data_target: String,
    #[prost(string, tag = "3")]
    pub project_id: String,
    #[prost(string, tag = "4")]
    pub instance_id: String,
    #[prost(string, tag = "5")]
    pub app_profile_id: String,
    #[prost(message, optional, tag = "6")]
    pub per_operation_timeout: Option<prost_types::Duration>,
}

/// The request of any data operation.
#[derive(Message)]
pub struct OperationRequest {
    #[prost(string, tag = "1")]
    pub client_id: String,
    /// The encoded Bigtable request.
    #[prost(bytes = "vec", tag = "2")]
    pub request: Vec<u8>,
    #[prost(int32, tag = "3")]
    pub cancel_after_rows: i32,
}

/// The result of any data operation.
#[derive(Message)]
pub struct OperationResult {
    #[prost(message, optional, tag = "1")]
    pub status: Option<rpc::Status>,
    /// The encoded rows, failed entries or samples.
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub items: Vec<Vec<u8>>,
}
