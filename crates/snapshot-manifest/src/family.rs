//! A column family and the attributes that determine which of its cells are visible.

use crate::parse_error::{ParseError, bail_parse};
use crate::path_segment::is_path_segment;
use crate::{Attributes, proto};

const VERSIONS: &str = "VERSIONS";
const MIN_VERSIONS: &str = "MIN_VERSIONS";
const TTL: &str = "TTL";
const KEEP_DELETED_CELLS: &str = "KEEP_DELETED_CELLS";
const NEW_VERSION_BEHAVIOR: &str = "NEW_VERSION_BEHAVIOR";
const IS_MOB: &str = "IS_MOB";

/// Java's `Integer.MAX_VALUE`, which means no limit for versions and TTL.
const UNLIMITED: u32 = i32::MAX as u32;

/// The `KEEP_DELETED_CELLS` attribute: whether deleted cells remain visible to scans whose time
/// range ends before the delete.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeepDeletedCells {
    /// Deleted cells are not retained.
    False,
    /// Deleted cells are retained like live cells, subject to the TTL and the version limit.
    True,
    /// Deleted cells are retained until the delete marker expires.
    Ttl,
}

impl KeepDeletedCells {
    /// Returns HBase's string representation of the value.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::False => "FALSE",
            Self::True => "TRUE",
            Self::Ttl => "TTL",
        }
    }

    /// Returns whether deleted cells are retained.
    pub fn is_enabled(self) -> bool {
        self != Self::False
    }

    fn parse(value: &[u8]) -> Result<Self, ParseError> {
        let matches = |variant: &Self| value.eq_ignore_ascii_case(variant.as_str().as_bytes());
        match [Self::False, Self::True, Self::Ttl]
            .into_iter()
            .find(matches)
        {
            Some(variant) => Ok(variant),
            None => bail_parse!(
                "{KEEP_DELETED_CELLS} is \"{}\", expected FALSE, TRUE or TTL",
                value.escape_ascii()
            ),
        }
    }
}

/// A column family.
///
/// The typed fields are parsed from `attributes`, and override `attributes` when the schema is
/// serialized.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Family {
    /// The family's name.
    pub name: String,
    /// Maximum number of versions per column that a scan returns; at least 1.
    pub versions: u32,
    /// Number of versions per column that are retained after the TTL expires.
    pub min_versions: u32,
    /// Time to live of cells in seconds, or `None` if cells never expire.
    pub ttl_seconds: Option<u32>,
    /// Whether deleted cells are visible to scans of an earlier time range.
    pub keep_deleted_cells: KeepDeletedCells,
    /// Whether deletes and version limits apply in write order (`NEW_VERSION_BEHAVIOR`).
    pub new_version_behavior: bool,
    /// Whether large values are stored in MOB files.
    pub is_mob: bool,
    /// All stored attributes, such as `COMPRESSION`.
    pub attributes: Attributes,
    /// The family's overrides of the site configuration.
    pub configuration: Attributes,
}

impl Family {
    /// Creates a family with no version limit and no TTL, for sources that have no schema.
    pub fn unlimited(name: impl Into<String>) -> Self {
        let mut attributes = Attributes::default();
        attributes.set(VERSIONS, UNLIMITED.to_string());
        Self {
            name: name.into(),
            versions: UNLIMITED,
            min_versions: 0,
            ttl_seconds: None,
            keep_deleted_cells: KeepDeletedCells::False,
            new_version_behavior: false,
            is_mob: false,
            attributes,
            configuration: Attributes::default(),
        }
    }

    pub(crate) fn from_proto(message: proto::FamilySchema) -> Result<Self, ParseError> {
        let name = message.name;
        if !is_path_segment(&name) || name.contains(':') {
            bail_parse!("invalid family name {name:?}");
        }
        let attributes = Attributes::from_proto(message.attributes);
        let configuration = Attributes::from_proto(message.configuration);
        Self::parse(&name, attributes, configuration)
            .map_err(|error| ParseError(format!("in family {name:?}, {error}")))
    }

    fn parse(
        name: &str,
        attributes: Attributes,
        configuration: Attributes,
    ) -> Result<Self, ParseError> {
        let versions = attributes.parse_integer(VERSIONS, 1..=i32::MAX)?;
        let min_versions = attributes.parse_integer(MIN_VERSIONS, 0..=i32::MAX)?;
        let ttl = attributes.parse_integer(TTL, -1..=i32::MAX)?;
        let keep_deleted_cells = attributes
            .get(KEEP_DELETED_CELLS)
            .map(KeepDeletedCells::parse);
        Ok(Self {
            name: name.to_owned(),
            versions: versions.map_or(1, i32::unsigned_abs),
            min_versions: min_versions.map_or(0, i32::unsigned_abs),
            ttl_seconds: ttl
                .filter(|ttl| ![-1, i32::MAX].contains(ttl))
                .map(i32::unsigned_abs),
            keep_deleted_cells: keep_deleted_cells.unwrap_or(Ok(KeepDeletedCells::False))?,
            new_version_behavior: attributes.parse_bool(NEW_VERSION_BEHAVIOR),
            is_mob: attributes.parse_bool(IS_MOB),
            attributes,
            configuration,
        })
    }

    pub(crate) fn to_proto(&self) -> proto::FamilySchema {
        // An attribute that already agrees with its typed field keeps its stored text, or stays
        // absent.
        let stored_attributes =
            Self::parse(&self.name, self.attributes.clone(), Attributes::default());
        let stored_attributes = stored_attributes
            .map(|family| family.typed_attributes())
            .ok();
        let mut attributes = self.attributes.clone();
        for attribute in self.typed_attributes() {
            if !stored_attributes
                .as_ref()
                .is_some_and(|stored_attributes| stored_attributes.contains(&attribute))
            {
                attributes.set(attribute.0, attribute.1);
            }
        }
        proto::FamilySchema {
            name: self.name.clone(),
            attributes: attributes.into_proto(),
            configuration: self.configuration.clone().into_proto(),
        }
    }

    fn typed_attributes(&self) -> [(&'static str, String); 6] {
        let format_java_int = |number: u32| number.min(UNLIMITED).to_string();
        [
            (VERSIONS, format_java_int(self.versions)),
            (MIN_VERSIONS, format_java_int(self.min_versions)),
            (TTL, format_java_int(self.ttl_seconds.unwrap_or(UNLIMITED))),
            (KEEP_DELETED_CELLS, self.keep_deleted_cells.as_str().into()),
            (NEW_VERSION_BEHAVIOR, self.new_version_behavior.to_string()),
            (IS_MOB, self.is_mob.to_string()),
        ]
    }
}
