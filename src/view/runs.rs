//! What is said of whole runs: their list, their overviews and diffs, their graphs and their tables.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::catalog::{Catalog, Opened, open_within};
use super::items::Window;
use super::routes::Nothing;
use crate::analysis::{SummaryRow, gradable};
use crate::browse::Items;
use crate::graph::ITEM_ID;
use crate::journal::RunFolder;
use crate::report::{diff_html, metric_label, overview_html};
use crate::score::Bill;
use crate::table::{Row, array, column_names, text_at, value_rows};
use crate::{Result, Status};

/// Every run, the newest first, and why any could not be read.
pub fn list(catalog: &Catalog, _: Nothing) -> Result<Value> {
    let opened = catalog.list().into_iter().map(|dir: PathBuf| open_within(&dir));
    let (mut folders, unreadable): (Vec<_>, Vec<_>) = opened.partition_result();
    folders.sort_by_key(|folder| std::cmp::Reverse(folder.manifest.started_at));
    let entry = |(folder, name): (&RunFolder, String)| {
        let mut entry = facts(folder, &name);
        // A run that is publishing its tables right now is listed without its figures.
        entry["metrics"] = metrics(folder).unwrap_or_default().into();
        entry
    };
    let runs: Vec<_> = folders.par_iter().zip(RunFolder::names(&folders)).map(entry).collect();
    Ok(
        json!({ "runs": runs, "unreadable": unreadable.iter().map(ToString::to_string).collect_vec() }),
    )
}

fn facts(folder: &RunFolder, name: &str) -> Value {
    let manifest = &folder.manifest;
    let state = match () {
        () if folder.is_running() => "running",
        () if manifest.completed => "completed",
        () if manifest.cells.contains_key(&Status::Waiting) => "waiting",
        () => "unfinished",
    };
    json!({
        "name": name,
        "dir": folder.dir,
        "pipeline": manifest.pipeline,
        "state": state,
        "started_at": manifest.started_at,
        "published_at": manifest.published_at,
        "variants": manifest.variants.iter().map(|it| &it.name).collect_vec(),
        "cells": manifest.cells,
    })
}

fn metrics(folder: &RunFolder) -> Result<Vec<Value>> {
    let rows: Vec<SummaryRow> = folder.rows("summary")?;
    let entry = |row: &SummaryRow| {
        json!({
            "variant": row.variant, "metric": row.metric, "label": metric_label(&row.metric),
            "unit": row.unit, "is_check": row.is_check(), "n": row.n,
            "estimate": row.estimate, "ci_low": row.ci_low, "ci_high": row.ci_high,
        })
    };
    Ok(rows.iter().filter(|row| row.estimate.is_some()).map(entry).collect())
}

/// A run's state, and which views it has.
pub fn about(run: &Arc<Opened>, _: &Catalog, _: Nothing) -> Result<Value> {
    let (manifest, mut about) = (&run.folder.manifest, facts(&run.folder, &run.name));
    let is_published = manifest.published_at.is_some();
    let has_questions = is_published && run.folder.table("questions")?.num_rows()? > 0;
    about["tables"] = json!(if is_published { &manifest.tables[..] } else { &[] });
    about["nodes"] = json!(manifest.nodes);
    let has_items = Items::exist_in(&run.folder);
    about["has_items"] = has_items.into();
    about["has_checks"] = (has_items && !gradable(&run.folder)?.is_empty()).into();
    about["has_questions"] = has_questions.into();
    Ok(about)
}

pub fn overview(run: &Arc<Opened>, catalog: &Catalog, _: Nothing) -> Result<Value> {
    let html =
        run.overview.get_or_init(|| overview_html(&run.folder, &run.name, &catalog.registry));
    run.warm();
    Ok(json!({ "html": html.clone()? }))
}

#[derive(Deserialize)]
pub struct Pair {
    old: String,
    new: String,
}

pub fn diff(catalog: &Catalog, Pair { old, new }: Pair) -> Result<Value> {
    let (before, after) = (catalog.open(&old)?, catalog.open(&new)?);
    let diff = after.diff_from(&before.folder)?;
    Ok(json!({
        "changes": value_rows(&Row::to_batch(&diff.changes)),
        "cautions": diff.cautions,
        "html": diff_html(&diff, [&before.folder, &after.folder], [&old, &new])?,
    }))
}

/// What one variant's used calls at one node came to.
#[derive(Serialize)]
struct Spend {
    node: String,
    variant: String,
    phase: String,
    calls: u64,
    /// Null if any call's is unknown, as is the cost.
    tokens: Option<i64>,
    cost_usd: Option<f64>,
}

pub fn graph(run: &Arc<Opened>, _: &Catalog, _: Nothing) -> Result<Value> {
    const NAMES: [&str; 3] = ["node", "variant", "phase"];
    let mut spends = IndexMap::<[String; 3], Spend>::new();
    for batch in run.folder.table("calls")?.scan(&[&NAMES[..], &Bill::COLUMNS].concat())? {
        let batch = batch?;
        let names: Vec<_> = NAMES.iter().map(|name| array(&batch, name)).try_collect()?;

        let mut places = foldhash::HashMap::default();
        for (row, bill) in Bill::of(&batch)?.enumerate() {
            let (tokens, cost_usd) = match bill {
                Bill::Unused => continue,
                Bill::Free => (Some(0), Some(0.0)),
                Bill::Paid { tokens, cost_usd } => (tokens, cost_usd),
            };
            let key = [0, 1, 2].map(|it| text_at(names[it], row).unwrap_or_default());
            let place = *places.entry(key).or_insert_with(|| {
                let [node, variant, phase] = key.map(str::to_owned);
                let entry = spends.entry(key.map(str::to_owned));
                let place = entry.index();
                entry.or_insert(Spend {
                    node,
                    variant,
                    phase,
                    calls: 0,
                    tokens: Some(0),
                    cost_usd: Some(0.0),
                });
                place
            });
            let spend = &mut spends[place];
            spend.calls += 1;
            spend.tokens = [spend.tokens, tokens].into_iter().sum();
            spend.cost_usd = [spend.cost_usd, cost_usd].into_iter().sum();
        }
    }
    spends.sort_by(|_, a, _, b| b.tokens.cmp(&a.tokens));
    Ok(json!({ "nodes": run.folder.manifest.nodes, "spends": spends.values().collect_vec() }))
}

#[derive(Deserialize)]
pub struct Rows {
    name: String,
    /// Only the rows of this item.
    item: Option<String>,
    offset: Option<usize>,
    limit: Option<usize>,
}

/// A page of any table's rows.
pub fn table(run: &Arc<Opened>, _: &Catalog, asked: Rows) -> Result<Value> {
    let table = run.folder.table(&asked.name)?;
    let schema = table.schema();
    let rows = match asked.item.as_deref().filter(|_| schema.index_of(ITEM_ID).is_ok()) {
        Some(item) => table.find([ITEM_ID], |[id]| id == Some(item))?,
        None => (0..table.num_rows()?).collect(),
    };
    let columns = column_names(&schema);
    let page = table.pick(&columns, Window::new(asked.offset, asked.limit)?.of(&rows))?;
    Ok(json!({ "columns": columns, "matches": rows.len(), "rows": value_rows(&page) }))
}
