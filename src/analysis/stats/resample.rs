//! The bootstrap and the sign-flip test, at a cost that does not grow with the number of items.
//!
//! Of a large sample only the [`HEAVY`] values farthest out are resampled one by one. None of the
//! others can hold more than a 64th of the variance, so their sum is drawn from its normal limit.

use rand::distr::{Distribution, Uniform};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, StandardNormal};
use statrs::function::erf::erfc;

use super::score::mcnemar;
use super::{ALPHA, FEWEST_FOR_BOOTSTRAP, Interval, mean, squares, student};

const HEAVY: usize = 64;

/// The source of all randomness in the statistics. Every use starts from the seed afresh, so a
/// figure does not depend on which others are computed.
#[derive(Debug, Clone, Copy)]
pub struct Resampler {
    pub(super) seed: u64,
    pub(super) resamples: usize,
    pub(super) flips: usize,
    /// In a run that may stop early, the chance that each interval ever misses.
    pub(super) any_time: Option<f64>,
}

impl Resampler {
    /// A resampler for a run's seed.
    pub fn new(seed: u64) -> Self {
        Self { seed, resamples: 2_999, flips: 9_999, any_time: None }
    }

    /// For a run that stops by what it sees, with this many variants beside the baseline.
    #[must_use]
    pub fn at_any_time(self, variants: usize) -> Self {
        Self { any_time: Some(ALPHA / variants.max(1) as f64), ..self }
    }

    pub(super) fn generator(self) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(self.seed)
    }

    /// The bootstrap interval of the mean.
    pub(super) fn bootstrap(self, values: &[f64]) -> Option<Interval> {
        let n = values.len();
        if n < FEWEST_FOR_BOOTSTRAP {
            return None;
        }
        if values.iter().all(|value| *value == values[0]) {
            return Some(Interval { low: values[0], high: values[0] });
        }
        let mut values = values.to_vec();
        let centre = mean(&values);
        let (heavy, rest) = split(&mut values, centre);
        let (rest_mean, rest_variance) = match rest {
            [] => (0.0, 0.0),
            _ => (mean(rest), squares(rest, mean(rest)) / rest.len() as f64),
        };
        let from_heavy = Binomial::new(n as u64, heavy.len() as f64 / n as f64).ok()?;
        let which = Uniform::new(0, heavy.len() as u32).ok()?;
        let mut random = self.generator();
        let resample = |_| {
            let draws = from_heavy.sample(&mut random) as usize;
            let sum: f64 = (0..draws).map(|_| heavy[which.sample(&mut random) as usize]).sum();
            let others = (n - draws) as f64;
            let noise = random.sample::<f64, _>(StandardNormal) * (others * rest_variance).sqrt();
            (sum + others * rest_mean + noise) / n as f64
        };
        Some(percentiles((0..self.resamples).map(resample).collect(), n))
    }

    /// The chance that differences with random signs sum to something as far from zero as these.
    pub(super) fn sign_flip(self, differences: &[f64]) -> f64 {
        let mut sizes: Vec<f64> =
            differences.iter().map(|value| value.abs()).filter(|size| *size > 0.0).collect();
        if sizes.iter().all(|size| *size == sizes[0]) {
            let up = differences.iter().filter(|value| **value > 0.0).count();
            return mcnemar(up as u64, (sizes.len() - up) as u64);
        }
        // A tie must not be lost to the rounding of sums taken in another order.
        let observed = differences.iter().sum::<f64>().abs() - 1e-11 * sizes.iter().sum::<f64>();
        let (heavy, rest) = split(&mut sizes, 0.0);
        let sums = SignedSums::new(heavy);
        if heavy.len() <= self.flips.ilog2() as usize {
            let patterns = 1_u128 << heavy.len();
            let as_far = (0..patterns).filter(|signs| sums.with(*signs).abs() >= observed);
            return as_far.count() as f64 / patterns as f64;
        }
        let deviation = squares(rest, 0.0).sqrt();
        let mut random = self.generator();
        let mut flip =
            || sums.with(random.random()) + deviation * random.sample::<f64, _>(StandardNormal);
        let as_far = (0..self.flips).filter(|_| flip().abs() >= observed).count();
        (as_far + 1) as f64 / (self.flips + 1) as f64
    }
}

/// The values to resample one by one, sorted so that the items' order does not matter, and the rest.
fn split(values: &mut [f64], centre: f64) -> (&[f64], &[f64]) {
    let farthest_first =
        |a: &f64, b: &f64| (b - centre).abs().total_cmp(&(a - centre).abs()).then(a.total_cmp(b));
    let count = if values.len() > 2 * HEAVY {
        values.select_nth_unstable_by(HEAVY, farthest_first);
        HEAVY
    } else {
        values.len()
    };
    let (heavy, rest) = values.split_at_mut(count);
    heavy.sort_unstable_by(f64::total_cmp);
    (heavy, rest)
}

/// The expanded percentile interval of a statistic's resampled values: the plain one is too narrow
/// for `n` items by the same factor as a normal interval is narrower than Student's.
pub(super) fn percentiles(mut resampled: Vec<f64>, n: usize) -> Interval {
    let reach = student(n, ALPHA) * (n as f64 / (n - 1) as f64).sqrt();
    let tail = erfc(reach / std::f64::consts::SQRT_2) / 2.0;
    let last = resampled.len() - 1;
    let rank = ((tail * (last + 2) as f64).round() as usize).saturating_sub(1);
    let mut at = |rank| *resampled.select_nth_unstable_by(rank, f64::total_cmp).1;
    Interval { low: at(rank), high: at(last - rank) }
}

/// For each eight sizes, their sum under every choice of signs: a flip costs a look-up per eight.
struct SignedSums(Vec<[f64; 256]>);

impl SignedSums {
    fn new(sizes: &[f64]) -> Self {
        let sums = |eight: &[f64]| {
            std::array::from_fn(|signs| {
                let signed = |(bit, size): (usize, &f64)| match signs >> bit & 1 {
                    0 => *size,
                    _ => -size,
                };
                eight.iter().enumerate().map(signed).sum()
            })
        };
        Self(sizes.chunks(8).map(sums).collect())
    }

    fn with(&self, signs: u128) -> f64 {
        self.0.iter().zip(signs.to_le_bytes()).map(|(sums, signs)| sums[usize::from(signs)]).sum()
    }
}
