//! Tests of the runtime, its blocking bridge and the backoff.

mod backoff;
mod task;
