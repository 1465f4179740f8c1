//! Rows as the journal holds them: by column name, and as text, so that they outlive changes of schema.

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, SchemaRef};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::journal::Index;
use crate::table::{assemble, text_array, text_at};
use crate::tokens::Block;
use crate::{Hash, Result};

/// A longer text is a block. Rows hand their texts on and prompts cite them, so it is stored once.
const INLINE_BYTES: usize = 128;

/// Each row's values that are not null.
pub(super) type Stored = Vec<IndexMap<String, Value>>;

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Value {
    Inline(String),
    Cited { block: Hash },
}

/// Adds the blocks that the result cites to `blocks`.
pub(super) fn store(batch: &RecordBatch, blocks: &mut Vec<Block>) -> Result<Stored> {
    let mut rows = (0..batch.num_rows()).map(|_| IndexMap::new()).collect_vec();
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let texts = cast(&cast(column, plain(field))?, &DataType::Utf8)?;
        for (position, row) in rows.iter_mut().enumerate() {
            let value = match text_at(&texts, position) {
                None => continue,
                Some(text) if text.len() <= INLINE_BYTES => Value::Inline(text.to_owned()),
                Some(text) => {
                    let block = Block::new("kept", text);
                    let cited = Value::Cited { block: block.hash() };
                    blocks.push(block);
                    cited
                }
            };
            row.insert(field.name().clone(), value);
        }
    }
    Ok(rows)
}

/// The rows with exactly these columns. One that they were stored without is null.
pub(super) fn restore(rows: &Stored, columns: &SchemaRef, index: &Index) -> Result<RecordBatch> {
    let text = |value: &Value| match value {
        Value::Inline(text) => Ok(text.clone()),
        Value::Cited { block } => index.block(*block),
    };
    let mut arrays = IndexMap::<&str, ArrayRef>::new();
    for field in columns.fields() {
        let texts = rows.iter().map(|row| row.get(field.name()).map(text).transpose());
        let texts: Vec<_> = texts.try_collect()?;
        let texts = text_array(texts.iter().map(Option::as_deref));
        if texts.null_count() < rows.len() {
            arrays.insert(field.name(), cast(&cast(&texts, plain(field))?, field.data_type())?);
        }
    }
    assemble(columns, rows.len(), |name| arrays.get(name).cloned())
}

/// The type through which a column's values go to text and back without loss.
fn plain(field: &Field) -> &DataType {
    match field.data_type() {
        DataType::Timestamp(..) => &DataType::Int64,
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use chrono::{DateTime, Utc};
    use proptest::prelude::*;

    use super::*;
    use crate::table::{Row, row};

    row! {
        struct Sample {
            text: Option<String>,
            count: i64,
            share: Option<f64>,
            flag: bool,
            at: DateTime<Utc>,
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(128))]

        #[test]
        fn rows_come_back_as_they_were(
            text in prop::option::of(".{0,20}"), count: i64, share: Option<f64>, flag: bool, micros in 0..i64::pow(2, 52),
        ) {
            let at = DateTime::from_timestamp_micros(micros).unwrap();
            let batch = Sample::to_batch(&[Sample { text, count, share, flag, at }]);
            let json = serde_json::to_string(&store(&batch, &mut Vec::new()).unwrap()).unwrap();
            let read = restore(&serde_json::from_str(&json).unwrap(), &Sample::schema(), &Index::default());
            prop_assert_eq!(read.unwrap(), batch);
        }
    }
}
