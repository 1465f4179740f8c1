//! The columns of a table of tickets, whatever types the reader gave them.

use arrow::array::RecordBatch;
use itertools::Itertools;
use serde_json::Value;

use crate::table::{column_names, json_at};
use crate::{Error, Result};

/// A column as text, found in any letter case. A null is empty.
pub fn cells(tickets: &RecordBatch, name: &str) -> Result<Vec<String>> {
    let names = column_names(tickets.schema_ref());
    let index = names.iter().position(|known| known.to_lowercase() == name.to_lowercase());
    let array = tickets.column(index.ok_or_else(|| Error::unknown("column", name, &names))?);
    let text = |row| match json_at(array, row) {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    };
    Ok((0..array.len()).map(text).collect())
}

/// A ticket's title and text as one text.
pub fn request(title: &str, text: &str) -> String {
    [title, text].into_iter().filter(|text| !text.is_empty()).join("\n\n")
}
