//! Tunnels connections through the HTTP proxy that `HTTPS_PROXY` names. Tonic's connector ignores
//! that variable.

use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;

use crate::error::{Error, Result};

#[derive(Clone)]
pub(super) struct Proxy {
    /// The proxy's URL, without its user name and password.
    pub uri: Uri,
    pub connector: Tunnel<HttpConnector>,
}

impl Proxy {
    /// Returns the proxy for the `https` URL `server`, or `None` if no proxy is set or `NO_PROXY`
    /// excludes the server.
    pub fn from_environment(server: &Uri) -> Result<Option<Self>> {
        let Some(intercept) = Matcher::from_env().intercept(server) else {
            return Ok(None);
        };
        let uri = intercept.uri().clone();
        if uri.scheme_str() != Some("http") {
            return Err(Error::InvalidArgument(format!(
                "cannot connect to {server} through the proxy {uri}: only http:// proxies are \
                 supported; change HTTPS_PROXY or ALL_PROXY, or add the host to NO_PROXY"
            )));
        }
        let mut tcp_connector = HttpConnector::new();
        tcp_connector.set_nodelay(true);
        let mut connector = Tunnel::new(uri.clone(), tcp_connector);
        if let Some(authorization) = intercept.basic_auth() {
            connector = connector.with_auth(authorization.clone());
        }
        Ok(Some(Self { uri, connector }))
    }
}
