//! The operator `compare`.

use arrow::array::{Array, AsArray};
use rayon::prelude::*;

use super::comparison::{comparison, item_metrics};
use super::config::Config;
use super::grid::{Grid, KEY};
use super::metric::Metric;
use super::results::Results;
use super::stats::Resampler;
use super::truth::{Judge, Truth};
use super::{DifferenceRow, PrimaryRow, SummaryRow, Unit, primary, spend};
use crate::graph::{Node, Operator, Tables};
use crate::table::{Row, Table, column};
use crate::{Result, Status, VariantName};

/// The operators of this module.
pub const OPERATORS: &[Operator] = &[Operator::table("compare", compare)
    .reading(|_| Ok(["items", "cells", "calls"].map(String::from).into()))];

fn compare(node: &Node<'_>) -> Result<Tables> {
    let (config, run): (Config, _) = (node.config()?, node.run);
    let results = node.has("results").then(|| node.table("results")).transpose()?;
    let (items, cells, calls) = (node.table("items")?, node.table("cells")?, node.table("calls")?);
    let variants: Vec<VariantName> = run.variants.iter().map(|it| it.name.clone()).collect();
    let ids = items.select(&["item_id"])?;
    let ids = ids.column(0).as_string();
    let read_truth =
        |source| Truth::read(source, &items, &Grid::new(ids, &[], 0), run.columns.decimal());
    let truth = run.truth.as_deref().map(read_truth).transpose().map_err(|it| it.at("--truth"))?;

    // Before any cell has run, only the tables' columns and the metrics' names are wanted.
    let ids = ids.slice(0, if cells.num_rows()? == 0 { 0 } else { ids.len() });
    let mut grid = Grid::new(&ids, &variants, run.repeats as usize);
    let first_try_failed = read_cells(&mut grid, &cells)?;
    let results = Results::new(&grid, &config, results.as_ref())?;
    let judge = truth
        .map(|truth| Judge::new(truth, &results))
        .transpose()
        .map_err(|it| it.at("--truth"))?;

    let mut metrics = judge.as_ref().map(Judge::metrics).unwrap_or_default();
    metrics.extend(results.agreement());
    metrics.extend(results.metrics()?);
    metrics.extend(outcome_rates(&grid, &first_try_failed));
    metrics.extend(spend::metrics(&grid, &calls, node.phases)?);

    let resampler = Resampler::new(run.seed);
    let asked = (run.primary.as_deref(), run.margin);
    let primary =
        primary::verdicts(asked, &metrics, &grid, resampler).map_err(|it| it.at("--primary"))?;
    let each = || metrics.par_iter();
    let mut summary: Vec<_> = each().flat_map_iter(|it| it.summary(&grid, resampler)).collect();
    let mut differences: Vec<_> =
        each().flat_map_iter(|it| it.differences(&grid, resampler)).collect();
    let beside_agreement =
        summary.iter().position(|row| row.metric == "self_agreement").unwrap_or(0);
    let kappa = results.kappa(resampler)?;
    differences.extend(kappa.iter().map(|row| short_of_one(row, &grid)));
    summary.splice(beside_agreement..beside_agreement, kappa);

    Ok(vec![
        ("comparison", comparison(&results, judge.as_ref())?),
        ("summary", SummaryRow::to_batch(&summary)),
        ("differences", DifferenceRow::to_batch(&differences)),
        ("item_metrics", item_metrics(&grid, &metrics)?),
        ("primary", PrimaryRow::to_batch(&primary)),
    ])
}

/// Kappa is itself relative to the baseline, whose own is 1. That needs no test.
fn short_of_one(kappa: &SummaryRow, grid: &Grid<'_>) -> DifferenceRow {
    let [difference, ci_low, ci_high] =
        [kappa.estimate, kappa.ci_low, kappa.ci_high].map(|value| Some(value? - 1.0));
    DifferenceRow {
        variant: kappa.variant.clone(),
        metric: kappa.metric.clone(),
        n_pairs: kappa.n,
        n_dropped: grid.items - kappa.n,
        difference,
        ci_low,
        ci_high,
        p_value: None,
        p_adjusted: None,
        baseline: grid.variants[0].clone(),
        unit: kappa.unit,
    }
}

/// Gives the grid its statuses, and returns for each cell whether its first try failed.
fn read_cells(grid: &mut Grid<'_>, cells: &Table) -> Result<Vec<bool>> {
    let mut first_try_failed = vec![false; grid.cells()];
    for batch in cells.scan(&[&KEY[..], &["status", "first_try_failed"]].concat())? {
        let batch = batch?;
        let outcomes =
            column(&batch, "status")?.into_iter().zip(column(&batch, "first_try_failed")?);
        for (cell, outcome) in grid.locate(&batch)?.into_iter().zip(outcomes) {
            if let Some(cell) = cell.filter(|cell| *cell < grid.cells()) {
                (grid.status[cell], first_try_failed[cell]) = outcome;
            }
        }
    }
    Ok(first_try_failed)
}

fn outcome_rates(grid: &Grid<'_>, first_try_failed: &[bool]) -> [Metric; 4] {
    let rate = |name, holds: &dyn Fn(usize) -> bool| {
        Metric::new(name, Unit::Rate, grid.means(|cell| Some(holds(cell).into())))
    };
    [
        rate("done_rate", &|cell| grid.status[cell] == Status::Done),
        rate("stopped_rate", &|cell| grid.status[cell] == Status::Stopped),
        rate("failed_rate", &|cell| grid.status[cell] == Status::Failed),
        rate("first_try_failed_rate", &|cell| first_try_failed[cell]),
    ]
}
