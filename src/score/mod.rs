//! From a pipeline's results to metrics: answers are read, held against the truth, and checked.
//!
//! A `grid` gives each cell a position. `results` holds what the pipeline left for each, and
//! `readings` the answer that [`read`] finds in it. From those, `grades`, `classes`, `checks`
//! and `spend` each give `metric`s, which hold one value per variant and item. Nothing here
//! calls a model or knows any statistics, so all of it can be added to a finished run for free.

mod checks;
mod classes;
mod config;
mod grades;
mod grid;
mod metric;
pub mod read;
mod readings;
mod results;
mod spend;
mod truth;
mod values;

use std::sync::Arc;

pub use checks::Checked;
#[cfg(test)]
pub(crate) use classes::macro_f1_values;
pub use classes::{ClassRow, ConfusionRow};
pub(crate) use config::Config;
pub(crate) use grades::Grades;
pub(crate) use grid::{Grid, mean};
pub(crate) use metric::Metric;
pub use metric::{Better, Unit, is_mean, is_yardstick};
pub(crate) use readings::Readings;
pub(crate) use results::Results;

use crate::graph::Context;
use crate::table::Table;
use crate::{Result, Status};
use truth::Truth;

/// All that is known of a run's cells before any statistics.
pub(crate) struct Scores<'a> {
    pub results: Results<'a>,
    pub grades: Option<Grades<'a>>,
    pub checks: Vec<Checked>,
}

impl<'a> Scores<'a> {
    /// Reads, grades and checks the results. `items` are in the grid's order.
    pub fn new(mut results: Results<'a>, items: &Table, run: &Context) -> Result<Self> {
        let all_items = run.scoring.all_items.get_or_init(|| items.clone());
        let read = |source| Truth::read(source, all_items, results.grid, run);
        let truth = run.scoring.truth.as_deref().map(read).transpose();
        let (truth, labels) = truth.map_err(|error| error.at("--truth"))?.unzip();
        results.readings = Readings::new(&results, truth.as_ref(), labels, &run.scoring)?;
        let grades = truth.map(|truth| Grades::new(truth, &results)).transpose()?;
        let checks = checks::run(&results, grades.as_ref(), items, run)?;
        Ok(Self { results, grades, checks })
    }

    /// Every metric, those of quality first.
    pub fn metrics(
        &self,
        cells: &Table,
        calls: &Table,
        phases: &[Arc<str>],
    ) -> Result<Vec<Metric>> {
        let Self { results, grades, checks } = self;
        let grid = results.grid;
        let first_try_failed = grid.by_cell(cells, "first_try_failed", false)?;
        let rate = |name, rates| Metric::new(name, Unit::Rate, rates);
        let ended = |status: Status| grid.rates(|cell| grid.status[cell] == status);
        let metrics = itertools::chain!(
            grades.iter().flat_map(|grades| grades.metrics(results)),
            checks.iter().map(|check| check.metric(grid)),
            results.readings.iter().map(|readings| readings.unread_rate(grid, grades.as_ref())),
            results.agreement(),
            results.metrics()?,
            [
                rate("done_rate", ended(Status::Done)),
                rate("stopped_rate", ended(Status::Stopped)),
                rate("failed_rate", ended(Status::Failed)),
                rate("first_try_failed_rate", grid.rates(|cell| first_try_failed[cell])),
            ],
            spend::metrics(grid, calls, phases)?,
        );
        Ok(metrics.collect())
    }
}
