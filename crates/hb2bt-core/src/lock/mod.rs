//! Mutual exclusion between runs that share a directory, on any storage.

mod directory_lock;
mod file_lock;
mod holder;
mod inspection;
mod lease;
mod process_id;

pub use directory_lock::{DirectoryLock, LockRequest};
pub use holder::LockHolder;
pub use inspection::list_lock_holders;
pub use process_id::ProcessId;
