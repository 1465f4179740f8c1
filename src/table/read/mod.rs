//! Reading the files that people bring.
//!
//! Every format is first read into [`Grid`]s: cells that know their place and nothing of their
//! meaning. [`Sheet::find`] picks the grid and the header row that have the [`Role`]s a caller
//! wants, as adjusted by the user's [`Columns`]. From a sheet, [`items`] makes the items of a sweep,
//! and [`Sheet::numbers`] reads a column of amounts exactly.

mod columns;
mod delimited;
mod file;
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

use std::path::Path;

pub use columns::{Columns, Role};
use file::{bytes, decode, unfenced, with_line_feeds};
pub use file::{extension, json_text, text};
pub use grid::Grid;
pub use items::{ITEM_ROLES, ItemKind, Items, items, tickets_in};
pub use json::{first_value as json_value, read as json_grids};
pub use number::{DecimalMark, Number, Undecided, number, numbers, shown_mark};
pub(crate) use panics::caught;
pub use sheet::Sheet;

use crate::{Error, Result};

/// Reads a table file, or a folder of Markdown files. A workbook gives one grid for each sheet.
pub fn grids(path: &Path) -> Result<Vec<Grid>> {
    let grids = if path.is_dir() {
        markdown::folder(path).map(|grid| vec![grid])
    } else {
        grids_in(path, bytes(path)?)
    };
    grids.map_err(|error| error.at(path.display()))
}

/// Binary formats are told by their first bytes, so a pipe or a wrongly named file reads too.
fn grids_in(path: &Path, bytes: Vec<u8>) -> Result<Vec<Grid>> {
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

#[cfg(test)]
mod tests;
