//! How far failed cells, unread replies and an unsteady judge put a difference in doubt.

use itertools::Itertools;

use super::stats::Interval;
use super::{DifferenceRow, Margin, SummaryRow};
use crate::score::{Better, Unit};

/// With more than this share of a side failed or unread, its figures do not describe the model.
const TOO_MANY: f64 = 0.1 + 1e-9;

/// A judge that agrees with itself or with people less often than this is not to be relied on.
pub const UNSTEADY: f64 = 0.75;

/// One side of a comparison, and the shares of its cells that gave no answer.
#[derive(Debug, Clone)]
struct Side {
    name: String,
    failed: f64,
    unread: f64,
}

impl Side {
    fn is_unsound(&self) -> bool {
        self.failed + self.unread > TOO_MANY
    }

    fn describe(&self) -> String {
        let share =
            |share: f64, what| (share > 0.0).then(|| format!("{:.1}% {what}", 100.0 * share));
        let shares = [share(self.failed, "failed"), share(self.unread, "are unread")];
        format!("of the replies of {}, {}", self.name, shares.iter().flatten().join(" and "))
    }
}

/// The baseline and a variant, as far as they lack values of a metric.
#[derive(Debug, Clone)]
pub struct Doubt {
    metric: String,
    sides: [Side; 2],
    /// How often the judge of a preference said the same in both orders.
    consistency: Option<f64>,
}

impl Doubt {
    /// From each side's name, and its shares of failed cells and of unread replies.
    pub(super) fn new(
        metric: &str,
        names: [&str; 2],
        shares: [[f64; 2]; 2],
        consistency: Option<f64>,
    ) -> Self {
        let side = |it: usize| Side {
            name: names[it].to_owned(),
            failed: shares[it][0],
            unread: shares[it][1],
        };
        Self { metric: metric.to_owned(), sides: [0, 1].map(side), consistency }
    }

    /// The metrics that may count a metric's unread replies: the first that a run has does.
    pub(super) fn counts_for(metric: &str) -> [String; 2] {
        [format!("{}.ungraded", metric.trim_end_matches(".corrected")), "unread_rate".to_owned()]
    }

    /// From each side's name and its rows of `summary`.
    pub(super) fn looked_up<'a>(
        metric: &str,
        names: [&str; 2],
        row: impl Fn(usize, &str) -> Option<&'a SummaryRow>,
    ) -> Self {
        let share = |side, names: &[String]| {
            names.iter().find_map(|it| row(side, it)).and_then(|it| it.estimate).unwrap_or(0.0)
        };
        let shares = |side| {
            [share(side, &["failed_rate".to_owned()]), share(side, &Self::counts_for(metric))]
        };
        let consistency = row(1, &format!("{metric}.consistency")).and_then(|it| it.estimate);
        Self::new(metric, names, [0, 1].map(shares), consistency)
    }

    /// Why a difference cannot be said to be beyond chance or not, if it cannot.
    pub fn about(row: &DifferenceRow, summary: &[SummaryRow]) -> Option<String> {
        let names = [&*row.baseline, &*row.variant];
        let find = |side: usize, metric: &str| {
            summary.iter().find(|it| *it.variant == *names[side] && it.metric == metric)
        };
        let better = find(1, &row.metric).and_then(SummaryRow::good_direction);
        Self::looked_up(&row.metric, names, find).objection(row.unit, better, row.interval(), 0.0)
    }

    /// Why the sides cannot be called alike: one has too few answers, or the ties are the judge's doing.
    pub(super) fn unsound(&self) -> Option<String> {
        let sides = self.sides.iter().filter(|side| side.is_unsound()).map(Side::describe);
        let judge = self.consistency.filter(|share| *share < UNSTEADY).map(|share| {
            format!(
                "the judge said the same in both orders for only {:.1}% of the pairs",
                100.0 * share
            )
        });
        Some(sides.chain(judge).join("; ")).filter(|text| !text.is_empty())
    }

    /// Why a verdict on the interval of a difference does not stand, if it does not.
    pub(super) fn objection(
        &self,
        unit: Unit,
        better: Option<Better>,
        interval: Option<Interval>,
        margin: f64,
    ) -> Option<String> {
        let Some(Interval { low, high }) =
            interval.filter(|_| Margin::judge(interval, margin) == Margin::Outside)
        else {
            return self.unsound();
        };
        let [baseline, variant] = &self.sides;
        let suspects = match better {
            _ if !rests_on_answers(&self.metric, unit) => vec![],
            // Reading a reply can only raise such a rate, and only on its own side.
            Some(Better::Higher) if self.metric != "agreement" => {
                vec![if high < 0.0 { variant } else { baseline }]
            }
            _ => vec![baseline, variant],
        };
        let unread: f64 = suspects.iter().map(|side| side.unread).sum();
        let undoes = match unit {
            Unit::Rate => high + unread >= -margin && low - unread <= margin,
            // A mean leaves them out, and they could hold any number.
            _ => suspects.iter().any(|side| side.is_unsound()),
        };
        let suspects = suspects.iter().filter(|side| side.unread > 0.0 || side.is_unsound());
        undoes.then(|| {
            suspects.map(|side| side.describe()).join("; ") + ", which could undo the difference"
        })
    }
}

/// Whether a metric would change if an unread reply were read.
fn rests_on_answers(metric: &str, unit: Unit) -> bool {
    let outcomes =
        ["done_rate", "stopped_rate", "failed_rate", "first_try_failed_rate", "unread_rate"];
    matches!(unit, Unit::Rate | Unit::Number) && !outcomes.contains(&metric)
}
