//! The transform that rewrites row keys.

use std::sync::Arc;

use hb2bt_core::{CellBatch, Operator, OperatorOutput, Result, RowRange, Transform};

type RewriteFn = dyn Fn(&[u8], &mut Vec<u8>) + Send + Sync;

/// A rule that gives each row a new key, such as adding a salt or removing a prefix.
#[derive(Clone)]
pub struct RowKeys {
    name: String,
    rewrite: Arc<RewriteFn>,
}

impl RowKeys {
    /// `rewrite` appends the new key for an old key. It must be deterministic, and must not map two
    /// rows to one key. It also receives the split keys of a new table, which need not be row keys.
    ///
    /// A checkpoint resumes only under the same `name`, so change `name` whenever the rule changes.
    pub fn new(
        name: impl Into<String>,
        rewrite: impl Fn(&[u8], &mut Vec<u8>) + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            rewrite: Arc::new(rewrite),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }
}

impl Transform for RowKeys {
    fn fingerprint(&self) -> String {
        format!("keys {}", self.name)
    }

    fn map_row_range(&self, _rows: &RowRange) -> Option<RowRange> {
        None
    }

    fn map_split_key(&self, key: Vec<u8>) -> Vec<u8> {
        let mut new_key = Vec::new();
        (self.rewrite)(&key, &mut new_key);
        new_key
    }

    fn create_operator(&self) -> Box<dyn Operator + '_> {
        Box::new(RowKeyOperator {
            rewrite: &*self.rewrite,
            new_key: Vec::new(),
        })
    }
}

struct RowKeyOperator<'a> {
    rewrite: &'a RewriteFn,
    new_key: Vec<u8>,
}

impl Operator for RowKeyOperator<'_> {
    fn process_batch(
        &mut self,
        batch: CellBatch<'_>,
        output: &mut dyn OperatorOutput,
    ) -> Result<()> {
        for (key, cells) in batch.rows() {
            self.new_key.clear();
            (self.rewrite)(key, &mut self.new_key);
            output.write_batch(cells.with_row(&self.new_key))?;
        }
        Ok(())
    }
}
