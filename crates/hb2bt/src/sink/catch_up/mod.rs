//! The sink that sends the difference between two states of a table to Bigtable.

mod family_rules;
mod loaded_rejects;
mod mutation_generator;
mod writer;

pub(crate) use family_rules::{FamilyRules, RuleTransition};
pub(crate) use mutation_generator::CatchUpContext;
pub(crate) use writer::CatchUpSink;
