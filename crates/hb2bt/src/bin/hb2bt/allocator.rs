//! Adapts the system allocator to a limit on the address space, such as `ulimit -v`.

#![expect(
    unsafe_code,
    reason = "stable Rust has no safe interface for a failed allocation or for `mallopt`"
)]

use std::alloc::{GlobalAlloc, Layout, System};

#[global_allocator]
static ALLOCATOR: ExitingAllocator = ExitingAllocator;

/// The system allocator, except that a failure exits with status 2 instead of aborting.
struct ExitingAllocator;

// SAFETY: Each method passes its arguments to `System`, and returns its result or does not return.
unsafe impl GlobalAlloc for ExitingAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        exit_if_null(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        exit_if_null(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        exit_if_null(
            unsafe { System.realloc(pointer, layout, new_size) },
            new_size,
        )
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[inline]
fn exit_if_null(pointer: *mut u8, size: usize) -> *mut u8 {
    if pointer.is_null() {
        exit_out_of_memory(size);
    }
    pointer
}

/// Prints an error and exits, without allocating or taking a lock.
#[cold]
fn exit_out_of_memory(size: usize) -> ! {
    let mut digits = itoa::Buffer::new();
    for text in [
        "error: out of memory: cannot allocate ",
        digits.format(size),
        " bytes; lower --memory or --threads, or raise the memory limit of the process\n",
    ] {
        // SAFETY: The pointer and the length describe `text`.
        unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
    }
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(2) }
}

/// Allows one glibc arena for each GiB of a limited address space. By default glibc creates an arena
/// for each thread, and each reserves 64 MiB. Call this before starting a thread.
pub fn limit_arena_count() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        let mut limit = libc::rlimit {
            rlim_cur: libc::RLIM_INFINITY,
            rlim_max: libc::RLIM_INFINITY,
        };
        // SAFETY: `limit` is valid for writes. It is unchanged if the call fails.
        unsafe { libc::getrlimit(libc::RLIMIT_AS, &raw mut limit) };
        if limit.rlim_cur != libc::RLIM_INFINITY {
            let arena_count = (limit.rlim_cur >> 30).clamp(1, 1024) as libc::c_int;
            // SAFETY: No other thread is running.
            unsafe { libc::mallopt(libc::M_ARENA_MAX, arena_count) };
        }
    }
}
