//! The inner loop: every line's draws, added up.

use multiversion::multiversion;

use super::LANES;
use super::shape::{Market, Shape};
use super::stream::Stream;

/// Draws are made so many at a time, which keeps all of a candidate's columns in the first-level cache.
const BLOCK: usize = 512;

/// A line whose price is uncertain.
pub struct Source {
    pub stream: Stream,
    pub shape: Shape,
    /// What the line adds to the total when its price rises by the width of its band.
    pub weight: f32,
}

/// The total of each draw, and how much of the totals' variance each source accounts for.
#[derive(Debug, PartialEq)]
pub struct Drawn {
    pub totals: Vec<f32>,
    pub contributions: Vec<f64>,
}

/// Aligned so that no vector straddles two cache lines.
#[derive(Clone)]
#[repr(align(64))]
struct Column([f32; BLOCK]);

/// Draws with the widest vectors that the processor has.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub fn draw(sources: &mut [Source], draws: usize, market: Option<Market<'_>>) -> Drawn {
    draw_portably(sources, draws, market)
}

/// A source's contribution is its covariance with the total. For independent lines that is the
/// line's own variance, which can be measured with far less noise.
#[inline(always)]
pub fn draw_portably(sources: &mut [Source], draws: usize, market: Option<Market<'_>>) -> Drawn {
    let mut totals = Vec::with_capacity(draws);
    let mut columns = vec![Column([0.0; BLOCK]); sources.len()];
    let mut moments = vec![(Sum::default(), Sum::default()); sources.len()];
    for start in (0..draws).step_by(BLOCK) {
        let length = BLOCK.min(draws - start);
        let market = market.map(|market| Market { scores: &market.scores[start..], ..market });
        let mut total = Column([0.0; BLOCK]);
        for (source, Column(column)) in sources.iter_mut().zip(&mut columns) {
            source.stream.fill(column);
            source.shape.transform(column, market);
            column[length..].fill(0.0);
            for (total, value) in total.0.iter_mut().zip(column) {
                *value *= source.weight;
                *total += *value;
            }
        }
        for ((sum, products), column) in moments.iter_mut().zip(&columns) {
            let other = if market.is_some() { &total } else { column };
            sum.add(|draw| column.0[draw]);
            products.add(|draw| column.0[draw] * other.0[draw]);
        }
        totals.extend_from_slice(&total.0[..length]);
    }
    let grand_sum: f64 = moments.iter().map(|(sum, _)| sum.value()).sum();
    let covariance = |(sum, products): &(Sum, Sum)| {
        let other_sum = if market.is_some() { grand_sum } else { sum.value() };
        products.value() - sum.value() * other_sum / draws as f64
    };
    Drawn { totals, contributions: moments.iter().map(covariance).collect() }
}

/// A running sum in lanes, so that the order of additions is the same whatever the vectors' width.
#[derive(Clone, Default)]
struct Sum([f64; LANES]);

impl Sum {
    #[inline(always)]
    fn add(&mut self, term: impl Fn(usize) -> f32) {
        let mut block = [0.0_f32; LANES];
        for start in (0..BLOCK).step_by(LANES) {
            for (lane, sum) in block.iter_mut().enumerate() {
                *sum += term(start + lane);
            }
        }
        for (sum, block) in self.0.iter_mut().zip(block) {
            *sum += f64::from(block);
        }
    }

    fn value(&self) -> f64 {
        self.0.iter().sum()
    }
}
