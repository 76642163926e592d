//! Classifies the entries of one `MutateRows` attempt by their response status.

use std::time::{Duration, Instant};

use googleapis_tonic_google_bigtable_v2::google::bigtable::v2 as data;
use prost::Message;
use tonic::Code;

use super::batch::Entry;
use super::flow::RateLimitInfo;
use crate::rpc::{FailureKind, RpcFailure};

/// The entries of one attempt, grouped as acknowledged, retryable or rejected.
#[derive(Default)]
pub(super) struct AttemptResult {
    pub acknowledged: Vec<Entry>,
    pub retryable: Vec<Entry>,
    pub transient_failure: Option<RpcFailure>,
    /// Entries that failed with `rejection`. Another entry of the request may be the cause.
    pub rejected: Vec<Entry>,
    pub rejection: Option<RpcFailure>,
    /// A failure that stops the writer.
    pub permanent_failure: Option<RpcFailure>,
    /// Whether any transient failure indicates server overload.
    pub is_throttled: bool,
    pub rate_limit_info: Option<RateLimitInfo>,
    /// The time until which the server may still apply the call, if it sent no final status.
    pub expiry_time: Option<Instant>,
}

impl AttemptResult {
    /// Parses an encoded `MutateRowsResponse`, and moves each entry that it reports out of
    /// `pending`, which is indexed by position in the request.
    pub fn record_response(
        &mut self,
        mut response: &[u8],
        pending: &mut [Option<Entry>],
    ) -> Result<(), RpcFailure> {
        let previous_count = self.acknowledged.len();
        self.acknowledged.reserve(pending.len() - previous_count);
        while let Some((index, remainder)) = parse_ok_entry(response)
            && let Some(entry) = pending.get_mut(index).and_then(Option::take)
        {
            self.acknowledged.push(entry);
            response = remainder;
        }
        let response = data::MutateRowsResponse::decode(response).map_err(|cause| {
            // An entry that the fast path parsed as OK may be the prefix of a corrupt failed entry.
            self.acknowledged.truncate(previous_count);
            self.permanent_failure
                .insert(RpcFailure::from_protocol_error(cause))
                .clone()
        })?;
        if let Some(info) = response.rate_limit_info {
            let period = info.period.and_then(|period| period.try_into().ok());
            self.rate_limit_info =
                RateLimitInfo::new(info.factor, period.unwrap_or(Duration::ZERO));
        }
        for response_entry in response.entries {
            let entry = usize::try_from(response_entry.index).ok();
            let entry = entry.and_then(|index| pending.get_mut(index)?.take());
            let Some(entry) = entry else {
                let failure = RpcFailure::from_protocol_error(format!(
                    "MutateRows entry index {} is duplicated or out of range",
                    response_entry.index
                ));
                return Err(self.permanent_failure.insert(failure).clone());
            };
            match response_entry.status.filter(|status| status.code != 0) {
                None => self.acknowledged.push(entry),
                Some(status) => {
                    self.record_failure(&[entry], RpcFailure::from_status_proto(&status));
                }
            }
        }
        Ok(())
    }

    /// Whether the server rejected the whole request with a code that its feature flags can cause.
    pub fn is_request_rejected(&self) -> bool {
        let failure = self.permanent_failure.as_ref().or(self.rejection.as_ref());
        self.acknowledged.is_empty()
            && matches!(
                failure.and_then(RpcFailure::code),
                Some(Code::InvalidArgument | Code::FailedPrecondition | Code::Unimplemented)
            )
    }

    pub fn record_failure(&mut self, entries: &[Entry], failure: RpcFailure) {
        if failure.is_transient() {
            self.is_throttled |= matches!(
                failure.kind,
                FailureKind::IdleTimeout
                    | FailureKind::Status(
                        Code::Unavailable | Code::ResourceExhausted | Code::DeadlineExceeded
                    )
            );
            self.retryable.extend(entries);
            // The longest `RetryInfo` delay applies to all retried entries.
            if (self.transient_failure.as_ref())
                .is_none_or(|previous| previous.retry_delay < failure.retry_delay)
            {
                self.transient_failure = Some(failure);
            }
        } else if failure.code() == Some(Code::InvalidArgument) {
            // Any other code, even for one entry, can be a failure of the whole table.
            self.rejected.extend(entries);
            self.rejection = Some(failure);
        } else {
            self.permanent_failure.get_or_insert(failure);
        }
    }
}

/// Fast path: if the first entry of `response` holds only an index and an OK status, returns the
/// index and the remaining bytes. For small rows, decoding with the generated types would take a
/// tenth of an import's CPU time.
#[inline(always)]
fn parse_ok_entry(response: &[u8]) -> Option<(usize, &[u8])> {
    const ENTRY_TAG: u8 = 0x0a;
    const INDEX_TAG: u8 = 0x08;
    const EMPTY_STATUS: [u8; 2] = [0x12, 0];

    let [ENTRY_TAG, length @ ..0x80, ref remainder @ ..] = *response else {
        return None;
    };
    let (response_entry, remainder) = remainder.split_at_checked(length.into())?;
    let index = match *response_entry
        .strip_suffix(&EMPTY_STATUS)
        .unwrap_or(response_entry)
    {
        [] => 0,
        [INDEX_TAG, byte @ ..0x80] => byte.into(),
        [INDEX_TAG, low @ 0x80..=0xff, high @ ..0x80] => {
            usize::from(low & 0x7f) | usize::from(high) << 7
        }
        _ => return None,
    };
    Some((index, remainder))
}

#[cfg(test)]
mod tests {
    use data::mutate_rows_response::Entry as ResponseEntry;
    use googleapis_tonic_google_rpc::google::rpc::Status;

    use super::*;

    /// Parses `response` for `row_count` entries, each of which has its index as its `start`.
    fn parse_response(response: &[u8], row_count: u32) -> (AttemptResult, Result<(), RpcFailure>) {
        let build_entry = |start| Entry {
            start,
            end: start + 1,
            mutation_count: 1,
            ends_row: true,
        };
        let mut pending: Vec<_> = (0..row_count).map(build_entry).map(Some).collect();
        let mut attempt = AttemptResult::default();
        let result = attempt.record_response(response, &mut pending);
        (attempt, result)
    }

    #[test]
    fn only_entries_with_ok_or_absent_status_are_acknowledged() {
        let mut random = fastrand::Rng::with_seed(1);
        let codes = [None, Some(0), Some(3), Some(14)];
        let mut entries: Vec<_> = (0..20_000)
            .map(|index| ResponseEntry {
                index,
                status: random.choice(codes).unwrap().map(|code| Status {
                    code,
                    ..Status::default()
                }),
            })
            .collect();
        random.shuffle(&mut entries);
        // Put the fast path's entries first, because the first other entry ends the fast path.
        let get_code = |response_entry: &ResponseEntry| {
            response_entry
                .status
                .as_ref()
                .map_or(0, |status| status.code)
        };
        entries.sort_by_key(|response_entry| {
            get_code(response_entry) != 0 || response_entry.index >= 1 << 14
        });
        let response = data::MutateRowsResponse {
            entries,
            rate_limit_info: None,
        };

        let (attempt, result) = parse_response(&response.encode_to_vec(), 20_000);
        assert!(result.is_ok());
        for (code, actual) in [
            (0, attempt.acknowledged),
            (3, attempt.rejected),
            (14, attempt.retryable),
        ] {
            let has_code = |response_entry: &&ResponseEntry| get_code(response_entry) == code;
            let expected = response
                .entries
                .iter()
                .filter(has_code)
                .map(|response_entry| response_entry.index);
            assert!(
                actual
                    .iter()
                    .map(|entry| i64::from(entry.start))
                    .eq(expected)
            );
        }
    }

    #[test]
    fn malformed_response_acknowledges_no_entry() {
        for response in [
            &[0x0a, 2, 0x10, 14][..],               // `status` is a varint.
            &[0x0a, 2, 0x0a, 0],                    // `index` is length-delimited.
            &[0x0a, 3, 0x12, 2, 0x08],              // `status` is truncated.
            &[0x0a, 3, 0x12, 1, 0x08],              // `status.code` is truncated.
            &[0x0a, 4, 0x12, 0],                    // The entry is truncated.
            &[0x0a, 4, 0x08, 1, 0x12, 0],           // `index` is out of range.
            &[0x08, 0],                             // The entry is a varint.
            &[0x0a, 0, 0x08, 0, 0x12, 2, 0x08, 14], // A failed entry has length 0.
            &[0x0a, 2, 0x12, 0, 0xff],              // An invalid tag follows an OK entry.
        ] {
            let (attempt, result) = parse_response(response, 1);
            assert!(
                result.is_err() && attempt.permanent_failure.is_some(),
                "{response:?}"
            );
            assert!(attempt.acknowledged.is_empty(), "{response:?}");
        }
    }
}
