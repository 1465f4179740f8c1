//! Reading the tables of a run that has been made, cell by cell.

use std::collections::HashMap;

use itertools::Itertools;

use super::KeyRow;
use crate::Result;
use crate::journal::RunFolder;
use crate::table::Row;

/// A table's rows under their cells.
pub struct ByCell<R>(HashMap<KeyRow, Vec<R>>);

impl<R: Row> ByCell<R> {
    /// A table that the run does not have has no rows.
    pub fn read(run: &RunFolder, name: &str) -> Result<Self> {
        let rows = if run.has(name) { run.table(name)?.rows()? } else { Vec::new() };
        Ok(Self(rows.into_iter().into_group_map()))
    }

    /// The rows of one cell.
    pub fn of(&self, cell: &KeyRow) -> &[R] {
        self.0.get(cell).map_or(&[], Vec::as_slice)
    }

    /// Each cell with its rows, in the order of the keys.
    pub fn in_order(self) -> impl Iterator<Item = (KeyRow, Vec<R>)> {
        self.0.into_iter().sorted_by(|a, b| a.0.cmp(&b.0))
    }
}
