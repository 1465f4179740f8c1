//! The five distributions, as inverse distribution functions over a column of draws.

use super::math::{exp, ln, normal_cdf, normal_quantile};
use crate::savings::{Band, Distribution};

/// The standard normal's 95th percentile less its 5th.
const NORMAL_BAND: f32 = 3.289_707_2;

/// A price's distribution, as its distance from the nominal price in widths of the band.
///
/// `nominal` is where in the band the nominal price lies, from 0 to 1.
pub enum Shape {
    Triangular { nominal: f32 },
    Uniform { nominal: f32 },
    Pert { nominal: f32, quantiles: Box<PertQuantiles> },
    Normal { nominal: f32, zero_price: f32 },
    Lognormal { median: f32, sigma: f32, zero_price: f32 },
}

impl Shape {
    /// The band has some width, and holds the price.
    pub fn new(Band { low, high, distribution }: Band, price: f64) -> Self {
        let width = high - low;
        let (nominal, zero_price) = (((price - low) / width) as f32, (-price / width) as f32);
        match distribution {
            Distribution::Triangular => Self::Triangular { nominal },
            Distribution::Uniform => Self::Uniform { nominal },
            Distribution::Pert => Self::Pert { nominal, quantiles: PertQuantiles::new(nominal) },
            Distribution::Normal => Self::Normal { nominal, zero_price },
            Distribution::Lognormal => {
                let median = ((low * high).sqrt() / width) as f32;
                Self::Lognormal { median, sigma: ln((high / low) as f32) / NORMAL_BAND, zero_price }
            }
        }
    }

    /// Turns uniform draws into draws of this shape.
    ///
    /// With a `market`, each draw is first mixed with the market's as a normal score, which is a
    /// Gaussian copula: the line keeps its own distribution.
    #[inline(always)]
    pub fn transform(&self, column: &mut [f32], market: Option<Market<'_>>) {
        let takes_scores = matches!(self, Self::Normal { .. } | Self::Lognormal { .. });
        if takes_scores || market.is_some() {
            map(column, normal_quantile);
        }
        if let Some(Market { scores, own_weight }) = market {
            for (z, market) in column.iter_mut().zip(scores) {
                *z = own_weight * *z + market;
            }
            if !takes_scores {
                map(column, normal_cdf);
            }
        }
        match *self {
            Self::Triangular { nominal } => map(column, |u| triangular(u, nominal) - nominal),
            Self::Uniform { nominal } => map(column, |u| u - nominal),
            Self::Pert { nominal, ref quantiles } => {
                map(column, position);
                map(column, |position| quantiles.at(position) - nominal);
            }
            Self::Normal { nominal, zero_price } => {
                map(column, |z| (0.5 - nominal + z / NORMAL_BAND).max(zero_price));
            }
            Self::Lognormal { median, sigma, zero_price } => {
                map(
                    column,
                    #[inline(always)]
                    |z| median * exp(sigma * z) + zero_price,
                );
            }
        }
    }
}

/// What all lines have in common in a stretch of draws.
#[derive(Clone, Copy)]
pub struct Market<'a> {
    /// Normal scores, already weighted.
    pub scores: &'a [f32],
    /// The weight of a line's own score.
    pub own_weight: f32,
}

#[inline(always)]
fn map(column: &mut [f32], function: impl Fn(f32) -> f32) {
    for value in column {
        *value = function(*value);
    }
}

#[inline(always)]
fn triangular(u: f32, mode: f32) -> f32 {
    let rising = u < mode;
    let from_end = if rising { u * mode } else { (1.0 - u) * (1.0 - mode) }.sqrt();
    if rising { from_end } else { 1.0 - from_end }
}

const STEPS: usize = 255;

/// The quantiles of a PERT distribution, which have no closed form, at evenly spaced [`position`]s.
pub struct PertQuantiles([f32; STEPS + 2]);

/// Where a probability lies in the table. The fourth root spreads out the tails, where the quantile
/// function is steep.
#[inline(always)]
fn position(u: f32) -> f32 {
    let lower = u < 0.5;
    let from_end = (2.0 * if lower { u } else { 1.0 - u }).sqrt().sqrt() / 2.0;
    STEPS as f32 * if lower { from_end } else { 1.0 - from_end }
}

/// The inverse of [`position`].
fn probability(step: usize) -> f32 {
    let from_end = 2.0 * step.min(STEPS - step) as f32 / STEPS as f32;
    let tail = (from_end * from_end) * (from_end * from_end) / 2.0;
    if 2 * step < STEPS { tail } else { 1.0 - tail }
}

impl PertQuantiles {
    /// Adds up the beta density slice by slice, and notes where the sum passes each step's probability.
    fn new(mode: f32) -> Box<Self> {
        const SLICES: usize = 512;
        let mut sums: [f32; SLICES] = std::array::from_fn(|i| (i as f32 + 0.5) / SLICES as f32);
        map(&mut sums, |x| exp(4.0 * (mode * ln(x) + (1.0 - mode) * ln(1.0 - x))));
        let mut mass = 0.0;
        for sum in &mut sums {
            mass += *sum;
            *sum = mass;
        }

        let mut quantiles = Box::new(Self([1.0; STEPS + 2]));
        let (mut slice, mut start) = (0, 0.0);
        for (step, quantile) in quantiles.0[..STEPS].iter_mut().enumerate() {
            let wanted = mass * probability(step);
            while sums[slice] < wanted {
                (slice, start) = (slice + 1, sums[slice]);
            }
            *quantile = (slice as f32 + (wanted - start) / (sums[slice] - start)) / SLICES as f32;
        }
        quantiles
    }

    #[inline(always)]
    fn at(&self, position: f32) -> f32 {
        let step = usize::from(position as u8);
        self.0[step] + (position - step as f32) * (self.0[step + 1] - self.0[step])
    }
}
