//! Adds a round-trip time to a connection, by delaying the bytes that the server sends.

use std::io;
use std::time::Duration;

use bytes::BytesMut;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, duplex, join};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

const BUFFER_BYTES: usize = 64 << 10;

/// Returns a stream that reads from `socket` directly and writes to it after `delay`.
pub fn delay_output(socket: TcpStream, delay: Duration) -> impl AsyncRead + AsyncWrite + Unpin {
    let (socket_reader, mut socket_writer) = socket.into_split();
    let (pipe_writer, mut pipe_reader) = duplex(BUFFER_BYTES);
    // HTTP/2 flow control bounds the bytes in this channel.
    let (sender, mut receiver) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let mut buffer = BytesMut::with_capacity(BUFFER_BYTES);
        while let Ok(1..) = pipe_reader.read_buf(&mut buffer).await
            && sender
                .send((Instant::now() + delay, buffer.split()))
                .is_ok()
        {
            buffer.reserve(BUFFER_BYTES / 2);
        }
    });
    tokio::spawn(async move {
        while let Some((delivery_time, bytes)) = receiver.recv().await {
            sleep_until(delivery_time).await;
            socket_writer.write_all(&bytes).await?;
        }
        io::Result::Ok(())
    });
    join(socket_reader, pipe_writer)
}
