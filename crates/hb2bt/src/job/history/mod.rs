//! What the state directory records about the loads of a table.

mod load_history;
mod load_spec;

pub(super) use load_history::{BaseProof, LoadHistory, Successor, remove_checkpoints};
pub(super) use load_spec::LoadSpec;
