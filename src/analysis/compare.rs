//! The operator `compare`.

use arrow::array::{Array, AsArray};
use itertools::Itertools;

use super::comparison::{comparison, item_metrics};
use super::estimates::{Statistics, baseline_first};
use super::{DifferenceRow, PrimaryRow, SliceRow, SummaryRow};
use crate::graph::{ITEM_ID, Node, Operator, Tables};
use crate::score::{
    CheckErrorRow, ClassRow, Config, ConfusionRow, GradeRow, Grid, Metric, PreferenceRow, Results,
    Scores,
};
use crate::table::Row;
use crate::{Error, Result};

/// The operators of this module.
pub const OPERATORS: &[Operator] = &[Operator::table("compare", compare)
    .reading(|_| Ok(["items", "cells", "calls"].map(String::from).into()))];

/// Scores the tables on a `compare` node's ports.
pub(super) fn with_scores<T>(
    node: &Node<'_>,
    work: impl FnOnce(Scores<'_>, Vec<Metric>) -> Result<T>,
) -> Result<T> {
    let (config, run): (Config, _) = (node.config()?, node.run);
    let results = node.has("results").then(|| node.table("results")).transpose()?;
    if results.is_some() && config.where_null.is_empty() {
        node.expect_row_per_cell("results")?;
    }
    let (items, cells, calls) = (node.table("items")?, node.table("cells")?, node.table("calls")?);
    let variants = run.variants.iter().map(|it| it.name.clone()).collect();
    let variants = baseline_first(variants, run.scoring.baseline.as_deref())?;
    let ids = items.select(&[ITEM_ID])?;
    let ids = ids.column(0).as_string::<i32>();

    // Before any cell has run, only the tables' columns and the metrics' names are wanted.
    let ids = ids.slice(0, if cells.num_rows()? == 0 { 0 } else { ids.len() });
    let grid = Grid::new(&ids, &variants, run.repeats as usize).with_statuses(&cells)?;
    let scores = Scores::new(Results::new(&grid, &config, results.as_ref())?, node)?;
    let metrics = scores.metrics(&cells, &calls, node)?;
    work(scores, metrics)
}

fn compare(node: &Node<'_>) -> Result<Tables> {
    with_scores(node, |scores, metrics| {
        let (run, asked) = (node.run, &node.run.scoring);
        scores.notices.iter().for_each(|text| run.notice(text));
        let metrics = scores.with_labels(metrics, run)?;
        if let Some(name) = metrics.iter().map(|metric| &metric.name).duplicates().next() {
            let error = Error::new(format!("there are two metrics called `{name}`"));
            return Err(error.hint("give your own another name"));
        }
        let Statistics { summary, differences, primary, slices } =
            Statistics::new(&metrics, &scores.results, &node.table("items")?, asked, run.seed)?;

        let mut tables = vec![
            ("comparison", comparison(&scores)?),
            ("summary", SummaryRow::to_batch(&summary)),
            ("differences", DifferenceRow::to_batch(&differences)),
            ("item_metrics", item_metrics(scores.results.grid, &metrics)?),
            ("primary", PrimaryRow::to_batch(&primary)),
        ];
        if let Some((classes, confusion)) =
            scores.grades.as_ref().and_then(|it| it.class_tables(&scores.results))
        {
            tables.push(("classes", ClassRow::to_batch(&classes)));
            tables.push(("confusion", ConfusionRow::to_batch(&confusion)));
        }
        tables.extend((!asked.by.is_empty()).then(|| ("slices", SliceRow::to_batch(&slices))));
        tables.extend(
            (!asked.judged.is_empty()).then(|| ("grades", GradeRow::to_batch(&scores.judged))),
        );
        if !asked.checks.is_empty() {
            let errors = scores.checks.iter().flat_map(|it| it.error_rows(scores.results.grid));
            tables.push(("check_errors", CheckErrorRow::to_batch(&errors.collect_vec())));
        }
        let preferences = || ("preferences", PreferenceRow::to_batch(&scores.preferences));
        tables.extend((!asked.preferred.is_empty()).then(preferences));
        Ok(tables)
    })
}
