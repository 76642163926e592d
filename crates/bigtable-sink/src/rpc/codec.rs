//! A tonic codec for messages that the caller encodes and decodes.

use bytes::{Buf, BufMut, Bytes};
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

/// Sends the concatenation of pre-encoded segments as one message, and returns each response
/// message undecoded.
pub(super) struct BytesCodec;

impl Codec for BytesCodec {
    type Encode = Vec<Bytes>;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for BytesCodec {
    type Item = Vec<Bytes>;
    type Error = Status;

    fn encode(&mut self, segments: Vec<Bytes>, output: &mut EncodeBuf<'_>) -> Result<(), Status> {
        segments.into_iter().for_each(|segment| output.put(segment));
        Ok(())
    }
}

impl Decoder for BytesCodec {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, input: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(input.copy_to_bytes(input.remaining())))
    }
}
