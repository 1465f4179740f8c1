//! Rows that are made of rows. A field of a [`Row`] may be another, and a tuple of rows is a row: in
//! both, the columns stand side by side.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use serde_json::Value;

use super::row::column_name;
use super::{Column, Row, column, field};
use crate::Result;

/// What a field of a [`Row`] can hold. `IS_ROW` only keeps the two kinds apart, and is inferred.
pub trait Member<const IS_ROW: bool>: Sized + 'static {
    /// How many columns it takes.
    const COLUMNS: usize;

    /// Those columns.
    fn fields(name: &str, description: &str) -> Vec<FieldRef>;

    /// The ones that are not optional.
    fn needed(name: &'static str) -> Vec<&'static str>;

    /// Builds one of them.
    fn array<'a>(values: impl Iterator<Item = &'a Self> + Clone, index: usize) -> ArrayRef;

    /// What the `wanted` column would store, if it is one of them.
    fn named(&self, name: &str, wanted: &str) -> Option<Value>;

    /// Its value in each row.
    fn values(batch: &RecordBatch, name: &str) -> Result<Vec<Self>>;
}

impl<T: Column + 'static> Member<false> for T {
    const COLUMNS: usize = 1;

    fn fields(name: &str, description: &str) -> Vec<FieldRef> {
        vec![field::<T>(name, description).into()]
    }

    fn needed(name: &'static str) -> Vec<&'static str> {
        Vec::from_iter((!T::IS_OPTIONAL).then_some(column_name(name)))
    }

    fn array<'a>(values: impl Iterator<Item = &'a Self> + Clone, _: usize) -> ArrayRef {
        T::to_array(values.map(Some))
    }

    #[inline]
    fn named(&self, name: &str, wanted: &str) -> Option<Value> {
        (column_name(name) == wanted).then(|| self.stored())
    }

    fn values(batch: &RecordBatch, name: &str) -> Result<Vec<Self>> {
        column(batch, name)
    }
}

impl<R: Row> Member<true> for R {
    const COLUMNS: usize = R::WIDTH;

    fn fields(_: &str, _: &str) -> Vec<FieldRef> {
        R::schema().fields().to_vec()
    }

    fn needed(_: &'static str) -> Vec<&'static str> {
        R::required()
    }

    fn array<'a>(values: impl Iterator<Item = &'a Self> + Clone, index: usize) -> ArrayRef {
        R::build(&Vec::from_iter(values), index)
    }

    fn named(&self, _: &str, wanted: &str) -> Option<Value> {
        self.stored(wanted)
    }

    fn values(batch: &RecordBatch, _: &str) -> Result<Vec<Self>> {
        R::from_batch(batch)
    }
}

macro_rules! tuple {
    ($($row:ident $at:tt),+) => {
        impl<$($row: Row),+> Row for ($($row),+) {
            const WIDTH: usize = 0 $(+ $row::WIDTH)+;

            fn schema() -> SchemaRef {
                Schema::new([$(&$row::schema().fields()[..]),+].concat()).into()
            }

            fn required() -> Vec<&'static str> {
                [$($row::required()),+].concat()
            }

            fn build(rows: &[&Self], index: usize) -> ArrayRef {
                crate::__build_column!(rows, index, $($at: $row),+)
            }

            fn stored(&self, name: &str) -> Option<Value> {
                None$(.or_else(|| self.$at.stored(name)))+
            }

            fn from_batch(batch: &RecordBatch) -> Result<Vec<Self>> {
                Ok(itertools::izip!($($row::from_batch(batch)?),+).collect())
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);

/// [`Row::build`], for rows that have these members.
#[doc(hidden)]
#[macro_export]
macro_rules! __build_column {
    ($rows:ident, $index:ident, $($member:tt: $type:ty),+) => {{
        let index = $index;
        $(let Some(index) = index.checked_sub(<$type as $crate::table::expanded::Member<_>>::COLUMNS) else {
            return $crate::table::expanded::Member::array($rows.iter().map(|row| &row.$member), index);
        };)+
        panic!("the column is {index} past the last")
    }};
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::{column_names, row};

    row! {
        struct Point {
            x: u32,
            y: Option<u32>,
        }
    }

    row! {
        struct Town {
            name: String,
            place: Point,
            is_port: bool,
        }
    }

    row! {
        struct Note {
            note: Option<String>,
        }
    }

    #[test]
    fn the_columns_of_nested_and_paired_rows_stand_side_by_side() {
        let town = |x| Town { name: "a".into(), place: Point { x, y: Some(x + 1) }, is_port: true };
        let rows = [(town(1), Note { note: None }), (town(5), Note { note: Some("b".into()) })];
        let batch = Row::to_batch(&rows);
        assert_eq!(column_names(batch.schema_ref()), ["name", "x", "y", "is_port", "note"]);
        assert_eq!(column::<u32>(&batch, "y").unwrap(), [2, 6]);
        assert_eq!(<(Town, Note)>::from_batch(&batch).unwrap(), rows);
        assert_eq!(<(Town, Note)>::required(), ["name", "x", "is_port"]);
    }
}
