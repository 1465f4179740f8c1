//! The rows that `compare` publishes.

use super::Margin;
use super::stats::Interval;
use crate::VariantName;
use crate::score::{Better, Unit};
use crate::table::{row, words};

words! {
    /// Which way a variant differs.
    pub enum Direction {
        /// Towards the metric's good values.
        Better,
        /// Away from them.
        Worse,
    }
}

impl Direction {
    /// The way that a difference goes, unless it is none or the metric has no good direction.
    pub fn of(difference: Option<f64>, better: Option<Better>) -> Option<Self> {
        let is_higher = difference.filter(|it| it.abs() > 1e-12)? > 0.0;
        Some(if is_higher == (better? == Better::Higher) { Self::Better } else { Self::Worse })
    }
}

row! {
    /// One metric of one variant.
    pub struct SummaryRow {
        /// The variant. `shared` has the token and cost metrics of work that all variants share.
        pub variant: VariantName,
        /// The metric.
        pub metric: String,
        /// The number of items that have a value for it.
        pub n: usize,
        /// Its mean over those items, each item's repeats combined first.
        pub estimate: Option<f64>,
        /// The lower end of its 95% interval. Numbers have none below 20 items.
        pub ci_low: Option<f64>,
        /// The upper end of its 95% interval.
        pub ci_high: Option<f64>,
        /// `rate`, `tokens`, `usd`, `seconds` or `number`.
        pub unit: Unit,
        /// The items that the pipeline keeps from being judged against the truth.
        pub n_left_out: usize,
        /// The share of the finished items that have a value. A mean says nothing of the others.
        pub coverage: Option<f64>,
        /// `higher` or `lower`, if the metric has a good direction.
        pub better: Option<Better>,
    }
}

impl SummaryRow {
    /// The metric's good direction. The column is null in a run of format 1.
    pub fn good_direction(&self) -> Option<Better> {
        self.better.or(Better::of(&self.metric))
    }

    /// Whether it is the rate at which a check of the user's is passed.
    pub fn is_check(&self) -> bool {
        self.better.is_some() && Better::of(&self.metric).is_none() && self.unit != Unit::Usd
    }
}

row! {
    /// One metric of one variant, against the baseline.
    pub struct DifferenceRow {
        /// The variant.
        pub variant: VariantName,
        /// The metric.
        pub metric: String,
        /// The number of items that have a value on both sides.
        pub n_pairs: usize,
        /// The items that do not: a side is unfinished, has no value, or cannot be compared.
        pub n_dropped: usize,
        /// The mean of the variant's value less the baseline's.
        pub difference: Option<f64>,
        /// The lower end of its 95% interval. Numbers have none below 20 pairs.
        pub ci_low: Option<f64>,
        /// The upper end of its 95% interval.
        pub ci_high: Option<f64>,
        /// Two-sided, by the sign-flip test, which for yes/no values is the exact McNemar test.
        pub p_value: Option<f64>,
        /// `p_value` with Holm's correction across the variants.
        pub p_adjusted: Option<f64>,
        /// The variant that it is compared with.
        pub baseline: VariantName,
        /// `rate`, `tokens`, `usd`, `seconds` or `number`.
        pub unit: Unit,
    }
}

impl DifferenceRow {
    pub(super) fn interval(&self) -> Option<Interval> {
        Some(Interval { low: self.ci_low?, high: self.ci_high? })
    }
}

row! {
    /// Whether a variant is within `--margin` of the baseline on the `--primary` metric.
    pub struct PrimaryRow {
        /// The variant.
        pub variant: VariantName,
        /// The primary metric.
        pub metric: String,
        /// The largest difference, either way, that does not matter.
        pub margin: f64,
        /// `within`, `outside` or `undecided`.
        pub verdict: Margin,
        /// The number of pairs that the verdict rests on.
        pub n_pairs: usize,
        /// If undecided, about how many pairs in all would decide it; null if that cannot be told.
        pub items_needed: Option<usize>,
        /// `better` or `worse` than the baseline, for a metric that has a good direction.
        pub direction: Option<Direction>,
        /// Whether the interval rules out a loss beyond the margin, for such a metric.
        pub no_worse: Option<bool>,
        /// If undecided, why.
        pub reason: Option<String>,
        /// The number of items after which `--stop-early` ends the variant, or would have. Null if it needs more.
        pub stop_early_at: Option<usize>,
    }
}

row! {
    /// One metric of one variant, on the items that have one value in a `--by` column.
    pub struct SliceRow {
        /// The column.
        pub column: String,
        /// Its value; null for the items that have none.
        pub value: Option<String>,
        /// The variant.
        pub variant: VariantName,
        /// The metric.
        pub metric: String,
        /// The number of these items that have a value for it.
        pub n: usize,
        /// Its mean over them.
        pub estimate: Option<f64>,
        /// The lower end of its interval. Those of a column's slices hold together 95% of the time.
        pub ci_low: Option<f64>,
        /// The upper end of its interval.
        pub ci_high: Option<f64>,
        /// The mean of the variant's value less the baseline's. Null for the baseline.
        pub difference: Option<f64>,
        /// The lower end of the difference's interval, which is corrected in the same way.
        pub difference_low: Option<f64>,
        /// The upper end of the difference's interval.
        pub difference_high: Option<f64>,
        /// Two-sided, by the sign-flip test.
        pub p_value: Option<f64>,
        /// `p_value` with Holm's correction across the column's slices and the variants.
        pub p_adjusted: Option<f64>,
        /// `rate`, `tokens`, `usd`, `seconds` or `number`.
        pub unit: Unit,
    }
}
