//! A row's columns as the variables of templates and expressions.

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{Field, SchemaRef};
use indexmap::IndexMap;
use itertools::Itertools;
use minijinja::Value;

use super::expression::{ValueType, WHOLE_ROW};
use super::template::Template;
use super::variable::Variable;
use crate::table::value_rows;

/// A column's value in one row, for an [`Expression`](super::Expression).
pub fn cell_value(field: &Field, array: &dyn Array, row: usize) -> Value {
    Variable::at(field, array, row).value()
}

/// Finds each variable in the first of several tables that has it, such as a node's rows and then its item.
#[derive(Debug)]
pub struct RowView(IndexMap<String, Found, foldhash::fast::RandomState>);

#[derive(Debug, Clone, Copy)]
enum Found {
    Column { table: usize, column: usize, value_type: ValueType },
    WholeRow,
}

impl RowView {
    /// A column goes by its own name, and by that name in snake case: `Story Points` is `story_points` too.
    pub fn new(schemas: &[SchemaRef]) -> Self {
        let columns = || {
            schemas.iter().enumerate().flat_map(|(table, schema)| {
                schema.fields().iter().enumerate().map(move |(column, field)| {
                    let value_type = ValueType::of(field);
                    (field.name().as_str(), Found::Column { table, column, value_type })
                })
            })
        };
        let exact = columns().map(|(name, found)| (name.to_owned(), found));
        let aliases = columns().map(|(name, found)| (snake_case(name), found));
        let all = exact.chain(aliases).chain([(WHOLE_ROW.to_owned(), Found::WholeRow)]);
        Self(all.unique_by(|(name, _)| name.clone()).collect())
    }

    /// The names that a template can use, in any letter case.
    pub fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    /// Whether a template can use this name.
    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// The names with their types, as an [`Expression`](super::Expression) is compiled against.
    pub fn types(&self) -> Vec<(&str, ValueType)> {
        let value_type = |found: &Found| match *found {
            Found::Column { value_type, .. } => value_type,
            Found::WholeRow => ValueType::Object,
        };
        self.0.iter().map(|(name, found)| (name.as_str(), value_type(found))).collect()
    }

    fn find(&self, name: &str) -> Option<Found> {
        self.0.get(name).or_else(|| self.0.get(&name.to_lowercase())).copied()
    }

    /// Whether the variable `name` reads this column of the first table.
    pub fn reads(&self, name: &str, wanted: usize) -> bool {
        self.find(name).is_some_and(|found| match found {
            Found::Column { table, column, .. } => (table, column) == (0, wanted),
            Found::WholeRow => true,
        })
    }

    /// The variables that `template` uses, from one row of each table.
    pub fn variables<'t>(
        &self,
        template: &'t Template,
        rows: &[(&RecordBatch, usize)],
    ) -> Vec<(&'t str, Variable)> {
        template.variables().filter_map(|name| Some((name, self.variable(name, rows)?))).collect()
    }

    /// The value of a name, from one row of each table.
    pub fn value(&self, name: &str, rows: &[(&RecordBatch, usize)]) -> Value {
        self.variable(name, rows).map_or(Value::UNDEFINED, |variable| variable.value())
    }

    /// The variable of that name, from one row of each table.
    pub fn variable(&self, name: &str, rows: &[(&RecordBatch, usize)]) -> Option<Variable> {
        Some(match self.find(name)? {
            Found::Column { table, column, .. } => {
                let (batch, row) = rows[table];
                Variable::at(batch.schema_ref().field(column), batch.column(column), row)
            }
            Found::WholeRow => {
                let objects =
                    rows.iter().rev().flat_map(|(batch, row)| value_rows(&batch.slice(*row, 1)));
                Variable::data(objects.flatten().collect::<serde_json::Map<_, _>>())
            }
        })
    }
}

pub(crate) fn snake_case(name: &str) -> String {
    name.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .join("_")
}
