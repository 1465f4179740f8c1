//! Cost lines: reading a price schedule, and the [`Baseline`] that it gives.
//!
//! A schedule is a table file, or the one table with the right headers among some Markdown
//! documents (`markdown`). Either way it becomes a sheet, whose rows `entry` tells apart and
//! `schedule` adds up.

mod baseline;
mod entry;
mod markdown;
mod schedule;
#[cfg(test)]
mod tests;

use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;
use serde::Deserialize;

pub use baseline::{Baseline, CostLine, Miss, Priced};
pub use entry::COST_ROLES;
use entry::NEEDED;
pub(super) use entry::says_total;
pub use schedule::{CostNote, Schedule};

use crate::documents::Bundle;
use crate::table::read::{self, Columns, Grid, Sheet};
use crate::{Error, Result};

/// A Markdown text that may hold a price schedule.
#[derive(Debug, Clone, Copy)]
struct Document<'a> {
    /// What the user calls it to choose its table.
    name: &'a str,
    /// The whole file, so that line numbers are right.
    text: &'a str,
}

/// A table whose headers make it a price schedule.
struct Found {
    name: String,
    grid: Grid,
    misfit: Option<Error>,
}

impl Schedule {
    /// Reads a table file of any format, or a Markdown file. `chosen` picks among a Markdown file's tables.
    pub fn read(path: &Path, columns: &Columns, chosen: Option<&str>) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let name = path.display().to_string();
        let schedule = match extension.as_str() {
            "md" | "markdown" => {
                let document = Document { name: &name, text: &read::text(path)? };
                Self::derive(&[document], columns, chosen)
                    .and_then(|found| found.ok_or_else(no_table))
            }
            _ if chosen.is_some() => Err(nothing_to_choose()),
            "json" => Self::from_json(&name, &read::text(path)?, columns),
            _ => Self::of(&Sheet::read(path, &COST_ROLES, &NEEDED, columns)?),
        };
        schedule.map_err(|error| error.at(&name))
    }

    /// A bundle's cost-baseline.json, else the price schedule among its concepts, if it has either.
    pub fn of_bundle(
        bundle: &Bundle,
        columns: &Columns,
        chosen: Option<&str>,
    ) -> Result<Option<Self>> {
        let schedule = match (&bundle.mount().cost_baseline, chosen) {
            (Some(json), None) => {
                let name = format!("{}/cost-baseline.json", bundle.id());
                Self::from_json(&name, json, columns).map(Some).map_err(|error| error.at(name))
            }
            _ => {
                let concepts =
                    bundle.concepts().par_iter().filter(|concept| markdown::has_rule(concept.text));
                let files: Vec<_> =
                    concepts.map(|concept| (concept.path(), concept.text)).collect();
                let documents = files.iter().map(|(name, text)| Document { name, text });
                Self::derive(&documents.collect_vec(), columns, chosen)
            }
        };
        schedule.map_err(|error| error.at(format!("bundle `{}`", bundle.id())))
    }

    /// Reads a list of lines, or an object with `lines` and a `project_id`.
    fn from_json(name: &str, json: &str, columns: &Columns) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            project_id: Option<String>,
        }

        let sheet = Sheet::find(vec![read::json_grid(name, json)?], &COST_ROLES, &NEEDED, columns)?;
        let first = serde_json::Deserializer::from_str(json).into_iter::<Header>().next();
        let header = first.filter(|_| json.trim_start().starts_with('{')).transpose()?;
        Ok(Self { project_id: header.and_then(|header| header.project_id), ..Self::of(&sheet)? })
    }

    /// Reads the one table among the documents whose headers name a code, a quantity and a unit price.
    ///
    /// Several are refused unless one is `chosen`, as `NAME`, or `NAME#2` where a document has more.
    fn derive(
        documents: &[Document],
        columns: &Columns,
        chosen: Option<&str>,
    ) -> Result<Option<Self>> {
        let found = documents.par_iter().map(|document| document.schedules(columns));
        let mut found = found.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect_vec();
        let names = found.iter().map(|table| table.name.as_str()).collect_vec();
        let index = match (chosen, names.as_slice()) {
            (Some(chosen), _) => {
                let index = names
                    .iter()
                    .position(|name| *name == chosen || name.replacen(".md", "", 1) == chosen);
                index.ok_or_else(|| Error::unknown("`cost_table`", chosen, &names))?
            }
            (None, []) => return Ok(None),
            (None, [_]) => 0,
            (None, [first, ..]) => {
                let (count, listed) = (names.len(), names.iter().take(20).join("`, `"));
                return Err(Error::new(format!(
                    "{count} tables could be the price schedule: `{listed}`"
                ))
                .hint(format!("choose one, as in `--set 'cost_table={first}'`")));
            }
        };
        let Found { grid, misfit, .. } = found.swap_remove(index);
        Error::all(misfit)?;
        Self::of(&Sheet::find(vec![grid], &COST_ROLES, &NEEDED, columns)?).map(Some)
    }
}

/// The error for Markdown that should hold a price schedule and does not.
pub(super) fn no_table() -> Error {
    Error::new("no table here has columns for `code`, `quantity` and `unit_price`")
        .hint("name their headers, as in `--column code=HEADER`")
}

fn nothing_to_choose() -> Error {
    Error::new("`cost_table` chooses among Markdown tables, and this is no Markdown")
        .hint("choose a workbook's sheet with `--column sheet=NAME`")
}

impl Document<'_> {
    fn schedules(&self, columns: &Columns) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for table in markdown::tables(self.text) {
            let mut grid = Grid::new(self.name);
            table.rows.iter().try_for_each(|(line, cells)| grid.push_row(*line, cells))?;
            if Sheet::fits(&grid, &COST_ROLES, &NEEDED, columns) {
                let misfit = table.misfit.map(|line| {
                    let hint = "line the cells up with the dashes, \
                        and write a `|` inside a cell as `\\|`";
                    Error::new("the cells of this row do not fit the table's columns")
                        .at(format!("{}, row {line}", self.name))
                        .hint(hint)
                });
                found.push(Found { name: self.name.to_owned(), grid, misfit });
            }
        }
        if found.len() > 1 {
            found
                .iter_mut()
                .zip(1..)
                .for_each(|(table, number)| table.name += &format!("#{number}"));
        }
        Ok(found)
    }
}
