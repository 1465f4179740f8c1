//! Items' ids: from their column, or from their content.

use arrow::array::{Array, StringArray};
use foldhash::{HashMap, HashMapExt};
use itertools::Itertools;

use super::Sheet;
use super::grid::Kind;
use crate::{Error, Hash, Result};

const OTHER_IDS: &str =
    "choose another column with `--column id=HEADER`, or ids from the content with `--column id=`";
/// So many faults are shown at once.
pub const SHOWN: usize = 10;

/// The ids in a column. Each row must have one of its own.
pub fn given(sheet: &Sheet, column: usize) -> Result<StringArray> {
    let id = |row| match sheet.cell(row, column) {
        // pandas writes whole numbers so, once a column has held a gap.
        (Kind::Number, text) => text.strip_suffix(".0").unwrap_or(text),
        (_, text) => text.trim(),
    };
    let mut first_rows = HashMap::with_capacity(sheet.rows().len());
    let faults = sheet.rows().filter_map(|row| {
        let first = *first_rows.entry(id(row)).or_insert(row);
        let message = match id(row) {
            "" => "this row has no id".to_owned(),
            id if is_rounded(id) => format!("a spreadsheet has rounded this id to `{id}`"),
            id if first != row => {
                format!("the id `{id}` is also in {}", sheet.grid.origins[sheet.rows[first]])
            }
            _ => return None,
        };
        Some(Error::new(message).at(sheet.place(row, column)).hint(OTHER_IDS))
    });
    Error::all(faults.take(SHOWN))?;
    Ok(StringArray::from_iter_values(sheet.rows().map(id)))
}

/// Whether an id is what Excel makes of a long number, such as `1.20988E+15`.
fn is_rounded(id: &str) -> bool {
    id.contains("E+") && id.replace(',', ".").parse::<f64>().is_ok()
}

/// Ids that depend on the `main` columns alone, so they outlast new rows and new columns.
/// Rows that agree there are told apart by as few of the `further` columns as it takes, and then
/// by `-2`, `-3` and so on. Also gives the number of those copies.
pub fn derived(sheet: &Sheet, main: &[usize], further: &[usize]) -> (StringArray, usize) {
    let extended = |hash: Hash, row, column| match sheet.text(row, column) {
        "" => hash,
        text => {
            let mut hasher = blake3::Hasher::new();
            hasher.update(&hash.to_u64().to_le_bytes()).update(text.as_bytes()).finalize().into()
        }
    };
    let empty = Hash::of("");
    let hash = |row| main.iter().fold(empty, |hash, &column| extended(hash, row, column));
    let mut hashes = sheet.rows().map(hash).collect_vec();
    let mut alike = sheet.rows().collect_vec();
    for &column in further {
        let counts = alike.iter().map(|&row| hashes[row]).counts();
        alike.retain(|&row| counts[&hashes[row]] > 1);
        for &row in &alike {
            hashes[row] = extended(hashes[row], row, column);
        }
    }
    let mut seen = HashMap::with_capacity(hashes.len());
    let ids = StringArray::from_iter_values(hashes.iter().map(|hash| {
        let short = hash.to_u64() >> 16;
        match *seen.entry(short).and_modify(|copies| *copies += 1).or_insert(1) {
            1 => format!("{short:012x}"),
            copy => format!("{short:012x}-{copy}"),
        }
    }));
    let copies = ids.len() - seen.len();
    (ids, copies)
}
