//! The gRPC methods that this crate calls.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Method {
    MutateRows {
        /// Whether the server should attach `RateLimitInfo` to its responses.
        requests_rate_limit_info: bool,
    },
    /// gRPC's standard health check. It probes a server, which need not implement it.
    HealthCheck,
    ReadRows,
    SampleRowKeys,
    CreateTable,
    GetTable,
    ModifyColumnFamilies,
    DeleteTable,
    GenerateConsistencyToken,
    CheckConsistency,
}

impl Method {
    /// The name of the method, such as `ReadRows`.
    pub(super) fn name(self) -> &'static str {
        self.path().rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn path(self) -> &'static str {
        match self {
            Self::MutateRows { .. } => "/google.bigtable.v2.Bigtable/MutateRows",
            Self::HealthCheck => "/grpc.health.v1.Health/Check",
            Self::ReadRows => "/google.bigtable.v2.Bigtable/ReadRows",
            Self::SampleRowKeys => "/google.bigtable.v2.Bigtable/SampleRowKeys",
            Self::CreateTable => "/google.bigtable.admin.v2.BigtableTableAdmin/CreateTable",
            Self::GetTable => "/google.bigtable.admin.v2.BigtableTableAdmin/GetTable",
            Self::DeleteTable => "/google.bigtable.admin.v2.BigtableTableAdmin/DeleteTable",
            Self::GenerateConsistencyToken => {
                "/google.bigtable.admin.v2.BigtableTableAdmin/GenerateConsistencyToken"
            }
            Self::CheckConsistency => {
                "/google.bigtable.admin.v2.BigtableTableAdmin/CheckConsistency"
            }
            Self::ModifyColumnFamilies => {
                "/google.bigtable.admin.v2.BigtableTableAdmin/ModifyColumnFamilies"
            }
        }
    }

    pub(super) fn changes_schema(self) -> bool {
        matches!(
            self,
            Self::CreateTable | Self::ModifyColumnFamilies | Self::DeleteTable
        )
    }

    /// Whether a call sends `grpc-timeout`. A read has no effect on the table, and can stream for
    /// hours.
    pub(super) fn has_deadline(self) -> bool {
        !matches!(self, Self::ReadRows | Self::SampleRowKeys)
    }

    pub(super) fn is_admin(self) -> bool {
        self.path().starts_with("/google.bigtable.admin.")
    }
}
