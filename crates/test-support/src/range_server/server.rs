//! An object storage server with injected faults, and with overhead low enough for benchmarks.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::bucket::{Body, Bucket, Response};
use crate::http::{self, HttpRequest, HttpServer};
use crate::remote_storage::{EnvVars, build_bucket_env_vars};

/// A loopback server that serves a local directory as `s3://bucket` and `gs://bucket` until it is
/// dropped. It supports listing, reading, writing and deleting objects, without authentication.
pub struct RangeServer {
    server: HttpServer,
    state: Arc<Mutex<State>>,
}

/// A fault that a [`RangeServer`] injects into one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StorageFault {
    /// Responds with this HTTP status without executing the request.
    Status(u16),
    /// Executes the request, then closes the connection without a response.
    LostResponse,
    /// Closes the connection after half of the response body.
    TruncatedBody,
    /// Sends half of the response body and keeps the connection open.
    Stall,
}

const RANDOM_FAULTS: [StorageFault; 6] = [
    StorageFault::Status(500),
    StorageFault::Status(503),
    StorageFault::Status(429),
    StorageFault::LostResponse,
    StorageFault::TruncatedBody,
    StorageFault::TruncatedBody,
];

/// The traffic counters of a [`RangeServer`].
#[derive(Clone, Copy, Debug, Default)]
pub struct TrafficStats {
    /// Number of requests, including failed requests.
    pub request_count: u64,
    /// Number of bytes of object data sent.
    pub bytes_sent: u64,
    /// Number of requests with an injected fault.
    pub fault_count: u64,
    /// Number of requests to abort a multipart upload, excluding those with an injected fault.
    pub abort_count: u64,
}

#[derive(Default)]
struct State {
    delay: Duration,
    fault_probability: f64,
    rng: fastrand::Rng,
    pending_faults: VecDeque<Option<StorageFault>>,
    traffic: TrafficStats,
    last_request: Option<HttpRequest>,
}

impl RangeServer {
    /// Starts serving `directory`, with no delay and no faults.
    pub fn start(directory: &Path) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let (handler_state, bucket) = (state.clone(), Bucket::new(directory));
        let server = HttpServer::start(move |request, stream| {
            handle_request(&handler_state, &bucket, request, stream)
        });
        Self { server, state }
    }

    /// Returns the environment variables that direct a client to this server.
    pub fn env_vars(&self) -> EnvVars {
        build_bucket_env_vars(&format!("http://{}", self.server.address))
    }

    /// Delays each request by `delay`.
    pub fn set_delay(&self, delay: Duration) {
        self.lock_state().delay = delay;
    }

    /// Injects a random fault, other than [`StorageFault::Stall`], into each request with
    /// `probability`.
    pub fn set_fault_probability(&self, probability: f64, seed: u64) {
        let mut state = self.lock_state();
        state.fault_probability = probability;
        state.rng.seed(seed);
    }

    /// Injects `faults` into the next requests, in order. `None` lets a request succeed.
    pub fn inject_faults(&self, faults: &[Option<StorageFault>]) {
        self.lock_state().pending_faults = faults.iter().copied().collect();
    }

    /// Returns the traffic counters and resets them.
    pub fn take_traffic(&self) -> TrafficStats {
        std::mem::take(&mut self.lock_state().traffic)
    }

    /// Returns the most recent request, without its body.
    pub fn last_request(&self) -> HttpRequest {
        self.lock_state()
            .last_request
            .clone()
            .expect("the server has received no request")
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl State {
    fn record_request(&mut self, request: &HttpRequest) -> (Duration, Option<StorageFault>) {
        let fault = self.pending_faults.pop_front().unwrap_or_else(|| {
            let has_fault = self.rng.f64() < self.fault_probability;
            self.rng.choice(RANDOM_FAULTS).filter(|_| has_fault)
        });
        self.traffic.request_count += 1;
        self.traffic.fault_count += u64::from(fault.is_some());
        let is_abort = request.method == "DELETE" && request.query.contains_key("uploadId");
        self.traffic.abort_count += u64::from(is_abort && fault.is_none());
        self.last_request = Some(HttpRequest {
            method: request.method.clone(),
            path: request.path.clone(),
            query: request.query.clone(),
            headers: request.headers.clone(),
            body: Vec::new(),
        });
        (self.delay, fault)
    }
}

fn handle_request(
    state: &Mutex<State>,
    bucket: &Bucket,
    request: &HttpRequest,
    stream: &mut TcpStream,
) -> io::Result<()> {
    let (delay, fault) = state.lock().unwrap().record_request(request);
    std::thread::sleep(delay);
    let response = match fault {
        Some(StorageFault::Status(status)) => Response::error(status, "Injected", request),
        _ => bucket.handle_request(request),
    };
    let close_connection = Err(io::ErrorKind::ConnectionAborted.into());
    if fault == Some(StorageFault::LostResponse) {
        return close_connection;
    }
    let length = match &response.body {
        Body::Text(text) => text.len() as u64,
        Body::File(_, range) => range.end - range.start,
    };
    stream.write_all(
        http::format_response_head(response.status, &response.headers, length).as_bytes(),
    )?;
    let is_truncated = matches!(
        fault,
        Some(StorageFault::TruncatedBody | StorageFault::Stall)
    );
    let length = if is_truncated { length / 2 } else { length };
    match response.body {
        _ if request.method == "HEAD" => {}
        Body::Text(text) => stream.write_all(&text.as_bytes()[..length as usize])?,
        Body::File(file, range) => {
            // Count the bytes before sending them, so that `bytes_sent` includes all that a client
            // received.
            state.lock().unwrap().traffic.bytes_sent += length;
            send_file(&file, range.start..range.start + length, stream)?;
        }
    }
    if fault == Some(StorageFault::Stall) {
        stream.read_exact(&mut [0])?;
    }
    if is_truncated {
        close_connection
    } else {
        Ok(())
    }
}

/// Sends `range` of `file` with `sendfile`. For a socket, `io::copy` would copy through a small
/// buffer instead.
#[cfg(target_os = "linux")]
fn send_file(file: &File, mut range: Range<u64>, stream: &mut TcpStream) -> io::Result<()> {
    while !range.is_empty() {
        let remaining_bytes = (range.end - range.start) as usize;
        if rustix::fs::sendfile(&*stream, file, Some(&mut range.start), remaining_bytes)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn send_file(mut file: &File, range: Range<u64>, stream: &mut TcpStream) -> io::Result<()> {
    io::Seek::seek(&mut file, io::SeekFrom::Start(range.start))?;
    io::copy(&mut file.take(range.end - range.start), stream).map(drop)
}
