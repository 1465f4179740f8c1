//! Cells with their places, whichever format they came from.

use std::fmt;

use indexmap::IndexSet;
use serde_json::Value;

use super::file::with_line_feeds;
use super::limits;
use super::number::Reading;
use crate::Result;
use crate::table::text_of;

/// What a file says that a cell holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// No value.
    Missing,
    /// Characters, in a format that has no types.
    Untyped,
    Text,
    /// A number, written as in JSON.
    Number,
    /// `true` or `false`.
    Boolean,
    /// A list or an object, written as JSON.
    Nested,
}

/// A JSON value as a cell.
pub(super) fn cell_of(value: &Value) -> (Kind, String) {
    let kind = match value {
        Value::Null => return (Kind::Missing, String::new()),
        Value::String(_) => Kind::Text,
        Value::Number(_) => Kind::Number,
        Value::Bool(_) => Kind::Boolean,
        Value::Array(_) | Value::Object(_) => Kind::Nested,
    };
    (kind, text_of(value))
}

/// Where a row is in its file.
#[derive(Debug, Clone)]
pub(super) enum Origin {
    /// The row as a spreadsheet numbers it, and the line where it starts.
    Row {
        row: usize,
        line: usize,
    },
    File(Box<str>),
}

impl Origin {
    pub(super) fn row(row: usize) -> Self {
        Self::Row { row, line: row }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Row { row, line } if row == line => write!(f, "row {row}"),
            Self::Row { row, line } => write!(f, "row {row} (line {line})"),
            Self::File(name) => write!(f, "file {name}"),
        }
    }
}

/// A column, laid out as Arrow lays out text, so that it becomes an array without a copy.
/// It may end before the grid does.
#[derive(Debug, Clone)]
pub(super) struct Cells {
    pub text: String,
    pub offsets: Vec<i32>,
    pub kinds: Vec<Kind>,
}

impl Default for Cells {
    fn default() -> Self {
        Self { text: String::new(), offsets: vec![0], kinds: Vec::new() }
    }
}

impl Cells {
    /// Whether any is a list or an object.
    pub fn are_nested(&self) -> bool {
        self.kinds.contains(&Kind::Nested)
    }

    pub(super) fn get(&self, row: usize) -> (Kind, &str) {
        self.kinds.get(row).map_or((Kind::Missing, ""), |&kind| {
            (kind, &self.text[self.offsets[row] as usize..self.offsets[row + 1] as usize])
        })
    }

    /// Drops or adds cells until there are `rows`.
    pub(super) fn resize(&mut self, rows: usize) {
        let end = self.offsets[rows.min(self.kinds.len())];
        self.text.truncate(end as usize);
        self.offsets.resize(rows + 1, end);
        self.kinds.resize(rows, Kind::Missing);
    }

    pub(super) fn push(&mut self, kind: Kind, text: &str) {
        self.text.push_str(&with_line_feeds(text));
        self.offsets.push(i32::try_from(self.text.len()).expect("the file limit is below 2 GiB"));
        self.kinds.push(kind);
    }
}

/// The non-empty rows of a file or of one sheet. Line ends in cells are `\n`.
#[derive(Debug, Clone, Default)]
pub struct Grid {
    pub(super) source: String,
    /// A workbook's sheet, or where a JSON object keeps these rows.
    pub(super) sheet: Option<String>,
    /// Whether it is read only when the user names it.
    pub(super) is_spare: bool,
    /// Whether it is a sheet that the workbook does not show.
    pub is_hidden: bool,
    /// The columns' names, in formats that have them in place of a header row.
    pub(super) keys: Option<IndexSet<String, foldhash::fast::RandomState>>,
    pub(super) columns: Vec<Cells>,
    pub(super) origins: Vec<Origin>,
    /// How many fields each row has, in formats where a separator can be mistaken.
    pub(super) fields: Vec<usize>,
    pub(super) notices: Vec<String>,
    pub(super) bytes: usize,
    /// The length of the text that is being read, until the columns have made room for it.
    pub(super) expected_bytes: Option<usize>,
    open: OpenRow,
}

#[derive(Debug, Clone, Default)]
struct OpenRow {
    bytes: usize,
    filled: bool,
}

impl Grid {
    /// An empty grid. `source` names it in messages.
    pub fn new(source: impl fmt::Display) -> Self {
        Self { source: source.to_string(), ..Self::default() }
    }

    /// Appends a row of text, which messages will call row `number`. An empty row is left out.
    pub fn push_row(
        &mut self,
        number: usize,
        cells: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<()> {
        self.push_untyped(Origin::row(number), cells).map(drop)
    }

    /// Appends a row of a sheet that [`Self::numbered_rows`] gave. With `typed`, its numbers are in no doubt.
    pub fn push_sheet_row(&mut self, number: usize, cells: &[String], typed: bool) -> Result<()> {
        let origin = Origin::row(number);
        for (column, cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            let is_number = typed && cell.parse::<f64>().is_ok_and(f64::is_finite);
            self.set(&origin, column, if is_number { Kind::Number } else { Kind::Untyped }, cell)?;
        }
        self.end_row(origin).map(drop)
    }

    /// The name of the sheet that it is.
    pub fn sheet(&self) -> Option<&str> {
        self.sheet.as_deref()
    }

    /// Each row's cells, with its number in a spreadsheet.
    pub fn numbered_rows(&self) -> impl Iterator<Item = (usize, impl Iterator<Item = &str>)> {
        self.origins.iter().enumerate().map(|(at, origin)| match origin {
            Origin::Row { row, .. } => (*row, self.row(at)),
            Origin::File(_) => (at + 1, self.row(at)),
        })
    }

    /// Whether each cell that looks like `1.250` is stored as a number, and so is one and a quarter.
    pub fn has_typed_numbers(&self) -> bool {
        let mut cells = self.columns.iter().flat_map(|it| (0..self.len()).map(|row| it.get(row)));
        cells.all(|(kind, text)| {
            kind == Kind::Number || !text.contains('.') || !Reading::of(text).is_in_doubt()
        })
    }

    pub(super) fn keyed(source: impl fmt::Display) -> Self {
        Self { keys: Some(IndexSet::default()), ..Self::new(source) }
    }

    pub(super) fn push_untyped(
        &mut self,
        origin: Origin,
        cells: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<bool> {
        for (column, cell) in cells.into_iter().enumerate() {
            if !cell.as_ref().is_empty() {
                self.set(&origin, column, Kind::Untyped, cell.as_ref())?;
            }
        }
        self.end_row(origin)
    }

    /// The column with this name, which is added if it is new.
    pub(super) fn key(&mut self, name: &str) -> Result<usize> {
        let keys = self.keys.get_or_insert_default();
        let column = keys.get_index_of(name).unwrap_or_else(|| keys.insert_full(name.into()).0);
        self.widen(column + 1)?;
        Ok(column)
    }

    /// Fills a cell of the row that is being read.
    pub(super) fn set(&mut self, at: &Origin, column: usize, kind: Kind, text: &str) -> Result<()> {
        self.open.bytes += text.len();
        self.open.filled |= !text.trim_start().is_empty();
        limits::ROW
            .check(self.open.bytes)
            .and_then(|()| limits::FILE.check(self.bytes + self.open.bytes))
            .and_then(|()| self.widen(column + 1))
            .map_err(|error| error.at(self.place(at)))?;
        let row = self.len();
        self.columns[column].resize(row);
        self.columns[column].push(kind, text);
        Ok(())
    }

    /// Whether the row that is being read has this cell already.
    pub(super) fn is_set(&self, column: usize) -> bool {
        self.columns[column].kinds.len() > self.len()
    }

    /// Ends the row that is being read, and says whether it held anything and so was kept.
    pub(super) fn end_row(&mut self, origin: Origin) -> Result<bool> {
        let OpenRow { bytes, filled } = std::mem::take(&mut self.open);
        let rows = self.len();
        if filled {
            limits::ROWS.check(rows + 1)?;
            limits::CELLS.check((rows + 1) * self.columns.len())?;
            self.bytes += bytes;
            self.origins.push(origin);
            self.make_room();
        } else {
            let begun = self.columns.iter_mut().filter(|cells| cells.kinds.len() > rows);
            begun.for_each(|cells| cells.resize(rows));
        }
        Ok(filled)
    }

    /// Once the first rows have shown each column's share of the text, it gets its memory in one go.
    /// Growing step by step would touch twice as much.
    fn make_room(&mut self) {
        const SAMPLE_BYTES: usize = 256 << 10;
        if let Some(expected) = self.expected_bytes.take_if(|_| self.bytes > SAMPLE_BYTES) {
            for Cells { text, .. } in &mut self.columns {
                text.reserve(text.len() * (expected / self.bytes));
            }
        }
    }

    fn widen(&mut self, width: usize) -> Result<()> {
        if width > self.columns.len() {
            limits::COLUMNS.check(width)?;
            limits::CELLS.check(width * self.len())?;
            self.columns.resize_with(width, Cells::default);
        }
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.origins.len()
    }

    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = &str> {
        self.columns.iter().map(move |cells| cells.get(row).1.trim())
    }

    /// Whether it is the sheet that the user means.
    pub(super) fn is(&self, sheet: &str) -> bool {
        self.sheet().is_some_and(|own| own.trim().to_lowercase() == sheet.to_lowercase())
    }

    pub(super) fn name(&self) -> String {
        match (&self.sheet, &self.keys) {
            (Some(sheet), None) => format!("{}, sheet `{sheet}`", self.source),
            _ => self.source.clone(),
        }
    }

    pub(super) fn place(&self, origin: &Origin) -> String {
        format!("{}, {origin}", self.name())
    }

    pub(super) fn note(&mut self, notice: impl fmt::Display) {
        self.notices.push(format!("{}: {notice}", self.name()));
    }
}
