//! `svep show`: what a run holds, down to one prompt and its reply.

use std::path::PathBuf;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use itertools::Itertools;
use serde_json::json;

use super::output::{self, notice};
use super::{Exit, Format};
use crate::graph::{CallRow, ITEM_ID};
use crate::journal::{Exchange, Index, Journal, RunFolder};
use crate::model::Outcome;
use crate::table::{Row, array, column, column_names, row, stack, text_at};
use crate::{Error, Result, Tokens, VariantName};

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

row! {
    struct StepLine {
        step: usize,
        variant: VariantName,
        repeat: u32,
        phase: std::sync::Arc<str>,
        node: std::sync::Arc<str>,
        part: Option<std::sync::Arc<str>>,
        round: u32,
        run: u32,
        attempt: u32,
        turn: u32,
        outcome: Outcome,
        counted_tokens: Tokens,
        used: bool,
    }
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let folder = RunFolder::open(&self.dir)?;
        let Some(item) = &self.item else { return overview(&folder, format) };
        let ids: Vec<String> = column(&folder.table("items")?.select(&[ITEM_ID])?, ITEM_ID)?;
        let calls = CallRow::from_batch(&rows_of(&folder, "calls", item)?)?;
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
            format.print(&StepLine::to_batch(&steps.map(step_line).collect_vec()))?;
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
        print_steps(Journal::open(&self.dir)?.index(), &calls, &chosen, format)?;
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

fn step_line((step, call): (usize, &CallRow)) -> StepLine {
    let CallRow {
        variant,
        repeat,
        phase,
        node,
        part,
        round,
        run,
        attempt,
        turn,
        outcome,
        counted_tokens,
        used,
        ..
    } = call.clone();
    StepLine {
        step,
        variant,
        repeat,
        phase,
        node,
        part,
        round,
        run,
        attempt,
        turn,
        outcome,
        counted_tokens,
        used,
    }
}

fn print_steps(
    index: &Index,
    calls: &[CallRow],
    chosen: &[(usize, &CallRow)],
    format: Format,
) -> Result<()> {
    let mut documents = Vec::new();
    for &(number, call) in chosen {
        let earlier_tries =
            calls[..number - 1].iter().filter(|other| other.call_key == call.call_key).count();
        let exchange = index.exchanges(call.call_key)?.into_iter().nth(earlier_tries);
        let Exchange { intent, reply, .. } =
            exchange.ok_or_else(|| Error::new(format!("the journal lacks step {number}")))?;
        let text = |blocks: &[(_, _)]| {
            blocks.iter().map(|(_, hash)| index.block(*hash)).collect::<Result<String>>()
        };
        let texts: Vec<_> =
            intent.messages.iter().map(|message| text(&message.blocks)).try_collect()?;
        if format != Format::Table {
            let messages = intent.messages.iter().zip(texts);
            let messages = messages.map(|(message, text)| json!({"role": message.speaker, "text": text, "tool_calls": message.tool_calls}));
            documents.push(json!({"step": number, "cell": intent.cell, "node": intent.node, "place": intent.step, "provider": intent.provider, "model": intent.model, "messages": messages.collect_vec(), "reply": reply}));
            continue;
        }

        let tool_calls = |calls: &[crate::model::ToolCall]| {
            calls.iter().map(|call| format!("\n{}({})", call.name, call.arguments)).join("")
        };
        let CallRow {
            variant, node, provider, model_requested, run, attempt, turn, outcome, ..
        } = call;
        output::print(&format!(
            "=== step {number}: {variant} ({provider}:{model_requested}), {node}, run {run}, attempt {attempt}, turn {turn} ==="
        ))?;
        for (message, text) in intent.messages.iter().zip(texts) {
            output::print(&format!(
                "--- {} ---\n{text}{}",
                message.speaker,
                tool_calls(&message.tool_calls)
            ))?;
        }
        let said = reply.map(|reply| {
            format!(
                "{}{}{}",
                reply.said.text,
                tool_calls(&reply.said.tool_calls),
                reply.error.map(|error| format!("\n({error})")).unwrap_or_default()
            )
        });
        output::print(&format!("--- reply: {outcome} ---\n{}\n", said.unwrap_or_default()))?;
    }
    match format {
        Format::Table => Ok(()),
        Format::Json => output::print_json(&documents),
        Format::Csv => {
            Err(Error::new("a step is not a table").at("--format csv").hint("use --format json"))
        }
    }
}
