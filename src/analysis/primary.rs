//! `--primary METRIC --margin X`: can this variant stand in for the baseline?

use super::grid::Grid;
use super::metric::Metric;
use super::stats::Resampler;
use super::{Margin, PrimaryRow, Unit};
use crate::{Error, Result};

/// A verdict for each variant but the baseline, or none if neither flag was given.
pub fn verdicts(
    (name, margin): (Option<&str>, Option<f64>),
    metrics: &[Metric],
    grid: &Grid<'_>,
    resampler: Resampler,
) -> Result<Vec<PrimaryRow>> {
    let (name, margin) = match (name, margin) {
        (None, None) => return Ok(Vec::new()),
        (Some(name), Some(margin)) => (name, margin),
        _ => {
            return Err(Error::new("--primary and --margin go together")
                .hint("for example: --primary accuracy --margin 0.02"));
        }
    };
    let metric = usable(name, margin, metrics, grid)?;
    let row = |variant| {
        let pairs = metric.pairs(grid, variant);
        let sample = metric.sample(&pairs);
        let verdict = Margin::judge(sample.interval(resampler), margin);
        let is_open = verdict == Margin::Undecided;
        PrimaryRow {
            variant: grid.variants[variant].clone(),
            metric: name.to_owned(),
            margin,
            verdict,
            n_pairs: pairs.len(),
            items_needed: is_open.then(|| sample.items_to_decide(margin)).flatten(),
        }
    };
    Ok((1..grid.variants.len()).map(row).collect())
}

fn usable<'a>(
    name: &str,
    margin: f64,
    metrics: &'a [Metric],
    grid: &Grid<'_>,
) -> Result<&'a Metric> {
    if grid.variants.len() < 2 {
        return Err(Error::new("there is no variant to compare with the baseline")
            .hint("add a second --variant"));
    }
    let paired = || metrics.iter().filter(|metric| metric.is_paired());
    let Some(metric) = paired().find(|metric| metric.name == name) else {
        return Err(unknown_metric(name, paired().map(|metric| &metric.name)));
    };
    if !(margin > 0.0 && margin.is_finite()) {
        return Err(Error::new(format!("a margin must be above 0, and this is {margin}")));
    }
    if metric.unit == Unit::Rate && margin >= 1.0 {
        return Err(Error::new(format!("`{name}` runs from 0 to 1, so all is within {margin}"))
            .hint(format!("for {margin} percentage points, write --margin {}", margin / 100.0)));
    }
    Ok(metric)
}

/// The error for a metric that the run does not have.
pub fn unknown_metric<'a>(name: &str, known: impl Iterator<Item = &'a String>) -> Error {
    let known: Vec<_> = known.collect();
    if matches!(name, "accuracy" | "mae" | "coverage") && !known.iter().any(|it| *it == "accuracy")
    {
        return Error::new(format!("unknown metric `{name}`")).hint("it needs --truth");
    }
    Error::unknown("metric", name, known)
}
