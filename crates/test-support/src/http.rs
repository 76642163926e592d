//! A minimal HTTP/1.1 server for the mock servers. It listens on loopback and uses one thread per
//! connection.
//!
//! A handler receives the socket, so it can send a file without copying it or close the connection
//! in the middle of a response.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use percent_encoding::percent_decode_str;

/// A request that a mock server received.
#[derive(Clone, Debug)]
pub struct HttpRequest {
    /// The request method, such as `GET`.
    pub method: String,
    /// The percent-decoded path.
    pub path: String,
    /// The percent-decoded query parameters.
    pub query: HashMap<String, String>,
    /// The headers, keyed by lower-case name.
    pub headers: HashMap<String, String>,
    /// The complete request body.
    pub body: Vec<u8>,
}

/// A running HTTP server. Dropping it stops the accept loop.
pub(crate) struct HttpServer {
    pub address: SocketAddr,
    is_stopped: Arc<AtomicBool>,
}

impl HttpServer {
    /// Starts a server that calls `handler` for each request. An error from `handler` closes the
    /// connection.
    pub fn start(
        handler: impl Fn(&HttpRequest, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("cannot bind a loopback port");
        let server = Self {
            address: listener
                .local_addr()
                .expect("cannot get the listening address"),
            is_stopped: Arc::default(),
        };
        let (is_stopped, handler) = (server.is_stopped.clone(), Arc::new(handler));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if is_stopped.load(Ordering::Relaxed) {
                    return;
                }
                let handler = handler.clone();
                thread::spawn(move || serve_connection(stream, &*handler));
            }
        });
        server
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        // This connection unblocks the accept loop, which then sees `is_stopped`.
        drop(TcpStream::connect(self.address));
    }
}

fn serve_connection(
    stream: TcpStream,
    handler: &impl Fn(&HttpRequest, &mut TcpStream) -> io::Result<()>,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = BufReader::new(stream);
    loop {
        handler(&read_request(&mut stream)?, stream.get_mut())?;
    }
}

fn read_request(stream: &mut BufReader<TcpStream>) -> io::Result<HttpRequest> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if stream.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers: HashMap<String, String> = (parsed.headers.iter())
        .map(|header| {
            let value = String::from_utf8_lossy(header.value).into_owned();
            (header.name.to_ascii_lowercase(), value)
        })
        .collect();
    let content_length = headers.get("content-length").map_or(Ok(0), |n| n.parse());
    let mut body = vec![0; content_length.map_err(io::Error::other)?];
    stream.read_exact(&mut body)?;
    let target = parsed.path.unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    Ok(HttpRequest {
        method: parsed.method.unwrap_or_default().to_owned(),
        path: percent_decode_str(path).decode_utf8_lossy().into_owned(),
        query: form_urlencoded::parse(query.as_bytes())
            .into_owned()
            .collect(),
        headers,
        body,
    })
}

/// Formats a response's status line and headers. Each line of `headers` must end with CRLF.
pub(crate) fn format_response_head(status: u16, headers: &str, content_length: u64) -> String {
    format!("HTTP/1.1 {status} Mock\r\n{headers}Content-Length: {content_length}\r\n\r\n")
}

pub(crate) fn write_response(
    stream: &mut TcpStream,
    status: u16,
    headers: &str,
    body: &str,
) -> io::Result<()> {
    stream.write_all((format_response_head(status, headers, body.len() as u64) + body).as_bytes())
}
