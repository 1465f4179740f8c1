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

/// A table that a reader should see if the run has it.
struct Listing {
    table: &'static str,
    heading: &'static str,
    /// The columns by which it is known.
    has: &'static [&'static str],
    /// The columns to show after the cell's key.
    shown: &'static [&'static str],
    /// Whether the terminal has room for it.
    is_brief: bool,
}

const RESULTS: &[Listing] = &[
    Listing {
        table: "bundles",
        heading: "Bundles",
        has: &["bundle_id", "concepts"],
        shown: &[
            "bundle_id",
            "concepts",
            "reachable",
            "problems",
            "links",
            "broken_links",
            "tokens",
            "identifiers",
            "cost_lines",
        ],
        is_brief: false,
    },
    Listing {
        table: "cost_notes",
        heading: "Notes on the price schedule",
        has: &["note"],
        shown: &["source", "note", "stated", "recomputed"],
        is_brief: false,
    },
    Listing {
        table: "coverage",
        heading: "What became of each approach",
        has: &["variant", "approach_id"],
        shown: &[
            "approach_id",
            "label",
            "outcome",
            "cause",
            "attempts",
            "claimed_saving",
            "measure",
        ],
        is_brief: false,
    },
    Listing {
        table: "judgements",
        heading: "How each proposal was judged",
        has: &["variant", "approach_id"],
        shown: &[
            "approach_id",
            "grounded",
            "requirement_correct",
            "names_requirement",
            "invented_codes",
            "prose_codes",
            "guessed_paths",
            "got_through",
        ],
        is_brief: false,
    },
    Listing {
        table: "bundle_runs",
        heading: "Each bundle's run",
        has: &["stop_reason"],
        shown: &[
            "bundle_id",
            "completed",
            "stop_reason",
            "reason",
            "approaches",
            "validated",
            "rounds",
            "tokens",
        ],
        is_brief: false,
    },
    Listing {
        table: "cuts",
        heading: "Cuts",
        has: &["rest_reachable"],
        shown: &["bundle_id", "context", "delivered", "withheld", "tokens", "rest_reachable"],
        is_brief: false,
    },
];

const REMARKS: &[Listing] = &[
    Listing {
        table: "repairs",
        heading: "Quotes that were repaired",
        has: &["original", "repaired"],
        shown: &["part", "original", "repaired"],
        is_brief: true,
    },
    Listing {
        table: "disagreements",
        heading: "Double runs that disagreed",
        has: &["run_1", "run_2"],
        shown: &["part", "axis", "field", "run_1", "run_2", "hard"],
        is_brief: false,
    },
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

/// The first rows of a table: the cell's key and the columns `shown`, or all if none is named.
fn list(
    run: &Run<'_>,
    name: &str,
    table: &Table,
    shown: &[&str],
    most: usize,
) -> Result<Vec<Part>> {
    let schema = table.schema();
    let others = column_names(&schema)
        .into_iter()
        .filter(|name| !matches!(*name, "item_id" | "variant" | "repeat"));
    let key = if schema.index_of("variant").is_ok() { run.key_columns() } else { vec!["item_id"] };
    let columns = key
        .into_iter()
        .chain(if shown.is_empty() { others.collect() } else { shown.to_vec() })
        .collect_vec();
    let (rows, total) = head(table, &columns, most)?;
    let table = (total > 0).then(|| Part::Table(sheet(&rows, &columns)));
    Ok(table.into_iter().chain(left_out(most, total, name)).collect())
}

fn show(run: &Run<'_>, listings: &[Listing], is_main: impl Fn(&str) -> bool) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for listing in listings.iter().filter(|it| it.is_brief || !run.is_brief() || is_main(it.table))
    {
        if let Some(table) = run.table(listing.table, listing.has)? {
            let most = run.most(if is_main(listing.table) { 20 } else { 3 }, 100);
            parts.extend(headed(
                listing.heading,
                list(run, listing.table, &table, listing.shown, most)?,
            ));
        }
    }
    Ok(parts)
}

/// The tables of bundles and savings. A pipeline that compares nothing, and has none of those,
/// gets the first table that it publishes.
pub fn results(run: &Run<'_>) -> Result<Vec<Part>> {
    let has_own_section = run.is_sweep() || run.table("candidates", &["claimed_saving"])?.is_some();
    let parts = show(run, RESULTS, |table| table == "bundles" && !has_own_section)?;
    let own = run.folder.manifest.tables.iter().filter(|name| name.parse::<EngineTable>().is_err());
    match own.find_or_first(|name| *name != "items") {
        Some(name) if parts.is_empty() && !has_own_section => Ok(headed(
            words(name),
            list(run, name, &run.folder.table(name)?, &[], run.most(20, 200))?,
        )),
        _ => Ok(parts),
    }
}

/// What code changed in an answer, and what an agent said that it did otherwise than asked.
pub fn remarks(run: &Run<'_>) -> Result<Vec<Part>> {
    let mut parts = show(run, REMARKS, |_| false)?;
    if let Some(answers) = run.table("answers", &["deviation"])? {
        let (found, most) = (
            find(&answers, ["deviation"], |[text]| text.is_some_and(|text| !text.is_empty()))?,
            run.most(3, 200),
        );
        let columns = [&run.key_columns()[..], &["axis", "deviation"]].concat();
        let rows = records(&answers, &columns, &found[..found.len().min(most)])?;
        let table = (!rows.is_empty()).then(|| Part::Table(sheet(&rows, &columns)));
        parts.extend(headed(
            "Deviations that agents reported",
            table.into_iter().chain(left_out(most, found.len(), "answers")),
        ));
    }
    Ok(parts)
}
