//! Tables: declaring their columns, reading users' files, parquet and SQL.

mod combine;
mod compose;
mod pick;
pub mod read;
mod row;
mod rows;
pub mod sql;
mod stored;
mod values;
mod views;

pub use combine::{
    assemble, conform, no_columns, rows_where, stack, stack_all, union_schema, with_columns,
    without_columns,
};
pub use row::{Column, DESCRIPTION, Row, array, column, field, row, text_array, text_at};
pub(crate) use row::{column_as, text_column, words};
pub use rows::Rows;
pub(crate) use stored::parquet_reader;
pub use stored::{Table, TableWriter, column_names};
pub use values::{
    SCHEMA, as_written, bare, is_bare, is_nested, json_at, json_pointer, json_rows, nested,
    nested_value, text_of, value_at, value_rows, with_metadata,
};
pub use views::without_views;

/// What [`row!`] expands to.
#[doc(hidden)]
pub mod expanded {
    pub use arrow::array::{ArrayRef, RecordBatch};
    pub use arrow::datatypes::{Schema, SchemaRef};
    pub use serde_json::Value;

    pub use super::compose::Member;
}
