//! Making tables of tables: stacking those whose columns differ, and leaving out columns and rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::datatypes::{FieldRef, Schema, SchemaRef};

use super::text_at;
use crate::{Result, bail};

/// The columns of all the schemas, by name. One name cannot have two types.
pub fn union_schema(schemas: impl IntoIterator<Item = SchemaRef>) -> Result<SchemaRef> {
    let mut schemas = schemas.into_iter();
    let mut union = schemas.next().unwrap_or_else(|| Schema::empty().into());
    for field in schemas.flat_map(|schema| schema.fields().to_vec()) {
        match union.field_with_name(field.name()) {
            Ok(known) if known.data_type() == field.data_type() => {}
            Ok(known) => bail!(
                "column `{}` is both {} and {}",
                field.name(),
                known.data_type(),
                field.data_type()
            ),
            Err(_) => union = Schema::new([union.fields(), &[field][..]].concat()).into(),
        }
    }
    Ok(union)
}

/// The batch with exactly these columns; those that it lacks are null.
pub fn conform(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    if Arc::ptr_eq(batch.schema_ref(), schema) {
        return Ok(batch);
    }
    assemble(schema, batch.num_rows(), |name| batch.column_by_name(name).cloned())
}

/// A batch with exactly these columns, each taken from `column` by name, or else null.
pub fn assemble(
    schema: &SchemaRef,
    rows: usize,
    column: impl Fn(&str) -> Option<ArrayRef>,
) -> Result<RecordBatch> {
    let or_null = |field: &FieldRef| {
        column(field.name()).unwrap_or_else(|| new_null_array(field.data_type(), rows))
    };
    let columns = schema.fields().iter().map(or_null).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

/// The batches, one below the other, with exactly these columns.
pub fn stack(
    batches: impl IntoIterator<Item = RecordBatch>,
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    let mut batches =
        batches.into_iter().map(|batch| conform(batch, schema)).collect::<Result<Vec<_>>>()?;
    Ok(if batches.len() == 1 { batches.remove(0) } else { concat_batches(schema, &batches)? })
}

/// The batches, one below the other, with all their columns.
pub fn stack_all(batches: Vec<RecordBatch>) -> Result<RecordBatch> {
    let schema = union_schema(batches.iter().map(RecordBatch::schema))?;
    stack(batches, &schema)
}

/// A table with no columns and no rows.
pub fn no_columns() -> RecordBatch {
    RecordBatch::new_empty(Schema::empty().into())
}

/// The rows whose text in a column is wanted. A table that lacks the column is kept whole.
pub fn rows_where(
    batch: &RecordBatch,
    column: &str,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<RecordBatch> {
    let Some(texts) = batch.column_by_name(column) else { return Ok(batch.clone()) };
    let keep = (0..texts.len()).map(|row| Some(text_at(texts, row).is_some_and(&is_wanted)));
    Ok(filter_record_batch(batch, &keep.collect())?)
}

/// The batch without the columns that `unwanted` picks by name.
pub fn without_columns(batch: &RecordBatch, unwanted: impl Fn(&str) -> bool) -> RecordBatch {
    let fields = batch.schema_ref().fields();
    let kept: Vec<_> = (0..fields.len()).filter(|&index| !unwanted(fields[index].name())).collect();
    batch.project(&kept).expect("the indices are the batch's own")
}

/// The columns and then those that are added, which take the place of any that have their names.
pub fn with_columns(columns: &Schema, added: &Schema) -> SchemaRef {
    let is_kept = |own: &&FieldRef| {
        !added.fields().iter().any(|new| new.name().eq_ignore_ascii_case(own.name()))
    };
    Schema::new(Vec::from_iter(
        columns.fields().iter().filter(is_kept).chain(added.fields()).cloned(),
    ))
    .into()
}
