//! Detects text after a closing quote.
//!
//! The CSV parser appends such text to the field, so one stray quote would silently merge all lines
//! up to the next quote into that field.

use super::ErrorKind;

pub(super) struct QuoteValidator {
    separator: u8,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    FieldStart,
    Unquoted,
    InQuotes,
    AfterClosingQuote,
}

impl QuoteValidator {
    pub fn new(separator: u8) -> Self {
        Self {
            separator,
            state: State::FieldStart,
        }
    }

    /// Advances the state machine over `bytes`, the next part of the input. Returns the number of
    /// separators outside quotes.
    pub fn validate(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        use State::*;
        let mut separator_count = 0;
        for &byte in bytes {
            self.state = match (self.state, byte) {
                (InQuotes, b'"') => AfterClosingQuote,
                (InQuotes, _) | (FieldStart | AfterClosingQuote, b'"') => InQuotes,
                (_, b'\r' | b'\n') => FieldStart,
                _ if byte == self.separator => {
                    separator_count += 1;
                    FieldStart
                }
                (AfterClosingQuote, _) => return Err(ErrorKind::TextAfterClosingQuote),
                (FieldStart | Unquoted, _) => Unquoted,
            };
        }
        Ok(separator_count)
    }
}
