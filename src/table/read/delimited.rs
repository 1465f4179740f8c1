//! CSV and its relatives.

use std::cmp::Reverse;
use std::io::Read;

use itertools::Itertools;

use super::grid::{Grid, Origin};
use super::limits;
use crate::{Error, Result};

const SEPARATORS: [u8; 4] = *b"|\t;,";
const BUFFER: usize = 64 << 10;
/// How far the library may read for one row, so that an endless one is refused early.
const WINDOW: u64 = (limits::ROW.most + 2 * BUFFER) as u64;

/// Reads separated values. `usual` is the separator that the file's name suggests.
pub fn read(source: &str, text: &str, usual: u8) -> Result<Grid> {
    let (separator, skipped) = match declared(text) {
        Some(declared) => declared,
        None => (separator(text.as_bytes(), usual), 0),
    };
    let body = &text.as_bytes()[skipped..];
    let mut grid = Grid::new(source);
    grid.expected_bytes = Some(body.len());
    let quoting = separator != b'\t' || !has_stray_quotes(body);
    if !quoting {
        grid.note("its quotes were read as text, since each line is a whole row");
    } else if separator == b'\t' && has_rows_in_quotes(body) {
        grid.note(
            "a cell in quotes spans lines that could each be a row, and was read as one cell",
        );
    }
    let mut reader = reader(body.take(WINDOW), separator, quoting);
    let mut record = csv::StringRecord::new();
    let mut is_spaced = None;
    let (mut row, mut line, mut end) = (0, 1 + usize::from(skipped > 0), 0);
    while reader.read_record(&mut record).map_err(Error::new)? {
        reader.get_mut().set_limit(WINDOW);
        let start = end + body[end..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        let breaks = line_breaks(&body[end..start]);
        row += breaks.max(1);
        line += breaks;
        let raw = &body[start..reader.position().byte() as usize];
        let raw = &raw[..raw.len() - raw.iter().rev().take_while(|b| b"\r\n".contains(b)).count()];
        let origin = Origin::Row { row, line };
        limits::ROW
            .check(start - end + raw.len())
            .and_then(|()| if quoting { check_quotes(raw, separator) } else { Ok(()) })
            .map_err(|error| error.at(grid.place(&origin)))?;
        if record.len() > 1 {
            is_spaced
                .get_or_insert_with(|| record.iter().skip(1).all(|cell| cell.starts_with(' ')));
        }
        let padding = if is_spaced == Some(true) { " " } else { "" };
        let cells = record.iter().map(|cell| cell.strip_prefix(padding).unwrap_or(cell));
        if grid.push_untyped(origin, cells)? {
            grid.fields.push(record.len());
        }
        line += line_breaks(raw);
        end = start + raw.len();
    }
    limits::ROW.check(body.len() - end)?;
    Ok(grid)
}

fn reader<R: Read>(bytes: R, separator: u8, quoting: bool) -> csv::Reader<R> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true).buffer_capacity(BUFFER);
    builder.quoting(quoting).from_reader(bytes)
}

/// Most programs that write tabs never quote, and a cell may then open with a quote of its own. Such a file
/// has as many tabs on every line, a line that is no row by the rules of quoting, and a quote that no
/// program which quotes would have left.
fn has_stray_quotes(bytes: &[u8]) -> bool {
    let quoted =
        regex::bytes::regex!(r#"(?-u)\A(?:(?:"(?:[^"]|"")*"|[^"\t\r\n]*)(?:[\t\r\n]|\z))*\z"#);
    has_rows_in_quotes(bytes) && !quoted.is_match(bytes)
}

fn has_rows_in_quotes(bytes: &[u8]) -> bool {
    let lines = || bytes.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
    let mut tabs = lines().map(|line| memchr::memchr_iter(b'\t', line).count());
    memchr::memchr(b'"', bytes).is_some()
        && tabs.next().is_some_and(|first| first > 0 && tabs.all(|count| count == first))
        && lines().any(|line| check_quotes(line, b'\t').is_err())
}

fn line_breaks(bytes: &[u8]) -> usize {
    let ends_line = |&at: &usize| !bytes[at..].starts_with(b"\r\n");
    memchr::memchr2_iter(b'\r', b'\n', bytes).filter(ends_line).count()
}

/// The separator that a first line such as `sep=;` gives, and that line's length.
fn declared(text: &str) -> Option<(u8, usize)> {
    match text.strip_prefix("sep=")?.as_bytes() {
        [separator, b'\r', b'\n', ..] => Some((*separator, 7)),
        [separator, b'\r' | b'\n', ..] => Some((*separator, 6)),
        _ => None,
    }
}

/// The separator that leaves the fewest of the first rows out of line.
fn separator(bytes: &[u8], usual: u8) -> u8 {
    let misfit = |separator: u8| {
        let start = &bytes[..bytes.len().min(256 << 10)];
        let quoting = separator != b'\t' || !has_stray_quotes(bytes);
        let mut reader = reader(start, separator, quoting);
        let rows = reader.byte_records().map_while(Result::ok).take(100).collect_vec();
        let titles = rows.iter().take_while(|row| row.len() == 1).count();
        let widths = rows.iter().map(csv::ByteRecord::len).filter(|&width| width > 1).counts();
        let (even, width) = widths.iter().map(|(&width, &rows)| (rows, width)).max()?;
        let split: usize = widths.values().sum();
        // In a title, or in a file of one column, the same characters are punctuation.
        let is_spaced = rows[titles][1].starts_with(b" ");
        let is_prose = titles > 0 && (split == 1 || is_spaced);
        let separates = !is_prose && split * 2 > rows.len() - titles;
        let out_of_line = rows.len() - even + usize::from(titles > 0);
        separates.then_some((is_spaced, out_of_line, separator != usual, Reverse(width), separator))
    };
    SEPARATORS.into_iter().filter_map(misfit).min().map_or(usual, |(.., separator)| separator)
}

/// The CSV library never fails: a stray quote makes it join rows or drop characters in silence.
fn check_quotes(row: &[u8], separator: u8) -> Result<()> {
    let broken = |what| {
        Err(Error::new(what)
            .hint("put the whole cell in quotes, and write each quote inside it twice"))
    };
    let mut quotes = memchr::memchr_iter(b'"', row);
    while let Some(opening) = quotes.next() {
        if opening > 0 && row[opening - 1] != separator {
            continue;
        }
        let after = loop {
            match quotes.next() {
                Some(at) if row.get(at + 1) == Some(&b'"') => _ = quotes.next(),
                Some(at) => break &row[at + 1..],
                None => return broken("a cell opens with a quote that is never closed"),
            }
        };
        if after.iter().find(|&&byte| byte != b' ').is_some_and(|&byte| byte != separator) {
            return broken("a cell opens with a quote, and goes on after the closing one");
        }
    }
    Ok(())
}
