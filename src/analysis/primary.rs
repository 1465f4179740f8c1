//! `--primary METRIC --margin X`: can this variant stand in for the baseline?

use itertools::Itertools;

use super::race::{Race, Standing, pairs};
use super::stats::{Resampler, Sample};
use super::{Direction, Margin, PrimaryRow};
use crate::graph::{Scoring, start_rank};
use crate::score::{Better, Grid, Metric, Unit, is_mean};
use crate::{Error, Result};

/// The metrics that only a run with `--truth` has.
pub const NEED_TRUTH: [&str; 5] = ["accuracy", "mae", "coverage", "macro_f1", "unread_rate"];

/// A verdict for each variant but the baseline, or none if neither flag was given.
pub fn verdicts(
    asked: &Scoring,
    metrics: &[Metric],
    grid: &Grid<'_>,
    resampler: Resampler,
    seed: u64,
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
    if asked.stop_early && !is_mean(name) {
        let error =
            Error::new(format!("--stop-early needs a mean over items, which `{name}` is not"));
        return Err(error.hint("stop by `accuracy`, a check or a judge"));
    }
    let started = (0..grid.items)
        .sorted_by_cached_key(|item| start_rank(seed, grid.ids.value(*item)))
        .collect_vec();
    let row = |variant| {
        let race = Race::new(metric, margin, grid, variant);
        let pairs = pairs(metric, metrics, grid, variant, started.iter().copied()).collect_vec();
        let unbroken = pairs.iter().map_while(|pair| pair.filter(|it| it.is_whole)).collect_vec();
        let could_stop =
            || race.decided_at(&unbroken, 0, resampler.at_any_time(grid.variants.len() - 1));
        let stop_early_at = is_mean(name).then(could_stop).flatten();
        let standing = race.standing(&pairs.into_iter().flatten().collect_vec(), resampler);
        PrimaryRow { stop_early_at, ..verdict(race, standing, asked.stop_early) }
    };
    Ok((1..grid.variants.len()).map(row).collect())
}

fn verdict(race: Race, standing: Standing, stops_early: bool) -> PrimaryRow {
    let Race { names: [_, variant], metric, unit, better, margin } = race;
    let Standing { gaps, interval, objection, verdict } = standing;
    let sample = Sample::of_gaps(&metric, unit, &gaps);
    let no_worse = |better| match better {
        Better::Higher => interval.is_some_and(|it| it.low >= -margin),
        Better::Lower => interval.is_some_and(|it| it.high <= margin),
    };
    let reason = match gaps.len() {
        0 => "no item has a value on both sides",
        _ if interval.is_none() => "there are too few items for an interval",
        _ => "the interval crosses the margin",
    };
    let is_open = verdict == Margin::Undecided && objection.is_none() && !stops_early;
    PrimaryRow {
        variant,
        metric,
        margin,
        verdict,
        n_pairs: gaps.len(),
        items_needed: is_open.then(|| sample.items_to_decide(margin)).flatten(),
        direction: Direction::of(sample.mean().filter(|_| objection.is_none()), better),
        no_worse: better.map(no_worse),
        reason: (verdict == Margin::Undecided)
            .then(|| objection.unwrap_or_else(|| reason.to_owned())),
        stop_early_at: None,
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
