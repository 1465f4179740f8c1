//! Excel workbooks.

use std::io::Cursor;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, Xlsx};

use super::grid::{Grid, Kind, Origin};
use crate::{Error, Result};

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// Reads each worksheet.
pub fn read(source: &str, bytes: &[u8]) -> Result<Vec<Grid>> {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let sheets = workbook.sheets_metadata().to_vec();
    let worksheets = sheets.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    worksheets.map(|sheet| worksheet(source, &mut workbook, &sheet.name)).collect()
}

fn unreadable(error: calamine::XlsxError) -> Error {
    Error::new(format!("this is not a readable .xlsx workbook: {error}"))
        .hint("save it again as .xlsx or CSV")
}

/// Cells are streamed, so a stray one in a far corner costs nothing.
fn worksheet(source: &str, workbook: &mut Workbook, name: &str) -> Result<Grid> {
    let mut grid = Grid::new(source);
    grid.sheet = Some(name.to_owned());
    let mut cells = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
    let mut open = 1;
    while let Some(cell) = cells.next_cell().map_err(unreadable)? {
        let (row, column) = cell.get_position();
        let row = row as usize + 1;
        if row != open {
            grid.end_row(Origin::row(std::mem::replace(&mut open, row)))?;
        }
        let mut set = |kind, text: &str| grid.set(&Origin::row(row), column as usize, kind, text);
        match cell.get_value() {
            DataRef::Empty => Ok(()),
            DataRef::Int(number) => set(Kind::Number, &number.to_string()),
            DataRef::Float(number) => set(Kind::Number, &shown(*number)),
            DataRef::Bool(value) => set(Kind::Boolean, &value.to_string()),
            DataRef::SharedString(text) => set(Kind::Untyped, text),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
                set(Kind::Untyped, text)
            }
            DataRef::DateTime(time) => set(Kind::Text, &iso(time)),
            DataRef::Error(error) => set(Kind::Text, &error.to_string()),
        }?;
    }
    grid.end_row(Origin::row(open))?;
    Ok(grid)
}

/// A fraction to the 15 digits that Excel shows, so that a formula's `0.1 + 0.2` is `0.3`.
fn shown(number: f64) -> String {
    if number.fract() == 0.0 {
        return number.to_string();
    }
    format!("{number:.14e}").parse().unwrap_or(number).to_string()
}

fn iso(time: &ExcelDateTime) -> String {
    if time.is_duration() || time.as_f64() < 1.0 {
        let seconds = (time.as_f64() * 86_400.0).round().abs() as u64;
        let sign = if time.as_f64() < 0.0 { "-" } else { "" };
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match time.as_datetime() {
        Some(time) if time.time() == chrono::NaiveTime::MIN => time.date().to_string(),
        Some(time) => time.to_string(),
        None => shown(time.as_f64()),
    }
}
