//! A row's columns as the variables of templates and expressions.

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{Field, SchemaRef};
use indexmap::IndexMap;
use itertools::Itertools;
use minijinja::Value;

use super::expression::{ValueType, WHOLE_ROW};
use super::template::Template;
use super::variable::Variable;
use crate::table::{Rows, as_written, value_rows};

/// A column's value in one row, for an [`Expression`](super::Expression).
pub fn cell_value(field: &Field, array: &dyn Array, row: usize) -> Value {
    Variable::at(field, array, row).value()
}

/// Finds each variable in a node's row, or else in its item.
#[derive(Debug)]
pub struct RowView {
    variables: IndexMap<String, Found, foldhash::fast::RandomState>,
    /// Those of the row.
    columns: SchemaRef,
}

/// One of some rows, and any item that they are about.
#[derive(Clone, Copy)]
pub struct RowAt<'a> {
    pub rows: &'a Rows,
    pub row: usize,
    pub item: Option<&'a RecordBatch>,
}

impl<'a> RowAt<'a> {
    /// The only row.
    pub fn only(rows: &'a Rows, item: &'a RecordBatch) -> Self {
        Self { rows, row: 0, item: Some(item) }
    }

    fn stored(self, field: &Field) -> serde_json::Value {
        self.rows.stored(field.name(), self.row).unwrap_or_default()
    }
}

#[derive(Debug, Clone, Copy)]
enum Found {
    Column { table: usize, column: usize, value_type: ValueType },
    WholeRow,
}

impl RowView {
    /// `schemas` are the row's and any item's.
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
        let variables = all.unique_by(|(name, _)| name.clone()).collect();
        Self { variables, columns: schemas[0].clone() }
    }

    /// The names that a template can use, in any letter case.
    pub fn names(&self) -> Vec<&str> {
        self.variables.keys().map(String::as_str).collect()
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
        self.variables.iter().map(|(name, found)| (name.as_str(), value_type(found))).collect()
    }

    fn find(&self, name: &str) -> Option<Found> {
        self.variables.get(name).or_else(|| self.variables.get(&name.to_lowercase())).copied()
    }

    /// The variables that `template` uses.
    pub fn variables<'t>(&self, template: &'t Template, at: RowAt<'_>) -> Vec<(&'t str, Variable)> {
        template.variables().filter_map(|name| Some((name, self.variable(name, at)?))).collect()
    }

    /// The value of a name.
    pub fn value(&self, name: &str, at: RowAt<'_>) -> Value {
        self.variable(name, at).map_or(Value::UNDEFINED, |variable| variable.value())
    }

    /// The variable of that name.
    pub fn variable(&self, name: &str, at: RowAt<'_>) -> Option<Variable> {
        Some(match self.find(name)? {
            Found::Column { table: 0, column, .. } => {
                let field = self.columns.field(column);
                Variable::of(field, at.stored(field))
            }
            Found::Column { column, .. } => {
                Variable::at(at.item?.schema_ref().field(column), at.item?.column(column), 0)
            }
            Found::WholeRow => {
                let own = self.columns.fields().iter();
                let own =
                    own.map(|field| (field.name().clone(), as_written(field, at.stored(field))));
                let all = at.item.into_iter().flat_map(value_rows).flatten().chain(own);
                Variable::data(all.collect::<serde_json::Map<_, _>>())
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
