//! Order statistics without sorting the draws.
//!
//! One pass counts the draws in narrow bins. That tells which bin holds each wanted rank, and a second
//! pass picks out those bins' few draws. The counts are also the histogram.

use multiversion::multiversion;

use super::LANES;

const BINS: usize = 1024;

/// Draws, counted in equal bins from the lowest to the highest.
pub struct Binned<'a> {
    draws: &'a [f32],
    bins: Vec<u16>,
    /// How many draws lie in each bin or below it.
    up_to: [u32; BINS],
    pub lowest: f32,
    pub highest: f32,
}

impl<'a> Binned<'a> {
    pub fn new(draws: &'a [f32]) -> Self {
        let (lowest, highest, bins) = assign_bins(draws);
        let mut up_to = [0; BINS];
        for &bin in &bins {
            up_to[usize::from(bin) % BINS] += 1;
        }
        let mut sum = 0;
        for count in &mut up_to {
            sum += *count;
            *count = sum;
        }
        Self { draws, bins, up_to, lowest, highest }
    }

    /// The draws that sorting would put at these ranks.
    pub fn select<const N: usize>(&self, ranks: [usize; N]) -> [f32; N] {
        let bin_of = |rank: usize| self.up_to.partition_point(|&count| count as usize <= rank);
        let wanted = ranks.map(|rank| bin_of(rank) as u16);
        let mut picked = pick(self.draws, &self.bins, &wanted);
        picked.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        std::array::from_fn(|i| {
            let first = picked.partition_point(|&(bin, _)| bin < wanted[i]);
            picked[first + ranks[i] - self.below(wanted[i].into()) as usize].1
        })
    }

    /// The counts in `N` wider bins.
    pub fn histogram<const N: usize>(&self) -> [u32; N] {
        std::array::from_fn(|bar| self.below((bar + 1) * BINS / N) - self.below(bar * BINS / N))
    }

    fn below(&self, bin: usize) -> u32 {
        bin.checked_sub(1).map_or(0, |previous| self.up_to[previous])
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn assign_bins(draws: &[f32]) -> (f32, f32, Vec<u16>) {
    // Adding this rounds to a whole number in the low bits. Unlike a cast, it vectorises.
    const ROUNDER: f32 = (3 << 22) as f32;
    let (mut lows, mut highs) = ([draws[0]; LANES], [draws[0]; LANES]);
    let (chunks, rest) = draws.as_chunks::<LANES>();
    for chunk in chunks {
        for lane in 0..LANES {
            lows[lane] = if chunk[lane] < lows[lane] { chunk[lane] } else { lows[lane] };
            highs[lane] = if chunk[lane] > highs[lane] { chunk[lane] } else { highs[lane] };
        }
    }
    let lowest = lows.iter().chain(rest).copied().fold(f32::INFINITY, f32::min);
    let highest = highs.iter().chain(rest).copied().fold(f32::NEG_INFINITY, f32::max);
    let scale = (BINS as f32 - 0.01) / (highest - lowest).max(1e-30);
    let mut bins = vec![0; draws.len()];
    for (bin, draw) in bins.iter_mut().zip(draws) {
        *bin = ((draw - lowest) * scale - 0.499 + ROUNDER).to_bits() as u16;
    }
    (lowest, highest, bins)
}

/// The draws in the wanted bins, each with its bin.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn pick(draws: &[f32], bins: &[u16], wanted: &[u16]) -> Vec<(u16, f32)> {
    const WIDTH: usize = 64;
    let mut picked = Vec::with_capacity(draws.len() / 32);
    let (chunks, rest) = bins.as_chunks::<WIDTH>();
    for (chunk, draws) in chunks.iter().zip(draws.chunks(WIDTH)) {
        let mut hits = [false; WIDTH];
        for &bin in wanted {
            for lane in 0..WIDTH {
                hits[lane] |= chunk[lane] == bin;
            }
        }
        let mut mask = (0..WIDTH).fold(0_u64, |mask, lane| mask | u64::from(hits[lane]) << lane);
        while mask != 0 {
            let lane = mask.trailing_zeros() as usize;
            picked.push((chunk[lane], draws[lane]));
            mask &= mask - 1;
        }
    }
    let rest = rest.iter().copied().zip(draws[chunks.len() * WIDTH..].iter().copied());
    picked.extend(rest.filter(|(bin, _)| wanted.contains(bin)));
    picked
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn selects_what_sorting_gives(
            draws in vec(prop_oneof![50 => -1.0..1.0_f32, 20 => Just(0.25_f32), 1 => 0.0..1e6_f32], 1..400),
            ranks in any::<[usize; 4]>(),
        ) {
            let ranks = ranks.map(|rank| rank % draws.len());
            let mut sorted = draws.clone();
            sorted.sort_by(f32::total_cmp);
            let binned = Binned::new(&draws);
            prop_assert_eq!(binned.select(ranks), ranks.map(|rank| sorted[rank]));
            prop_assert_eq!(binned.histogram::<32>().iter().sum::<u32>() as usize, draws.len());
        }
    }
}
