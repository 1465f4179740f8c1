//! A node's ports, as its operator reads them.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};

use super::Node;
use crate::graph::ROWS;
use crate::graph::engine_tables::key_schema;
use crate::graph::source::Place;
use crate::table::{Row, Table, column_names, with_columns};
use crate::{Error, Result};

/// What a port holds while the graph is built.
#[derive(Debug, Clone)]
pub(in crate::graph) struct PortView {
    /// Without rows if cells have yet to produce them, and `None` if its node has an error.
    pub table: Option<Table>,
    pub is_setup: bool,
    /// Whether it is the cell's item itself.
    pub is_item: bool,
    /// For a whole table, the fan-out of which it has a row for every member.
    pub members_of: Option<Arc<str>>,
    pub place: Place,
}

impl Node<'_> {
    /// The names of its ports.
    pub fn ports(&self) -> impl Iterator<Item = &str> {
        self.ports.keys().map(String::as_str)
    }

    /// Whether an optional port is connected.
    pub fn has(&self, port: &str) -> bool {
        self.seen.lock().ports.insert(port.to_owned());
        self.ports.contains_key(port)
    }

    fn port(&self, port: &str) -> Result<&PortView> {
        self.seen.lock().ports.insert(port.to_owned());
        self.ports.get(port).ok_or_else(|| {
            Error::new(format!("node `{}` needs a table on its port `{port}`", self.name()))
                .hint(format!("add `reads = {{ {port} = \"TABLE\" }}`"))
        })
    }

    /// The whole table on a port. For a cell operator, a table that cells produce has no rows here.
    pub fn table(&self, port: &str) -> Result<Table> {
        self.port(port)?.table.clone().ok_or_else(Error::already_reported)
    }

    /// The columns on a port.
    pub fn schema(&self, port: &str) -> Result<SchemaRef> {
        Ok(self.table(port)?.schema())
    }

    /// Checks that the table on a port has the columns of `R`.
    pub fn expect<R: Row>(&self, port: &str) -> Result<()> {
        let (schema, needed, place) = (self.schema(port)?, R::schema(), &self.port(port)?.place);
        Error::all(needed.fields().iter().filter_map(|needed| {
            let (name, data_type) = (needed.name(), needed.data_type());
            let problem = match schema.field_with_name(name) {
                Ok(field) if field.data_type() == data_type => return None,
                Ok(field) => {
                    format!("its column `{name}` holds {}, not {data_type}", field.data_type())
                }
                Err(_) if self.lenient => return None,
                Err(_) => format!("it has no column `{name}`"),
            };
            let error = Error::new(format!(
                "`{}` cannot read the table on its port `{port}`: {problem}",
                self.name()
            ));
            Some(
                error
                    .at(place)
                    .hint(format!("that table has: {}", column_names(&schema).join(", "))),
            )
        }))
    }

    /// Refuses a whole table in which a cell has a row for each member of a list.
    pub fn expect_row_per_cell(&self, port: &str) -> Result<()> {
        let PortView { members_of: Some(fan_out), place, .. } = self.port(port)? else {
            return Ok(());
        };
        let error = Error::new(format!(
            "the port `{port}` of `{}` takes one row for each cell, and `{fan_out}` gives one for each member of a list",
            self.name()
        ));
        Err(error.at(place).hint("gather them with a `collect` node, and read that"))
    }

    /// The whole table on a port that must read a setup table, as a cell operator needs it to build an index.
    pub fn setup(&self, port: &str) -> Result<RecordBatch> {
        let (table, view) = (self.table(port)?, self.port(port)?);
        if !view.is_setup {
            let error =
                Error::new(format!("the port `{port}` of `{}` needs a setup table", self.name()));
            return Err(error.at(&view.place).hint("this table is made per cell"));
        }
        table.load()
    }

    /// The columns of a row of `rows` once it has these too. The item's own are always at hand, and
    /// are not repeated.
    pub fn beside(&self, added: &Schema) -> Result<SchemaRef> {
        Ok(handed_on(&*self.schema(ROWS)?, self.port(ROWS)?.is_item, added))
    }
}

/// The columns that `rows` hand on to a node's output, and then those that it adds.
pub(in crate::graph) fn handed_on(rows: &Schema, is_item: bool, added: &Schema) -> SchemaRef {
    let is_kept =
        |field: &&FieldRef| !is_item && key_schema().fields().find(field.name()).is_none();
    with_columns(&Schema::new(Vec::from_iter(rows.fields().iter().filter(is_kept).cloned())), added)
}
