//! The one way in which hb2bt runs work on several threads.
//!
//! Each call starts scoped threads. A shared pool would deadlock here: callers hold locks, and a
//! pool thread that waits for nested work can pick up a task that needs the same lock.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use parking_lot::Mutex;

/// The number of concurrent calls that one caller makes to remote storage.
const REMOTE_CONCURRENCY: usize = 16;

/// Calls `work(worker_index)` on up to `thread_count` threads, including the calling thread. If the
/// operating system refuses a thread, the others do its work.
pub(crate) fn run_workers(thread_count: usize, work: impl Fn(usize) + Sync) {
    thread::scope(|scope| {
        let work = &work;
        let spawn = |index| thread::Builder::new().spawn_scoped(scope, move || work(index));
        let workers: Vec<_> = (1..thread_count)
            .map_while(|index| spawn(index).ok())
            .collect();
        work(0);
        for worker in workers {
            worker
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    });
}

/// Calls `work(state, index, item)` for each item on up to `thread_count` threads, and returns the
/// results in item order. Each thread has its own state, which it passes to `finish` at the end.
///
/// No item starts after a failure. Of several errors, the result has the one of the lowest index,
/// such as a file's first invalid line.
pub fn map_parallel_with_state<T: Sync, S: Default, R: Send, E: Send>(
    thread_count: usize,
    items: &[T],
    work: impl Fn(&mut S, usize, &T) -> Result<R, E> + Sync,
    finish: impl Fn(S) -> Result<(), E> + Sync,
) -> Result<Vec<R>, E> {
    let next_index = AtomicUsize::new(0);
    let results = Mutex::new(Vec::with_capacity(items.len()));
    run_workers(thread_count.min(items.len()), |_| {
        let mut state = S::default();
        loop {
            let index = next_index.fetch_add(1, Relaxed);
            let Some(item) = items.get(index) else {
                if let Err(error) = finish(state) {
                    results.lock().push((index, Err(error)));
                }
                return;
            };
            let result = work(&mut state, index, item);
            let has_failed = result.is_err();
            results.lock().push((index, result));
            if has_failed {
                next_index.store(items.len(), Relaxed);
                return;
            }
        }
    });
    let mut results = results.into_inner();
    results.sort_unstable_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Like [`map_parallel_with_state`], for work that keeps no state.
pub fn map_parallel<T: Sync, R: Send, E: Send>(
    thread_count: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    map_parallel_with_state(thread_count, items, |(), _, item| work(item), Ok)
}

/// Like [`map_parallel`], for storage calls: concurrent if `is_remote`, otherwise sequential.
pub fn map_io<T: Sync, R: Send, E: Send>(
    items: &[T],
    is_remote: bool,
    work: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    map_parallel(if is_remote { REMOTE_CONCURRENCY } else { 1 }, items, work)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn map_parallel_keeps_order_and_returns_first_error() {
        let items = Vec::from_iter(0..500);
        for thread_count in [0, 1, 7] {
            let results = map_parallel(thread_count, &items, |&item| Ok::<_, i32>(item));
            assert_eq!(results.as_ref(), Ok(&items));
            let fail_from_100 = |&item: &i32| if item < 100 { Ok(()) } else { Err(item) };
            assert_eq!(map_parallel(thread_count, &items, fail_from_100), Err(100));
        }
    }
}
