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

/// The tickets for which `COLUMN=VALUE` holds. That there are none is an error.
pub fn tickets_where(tickets: &RecordBatch, condition: &str) -> Result<RecordBatch> {
    let malformed = || Error::new(format!("`{condition}` is not COLUMN=VALUE"));
    let (name, value) = condition.split_once('=').ok_or_else(malformed)?;
    let cells = cells(tickets, name.trim())?;
    let holds = cells.iter().map(|cell| cell.eq_ignore_ascii_case(value.trim())).collect_vec();
    if !holds.contains(&true) {
        return Err(Error::unknown(name.trim(), value, cells.iter().unique()));
    }
    Ok(arrow::compute::filter_record_batch(tickets, &holds.into())?)
}

/// A ticket's title and text as one text.
pub fn request(title: &str, text: &str) -> String {
    [title, text].into_iter().filter(|text| !text.is_empty()).join("\n\n")
}
