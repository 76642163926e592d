//! A cache for the result of an expensive pass over a source's files.

use hb2bt_core::Result;
use parking_lot::Mutex;

/// Holds the value of the most recently requested key.
pub(super) struct SingleEntryCache<K, V>(Mutex<Option<(K, V)>>);

impl<K, V> Default for SingleEntryCache<K, V> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<K: PartialEq, V: Clone> SingleEntryCache<K, V> {
    /// Returns the cached value of `key`, or calls `compute`. The value of another key is evicted
    /// first, so that its memory and temporary files are released.
    pub fn get_or_compute(&self, key: K, compute: impl FnOnce(&K) -> Result<V>) -> Result<V> {
        let mut entry = self.0.lock();
        let value = match entry.take().filter(|(cached_key, _)| *cached_key == key) {
            Some((_, value)) => value,
            None => compute(&key)?,
        };
        Ok(entry.insert((key, value)).1.clone())
    }
}
