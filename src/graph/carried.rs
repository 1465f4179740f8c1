//! Values that ride in a row from node to node, and are too large or too rich to be columns.

use std::ops::Deref;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use serde_json::Value;

use super::{Cell, Node, ROWS};
use crate::table::{Row, Rows, field, text_array, with_columns};
use crate::{Result, bail};

/// A value that a row can hold in one column. Templates and SQL see that column as empty.
pub trait State: Send + Sync + Sized + 'static {
    /// The name of that column.
    const COLUMN: &'static str;

    /// The one in the cell's row.
    fn of(cell: &Cell<'_>) -> Result<Carried<Self>> {
        cell.row()
    }

    /// A copy of it, to change.
    fn copy(cell: &Cell<'_>) -> Result<Self>
    where
        Self: Clone,
    {
        Ok(Self::clone(&*Self::of(cell)?))
    }

    /// Those on a port.
    fn all(cell: &Cell<'_>, port: &str) -> Result<Vec<Carried<Self>>> {
        cell.rows(port)
    }

    /// Checks that a node's rows hold it.
    fn expect(node: &Node<'_>) -> Result<()> {
        node.expect::<Carried<Self>>(ROWS)
    }

    /// Its column, and those of `R`.
    fn columns_with<R: Row>() -> SchemaRef {
        with_columns(&Carried::<Self>::schema(), &R::schema())
    }

    /// With the columns that a pipeline's conditions and templates can use.
    fn into_row_with(self, columns: impl Row) -> Rows {
        Rows::from(vec![Carried::from(self)]).beside(vec![columns])
    }
}

/// A [`State`] as a row. Cloning copies none of it.
pub struct Carried<T>(Arc<T>);

impl<T: State> Row for Carried<T> {
    const WIDTH: usize = 1;

    fn schema() -> SchemaRef {
        Schema::new(vec![field::<String>(T::COLUMN, "Only operators can read it.")]).into()
    }

    fn required() -> Vec<&'static str> {
        vec![T::COLUMN]
    }

    fn build(rows: &[&Self], _: usize) -> ArrayRef {
        text_array(rows.iter().map(|_| None::<&str>))
    }

    fn stored(&self, name: &str) -> Option<Value> {
        (name == T::COLUMN).then_some(Value::Null)
    }

    fn from_batch(_: &RecordBatch) -> Result<Vec<Self>> {
        bail!("the column `{}` is lost: it cannot be replaced, or go through SQL", T::COLUMN)
    }
}

impl<T> From<T> for Carried<T> {
    fn from(value: T) -> Self {
        Self(value.into())
    }
}

impl<T> Clone for Carried<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Carried<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
