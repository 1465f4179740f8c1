//! A metric has one value per variant and item. Everything said about it follows from those.

use arrow::array::{Array, Float64Array};

use super::grid::Grid;
use super::stats::{Kind, Resampler, Sample, holm};
use super::{DifferenceRow, SummaryRow, Unit};
use crate::VariantName;
use crate::graph::SHARED;

pub struct Metric {
    pub name: String,
    pub unit: Unit,
    /// By unit of the grid.
    pub values: Float64Array,
    /// By item, for work that all variants share.
    pub shared: Option<Float64Array>,
    pub against: Against,
    /// The items that it does not apply to, which are not counted as dropped.
    pub exempt: usize,
    /// Those of them that the pipeline left out.
    pub left_out: usize,
}

/// What a variant's values are paired with.
pub enum Against {
    /// The baseline's.
    Baseline,
    /// The baseline's, in the units marked as comparable.
    Comparable(Vec<bool>),
    /// The metric is itself relative to the baseline, and these are the baseline's own values.
    NoiseFloor(Float64Array),
    /// Likewise, with the noise floor unknown. The distance to 1 is given, and no test.
    Perfection,
    /// Nothing: it is a yardstick, and does not describe the variant.
    Nothing,
}

impl Metric {
    pub fn new(name: impl Into<String>, unit: Unit, values: Float64Array) -> Self {
        let against = Against::Baseline;
        Self { name: name.into(), unit, values, shared: None, against, exempt: 0, left_out: 0 }
    }

    #[must_use]
    pub fn against(self, against: Against) -> Self {
        Self { against, ..self }
    }

    /// A row for each variant that it applies to.
    pub fn summary(&self, grid: &Grid<'_>, resampler: Resampler) -> Vec<SummaryRow> {
        let row = |variant: VariantName, values: &Float64Array| {
            let values: Vec<f64> = values.iter().flatten().collect();
            let kind = if self.unit == Unit::Rate { Kind::Rates } else { Kind::Numbers };
            let sample = Sample { kind, values: &values };
            let interval = sample.interval(resampler);
            SummaryRow {
                variant,
                metric: self.name.clone(),
                n: values.len(),
                estimate: sample.mean(),
                ci_low: interval.map(|interval| interval.low),
                ci_high: interval.map(|interval| interval.high),
                unit: self.unit,
                n_left_out: self.left_out,
            }
        };
        let is_relative = matches!(self.against, Against::NoiseFloor(_) | Against::Perfection);
        let own = grid.variants.iter().enumerate().skip(is_relative.into()).map(|(index, name)| {
            row(name.clone(), &self.values.slice(index * grid.items, grid.items))
        });
        own.chain(self.shared.iter().map(|values| row(SHARED.into(), values))).collect()
    }

    /// Whether it has rows in `differences`.
    pub fn is_paired(&self) -> bool {
        !matches!(self.against, Against::Nothing)
    }

    /// The variant's value less the baseline's, for each item that has both.
    pub fn pairs(&self, grid: &Grid<'_>, variant: usize) -> Vec<f64> {
        let at = |values: &Float64Array, unit| values.is_valid(unit).then(|| values.value(unit));
        let pair = |(item, unit): (usize, usize)| {
            let baseline = match &self.against {
                Against::Baseline => at(&self.values, item),
                Against::Comparable(units) => at(&self.values, item).filter(|_| units[unit]),
                Against::NoiseFloor(floor) => at(floor, item),
                Against::Perfection => Some(1.0),
                Against::Nothing => None,
            };
            Some(at(&self.values, unit)? - baseline?)
        };
        grid.units_of(variant).enumerate().filter_map(pair).collect()
    }

    /// Its [`pairs`](Self::pairs) as a sample.
    pub fn sample<'a>(&self, pairs: &'a [f64]) -> Sample<'a> {
        let kind = if self.unit == Unit::Rate { Kind::RateDifferences } else { Kind::Numbers };
        Sample { kind, values: pairs }
    }

    /// A row for each variant but the baseline.
    pub fn differences(&self, grid: &Grid<'_>, resampler: Resampler) -> Vec<DifferenceRow> {
        let row = |variant| {
            let pairs = self.pairs(grid, variant);
            let sample = self.sample(&pairs);
            let interval = sample.interval(resampler);
            let is_tested = !matches!(self.against, Against::Perfection);
            DifferenceRow {
                variant: grid.variants[variant].clone(),
                metric: self.name.clone(),
                n_pairs: pairs.len(),
                n_dropped: grid.items - self.exempt - pairs.len(),
                difference: sample.mean(),
                ci_low: interval.map(|interval| interval.low),
                ci_high: interval.map(|interval| interval.high),
                p_value: is_tested.then(|| sample.p_value(resampler)).flatten(),
                p_adjusted: None,
                baseline: grid.variants[0].clone(),
                unit: self.unit,
            }
        };
        let rows: Vec<_> = (1..grid.variants.len()).filter(|_| self.is_paired()).map(row).collect();
        let adjusted = holm(&rows.iter().map(|row| row.p_value).collect::<Vec<_>>());
        let adjust = |(row, p_adjusted)| DifferenceRow { p_adjusted, ..row };
        rows.into_iter().zip(adjusted).map(adjust).collect()
    }
}
