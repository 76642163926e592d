//! A gRPC client without retries, and the fixture that starts a fake for it.

use std::net::SocketAddr;

use bigtable_fake::{Fake, GcRule, Options, Table};
use prost::Message;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};

use crate::admin_v2::bigtable_table_admin_client::BigtableTableAdminClient;
use crate::read_result::ReadResult;
use crate::requests::{to_bytes, wrap_filter};
use crate::v2::bigtable_client::BigtableClient;
use crate::v2::mutate_rows_request::Entry;
use crate::v2::row_filter::Filter;
use crate::{admin_v2, rpc, v2};

pub const INSTANCE: &str = "projects/p/instances/i";
pub const TABLE: &str = "projects/p/instances/i/tables/t";
/// The header with `FeatureFlags` fields 3 to 7 set, as Google's Java client encodes it.
pub const ALL_FEATURES: (&str, &str) = ("bigtable-features", "GAEgASgBMAE4AQ==");

/// Starts a fake that has table `t` with the families `a` and `b`, and creates a client for it.
pub fn start_fake(options: Options) -> (Fake, Table, Client) {
    let fake = Fake::start(options).unwrap();
    let table = fake.create_table(TABLE, [("a", GcRule::Never), ("b", GcRule::Never)]);
    let client = Client::new(fake.address());
    (fake, table.unwrap(), client)
}

#[derive(Clone)]
pub struct Client {
    pub channel: Channel,
    headers: Vec<(&'static str, String)>,
}

impl Client {
    pub fn new(address: SocketAddr) -> Self {
        Self::from_endpoint(Endpoint::from_shared(format!("http://{address}")).unwrap())
    }

    pub fn from_endpoint(endpoint: Endpoint) -> Self {
        Self {
            channel: endpoint.connect_lazy(),
            headers: Vec::new(),
        }
    }

    pub fn with_header(&self, (name, value): (&'static str, &str)) -> Self {
        let mut client = self.clone();
        client.headers.push((name, value.to_owned()));
        client
    }

    pub fn data_client(&self) -> BigtableClient<Channel> {
        BigtableClient::new(self.channel.clone())
    }

    pub fn admin_client(&self) -> BigtableTableAdminClient<Channel> {
        BigtableTableAdminClient::new(self.channel.clone())
    }

    pub fn build_request<M>(&self, field: &str, name: &str, message: M) -> Request<M> {
        let mut request = Request::new(message);
        let routing_header = (
            "x-goog-request-params",
            format!("{field}={}", name.replace('/', "%2F")),
        );
        for (name, value) in [&routing_header].into_iter().chain(&self.headers) {
            request.metadata_mut().insert(*name, value.parse().unwrap());
        }
        request
    }

    pub async fn create_table(
        &self,
        id: &str,
        families: &[&str],
        split_keys: &[&str],
    ) -> Result<(), Status> {
        let families = families
            .iter()
            .map(|name| (name.to_string(), Default::default()));
        let split = |key: &&str| admin_v2::create_table_request::Split { key: to_bytes(key) };
        let request = admin_v2::CreateTableRequest {
            parent: INSTANCE.into(),
            table_id: id.into(),
            table: Some(admin_v2::Table {
                column_families: families.collect(),
                ..Default::default()
            }),
            initial_splits: split_keys.iter().map(split).collect(),
        };
        self.admin_client()
            .create_table(self.build_request("parent", INSTANCE, request))
            .await
            .map(drop)
    }

    pub async fn mutate_rows(
        &self,
        entries: Vec<Entry>,
    ) -> Result<Vec<v2::MutateRowsResponse>, Status> {
        let request = v2::MutateRowsRequest {
            table_name: TABLE.into(),
            entries,
            ..Default::default()
        };
        collect_messages(
            self.data_client()
                .mutate_rows(self.build_request("table_name", TABLE, request))
                .await?,
        )
        .await
    }

    /// Calls `MutateRows` and returns the code of each entry, or `None` if its result is missing.
    pub async fn write(&self, entries: Vec<Entry>) -> Result<Vec<Option<Code>>, Status> {
        let mut codes = vec![None; entries.len()];
        for result in self
            .mutate_rows(entries)
            .await?
            .into_iter()
            .flat_map(|response| response.entries)
        {
            let code = result.status.unwrap_or_default().code.into();
            assert_eq!(codes[result.index as usize].replace(code), None);
        }
        Ok(codes)
    }

    pub async fn write_successfully(&self, entries: Vec<Entry>) {
        let codes = self.write(entries).await.unwrap();
        assert!(
            codes.iter().all(|code| *code == Some(Code::Ok)),
            "{codes:?}"
        );
    }

    pub async fn read(&self, request: v2::ReadRowsRequest) -> ReadResult {
        let request = v2::ReadRowsRequest {
            table_name: TABLE.into(),
            ..request
        };
        let mut read = ReadResult::default();
        let receive = async {
            let request = self.build_request("table_name", TABLE, request);
            let mut stream = self.data_client().read_rows(request).await?.into_inner();
            while let Some(response) = stream.message().await? {
                read.messages.push(response);
            }
            Ok(())
        };
        read.error = receive.await.err();
        read.merge_chunks();
        read
    }

    pub async fn read_filtered(&self, kind: Filter) -> ReadResult {
        self.read(v2::ReadRowsRequest {
            filter: Some(wrap_filter(kind)),
            ..Default::default()
        })
        .await
    }
}

pub async fn collect_messages<M>(
    response: tonic::Response<tonic::Streaming<M>>,
) -> Result<Vec<M>, Status> {
    let (mut stream, mut messages) = (response.into_inner(), Vec::new());
    while let Some(message) = stream.message().await? {
        messages.push(message);
    }
    Ok(messages)
}

pub fn to_code<T>(result: Result<T, Status>) -> Code {
    result.map_or_else(|status| status.code(), |_| Code::Ok)
}

pub fn decode_detail<M: Message + Default>(status: &Status, type_name: &str) -> M {
    let details = rpc::Status::decode(status.details()).unwrap().details;
    assert_eq!(
        details[0].type_url,
        format!("type.googleapis.com/google.rpc.{type_name}")
    );
    M::decode(&details[0].value[..]).unwrap()
}
