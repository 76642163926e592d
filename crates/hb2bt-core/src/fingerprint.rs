//! Fingerprints that identify a source or a job across runs and machines.

use md5::{Digest, Md5};

/// Hashes a list of byte strings to 32 hex digits. The result detects mix-ups, not forgery.
///
/// Stored checkpoints contain fingerprints, so the algorithm must never change.
pub fn compute_fingerprint(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Md5::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_be_bytes());
        hasher.update(part);
    }
    format!("{:032x}", u128::from_be_bytes(hasher.finalize().into()))
}
