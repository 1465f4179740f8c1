//! Score intervals and the exact test for yes/no values.

use statrs::function::factorial::ln_binomial;

use super::{Interval, mean, squares};

/// How many of `n` values are +1 and how many are -1; the rest are 0.
#[derive(Debug, Clone, Copy)]
pub struct Counts {
    up: f64,
    down: f64,
    n: f64,
}

impl Counts {
    /// The counts that hold as much information as `items` rates like these.
    pub fn of_rates(values: &[f64], items: usize) -> Self {
        Self::weighted(
            values,
            items,
            values.iter().sum::<f64>().clamp(0.0, values.len() as f64),
            0.0,
        )
    }

    /// The same for differences between rates. The jackknife's values can lie beyond -1 and 1.
    pub fn of_differences(values: &[f64], items: usize) -> Self {
        let up: f64 = values.iter().map(|value| value.max(0.0)).sum();
        let down: f64 = values.iter().map(|value| (-value).max(0.0)).sum();
        let excess = ((up + down - values.len() as f64) / 2.0).clamp(0.0, up.min(down));
        Self::weighted(values, items, up - excess, down - excess)
    }

    /// Means over repeats vary less than plain yes/no values, and so count for more by the ratio of
    /// the two variances. Both variances get two more items that vary fully, so that a few items
    /// in near agreement do not count for much. For whole values the ratio is 1.
    fn weighted(values: &[f64], items: usize, up: f64, down: f64) -> Self {
        const DOUBT: f64 = 2.0;
        let (n, mean) = (values.len() as f64, mean(values));
        let growth = items as f64 / n;
        let if_whole = growth * (up + down - n * mean * mean) + DOUBT;
        let observed = growth * squares(values, mean) + DOUBT;
        let weight = growth * if_whole / observed;
        Self { up: up * weight, down: down * weight, n: n * weight }
    }

    /// Wilson's interval for the share of +1.
    pub fn wilson(self, z: f64) -> Interval {
        let lower = |yes: f64| {
            let reach = z * (yes * (self.n - yes) / self.n + z * z / 4.0).sqrt();
            if yes > 0.0 { (yes + z * z / 2.0 - reach) / (self.n + z * z) } else { 0.0 }
        };
        Interval { low: lower(self.up), high: 1.0 - lower(self.n - self.up) }
    }

    /// Tango's interval for the share of +1 less the share of -1.
    pub fn tango(self, z: f64) -> Interval {
        let mirrored = Self { up: self.down, down: self.up, ..self };
        Interval { low: self.lowest_difference(z), high: -mirrored.lowest_difference(z) }
    }

    /// The lowest difference that the score test does not reject, by bisection.
    fn lowest_difference(self, z: f64) -> f64 {
        let (mut rejected, mut kept) = (-1.0, (self.up - self.down) / self.n);
        for _ in 0..60 {
            let middle = f64::midpoint(rejected, kept);
            *(if self.score(middle) > z { &mut rejected } else { &mut kept }) = middle;
        }
        kept
    }

    fn score(self, difference: f64) -> f64 {
        let Self { up, down, n } = self;
        let spread = difference * (1.0 - difference);
        // The likeliest share of -1, given the difference, is the root of a quadratic.
        let linear = (2.0 * n - up + down) * difference - up - down;
        let root = (linear * linear + 8.0 * n * down * spread).max(0.0).sqrt();
        let share_down = (root - linear) / (4.0 * n);
        (up - down - n * difference) / (n * (2.0 * share_down + spread)).sqrt()
    }
}

/// The exact two-sided McNemar test, from the numbers of pairs that differ each way.
pub fn mcnemar(up: u64, down: u64) -> f64 {
    let (n, fewer) = (up + down, up.min(down));
    if up.abs_diff(down) <= 1 {
        return 1.0;
    }
    let mut chance = (ln_binomial(n, fewer) - n as f64 * std::f64::consts::LN_2).exp();
    let mut tail = chance;
    for k in (1..=fewer).rev() {
        chance *= k as f64 / (n - k + 1) as f64;
        if chance <= tail * f64::EPSILON {
            break;
        }
        tail += chance;
    }
    (2.0 * tail).min(1.0)
}
