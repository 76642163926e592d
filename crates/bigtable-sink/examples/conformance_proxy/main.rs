//! The proxy through which Google's client conformance suite drives this crate. It prints its
//! loopback address and serves until it is killed. `docs/bigtable.md` gives the commands.

mod messages;
mod proxy;

use std::error::Error;
use std::sync::Arc;

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use tokio::net::{TcpListener, TcpStream};
use tonic::Status;

use proxy::Proxy;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The size of a gRPC message's compression flag and length.
const PREFIX_BYTES: usize = 5;

#[tokio::main]
async fn main() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("{}", listener.local_addr()?);
    let proxy = Arc::new(Proxy::default());
    loop {
        tokio::spawn(serve_connection(listener.accept().await?.0, proxy.clone()));
    }
}

async fn serve_connection(socket: TcpStream, proxy: Arc<Proxy>) -> Result<()> {
    let mut connection = h2::server::handshake(socket).await?;
    while let Some((request, responder)) = connection.accept().await.transpose()? {
        tokio::spawn(serve_call(request, responder, proxy.clone()));
    }
    Ok(())
}

/// Serves one unary gRPC call.
async fn serve_call(
    request: http::Request<RecvStream>,
    mut responder: SendResponse<Bytes>,
    proxy: Arc<Proxy>,
) -> Result<()> {
    let (head, mut body) = request.into_parts();
    let mut frame = Vec::new();
    while let Some(data) = body.data().await.transpose()? {
        body.flow_control().release_capacity(data.len())?;
        frame.extend_from_slice(&data);
    }
    let result = tokio::task::spawn_blocking(move || {
        let method = head.uri.path().rsplit('/').next().unwrap_or_default();
        proxy.call_method(method, frame.get(PREFIX_BYTES..).unwrap_or_default())
    })
    .await?;
    let response = http::Response::builder().header("content-type", "application/grpc");
    let mut stream = responder.send_response(response.body(())?, false)?;
    if let Ok(message) = &result {
        let length = u32::try_from(message.len())?.to_be_bytes();
        stream.send_data([&[0][..], &length, message].concat().into(), false)?;
    }
    let mut trailers = http::HeaderMap::new();
    result
        .err()
        .unwrap_or_else(|| Status::ok(""))
        .add_header(&mut trailers)?;
    Ok(stream.send_trailers(trailers)?)
}
