//! `svep show`: what a run holds, down to one prompt and its reply.

use std::path::PathBuf;

use arrow::array::RecordBatch;
use itertools::Itertools;

use super::output::{self, notice};
use super::step::Step;
use super::{Exit, Format};
use crate::graph::{CallRow, ITEM_ID};
use crate::journal::RunFolder;
use crate::table::{Column, Row, array, column, column_names, conform, row, rows_where, stack_all};
use crate::{Error, Result, bail};

/// List a run's tables, an item's steps, or print one step's prompt and reply.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  svep show runs/first
  svep show runs/first T-12
  svep show runs/first T-12 score --variant small")]
pub struct Args {
    /// The run's folder.
    dir: PathBuf,
    /// An item's id.
    item: Option<String>,
    /// A step's number, or a phase, role or node.
    step: Option<String>,
    /// Only this variant's steps.
    #[arg(long, value_name = "NAME", requires = "item")]
    variant: Option<String>,
}

row! {
    struct TableLine {
        table: String,
        rows: usize,
        columns: String,
    }
}

/// The columns of `calls` that list an item's steps.
const STEP_COLUMNS: [&str; 12] = [
    "variant",
    "repeat",
    "node",
    "phase",
    "part",
    "round",
    "run",
    "attempt",
    "turn",
    "outcome",
    "counted_tokens",
    "used",
];

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let folder = RunFolder::open(&self.dir)?;
        let Some(item) = &self.item else { return overview(&folder, format) };
        let ids = item_ids(&folder)?;
        let calls =
            CallRow::from_batch(&conform(rows_of(&folder, "calls", item)?, &CallRow::schema())?)?;
        if calls.is_empty() && !ids.contains(item) {
            return Err(Error::unknown("item", item, &ids));
        }
        let variants = calls
            .iter()
            .map(|call| &call.variant)
            .chain(folder.manifest.variants.iter().map(|variant| &variant.name));
        if let Some(variant) =
            self.variant.as_deref().filter(|name| !variants.clone().any(|known| **known == **name))
        {
            return Err(Error::unknown("variant", variant, variants.unique()));
        }
        let steps = (1..).zip(&calls).filter(|(_, call)| {
            self.variant.as_deref().is_none_or(|variant| *call.variant == *variant)
        });

        let Some(step) = &self.step else {
            if format == Format::Table {
                format.print(&rows_of(&folder, "cells", item)?)?;
                output::print("")?;
            }
            format.print(&step_list(&steps.collect_vec())?)?;
            notice(format_args!("\nAdd a step's number, or a phase, to see its prompt and reply."));
            return Ok(Exit::Success);
        };
        let names = |call: &CallRow| [call.phase.clone(), call.role.clone(), call.node.clone()];
        let chosen = steps
            .filter(|(number, call)| {
                number.to_string() == *step || names(call).contains(&step.as_str().into())
            })
            .collect_vec();
        if chosen.is_empty() {
            return Err(Error::unknown("step", step, calls.iter().flat_map(names).unique()));
        }
        let steps = Step::read(&folder, &calls, chosen.into_iter().map(|(number, _)| number))?;
        match format {
            Format::Table => output::print(&steps.iter().join("\n"))?,
            Format::Json => output::print_json(&steps)?,
            Format::Csv | Format::Markdown => bail!("a step is not a table; use --format json"),
        }
        Ok(Exit::Success)
    }
}

fn overview(folder: &RunFolder, format: Format) -> Result<Exit> {
    /// This many items are named.
    const ITEMS: usize = 8;
    let manifest = &folder.manifest;
    let line = |name: &String| {
        let table = folder.table(name)?;
        Ok(TableLine {
            table: name.clone(),
            rows: table.num_rows()?,
            columns: column_names(&table.schema()).join(", "),
        })
    };
    folder.table("cells")?;
    let lines: Vec<_> = manifest.tables.iter().map(line).collect::<Result<_>>()?;
    if format == Format::Table {
        let state = if manifest.completed { "completed" } else { "partial" };
        let cells =
            manifest.cells.iter().map(|(status, cells)| format!(", {cells} {status}")).join("");
        output::print(&format!(
            "{}, started {}: {state}{cells}",
            manifest.pipeline,
            manifest.started_at.format("%F %R UTC")
        ))?;
        for variant in &manifest.variants {
            let label = if variant.stand_in { " (no language model was called)" } else { "" };
            output::print(&format!(
                "  {} = {}:{}{label}",
                variant.name, variant.provider, variant.model
            ))?;
        }
        output::print("")?;
    }
    format.print(&TableLine::to_batch(&lines))?;
    if folder.has("items") {
        let ids = item_ids(folder)?;
        let more = if ids.len() > ITEMS { ", ..." } else { "" };
        notice(format_args!(
            "\nAdd an item to see its steps: {}{more}",
            ids.iter().take(ITEMS).join(", ")
        ));
    }
    Ok(Exit::Success)
}

fn item_ids(folder: &RunFolder) -> Result<Vec<String>> {
    column(&folder.table("items")?.select(&[ITEM_ID])?, ITEM_ID)
}

fn rows_of(folder: &RunFolder, table: &str, item: &str) -> Result<RecordBatch> {
    let table = folder.table(table)?;
    let batches = table.scan(&column_names(&table.schema()))?;
    stack_all(batches.map(|batch| rows_where(&batch?, ITEM_ID, |id| id == item)).try_collect()?)
}

/// The calls, each with its number before it.
fn step_list(steps: &[(usize, &CallRow)]) -> Result<RecordBatch> {
    let calls = CallRow::to_batch(&steps.iter().map(|(_, call)| (*call).clone()).collect_vec());
    let numbers = usize::to_array(steps.iter().map(|(number, _)| Some(number)));
    let columns = STEP_COLUMNS.map(|name| array(&calls, name).map(|array| (name, array.clone())));
    let columns: Vec<_> = [Ok(("step", numbers))].into_iter().chain(columns).try_collect()?;
    Ok(RecordBatch::try_from_iter(columns)?)
}
