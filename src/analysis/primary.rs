//! `--primary METRIC --margin X`: can this variant stand in for the baseline?

use super::stats::Sample;
use super::{DifferenceRow, Direction, Doubt, Margin, PrimaryRow, SummaryRow};
use crate::graph::Scoring;
use crate::score::{Better, Grid, Metric, Unit};
use crate::{Error, Result};

/// The metrics that only a run with `--truth` has.
pub const NEED_TRUTH: [&str; 5] = ["accuracy", "mae", "coverage", "macro_f1", "unread_rate"];

/// A verdict for each variant but the baseline, or none if neither flag was given.
pub fn verdicts(
    asked: &Scoring,
    metrics: &[Metric],
    grid: &Grid<'_>,
    summary: &[SummaryRow],
    differences: &[DifferenceRow],
) -> Result<Vec<PrimaryRow>> {
    let (name, margin) = match (&asked.primary, asked.margin) {
        (None, None) => return Ok(Vec::new()),
        (Some(name), Some(margin)) => (name, margin),
        _ => {
            return Err(Error::new("--primary and --margin go together")
                .hint("for example: --primary accuracy --margin 0.02"));
        }
    };
    let metric = usable(name, margin, metrics, grid)?;
    let row = |(variant, row): (usize, &DifferenceRow)| {
        let verdict = verdict(row, metric.better, margin, summary);
        let is_open = verdict.verdict == Margin::Undecided
            && objection(row, metric.better, margin, summary).is_none();
        let gaps = metric.gaps(grid, variant, 0..grid.items);
        let needed = || Sample::of_gaps(metric.unit, &gaps).items_to_decide(margin);
        PrimaryRow { items_needed: is_open.then(needed).flatten(), ..verdict }
    };
    Ok((1..).zip(differences.iter().filter(|row| row.metric == *name)).map(row).collect())
}

/// Why the figures of a difference cannot be taken at their word.
fn objection(
    row: &DifferenceRow,
    better: Option<Better>,
    margin: f64,
    summary: &[SummaryRow],
) -> Option<String> {
    let is_zero = |variant| {
        summary
            .iter()
            .any(|it| it.variant == variant && it.metric == row.metric && it.estimate == Some(0.0))
    };
    let is_hopeless = row.metric == "accuracy"
        && [row.baseline.clone(), row.variant.clone()].into_iter().all(is_zero);
    let hopeless = || {
        "neither has one right answer, so the replies and the truth may not be of a kind".to_owned()
    };
    Doubt::of(row, summary).objection(row, better, margin).or_else(|| is_hopeless.then(hopeless))
}

fn verdict(
    row: &DifferenceRow,
    better: Option<Better>,
    margin: f64,
    summary: &[SummaryRow],
) -> PrimaryRow {
    let objection = objection(row, better, margin, summary);
    let interval = row.interval().filter(|_| objection.is_none());
    let verdict = Margin::judge(interval, margin);
    let no_worse = |better| match better {
        Better::Higher => interval.is_some_and(|it| it.low >= -margin),
        Better::Lower => interval.is_some_and(|it| it.high <= margin),
    };
    let reason = match row.n_pairs {
        0 => "no item has a value on both sides",
        _ if interval.is_none() => "there are too few items for an interval",
        _ => "the interval crosses the margin",
    };
    PrimaryRow {
        variant: row.variant.clone(),
        metric: row.metric.clone(),
        margin,
        verdict,
        n_pairs: row.n_pairs,
        items_needed: None,
        direction: Direction::of(row.difference.filter(|_| objection.is_none()), better),
        no_worse: better.map(no_worse),
        reason: (verdict == Margin::Undecided)
            .then(|| objection.unwrap_or_else(|| reason.to_owned())),
    }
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
    if NEED_TRUTH.contains(&name) && !known.iter().any(|it| *it == "accuracy") {
        return Error::new(format!("unknown metric `{name}`")).hint("it needs --truth");
    }
    Error::unknown("metric", name, known)
}
