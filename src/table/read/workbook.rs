//! Workbooks: Excel's, old and new, and OpenDocument's.

use std::io::Cursor;

use calamine::{
    Data, DataRef, ExcelDateTime, Ods, Reader, SheetType, SheetVisible, Xls, Xlsb, Xlsx,
};
use foldhash::HashMap;
use memchr::memmem;

use super::grid::{Grid, Kind, Origin};
use super::limits;
use crate::{Error, Result};

type Bytes<'a> = Cursor<&'a [u8]>;

/// Reads each worksheet.
pub fn read(source: &str, bytes: &[u8]) -> Result<Vec<Grid>> {
    // The library holds all shared strings at once, before any cell can be counted.
    limits::FILE.check(unpacked_size(bytes))?;
    let has = |name: &[u8]| memmem::rfind(bytes, name).is_some();
    if has(b"E\0n\0c\0r\0y\0p\0t\0e\0d\0P\0a\0c\0k\0a\0g\0e") {
        Err(Error::new("this file is encrypted").hint("save it with no password"))
    } else if !bytes.starts_with(b"PK") {
        sheets::<Xls<_>>(source, bytes, whole)
    } else if has(b"xl/workbook.bin") {
        sheets::<Xlsb<_>>(source, bytes, whole)
    } else if has(b"META-INF/manifest.xml") {
        sheets::<Ods<_>>(source, bytes, whole)
    } else {
        sheets(source, bytes, streamed)
    }
}

fn sheets<'a, W: Reader<Bytes<'a>, Error: std::fmt::Display>>(
    source: &str,
    bytes: &'a [u8],
    fill: fn(&mut W, &str, &mut Filling) -> Result<()>,
) -> Result<Vec<Grid>> {
    let mut workbook = W::new(Cursor::new(bytes)).map_err(unreadable)?;
    let sheets = workbook.sheets_metadata().to_vec();
    let mut grids: Vec<Grid> = Vec::new();
    for sheet in sheets.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        let mut filling = Filling { grid: Grid::new(source), open: 1 };
        filling.grid.sheet = Some(sheet.name.clone());
        filling.grid.is_hidden = sheet.visible != SheetVisible::Visible;
        fill(&mut workbook, &sheet.name, &mut filling)?;
        filling.grid.end_row(Origin::row(filling.open))?;
        grids.push(filling.grid);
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

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::new(format!("this is not a readable workbook: {error}"))
        .hint("save it again as .xlsx or CSV, with no password")
}

/// A sheet that is being read, and the number of its open row.
struct Filling {
    grid: Grid,
    open: usize,
}

impl Filling {
    fn set(&mut self, (row, column): (u32, u32), kind: Kind, text: &str) -> Result<()> {
        let row = row as usize + 1;
        if row != self.open {
            self.grid.end_row(Origin::row(std::mem::replace(&mut self.open, row)))?;
        }
        self.grid.set(&Origin::row(row), column as usize, kind, text)
    }

    fn put(&mut self, at: (u32, u32), value: &Data) -> Result<()> {
        match value {
            Data::Empty => Ok(()),
            Data::Int(number) => self.set(at, Kind::Number, &number.to_string()),
            Data::Float(number) => self.set(at, Kind::Number, &shown(*number)),
            Data::Bool(value) => self.set(at, Kind::Boolean, &value.to_string()),
            Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => {
                self.set(at, Kind::Untyped, text)
            }
            Data::DateTime(time) => self.set(at, Kind::Text, &iso(time)),
            Data::Error(error) => self.set(at, Kind::Text, &error.to_string()),
        }
    }
}

/// For the formats whose sheets the library gives whole.
fn whole<'a, W: Reader<Bytes<'a>, Error: std::fmt::Display>>(
    workbook: &mut W,
    name: &str,
    filling: &mut Filling,
) -> Result<()> {
    let range = workbook.worksheet_range(name).map_err(unreadable)?;
    let (top, left) = range.start().unwrap_or_default();
    (range.used_cells())
        .try_for_each(|(row, column, it)| filling.put((top + row as u32, left + column as u32), it))
}

/// Cells are streamed, so a stray one in a far corner costs nothing.
fn streamed(workbook: &mut Xlsx<Bytes>, name: &str, filling: &mut Filling) -> Result<()> {
    let (formats, styled) = zero_formats(workbook, name)?;
    let mut reader = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
    while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(unreadable)? {
        let format = styled.get(&cell.pos).and_then(|style| formats.get(style));
        match cell.value {
            // A script wrote the formula, and no spreadsheet program has worked it out.
            DataRef::Empty if cell.formula.is_some() => {
                filling.set(cell.pos, Kind::Text, "#UNCALCULATED")
            }
            DataRef::Float(number)
                if let Some((kind, text)) = format.and_then(|it| it.apply(&shown(number))) =>
            {
                filling.set(cell.pos, kind, &text)
            }
            value => filling.put(cell.pos, &value.into()),
        }?;
    }
    Ok(())
}

type ZeroFormats = (HashMap<usize, Zeros>, HashMap<(u32, u32), usize>);

/// The styles that add zeros, and the cells that have them.
fn zero_formats(workbook: &mut Xlsx<Bytes>, name: &str) -> Result<ZeroFormats> {
    let mut reader = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
    let formats: HashMap<_, _> = (reader.styles().iter().enumerate())
        .filter_map(|(id, it)| Some((id, Zeros::of(&it.number_format.as_ref()?.format_code)?)))
        .collect();
    let mut styled = HashMap::default();
    while !formats.is_empty()
        && let Some((row, column, style)) = reader.next_style_id().map_err(unreadable)?
    {
        styled.extend(formats.contains_key(&style).then_some(((row, column), style)));
        limits::CELLS.check(styled.len())?;
    }
    Ok((formats, styled))
}

/// A number format that shows zeros which the stored number lacks, and which tell one code from another.
enum Zeros {
    /// Such as `0000` or `"INV-"000-00`, without its quotes.
    Leading(String),
    /// So many decimals: `21.10` is not `21.1`.
    Trailing(usize),
}

impl Zeros {
    fn of(format: &str) -> Option<Self> {
        let is_zeros = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte == b'0');
        if let Some(decimals) = format.strip_prefix("0.") {
            return is_zeros(decimals).then_some(Self::Trailing(decimals.len()));
        }
        let is_pattern = !format.contains(['#', '?', '.', ',', '%', ';', '@', '_', '*', '[', '+']);
        (is_pattern && format.ends_with('0') && format.matches('0').count() > 1)
            .then(|| Self::Leading(format.replace(['"', '\\'], "")))
    }

    /// The number as the sheet shows it, unless that would round it.
    fn apply(&self, number: &str) -> Option<(Kind, String)> {
        match self {
            Self::Trailing(decimals) => {
                let (whole, fraction) = number.split_once('.')?;
                Some((Kind::Number, format!("{whole}.{fraction:0<decimals$}")))
            }
            Self::Leading(pattern) => {
                let places = pattern.matches('0').count();
                let digits = format!("{:0places$}", number.parse::<u64>().ok()?);
                let mut digits = digits.chars();
                let fill = |mark| if mark == '0' { digits.next() } else { Some(mark) };
                let text: String = pattern.chars().filter_map(fill).collect();
                digits.next().is_none().then_some((Kind::Untyped, text))
            }
        }
    }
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
