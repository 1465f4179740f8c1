//! The rows that `compare` publishes.

use super::Margin;
use crate::VariantName;
use crate::table::{row, words};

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
    }
}
