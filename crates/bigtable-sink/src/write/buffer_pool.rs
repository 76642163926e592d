//! A pool of reusable request buffers.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;

/// A stack of idle buffers. The most recently returned buffer is reused first, because it is likely
/// to be in the CPU cache.
#[derive(Clone, Default)]
pub(super) struct BufferPool(Arc<Mutex<Vec<Box<[u8]>>>>);

#[derive(Default)]
pub(super) struct Buffer {
    pub bytes: Box<[u8]>,
    pool: Option<BufferPool>,
}

impl BufferPool {
    /// Returns a buffer of `size` bytes, which returns to the pool when it is dropped.
    pub fn acquire(&self, size: usize) -> Buffer {
        let idle_buffer = self
            .0
            .lock()
            .pop_if(|idle_buffer| idle_buffer.len() == size);
        Buffer {
            bytes: idle_buffer.unwrap_or_else(|| self.allocate(size)),
            pool: Some(self.clone()),
        }
    }

    /// Returns a buffer for a one-off `size`, which is freed when it is dropped.
    pub fn allocate_unpooled(&self, size: usize) -> Buffer {
        Buffer {
            bytes: self.allocate(size),
            pool: None,
        }
    }

    /// Frees at least `size` bytes of idle buffers, if available, before it allocates. Idle buffers
    /// therefore never increase peak memory.
    fn allocate(&self, size: usize) -> Box<[u8]> {
        let mut freed_bytes = 0;
        while freed_bytes < size {
            let Some(idle_buffer) = self.0.lock().pop() else {
                break;
            };
            freed_bytes += idle_buffer.len();
        }
        vec![0; size].into()
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            pool.0.lock().push(mem::take(&mut self.bytes));
        }
    }
}
