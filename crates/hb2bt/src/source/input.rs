//! The public handle on one table of a source.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;

use hb2bt_core::{
    ConsistencyWarning, Job, Location, Result, Selection, Source, TableMetadata, TableProvider,
    bail,
};

use super::bigtable::BigtableProvider;
use super::detect;
use super::options::InputOptions;
use crate::bigtable::Instance;

/// One table to read, of any kind. It dereferences to its [`TableMetadata`], and is cheap to clone.
#[derive(Clone)]
pub struct Input(Arc<dyn TableProvider>);

impl Input {
    /// Wraps a provider, such as one for a custom kind of source.
    pub fn from_provider(provider: Arc<dyn TableProvider>) -> Self {
        Self(provider)
    }

    /// The table's provider.
    pub fn provider(&self) -> &Arc<dyn TableProvider> {
        &self.0
    }

    /// Opens a path, a `gs://`, `s3://` or `hdfs://` URL, or a Bigtable table. Returns one input
    /// for each table that `source` contains and `options` select.
    pub fn open(source: &str, options: &InputOptions) -> Result<Vec<Self>> {
        Self::open_each(source, options)?.into_iter().collect()
    }

    /// Like [`open`](Self::open), but fails unless there is exactly one table.
    pub fn open_one(source: &str, options: &InputOptions) -> Result<Self> {
        match <[Self; 1]>::try_from(Self::open(source, options)?) {
            Ok([input]) => Ok(input),
            Err(inputs) => {
                let labels: Vec<_> = inputs.iter().map(|input| &input.label).collect();
                let locations: BTreeSet<_> = (inputs.iter().flat_map(|input| &input.location))
                    .map(Location::to_string)
                    .collect();
                let hint = if locations.len() > 1 {
                    format!("pass one of the directories {locations:?}")
                } else if inputs.iter().any(|input| input.regions.is_some()) {
                    "select one with --snapshot".to_owned()
                } else {
                    "import, check and count accept several tables".to_owned()
                };
                bail!(
                    InvalidArgument,
                    "this job reads one table at a time, but {source} contains {labels:?}; {hint}"
                )
            }
        }
    }

    /// Like [`open`](Self::open), but returns a separate result for each table, so that one
    /// damaged snapshot does not prevent opening the others.
    pub fn open_each(source: &str, options: &InputOptions) -> Result<Vec<Result<Self>>> {
        let providers = detect::open_source(source, options)?.into_iter();
        Ok(providers.map(|provider| provider.map(Self)).collect())
    }

    /// Creates a source of the selected cells, for a caller that reads them directly.
    pub fn select(&self, selection: &Selection, job: &Job) -> Result<Arc<dyn Source>> {
        self.0.create_source(selection, job)
    }

    /// Fails if the table has a consistency warning that the user has not accepted.
    pub(crate) fn check_copyable(&self) -> Result<()> {
        match &self.warning {
            Some(ConsistencyWarning {
                message,
                hint: Some(hint),
            }) => bail!(FailedPrecondition, "{message}. {hint}"),
            _ => Ok(()),
        }
    }

    /// Fails if writing to `output` would modify this table's files.
    pub fn check_not_written(&self, output: &Location) -> Result<()> {
        if self.0.contains_location(output)? {
            let source = (self.location.as_ref()).map_or(self.label.clone(), Location::to_string);
            bail!(
                InvalidArgument,
                "{output} is inside the source {source}, which is never written to; choose a \
                 location outside the source"
            );
        }
        Ok(())
    }
}

impl Deref for Input {
    type Target = TableMetadata;

    fn deref(&self) -> &TableMetadata {
        self.0.metadata()
    }
}

/// Opens the table `table_id` of a connected `instance`. Messages refer to the table as `label`.
pub(crate) fn open_bigtable_table(instance: &Instance, table_id: &str, label: &str) -> Input {
    Input(Arc::new(BigtableProvider::new(instance, table_id, label)))
}
