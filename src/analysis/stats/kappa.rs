//! Cohen's kappa with quadratic weights, for two raters of ordered classes.

use std::collections::BTreeMap;

use rand_distr::{Binomial, Distribution};

use super::resample::percentiles;
use super::{FEWEST_FOR_BOOTSTRAP, Interval, Resampler};

/// The sums over one item's repeats that kappa needs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ratings {
    repeats: usize,
    first: usize,
    second: usize,
    squares: usize,
    products: usize,
}

impl FromIterator<(usize, usize)> for Ratings {
    /// From the two raters' classes, by position, in each repeat.
    fn from_iter<I: IntoIterator<Item = (usize, usize)>>(pairs: I) -> Self {
        pairs.into_iter().fold(Self::default(), |sums, (first, second)| Self {
            repeats: sums.repeats + 1,
            first: sums.first + first,
            second: sums.second + second,
            squares: sums.squares + first * first + second * second,
            products: sums.products + first * second,
        })
    }
}

/// The number of rated items, their kappa, and its bootstrap interval. Kappa is undefined when both
/// raters give one and the same class throughout.
pub fn weighted_kappa(
    items: impl Iterator<Item = Ratings>,
    resampler: Resampler,
) -> (usize, Option<f64>, Option<Interval>) {
    let mut kinds = BTreeMap::new();
    for item in items.filter(|item| item.repeats > 0) {
        *kinds.entry(item).or_insert(0_u64) += 1;
    }
    let n: u64 = kinds.values().sum();
    let estimate = kappa(kinds.iter().map(|(item, count)| (item, *count)));
    let interval = estimate.and_then(|_| bootstrap(&kinds, n, resampler));
    (n as usize, estimate, interval)
}

/// Items fall into few kinds, so a resample draws how many there are of each.
fn bootstrap(kinds: &BTreeMap<Ratings, u64>, n: u64, resampler: Resampler) -> Option<Interval> {
    if n < FEWEST_FOR_BOOTSTRAP as u64 {
        return None;
    }
    let mut random = resampler.generator();
    let resample = |_| {
        let (mut to_draw, mut to_draw_from) = (n, n);
        kappa(kinds.iter().map(|(item, &count)| {
            let drawn = Binomial::new(to_draw, count as f64 / to_draw_from as f64)
                .map_or(0, |binomial| binomial.sample(&mut random));
            to_draw -= drawn;
            to_draw_from -= count;
            (item, drawn)
        }))
    };
    let resampled: Vec<f64> = (0..resampler.resamples).filter_map(resample).collect();
    (!resampled.is_empty()).then(|| percentiles(resampled, n as usize))
}

/// One less the mean squared distance between the raters, over what it would be by chance.
fn kappa<'a>(items: impl Iterator<Item = (&'a Ratings, u64)>) -> Option<f64> {
    let [mut n, mut first, mut second, mut squares, mut products] = [0.0; 5];
    for (item, count) in items {
        let weighted = |sum: usize| count as f64 * sum as f64 / item.repeats as f64;
        n += count as f64;
        first += weighted(item.first);
        second += weighted(item.second);
        squares += weighted(item.squares);
        products += weighted(item.products);
    }
    let by_chance = squares - 2.0 * first * second / n;
    (by_chance > 1e-9).then(|| 1.0 - (squares - 2.0 * products) / by_chance)
}
