//! The Monte Carlo simulation of a feasible saving.
//!
//! Each line has a `stream` of uniform draws that depends only on the seed and its code. `shape` turns
//! them into prices, `draw` adds the lines up, and `ranks` finds the percentiles.
//!
//! Only the distance from the nominal saving is simulated, in single precision. The nominal saving
//! stays exact, and rounding is some ten thousand times smaller than the sampling error.

mod draw;
mod math;
mod ranks;
mod shape;
mod stream;
#[cfg(test)]
mod tests;

use arrow::buffer::ScalarBuffer;
use rand::RngExt;
use rand_distr::StandardNormal;

use self::draw::Source;
use self::ranks::Binned;
use self::shape::{Market, Shape};
use self::stream::Stream;
use super::{Amount, Band};
use crate::table::row;

/// Draws are made, and sums kept, in so many lanes. It is part of what a seed means.
const LANES: usize = 16;
const HISTOGRAM_BARS: usize = 32;

/// Simulates savings. Its results depend on nothing but its arguments.
#[derive(Debug, Clone)]
pub struct Simulation {
    seed: u64,
    draws: usize,
    correlation: f64,
    /// The weighted normal score that all lines share in each draw; empty without correlation.
    market: Vec<f32>,
}

/// A line's part in a saving: `exposure` times its unit price.
#[derive(Debug, Clone, Copy)]
pub struct Term<'a> {
    pub code: &'a str,
    pub exposure: f64,
    pub unit_price: f64,
    /// It holds the unit price.
    pub band: Option<Band>,
}

/// The distribution of a feasible saving.
#[derive(Debug, Clone, PartialEq)]
pub struct Forecast {
    /// The 10th, 50th and 90th percentiles.
    pub percentiles: [Percentile; 3],
    /// The share of draws that reach the claim.
    pub chance: f64,
    /// Whether no price was uncertain, so that every draw is the nominal saving.
    pub degenerate: bool,
    /// Each line's share of the variance, in the order given; empty if nothing varies.
    pub variance_shares: Vec<f64>,
    /// All the draws, counted.
    pub histogram: Vec<Bar>,
    /// The first draws, as many as were asked for.
    pub samples: ScalarBuffer<f64>,
}

/// A percentile of the draws.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Percentile {
    /// Its value, interpolated between the two nearest draws.
    pub value: Amount,
    /// How much it would vary from seed to seed.
    pub standard_error: f64,
}

row! {
    /// A bar of a histogram.
    #[derive(Copy)]
    pub struct Bar {
        /// The saving at which the bar starts.
        pub low: f64,
        /// The saving at which it ends.
        pub high: f64,
        /// How many draws fall in it.
        pub draws: u32,
    }
}

impl Simulation {
    /// There is at least one draw, and the correlation lies between 0 and 1.
    pub fn new(seed: u64, draws: usize, correlation: f64) -> Self {
        // No code is this name, since it is not UTF-8.
        let scores = stream::generator(seed, b"\xffmarket").sample_iter(StandardNormal);
        let weighted = scores.map(|score: f64| (correlation.sqrt() * score) as f32);
        let market = weighted.take(if correlation > 0.0 { draws } else { 0 }).collect();
        Self { seed, draws, correlation, market }
    }

    /// Simulates the sum of the `terms`, which is `nominal` at their unit prices.
    pub fn forecast(
        &self,
        terms: &[Term],
        nominal: Amount,
        claim: Amount,
        keep: usize,
    ) -> Forecast {
        let keep = keep.min(self.draws);
        let (positions, mut sources, unit) = self.sources(terms);
        if sources.is_empty() {
            return self.certain(nominal, claim, keep);
        }
        let drawn = draw::draw(&mut sources, self.draws, self.market());

        // Rounding must not take a saving below zero where no line can.
        let never_negative = terms.iter().all(|term| term.exposure * term.unit_price >= 0.0);
        let floor = never_negative.then_some(Amount::ZERO);
        let (centre, lowest) = (nominal.to_f64(), floor.map_or(f64::NEG_INFINITY, Amount::to_f64));
        let saving = |total: f32| (centre + unit * f64::from(total)).max(lowest);
        let binned = Binned::new(&drawn.totals);
        let percentiles = percentiles(&binned, self.draws).map(|(total, error)| Percentile {
            value: floor
                .into_iter()
                .fold(nominal + Amount::simulated(unit * total, unit), Amount::max),
            standard_error: unit * error,
        });
        let needed = ((claim - nominal).to_f64() / unit) as f32;
        let met: u32 = drawn.totals.iter().map(|&total| u32::from(total >= needed)).sum();
        Forecast {
            percentiles,
            chance: f64::from(met) / self.draws as f64,
            degenerate: false,
            variance_shares: shares(terms.len(), &positions, &drawn.contributions),
            histogram: bars(saving(binned.lowest), saving(binned.highest), binned.histogram()),
            samples: drawn.totals[..keep].iter().map(|&total| saving(total)).collect(),
        }
    }

    /// The uncertain terms' positions and sources, and the money that a total of 1 stands for.
    fn sources(&self, terms: &[Term]) -> (Vec<usize>, Vec<Source>, f64) {
        let swing = |term: &Term, band: Band| term.exposure * (band.high - band.low);
        let mut uncertain: Vec<_> = (terms.iter().enumerate())
            .filter_map(|(position, term)| Some((position, term, term.band?)))
            .filter(|&(_, term, band)| swing(term, band) != 0.0)
            .collect();
        // Sums of floats depend on their order, and the order of a candidate's lines must not matter.
        uncertain.sort_by_key(|(_, term, _)| term.code);
        let unit: f64 = uncertain.iter().map(|&(_, term, band)| swing(term, band).abs()).sum();
        let source = |(position, term, band): (usize, &Term, Band)| {
            let stream = Stream::new(self.seed, term.code);
            let weight = (swing(term, band) / unit) as f32;
            (position, Source { stream, shape: Shape::new(band, term.unit_price), weight })
        };
        let (positions, sources) = uncertain.into_iter().map(source).unzip();
        (positions, sources, unit)
    }

    fn market(&self) -> Option<Market<'_>> {
        let own_weight = (1.0 - self.correlation).sqrt() as f32;
        (!self.market.is_empty()).then_some(Market { scores: &self.market, own_weight })
    }

    fn certain(&self, nominal: Amount, claim: Amount, keep: usize) -> Forecast {
        let saving = nominal.to_f64();
        Forecast {
            percentiles: [Percentile { value: nominal, standard_error: 0.0 }; 3],
            chance: f64::from(claim <= nominal),
            degenerate: true,
            variance_shares: Vec::new(),
            histogram: vec![Bar { low: saving, high: saving, draws: self.draws as u32 }],
            samples: vec![saving; keep].into(),
        }
    }
}

/// P10, P50 and P90, each with its standard error.
///
/// The number of draws below a true percentile is binomial. So the draws two standard deviations of
/// that count to either side show how far the estimate moves, whatever the distribution.
fn percentiles(binned: &Binned, draws: usize) -> [(f64, f64); 3] {
    let last = draws - 1;
    let places = [0.1, 0.5, 0.9].map(|p| (p * last as f64, (draws as f64 * p * (1.0 - p)).sqrt()));
    let ranks = places.map(|(rank, deviation)| {
        let (below, reach) = (rank as usize, (2.0 * deviation).ceil() as usize);
        [below.saturating_sub(reach), below, below + 1, below + reach].map(|rank| rank.min(last))
    });
    let values = binned.select::<12>(std::array::from_fn(|i| ranks[i / 4][i % 4]));
    std::array::from_fn(|i| {
        let [far_below, below, above, far_above] = values.as_chunks().0[i].map(f64::from);
        let ((rank, deviation), span) = (places[i], (ranks[i][3] - ranks[i][0]).max(1));
        (below + rank.fract() * (above - below), deviation * (far_above - far_below) / span as f64)
    })
}

fn shares(terms: usize, positions: &[usize], contributions: &[f64]) -> Vec<f64> {
    let variance: f64 = contributions.iter().sum();
    if variance <= 0.0 {
        return Vec::new();
    }
    let mut shares = vec![0.0; terms];
    for (&position, contribution) in positions.iter().zip(contributions) {
        shares[position] = contribution / variance;
    }
    shares
}

fn bars(lowest: f64, highest: f64, counts: [u32; HISTOGRAM_BARS]) -> Vec<Bar> {
    let edge = |bar: usize| lowest + (highest - lowest) * bar as f64 / HISTOGRAM_BARS as f64;
    let bar = |(bar, draws)| Bar { low: edge(bar), high: edge(bar + 1), draws };
    counts.into_iter().enumerate().map(bar).collect()
}
