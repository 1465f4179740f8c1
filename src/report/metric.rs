//! What a report calls each metric, and which of them it shows.

use itertools::Itertools;

use crate::analysis::DifferenceRow;
use crate::report::figures;
use crate::report::run::{COST, COST_PER_THOUSAND, RunView};
use crate::score::Better;

/// The measures of what an item costs, the most telling first.
pub const SPEND: &[&str] = &[COST, COST_PER_THOUSAND, "tokens_per_item"];

/// A metric's name in a manager's words.
pub fn label(metric: &str) -> String {
    match metric {
        "mae" => "Mean absolute error".to_owned(),
        "mae_of_median" => "Guessing the median".to_owned(),
        "accuracy_of_commonest" => "Guessing the commonest label".to_owned(),
        "macro_f1" => "Macro F1".to_owned(),
        "pass_at_k" => "Right in some repeat".to_owned(),
        "majority_accuracy" => "Right by majority of repeats".to_owned(),
        "unread_rate" => "Unread replies".to_owned(),
        "coverage" => "Share answered with a number".to_owned(),
        "agreement" => "Agreement with the baseline".to_owned(),
        "self_agreement" => "Agreement between repeats".to_owned(),
        "first_try_failed_rate" => "Failed at the first try".to_owned(),
        "latency_s" => "Model time per item".to_owned(),
        _ => figures::words(&match metric.split_once('.') {
            Some((name, part)) if Better::of(metric).is_some() => format!("{name} in {part}"),
            Some((name, "corrected")) => format!("{name}, corrected by people's grades"),
            Some((name, "agreement")) => format!("{name}: people agree"),
            Some((name, aspect)) => format!("{name}: {aspect}"),
            None => metric.to_owned(),
        }),
    }
}

impl RunView<'_> {
    pub fn difference(&self, variant: &str, metric: &str) -> Option<&DifferenceRow> {
        self.differences.iter().find(|row| &*row.variant == variant && row.metric == metric)
    }

    pub fn estimates(&self, metric: &str) -> Vec<Option<f64>> {
        self.summary.iter().filter(|row| row.metric == metric).map(|row| row.estimate).collect()
    }

    /// Whether a metric has a row: not if it is unknown throughout, only repeats another, or is
    /// svep's own count of a thing that never happened.
    pub fn shows(&self, metric: &str) -> bool {
        let estimates = self.estimates(metric);
        let is_always = |value| estimates.iter().flatten().all(|estimate| *estimate == value);
        match metric {
            _ if self.primary.iter().any(|row| row.metric == metric) => true,
            _ if estimates.iter().all(Option::is_none) => false,
            "first_try_failed_rate" => estimates != self.estimates("failed_rate"),
            "done_rate" => !(self.is_brief() && is_always(1.0)),
            _ if metric.ends_with(".ungraded") => !is_always(0.0),
            "coverage" => !(self.is_brief() && is_always(1.0)),
            "stopped_rate" | "failed_rate" | "unread_rate" | "latency_s" => !is_always(0.0),
            _ if is_always(0.0) && SPEND.iter().any(|spend| metric.starts_with(spend)) => false,
            _ if metric.starts_with("tokens_per_item.") => {
                !self.is_brief() && estimates != self.estimates("tokens_per_item")
            }
            _ => true,
        }
    }

    pub fn shown_metrics(&self) -> Vec<&str> {
        self.summary.iter().map(|row| &*row.metric).unique().filter(|it| self.shows(it)).collect()
    }

    /// The first of these metrics that is shown and known for all of `variants`.
    pub fn first_known(&self, metrics: &[&'static str], variants: &[&str]) -> Option<&'static str> {
        let is_known =
            |metric, variant| self.metric(variant, metric).is_none_or(|row| row.estimate.is_some());
        metrics
            .iter()
            .copied()
            .find(|metric| self.shows(metric) && variants.iter().all(|it| is_known(metric, it)))
    }
}
