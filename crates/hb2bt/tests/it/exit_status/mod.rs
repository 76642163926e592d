//! Tests that exit status 0 means that the table is right, in migrations of several steps.

mod catch_up_base;
mod finished_jobs;
mod migration;
mod outstanding_rejects;
mod repair_guards;
