//! Reading the tables of a run that has been made, cell by cell.

use std::collections::HashMap;

use itertools::Itertools;
use rayon::prelude::*;

use crate::journal::RunFolder;
use crate::table::{Row, Rows, column_names, row};
use crate::{ItemId, Result, VariantName};

row! {
    /// The columns that say which cell a row is of.
    #[derive(Eq, PartialOrd, Ord, Hash)]
    pub struct Key {
        pub item_id: ItemId,
        pub variant: VariantName,
        pub repeat: u32,
    }
}

/// A table's rows under their cells.
pub struct ByCell<R>(HashMap<Key, Vec<R>>);

impl<R: Row> ByCell<R> {
    /// A table that the run does not have has no rows.
    pub fn read(run: &RunFolder, name: &str) -> Result<Self> {
        let rows = if run.has(name) { run.table(name)?.rows()? } else { Vec::new() };
        Ok(Self(rows.into_iter().into_group_map()))
    }

    pub fn of(&self, cell: &Key) -> &[R] {
        self.0.get(cell).map_or(&[], Vec::as_slice)
    }

    pub fn in_order(self) -> impl Iterator<Item = (Key, Vec<R>)> {
        self.0.into_iter().sorted_by(|a, b| a.0.cmp(&b.0))
    }
}

/// Visits a table's rows side by side, with one batch of them in memory at a time.
pub fn each_row<R: Row>(
    run: &RunFolder,
    name: &str,
    visit: impl Fn(R) -> Result<()> + Sync,
) -> Result<()> {
    let table = run.table(name)?;
    let mut batches = table.scan(&column_names(&table.schema()))?;
    batches.try_for_each(|batch| Rows::from(batch?).to_vec()?.into_par_iter().try_for_each(&visit))
}
