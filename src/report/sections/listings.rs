//! What a pipeline's `[report]` asks for: tables as they are, and registered sections.

use itertools::Itertools;
use serde_json::Value;

use super::{headed, left_out};
use crate::graph::{EngineTable, Graph};
use crate::journal::{ReportEntry, ReportPlace};
use crate::report::document::{Datum, PageTable, Part};
use crate::report::figures::{clip, number, words};
use crate::report::run::{Record, RunView, head, records};
use crate::table::{Table, column_names};
use crate::{Error, Registry, Result, entry};

/// A way to show a table, which a pipeline's `[report]` can name.
pub struct Section {
    pub name: &'static str,
    pub show: fn(&RunView<'_>) -> Result<Vec<Part>>,
}
entry!(Section, "section");

/// Refuses a `[report]` that names a section, a table or a column that there will not be.
pub fn check(graph: &Graph, registry: &Registry) -> Result<()> {
    let check = |name: &str, entry: &ReportEntry| {
        if entry.place == ReportPlace::Page && !is_page_name(name) {
            let error = Error::new("a page cannot have this name");
            return Err(error.hint("use letters, digits, `_` and `-`, and not the name `report`"));
        }
        entry.section.as_deref().map(|section| registry.get::<Section>(section)).transpose()?;
        let schema = graph.columns_of(entry.table.as_deref().unwrap_or(name))?;
        let (named, known) = (entry.columns.iter().chain(entry.only.keys()), column_names(&schema));
        let unknown = named.filter(|column| !known.contains(&column.as_str()));
        Error::all(unknown.map(|column| Error::unknown("column", column, &known)))
    };
    Error::all(graph.pipeline.report.iter().flatten().filter_map(|(name, entry)| {
        Some(check(name, entry).err()?.at(format_args!("report.{name}")))
    }))
}

pub fn headlines(run: &RunView<'_>) -> Result<Vec<Part>> {
    placed(run, ReportPlace::Headline, run.most(12, 100))
}

/// Of a pipeline that neither compares nor names a result, it is the first table that it publishes.
pub fn results(run: &RunView<'_>) -> Result<Vec<Part>> {
    let most = run.most(20, 200);
    let named = placed(run, ReportPlace::Result, most)?;
    let own = run.folder.manifest.tables.iter().filter(|name| name.parse::<EngineTable>().is_err());
    let first = own.find_or_first(|name| *name != "items");
    let Some(name) = first.filter(|_| named.is_empty() && !run.is_sweep()) else {
        return Ok(named);
    };
    let mut parts = listing(run, name, &ReportEntry::default(), most)?;
    if parts.is_empty() {
        parts = headed(words(name), [Part::Note("It has no rows.".to_owned())]);
    }
    Ok(parts)
}

pub fn charts(run: &RunView<'_>) -> Result<Vec<Part>> {
    placed(run, ReportPlace::Chart, run.most(3, 100))
}

pub fn details(run: &RunView<'_>) -> Result<Vec<Part>> {
    placed(run, ReportPlace::Detail, run.most(3, 100))
}

pub fn remarks(run: &RunView<'_>) -> Result<Vec<Part>> {
    placed(run, ReportPlace::Remark, run.most(3, 200))
}

/// The pages besides the report, by name.
pub fn pages(run: &RunView<'_>) -> Result<Vec<(String, Vec<Part>)>> {
    let pages = run
        .entries
        .iter()
        .filter(|(name, entry)| entry.place == ReportPlace::Page && is_page_name(name));
    pages.map(|(name, entry)| Ok((name.clone(), show(run, name, entry, 10_000)?))).collect()
}

fn is_page_name(name: &str) -> bool {
    !name.eq_ignore_ascii_case("report")
        && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}

fn placed(run: &RunView<'_>, place: ReportPlace, most: usize) -> Result<Vec<Part>> {
    let entries = run.entries.iter().filter(|(_, entry)| entry.place == place);
    entries.map(|(name, entry)| show(run, name, entry, most)).flatten_ok().collect()
}

/// A run that another program made may name a section that this one lacks, and gets a listing for it.
fn show(run: &RunView<'_>, name: &str, entry: &ReportEntry, most: usize) -> Result<Vec<Part>> {
    match entry.section.as_deref().and_then(|section| run.registry.find(section)) {
        Some(Section { show, .. }) => show(run),
        None => listing(run, name, entry, most),
    }
}

fn listing(run: &RunView<'_>, name: &str, entry: &ReportEntry, most: usize) -> Result<Vec<Part>> {
    let table_name = entry.table.as_deref().unwrap_or(name);
    // A table without the last of the columns is some other table of the same name.
    let telling = entry.columns.last().into_iter().chain(entry.only.keys());
    let Some(table) = run.table(table_name, &telling.map(String::as_str).collect_vec())? else {
        return Ok(Vec::new());
    };
    let schema = table.schema();
    let key = if schema.index_of("variant").is_ok() { run.key_columns() } else { vec!["item_id"] };
    let own = match entry.columns.is_empty() {
        true => column_names(&schema),
        false => entry.columns.iter().map(String::as_str).collect(),
    };
    let columns = key.into_iter().chain(own).unique().collect_vec();
    let (rows, total) = match wanted_rows(&table, entry)? {
        Some(found) => (records(&table, &columns, &found[..found.len().min(most)])?, found.len()),
        None => head(&table, &columns, most)?,
    };
    let shown = (total > 0).then(|| Part::Table(sheet(&rows, &columns)));
    let heading = entry.heading.clone().unwrap_or_else(|| words(name));
    Ok(headed(heading, shown.into_iter().chain(left_out(most, total, table_name))))
}

/// The positions of the rows that `only` lets through. `None` is all of them.
fn wanted_rows(table: &Table, entry: &ReportEntry) -> Result<Option<Vec<usize>>> {
    let each = entry.only.iter().map(|(name, text)| table.find([name], |[it]| it == Some(text)));
    each.process_results(|each| {
        each.reduce(|a, b| a.into_iter().filter(|row| b.binary_search(row).is_ok()).collect())
    })
}

/// The rows as a table, with a column for each of these that holds anything.
pub fn sheet(rows: &[Record], columns: &[&str]) -> PageTable {
    let cell = |row: &Record, column: &str| match row.get(column) {
        Value::Number(value) => Datum::number(value.as_f64().map(number).unwrap_or_default()),
        _ => Datum::text(clip(&row.text(column), 1_000)),
    };
    let rows = rows.iter().map(|row| columns.iter().map(|column| cell(row, column)).collect());
    PageTable::new(columns.iter().map(|name| words(name.trim_end_matches("_id"))), rows)
        .without_blank_columns()
}
