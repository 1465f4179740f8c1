//! Each metric's mean with its interval, and each variant's difference to the baseline.

use arrow::array::Float64Array;
use rayon::prelude::*;

use super::stats::{Interval, Resampler, Sample, holm, weighted_kappa};
use super::{DifferenceRow, PrimaryRow, SliceRow, SummaryRow, primary, slices};
use crate::graph::{SHARED, Scoring};
use crate::score::{Better, Grid, Metric, Results, Unit};
use crate::table::Table;
use crate::{Error, Result, VariantName};

/// The tables that hold a run's statistics.
#[derive(Debug, Default)]
pub struct Statistics {
    /// Each metric of each variant.
    pub summary: Vec<SummaryRow>,
    /// Each against the baseline.
    pub differences: Vec<DifferenceRow>,
    /// The verdicts on `--primary`.
    pub primary: Vec<PrimaryRow>,
    /// The metrics for each value of the `--by` columns.
    pub slices: Vec<SliceRow>,
}

impl Statistics {
    pub(super) fn new(
        metrics: &[Metric],
        results: &Results<'_>,
        items: &Table,
        asked: &Scoring,
        seed: u64,
    ) -> Result<Self> {
        let (grid, fixed) = (results.grid, Resampler::new(seed));
        let resampler =
            if asked.stop_early { fixed.at_any_time(grid.variants.len() - 1) } else { fixed };
        let each = || metrics.par_iter();
        let mut summary: Vec<_> = each().flat_map_iter(|it| summary(it, grid, resampler)).collect();
        let mut differences: Vec<_> =
            each().flat_map_iter(|it| differences(it, grid, resampler)).collect();
        let primary = primary::verdicts(asked, metrics, grid, resampler, seed)
            .map_err(|error| error.at("--primary"))?;

        let kappa =
            results.ranks()?.map(|ranks| kappa(&ranks, grid, resampler)).unwrap_or_default();
        differences.extend(kappa.iter().map(|row| short_of_one(row, grid)));
        let beside_agreement = summary.iter().position(|row| row.metric == "self_agreement");
        let place = beside_agreement.unwrap_or(0);
        summary.splice(place..place, kappa);
        let slices =
            slices::rows(asked, metrics, grid, items, resampler).map_err(|it| it.at("--by"))?;
        Ok(Self { summary, differences, primary, slices })
    }
}

/// The variants in their order, but for the one that `--baseline` names.
pub fn baseline_first(
    mut variants: Vec<VariantName>,
    baseline: Option<&str>,
) -> Result<Vec<VariantName>> {
    if let Some(name) = baseline {
        let place = variants.iter().position(|variant| **variant == *name);
        let place =
            place.ok_or_else(|| Error::unknown("variant", name, &variants).at("--baseline"))?;
        variants[..=place].rotate_right(1);
    }
    Ok(variants)
}

/// A row for each variant that the metric applies to.
fn summary(metric: &Metric, grid: &Grid<'_>, resampler: Resampler) -> Vec<SummaryRow> {
    let row = |variant: VariantName, values: &Float64Array, finished: usize| {
        let values: Vec<f64> = values.iter().flatten().collect();
        let sample = Sample::of(&metric.name, metric.unit, &values);
        let (ci_low, ci_high) = Interval::ends(sample.interval(resampler));
        let possible = finished.min(grid.items - metric.exempt).max(values.len());
        SummaryRow {
            variant,
            metric: metric.name.clone(),
            n: values.len(),
            estimate: sample.mean(),
            ci_low,
            ci_high,
            unit: metric.unit,
            n_left_out: metric.left_out,
            coverage: (possible > 0).then(|| values.len() as f64 / possible as f64),
            better: metric.better,
        }
    };
    let own =
        grid.variants.iter().enumerate().skip(metric.is_relative().into()).map(|(index, name)| {
            let finished = grid
                .units_of(index)
                .filter(|unit| grid.cells_of(*unit).any(|it| grid.is_finished(it)));
            row(
                name.clone(),
                &metric.values.slice(index * grid.items, grid.items),
                finished.count(),
            )
        });
    own.chain(metric.shared.iter().map(|values| row(SHARED.into(), values, 0))).collect()
}

/// A row for each variant but the baseline.
fn differences(metric: &Metric, grid: &Grid<'_>, resampler: Resampler) -> Vec<DifferenceRow> {
    let row = |variant| {
        let gaps = metric.gaps(grid, variant, 0..grid.items);
        let sample = Sample::of_gaps(&metric.name, metric.unit, &gaps);
        let (ci_low, ci_high) = Interval::ends(sample.interval(resampler));
        DifferenceRow {
            variant: grid.variants[variant].clone(),
            metric: metric.name.clone(),
            n_pairs: gaps.len(),
            n_dropped: grid.items - metric.exempt - gaps.len(),
            difference: sample.mean(),
            ci_low,
            ci_high,
            p_value: metric.is_tested().then(|| sample.p_value(resampler)).flatten(),
            p_adjusted: None,
            baseline: grid.variants[0].clone(),
            unit: metric.unit,
        }
    };
    let rows: Vec<_> = (1..grid.variants.len()).filter(|_| metric.is_paired()).map(row).collect();
    let adjusted = holm(&rows.iter().map(|row| row.p_value).collect::<Vec<_>>());
    let adjust = |(row, p_adjusted)| DifferenceRow { p_adjusted, ..row };
    rows.into_iter().zip(adjusted).map(adjust).collect()
}

/// `weighted_kappa` of each variant with the baseline, over the cells where both give a class.
fn kappa(ranks: &[Option<usize>], grid: &Grid<'_>, resampler: Resampler) -> Vec<SummaryRow> {
    let ratings = |unit| {
        grid.cells_of(unit)
            .filter_map(|cell| ranks[grid.baseline_of(cell)].zip(ranks[cell]))
            .collect()
    };
    let row = |variant| {
        let (n, estimate, interval) =
            weighted_kappa(grid.units_of(variant).map(ratings), resampler);
        let (ci_low, ci_high) = Interval::ends(interval);
        SummaryRow {
            variant: grid.variants[variant].clone(),
            metric: "weighted_kappa".to_owned(),
            n,
            estimate,
            ci_low,
            ci_high,
            unit: Unit::Number,
            n_left_out: 0,
            coverage: (grid.items > 0).then(|| n as f64 / grid.items as f64),
            better: Some(Better::Higher),
        }
    };
    (1..grid.variants.len()).map(row).collect()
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
