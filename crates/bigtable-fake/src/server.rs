//! Accepts TCP connections and serves TLS and HTTP/2 on them.
//!
//! This module uses `h2` directly instead of tonic's server, because fault injection must send
//! GOAWAY and RST_STREAM frames.

use std::sync::Arc;
use std::time::Duration;

use h2::Reason;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

use crate::grpc::ConnectionShutdown;
use crate::network_delay::delay_output;
use crate::state::ServerState;
use crate::{Error, TlsIdentity, limits, service};

pub fn build_tls_acceptor(tls: &TlsIdentity) -> Result<TlsAcceptor, Error> {
    let configure = || -> Result<_, Box<dyn std::error::Error>> {
        let chain = CertificateDer::pem_slice_iter(tls.certificate_pem.as_bytes());
        let key = PrivateKeyDer::from_pem_slice(tls.key_pem.as_bytes())?;
        Ok(
            ServerConfig::builder_with_provider(Arc::new(crypto::aws_lc_rs::default_provider()))
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(chain.collect::<Result<_, _>>()?, key)?,
        )
    };
    let mut config = configure().map_err(|error| Error::Tls(error.to_string()))?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(Arc::new(config).into())
}

pub async fn accept_connections(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    state: Arc<ServerState>,
) {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => {
                state.counters.lock().connection_count += 1;
                tokio::spawn(serve_socket(socket, tls.clone(), state.clone()));
            }
            // The usual cause is file descriptor exhaustion, which lasts until a connection closes.
            Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
}

/// Serves one connection. An I/O or protocol error closes the connection and is not reported.
async fn serve_socket(
    socket: TcpStream,
    tls: Option<TlsAcceptor>,
    state: Arc<ServerState>,
) -> Option<()> {
    socket.set_nodelay(true).ok()?;
    match state.options.round_trip_time {
        Duration::ZERO => serve_stream(socket, tls, state).await,
        delay => serve_stream(delay_output(socket, delay), tls, state).await,
    }
}

async fn serve_stream(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    tls: Option<TlsAcceptor>,
    state: Arc<ServerState>,
) -> Option<()> {
    match tls {
        Some(tls) => serve_http2(tls.accept(socket).await.ok()?, state).await,
        None => serve_http2(socket, state).await,
    }
}

async fn serve_http2(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    state: Arc<ServerState>,
) -> Option<()> {
    let handshake = h2::server::Builder::new()
        .max_concurrent_streams(limits::MAX_STREAMS_PER_CONNECTION)
        .initial_window_size(8 << 20)
        .initial_connection_window_size(state.options.connection_window_bytes)
        .max_frame_size(1 << 20)
        // A client can cancel all of its calls at once, which h2's default limit would treat as an
        // attack.
        .max_pending_accept_reset_streams(usize::MAX)
        .handshake(socket);
    let mut connection = handshake.await.ok()?;
    let (shutdown_sender, mut shutdown_receiver) = mpsc::unbounded_channel();
    loop {
        tokio::select! {
            biased;
            Some(mode) = shutdown_receiver.recv() => match mode {
                ConnectionShutdown::Graceful => connection.graceful_shutdown(),
                ConnectionShutdown::Abrupt => connection.abrupt_shutdown(Reason::INTERNAL_ERROR),
            },
            stream = connection.accept() => {
                let (request, respond) = stream?.ok()?;
                tokio::spawn(service::serve_call(state.clone(), request, respond, shutdown_sender.clone()));
            }
        }
    }
}
