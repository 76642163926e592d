//! Starts one gRPC call with tonic's client, and validates the HTTP response that tonic will parse.

use std::mem;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::uri::PathAndQuery;
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use tonic::body::Body;
use tonic::client::Grpc;
use tonic::metadata::MetadataMap;
use tonic::transport::Channel;
use tonic::{Code, Extensions, Request, Response, Status, Streaming};
use tower::{ServiceExt, service_fn};

use super::codec::BytesCodec;
use super::failure::{FailureKind, RpcFailure};
use super::framed_body::FramedBody;
use super::method::Method;

/// Holds the largest row, 256 MiB, and the protobuf overhead of its cells.
const MAX_RESPONSE_MESSAGE_BYTES: usize = 512 << 20;

/// Sends the concatenation of `segments` as the request message, and waits for the response
/// headers. A failure below the gRPC layer is the source of the returned status.
pub(super) async fn start_call(
    channel: Channel,
    method: Method,
    headers: HeaderMap,
    mut segments: Vec<Bytes>,
) -> Result<Response<Streaming<Bytes>>, Status> {
    // For MutateRows, tonic encodes an empty message, and the transport substitutes the real body.
    let mut zero_copy_body = matches!(method, Method::MutateRows { .. })
        .then(|| Body::new(FramedBody::new(mem::take(&mut segments))));
    let transport = service_fn(move |request: http::Request<Body>| {
        let request = request.map(|encoded_body| zero_copy_body.take().unwrap_or(encoded_body));
        send_http_request(channel.clone(), request)
    });
    let metadata = MetadataMap::from_headers(headers);
    let request = Request::from_parts(metadata, Extensions::new(), segments);
    Grpc::new(transport)
        .max_decoding_message_size(MAX_RESPONSE_MESSAGE_BYTES)
        .server_streaming(
            request,
            PathAndQuery::from_static(method.path()),
            BytesCodec,
        )
        .await
}

async fn send_http_request(
    channel: Channel,
    request: http::Request<Body>,
) -> Result<http::Response<Body>, RpcFailure> {
    let result = channel.oneshot(request).await;
    let mut response = result.map_err(|cause| RpcFailure::from_transport_error(&cause))?;
    check_grpc_response(&response)?;
    remove_invalid_status_details(response.headers_mut());
    Ok(response.map(|body| {
        Body::new(body.map_frame(|mut frame| {
            if let Some(trailers) = frame.trailers_mut() {
                remove_invalid_status_details(trailers);
            }
            frame
        }))
    }))
}

/// Fails if `response` is not gRPC, such as a proxy's error page. Tonic would parse the page as a
/// message and report INTERNAL, which is retried until the retry timeout expires.
fn check_grpc_response(response: &http::Response<Body>) -> Result<(), RpcFailure> {
    let (http_status, headers) = (response.status(), response.headers());
    if headers.contains_key(Status::GRPC_STATUS) {
        return Ok(());
    }
    if http_status != StatusCode::OK {
        let code = match http_status.as_u16() {
            401 => Code::Unauthenticated,
            403 => Code::PermissionDenied,
            408 | 429 | 500.. => Code::Unavailable,
            _ => Code::Unimplemented,
        };
        let message = format!("HTTP status {http_status}");
        return Err(RpcFailure::new(FailureKind::Status(code), &message));
    }
    match headers.get(CONTENT_TYPE) {
        Some(content_type) if !content_type.as_bytes().starts_with(b"application/grpc") => {
            Err(RpcFailure::from_protocol_error(format!(
                "content type is {content_type:?}, expected application/grpc"
            )))
        }
        _ => Ok(()),
    }
}

/// Removes a `grpc-status-details-bin` header that is not base64, on which tonic panics.
fn remove_invalid_status_details(headers: &mut HeaderMap) {
    if let Some(details) = headers.get(Status::GRPC_STATUS_DETAILS)
        && STANDARD_PAD_INDIFFERENT.decode(details).is_err()
    {
        headers.remove(Status::GRPC_STATUS_DETAILS);
    }
}
