//! The gRPC method handlers, and the dispatch of each call to its handler.

mod admin;
mod call;
mod chunk_writer;
mod dispatch;
mod mutate_rows;
mod read_rows;
mod row_filter;
mod sample_row_keys;

pub use dispatch::serve_call;
