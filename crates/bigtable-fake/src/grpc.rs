//! gRPC message framing, status trailers and error details on one HTTP/2 stream.

use std::future::poll_fn;
use std::time::Duration;

use bytes::{BufMut, Bytes, BytesMut};
use h2::server::SendResponse;
use h2::{Reason, RecvStream, SendStream};
use prost::Message;
use tonic::{Code, Status};

use crate::{limits, rpc};

/// Size of a gRPC message prefix: a one-byte compression flag and a four-byte length.
const PREFIX_BYTES: usize = 5;

/// A call's request to shut down its connection.
pub enum ConnectionShutdown {
    Graceful,
    Abrupt,
}

fn to_cancelled_status<E>(_: E) -> Status {
    Status::cancelled("the client closed the stream")
}

/// Reads a request body, which must contain exactly one gRPC message, and returns the message.
pub async fn read_request_message(mut body: RecvStream) -> Result<Bytes, Status> {
    let mut frame = BytesMut::new();
    let mut length = None;
    while let Some(data) = body.data().await {
        let data = data.map_err(to_cancelled_status)?;
        body.flow_control()
            .release_capacity(data.len())
            .map_err(to_cancelled_status)?;
        frame.extend_from_slice(&data);
        if let (None, Some(&[compressed, a, b, c, d])) =
            (length, frame.first_chunk::<PREFIX_BYTES>())
        {
            let message_length = u32::from_be_bytes([a, b, c, d]) as usize;
            if compressed != 0 {
                return Err(Status::unimplemented(
                    "the fake does not implement compressed requests",
                ));
            }
            if message_length > limits::MAX_REQUEST_BYTES {
                let limit = limits::MAX_REQUEST_BYTES;
                let message =
                    format!("a request of {message_length} bytes exceeds the limit of {limit}");
                return Err(Status::resource_exhausted(message));
            }
            frame.reserve((PREFIX_BYTES + message_length).saturating_sub(frame.len()));
            length = Some(PREFIX_BYTES + message_length);
        }
        if length.is_some_and(|length| frame.len() > length) {
            break;
        }
    }
    if length != Some(frame.len()) {
        return Err(Status::internal(
            "the request body must contain exactly one gRPC message",
        ));
    }
    Ok(frame.freeze().slice(PREFIX_BYTES..))
}

pub struct ResponseStream {
    respond: SendResponse<Bytes>,
    /// The response body, which exists after the response headers have been sent.
    body: Option<SendStream<Bytes>>,
}

fn build_response_head() -> http::Response<()> {
    let mut head = http::Response::new(());
    head.headers_mut()
        .insert("content-type", tonic::metadata::GRPC_CONTENT_TYPE);
    head
}

impl ResponseStream {
    pub fn new(respond: SendResponse<Bytes>) -> Self {
        Self {
            respond,
            body: None,
        }
    }

    fn open_body(&mut self) -> Result<&mut SendStream<Bytes>, Status> {
        let body = match self.body.take() {
            Some(body) => body,
            None => self
                .respond
                .send_response(build_response_head(), false)
                .map_err(to_cancelled_status)?,
        };
        Ok(self.body.insert(body))
    }

    /// Sends `message`. Waits for HTTP/2 flow control, so a slow client applies backpressure to its
    /// scan.
    pub async fn send(&mut self, message: &impl Message) -> Result<(), Status> {
        let length = message.encoded_len();
        let mut frame = BytesMut::with_capacity(PREFIX_BYTES + length);
        frame.put_u8(0);
        frame.put_u32(length as u32);
        message
            .encode(&mut frame)
            .expect("BytesMut grows on demand, so encoding cannot fail");
        let body = self.open_body()?;
        while !frame.is_empty() {
            body.reserve_capacity(frame.len());
            while body.capacity() == 0 {
                let granted = poll_fn(|context| body.poll_capacity(context)).await;
                granted
                    .ok_or_else(|| to_cancelled_status(()))?
                    .map_err(to_cancelled_status)?;
            }
            let data = frame.split_to(body.capacity().min(frame.len()));
            body.send_data(data.freeze(), false)
                .map_err(to_cancelled_status)?;
        }
        Ok(())
    }

    /// Sends the response headers, then waits until the client resets the stream or `duration`
    /// elapses.
    pub async fn stall(&mut self, duration: Duration) {
        if let Ok(body) = self.open_body() {
            let _ =
                tokio::time::timeout(duration, poll_fn(|context| body.poll_reset(context))).await;
        }
    }

    pub fn reset(&mut self) {
        self.respond.send_reset(Reason::INTERNAL_ERROR);
    }

    /// Ends the response with `status`. Send errors are ignored, because they mean that the client
    /// has disconnected.
    pub fn finish(mut self, status: &Status) {
        let _ = match &mut self.body {
            Some(body) => {
                let mut trailers = http::HeaderMap::new();
                let _ = status.add_header(&mut trailers);
                body.send_trailers(trailers)
            }
            None => {
                let mut head = build_response_head();
                let _ = status.add_header(head.headers_mut());
                self.respond.send_response(head, true).map(drop)
            }
        };
    }
}

/// Builds an error status with one `detail` message, whose type is `google.rpc.{type_name}`.
pub fn build_status_with_detail(
    code: Code,
    message: &str,
    type_name: &str,
    detail: &impl Message,
) -> Status {
    let details = vec![prost_types::Any {
        type_url: format!("type.googleapis.com/google.rpc.{type_name}"),
        value: detail.encode_to_vec(),
    }];
    let status = rpc::Status {
        code: code.into(),
        message: message.to_owned(),
        details,
    };
    Status::with_details(code, message, status.encode_to_vec().into())
}

pub fn to_duration_proto(duration: Duration) -> prost_types::Duration {
    prost_types::Duration {
        seconds: duration.as_secs().try_into().unwrap_or(i64::MAX),
        nanos: duration.subsec_nanos() as i32,
    }
}
