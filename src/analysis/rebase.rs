//! A finished run's statistics against another baseline, from its tables alone.

use arrow::array::Float64Array;
use itertools::Itertools;

use super::comparison::{read_column, rule};
use super::estimates::{Statistics, baseline_first};
use super::measured::Measured;
use super::{PrimaryRow, SliceRow};
use crate::graph::{SHARED, Scoring};
use crate::journal::RunFolder;
use crate::score::{Grid, Metric, Readings, Results};
use crate::{Error, Result};

/// What the run would have found with `--baseline`.
pub fn rebased(run: &RunFolder, baseline: &str) -> Result<Statistics> {
    let (measured, comparison) = (Measured::read(run)?, run.table("comparison")?);
    let variants = baseline_first(measured.compared(), Some(baseline))?;
    let grid = measured.grid(&variants, &comparison)?;

    let schema = comparison.schema();
    let rule = rule(&schema).ok_or_else(|| {
        let error = Error::new("this run's tables do not say how its cells were compared");
        error.hint(format!(
            "`svep resume {}` writes them again, and sends no call",
            run.dir.display()
        ))
    })?;
    let mut results = Results::new(&grid, &rule, Some(&comparison))?;
    results.readings = read_column(&schema).map(|it| Readings::stored(&results, it)).transpose()?;

    let relative = results.agreement().into_iter().chain(results.metrics()?).collect_vec();
    let metric = |name: &String| {
        let made_anew = relative.iter().find(|metric| metric.name == *name);
        made_anew.cloned().or_else(|| stored(&measured, name, &grid))
    };
    let metrics = measured.metrics().filter_map(metric).collect_vec();
    Statistics::new(&metrics, &results, &run.table("items")?, &asked(run)?, measured.seed)
}

fn stored(measured: &Measured, name: &str, grid: &Grid<'_>) -> Option<Metric> {
    let row = measured.summary.iter().find(|row| row.metric == name)?;
    let values: Vec<_> =
        grid.variants.iter().map(|it| measured.values(it, name)).collect::<Option<_>>()?;
    // A preference was asked against the run's own baseline, which has none itself.
    grid.variants.iter().try_for_each(|it| measured.row(it, name).map(drop))?;
    let difference = measured.differences.iter().find(|row| row.metric == name);
    Some(Metric {
        better: row.good_direction(),
        shared: measured.row(SHARED, name).and_then(|_| measured.values(SHARED, name)),
        exempt: difference.map_or(grid.items - row.n, |it| grid.items - it.n_pairs - it.n_dropped),
        left_out: row.n_left_out,
        ..Metric::new(name, row.unit, values.iter().flatten().collect::<Float64Array>())
    })
}

/// The run's own `--primary`, `--margin` and `--by`.
fn asked(run: &RunFolder) -> Result<Scoring> {
    let primary = run.table("primary")?.rows::<PrimaryRow>()?.pop();

    let (primary, margin) = primary.map(|row| (row.metric, row.margin)).unzip();
    let by = run.rows::<SliceRow>("slices")?.into_iter().map(|row| row.column).dedup().collect();
    let stop_early = run.manifest.arguments["stop_early"] == true;
    Ok(Scoring { primary, margin, by, stop_early, ..Scoring::default() })
}
