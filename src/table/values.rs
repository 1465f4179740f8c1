//! Cells of any column type as JSON values, for templates and for output.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use arrow::util::display::array_value_to_string;
use serde_json::{Map, Value};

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

/// Every row as an object.
pub fn json_rows(batch: &RecordBatch) -> Vec<Map<String, Value>> {
    let columns = || batch.schema_ref().fields().iter().zip(batch.columns());
    let object =
        |row| columns().map(|(field, array)| (field.name().clone(), json_at(array, row))).collect();
    (0..batch.num_rows()).map(object).collect()
}
