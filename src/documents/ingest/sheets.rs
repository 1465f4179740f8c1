//! A sheet as a Markdown table, with the letters of its columns and the numbers of its rows.

use itertools::Itertools;

use super::{Content, Place, Section};
use crate::table::read::Grid;

/// A hidden sheet is left out: whoever hands the workbook on may not know that it is there.
pub(super) fn content(grids: &[Grid]) -> Content {
    let section = |grid: &Grid| {
        let filled = grid.numbered_rows().flat_map(|(_, row)| row.positions(|it| !it.is_empty()));
        let columns = filled.unique().sorted().collect_vec();
        let mut text = format!("| Row | {} |\n", columns.iter().map(|&at| letters(at)).join(" | "));
        text += &("|---".repeat(columns.len() + 1) + "|");
        for (number, row) in grid.numbered_rows() {
            let row = row.collect_vec();
            let cells = columns.iter().map(|&at| escaped(row[at])).join(" | ");
            text += &format!("\n| {number} | {cells} |");
        }
        let place = Place::Sheet { typed: grid.has_typed_numbers() };
        (!columns.is_empty()).then(|| Section { title: grid.sheet().map(Into::into), place, text })
    };
    let (hidden, shown): (Vec<_>, Vec<_>) = grids.iter().partition(|grid| grid.is_hidden);
    let names = hidden.iter().filter_map(|grid| grid.sheet()).join(", ");
    let gap = (!hidden.is_empty()).then(|| format!("hidden sheets, which are left out: {names}"));
    Content { sections: shown.into_iter().filter_map(section).collect(), gap }
}

fn letters(column: usize) -> String {
    let last = char::from(b'A' + (column % 26) as u8);
    if column < 26 { last.into() } else { format!("{}{last}", letters(column / 26 - 1)) }
}

fn escaped(cell: &str) -> String {
    let mut text = String::with_capacity(cell.len());
    for mark in cell.chars() {
        match mark {
            '\n' => text.push_str("<br>"),
            '\\' | '|' | '*' | '`' | '<' | '[' => text.extend(['\\', mark]),
            _ => text.push(mark),
        }
    }
    text
}
