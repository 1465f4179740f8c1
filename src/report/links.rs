//! Where a figure leads: to the items behind it. An address means the same in the report and the viewer.

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::run::{COST, COST_PER_THOUSAND, RunView};
use crate::analysis::{CHECK_PREFIX, DifferenceRow};
use crate::score::{Better, Unit, is_mean, is_yardstick};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// The address of one of a run's views.
pub fn address(run: &str, view: &str, query: &[(&str, &str)]) -> String {
    let encode = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
    let pairs = query.iter().map(|(name, value)| format!("{}={}", encode(name), encode(value)));
    let mark = if query.is_empty() { "" } else { "?" };
    format!("/{}/{view}{mark}{}", encode(run), pairs.format("&"))
}

impl RunView<'_> {
    /// The items with a cell that has all these values.
    pub fn items_with(&self, values: &[(&str, &str)]) -> Option<String> {
        self.compared.as_ref().map(|_| address(&self.name, "items", values))
    }

    /// One item.
    pub fn item(&self, id: &str) -> Option<String> {
        self.compared.as_ref().map(|_| address(&self.name, "item", &[("id", id)]))
    }

    /// The items that keep a variant's figure from being better, or those with the most of it first.
    pub fn behind(&self, variant: &str, metric: &str, among: &[(&str, &str)]) -> Option<String> {
        let row = self.metric(variant, metric).filter(|_| !is_yardstick(metric))?;
        let (check, preference, lowest) =
            (self.check_facet(metric), format!("prefer.{metric}"), format!("-{metric}"));
        let is_measure = row.unit != Unit::Rate && is_mean(metric);
        let telling = match metric {
            "accuracy" | "macro_f1" | "pass_at_k" | "majority_accuracy" => {
                Some(("outcome", "wrong"))
            }
            "unread_rate" => Some(("outcome", "unread")),
            "failed_rate" => Some(("outcome", "failed")),
            "stopped_rate" => Some(("outcome", "stopped")),
            "agreement" | "weighted_kappa" => Some(("change", "differs")),
            COST_PER_THOUSAND => Some(("sort", COST)),
            _ if is_measure && row.better == Some(Better::Higher) => {
                Some(("sort", lowest.as_str()))
            }
            _ if is_measure => Some(("sort", metric)),
            _ if self.metric(variant, &format!("{metric}.consistency")).is_some() => {
                Some((preference.as_str(), "loss"))
            }
            _ => check.as_deref().map(|facet| (facet, "no")),
        };
        let values = self.of_variant(variant).into_iter().chain(telling);
        self.items_with(&values.chain(among.iter().copied()).collect_vec())
    }

    /// The items that a variant broke, or those that it fixed if they are the more.
    pub fn behind_difference(&self, row: &DifferenceRow, among: &[(&str, &str)]) -> Option<String> {
        let facet = match &*row.metric {
            "accuracy" | "macro_f1" => Some("change".to_owned()),
            other => self.check_facet(other).filter(|_| row.unit == Unit::Rate),
        };
        let Some(facet) = facet else { return self.behind(&row.variant, &row.metric, among) };
        let way = if row.difference > Some(0.0) { "fixed" } else { "broken" };
        self.items_with(&[&[("variant", &*row.variant), (facet.as_str(), way)], among].concat())
    }

    /// The items with the most tokens in a phase first.
    pub fn behind_phase(&self, variant: &str, phase: &str) -> Option<String> {
        let own = format!("tokens_per_item.{phase}");
        self.behind(variant, &own, &[]).or_else(|| self.behind(variant, "tokens_per_item", &[]))
    }

    /// Work that the variants share has no cells of its own.
    fn of_variant<'a>(&self, variant: &'a str) -> Option<(&'static str, &'a str)> {
        self.variants().contains(&variant).then_some(("variant", variant))
    }

    fn check_facet(&self, metric: &str) -> Option<String> {
        let metric = metric.trim_end_matches(".corrected");
        self.compared.as_ref()?.index_of(&format!("{CHECK_PREFIX}{metric}")).ok()?;
        Some(format!("check.{metric}"))
    }
}
