//! Finding the sheet and the row where a table starts.

use std::cmp::Reverse;

use itertools::Itertools;

use super::columns::{Columns, Headers, Role, unknown_header};
use super::grid::Grid;
use crate::{Error, Result};

/// How many non-empty rows of each sheet are looked at.
const SEARCHED: usize = 100;

/// What a caller wants from a table.
pub(super) struct Wanted<'a> {
    pub roles: &'a [Role],
    pub needs: &'a [&'a [&'a str]],
    pub columns: &'a Columns,
}

/// A row that may be the header, or the names of a grid that has no such row.
pub(super) struct Candidate<'a> {
    pub grid: usize,
    pub row: Option<usize>,
    pub headers: Headers<'a>,
    /// For each role, the columns that claim it.
    pub claims: Vec<Vec<usize>>,
    /// Whether the table's shape alone says that it starts here.
    by_shape: bool,
}

impl Candidate<'_> {
    fn roles(&self) -> usize {
        self.claims.iter().filter(|columns| !columns.is_empty()).count()
    }
}

impl Wanted<'_> {
    /// The header with the most roles. It has every role that is needed or was chosen.
    pub(super) fn header<'a>(&self, grids: &'a [Grid]) -> Result<Candidate<'a>> {
        let per_sheet = self.sheets(grids)?.into_iter().filter_map(|at| self.best(grids, at));
        let mut best = per_sheet.max_set_by_key(|header| self.rank(header));
        let Some(first) = best.first() else { return Err(Error::new("there are no rows")) };
        if let Some(lack) = self.lack(first) {
            return Err(lack.at(grids[first.grid].name()));
        }
        if best.len() > 1 {
            let names = best.iter().filter_map(|header| grids[header.grid].sheet.as_ref());
            let names = names.collect_vec();
            if let [first, _, ..] = names[..] {
                let kind = if grids[0].keys.is_some() { "lists" } else { "sheets" };
                return Err(Error::new(format!(
                    "the {kind} `{}` each hold such a table",
                    names.iter().join("`, `")
                ))
                .hint(format!("choose one, as in `--column 'sheet={first}'`")));
            }
        }
        Ok(best.swap_remove(0))
    }

    fn sheets(&self, grids: &[Grid]) -> Result<Vec<usize>> {
        let names = grids.iter().filter_map(|grid| grid.sheet.as_deref()).collect_vec();
        let is_workbook = !names.is_empty() && grids[0].keys.is_none();
        match self.columns.sheet().map(|chosen| (chosen, grids.iter().position(|it| it.is(chosen))))
        {
            Some((_, Some(at))) => Ok(vec![at]),
            Some((chosen, None)) if is_workbook => Err(Error::unknown("sheet", chosen, names)),
            // The choice is for another of the run's files.
            _ => Ok(grids.iter().positions(|grid| !grid.is_spare).collect()),
        }
    }

    fn best<'a>(&self, grids: &'a [Grid], at: usize) -> Option<Candidate<'a>> {
        let grid = &grids[at];
        let roles = self.roles.iter().map(|role| self.columns.claims(role)).collect_vec();
        let candidate = |row, headers: Headers<'a>, by_shape| {
            let claims = roles.iter().map(|claims| claims(&headers));
            Candidate { grid: at, row, claims: claims.collect(), headers, by_shape }
        };
        if let Some(keys) = &grid.keys {
            let headers = Headers::new(keys.iter().map(|key| key.trim()));
            return (grid.len() > 0).then(|| candidate(None, headers, true));
        }
        let start = start_by_shape(grid)?;
        let last = if self.needs.is_empty() { start } else { grid.len().min(SEARCHED) - 1 };
        (0..=last)
            .map(|row| candidate(Some(row), Headers::new(grid.row(row)), row == start))
            // Further down, one word such as `text` is likelier a value than a header.
            .filter(|header| header.row <= Some(start) || header.roles() > 1)
            .min_by_key(|header| Reverse((self.rank(header), header.by_shape)))
    }

    fn rank(&self, header: &Candidate) -> (bool, usize) {
        (self.lack(header).is_none(), header.roles())
    }

    /// What keeps a row from being the header.
    fn lack(&self, header: &Candidate) -> Option<Error> {
        let unclaimed = || {
            let roles = self.roles.iter().zip(&header.claims);
            roles.filter(|(_, columns)| columns.is_empty()).map(|(role, _)| role)
        };
        for role in unclaimed() {
            if let Some(chosen) = self.columns.chosen(role.name).filter(|name| !name.is_empty()) {
                return Some(unknown_header(chosen, &header.headers));
            }
        }
        let lacks = |name: &&str| unclaimed().any(|role| role.name == *name);
        let is_waived = |name: &&str| self.columns.chosen(name) == Some("");
        let mut needs = self.needs.iter().filter(|need| !need.iter().all(is_waived));
        let need = needs.find(|need| need.iter().all(lacks))?;
        let seen = header.headers.written.iter().filter(|header| !header.is_empty());
        let seen = seen.take(20).map(|header| format!("`{header:.40}`")).join(", ");
        let error = Error::new(format!("no column for `{}` among {seen}", need.join("` or `")));
        Some(error.hint(format!("name its header with `--column {}=HEADER`", need.first()?)))
    }
}

/// The first row that is as wide as the table. Titles above it are narrower.
fn start_by_shape(grid: &Grid) -> Option<usize> {
    let width =
        |row| grid.row(row).positions(|cell| !cell.is_empty()).last().map_or(0, |at| at + 1);
    let widths = (0..grid.len().min(SEARCHED)).map(width).collect_vec();
    let counts = widths.iter().copied().counts();
    let (usual, _) =
        counts.into_iter().max_by_key(|&(width, rows)| (width * rows, Reverse(width)))?;
    widths.iter().position(|&width| width >= usual)
}
