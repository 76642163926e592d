//! A minimal protobuf encoder.

/// A protobuf message under construction.
#[derive(Clone, Default)]
pub struct Message(pub Vec<u8>);

impl Message {
    /// Appends a varint field.
    pub fn number(self, field_number: u64, value: u64) -> Self {
        self.append_varint(field_number << 3).append_varint(value)
    }

    /// Appends a length-delimited field: bytes, a string or a nested message.
    pub fn bytes(self, field_number: u64, value: impl AsRef<[u8]>) -> Self {
        let value = value.as_ref();
        let mut message = self
            .append_varint(field_number << 3 | 2)
            .append_varint(value.len() as u64);
        message.0.extend(value);
        message
    }

    /// Returns the encoded message prefixed with its length as a varint.
    pub fn into_delimited(self) -> Vec<u8> {
        [Self::default().append_varint(self.0.len() as u64).0, self.0].concat()
    }

    fn append_varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    pub(super) fn append_pairs(self, field_number: u64, pairs: &[(&str, &str)]) -> Self {
        pairs.iter().fold(self, |message, (key, value)| {
            message.bytes(field_number, Self::default().bytes(1, key).bytes(2, value))
        })
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
