//! The items of a sweep: tickets from any tracker's export, or plain rows.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{Field, Schema};
use foldhash::HashMap;
use itertools::Itertools;
use serde_json::Value;

use super::grid::Cells;
use super::typed::{self, Unnamed, plain};
use super::{Columns, Grid, Sheet, ids, json, trackers};
use crate::{Error, Result, bail};

/// The roles that `--column` can choose a header for, in a file of items.
pub const ITEM_ROLES: &[&str] = &["id", "title", "text"];

/// What a file of items is read as.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ItemKind {
    /// Each row has a title or a text, which become `title` and `text`.
    Tickets,
    /// Any table. Columns keep their names, and the usual ones are also `title` and `text`.
    Rows,
}

/// The items in a file.
#[derive(Debug, Clone)]
pub struct Items {
    /// `item_id`, for tickets `title` and `text`, then the file's other columns.
    pub batch: RecordBatch,
    /// What the user should be told about how the file was read.
    pub notices: Vec<String>,
}

/// Reads a file, or a folder of Markdown files, as items.
pub fn items(path: &Path, kind: ItemKind, columns: &Columns) -> Result<Items> {
    items_in(super::grids(path)?, kind, columns).map_err(|error| error.at(path.display()))
}

/// Reads JSON objects as tickets. `source` names them in messages.
pub fn tickets_in(source: &str, rows: &[Value], columns: &Columns) -> Result<Items> {
    let grids = json::read(source, &serde_json::to_string(rows)?)?;
    items_in(grids, ItemKind::Tickets, columns).map_err(|error| error.at(source))
}

fn items_in(grids: Vec<Grid>, kind: ItemKind, columns: &Columns) -> Result<Items> {
    if let Some(sheet) = columns.sheet().filter(|&sheet| !grids.iter().any(|it| it.is(sheet))) {
        if grids.iter().all(|grid| grid.sheet.is_none()) {
            bail!("`--column sheet=` is given, and this file has only one table");
        }
        return Err(Error::unknown("sheet", sheet, grids.iter().filter_map(Grid::sheet)));
    }
    let mut sheet = trackers::sheet(grids, kind, columns)?;
    if sheet.rows().is_empty() {
        return Err(Error::new("there are no rows below the header").at(sheet.name()));
    }
    let mut table = Named::default();
    table.push("item_id", plain(Arc::new(item_ids(&mut sheet, kind)?)));
    match kind {
        ItemKind::Tickets => tickets(&mut sheet, &mut table),
        ItemKind::Rows => rows(&mut sheet, &mut table),
    }?;
    Ok(Items { batch: table.into_batch()?, notices: sheet.grid.notices })
}

fn item_ids(sheet: &mut Sheet, kind: ItemKind) -> Result<StringArray> {
    if let Some(column) = sheet.column("id") {
        return ids::given(sheet, column);
    }
    let main = ["title", "text"].iter().filter_map(|role| sheet.column(role)).collect_vec();
    let (ids, copies) = match kind {
        ItemKind::Tickets => ids::derived(sheet, &main, &[]),
        ItemKind::Rows => {
            // Words go first: a column of numbers may only count the rows.
            let others = (0..sheet.headers.len()).filter(|column| !main.contains(column));
            let is_number = |&column: &usize| sheet.text(0, column).parse::<f64>().is_ok();
            let order = main.iter().copied().chain(others.sorted_by_key(is_number)).collect_vec();
            let (main, further) = order.split_at(main.len().max(1));
            ids::derived(sheet, main, further)
        }
    };
    if copies > 0 {
        sheet
            .grid
            .note(format!("rows that repeat an earlier one are items of their own: {copies}"));
    }
    Ok(ids)
}

fn tickets(sheet: &mut Sheet, table: &mut Named) -> Result<()> {
    let [id, title, text] = ["id", "title", "text"].map(|role| sheet.column(role));
    let cell = |row, column: Option<usize>| column.map_or("", |column| sheet.text(row, column));
    let empty =
        sheet.rows().filter(|&row| cell(row, title).is_empty() && cell(row, text).is_empty());
    Error::all(empty.take(ids::SHOWN).map(|row| {
        Error::new("this ticket has neither a title nor a text")
            .at(sheet.row_place(row))
            .hint("give it one, or remove the row")
    }))?;
    let titles = sheet.rows().map(|row| cell(row, title));
    table.push("title", plain(Arc::new(StringArray::from_iter_values(titles))));
    let texts = text.map(|column| take(sheet, column)).unwrap_or_default();
    table.push("text", plain(typed::text(texts, &sheet.rows, false)?));
    for column in (0..sheet.headers.len()).filter(|&at| ![id, title, text].contains(&Some(at))) {
        table.push_own(sheet, column)?;
    }
    Ok(())
}

fn rows(sheet: &mut Sheet, table: &mut Named) -> Result<()> {
    let is_item_id = |&column: &usize| sheet.headers[column].eq_ignore_ascii_case("item_id");
    let mut placed = Vec::from_iter(sheet.column("id").filter(is_item_id));
    let roles = ["title", "text"].map(|role| Some((role, sheet.column(role)?)));
    let mut copies: Vec<(usize, Unnamed)> = Vec::new();
    for (role, column) in roles.into_iter().flatten() {
        let array = match copies.iter().find(|(copied, _)| *copied == column) {
            Some((_, array)) => array.clone(),
            None if sheet.grid.columns[column].are_nested() => {
                typed::column(take(sheet, column), &sheet.rows)?
            }
            None => plain(typed::text(take(sheet, column), &sheet.rows, false)?),
        };
        table.push(role, array.clone());
        if sheet.headers[column].eq_ignore_ascii_case(role) {
            placed.push(column);
        }
        copies.push((column, array));
    }
    for column in (0..sheet.headers.len()).filter(|column| !placed.contains(column)) {
        match copies.iter().find(|(copied, _)| *copied == column) {
            Some((_, array)) => table.push(&sheet.headers[column], array.clone()),
            None => table.push_own(sheet, column)?,
        }
    }
    Ok(())
}

fn take(sheet: &mut Sheet, column: usize) -> Cells {
    std::mem::take(&mut sheet.grid.columns[column])
}

/// Columns whose names are unique in any letter case.
#[derive(Default)]
struct Named {
    columns: Vec<(Field, ArrayRef)>,
    /// How often each name has been asked for.
    taken: HashMap<String, usize>,
}

impl Named {
    /// A name that is taken gets `_2`, `_3` and so on.
    fn push(&mut self, name: &str, (field, array): Unnamed) {
        let mut unique = name.to_owned();
        while let Some(count) = self.taken.get_mut(&unique.to_lowercase()) {
            *count += 1;
            unique = format!("{unique}_{count}");
        }
        self.taken.insert(unique.to_lowercase(), 1);
        self.columns.push((field.with_name(unique), array));
    }

    /// Adds a column under its own header, or under its position if it has values and no header.
    fn push_own(&mut self, sheet: &mut Sheet, column: usize) -> Result<()> {
        let name = match sheet.headers[column].as_str() {
            "" if sheet.rows().all(|row| sheet.text(row, column).is_empty()) => return Ok(()),
            "" => format!("column_{}", column + 1),
            header => header.to_owned(),
        };
        self.push(&name, typed::column(take(sheet, column), &sheet.rows)?);
        Ok(())
    }

    fn into_batch(self) -> Result<RecordBatch> {
        let (fields, arrays): (Vec<_>, _) = self.columns.into_iter().unzip();
        Ok(RecordBatch::try_new(Schema::new(fields).into(), arrays)?)
    }
}
