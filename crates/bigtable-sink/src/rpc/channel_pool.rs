//! A pool of HTTP/2 channels to one server, which grows with the concurrent calls and their size.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use http::{HeaderMap, Uri};
use parking_lot::Mutex;
use tokio::time::timeout;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};

use super::call::start_call;
use super::failure::{FailureKind, RpcFailure, format_error_chain};
use super::method::Method;
use super::proxy::Proxy;
use crate::error::{Error, Result};

/// Bigtable allows 100 concurrent calls on a channel, and recommends 10 to 50.
const MAX_CALLS_PER_CHANNEL: usize = 16;
/// Google's front end gives each connection a window of 1 MiB, which limits the request bytes per
/// round trip. A call that would not fit in that window gets another channel.
const CONNECTION_WINDOW_BYTES: usize = 1 << 20;
/// Above this number of channels, only `MAX_CALLS_PER_CHANNEL` adds more.
const MAX_CHANNELS_FOR_BANDWIDTH: usize = 32;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than `CONNECT_TIMEOUT`, so that a probe reports the cause of a connection failure.
const PROBE_TIMEOUT: Duration = Duration::from_secs(6);
/// The HTTP/2 stream window: the response bytes that the server may send ahead of a reader.
const PREFETCH_BYTES: u32 = 1 << 20;

pub(super) struct ChannelPool {
    /// The server's URL and the proxy, for error messages.
    pub url: String,
    /// Whether the server has sent response headers for any call.
    has_responded: AtomicBool,
    endpoint: Endpoint,
    proxy: Option<Proxy>,
    channels: Mutex<Vec<Arc<PooledChannel>>>,
}

/// The pool and each active call hold one reference, so the reference count gives the call count.
struct PooledChannel {
    channel: Channel,
    /// The total request size of the active calls.
    request_bytes: AtomicUsize,
}

/// Counts one call and its request against a channel until it is dropped.
pub(super) struct ChannelPermit {
    pooled: Arc<PooledChannel>,
    request_bytes: usize,
}

impl ChannelPermit {
    pub fn channel(&self) -> Channel {
        self.pooled.channel.clone()
    }
}

impl Drop for ChannelPermit {
    fn drop(&mut self) {
        self.pooled
            .request_bytes
            .fetch_sub(self.request_bytes, Relaxed);
    }
}

impl ChannelPool {
    /// Validates `url` and reads `ca_file`. No connection is opened yet.
    pub fn new(url: &str, ca_file: Option<&Path>) -> Result<Self> {
        let to_error =
            |reason: &str| Error::InvalidArgument(format!("invalid endpoint {url:?}: {reason}"));
        let uri = (url.trim().parse::<Uri>().ok())
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.path() == "/")
            .ok_or_else(|| to_error("expected https://HOST[:PORT] or http://HOST:PORT"))?;
        let has_tls = uri.scheme_str() == Some("https");
        let proxy = if has_tls {
            Proxy::from_environment(&uri)?
        } else {
            None
        };
        let mut endpoint = Endpoint::from(uri)
            .user_agent(concat!("bigtable-sink/", env!("CARGO_PKG_VERSION")))
            .map_err(|cause| to_error(&format_error_chain(&cause)))?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(Duration::from_secs(30))
            .keep_alive_timeout(Duration::from_secs(10))
            .max_frame_size(PREFETCH_BYTES)
            .initial_stream_window_size(PREFETCH_BYTES)
            // Idle readers must not exhaust the connection window that the other calls need.
            .initial_connection_window_size(4 * MAX_CALLS_PER_CHANNEL as u32 * PREFETCH_BYTES);
        if has_tls {
            let tls = match ca_file {
                Some(path) => ClientTlsConfig::new().ca_certificate(read_certificates(path)?),
                None => ClientTlsConfig::new().with_native_roots(),
            };
            endpoint = endpoint
                .tls_config(tls)
                .map_err(|cause| to_error(&format_error_chain(&cause)))?;
        } else if ca_file.is_some() {
            return Err(to_error("a CA file requires an https:// URL"));
        }
        let url = match &proxy {
            Some(proxy) => format!("{url} through the proxy {}", proxy.uri),
            None => url.to_owned(),
        };
        Ok(Self::from_endpoint(url, endpoint, proxy))
    }

    fn from_endpoint(url: String, endpoint: Endpoint, proxy: Option<Proxy>) -> Self {
        Self {
            url,
            has_responded: AtomicBool::new(false),
            endpoint,
            proxy,
            channels: Mutex::default(),
        }
    }

    /// Returns an empty pool for the same server.
    pub fn clone_without_channels(&self) -> Self {
        Self::from_endpoint(self.url.clone(), self.endpoint.clone(), self.proxy.clone())
    }

    pub fn has_tls(&self) -> bool {
        self.endpoint.uri().scheme_str() == Some("https")
    }

    pub fn has_responded(&self) -> bool {
        self.has_responded.load(Relaxed)
    }

    /// Sets `has_responded`, unless the `result` of starting a call is a transport failure.
    pub fn record_call_result<T>(&self, result: &Result<T, RpcFailure>) {
        if !matches!(result, Err(failure) if matches!(failure.kind, FailureKind::Transport)) {
            self.has_responded.store(true, Relaxed);
        }
    }

    /// Assigns a call of `request_bytes` to the least loaded channel, or to a new channel if that one
    /// is full. A channel reconnects automatically.
    pub fn acquire_channel(&self, request_bytes: usize) -> ChannelPermit {
        let mut channels = self.channels.lock();
        let may_add_bandwidth = channels.len() < MAX_CHANNELS_FOR_BANDWIDTH;
        let get_load = |pooled: &Arc<PooledChannel>| pooled.request_bytes.load(Relaxed);
        let fits_window = |load| load == 0 || load + request_bytes <= CONNECTION_WINDOW_BYTES;
        let least_loaded = (channels.iter())
            .filter(|pooled| Arc::strong_count(pooled) <= MAX_CALLS_PER_CHANNEL)
            .min_by_key(|pooled| get_load(pooled))
            .filter(|pooled| !may_add_bandwidth || fits_window(get_load(pooled)))
            .cloned();
        let pooled = least_loaded.unwrap_or_else(|| {
            let pooled = Arc::new(PooledChannel {
                channel: self.create_channel(),
                request_bytes: AtomicUsize::new(0),
            });
            channels.push_mut(pooled).clone()
        });
        pooled.request_bytes.fetch_add(request_bytes, Relaxed);
        ChannelPermit {
            pooled,
            request_bytes,
        }
    }

    fn create_channel(&self) -> Channel {
        match &self.proxy {
            Some(proxy) => self
                .endpoint
                .connect_with_connector_lazy(proxy.connector.clone()),
            None => self.endpoint.connect_lazy(),
        }
    }

    /// Distinguishes a slow or failing server from an unreachable one. Any response counts,
    /// including an error status, so the probe is an empty request without a token.
    pub async fn probe_server(&self) -> Result<(), RpcFailure> {
        let channel = self.create_channel();
        let call = start_call(channel, Method::HealthCheck, HeaderMap::new(), Vec::new());
        let message = match timeout(PROBE_TIMEOUT, call).await {
            Ok(result) => {
                let result = result.map_err(|status| RpcFailure::from_call_status(&status));
                self.record_call_result(&result);
                result.err().map(|failure| failure.message)
            }
            Err(_) => Some(format!("no response within {PROBE_TIMEOUT:?}")),
        };
        // A concurrent call may have received a response in the meantime.
        match message.filter(|_| !self.has_responded()) {
            Some(message) => Err(RpcFailure::new(FailureKind::Unreachable, &message)),
            None => Ok(()),
        }
    }

    /// Assigns no further calls to the channel of `permit`. Its active calls continue.
    pub fn evict_channel(&self, permit: &ChannelPermit) {
        (self.channels.lock()).retain(|pooled| !Arc::ptr_eq(pooled, &permit.pooled));
    }
}

fn read_certificates(path: &Path) -> Result<Certificate> {
    let to_error =
        |reason: &str| Error::InvalidArgument(format!("cannot load CA file {path:?}: {reason}"));
    let pem = std::fs::read(path).map_err(|cause| to_error(&cause.to_string()))?;
    let pem = String::from_utf8_lossy(&pem);
    if !pem.contains("-----BEGIN CERTIFICATE-----") {
        return Err(to_error("the file contains no certificate in PEM format"));
    }
    Ok(Certificate::from_pem(pem.trim_start_matches('\u{feff}')))
}
