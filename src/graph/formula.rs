//! Expressions over the columns of a table: those that give a column, and those that pick rows.

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Field, SchemaRef};
use itertools::Itertools;
use minijinja::Value;
use rayon::prelude::*;

use super::expression::{Expression, is_true};
use super::keys::Placed;
use super::row_view::{RowAt, RowView};
use crate::Result;
use crate::table::Rows;

/// Longer tables are shared out among threads.
const PARALLEL_ROWS: usize = 4096;

/// An expression that has a value in each row of a table.
#[derive(Debug)]
pub struct Formula {
    expression: Expression,
    view: RowView,
}

impl Formula {
    /// Checks an expression over the table's columns, then those of any one-row table beside it.
    pub fn compile(
        source: &Placed<String>,
        schemas: &[SchemaRef],
        param: impl FnMut(&str) -> Result<Placed>,
    ) -> Result<Self> {
        let view = RowView::new(schemas);
        let expression = Expression::compile(source, &view.types(), param)?;
        Ok(Self { expression, view })
    }

    /// The expression itself.
    pub fn expression(&self) -> &Expression {
        &self.expression
    }

    /// The column that [`Self::array`] fills.
    pub fn field(&self, name: &str) -> Field {
        self.expression.value_type().field(name, &format!("`{}`", self.expression.source()))
    }

    /// Its value in each row, or why that row has none.
    pub fn values(&self, rows: &Rows, item: Option<&RecordBatch>) -> Vec<Result<Value>> {
        let value = |row| self.at(RowAt { rows, row, item });
        match rows.len() {
            few @ ..PARALLEL_ROWS => (0..few).map(value).collect(),
            many => (0..many).into_par_iter().map(value).collect(),
        }
    }

    /// Its value for one row.
    pub fn value(&self, row: &Rows, item: &RecordBatch) -> Result<Value> {
        self.at(RowAt::only(row, item))
    }

    fn at(&self, at: RowAt<'_>) -> Result<Value> {
        self.expression.evaluate(|name| self.view.value(name, at))
    }

    /// Whether it holds for one row.
    pub fn holds(&self, row: &Rows, item: &RecordBatch) -> Result<bool> {
        self.value(row, item).map(|value| is_true(&value))
    }

    /// Its values as a column.
    pub fn array(&self, rows: &Rows, item: Option<&RecordBatch>) -> Result<ArrayRef> {
        let values: Vec<_> = self.values(rows, item).into_iter().try_collect()?;
        let array = self.expression.value_type().array(&values);
        array.map_err(|error| error.at(self.expression.place()))
    }
}

/// An expression that picks rows.
#[derive(Debug)]
pub struct Condition {
    formula: Formula,
    /// The columns of the rows that it picks from.
    columns: SchemaRef,
}

impl Condition {
    /// As [`Formula::compile`].
    pub fn compile(
        source: &Placed<String>,
        schemas: &[SchemaRef],
        param: impl FnMut(&str) -> Result<Placed>,
    ) -> Result<Self> {
        Ok(Self { formula: Formula::compile(source, schemas, param)?, columns: schemas[0].clone() })
    }

    /// Which of the rows it holds for.
    pub fn test(&self, rows: &Rows, item: Option<&RecordBatch>) -> Result<Vec<bool>> {
        self.formula.values(rows, item).into_iter().map_ok(|value| is_true(&value)).collect()
    }

    /// The rows that it holds for, if there are any.
    pub(super) fn filter(&self, rows: Rows, item: &Rows) -> Result<Option<Rows>> {
        let holds = self.test(&rows, item.as_batch())?;
        Ok(match holds.iter().all_equal_value() {
            Ok(true) => Some(rows),
            Ok(false) => None,
            Err(_) => {
                let all = rows.to_batch(&self.columns)?;
                Some(filter_record_batch(&all, &BooleanArray::from(holds))?.into())
            }
        })
    }
}
