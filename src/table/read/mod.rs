//! Reading the files that people bring.
//!
//! Every format is first read into [`Grid`]s: cells that know their place and nothing of their
//! meaning. [`Sheet::find`] picks the grid and the header row that have the [`Role`]s a caller
//! wants, as adjusted by the user's [`Columns`]. From a sheet, [`items`] makes the items of a sweep,
//! and [`Sheet::numbers`] reads a column of amounts exactly.

mod columns;
mod delimited;
mod grid;
mod header;
mod ids;
mod items;
mod json;
pub mod limits;
mod markdown;
mod nested;
mod number;
mod panics;
mod parquet;
mod sheet;
mod trackers;
mod typed;
mod workbook;

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use flate2::read::MultiGzDecoder;

pub(super) use self::parquet::nested_json;
pub use columns::{Columns, Role};
pub use grid::Grid;
pub use items::{ITEM_ROLES, ItemKind, Items, items, tickets_in};
pub use json::{first_value as json_value, read as json_grids};
pub use number::{DecimalMark, Number, Undecided, number, numbers, shown_mark};
pub(crate) use panics::caught;
pub use sheet::Sheet;

use crate::{Error, Result};

/// Reads a text file in whatever encoding it was saved, with `\n` for its line ends.
pub fn text(path: &Path) -> Result<String> {
    let bytes = bytes(path)?;
    let (text, _) = decode(&bytes).map_err(|error| error.at(path.display()))?;
    Ok(with_line_feeds(&text).into_owned())
}

/// The text of a JSON file, without a code fence around it. Any other file gives nothing.
pub fn json_text(path: &Path) -> Result<Option<String>> {
    (extension(path) == "json").then(|| Ok(unfenced(&text(path)?).to_owned())).transpose()
}

/// How a file's name ends, in lower case and without `.gz`.
pub fn extension(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    name.rsplit_once('.').map_or("", |(_, extension)| extension).to_owned()
}

/// Reads a table file, or a folder of Markdown files. A workbook gives one grid for each sheet.
pub fn grids(path: &Path) -> Result<Vec<Grid>> {
    let grids = if path.is_dir() {
        markdown::folder(path).map(|grid| vec![grid])
    } else {
        file(path, bytes(path)?)
    };
    grids.map_err(|error| error.at(path.display()))
}

/// Binary formats are told by their first bytes, so a pipe or a wrongly named file reads too.
fn file(path: &Path, bytes: Vec<u8>) -> Result<Vec<Grid>> {
    const DAMAGED: &str = "the file is damaged";
    let source = path.display().to_string();
    match bytes.as_slice() {
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            return caught(DAMAGED, || workbook::read(&source, &bytes));
        }
        [b'P', b'A', b'R', b'1', 0x15, ..]
        | [b'P', b'A', b'R', b'1', .., b'P', b'A', b'R', b'1'] => {
            return Ok(vec![caught(DAMAGED, || parquet::read(&source, bytes.into()))?]);
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [0xfd, b'7', b'z', b'X', ..]
        | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
            return Err(Error::new("this file is compressed, and not with gzip").hint("unpack it"));
        }
        _ => {}
    }
    let (text, encoding) = decode(&bytes)?;
    let table = unfenced(&text);
    let one = |grid| vec![grid];
    let mut grids = match extension(path).as_str() {
        "md" | "markdown" => markdown::single(path, &with_line_feeds(&text)).map(one),
        "json" => json::read(&source, table),
        "jsonl" | "ndjson" => json::read_lines(&source, table),
        "tsv" | "tab" => delimited::read(&source, table, b'\t').map(one),
        _ if json::opens(table) => json::read(&source, table),
        _ => delimited::read(&source, table, b',').map(one),
    }?;
    for grid in grids.iter_mut().filter(|_| encoding.output_encoding() != encoding_rs::UTF_8) {
        grid.note(format!("it is not UTF-8, and was read as {}", encoding.name()));
    }
    Ok(grids)
}

/// A file's content, unpacked if it is gzip.
fn bytes(path: &Path) -> Result<Vec<u8>> {
    let file = fs_err::File::open(path)?;
    let within = |size| limits::FILE.check(size).map_err(|error| error.at(path.display()));
    let size = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
    within(size)?;
    let mut bytes = Vec::with_capacity(size);
    // A pipe has no size to check beforehand.
    file.take(limits::FILE.most as u64 + 1).read_to_end(&mut bytes)?;
    within(bytes.len())?;
    if let [0x1f, 0x8b, ..] = bytes[..] {
        let packed = std::mem::take(&mut bytes);
        let mut unpacked = MultiGzDecoder::new(&packed[..]).take(limits::FILE.most as u64 + 1);
        let damaged = |error| Error::new(format!("the gzip file is damaged: {error}"));
        unpacked.read_to_end(&mut bytes).map_err(|error| damaged(error).at(path.display()))?;
        within(bytes.len())?;
    }
    Ok(bytes)
}

fn decode(bytes: &[u8]) -> Result<(Cow<'_, str>, &'static Encoding)> {
    /// The detector is slow, and ASCII tells it nothing.
    const SAMPLE: usize = 32 << 10;
    let sample = &bytes[..bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE)];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, sample.len() == bytes.len());
    let (text, encoding, damaged) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    if damaged || memchr::memchr(0, text.as_bytes()).is_some() {
        let line =
            text.split(['\0', '\u{fffd}']).next().unwrap_or_default().matches('\n').count() + 1;
        let error =
            Error::new(format!("line {line} holds bytes that are not {} text", encoding.name()));
        return Err(error.hint("save the file as UTF-8, with no NUL characters"));
    }
    Ok((text, encoding))
}

/// Text with `\n` for its line ends. Saving `\r\n` again as text on Windows gives `\r\r\n`.
fn with_line_feeds(text: &str) -> Cow<'_, str> {
    if memchr::memchr(b'\r', text.as_bytes()).is_none() {
        return text.into();
    }
    text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n").into()
}

/// A table that was pasted from a chat has a code fence around it. Its lines keep their numbers.
fn unfenced(text: &str) -> &str {
    let inner = text.strip_prefix("```").and_then(|rest| rest.trim_end().strip_suffix("\n```"));
    inner.and_then(|inner| Some(&inner[inner.find('\n')?..])).unwrap_or(text)
}

#[cfg(test)]
mod tests;
