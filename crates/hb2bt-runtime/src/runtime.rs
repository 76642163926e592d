//! Starts the process-wide runtime on first use.

use std::sync::LazyLock;
use std::{io, thread};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::unconstrained;

use crate::error::{Error, Result};

/// A thread decrypts and copies about 1 GB/s, so this many saturate a network interface.
const MAX_DOWNLOAD_THREADS: usize = 8;

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let core_count = thread::available_parallelism().map_or(1, usize::from);
    // Worker threads only encrypt and copy bytes. Downloads can occupy half of the cores, and
    // Bigtable requests a third of them.
    let download_threads = core_count.div_ceil(2).min(MAX_DOWNLOAD_THREADS);
    let bigtable_threads = core_count.div_ceil(3);
    Builder::new_multi_thread()
        .worker_threads(download_threads.max(bigtable_threads))
        .thread_name("hb2bt-io")
        .enable_all()
        .build()
});

/// Returns the handle of the process-wide runtime, and starts the runtime if necessary.
///
/// The runtime never shuts down, so a task spawned on the handle runs until it ends or is aborted.
pub fn handle() -> Result<&'static Handle> {
    RUNTIME.as_ref().map(Runtime::handle).map_err(Error::Start)
}

/// Polls `future` to completion on the calling thread. Its timers, sockets and spawned tasks belong
/// to the process-wide runtime.
///
/// Unlike [`Handle::block_on`], this does not panic inside another runtime.
pub fn block_on<F: Future>(future: F) -> Result<F::Output> {
    let _context = handle()?.enter();
    Ok(poll_to_completion(future))
}

pub(crate) fn poll_to_completion<F: Future>(future: F) -> F::Output {
    // If the caller is a tokio task, its cooperative budget is not renewed while it blocks here.
    pollster::block_on(unconstrained(future))
}
