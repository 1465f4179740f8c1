//! The random numbers of one cost line.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use super::LANES;

/// A generator that depends on nothing but the run's seed and a name.
pub fn generator(seed: u64, name: &[u8]) -> Xoshiro256PlusPlus {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    Xoshiro256PlusPlus::from_seed(blake3::keyed_hash(&key, name).into())
}

/// Sixteen xoshiro128++ generators side by side, so that one vector instruction steps them all.
#[derive(Clone)]
pub struct Stream([[u32; LANES]; 4]);

impl Stream {
    pub fn new(seed: u64, code: &str) -> Self {
        let mut seeder = generator(seed, code.as_bytes());
        Self(std::array::from_fn(|_| std::array::from_fn(|_| seeder.next_u32())))
    }

    /// Fills a column, a whole number of lanes long, with draws strictly between 0 and 1.
    #[inline(always)]
    pub fn fill(&mut self, column: &mut [f32]) {
        let [mut a, mut b, mut c, mut d] = self.0;
        for draws in column.as_chunks_mut::<LANES>().0 {
            for lane in 0..LANES {
                let bits = a[lane].wrapping_add(d[lane]).rotate_left(7).wrapping_add(a[lane]);
                draws[lane] = to_unit(bits);
                let shifted = b[lane] << 9;
                c[lane] ^= a[lane];
                d[lane] ^= b[lane];
                b[lane] ^= c[lane];
                a[lane] ^= d[lane];
                c[lane] ^= shifted;
                d[lane] = d[lane].rotate_left(11);
            }
        }
        self.0 = [a, b, c, d];
    }
}

/// The middle of one of 2^23 equal steps.
#[inline(always)]
fn to_unit(bits: u32) -> f32 {
    f32::from_bits(1_f32.to_bits() | bits >> 9) - (1.0 - f32::EPSILON / 2.0)
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro128PlusPlus;

    use super::*;

    #[test]
    fn each_lane_is_the_generator_of_rand() {
        let mut stream = Stream::new(7, "21.1");
        let state = stream.0;
        let mut column = [0.0; 6 * LANES];
        column.chunks_mut(2 * LANES).for_each(|part| stream.fill(part));
        for lane in 0..LANES {
            let seed = state.map(|word| word[lane].to_le_bytes());
            let mut reference =
                Xoshiro128PlusPlus::from_seed(seed.as_flattened().try_into().unwrap());
            for &draw in column.iter().skip(lane).step_by(LANES) {
                assert_eq!(draw, to_unit(reference.next_u32()));
            }
        }
    }

    #[test]
    fn a_draw_is_never_zero_or_one() {
        assert!(to_unit(0) > 0.0 && to_unit(u32::MAX) < 1.0);
    }
}
