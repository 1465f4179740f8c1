//! Data on stdout, as a table for people or as CSV or JSON for programs.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use arrow::array::{Array, RecordBatch};
use comfy_table::{CellAlignment, ContentArrangement};
use serde_json::Value;

use crate::table::{column_names, json_at, json_rows};
use crate::{Error, Result};

/// How data is written to stdout.
#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// Aligned columns, for reading.
    #[default]
    Table,
    /// CSV with a header row.
    Csv,
    /// An array with an object per row.
    Json,
    /// Markdown, for a pull request or a wiki.
    Markdown,
}

impl Format {
    /// Prints a table.
    pub fn print(self, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::Table => print(&aligned(batch)),
            Self::Csv => print_raw(&csv(batch).map_err(Error::new)?),
            Self::Json => print_json(&json_rows(batch)),
            Self::Markdown => {
                let row =
                    |row| batch.columns().iter().map(|it| readable(json_at(it, row))).collect();
                let header = column_names(batch.schema_ref());
                print(
                    crate::report::markdown_table(&header, (0..batch.num_rows()).map(row))
                        .trim_end(),
                )
            }
        }
    }
}

/// Prints a line of text that may hold users' words, so with control characters made visible.
pub fn print(text: &str) -> Result<()> {
    print_raw(format!("{}\n", printable(text)).as_bytes())
}

/// Prints a value as one JSON document.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print_raw(format!("{}\n", serde_json::to_string_pretty(value)?).as_bytes())
}

/// Prints bytes as they are, unless a terminal would act on them. A reader that has gone away, such as `head`, is no error.
pub fn print_raw(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let shown =
        stdout.is_terminal().then(|| printable(&String::from_utf8_lossy(bytes)).into_owned());
    match stdout
        .write_all(shown.as_ref().map_or(bytes, String::as_bytes))
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Prints a notice on stderr.
pub fn notice(text: impl std::fmt::Display) {
    // With stderr closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{}", printable(&text.to_string()));
}

/// Prints each of an error's problems on stderr.
pub fn report_error(error: Error) {
    error.split().for_each(|problem| notice(format_args!("error: {problem}")));
}

/// Asks on stderr and reads a line. `None` is the end of input.
pub fn prompt(question: &str) -> Result<Option<String>> {
    write!(io::stderr(), "{}", printable(question))?;
    Ok(io::stdin().lines().next().transpose()?.map(|line| line.trim().to_owned()))
}

/// Escapes the characters that a terminal would act on, line breaks and tabs aside.
fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    if !text.contains(acts) {
        return text.into();
    }
    let shown = |c: char| if acts(c) { c.escape_default().to_string() } else { c.to_string() };
    let lines = text.split("\r\n").map(|line| line.chars().map(shown).collect::<String>());
    itertools::join(lines, "\r\n").into()
}

/// A table in aligned columns.
pub fn aligned(batch: &RecordBatch) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(column_names(batch.schema_ref()));
    for row in 0..batch.num_rows() {
        table.add_row(batch.columns().iter().map(|array| readable(json_at(array, row))));
    }
    for (column, array) in table.column_iter_mut().zip(batch.columns()) {
        column.set_padding((0, 1));
        if array.data_type().is_numeric() {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

fn readable(value: Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => printable(&text).into_owned(),
        Value::Number(number) if number.is_f64() => rounded(number.as_f64().unwrap_or_default()),
        other => other.to_string(),
    }
}

/// A number to four significant digits, or to two decimals if that is more.
pub fn rounded(number: f64) -> String {
    let decimals =
        if number == 0.0 { 1.0 } else { (3.0 - number.abs().log10().floor()).clamp(2.0, 12.0) };
    format!("{number:.*}", decimals as usize).trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub(super) fn csv(batch: &RecordBatch) -> csv::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let header = column_names(batch.schema_ref()).into_iter().map(|name| csv_field(name.into()));
    writer.write_record(header)?;
    for row in 0..batch.num_rows() {
        writer.write_record(batch.columns().iter().map(|array| csv_field(json_at(array, row))))?;
    }
    Ok(writer.into_inner().expect("writing to memory succeeds"))
}

/// Text that a spreadsheet would run as a formula gets an apostrophe, which marks it as text.
fn csv_field(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text)
            if text.starts_with(['=', '+', '-', '@', '\t', '\r'])
                && text.parse::<f64>().is_err() =>
        {
            format!("'{text}")
        }
        Value::String(text) => text,
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_act_on_a_terminal_or_a_spreadsheet() {
        assert_eq!(printable("a\x1b[2J\r\nb"), "a\\u{1b}[2J\r\nb");
        assert_eq!(csv_field("=1+1".into()), "'=1+1");
        assert_eq!(csv_field("-3".into()), "-3");
    }

    #[test]
    fn numbers_keep_their_significant_digits() {
        assert_eq!(
            [0.0, 0.000_123_456, 2.5, 612_000.0, 1234.567].map(rounded),
            ["0", "0.0001235", "2.5", "612000", "1234.57"]
        );
    }
}
