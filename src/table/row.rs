//! A table's columns, declared once: [`row!`] derives the schema, the builder, the reader and the docs.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, RecordBatch, StringBuilder,
    TimestampMicrosecondArray,
};
use arrow::datatypes::{
    DataType, Field, Float64Type, Int64Type, SchemaRef, TimeUnit, TimestampMicrosecondType,
};
use chrono::{DateTime, Utc};
use rayon::prelude::*;
use serde_json::Value;

use crate::{Error, Hash, ItemId, Result, Status, Tokens, Usd, VariantName};

/// The key under which a field's metadata holds its documentation.
pub const DESCRIPTION: &str = "description";

const PARALLEL_ROWS: usize = 16_384;

/// A struct that is one row of a table. Implement it with `row!`.
pub trait Row: Clone + Send + Sync + 'static {
    /// How many columns it has.
    const WIDTH: usize;

    /// The table's columns. Each carries its documentation as [`DESCRIPTION`] metadata.
    fn schema() -> SchemaRef;

    /// The columns that are not optional. A table that an earlier release wrote may lack the others.
    fn required() -> Vec<&'static str>;

    /// Builds the column that stands at `index` in the schema.
    fn build(rows: &[&Self], index: usize) -> ArrayRef;

    /// What the column of this name would store, if it has such a column.
    fn stored(&self, name: &str) -> Option<Value>;

    /// Turns rows into columns.
    fn to_batch(rows: &[Self]) -> RecordBatch {
        Self::gather(&Vec::from_iter(rows))
    }

    /// As [`Self::to_batch`], for rows that stand apart. Long columns are built on rayon.
    fn gather(rows: &[&Self]) -> RecordBatch {
        let build = |index| Self::build(rows, index);
        let columns = match rows.len() {
            ..PARALLEL_ROWS => (0..Self::WIDTH).map(build).collect(),
            _ => (0..Self::WIDTH).into_par_iter().map(build).collect(),
        };
        RecordBatch::try_new(Self::schema(), columns)
            .expect("the columns are built from the schema's own types")
    }

    /// Reads rows back, by column name. The batch may have more columns.
    fn from_batch(batch: &RecordBatch) -> Result<Vec<Self>>;
}

/// A Rust type that a column can hold.
pub trait Column: Sized {
    /// Whether it can be null.
    const IS_OPTIONAL: bool = false;

    /// The column's Arrow type.
    fn data_type() -> DataType;

    /// Builds the column; `None` is null.
    fn to_array<'a>(values: impl Iterator<Item = Option<&'a Self>> + Clone) -> ArrayRef
    where
        Self: 'a;

    /// The value at `row` of an array of [`Self::data_type`], or `None` if this type cannot hold it.
    fn read(array: &dyn Array, row: usize) -> Option<Self>;

    /// What its column would store. It can be had faster than by building that column.
    fn stored(&self) -> Value {
        super::json_at(&Self::to_array(std::iter::once(Some(self))), 0)
    }
}

impl<T: Column> Column for Option<T> {
    const IS_OPTIONAL: bool = true;

    fn data_type() -> DataType {
        T::data_type()
    }

    fn to_array<'a>(values: impl Iterator<Item = Option<&'a Self>> + Clone) -> ArrayRef
    where
        Self: 'a,
    {
        T::to_array(values.map(|value| value?.as_ref()))
    }

    fn read(array: &dyn Array, row: usize) -> Option<Self> {
        if array.is_null(row) { Some(None) } else { T::read(array, row).map(Some) }
    }

    fn stored(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::stored)
    }
}

/// Implements [`Column`] for a type that is stored as another column type.
macro_rules! column_as {
    ($type:ty, $stored:ty, $store:expr, $load:expr) => {
        impl $crate::table::Column for $type {
            fn data_type() -> ::arrow::datatypes::DataType {
                <$stored>::data_type()
            }

            fn to_array<'a>(
                values: impl Iterator<Item = Option<&'a Self>> + Clone,
            ) -> ::arrow::array::ArrayRef {
                let stored: Vec<Option<$stored>> = values.map(|value| value.map($store)).collect();
                <$stored>::to_array(stored.iter().map(Option::as_ref))
            }

            fn read(array: &dyn ::arrow::array::Array, row: usize) -> Option<Self> {
                <$stored>::read(array, row).and_then($load)
            }

            fn stored(&self) -> ::serde_json::Value {
                <Option<$stored>>::stored(&Some(self).map($store))
            }
        }
    };
}
pub(crate) use column_as;

/// Implements [`Column`] for types that are stored as their `AsRef<str>` and read with `TryFrom<&str>`.
macro_rules! text_column {
    ($($type:ty),*) => {$(
        impl $crate::table::Column for $type {
            fn data_type() -> ::arrow::datatypes::DataType {
                ::arrow::datatypes::DataType::Utf8
            }

            fn to_array<'a>(values: impl Iterator<Item = Option<&'a Self>> + Clone) -> ::arrow::array::ArrayRef {
                $crate::table::text_array(values.map(|value| value.map(AsRef::<str>::as_ref)))
            }

            fn read(array: &dyn ::arrow::array::Array, row: usize) -> Option<Self> {
                $crate::table::text_at(array, row)?.try_into().ok()
            }

            fn stored(&self) -> ::serde_json::Value {
                AsRef::<str>::as_ref(self).into()
            }
        }
    )*};
}
pub(crate) use text_column;

/// Declares an enum whose variants are snake_case words: in tables, in JSON, on the command line
/// (`FromStr`) and in messages (`Display`).
macro_rules! words {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($body:tt)* }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(::serde::Serialize, ::serde::Deserialize)]
        #[derive(::strum::AsRefStr, ::strum::Display, ::strum::EnumString, ::strum::VariantArray)]
        $(#[$meta])*
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        $vis enum $name { $($body)* }

        $crate::table::text_column!($name);
    };
}
pub(crate) use words;

/// A text column; `None` is null.
pub fn text_array<'a>(values: impl Iterator<Item = Option<&'a str>> + Clone) -> ArrayRef {
    let bytes = values.clone().flatten().map(str::len).sum();
    let mut builder = StringBuilder::with_capacity(values.size_hint().0, bytes);
    builder.extend(values);
    Arc::new(builder.finish())
}

/// The text at `row`, unless it is null or the column holds no text.
pub fn text_at(array: &dyn Array, row: usize) -> Option<&str> {
    array.as_string_opt::<i32>().filter(|array| array.is_valid(row)).map(|array| array.value(row))
}

macro_rules! native_column {
    ($type:ty, $data_type:expr, $array:ty, $downcast:expr) => {
        impl Column for $type {
            fn data_type() -> DataType {
                $data_type
            }

            fn to_array<'a>(values: impl Iterator<Item = Option<&'a Self>> + Clone) -> ArrayRef {
                let mut builder = <$array>::builder(values.size_hint().0);
                builder.extend(values.map(Option::<&Self>::copied));
                Arc::new(builder.finish())
            }

            fn read(array: &dyn Array, row: usize) -> Option<Self> {
                array.is_valid(row).then(|| $downcast(array).value(row))
            }

            fn stored(&self) -> Value {
                (*self).into()
            }
        }
    };
}

native_column!(bool, DataType::Boolean, BooleanArray, AsArray::as_boolean);
native_column!(i64, DataType::Int64, Int64Array, AsArray::as_primitive::<Int64Type>);
native_column!(f64, DataType::Float64, Float64Array, AsArray::as_primitive::<Float64Type>);
text_column!(String, Arc<str>, ItemId, VariantName, Status);
// Every count is a signed 64-bit column, so that subtracting two in a notebook cannot wrap.
column_as!(u32, i64, |n| i64::from(*n), |n| n.try_into().ok());
column_as!(u64, i64, |n| i64::try_from(*n).unwrap_or(i64::MAX), |n| n.try_into().ok());
column_as!(usize, u64, |n| *n as u64, |n| n.try_into().ok());
column_as!(Tokens, u64, |tokens| tokens.0, |count| Some(Self(count)));
column_as!(Usd, f64, |usd| usd.0, |amount| Some(Self(amount)));
column_as!(Hash, String, Hash::to_string, |text| text.parse().ok());

impl Column for DateTime<Utc> {
    fn data_type() -> DataType {
        DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
    }

    fn to_array<'a>(values: impl Iterator<Item = Option<&'a Self>> + Clone) -> ArrayRef {
        let micros = values.map(|time| time.map(Self::timestamp_micros));
        Arc::new(micros.collect::<TimestampMicrosecondArray>().with_timezone("UTC"))
    }

    fn read(array: &dyn Array, row: usize) -> Option<Self> {
        let micros = array.as_primitive::<TimestampMicrosecondType>();
        Self::from_timestamp_micros(micros.is_valid(row).then(|| micros.value(row))?)
    }
}

/// The column of a struct's field, which may be a keyword such as `r#type`.
#[inline]
pub(super) fn column_name(field: &str) -> &str {
    field.strip_prefix("r#").unwrap_or(field)
}

/// A nullable field for a column of `T`, with its documentation.
pub fn field<T: Column>(name: &str, description: &str) -> Field {
    let metadata = [(DESCRIPTION.to_owned(), description.trim().to_owned())];
    Field::new(column_name(name), T::data_type(), true)
        .with_metadata(std::collections::HashMap::from(metadata))
}

/// The column of that name, or an error that suggests the nearest.
pub fn array<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    let names = || batch.schema_ref().fields().iter().map(|field| field.name());
    batch.column_by_name(name).ok_or_else(|| Error::unknown("column", name, names()))
}

/// All the values of one column.
pub fn column<T: Column>(batch: &RecordBatch, name: &str) -> Result<Vec<T>> {
    let name = column_name(name);
    let array = array(batch, name)?;
    if *array.data_type() != T::data_type() {
        let (found, needed) = (array.data_type(), T::data_type());
        return Err(Error::new(format!("column `{name}` holds {found}, where {needed} is needed")));
    }
    let unusable =
        |row| Error::new(format!("column `{name}` has no usable value in row {}", row + 1));
    let mut values = Vec::with_capacity(array.len());
    for row in 0..array.len() {
        values.push(T::read(array, row).ok_or_else(|| unusable(row))?);
    }
    Ok(values)
}

/// Declares a struct and implements [`Row`] for it. A field's doc comment is the column's documentation.
/// A field that is itself a row stands for all its columns.
///
/// ```
/// use svep::table::{Row, column_names, row};
///
/// row! {
///     struct Length {
///         /// The text's length in characters.
///         characters: usize,
///     }
/// }
///
/// assert_eq!(column_names(&Length::schema()), ["characters"]);
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __row {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident {
            $($(#[doc = $doc:literal])* $(#[serde $serde:tt])? $field_vis:vis $field:ident: $type:ty),+ $(,)?
        }
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq)]
        $vis struct $name {
            $($(#[doc = $doc])* $(#[serde $serde])? $field_vis $field: $type),+
        }

        impl $crate::table::Row for $name {
            const WIDTH: usize = 0 $(+ <$type as $crate::table::expanded::Member<_>>::COLUMNS)+;

            fn schema() -> $crate::table::expanded::SchemaRef {
                use $crate::table::expanded::{Schema, SchemaRef};
                static SCHEMA: ::std::sync::LazyLock<SchemaRef> = ::std::sync::LazyLock::new(|| {
                    let fields = [$(
                        <$type as $crate::table::expanded::Member<_>>::fields(stringify!($field), concat!($($doc),*))
                    ),+];
                    Schema::new(fields.concat()).into()
                });
                SCHEMA.clone()
            }

            fn required() -> Vec<&'static str> {
                [$(<$type as $crate::table::expanded::Member<_>>::needed(stringify!($field))),+].concat()
            }

            fn build(rows: &[&Self], index: usize) -> $crate::table::expanded::ArrayRef {
                $crate::__build_column!(rows, index, $($field: $type),+)
            }

            fn stored(&self, name: &str) -> Option<$crate::table::expanded::Value> {
                None$(.or_else(|| $crate::table::expanded::Member::named(&self.$field, stringify!($field), name)))+
            }

            fn from_batch(batch: &$crate::table::expanded::RecordBatch) -> $crate::Result<Vec<Self>> {
                $(let mut $field = <$type as $crate::table::expanded::Member<_>>::values(batch, stringify!($field))?.into_iter();)+
                let row = |_| Self { $($field: $field.next().expect("the columns are of one length")),+ };
                Ok((0..batch.num_rows()).map(row).collect())
            }
        }
    };
}
#[doc(inline)]
pub use __row as row;

#[cfg(test)]
mod tests {
    use super::*;

    words! {
        enum Size { Tiny, VeryLarge }
    }

    row! {
        struct Example {
            /// What it is.
            r#type: String,
            size: Option<Size>,
            count: u32,
            at: Option<DateTime<Utc>>,
        }
    }

    #[test]
    fn rows_survive_the_trip_through_columns() {
        let rows = [
            Example { r#type: "a".into(), size: Some(Size::VeryLarge), count: 1, at: None },
            Example {
                r#type: String::new(),
                size: None,
                count: 2,
                at: DateTime::from_timestamp(9, 0),
            },
        ];
        let batch = Example::to_batch(&rows);
        assert_eq!(Example::from_batch(&batch).unwrap(), rows);
        assert_eq!(text_at(batch.column(1), 0), Some("very_large"));
        assert_eq!(
            batch.schema().field_with_name("type").unwrap().metadata()[DESCRIPTION],
            "What it is."
        );
    }

    #[test]
    fn a_null_is_never_read_as_a_value() {
        let batch =
            Example::to_batch(&[Example { r#type: "a".into(), size: None, count: 1, at: None }]);
        let error = column::<Size>(&batch, "size").unwrap_err();
        assert_eq!(error.to_string(), "column `size` has no usable value in row 1");
    }
}
