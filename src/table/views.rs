//! Text columns as views. A plain one holds at most 2 GB, and picking rows from it copies their text;
//! neither is true of a view. Files, and the operators that read a table, get plain text.

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use itertools::Itertools;

use crate::Result;

/// The batch with the texts in the `chosen` columns as views. No text is copied.
pub(super) fn with_views(
    batch: &RecordBatch,
    chosen: impl Fn(&str) -> bool,
) -> Result<RecordBatch> {
    let is_chosen = |field: &Field| *field.data_type() == DataType::Utf8 && chosen(field.name());
    cast_to(batch, retyped(batch.schema_ref(), is_chosen, &DataType::Utf8View))
}

/// A small batch with plain text in place of views.
pub fn without_views(batch: &RecordBatch) -> Result<RecordBatch> {
    cast_to(batch, plain_schema(batch.schema_ref()))
}

/// The schema with plain text in place of views.
pub(super) fn plain_schema(schema: &SchemaRef) -> SchemaRef {
    retyped(schema, |field| *field.data_type() == DataType::Utf8View, &DataType::Utf8)
}

fn retyped(schema: &SchemaRef, is_chosen: impl Fn(&Field) -> bool, to: &DataType) -> SchemaRef {
    let retype = |field: &FieldRef| match is_chosen(field) {
        true => Field::clone(field).with_data_type(to.clone()).into(),
        false => field.clone(),
    };
    let fields = schema.fields().iter().map(retype).collect_vec();
    Schema::new_with_metadata(fields, schema.metadata().clone()).into()
}

fn cast_to(batch: &RecordBatch, schema: SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields());
    let columns = columns.map(|(array, field)| cast(array, field.data_type())).try_collect()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}
