//! Excel workbooks.

use std::io::Cursor;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, Xlsx};
use memchr::memmem;

use super::grid::{Grid, Kind, Origin};
use super::limits;
use crate::{Error, Result};

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// Reads each worksheet.
pub fn read(source: &str, bytes: &[u8]) -> Result<Vec<Grid>> {
    // The library holds all shared strings at once, before any cell can be counted.
    limits::FILE.check(unpacked_size(bytes))?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let sheets = workbook.sheets_metadata().to_vec();
    let mut grids: Vec<Grid> = Vec::new();
    for sheet in sheets.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        grids.push(worksheet(source, &mut workbook, &sheet.name)?);
        limits::FILE.check(grids.iter().map(|grid| grid.bytes).sum())?;
        limits::CELLS.check(grids.iter().map(|grid| grid.len() * grid.columns.len()).sum())?;
    }
    Ok(grids)
}

/// The sizes that a zip file's central directory gives its entries, added up.
fn unpacked_size(zip: &[u8]) -> usize {
    let number = |at: usize| Some(u32::from_le_bytes(*zip.get(at..)?.first_chunk()?) as usize);
    let start = memmem::rfind(zip, b"PK\x05\x06").and_then(|end| number(end + 16));
    let start = start.unwrap_or(zip.len()).min(zip.len());
    memmem::find_iter(&zip[start..], b"PK\x01\x02").filter_map(|at| number(start + at + 24)).sum()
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
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(unreadable)? {
        let (row, column) = cell.pos;
        let row = row as usize + 1;
        if row != open {
            grid.end_row(Origin::row(std::mem::replace(&mut open, row)))?;
        }
        let mut set = |kind, text: &str| grid.set(&Origin::row(row), column as usize, kind, text);
        match &cell.value {
            // A script wrote the formula, and no spreadsheet program has worked it out.
            DataRef::Empty if cell.formula.is_some() => set(Kind::Text, "#UNCALCULATED"),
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
