//! How much svep reads. Each limit is far above real use, and is checked while reading.

use std::fmt;

use crate::{Error, Result};

/// The most there may be of something.
#[derive(Debug, Clone, Copy)]
pub struct Limit {
    /// The highest amount that is accepted.
    pub most: usize,
    stated: &'static str,
    hint: &'static str,
}

const SPLIT: &str = "split it, or leave out the columns that the run does not need";

/// Bytes in a file, and bytes of text in a table once it is unpacked.
pub const FILE: Limit = Limit { most: 1 << 30, stated: "1 GiB for a file", hint: SPLIT };
/// Bytes of text in a row.
pub const ROW: Limit = Limit {
    most: 16 << 20,
    stated: "16 MiB for a row",
    hint: "shorten it, or look for a quote that is never closed",
};
/// Rows in a table.
pub const ROWS: Limit = Limit { most: 5_000_000, stated: "5 million rows", hint: SPLIT };
/// Columns in a table.
pub const COLUMNS: Limit = Limit { most: 16_384, stated: "16,384 columns", hint: SPLIT };
/// Rows times columns.
pub const CELLS: Limit = Limit { most: 50_000_000, stated: "50 million cells", hint: SPLIT };

impl Limit {
    /// Refuses an `amount` that is past the limit.
    pub fn check(&self, amount: usize) -> Result<()> {
        if amount <= self.most { Ok(()) } else { Err(Error::new(self).hint(self.hint)) }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "this is past the limit of {}", self.stated)
    }
}
