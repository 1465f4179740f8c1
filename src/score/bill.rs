//! What each row of the table `calls` adds to a sum of tokens or of cost.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Float64Type, Int64Type};

use crate::Result;
use crate::model::Outcome;
use crate::table::array;

#[derive(Debug, Clone, Copy)]
pub enum Bill {
    /// No result rests on the call.
    Unused,
    /// It was turned down unread.
    Free,
    /// A cached token counts like any other, so that a sum does not depend on what the cache held.
    Paid { tokens: Option<i64>, cost_usd: Option<f64> },
}

impl Bill {
    /// The columns that it is read from.
    pub const COLUMNS: [&str; 7] = [
        "input_tokens",
        "output_tokens",
        "cache_read_tokens",
        "cache_write_tokens",
        "cost_usd",
        "used",
        "outcome",
    ];

    /// That of each row.
    pub fn of(calls: &RecordBatch) -> Result<impl Iterator<Item = Self>> {
        let [input, output, read, written, cost, used, outcome] =
            Self::COLUMNS.map(|name| array(calls, name));
        let rows = itertools::izip!(
            input?.as_primitive::<Int64Type>(),
            output?.as_primitive::<Int64Type>(),
            read?.as_primitive::<Int64Type>(),
            written?.as_primitive::<Int64Type>(),
            cost?.as_primitive::<Float64Type>(),
            used?.as_boolean(),
            outcome?.as_string::<i32>(),
        );
        Ok(rows.map(|(input, output, read, written, cost_usd, used, outcome)| {
            let cached = read.unwrap_or(0) + written.unwrap_or(0);
            match input.zip(output).map(|(input, output)| input + output + cached) {
                _ if used != Some(true) => Self::Unused,
                None if outcome == Some(Outcome::Rejected.as_ref()) => Self::Free,
                tokens => Self::Paid { tokens, cost_usd },
            }
        }))
    }
}
