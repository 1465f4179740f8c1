//! Rows on their way from node to node.
//!
//! A cell's table mostly has one row, and one row as Arrow columns costs several allocations per
//! column. So typed rows stay typed until something asks for columns, which for most of them is the
//! writer, who asks for those of many cells at once.

use std::any::Any;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use itertools::{Either, Itertools};

use super::{Row, assemble, conform, stack};
use crate::Result;

/// Some rows of a table. Cloning copies none of them.
#[derive(Clone)]
pub struct Rows(Form);

#[derive(Clone)]
enum Form {
    Typed(Arc<dyn Typed>),
    Columns(Arc<RecordBatch>),
}

/// A `Vec` of some [`Row`].
trait Typed: Any + Send + Sync {
    fn len(&self) -> usize;

    /// Stacks `pieces`, which are all of this type.
    fn stack(&self, pieces: &[Rows], schema: &SchemaRef) -> Result<RecordBatch>;
}

impl<R: Row> Typed for Vec<R> {
    fn len(&self) -> usize {
        self.len()
    }

    fn stack(&self, pieces: &[Rows], schema: &SchemaRef) -> Result<RecordBatch> {
        let rows = pieces.iter().filter_map(Rows::typed::<R>).flatten().collect_vec();
        let own = R::schema();
        assemble(schema, rows.len(), |name| Some(R::COLUMNS[own.fields().find(name)?.0](&rows)))
    }
}

impl Rows {
    /// How many there are.
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Typed(rows) => rows.len(),
            Form::Columns(batch) => batch.num_rows(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows as `R`, by column name. They may have more columns.
    pub fn to_vec<R: Row>(&self) -> Result<Vec<R>> {
        match self.typed() {
            Some(rows) => Ok(rows.to_vec()),
            None => R::from_batch(&self.to_batch(&R::schema())?),
        }
    }

    /// The columns, if the rows already are in that form.
    pub fn as_batch(&self) -> Option<&RecordBatch> {
        match &self.0 {
            Form::Typed(_) => None,
            Form::Columns(batch) => Some(batch),
        }
    }

    /// The rows with exactly these columns; those that they lack are null.
    pub fn to_batch(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        match &self.0 {
            Form::Typed(rows) => rows.stack(std::slice::from_ref(self), schema),
            Form::Columns(batch) => conform(RecordBatch::clone(batch), schema),
        }
    }

    /// The pieces, one below the other, with exactly these columns.
    pub fn stack(pieces: &[Self], schema: &SchemaRef) -> Result<RecordBatch> {
        let batch = |alike: &[Self]| match &alike[0].0 {
            Form::Typed(rows) => rows.stack(alike, schema),
            Form::Columns(batch) => Ok(RecordBatch::clone(batch)),
        };
        let have_one_type = |a: &Self, b: &Self| {
            a.any().zip(b.any()).is_some_and(|(a, b)| a.type_id() == b.type_id())
        };
        pieces.chunk_by(have_one_type).map(batch).process_results(|all| stack(all, schema))?
    }

    /// Columns in pieces of at most `rows` rows. Typed rows stay whole.
    pub fn slices(&self, rows: usize) -> impl Iterator<Item = Self> {
        match self.as_batch().filter(|batch| batch.num_rows() > rows) {
            Some(batch) => Either::Left(
                (0..self.len())
                    .step_by(rows)
                    .map(move |start| batch.slice(start, rows.min(self.len() - start)).into()),
            ),
            None => Either::Right(std::iter::once(self.clone())),
        }
    }

    fn typed<R: Row>(&self) -> Option<&[R]> {
        Some(self.any()?.downcast_ref::<Vec<R>>()?)
    }

    fn any(&self) -> Option<&dyn Any> {
        match &self.0 {
            Form::Typed(rows) => Some(&**rows),
            Form::Columns(_) => None,
        }
    }
}

impl<R: Row> From<Vec<R>> for Rows {
    fn from(rows: Vec<R>) -> Self {
        Self(Form::Typed(Arc::new(rows)))
    }
}

impl From<RecordBatch> for Rows {
    fn from(batch: RecordBatch) -> Self {
        Self(Form::Columns(batch.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::row;

    row! {
        struct Wide {
            name: String,
            size: u32,
        }
    }

    row! {
        struct Narrow {
            size: u32,
            note: Option<String>,
        }
    }

    fn wide(size: u32) -> Wide {
        Wide { name: "wide".into(), size }
    }

    fn narrow(size: u32, note: Option<&str>) -> Narrow {
        Narrow { size, note: note.map(Into::into) }
    }

    #[test]
    fn rows_read_as_another_type_by_column_name() {
        for rows in [Rows::from(vec![wide(1)]), Wide::to_batch(&[wide(1)]).into()] {
            assert_eq!(rows.to_vec::<Wide>().unwrap(), [wide(1)]);
            assert_eq!(rows.to_vec::<Narrow>().unwrap(), [narrow(1, None)]);
        }
    }

    #[test]
    fn pieces_of_every_form_stack_in_their_order() {
        let pieces = [
            Rows::from(vec![wide(1), wide(2)]),
            vec![wide(3)].into(),
            vec![narrow(4, Some("typed"))].into(),
            Narrow::to_batch(&[narrow(5, Some("columns"))]).into(),
            Wide::to_batch(&[wide(6)]).into(),
            vec![wide(7)].into(),
        ];
        let notes = [None, None, None, Some("typed"), Some("columns"), None, None];
        let expected = (1..).zip(notes).map(|(size, note)| narrow(size, note)).collect_vec();
        assert_eq!(Rows::stack(&pieces, &Narrow::schema()).unwrap(), Narrow::to_batch(&expected));
        assert_eq!(Rows::stack(&[], &Narrow::schema()).unwrap().num_rows(), 0);
    }
}
