//! One memory limit, shared by all tasks that are reading.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

/// Memory for read buffers and decoded blocks.
///
/// A reservation that would exceed the limit blocks, unless its [`MemoryConsumer`] is the oldest.
/// One task can therefore always finish, however many files it merges and however large a cell is,
/// and at most that task exceeds the limit.
#[derive(Clone)]
pub struct MemoryPool(Arc<SharedPool>);

struct SharedPool {
    limit_bytes: usize,
    max_consumers: usize,
    state: Mutex<PoolState>,
    state_changed: Condvar,
}

#[derive(Default)]
struct PoolState {
    reserved_bytes: usize,
    last_consumer_id: u64,
    consumer_ids: BTreeSet<u64>,
}

impl MemoryPool {
    /// Creates a pool of `limit_bytes` for up to `max_consumers` concurrent consumers.
    pub fn new(limit_bytes: usize, max_consumers: usize) -> Self {
        Self(Arc::new(SharedPool {
            limit_bytes,
            max_consumers: max_consumers.max(1),
            state: Mutex::default(),
            state_changed: Condvar::new(),
        }))
    }

    /// Registers a consumer. A thread that holds two consumers of one pool can deadlock.
    pub fn register_consumer(&self) -> MemoryConsumer {
        let mut state = self.0.state.lock();
        state.last_consumer_id += 1;
        let id = state.last_consumer_id;
        state.consumer_ids.insert(id);
        MemoryConsumer(Arc::new(Registration {
            pool: self.0.clone(),
            id,
        }))
    }
}

/// A pool that is large enough for one reader.
impl Default for MemoryPool {
    fn default() -> Self {
        Self::new(32 << 20, 1)
    }
}

/// One task's registration in a [`MemoryPool`]. Clones share the registration.
#[derive(Clone)]
pub struct MemoryConsumer(Arc<Registration>);

struct Registration {
    pool: Arc<SharedPool>,
    id: u64,
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.pool.state.lock().consumer_ids.remove(&self.id);
        self.pool.state_changed.notify_all();
    }
}

impl MemoryConsumer {
    /// The bytes that this consumer can reserve without blocking others.
    pub fn quota_bytes(&self) -> usize {
        self.0.pool.limit_bytes / self.0.pool.max_consumers
    }

    /// Reserves `bytes`, and blocks until they are available.
    pub fn reserve(&self, bytes: usize) -> MemoryReservation {
        let mut reservation = MemoryReservation {
            consumer: self.clone(),
            bytes: 0,
        };
        reservation.resize_exact(bytes);
        reservation
    }
}

/// Bytes reserved in a [`MemoryPool`]. They are released on drop.
pub struct MemoryReservation {
    consumer: MemoryConsumer,
    bytes: usize,
}

impl MemoryReservation {
    /// Resizes the reservation to at least `bytes`. Small changes do not lock the pool.
    #[inline]
    pub fn resize(&mut self, bytes: usize) {
        if !(bytes..=bytes + (1 << 20)).contains(&self.bytes) {
            self.resize_exact(bytes + (bytes / 8).min(64 << 10));
        }
    }

    /// Like [`resize`](Self::resize), but never shrinks the reservation.
    #[inline]
    pub fn grow_to(&mut self, bytes: usize) {
        if bytes > self.bytes {
            self.resize(bytes);
        }
    }

    /// The reserved bytes.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn resize_exact(&mut self, bytes: usize) {
        let Registration { pool, id } = &*self.consumer.0;
        let mut state = pool.state.lock();
        pool.state_changed.wait_while(&mut state, |state| {
            bytes > self.bytes
                && state.reserved_bytes - self.bytes + bytes > pool.limit_bytes
                && state.consumer_ids.first() != Some(id)
        });
        state.reserved_bytes = state.reserved_bytes - self.bytes + bytes;
        if bytes < self.bytes {
            pool.state_changed.notify_all();
        }
        self.bytes = bytes;
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        self.resize_exact(0);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn at_most_one_consumer_exceeds_limit() {
        let pool = MemoryPool::new(100, 8);
        let (over_limit, max_over_limit) = (AtomicUsize::new(0), AtomicUsize::new(0));
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    for _ in 0..50 {
                        let consumer = pool.register_consumer();
                        let _reservations = [consumer.reserve(10), consumer.reserve(1000)];
                        max_over_limit.fetch_max(over_limit.fetch_add(1, SeqCst) + 1, SeqCst);
                        std::thread::yield_now();
                        over_limit.fetch_sub(1, SeqCst);
                    }
                });
            }
        });
        assert_eq!(max_over_limit.into_inner(), 1);
        assert_eq!(pool.0.state.lock().reserved_bytes, 0);
    }
}
