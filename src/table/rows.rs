//! Rows on their way from node to node.
//!
//! A cell's table mostly has one row, and one row as Arrow columns costs several allocations per
//! column. So typed rows stay typed until something asks for columns, which for most of them is the
//! writer, who asks for those of many cells at once.

use std::any::Any;
use std::borrow::Cow;
use std::cell::LazyCell;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use foldhash::{HashMap, HashSet};
use itertools::{Either, Itertools};
use serde_json::Value;

use super::{Row, assemble, conform, json_at, stack};
use crate::Result;

/// Some rows of a table. Cloning copies none of them.
#[derive(Clone)]
pub struct Rows(Form);

#[derive(Clone)]
enum Form {
    Typed(Arc<dyn Typed>),
    Columns(Arc<RecordBatch>),
    /// The columns of both, where the second's go before the first's.
    Beside(Arc<[Rows; 2]>),
}

/// A `Vec` of some [`Row`].
trait Typed: Any + Send + Sync {
    fn len(&self) -> usize;

    fn schema(&self) -> SchemaRef;

    fn column(&self, index: usize) -> ArrayRef;

    fn row(&self, index: usize) -> Rows;

    fn stored(&self, name: &str, row: usize) -> Option<Value>;

    /// Stacks `pieces`, which are all of this type.
    fn stack(&self, pieces: &[Rows], schema: &SchemaRef) -> Result<RecordBatch>;
}

impl<R: Row> Typed for Vec<R> {
    fn len(&self) -> usize {
        self.len()
    }

    fn schema(&self) -> SchemaRef {
        R::schema()
    }

    fn column(&self, index: usize) -> ArrayRef {
        R::build(&Vec::from_iter(self), index)
    }

    fn row(&self, index: usize) -> Rows {
        vec![self[index].clone()].into()
    }

    fn stored(&self, name: &str, row: usize) -> Option<Value> {
        self[row].stored(name)
    }

    fn stack(&self, pieces: &[Rows], schema: &SchemaRef) -> Result<RecordBatch> {
        let rows = pieces.iter().filter_map(Rows::typed::<R>).flatten().collect_vec();
        let own = R::schema();
        assemble(schema, rows.len(), |name| Some(R::build(&rows, own.fields().find(name)?.0)))
    }
}

impl Rows {
    /// One row that has no columns.
    pub fn blank() -> Self {
        static BLANK: LazyLock<Rows> = LazyLock::new(|| {
            assemble(&Schema::empty().into(), 1, |_| None)
                .expect("it has no column to be wrong")
                .into()
        });
        BLANK.clone()
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Typed(rows) => rows.len(),
            Form::Columns(batch) => batch.num_rows(),
            Form::Beside(pair) => pair[1].len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows as `R`, by column name. They may have more columns.
    pub fn to_vec<R: Row>(&self) -> Result<Vec<R>> {
        self.view().map(Cow::into_owned)
    }

    /// The same, with no copy if they were made as `R`.
    pub fn view<R: Row>(&self) -> Result<Cow<'_, [R]>> {
        match self.typed_layer() {
            Some(rows) => Ok(rows.into()),
            None => R::from_batch(&self.to_batch(&R::schema())?).map(Cow::Owned),
        }
    }

    /// One value as its column stores it, if they have that column. None is built.
    pub fn stored(&self, name: &str, row: usize) -> Option<Value> {
        self.layers().find_map(|layer| match &layer.0 {
            Form::Typed(rows) => rows.stored(name, row),
            _ => Some(json_at(layer.as_batch()?.column_by_name(name)?, row)),
        })
    }

    /// The columns, if the rows already are in that form.
    pub fn as_batch(&self) -> Option<&RecordBatch> {
        match &self.0 {
            Form::Columns(batch) => Some(batch),
            _ => None,
        }
    }

    /// The rows with exactly these columns; those that they lack are null.
    pub fn to_batch(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        match &self.0 {
            Form::Typed(rows) => rows.stack(std::slice::from_ref(self), schema),
            Form::Columns(batch) => conform(RecordBatch::clone(batch), schema),
            Form::Beside(_) => {
                let names = schema.fields().iter().map(|field| (field.name().as_str(), None));
                let mut columns: HashMap<_, Option<ArrayRef>> = names.collect();
                let mut missing = columns.len();
                for layer in self.layers() {
                    for (index, field) in layer.layer_schema().fields().iter().enumerate() {
                        if let Some(column @ None) = columns.get_mut(field.name().as_str()) {
                            (*column, missing) = (Some(layer.layer_column(index)), missing - 1);
                        }
                    }
                    if missing == 0 {
                        break;
                    }
                }
                assemble(schema, self.len(), |name| columns[name].clone())
            }
        }
    }

    /// These rows with the columns of as many others, which replace those of the same name. Nothing
    /// is copied, so a chain of nodes that each add a column takes memory in step with its length.
    #[must_use]
    pub fn beside(self, added: impl Into<Self>) -> Self {
        Self(Form::Beside(Arc::new([self, added.into()])))
    }

    /// The same rows, without what later columns have wholly replaced.
    #[must_use]
    pub fn compact(&self) -> Self {
        let layers = self.layers().map(|layer| (layer, layer.layer_schema())).collect_vec();
        let mut seen = HashSet::default();
        let shown = layers.iter().filter(|(_, schema)| {
            schema.fields().iter().filter(|field| seen.insert(field.name().as_str())).count() > 0
        });
        let shown = shown.map(|(layer, _)| Self::clone(layer)).collect_vec();
        shown.into_iter().rev().reduce(Self::beside).unwrap_or_else(|| self.clone())
    }

    /// Each row by itself.
    pub fn one_by_one(&self) -> impl Iterator<Item = Self> {
        (0..self.len()).map(|index| self.row(index))
    }

    fn row(&self, index: usize) -> Self {
        match &self.0 {
            _ if self.len() == 1 => self.clone(),
            Form::Typed(rows) => rows.row(index),
            Form::Columns(batch) => batch.slice(index, 1).into(),
            Form::Beside(pair) => pair[0].row(index).beside(pair[1].row(index)),
        }
    }

    /// What has been laid side by side, the latest first.
    fn layers(&self) -> impl Iterator<Item = &Self> {
        // What is added is seldom made of layers itself, so `later` mostly stays empty.
        let (mut next, mut later) = (Some(self), Vec::new());
        std::iter::from_fn(move || {
            let mut rows = next.take().or_else(|| later.pop())?;
            while let Form::Beside(pair) = &rows.0 {
                later.extend(next.replace(&pair[0]));
                rows = &pair[1];
            }
            Some(rows)
        })
    }

    fn layer_schema(&self) -> SchemaRef {
        match &self.0 {
            Form::Typed(rows) => rows.schema(),
            Form::Columns(batch) => batch.schema(),
            Form::Beside(_) => unreachable!("a layer is not made of layers"),
        }
    }

    fn layer_column(&self, index: usize) -> ArrayRef {
        match &self.0 {
            Form::Typed(rows) => rows.column(index),
            Form::Columns(batch) => batch.column(index).clone(),
            Form::Beside(_) => unreachable!("a layer is not made of layers"),
        }
    }

    /// The layer of this type, unless a later one has replaced any of its columns.
    fn typed_layer<R: Row>(&self) -> Option<&[R]> {
        let own = LazyCell::new(R::schema);
        let replaces = |layer: &Self| {
            !layer.is_empty() && own.fields().iter().any(|it| layer.stored(it.name(), 0).is_some())
        };
        self.layers().find(|layer| layer.typed::<R>().is_some() || replaces(layer))?.typed()
    }

    /// The pieces, one below the other, with exactly these columns.
    pub fn stack(pieces: &[Self], schema: &SchemaRef) -> Result<RecordBatch> {
        let batch = |alike: &[Self]| match &alike[0].0 {
            Form::Typed(rows) => rows.stack(alike, schema),
            Form::Columns(batch) => Ok(RecordBatch::clone(batch)),
            Form::Beside(_) => alike[0].to_batch(schema),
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
            _ => None,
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
    fn the_columns_that_are_laid_beside_a_row_replace_its_own() {
        let rows =
            Rows::from(vec![wide(1), wide(2)]).beside(vec![narrow(3, None), narrow(4, None)]);
        assert_eq!(rows.to_vec::<Wide>().unwrap(), [wide(3), wide(4)]);
        let second = rows.one_by_one().last().unwrap().beside(vec![narrow(5, Some("new"))]);
        assert_eq!((second.layers().count(), second.compact().layers().count()), (3, 2));
        assert_eq!(second.compact().to_vec::<Wide>().unwrap(), [wide(5)]);
        assert_eq!(second.compact().to_vec::<Narrow>().unwrap(), [narrow(5, Some("new"))]);
    }

    #[test]
    fn a_single_value_is_what_its_column_would_store() {
        let added = Rows::from(Narrow::to_batch(&[narrow(3, Some("a")), narrow(4, Some("b"))]));
        let added = added.beside(vec![narrow(5, None), narrow(6, Some("c"))]);
        let rows = Rows::from(vec![wide(1), wide(2)]).beside(added);
        let columns = rows.to_batch(&<(Wide, Narrow)>::schema()).unwrap();
        for (name, row) in ["name", "size", "note"].into_iter().cartesian_product(0..2) {
            assert_eq!(rows.stored(name, row), Some(json_at(&columns[name], row)), "{name}");
        }
        assert_eq!((rows.stored("size", 1), rows.stored("other", 1)), (Some(6.into()), None));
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
