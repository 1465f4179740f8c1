//! Tickets: the columns that all have, and the others whatever types the reader gave them.

use arrow::array::RecordBatch;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::graph::Cell;
use crate::table::{column_names, json_at, row, text_at, text_of};
use crate::{Error, ItemId, Result};

row! {
    #[derive(Serialize, Deserialize)]
    pub struct Ticket {
        pub item_id: ItemId,
        pub title: String,
        pub text: String,
    }
}

/// The title and the text of the cell's ticket.
pub fn ticket<'c>(cell: &'c Cell<'_>) -> [&'c str; 2] {
    ["title", "text"]
        .map(|name| cell.item().column_by_name(name).and_then(|it| text_at(it, 0)).unwrap_or(""))
}

/// A column as text, found in any letter case. A null is empty.
pub fn cells(tickets: &RecordBatch, name: &str) -> Result<Vec<String>> {
    let names = column_names(tickets.schema_ref());
    let index = names.iter().position(|known| known.to_lowercase() == name.to_lowercase());
    let array = tickets.column(index.ok_or_else(|| Error::unknown("column", name, &names))?);
    let values = (0..array.len()).map(|row| json_at(array, row));
    Ok(values.map(|value| if value.is_null() { String::new() } else { text_of(&value) }).collect())
}

/// A ticket's title and text as one text.
pub fn request(title_and_text: [&str; 2]) -> String {
    title_and_text.into_iter().filter(|text| !text.is_empty()).join("\n\n")
}
