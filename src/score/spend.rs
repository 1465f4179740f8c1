//! Tokens, cost and model time per item, from the calls that the results rest on.

use std::sync::Arc;

use arrow::array::{AsArray, Float64Array, RecordBatch};
use arrow::datatypes::Float64Type;

use super::bill::Bill;
use super::grid::{Grid, KEY, mean};
use super::metric::{Metric, Unit};
use crate::Result;
use crate::graph::ITEM_ID;
use crate::table::{Table, array};

/// Sums are kept in whole steps of these sizes, so that the order of the calls cannot change them.
const STEPS_PER_USD: f64 = 1e12;
const STEPS_PER_MS: f64 = 1e6;

/// `None` stands for no call.
struct Sums {
    /// By cell, `shared` included.
    cells: Vec<Option<Sum>>,
    /// Of the calls that belong to no item, such as those of a node with `scope = "run"`.
    whole_run: Option<Sum>,
}

#[derive(Clone, Copy)]
enum Sum {
    Known(i64),
    Unknown,
}

impl Sums {
    fn new(grid: &Grid<'_>) -> Self {
        Self { cells: vec![None; grid.cells() + grid.items * grid.repeats], whole_run: None }
    }

    fn add(&mut self, cell: Option<usize>, steps: Option<i64>) {
        let sum = cell.map_or(&mut self.whole_run, |cell| &mut self.cells[cell]);
        *sum = Some(match (sum.unwrap_or(Sum::Known(0)), steps) {
            (Sum::Known(sum), Some(steps)) => Sum::Known(sum.saturating_add(steps)),
            _ => Sum::Unknown,
        });
    }

    /// One unknown call makes its whole variant unknown: a mean of only the cells that happen to
    /// be known, such as those that made no call, would be too low.
    fn metric(&self, name: &str, unit: Unit, steps: f64, grid: &Grid<'_>, shared: bool) -> Metric {
        let per_variant = (grid.items * grid.repeats).max(1);
        let is_unknown = |cell: usize| {
            matches!(self.cells[cell], Some(Sum::Unknown))
                && (cell >= grid.cells() || grid.is_finished(cell))
        };
        let known: Vec<bool> = (0..self.cells.len())
            .step_by(per_variant)
            .map(|first| !(first..first + per_variant).any(is_unknown))
            .collect();
        let amount = |sum: Option<Sum>| match sum {
            Some(Sum::Known(sum)) => Some(sum as f64 / steps),
            Some(Sum::Unknown) => None,
            None => Some(0.0),
        };
        let value = |cell: usize| amount(self.cells[cell]).filter(|_| known[cell / per_variant]);
        let shared = shared.then(|| shared_means(grid, value, amount(self.whole_run)));
        Metric { shared, ..Metric::new(name, unit, grid.means(value)) }
    }
}

/// Shared work is done once per item, and is complete when a cell that needs it has finished.
/// Those items bear equal parts of what was done once for the `whole_run`.
fn shared_means(
    grid: &Grid<'_>,
    value: impl Fn(usize) -> Option<f64>,
    whole_run: Option<f64>,
) -> Float64Array {
    let of_item = |(item, unit): (usize, usize)| {
        let cells =
            (item..grid.units().end).step_by(grid.items).flat_map(|unit| grid.cells_of(unit));
        let complete = cells.into_iter().any(|cell| grid.is_finished(cell));
        let per_repeat = mean(grid.cells_of(unit).filter_map(&value)).filter(|_| complete)?;
        Some(per_repeat * grid.repeats as f64)
    };
    let own: Vec<_> = grid.units_of(grid.variants.len()).enumerate().map(of_item).collect();
    let items = own.iter().flatten().count() as f64;
    own.into_iter().map(|own| Some(own? + whole_run? / items)).collect()
}

struct Spend<'a> {
    phases: &'a [Arc<str>],
    tokens: Sums,
    phase_tokens: Vec<Sums>,
    cost: Sums,
    time: Sums,
}

impl Spend<'_> {
    fn add(&mut self, grid: &Grid<'_>, calls: &RecordBatch) -> Result<()> {
        let rows = itertools::izip!(
            grid.locate(calls)?,
            array(calls, ITEM_ID)?.as_string::<i32>(),
            array(calls, "phase")?.as_string::<i32>(),
            Bill::of(calls)?,
            array(calls, "latency_ms")?.as_primitive::<Float64Type>(),
        );
        for (cell, item, phase, bill, latency) in rows {
            let Bill::Paid { tokens, cost_usd } = bill else { continue };
            if cell.is_none() && item != Some("") {
                continue;
            }
            self.tokens.add(cell, tokens);
            if let Some(phase) = self.phases.iter().position(|known| Some(&**known) == phase) {
                self.phase_tokens[phase].add(cell, tokens);
            }
            self.cost.add(cell, cost_usd.map(|usd| (usd * STEPS_PER_USD).round() as i64));
            self.time.add(cell, latency.map(|ms| (ms * STEPS_PER_MS).round() as i64));
        }
        Ok(())
    }
}

/// `tokens_per_item`, the same for each phase, `cost_per_item` and `latency_s`.
pub fn metrics(grid: &Grid<'_>, calls: &Table, phases: &[Arc<str>]) -> Result<Vec<Metric>> {
    let sums = || Sums::new(grid);
    let phase_tokens = phases.iter().map(|_| sums()).collect();
    let mut spend = Spend { phases, tokens: sums(), phase_tokens, cost: sums(), time: sums() };
    for batch in calls.scan(&[&KEY[..], &Bill::COLUMNS, &["phase", "latency_ms"]].concat())? {
        spend.add(grid, &batch?)?;
    }
    let Sums { cells, whole_run } = &spend.tokens;
    let shared = cells[grid.cells()..].iter().chain([whole_run]).any(Option::is_some);
    let metric =
        |name: &str, sums: &Sums, unit, steps| sums.metric(name, unit, steps, grid, shared);
    let mut metrics = vec![metric("tokens_per_item", &spend.tokens, Unit::Tokens, 1.0)];
    for (phase, sums) in phases.iter().zip(&spend.phase_tokens) {
        metrics.push(metric(&format!("tokens_per_item.{phase}"), sums, Unit::Tokens, 1.0));
    }
    metrics.push(metric("cost_per_item", &spend.cost, Unit::Usd, STEPS_PER_USD));
    metrics.push(metric("latency_s", &spend.time, Unit::Seconds, STEPS_PER_MS * 1e3));
    Ok(metrics)
}
