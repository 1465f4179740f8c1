//! How far failed cells and unread replies put a difference in doubt.

use super::stats::Interval;
use super::{DifferenceRow, Margin, SummaryRow};
use crate::score::{Better, Unit};

/// With more than this share of a side failed or unread, its figures do not describe the model.
const TOO_MANY: f64 = 0.1 + 1e-9;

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
        format!(
            "of the replies of {}, {}",
            self.name,
            itertools::join(shares.iter().flatten(), " and ")
        )
    }
}

/// The baseline and a variant, as far as they lack answers.
#[derive(Debug, Clone)]
pub struct Doubt([Side; 2]);

impl Doubt {
    /// From each side's name and a way to look up its metrics.
    pub fn new(names: [&str; 2], estimate: impl Fn(usize, &str) -> Option<f64>) -> Self {
        Self([0, 1].map(|side| Side {
            name: names[side].to_owned(),
            failed: estimate(side, "failed_rate").unwrap_or(0.0),
            unread: estimate(side, "unread_rate").unwrap_or(0.0),
        }))
    }

    /// For the two variants of a difference.
    pub fn of(row: &DifferenceRow, summary: &[SummaryRow]) -> Self {
        let names = [&*row.baseline, &*row.variant];
        Self::new(names, |side, metric| {
            summary.iter().find(|it| *it.variant == *names[side] && it.metric == metric)?.estimate
        })
    }

    /// What is wrong with a side that has too few answers to be called alike to another.
    pub fn unsound(&self) -> Option<String> {
        let sides = self.0.iter().filter(|side| side.is_unsound()).map(Side::describe);
        Some(itertools::join(sides, "; ")).filter(|text| !text.is_empty())
    }

    /// Why a verdict on a difference does not stand, if it does not.
    pub fn objection(
        &self,
        row: &DifferenceRow,
        better: Option<Better>,
        margin: f64,
    ) -> Option<String> {
        match row.interval() {
            Some(interval) if Margin::judge(Some(interval), margin) == Margin::Outside => {
                self.could_undo(row, better, interval, margin)
            }
            _ => self.unsound(),
        }
    }

    /// The unread replies that could bring an interval back to the margin, were they read.
    fn could_undo(
        &self,
        row: &DifferenceRow,
        better: Option<Better>,
        Interval { low, high }: Interval,
        margin: f64,
    ) -> Option<String> {
        let ([baseline, variant], metric, unit) = (&self.0, &*row.metric, row.unit);
        let suspects = match (better, high < 0.0) {
            _ if !rests_on_answers(metric, unit) => vec![],
            // Reading a reply can only raise such a rate, and only on its own side.
            (Some(Better::Higher), is_lower) if metric != "agreement" => {
                vec![if is_lower { variant } else { baseline }]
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
            itertools::join(suspects.map(|side| side.describe()), "; ")
                + ", which could undo the difference"
        })
    }
}

/// Whether a metric would change if an unread reply were read.
fn rests_on_answers(metric: &str, unit: Unit) -> bool {
    let outcomes =
        ["done_rate", "stopped_rate", "failed_rate", "first_try_failed_rate", "unread_rate"];
    matches!(unit, Unit::Rate | Unit::Number) && !outcomes.contains(&metric)
}
