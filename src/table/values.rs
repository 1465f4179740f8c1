//! Cells of any column type as JSON values, for templates and for output.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type};
use arrow::util::display::array_value_to_string;
use serde_json::{Map, Value};

/// The key under which a field's metadata holds the JSON Schema of its values, with nothing left to
/// look up: `type`, and where they apply `enum`, `properties`, `items` and `maxItems`.
pub const SCHEMA: &str = "schema";
const NESTED: &str = "nested";
const BARE: &str = "bare";

/// Marks a text column as one that holds lists or objects, written as JSON. Other values may stand
/// among them as plain text.
pub fn nested(field: Field) -> Field {
    with_metadata(field, NESTED, "json".into())
}

/// Whether the column is marked as [`nested`].
pub fn is_nested(field: &Field) -> bool {
    field.metadata().contains_key(NESTED)
}

/// Marks a column of fractions, or of lists of them, whose whole numbers were written with no `.0`.
pub fn bare(field: Field) -> Field {
    with_metadata(field, BARE, "whole numbers".into())
}

/// Whether the column is marked as [`bare`].
pub fn is_bare(field: &Field) -> bool {
    field.metadata().contains_key(BARE)
}

/// The field with one more entry in its metadata.
pub fn with_metadata(mut field: Field, key: &str, value: String) -> Field {
    field.metadata_mut().insert(key.to_owned(), value);
    field
}

/// The list or object that a text of this column stands for.
pub fn nested_value(field: &Field, text: &str) -> Option<Value> {
    (text.starts_with(['[', '{']) && is_nested(field)).then(|| serde_json::from_str(text).ok())?
}

/// As [`json_at`], and [`as_written`].
pub fn value_at(field: &Field, array: &dyn Array, row: usize) -> Value {
    as_written(field, json_at(array, row))
}

/// A stored value with a [`nested`] column's lists and objects as such, and [`bare`] numbers as written.
pub fn as_written(field: &Field, stored: Value) -> Value {
    let nested = stored.as_str().and_then(|text| nested_value(field, text));
    let whole = stored.as_f64().filter(|it| *it == *it as i64 as f64 && is_bare(field));
    nested.or(whole.map(|whole| (whole as i64).into())).unwrap_or(stored)
}

/// The value at `row`. Types that JSON lacks, such as dates, come as text.
pub fn json_at(array: &dyn Array, row: usize) -> Value {
    match array.data_type() {
        DataType::Null => Value::Null,
        _ if array.is_null(row) => Value::Null,
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into(),
        DataType::Float64 => array.as_primitive::<Float64Type>().value(row).into(),
        other => {
            let text = array_value_to_string(array, row).unwrap_or_else(|error| error.to_string());
            let number = other.is_numeric().then(|| text.parse().ok()).flatten();
            number.map_or(Value::String(text), Value::Number)
        }
    }
}

/// As [`json_at`], with Arrow's own lists and structs as JSON has them.
pub(super) fn nested_json(array: &dyn Array, row: usize) -> Value {
    let all = |list: &dyn Array| (0..list.len()).map(|row| nested_json(list, row)).collect();
    match array.data_type() {
        _ if array.is_null(row) => Value::Null,
        DataType::List(_) => all(&array.as_list::<i32>().value(row)),
        DataType::Map(..) => all(&array.as_map().value(row)),
        DataType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            members.map(|(field, array)| (field.name().clone(), nested_json(array, row))).collect()
        }
        _ => json_at(array, row),
    }
}

/// A string as it is, and any other value as JSON.
pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// Every row as an object of [`json_at`].
pub fn json_rows(batch: &RecordBatch) -> Vec<Map<String, Value>> {
    objects(batch, |_, array, row| json_at(array, row))
}

/// Every row as an object of [`value_at`].
pub fn value_rows(batch: &RecordBatch) -> Vec<Map<String, Value>> {
    objects(batch, value_at)
}

fn objects(
    batch: &RecordBatch,
    value: fn(&Field, &dyn Array, usize) -> Value,
) -> Vec<Map<String, Value>> {
    let columns = || batch.schema_ref().fields().iter().zip(batch.columns());
    let object = |row| {
        columns().map(|(field, array)| (field.name().clone(), value(field, array, row))).collect()
    };
    (0..batch.num_rows()).map(object).collect()
}

/// The JSON Pointer for a path such as `$.steps[0].hours`, whose `$.` may be left out.
pub fn json_pointer(path: &str) -> Option<String> {
    let steps = path.strip_prefix('$').unwrap_or(path).split(['.', '[', ']']);
    let steps = steps.filter(|step| !step.is_empty()).map(|step| step.trim_matches(['"', '\'']));
    let escaped = |step: &str| format!("/{}", step.replace('~', "~0").replace('/', "~1"));
    (!path.contains(['*', '?']) && !path.contains("..")).then(|| steps.map(escaped).collect())
}
