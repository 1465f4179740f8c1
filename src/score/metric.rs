//! A metric has one value per variant and item. Everything said about it follows from those.

use arrow::array::{Array, Float64Array};

use super::grid::Grid;
use crate::table::words;

words! {
    /// What a metric's numbers are.
    pub enum Unit {
        /// From 0 to 1, shown as a percentage.
        Rate,
        /// Tokens.
        Tokens,
        /// US dollars.
        Usd,
        /// Seconds.
        Seconds,
        /// Whatever the pipeline's column holds.
        Number,
    }
}

words! {
    /// Which values of a metric are the good ones.
    pub enum Better {
        /// More is better.
        Higher,
        /// Less is better.
        Lower,
    }
}

impl Better {
    /// The good direction of one of svep's own metrics.
    pub fn of(metric: &str) -> Option<Self> {
        match metric.split('.').next()? {
            "accuracy" | "macro_f1" | "pass_at_k" | "majority_accuracy" | "coverage"
            | "agreement" | "self_agreement" | "weighted_kappa" | "done_rate" => Some(Self::Higher),
            "mae"
            | "unread_rate"
            | "failed_rate"
            | "first_try_failed_rate"
            | "tokens_per_item"
            | "cost_per_item"
            | "latency_s" => Some(Self::Lower),
            _ => None,
        }
    }
}

/// What follows the name of a judge or a check in a metric's name: `corrected` of `polite.corrected`.
fn aspect(metric: &str) -> Option<&str> {
    Some(metric.split_once('.').filter(|_| Better::of(metric).is_none())?.1)
}

/// Whether a metric describes a trivial guess or a judge, and not the variant.
pub fn is_yardstick(metric: &str) -> bool {
    matches!(metric, "accuracy_of_commonest" | "mae_of_median")
        || matches!(aspect(metric), Some("agreement" | "consistency" | "longer_wins" | "ungraded"))
}

/// Whether a metric is a judge's or a check's, corrected by people's grades.
pub fn is_corrected(metric: &str) -> bool {
    aspect(metric) == Some("corrected")
}

/// Whether the mean of a metric's values for only some of the items is that metric of those items.
pub fn is_mean(metric: &str) -> bool {
    !matches!(metric, "macro_f1" | "weighted_kappa") && !is_corrected(metric)
}

#[derive(Clone)]
pub struct Metric {
    pub name: String,
    pub unit: Unit,
    pub better: Option<Better>,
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
#[derive(Clone)]
pub enum Against {
    /// The baseline's.
    Baseline,
    /// The baseline's, in the units marked as comparable.
    Comparable(Vec<bool>),
    /// The metric is itself relative to the baseline, and these are the baseline's own values.
    NoiseFloor(Float64Array),
    /// Likewise, with the noise floor unknown. The distance to 1 is given, and no test.
    Perfection,
    /// One half: the metric is a share of wins against the baseline.
    Even,
    /// Nothing: it describes the variant and the baseline together.
    Pair,
    /// Nothing: it is a yardstick, and does not describe the variant.
    Nothing,
}

impl Metric {
    pub fn new(name: impl Into<String>, unit: Unit, values: Float64Array) -> Self {
        let name = name.into();
        Self {
            better: Better::of(&name),
            against: if is_yardstick(&name) { Against::Nothing } else { Against::Baseline },
            name,
            unit,
            values,
            shared: None,
            exempt: 0,
            left_out: 0,
        }
    }

    #[must_use]
    pub fn against(self, against: Against) -> Self {
        Self { against, ..self }
    }

    /// Whether it has rows in `differences`.
    pub fn is_paired(&self) -> bool {
        !matches!(self.against, Against::Nothing | Against::Pair)
    }

    /// Whether its differences get a p-value.
    pub fn is_tested(&self) -> bool {
        !matches!(self.against, Against::Perfection)
    }

    /// Whether it says how close a variant is to the baseline, which then has no value of its own.
    pub fn is_relative(&self) -> bool {
        matches!(
            self.against,
            Against::NoiseFloor(_) | Against::Perfection | Against::Even | Against::Pair
        )
    }

    /// The value of a unit of the grid.
    pub fn at(&self, unit: usize) -> Option<f64> {
        at(&self.values, unit)
    }

    /// The baseline's value for an item and the variant's, if it has both.
    pub fn pair(&self, grid: &Grid<'_>, variant: usize, item: usize) -> Option<[f64; 2]> {
        let unit = variant * grid.items + item;
        let baseline = match &self.against {
            Against::Baseline => self.at(item),
            Against::Comparable(units) => self.at(item).filter(|_| units[unit]),
            Against::NoiseFloor(floor) => at(floor, item),
            Against::Perfection => Some(1.0),
            Against::Even => Some(0.5),
            Against::Nothing | Against::Pair => None,
        };
        Some([baseline?, self.at(unit)?])
    }

    /// The variant's value less the baseline's, for each of these items that has both.
    pub fn gaps(
        &self,
        grid: &Grid<'_>,
        variant: usize,
        items: impl Iterator<Item = usize>,
    ) -> Vec<f64> {
        items
            .filter_map(|item| self.pair(grid, variant, item))
            .map(|[base, own]| own - base)
            .collect()
    }
}

/// The value at a position, if there is one.
pub fn at(values: &Float64Array, position: usize) -> Option<f64> {
    values.is_valid(position).then(|| values.value(position))
}
