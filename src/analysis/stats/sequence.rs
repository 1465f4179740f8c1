//! Intervals that hold at every number of items at once, so that a run may stop when it likes.
//!
//! Both are from Waudby-Smith, Ramdas and others: "Estimating means of bounded random variables by
//! betting" (arXiv 2010.09686) and "Time-uniform central limit theory" (arXiv 2103.06476).

use itertools::Itertools;

use super::{Interval, mean, squares};

/// The shares of its wealth that each gambler stakes. Each starts with an equal part of it.
const STAKES: [f64; 8] = [0.9, 0.6, 0.4, 0.25, 0.15, 0.08, 0.04, 0.02];
/// The normal limit is not trusted until a kind of item that is this rare must have been seen.
const RAREST: f64 = 0.01;
/// The number of values at which the interval from the normal limit is at its tightest.
const TIGHTEST_AT: f64 = 400.0;

/// Values from 0 to 1, each with how often it occurs.
pub struct Bounded(Vec<(f64, f64)>);

impl Bounded {
    pub fn new(values: impl Iterator<Item = f64>) -> Self {
        let counts = values.map(f64::to_bits).counts().into_iter().sorted();
        Self(counts.map(|(bits, count)| (f64::from_bits(bits), count as f64)).collect())
    }

    fn mirrored(&self) -> Self {
        Self(self.0.iter().map(|(value, count)| (1.0 - value, *count)).collect())
    }

    /// The logarithm of what betting on a mean above `level` has won. If the mean is `level`, the
    /// wealth ever reaches 1/α with a chance of at most α.
    fn wealth_above(&self, level: f64) -> f64 {
        let of = |stake: f64| -> f64 {
            self.0
                .iter()
                .map(|(value, count)| count * (stake * (value / level - 1.0)).ln_1p())
                .sum()
        };
        let wealths = STAKES.map(of);
        let most = wealths.into_iter().fold(f64::MIN, f64::max);
        most + (wealths.map(|it| (it - most).exp()).iter().sum::<f64>() / STAKES.len() as f64).ln()
    }

    /// The lowest mean that the bets have not ruled out, by bisection.
    fn lowest(&self, alpha: f64) -> f64 {
        let (mut rejected, mut kept) = (0.0, 1.0);
        for _ in 0..40 {
            let middle = f64::midpoint(rejected, kept);
            let is_rejected = self.wealth_above(middle) >= (2.0 / alpha).ln();
            *(if is_rejected { &mut rejected } else { &mut kept }) = middle;
        }
        rejected
    }

    pub fn interval(&self, alpha: f64) -> Interval {
        Interval { low: self.lowest(alpha), high: 1.0 - self.mirrored().lowest(alpha) }
    }

    /// Two-sided, for a mean of one half.
    pub fn p_value(&self) -> f64 {
        (2.0 * (-self.wealth_above(0.5).max(self.mirrored().wealth_above(0.5))).exp()).min(1.0)
    }
}

/// The interval of the mean of any numbers. A long tail makes a sample's mean and spread fall short
/// together, so it reaches further by the first term of the Edgeworth expansion, taken four times over
/// since a sample understates its skewness too.
pub fn unbounded(values: &[f64], alpha: f64) -> Option<Interval> {
    if (values.len() as f64) < -alpha.ln() / RAREST {
        return None;
    }
    let (n, centre) = (values.len() as f64, mean(values));
    let deviation = (squares(values, centre) / n).sqrt();
    let cubes = values.iter().map(|value| ((value - centre) / deviation).powi(3));
    let skewness = if deviation > 0.0 { cubes.sum::<f64>() / n } else { 0.0 };

    let surprise = -2.0 * alpha.ln();
    let tuned = n * (surprise + surprise.ln_1p()) / TIGHTEST_AT;
    let z = ((1.0 + 1.0 / tuned) * (tuned.ln_1p() + surprise)).sqrt();
    let lean = 4.0 * skewness * (2.0 * z * z + 1.0) / (6.0 * n.sqrt());
    let error = deviation / n.sqrt();
    Some(Interval {
        low: centre - error * (z - lean.min(0.0)),
        high: centre + error * (z + lean.max(0.0)),
    })
}
