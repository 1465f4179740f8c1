//! Tables that are shown as they are.

use itertools::Itertools;
use serde_json::Value;

use super::{headed, left_out};
use crate::Result;
use crate::graph::EngineTable;
use crate::report::document::{Cell, Part, Sheet};
use crate::report::figures::{clip, number, words};
use crate::report::run::{Record, Run, find, head, records};
use crate::table::{Table, column_names};

/// Rows that a reader should see, if the run has them.
struct Listing<'a> {
    table: &'a str,
    heading: &'a str,
    /// The columns to show after the cell's key, separated by spaces. A table without the last of
    /// them is some other table of the same name.
    columns: &'a str,
    /// A column, and what its text must be like for a row to be listed.
    only: Option<(&'a str, Wanted)>,
}

type Wanted = fn(&str) -> bool;

const fn listing<'a>(table: &'a str, heading: &'a str, columns: &'a str) -> Listing<'a> {
    Listing { table, heading, columns, only: None }
}

const BUNDLES: Listing<'_> = listing(
    "bundles",
    "Bundles",
    "bundle_id concepts reachable problems links broken_links tokens cost_lines identifiers",
);

const DETAILS: &[Listing<'_>] = &[
    listing(
        "coverage",
        "What became of each approach",
        "approach_id label outcome cause attempts claimed_saving measure",
    ),
    listing(
        "judgements",
        "How each proposal was judged",
        "approach_id grounded requirement_correct names_requirement invented_codes prose_codes \
         guessed_paths got_through",
    ),
    listing(
        "bundle_runs",
        "Each bundle's run",
        "bundle_id completed stop_reason reason approaches validated tokens rounds",
    ),
    listing("cuts", "Cuts", "bundle_id context delivered withheld tokens rest_reachable"),
    BUNDLES,
    listing("cost_notes", "Notes on the price schedule", "source note stated recomputed"),
];

/// These are short enough, and matter enough, for the terminal too.
const REMARKS: &[Listing<'_>] = &[
    Listing {
        only: Some(("outcome", |outcome| outcome == "not_evaluated")),
        ..listing("coverage", "Approaches that were not evaluated", "approach_id reason")
    },
    listing("repairs", "Quotes that were repaired", "part original repaired"),
    listing("deviations", "Deviations that agents reported", "part role deviation"),
    listing("disagreements", "Double runs that disagreed", "part axis field run_1 run_2"),
];

/// The rows as a table, with a column for each of these that holds anything.
pub fn sheet(rows: &[Record], columns: &[&str]) -> Sheet {
    let cell = |row: &Record, column: &str| match row.get(column) {
        Value::Number(value) => Cell::number(value.as_f64().map(number).unwrap_or_default()),
        _ => Cell::text(clip(&row.text(column), 1_000)),
    };
    let rows = rows.iter().map(|row| columns.iter().map(|column| cell(row, column)).collect());
    Sheet::new(columns.iter().map(|name| words(name.trim_end_matches("_id"))), rows)
        .without_blank_columns()
}

impl Listing<'_> {
    fn show(&self, run: &Run<'_>, most: usize) -> Result<Vec<Part>> {
        let columns = self.columns.split(' ').collect_vec();
        match run.table(self.table, &columns[columns.len() - 1..])? {
            Some(table) => self.show_columns(run, &table, &columns, most),
            None => Ok(Vec::new()),
        }
    }

    fn show_columns(
        &self,
        run: &Run<'_>,
        table: &Table,
        columns: &[&str],
        most: usize,
    ) -> Result<Vec<Part>> {
        let is_per_cell = table.schema().index_of("variant").is_ok();
        let key = if is_per_cell { run.key_columns() } else { vec!["item_id"] };
        let columns = key.into_iter().chain(columns.iter().copied()).unique().collect_vec();
        let (rows, total) =
            match self.only.filter(|(column, _)| table.schema().index_of(column).is_ok()) {
                Some((column, wanted)) => {
                    let found = find(table, [column], |[text]| text.is_some_and(wanted))?;
                    (records(table, &columns, &found[..found.len().min(most)])?, found.len())
                }
                None => head(table, &columns, most)?,
            };
        let shown = (total > 0).then(|| Part::Table(sheet(&rows, &columns)));
        Ok(headed(self.heading, shown.into_iter().chain(left_out(most, total, self.table))))
    }
}

/// The result of a pipeline that neither compares nor validates: the first table that it publishes.
pub fn main_table(run: &Run<'_>) -> Result<Vec<Part>> {
    let own = run.folder.manifest.tables.iter().filter(|name| name.parse::<EngineTable>().is_err());
    let Some(name) = own.find_or_first(|name| *name != "items").filter(|_| !has_own_sections(run))
    else {
        return Ok(Vec::new());
    };
    let most = run.most(20, 200);
    let bundles = BUNDLES.show(run, most)?;
    if !bundles.is_empty() {
        return Ok(bundles);
    }
    let (table, heading) = (run.folder.table(name)?, words(name));
    let parts = listing(name, &heading, "").show_columns(
        run,
        &table,
        &column_names(&table.schema()),
        most,
    )?;
    Ok(if parts.is_empty() {
        headed(heading, [Part::Note("It has no rows.".to_owned())])
    } else {
        parts
    })
}

fn has_own_sections(run: &Run<'_>) -> bool {
    run.is_sweep() || run.folder.has("portfolio")
}

/// The tables behind a search for savings.
pub fn details(run: &Run<'_>) -> Result<Vec<Part>> {
    let shown = DETAILS.iter().filter(|_| has_own_sections(run));
    shown.map(|listing| listing.show(run, run.most(3, 100))).flatten_ok().collect()
}

/// What was left undone, what code changed in an answer, and what an agent did otherwise than asked.
pub fn remarks(run: &Run<'_>) -> Result<Vec<Part>> {
    REMARKS.iter().map(|listing| listing.show(run, run.most(3, 200))).flatten_ok().collect()
}
