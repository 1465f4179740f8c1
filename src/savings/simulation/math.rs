//! Functions for whole columns of draws.
//!
//! The standard library's `ln` and `exp` are calls that stop a loop from vectorising, and their last
//! bit depends on the platform. These have no branch and use only operations that IEEE 754 rounds
//! exactly (never a fused multiply-add), so every instruction set gives the same bits.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, SQRT_2};

const MANTISSA_BITS: u32 = 23;

/// The coefficients run from the highest power down.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    for coefficient in &coefficients[1..] {
        sum = sum * x + coefficient;
    }
    sum
}

/// The natural logarithm of a positive number.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    // x = 2^exponent * m with m near 1, where the series of 2 atanh(s) converges at once.
    let exponent = (x.to_bits() as i32 - FRAC_1_SQRT_2.to_bits() as i32) >> MANTISSA_BITS;
    let m = f32::from_bits((x.to_bits() as i32 - (exponent << MANTISSA_BITS)) as u32);
    let s = (m - 1.0) / (m + 1.0);
    exponent as f32 * LN_2 + s * polynomial(s * s, [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0])
}

/// The exponential, for arguments between -87 and 87.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this rounds to a whole number, and leaves it in the low bits.
    const ROUNDER: f32 = (3 << (MANTISSA_BITS - 1)) as f32;
    const SERIES: [f32; 7] = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let shifted = x * LOG2_E + ROUNDER;
    let power_of_two = (shifted.to_bits() << MANTISSA_BITS).wrapping_add(1_f32.to_bits());
    f32::from_bits(power_of_two) * polynomial(x - (shifted - ROUNDER) * LN_2, SERIES)
}

/// The standard normal quantile, by M. Giles's approximation of the inverse error function.
#[inline(always)]
pub fn normal_quantile(u: f32) -> f32 {
    #[rustfmt::skip]
    const CENTRE: [f32; 9] = [
        2.810_226_4e-8, 3.432_739_4e-7, -3.523_387_7e-6, -4.391_506_5e-6, 2.185_808_7e-4,
        -1.253_725e-3, -4.177_681_6e-3, 0.246_640_73, 1.501_409_4,
    ];
    #[rustfmt::skip]
    const TAILS: [f32; 9] = [
        -2.002_142_6e-4, 1.009_505_6e-4, 1.349_343_2e-3, -3.673_428_4e-3, 5.739_507_7e-3,
        -7.622_461e-3, 9.438_870_5e-3, 1.001_674, 2.832_976_8,
    ];
    let w = -ln(4.0 * u * (1.0 - u));
    let (centre, tails) = (polynomial(w - 2.5, CENTRE), polynomial(w.abs().sqrt() - 3.0, TAILS));
    SQRT_2 * (2.0 * u - 1.0) * if w < 5.0 { centre } else { tails }
}

/// The standard normal distribution function, by formula 26.2.17 of Abramowitz and Stegun.
#[inline(always)]
pub fn normal_cdf(z: f32) -> f32 {
    const SERIES: [f32; 5] = [1.330_274_5, -1.821_255_9, 1.781_477_9, -0.356_563_78, 0.319_381_53];
    const PEAK_DENSITY: f32 = 0.398_942_3;
    let t = 1.0 / (1.0 + 0.231_641_9 * z.abs());
    let tail = PEAK_DENSITY * exp(-0.5 * z * z) * t * polynomial(t, SERIES);
    if z < 0.0 { tail } else { 1.0 - tail }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;

    fn worst(from: f32, to: f32, error: impl Fn(f32) -> f64) -> f64 {
        let points = (0..=2000).map(|step| from + (to - from) * step as f32 / 2000.0);
        points.map(|x| error(x).abs()).max_by(f64::total_cmp).unwrap()
    }

    #[test]
    fn logarithm_and_exponential_match_the_standard_library() {
        assert!(worst(-20.0, 20.0, |x| f64::from(ln(x.exp())) - f64::from(x.exp()).ln()) < 3e-6);
        assert!(worst(-30.0, 30.0, |x| f64::from(exp(x)) / f64::from(x).exp() - 1.0) < 3e-6);
    }

    #[test]
    fn the_normal_functions_match_statrs() {
        let normal = Normal::standard();
        let quantile = |u: f32| f64::from(normal_quantile(u)) - normal.inverse_cdf(u.into());
        assert!(worst(0.001, 0.999, quantile) < 5e-6);
        assert!(worst(f32::EPSILON / 2.0, 0.001, quantile) < 5e-6);
        assert!(worst(-9.0, 9.0, |z| f64::from(normal_cdf(z)) - normal.cdf(z.into())) < 1e-6);
    }
}
