//! `svep show`: what a run holds, down to one prompt and its reply.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use itertools::Itertools;
use serde::Serialize;

use super::output::{self, notice};
use super::{Exit, Format};
use crate::graph::{CallRow, ITEM_ID};
use crate::journal::{CitedMessage, Exchange, Index, Intent, RunFolder};
use crate::model::{self, Reply, Speaker, ToolCall};
use crate::table::{Column, Row, array, column, column_names, conform, row, stack, text_at};
use crate::{CellKey, Error, Result, bail};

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
        let ids: Vec<String> = column(&folder.table("items")?.select(&[ITEM_ID])?, ITEM_ID)?;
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
        let ids: Vec<String> = column(&folder.table("items")?.select(&[ITEM_ID])?, ITEM_ID)?;
        let more = if ids.len() > ITEMS { ", ..." } else { "" };
        notice(format_args!(
            "\nAdd an item to see its steps: {}{more}",
            ids.iter().take(ITEMS).join(", ")
        ));
    }
    Ok(Exit::Success)
}

fn rows_of(folder: &RunFolder, table: &str, item: &str) -> Result<RecordBatch> {
    let table = folder.table(table)?;
    let of_item = |batch: Result<RecordBatch>| {
        let batch = batch?;
        let ids = array(&batch, ITEM_ID)?;
        let keep: BooleanArray =
            (0..ids.len()).map(|row| Some(text_at(ids, row) == Some(item))).collect();
        Ok(filter_record_batch(&batch, &keep)?)
    };
    stack(
        table.scan(&column_names(&table.schema()))?.map(of_item).collect::<Result<Vec<_>>>()?,
        &table.schema(),
    )
}

/// The calls, each with its number before it.
fn step_list(steps: &[(usize, &CallRow)]) -> Result<RecordBatch> {
    let calls = CallRow::to_batch(&steps.iter().map(|(_, call)| (*call).clone()).collect_vec());
    let numbers = usize::to_array(steps.iter().map(|(number, _)| Some(number)));
    let columns = STEP_COLUMNS.map(|name| array(&calls, name).map(|array| (name, array.clone())));
    let columns: Vec<_> = [Ok(("step", numbers))].into_iter().chain(columns).try_collect()?;
    Ok(RecordBatch::try_from_iter(columns)?)
}

/// One request and its reply, as the journal has them.
#[derive(Serialize)]
struct Step {
    step: usize,
    cell: CellKey,
    node: Arc<str>,
    place: model::Step,
    provider: String,
    model: String,
    messages: Vec<Message>,
    reply: Option<Reply>,
}

#[derive(Serialize)]
struct Message {
    role: Speaker,
    text: String,
    tool_calls: Vec<ToolCall>,
}

impl Step {
    /// Reads the steps with these numbers among an item's `calls`.
    fn read(
        folder: &RunFolder,
        calls: &[CallRow],
        numbers: impl Iterator<Item = usize>,
    ) -> Result<Vec<Self>> {
        let index = folder.journal_part(calls.iter().map(|call| call.call_key))?;
        let exchange = |number: usize| {
            let CallRow { call_key, at, .. } = calls[number - 1];
            let is_alike = |other: &&CallRow| (other.call_key, other.at) == (call_key, at);
            let earlier_tries = calls[..number - 1].iter().filter(is_alike).count();
            let tries = index.exchanges(call_key)?.into_iter();
            let exchange =
                tries.filter(|it| it.reply.as_ref().map(|it| it.at) == at).nth(earlier_tries);
            Ok((
                number,
                exchange.ok_or_else(|| Error::new(format!("the journal lacks step {number}")))?,
            ))
        };
        let exchanges = numbers.map(exchange).collect::<Result<Vec<_>>>()?;
        let messages = exchanges.iter().flat_map(|(_, exchange)| &exchange.intent.messages);
        let cited = messages.flat_map(|message| &message.blocks).map(|(_, hash)| *hash);
        let blocks = folder.journal_part(cited)?;
        exchanges
            .into_iter()
            .map(|(number, exchange)| Self::new(number, &calls[number - 1], exchange, &blocks))
            .collect()
    }

    /// The place is the row's, since the call may have moved from where it was sent.
    fn new(number: usize, row: &CallRow, exchange: Exchange, index: &Index) -> Result<Self> {
        let Exchange { intent: Intent { provider, model, messages, .. }, reply, .. } = exchange;
        let CallRow { item_id, variant, repeat, node, .. } = row.clone();
        let CallRow { phase, role, part, round, run, attempt, turn, .. } = row.clone();
        let cell = CellKey { item_id, variant, repeat };
        let place = model::Step { phase, role, part, round, run, attempt, turn };
        let message = |CitedMessage { speaker, blocks, tool_calls }| {
            let shown = |(name, hash): &(std::sync::Arc<str>, crate::Hash)| {
                let is_file = name.starts_with("image/") || &**name == "application/pdf";
                if is_file { Ok(format!("[{name} {hash}]")) } else { index.block(*hash) }
            };
            let text: Result<_> = blocks.iter().map(shown).collect();
            text.map(|text| Message { role: speaker, text, tool_calls })
        };
        let messages = messages.into_iter().map(message).try_collect()?;
        Ok(Self { step: number, cell, node, place, provider, model, messages, reply })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn section(
            f: &mut fmt::Formatter<'_>,
            title: impl fmt::Display,
            text: &str,
            calls: &[ToolCall],
        ) -> fmt::Result {
            writeln!(f, "--- {title} ---\n{text}")?;
            calls.iter().try_for_each(|call| writeln!(f, "{}({})", call.name, call.arguments))
        }

        let Self { step, cell, node, provider, model, .. } = self;
        let model::Step { run, attempt, turn, .. } = self.place;
        write!(f, "=== step {step}: {} ({provider}:{model}), {node}, ", cell.variant)?;
        writeln!(f, "run {run}, attempt {attempt}, turn {turn} ===")?;
        for Message { role, text, tool_calls } in &self.messages {
            section(f, role, text, tool_calls)?;
        }
        let Some(Reply { outcome, said, error, .. }) = &self.reply else {
            return writeln!(f, "--- reply: lost ---");
        };
        section(f, format_args!("reply: {outcome}"), &said.text, &said.tool_calls)?;
        error.iter().try_for_each(|error| writeln!(f, "({error})"))
    }
}
