//! Integration tests of the client against `bigtable-fake` and Google's emulator.

mod admin;
mod cancellation;
mod connection;
mod emulator;
mod fixture;
mod invalid_responses;
mod rate_limits;
mod reads;
mod scripted_server;
mod service_contract;
mod shared;
mod wide_rows;
mod write_failures;
mod writes;
