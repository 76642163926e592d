//! Integration tests that call the fake through Google's generated gRPC client.

mod admin;
mod capacity;
mod client;
mod command;
mod connections;
mod faults;
mod google_conformance;
mod read_result;
mod reads;
mod requests;
mod writes;

use googleapis_tonic_google_bigtable_admin_v2::google::bigtable::admin::v2 as admin_v2;
use googleapis_tonic_google_bigtable_v2::google::{bigtable::v2, rpc};
