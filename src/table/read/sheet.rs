//! A table with its header found and its roles settled.

use std::path::Path;

use itertools::Itertools;

use super::columns::{Columns, Headers, Role};
use super::grid::{Cells, Grid, Kind};
use super::header::{Candidate, Wanted};
use super::ids::SHOWN;
use super::nested;
use super::number::{self, DecimalMark, Number, Reading};
use crate::{Error, Result};

/// The rows below a header. Rows and columns are counted from 0, and empty rows are left out.
#[derive(Debug)]
pub struct Sheet {
    pub(super) grid: Grid,
    pub(super) headers: Vec<String>,
    /// Which of the grid's rows hold data.
    pub(super) rows: Vec<usize>,
    roles: Vec<(&'static str, usize)>,
    decimal: Option<DecimalMark>,
}

impl Sheet {
    /// Reads a file and finds its table, as [`Sheet::find`] does.
    pub fn read(path: &Path, roles: &[Role], needs: &[&[&str]], columns: &Columns) -> Result<Self> {
        Self::find(super::grids(path)?, roles, needs, columns).map_err(|e| e.at(path.display()))
    }

    /// Finds the header that has the most of `roles`, on any sheet and below any titles.
    /// Each list in `needs` names roles of which the header must have at least one.
    pub fn find(
        mut grids: Vec<Grid>,
        roles: &[Role],
        needs: &[&[&str]],
        columns: &Columns,
    ) -> Result<Self> {
        grids.iter_mut().try_for_each(|grid| nested::lift(grid, columns))?;
        let header = Wanted { roles, needs, columns }.header(&grids)?;
        let roles = settle(roles, &header, columns).map_err(|e| e.at(grids[header.grid].name()))?;
        let headers = header.headers.written.iter().map(|&header| header.to_owned()).collect();
        let (at, row) = (header.grid, header.row);
        let mut grid = grids.remove(at);
        note_the_others(&mut grid, &grids);
        let rows = match row {
            Some(header) => rows_below(&mut grid, header)?,
            None => (0..grid.len()).collect(),
        };
        Ok(Self { grid, headers, rows, roles, decimal: columns.decimal() })
    }

    /// Whether some row of a grid is a header with every role that is needed or was chosen.
    pub fn fits(grid: &Grid, roles: &[Role], needs: &[&[&str]], columns: &Columns) -> bool {
        Wanted { roles, needs, columns }.header(std::slice::from_ref(grid)).is_ok()
    }

    /// The headers as written, trimmed. A column with none has an empty one.
    pub fn headers(&self) -> &[String] {
        &self.headers
    }

    /// The column that has a role.
    pub fn column(&self, role: &str) -> Option<usize> {
        self.roles.iter().find(|(name, _)| *name == role).map(|&(_, column)| column)
    }

    /// The columns without a role whose headers have a word of this role's, as `Contract Quantity` has.
    pub fn alike(&self, role: &Role) -> Vec<usize> {
        self.without_role(self.compared().with_words_of(role))
    }

    /// Gives a role to another column.
    pub fn assign(&mut self, role: &Role, column: usize) {
        self.roles.retain(|(name, _)| *name != role.name);
        self.roles.push((role.name, column));
    }

    /// The flag that gives a role to a column.
    pub fn flag(&self, role: &Role, column: usize) -> String {
        self.compared().flag(role, column)
    }

    /// Tells the user which column has a role, if others that hold something have a usual header for it too.
    pub fn note_rivals(&mut self, role: &Role, columns: &Columns) {
        if columns.chosen(role.name).is_none() {
            self.note_choice(role, &self.without_role(self.compared().all_usual(role)));
        }
    }

    /// Tells the user that a role went to its column, and not to one of `others`.
    pub fn note_choice(&mut self, role: &Role, others: &[usize]) {
        let is_filled = |&&at: &&usize| self.rows().any(|row| !self.text(row, at).is_empty());
        let others = others.iter().filter(is_filled).collect_vec();
        if let (Some(column), Some(&&other)) = (self.column(role.name), others.first()) {
            let names = others.iter().map(|&&other| &self.headers[other]).join("` or `");
            let (header, flag) = (&self.headers[column], self.flag(role, other));
            let name = role.name;
            self.grid.note(format!("`{name}` is `{header}`, and not `{names}`; {flag} changes it"));
        }
    }

    fn compared(&self) -> Headers<'_> {
        Headers::new(self.headers.iter().map(String::as_str))
    }

    fn without_role(&self, mut columns: Vec<usize>) -> Vec<usize> {
        columns.retain(|column| self.roles.iter().all(|(_, taken)| taken != column));
        columns
    }

    /// Whether it has all these headers, in any letter case.
    pub(super) fn has(&self, headers: &[&str]) -> bool {
        headers.iter().all(|header| self.named(header).is_some())
    }

    pub(super) fn named(&self, header: &str) -> Option<usize> {
        self.headers.iter().position(|own| own.eq_ignore_ascii_case(header))
    }

    /// Puts other text in those cells of a column for which `text` gives any.
    pub(super) fn rewrite(&mut self, column: usize, text: impl Fn(&Self, usize) -> Option<String>) {
        let mut cells = Cells::default();
        for row in self.rows() {
            cells.resize(self.rows[row]);
            let (kind, old) = self.cell(row, column);
            match text(self, row) {
                Some(new) => cells.push(Kind::Text, &new),
                None => cells.push(kind, old),
            }
        }
        self.grid.columns[column] = cells;
    }

    /// The indices of the rows.
    pub fn rows(&self) -> std::ops::Range<usize> {
        0..self.rows.len()
    }

    /// A cell's text, trimmed. A list or an object comes as JSON.
    pub fn text(&self, row: usize, column: usize) -> &str {
        self.cell(row, column).1.trim()
    }

    /// A column as exact numbers. It is refused if a cell such as `1,250` can be read two ways, and
    /// neither the rest of the column nor `--column decimal=` settles which.
    pub fn numbers(&self, column: usize) -> Result<Vec<Number>> {
        let readings = self.rows().map(|row| match self.cell(row, column) {
            (Kind::Number, text) => Reading::typed(text),
            (_, text) => Reading::of(text),
        });
        number::settle(&readings.collect_vec(), self.decimal).map_err(|undecided| {
            let row = undecided.index;
            undecided.error(self.text(row, column)).at(self.place(row, column))
        })
    }

    /// The file and the sheet, for a message.
    pub fn name(&self) -> String {
        self.grid.name()
    }

    /// The file, the sheet and the row, for a message.
    pub fn row_place(&self, row: usize) -> String {
        self.grid.place(&self.grid.origins[self.rows[row]])
    }

    /// The file, the sheet, the row and the column, for a message.
    pub fn place(&self, row: usize, column: usize) -> String {
        match self.headers[column].as_str() {
            "" => format!("{}, column {}", self.row_place(row), column + 1),
            header => format!("{}, column `{header}`", self.row_place(row)),
        }
    }

    /// What the user should be told about how the file was read.
    pub fn notices(&self) -> &[String] {
        &self.grid.notices
    }

    pub(super) fn cell(&self, row: usize, column: usize) -> (Kind, &str) {
        self.grid.columns[column].get(self.rows[row])
    }
}

/// Names the sheets or lists that were not read. A JSON object's small lists are no news.
fn note_the_others(read: &mut Grid, others: &[Grid]) {
    let least = if read.keys.is_some() { 2 } else { 1 };
    let others = others.iter().filter(|other| other.len() >= least).filter_map(Grid::sheet);
    let others = others.map(|name| format!("`{name}`")).join(", ");
    let notice = match (read.sheet(), &read.keys) {
        _ if others.is_empty() => return,
        (Some(own), Some(_)) => {
            let what = if own == "." { "the object itself".into() } else { format!("`{own}`") };
            format!("{what} was read, and not {others}; `--column sheet=NAME` chooses")
        }
        _ => format!("only this sheet was read, and not {others}"),
    };
    read.note(notice);
}

/// Gives each role its one column. A column that the user chose has no other role by default.
/// Where headers repeat as a group, once per bidder say, choosing one column chooses its group.
fn settle(
    roles: &[Role],
    header: &Candidate,
    columns: &Columns,
) -> Result<Vec<(&'static str, usize)>> {
    let is_chosen = |role: &Role| columns.chosen(role.name).is_some();
    let claims = || roles.iter().zip(&header.claims);
    let taken = claims().filter(|(role, _)| is_chosen(role)).flat_map(|(_, at)| at).collect_vec();
    let chosen_of = |count| {
        let places = taken.iter().map(|&&column| header.headers.among_namesakes(column));
        places.filter(|&(_, all)| all == count).map(|(nth, _)| nth).all_equal_value().ok()
    };
    let mut settled = Vec::new();
    let mut errors = Vec::new();
    for (role, claims) in claims() {
        let free = claims.iter().filter(|column| is_chosen(role) || !taken.contains(column));
        match free.copied().collect_vec()[..] {
            [] => {}
            [column] => settled.push((role.name, column)),
            ref several if let Some(nth) = chosen_of(several.len()) => {
                settled.push((role.name, several[nth]));
            }
            ref several => {
                let mut flags = several.iter().take(SHOWN).map(|&at| header.headers.flag(role, at));
                let message = format!("{} columns could be `{}`", several.len(), role.name);
                errors.push(Error::new(message).hint(format!("choose {}", flags.join(" or "))));
            }
        }
    }
    Error::all(errors).map(|()| settled)
}

/// The data rows. Joined exports and printed pages repeat the header, which is no data.
fn rows_below(grid: &mut Grid, header: usize) -> Result<Vec<usize>> {
    if let Some(&fields) = grid.fields.get(header) {
        let spills = |&row: &usize| grid.row(row).skip(fields).any(|cell| !cell.is_empty());
        let mut longer = (header..grid.len()).filter(|&row| grid.fields[row] > fields);
        if let Some(row) = longer.find(spills) {
            let message =
                format!("this row has {} cells, and the header {fields}", grid.fields[row]);
            return Err(Error::new(message)
                .at(grid.place(&grid.origins[row]))
                .hint("put quotes around a cell that holds the separator"));
        }
    }
    let repeats = |&row: &usize| grid.columns.len() > 1 && grid.row(row).eq(grid.row(header));
    let (repeated, rows): (Vec<_>, Vec<_>) = (header + 1..grid.len()).partition(repeats);
    if header > 0 {
        grid.note(format!("the header is {}; what is above it was not read", grid.origins[header]));
    }
    if let Some(&first) = repeated.first() {
        let (count, first) = (repeated.len(), &grid.origins[first]);
        grid.note(format!("rows that repeat the header were left out: {count}, from {first}"));
    }
    Ok(rows)
}
