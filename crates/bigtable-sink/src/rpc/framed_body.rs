//! A zero-copy HTTP body for `MutateRows` requests.
//!
//! Tonic's encoder copies each message into a buffer of its own. `docs/bigtable.md` gives the
//! measured cost of that copy.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Body, Frame};

/// One length-prefixed gRPC message. The last segment carries HTTP/2's END_STREAM flag, which saves
/// the empty frame and the write that a stream would need to end the request.
pub(super) struct FramedBody(VecDeque<Bytes>);

impl FramedBody {
    /// Frames the concatenation of `segments` as one uncompressed message.
    pub fn new(segments: Vec<Bytes>) -> Self {
        let length = segments.iter().map(Bytes::len).sum::<usize>() as u32;
        let prefix = Bytes::from([&[0][..], &length.to_be_bytes()].concat());
        Self([prefix].into_iter().chain(segments).collect())
    }
}

impl Body for FramedBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.pop_front().map(Frame::data).map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_empty()
    }
}
