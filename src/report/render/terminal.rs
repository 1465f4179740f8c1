//! Plain text in aligned columns.

use comfy_table::{CellAlignment, ContentArrangement};
use itertools::Itertools;

use crate::report::document::{PageTable, Part};
use crate::report::figures::line;

const LONGEST_CELL: usize = 200;

pub fn terminal(parts: &[Part]) -> String {
    let part = |part: &Part| match part {
        Part::Heading(heading) => Some(format!("\n{heading}")),
        Part::Note(text) => Some(format!("  {text}")),
        Part::Callout { lead, text, .. } => Some(format!("\n{lead}\n  {text}")),
        Part::Table(sheet) => Some(table(sheet)),
        Part::Title { .. }
        | Part::Paragraph { .. }
        | Part::Quote { .. }
        | Part::Entry { .. }
        | Part::Tiles(_)
        | Part::Scatter(_)
        | Part::Histograms(_)
        | Part::Browser { .. }
        | Part::Items(_) => None,
    };
    parts.iter().filter_map(part).join("\n").trim_start_matches('\n').to_owned()
}

fn table(sheet: &PageTable) -> String {
    let shown = sheet.text_columns();
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(shown.iter().map(|column| &sheet.header[*column]));
    for row in &sheet.rows {
        table.add_row(shown.iter().map(|column| line(&row[*column].text, LONGEST_CELL)));
    }
    for (column, index) in table.column_iter_mut().zip(&shown) {
        column.set_padding((2, 0));
        if sheet.is_numeric(*index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
