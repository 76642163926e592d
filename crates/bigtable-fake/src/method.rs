//! The gRPC methods that the fake implements.

const DATA_SERVICE_PATH: &str = "/google.bigtable.v2.Bigtable";
const ADMIN_SERVICE_PATH: &str = "/google.bigtable.admin.v2.BigtableTableAdmin";

/// A method of the data API or the table admin API.
#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    MutateRows,
    MutateRow,
    ReadRows,
    SampleRowKeys,
    PingAndWarm,
    Admin(AdminMethod),
}

impl Method {
    pub fn from_path(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('/')? {
            (DATA_SERVICE_PATH, "MutateRows") => Self::MutateRows,
            (DATA_SERVICE_PATH, "MutateRow") => Self::MutateRow,
            (DATA_SERVICE_PATH, "ReadRows") => Self::ReadRows,
            (DATA_SERVICE_PATH, "SampleRowKeys") => Self::SampleRowKeys,
            (DATA_SERVICE_PATH, "PingAndWarm") => Self::PingAndWarm,
            (ADMIN_SERVICE_PATH, name) => Self::Admin(AdminMethod::from_name(name)?),
            _ => return None,
        })
    }

    pub fn is_admin(self) -> bool {
        matches!(self, Self::Admin(_))
    }
}

/// A method of the table admin API.
#[derive(Clone, Copy, PartialEq)]
pub enum AdminMethod {
    CreateTable,
    GetTable,
    ListTables,
    DeleteTable,
    ModifyColumnFamilies,
    DropRowRange,
    GenerateConsistencyToken,
    CheckConsistency,
}

impl AdminMethod {
    fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "CreateTable" => Self::CreateTable,
            "GetTable" => Self::GetTable,
            "ListTables" => Self::ListTables,
            "DeleteTable" => Self::DeleteTable,
            "ModifyColumnFamilies" => Self::ModifyColumnFamilies,
            "DropRowRange" => Self::DropRowRange,
            "GenerateConsistencyToken" => Self::GenerateConsistencyToken,
            "CheckConsistency" => Self::CheckConsistency,
            _ => return None,
        })
    }
}
