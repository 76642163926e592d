//! A loopback HTTP/2 server that sends fixed responses.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use bigtable_sink::{Client, Table};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Response};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use crate::fixture::build_config;

pub type Headers = &'static [(&'static str, &'static str)];

#[derive(Clone, Copy)]
pub struct ScriptedResponse {
    pub http_status: u16,
    pub headers: Headers,
    pub body: &'static [u8],
    pub trailers: Headers,
}

fn to_header_map(headers: Headers) -> HeaderMap {
    let convert = |&(name, value)| {
        (
            HeaderName::from_static(name),
            HeaderValue::from_static(value),
        )
    };
    headers.iter().map(convert).collect()
}

/// Calls `operation` on a table whose server sends the first of `responses` once, and then the second.
/// Returns the result and the number of attempts.
pub fn run_with_responses<T>(
    responses: [ScriptedResponse; 2],
    operation: impl FnOnce(Table) -> T,
) -> (T, usize) {
    let runtime = Runtime::new().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let client = Client::connect(build_config(listener.local_addr().unwrap())).unwrap();
    let attempt_count = Arc::new(AtomicUsize::new(0));
    let server_attempt_count = attempt_count.clone();
    runtime.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(serve_connection(
                socket,
                responses,
                server_attempt_count.clone(),
            ));
        }
    });
    (operation(client.table("t")), attempt_count.load(SeqCst))
}

async fn serve_connection(
    socket: tokio::net::TcpStream,
    [first_response, later_response]: [ScriptedResponse; 2],
    attempt_count: Arc<AtomicUsize>,
) -> Result<(), h2::Error> {
    let mut connection = h2::server::handshake(socket).await?;
    // Dropping an unread request body would reset its stream.
    let mut requests = Vec::new();
    while let Some((request, mut responder)) = connection.accept().await.transpose()? {
        // On a slow machine the client also sends a health check.
        let is_attempt = !request.uri().path().ends_with("/Check");
        requests.push(request);
        let scripted = if is_attempt && attempt_count.fetch_add(1, SeqCst) == 0 {
            first_response
        } else {
            later_response
        };
        let mut response = Response::builder()
            .status(scripted.http_status)
            .body(())
            .unwrap();
        *response.headers_mut() = to_header_map(scripted.headers);
        let mut stream = responder.send_response(response, false)?;
        stream.send_data(
            Bytes::from_static(scripted.body),
            scripted.trailers.is_empty(),
        )?;
        if !scripted.trailers.is_empty() {
            stream.send_trailers(to_header_map(scripted.trailers))?;
        }
    }
    Ok(())
}
