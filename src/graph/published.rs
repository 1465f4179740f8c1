//! The tables that a graph will leave in the run's folder.

use arrow::datatypes::SchemaRef;
use itertools::Itertools;

use super::checked::{Graph, Whole};
use super::engine_tables::keyed_schema;
use crate::table::union_schema;
use crate::{Error, Result};

impl Graph {
    /// The columns that a published table will have.
    pub fn columns_of(&self, table: &str) -> Result<SchemaRef> {
        let unknown = || Error::unknown("table", table, self.published.keys());
        self.columns(self.published.get(table).ok_or_else(unknown)?)
    }

    fn columns(&self, whole: &Whole) -> Result<SchemaRef> {
        Ok(match whole {
            Whole::Setup(batch) => batch.schema(),
            Whole::Gathered(index) => keyed_schema(&self.gathered[*index].columns),
            Whole::Engine(table) => table.schema(),
            Whole::Summary { node, output } => {
                self.summary_nodes[*node].before_run[*output].schema()
            }
            Whole::Stack(parts) => {
                let schemas: Vec<_> = parts.iter().map(|part| self.columns(part)).try_collect()?;
                union_schema(schemas)?
            }
        })
    }
}
