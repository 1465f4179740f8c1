//! Cost lines: reading a price schedule, and the [`Baseline`] that it gives.
//!
//! A schedule is a table file, or the one table with the right headers among some Markdown
//! documents (`markdown`). Either way it becomes a sheet, whose rows `entry` tells apart and
//! `schedule` adds up.

mod baseline;
mod entry;
mod figures;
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

use crate::documents::{Bundle, Origin};
use crate::table::read::{self, Columns, Grid, Sheet};
use crate::{Error, Result};

/// A Markdown text that may hold a price schedule.
struct Markdown<'a> {
    /// What the user calls it to choose its table.
    name: String,
    /// The whole file, so that line numbers are right.
    text: &'a str,
    /// The document that it was taken from.
    origin: Option<Origin>,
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
        let name = path.display().to_string();
        let schedule = match read::extension(path).as_str() {
            "md" | "markdown" => {
                let file =
                    [Markdown { name: name.clone(), text: &read::text(path)?, origin: None }];
                Self::derive(&file, columns, chosen).and_then(|found| found.ok_or_else(no_table))
            }
            _ if chosen.is_some() => Err(nothing_to_choose()),
            _ if let Some(json) = read::json_text(path)? => Self::from_json(&name, &json, columns),
            _ => Self::among(read::grids(path)?, columns),
        };
        schedule.map_err(|error| error.at(&name))
    }

    /// A bundle's cost-baseline.json, else the price schedule among its concepts, if it has either.
    pub fn of_bundle(
        bundle: &Bundle,
        columns: &Columns,
        chosen: Option<&str>,
    ) -> Result<Option<Self>> {
        if let (Some(json), None) = (&bundle.mount().cost_baseline, chosen) {
            let name = format!("{}/cost-baseline.json", bundle.id());
            return Self::from_json(&name, json, columns).map(Some).map_err(|error| error.at(name));
        }
        let concepts = bundle.concepts().par_iter().filter(|it| markdown::has_rule(it.text));
        let all =
            concepts.map(|it| Markdown { name: it.path(), text: it.text, origin: it.origin() });
        let documents: Vec<_> = all.filter(|it| chosen.is_some() || !it.is_a_page()).collect();
        let schedule = Self::derive(&documents, columns, chosen);
        schedule.map_err(|error| error.at(format!("bundle `{}`", bundle.id())))
    }

    /// Reads a list of lines, or an object with `lines` and a `project_id`.
    fn from_json(name: &str, json: &str, columns: &Columns) -> Result<Self> {
        let whole = json.trim_start().starts_with('{').then(|| read::json_value(json)).flatten();
        let project_id = Option::deserialize(&whole.unwrap_or_default()["project_id"])
            .map_err(|error| Error::new(format!("`project_id`: {error}")))?;
        Ok(Self { project_id, ..Self::among(read::json_grids(name, json)?, columns)? })
    }

    /// Reads the one grid that has a schedule's headers.
    fn among(grids: Vec<Grid>, columns: &Columns) -> Result<Self> {
        let mut sheet = Sheet::find(grids, &COST_ROLES, &NEEDED, columns)?;
        figures::settle(&mut sheet, columns).map_err(|error| error.at(sheet.name()))?;
        Self::of(&sheet)
    }

    /// Reads the one table among the documents whose headers name a code, a quantity and a unit price.
    ///
    /// Several are refused unless one is `chosen`, as `NAME`, or `NAME#2` where a document has more.
    fn derive(
        documents: &[Markdown],
        columns: &Columns,
        chosen: Option<&str>,
    ) -> Result<Option<Self>> {
        let found = documents.par_iter().map(|document| document.schedules(columns));
        let mut found = found.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect_vec();
        let names = found.iter().map(|table| table.name.as_str()).collect_vec();
        let index = match (chosen, names.as_slice()) {
            (Some(chosen), _) => {
                let is_it = |name: &&str| *name == chosen || name.replacen(".md", "", 1) == chosen;
                let index = names.iter().position(is_it);
                index.ok_or_else(|| Error::unknown("`cost_table`", chosen, &names))?
            }
            (None, []) => return Ok(None),
            (None, [_]) => 0,
            (None, [first, ..]) => {
                let (count, listed) = (names.len(), names.iter().take(20).join("`, `"));
                let message = format!("{count} tables could be the price schedule: `{listed}`");
                let hint = format!("choose one, as in `--set 'cost_table={first}'`");
                return Err(Error::new(message).hint(hint));
            }
        };
        let Found { grid, misfit, .. } = found.swap_remove(index);
        Error::all(misfit)?;
        Self::among(vec![grid], columns).map(Some)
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

impl Markdown<'_> {
    /// A PDF has no tables, only words that line up, and what is made of them ends with the page. A
    /// schedule read from one could lack most of its lines.
    fn is_a_page(&self) -> bool {
        let place = self.origin.as_ref().and_then(|origin| origin.place.as_ref());
        place.is_some_and(|place| place.starts_with("page="))
    }

    /// A sheet's rows go by their numbers in its workbook, and other rows by their lines.
    fn grid(&self, rows: &[(usize, Vec<String>)]) -> Result<Grid> {
        let sheet = self.origin.as_ref().filter(|origin| origin.is_sheet);
        let mut grid = Grid::new(sheet.map_or(self.name.clone(), Origin::to_string));
        for (line, cells) in rows.iter().skip(sheet.is_some().into()) {
            match (sheet, &cells[..]) {
                (Some(sheet), [number, cells @ ..]) => {
                    let number = number.parse().unwrap_or(*line);
                    grid.push_sheet_row(number, cells, sheet.has_typed_numbers)
                }
                _ => grid.push_row(*line, cells),
            }?;
        }
        Ok(grid)
    }

    fn schedules(&self, columns: &Columns) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for table in markdown::tables(self.text) {
            let grid = self.grid(&table.rows)?;
            if Sheet::fits(&grid, &COST_ROLES, &NEEDED, columns) {
                let misfit = table.misfit.map(|line| {
                    let hint = "line the cells up with the dashes, \
                        and write a `|` inside a cell as `\\|`";
                    Error::new("the cells of this row do not fit the table's columns")
                        .at(format!("{}, row {line}", self.name))
                        .hint(hint)
                });
                found.push(Found { name: self.name.clone(), grid, misfit });
            }
        }
        if found.len() > 1 {
            (1..).zip(&mut found).for_each(|(number, table)| table.name += &format!("#{number}"));
        }
        Ok(found)
    }
}
