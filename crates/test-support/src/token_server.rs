//! A mock of Google's token endpoints, and credentials files that refer to it.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::http::{self, HttpRequest, HttpServer};

/// A loopback server for the OAuth, token exchange, impersonation and metadata server endpoints. It
/// issues `token-1`, `token-2` and so on.
pub struct TokenServer {
    server: HttpServer,
    state: Arc<Mutex<State>>,
    credentials_directory: TempDir,
}

/// A fault that a [`TokenServer`] injects into one request.
#[derive(Clone, Copy, Debug)]
pub enum TokenFault {
    /// Responds with this HTTP status and an error that quotes the request body.
    Status(u16),
    /// Closes the connection in the middle of the response body.
    TruncatedBody,
    /// Keeps the connection open and sends no response.
    Stall,
}

#[derive(Default)]
struct State {
    lifetime_seconds: u64,
    issued_token_count: u64,
    pending_faults: VecDeque<TokenFault>,
    requests: Vec<HttpRequest>,
}

impl TokenServer {
    /// The refresh token in [`authorized_user`](Self::authorized_user).
    pub const REFRESH_TOKEN: &str = "1//fake-refresh-token-as-long-as-a-real-one";

    /// Starts a server whose tokens expire after one hour.
    pub fn start() -> Self {
        Self::with_lifetime(3600)
    }

    /// Starts a server whose tokens expire after `lifetime_seconds`. Clients refresh a token 240
    /// seconds before it expires, so a lifetime of 241 causes one refresh per second.
    pub fn with_lifetime(lifetime_seconds: u64) -> Self {
        let state = Arc::new(Mutex::new(State {
            lifetime_seconds,
            ..State::default()
        }));
        let handler_state = state.clone();
        Self {
            server: HttpServer::start(move |request, stream| {
                handle_request(&handler_state, request, stream)
            }),
            state,
            credentials_directory: TempDir::new().unwrap(),
        }
    }

    /// Returns `127.0.0.1:PORT`, the value for `GCE_METADATA_HOST`.
    pub fn host(&self) -> String {
        self.server.address.to_string()
    }

    /// Returns the URL of `path` on this server.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host())
    }

    /// Returns credentials in the format that `gcloud auth application-default login` writes, with
    /// the quota project `fake-quota`.
    pub fn authorized_user(&self) -> Value {
        json!({
            "type": "authorized_user",
            "client_id": "fake-client",
            "client_secret": "fake-client-secret",
            "refresh_token": Self::REFRESH_TOKEN,
            "quota_project_id": "fake-quota",
            "token_uri": self.url("/token"),
        })
    }

    /// Writes [`authorized_user`](Self::authorized_user) to a new file and returns its path.
    pub fn write_credentials_file(&self) -> PathBuf {
        self.write_file(&self.authorized_user())
    }

    /// Writes `contents` to a new file, which is deleted when the server is dropped.
    pub fn write_file(&self, contents: &impl ToString) -> PathBuf {
        let file = tempfile::NamedTempFile::new_in(&self.credentials_directory).unwrap();
        let (mut file, path) = file.keep().unwrap();
        file.write_all(contents.to_string().as_bytes()).unwrap();
        path
    }

    /// Injects `faults` into the next requests, in order. Replaces any pending faults.
    pub fn inject_faults(&self, faults: &[TokenFault]) {
        self.state.lock().unwrap().pending_faults = faults.iter().copied().collect();
    }

    /// Returns all requests that the server has received.
    pub fn requests(&self) -> Vec<HttpRequest> {
        self.state.lock().unwrap().requests.clone()
    }
}

fn handle_request(
    state: &Mutex<State>,
    request: &HttpRequest,
    stream: &mut TcpStream,
) -> io::Result<()> {
    const HEADERS: &str = "Content-Type: application/json\r\nMetadata-Flavor: Google\r\n";
    let mut state = state.lock().unwrap();
    state.requests.push(request.clone());
    match state.pending_faults.pop_front() {
        Some(TokenFault::Status(status)) => {
            let request_body = String::from_utf8_lossy(&request.body);
            let body = json!({"error": "invalid_grant", "error_description": request_body});
            return http::write_response(stream, status, HEADERS, &body.to_string());
        }
        Some(TokenFault::TruncatedBody) => {
            write!(
                stream,
                "{}{{\"access",
                http::format_response_head(200, HEADERS, 100)
            )?;
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        Some(TokenFault::Stall) => {
            drop(state);
            return stream.read_exact(&mut [0]);
        }
        None => state.issued_token_count += 1,
    }
    let token = format!("token-{}", state.issued_token_count);
    let body = if request.path.ends_with(":generateAccessToken") {
        let lifetime = Duration::from_secs(state.lifetime_seconds);
        let expiry = humantime::format_rfc3339(SystemTime::now() + lifetime);
        json!({"accessToken": token, "expireTime": expiry.to_string()})
    } else {
        json!({
            "access_token": token,
            "token_type": "Bearer",
            "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
            "expires_in": state.lifetime_seconds,
        })
    };
    http::write_response(stream, 200, HEADERS, &body.to_string())
}
