//! Intervals and tests, as plain functions on one value per item.
//!
//! Numbers go through `resample`, and yes/no values, or their means over repeats, through `score`.
//! [`Sample`] picks between the two. docs/statistics.md states the methods.

mod kappa;
mod margin;
mod resample;
mod score;
mod sequence;
#[cfg(test)]
mod tests;

pub use kappa::weighted_kappa;
pub use margin::Margin;
pub use resample::Resampler;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::score::{Unit, is_corrected};
use sequence::Bounded;

/// How often an interval may miss, or a test find what is not there.
pub const ALPHA: f64 = 0.05;

/// With fewer items than this a bootstrap interval is too narrow, so there is none.
const FEWEST_FOR_BOOTSTRAP: usize = 20;

/// A 95% confidence interval.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Interval {
    /// Its lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

/// What the values of a [`Sample`] are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// Any numbers, or differences between them.
    Numbers,
    /// Values from 0 to 1.
    Rates,
    /// Differences between paired values from 0 to 1.
    RateDifferences,
    /// Values that stand for an estimate whose error is taken as normal.
    Normal,
}

impl Interval {
    /// The two ends of an interval that may be missing.
    pub fn ends(interval: Option<Self>) -> (Option<f64>, Option<f64>) {
        interval.map(|it| (it.low, it.high)).unzip()
    }
}

/// One value per item.
#[derive(Debug, Clone, Copy)]
pub struct Sample<'a> {
    /// What they are.
    pub kind: Kind,
    /// The values, all finite.
    pub values: &'a [f64],
}

impl<'a> Sample<'a> {
    /// A metric's values.
    pub fn of(metric: &str, unit: Unit, values: &'a [f64]) -> Self {
        let kind = match unit {
            _ if is_corrected(metric) => Kind::Normal,
            Unit::Rate => Kind::Rates,
            _ => Kind::Numbers,
        };
        Self { kind, values }
    }

    /// Differences between a metric's paired values.
    pub fn of_gaps(metric: &str, unit: Unit, values: &'a [f64]) -> Self {
        let own = Self::of(metric, unit, values);
        if own.kind == Kind::Rates { Self { kind: Kind::RateDifferences, values } } else { own }
    }

    /// The mean, unless there are no values.
    pub fn mean(self) -> Option<f64> {
        (!self.values.is_empty()).then(|| mean(self.values))
    }

    /// The interval of the mean, if there are values enough.
    pub fn interval(self, resampler: Resampler) -> Option<Interval> {
        match (self.kind, resampler.any_time) {
            (_, Some(alpha)) => self.sequence(alpha),
            (Kind::Numbers, None) => resampler.bootstrap(self.values),
            _ => self.interval_with(self.values.len(), ALPHA),
        }
    }

    /// The interval of one of `among` means, so wide that they hold all together (Bonferroni).
    pub fn interval_among(self, among: usize, resampler: Resampler) -> Option<Interval> {
        match resampler.any_time {
            Some(alpha) => self.sequence(alpha / among as f64),
            None => self.interval_with(self.values.len(), ALPHA / among as f64),
        }
    }

    /// The two-sided p-value of paired differences, for the hypothesis that their mean is zero.
    pub fn p_value(self, resampler: Resampler) -> Option<f64> {
        let mean = self.mean()?;
        match (self.kind, resampler.any_time) {
            (_, Some(_)) => self.bounded().map(|(values, _)| values.p_value()),
            (Kind::Normal, None) => Some(2.0 * Normal::standard().sf(mean.abs() / self.error()?)),
            _ => Some(resampler.sign_flip(self.values)),
        }
    }

    /// The interval that holds however the number of values was chosen.
    fn sequence(self, alpha: f64) -> Option<Interval> {
        let Some((values, least)) = self.bounded() else {
            return sequence::unbounded(self.values, alpha);
        };
        let (Interval { low, high }, back) =
            (values.interval(alpha), |it: f64| least + it * (1.0 - least));
        self.mean().map(|_| Interval { low: back(low), high: back(high) })
    }

    /// Rates or their differences, moved to run from 0 to 1, and the least that they can be.
    fn bounded(self) -> Option<(Bounded, f64)> {
        let least = match self.kind {
            Kind::Rates => 0.0,
            Kind::RateDifferences => -1.0,
            Kind::Numbers | Kind::Normal => return None,
        };
        let fit = self.values.iter().all(|value| (least..=1.0).contains(value));
        fit.then(|| {
            (Bounded::new(self.values.iter().map(|it| (it - least) / (1.0 - least))), least)
        })
    }

    /// The standard error of the mean. Values that do not vary say nothing of it.
    fn error(self) -> Option<f64> {
        Some(squares(self.values, self.mean()?).sqrt() / self.values.len() as f64)
            .filter(|it| *it > 1e-12)
    }

    /// The interval that `items` items would give, if they were like these.
    fn interval_with(self, items: usize, alpha: f64) -> Option<Interval> {
        let mean = self.mean()?;
        match self.kind {
            Kind::Rates => Some(score::Counts::of_rates(self.values, items).wilson(normal(alpha))),
            Kind::RateDifferences => {
                Some(score::Counts::of_differences(self.values, items).tango(normal(alpha)))
            }
            Kind::Normal => {
                let reach = normal(alpha)
                    * self.error()?
                    * (self.values.len() as f64 / items as f64).sqrt();
                Some(Interval { low: mean - reach, high: mean + reach })
            }
            Kind::Numbers if self.values.len() < 2 || items < FEWEST_FOR_BOOTSTRAP => None,
            Kind::Numbers => {
                let variance = squares(self.values, mean) / (self.values.len() - 1) as f64;
                let reach = student(items, alpha) * (variance / items as f64).sqrt();
                Some(Interval { low: mean - reach, high: mean + reach })
            }
        }
    }
}

/// Holm's step-down correction. A missing p-value stays missing and is not counted.
pub fn holm(p_values: &[Option<f64>]) -> Vec<Option<f64>> {
    let mut rising: Vec<_> =
        p_values.iter().enumerate().filter_map(|(place, p)| Some((place, (*p)?))).collect();
    rising.sort_by(|a, b| a.1.total_cmp(&b.1));
    let mut adjusted = vec![None; p_values.len()];
    let mut highest = 0.0_f64;
    for (rank, &(place, p)) in rising.iter().enumerate() {
        highest = highest.max(p * (rising.len() - rank) as f64);
        adjusted[place] = Some(highest.min(1.0));
    }
    adjusted
}

/// Summed around the first value, so that equal values give exactly that value.
fn mean(values: &[f64]) -> f64 {
    let whole = values.iter().all(|value| (*value as i64) as f64 == *value);
    let origin = if whole { 0.0 } else { values[0] };
    origin + values.iter().map(|value| value - origin).sum::<f64>() / values.len() as f64
}

fn squares(values: &[f64], around: f64) -> f64 {
    values.iter().map(|value| (value - around) * (value - around)).sum()
}

/// The size that a standard normal value exceeds with the chance `alpha`.
fn normal(alpha: f64) -> f64 {
    Normal::standard().inverse_cdf(1.0 - alpha / 2.0)
}

/// The same of Student's t, for the mean of `n` values.
fn student(n: usize, alpha: f64) -> f64 {
    const AS_GOOD_AS_NORMAL: usize = 2_000;
    match StudentsT::new(0.0, 1.0, (n - 1) as f64) {
        Ok(t) if n < AS_GOOD_AS_NORMAL => t.inverse_cdf(1.0 - alpha / 2.0),
        _ => normal(alpha),
    }
}
