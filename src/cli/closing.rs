//! How a run ends: its summary, what it spent, what to do next, and the exit code.

use itertools::Itertools;
use serde_json::json;

use super::output::{self, notice};
use super::{Exit, Format};
use crate::analysis::junit;
use crate::graph::QuestionRow;
use crate::journal::{ReportPlace, RunFolder};
use crate::report::Report;
use crate::run::{Arguments, Finished};
use crate::table::json_rows;
use crate::{Registry, Result, Status, Tokens};

pub(super) fn close(finished: Finished, format: Format, registry: &Registry) -> Result<Exit> {
    let folder = &finished.folder;
    let main_table = || {
        folder
            .table(if folder.has("summary") { "summary" } else { &folder.manifest.tables[0] })?
            .load()
    };
    match format {
        Format::Table => output::print(Report::of(folder, registry).closing()?.trim_end())?,
        Format::Markdown => output::print(&Report::of(folder, registry).summary_markdown()?)?,
        Format::Csv => format.print(&main_table()?)?,
        Format::Json => output::print_json(&json!({
            "dir": folder.dir,
            "completed": folder.manifest.completed,
            "cells": folder.manifest.cells,
            "calls_sent": finished.sent,
            "calls_replayed": finished.replayed,
            "spent_usd": finished.spent.cost(),
            "spent_usd_at_most": finished.spent.greatest_cost(),
            "guards": finished.verdicts,
            "variants": folder.manifest.variants,
            "summary": json_rows(&main_table()?),
            "tokens": json_rows(&folder.table("tokens")?.load()?),
        }))?,
    }

    notice(format_args!("\n{}", account(&finished)));
    finished.verdicts.iter().for_each(notice);
    if let Some(path) = Arguments::stored_in(folder)?.junit {
        junit(&path, &finished.verdicts, folder.manifest.completed)?;
    }
    finished.notices.iter().for_each(|text| notice(format_args!("note: {text}")));
    let has = |status| folder.manifest.cells.contains_key(&status);
    let exit = match () {
        () if finished.interrupted => Exit::Interrupted,
        () if !folder.manifest.completed => Exit::Unfinished,
        () if has(Status::Failed) || !finished.failures.is_empty() => Exit::Failed,
        () if finished.verdicts.iter().any(|verdict| verdict.failed) => Exit::Failed,
        () => Exit::Success,
    };
    finished.failures.iter().cloned().for_each(output::report_error);
    notice(next_steps(folder)?);
    Ok(exit)
}

fn account(Finished { folder, sent, replayed, spent, .. }: &Finished) -> String {
    let calls = format!("{sent} calls sent, {replayed} replayed");
    if folder.manifest.variants.is_empty() {
        return format!("{calls}.");
    }
    let cells =
        folder.manifest.cells.iter().map(|(status, cells)| format!("{cells} {status}")).join(", ");
    let cost = match (spent.cost(), spent.unpriced_calls()) {
        _ if folder.manifest.models().all(|variant| variant.stand_in) => {
            "no language model was called".to_owned()
        }
        (Some(cost), 0) => cost.to_string(),
        (Some(cost), unpriced) => format!("{cost} and {unpriced} calls of unknown cost"),
        (None, _) => "cost unknown".to_owned(),
    };
    let cells = if cells.is_empty() { "none" } else { &cells };
    let tokens = match (spent.tokens(), spent.uncounted_calls()) {
        (tokens, 0) => format!("{tokens} tokens"),
        (Tokens(0), _) => "tokens unknown".to_owned(),
        (tokens, _) => format!("at least {tokens} tokens"),
    };
    let most = match spent.greatest_cost() {
        _ if spent.greatest_tokens() <= spent.tokens() => String::new(),
        Some(cost) => format!(" With unknown bills at their reservations: at most {cost}."),
        None => format!(
            " With unknown bills at their reservations: at most {} tokens.",
            spent.greatest_tokens()
        ),
    };
    format!("Cells: {cells}. {calls}. Spent in all: {tokens}, {cost}.{most}")
}

fn next_steps(folder: &RunFolder) -> Result<String> {
    let dir = folder.dir.to_string_lossy();
    let dir = shlex::try_quote(&dir).unwrap_or(dir.clone());
    let has = |status| folder.manifest.cells.contains_key(&status);
    let open_questions = !QuestionRow::open_in(folder)?.is_empty();
    let steps = [
        (open_questions, format!("svep review {dir}"), "answer what waits for a person"),
        (
            has(Status::Pending) || (has(Status::Waiting) && !open_questions),
            format!("svep resume {dir}"),
            "continue; only missing calls are paid for",
        ),
        (
            has(Status::Failed),
            format!("svep resume {dir} --retry-failed"),
            "start the failed cells over",
        ),
        (true, format!("svep view {dir}"), "go through the items in a browser"),
        (true, format!("{dir}/report.html"), "the report"),
        (true, format!("svep show {dir}"), "its tables, prompts and replies"),
    ];
    let entries = folder.manifest.report.iter().flatten();
    let pages = entries.filter(|(_, entry)| entry.place == ReportPlace::Page);
    let pages =
        pages.map(|(name, _)| (true, format!("{dir}/{name}.html"), "a page to print or pass on"));
    let steps: Vec<_> = steps.into_iter().chain(pages).filter(|(applies, ..)| *applies).collect();
    let width =
        steps.iter().map(|(_, command, _)| command.chars().count()).max().unwrap_or_default();
    Ok(format!(
        "Next:\n{}",
        steps
            .iter()
            .map(|(_, command, purpose)| format!("  {command:width$}  {purpose}"))
            .join("\n")
    ))
}
