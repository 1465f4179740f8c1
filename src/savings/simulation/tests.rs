use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use statrs::distribution::{Beta, ContinuousCDF, LogNormal, Normal, Triangular, Uniform};
use statrs::statistics::Statistics;
use strum::VariantArray;

use super::*;
use crate::savings::Distribution;
use crate::savings::testing::amount;

const Z95: f64 = 1.644_853_626_951_472;

fn term(code: &str, [low, unit_price, high]: [f64; 3], distribution: Distribution) -> Term<'_> {
    Term { code, exposure: 1.0, unit_price, band: Some(Band { low, high, distribution }) }
}

fn run(simulation: &Simulation, terms: &[Term], claim: f64) -> Forecast {
    let nominal = amount(terms.iter().map(|term| term.exposure * term.unit_price).sum());
    simulation.forecast(terms, nominal, amount(claim), usize::MAX)
}

fn closed_form(distribution: Distribution, [low, mode, high]: [f64; 3], p: f64) -> f64 {
    let peak = (mode - low) / (high - low);
    match distribution {
        Distribution::Triangular => Triangular::new(low, high, mode).unwrap().inverse_cdf(p),
        Distribution::Uniform => Uniform::new(low, high).unwrap().inverse_cdf(p),
        Distribution::Pert => {
            low + (high - low)
                * Beta::new(1.0 + 4.0 * peak, 5.0 - 4.0 * peak).unwrap().inverse_cdf(p)
        }
        Distribution::Normal => {
            Normal::new((low + high) / 2.0, (high - low) / 2.0 / Z95).unwrap().inverse_cdf(p)
        }
        Distribution::Lognormal => {
            let (location, scale) = ((low * high).ln() / 2.0, (high / low).ln() / 2.0 / Z95);
            LogNormal::new(location, scale).unwrap().inverse_cdf(p)
        }
    }
}

#[test]
fn each_shape_is_its_closed_form() {
    for &distribution in Distribution::VARIANTS {
        for prices in [[800.0, 850.0, 950.0], [800.0, 800.0, 950.0], [400.0, 950.0, 950.0]] {
            let [low, price, high] = prices;
            let probabilities = [0.001, 0.05, 0.1, 0.33, 0.5, 0.77, 0.9, 0.95, 0.999];
            let mut column = probabilities.map(|p| p as f32);
            Shape::new(Band { low, high, distribution }, price).transform(&mut column, None);
            for (p, found) in probabilities.into_iter().zip(column) {
                let expected = (closed_form(distribution, prices, p) - price) / (high - low);
                let error = (f64::from(found) - expected).abs();
                assert!(error < 5e-4, "{distribution} {prices:?} at {p}: {found} for {expected}");
            }
        }
    }
}

#[test]
fn percentiles_and_chance_agree_with_the_closed_forms_at_any_correlation() {
    let prices = [800.0, 850.0, 1000.0];
    for correlation in [0.0, 0.6, 1.0] {
        let simulation = Simulation::new(3, 20_000, correlation);
        for &distribution in Distribution::VARIANTS {
            let claim = closed_form(distribution, prices, 0.3);
            let forecast = run(&simulation, &[term("a", prices, distribution)], claim);
            for (found, p) in forecast.percentiles.iter().zip([0.1, 0.5, 0.9]) {
                let error = (found.value.to_f64() - closed_form(distribution, prices, p)).abs();
                assert!(error < 4.0 * found.standard_error, "{distribution} at {p}: {found:?}");
                assert!(found.standard_error < 1.0);
            }
            assert!((forecast.chance - 0.7).abs() < 0.015, "{distribution}: {}", forecast.chance);
        }
    }
}

#[test]
fn a_sum_of_lines_agrees_with_rand_distr() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let pert = rand_distr::Pert::new(10.0, 40.0).with_mode(15.0).unwrap();
    let triangular = rand_distr::Triangular::new(5.0, 30.0, 25.0).unwrap();
    let mut sums: Vec<f64> =
        (0..20_000).map(|_| rng.sample(pert) + rng.sample(triangular)).collect();
    sums.sort_by(f64::total_cmp);
    let terms = [
        term("a", [10.0, 15.0, 40.0], Distribution::Pert),
        term("b", [5.0, 25.0, 30.0], Distribution::Triangular),
    ];
    let forecast = run(&Simulation::new(0, 20_000, 0.0), &terms, 1.0);
    for (found, rank) in forecast.percentiles.iter().zip([2000, 10_000, 18_000]) {
        assert!((found.value.to_f64() - sums[rank]).abs() < 5.0 * found.standard_error);
    }
}

#[test]
fn correlation_widens_the_sum_and_evens_out_the_shares() {
    let terms = [
        term("a", [100.0 - 3.0 * Z95, 100.0, 100.0 + 3.0 * Z95], Distribution::Normal),
        Term { code: "fixed", exposure: 1.0, unit_price: 50.0, band: None },
        term("b", [100.0 - Z95, 100.0, 100.0 + Z95], Distribution::Normal),
    ];
    for correlation in [0.0, 0.5, 1.0] {
        let forecast = run(&Simulation::new(0, 20_000, correlation), &terms, 1.0);
        let variance = 9.0 + 1.0 + 6.0 * correlation;
        assert!((forecast.samples.iter().variance() / variance - 1.0).abs() < 0.04);
        let expected = [9.0 + 3.0 * correlation, 0.0, 1.0 + 3.0 * correlation];
        assert_eq!(forecast.variance_shares.len(), 3);
        for (share, covariance) in forecast.variance_shares.iter().zip(expected) {
            assert!((share - covariance / variance).abs() < 0.01, "{correlation}: {share}");
        }
    }
}

#[test]
fn the_standard_error_is_the_spread_between_seeds() {
    let terms = [term("a", [800.0, 850.0, 950.0], Distribution::Triangular)];
    let p90 = |seed| run(&Simulation::new(seed, 1000, 0.0), &terms, 1.0).percentiles[2];
    let found: Vec<Percentile> = (0..200).map(p90).collect();
    let spread = found.iter().map(|p90| p90.value.to_f64()).std_dev();
    let stated = found.iter().map(|p90| p90.standard_error).mean();
    assert!((stated / spread - 1.0).abs() < 0.15, "{stated} for {spread}");
}

#[test]
fn a_price_is_never_negative() {
    let terms = [term("a", [0.0, 1.1, 100.3], Distribution::Normal)];
    let samples = run(&Simulation::new(0, 2000, 0.0), &terms, 1.0).samples;
    assert!(samples.iter().all(|&saving| saving >= 0.0));
    assert!((70..130).contains(&samples.iter().filter(|&&saving| saving < 1e-4).count()));
}

#[test]
fn draws_depend_only_on_the_seed_and_the_line() {
    let [a, b, c] = ["a", "b", "c"].map(|code| term(code, [1.0, 2.0, 5.0], Distribution::Pert));
    let samples = |seed, draws, terms: &[Term], claim| {
        run(&Simulation::new(seed, draws, 0.3), terms, claim).samples.to_vec()
    };
    let all = samples(1, 700, &[a, b, c], 1.0);
    assert_eq!(all, samples(1, 700, &[c, a, b], 9.0));
    assert_eq!(all, samples(1, 1500, &[a, b, c], 1.0)[..700]);
    assert_ne!(all, samples(2, 700, &[a, b, c], 1.0));
    let parts = samples(1, 700, &[a], 1.0).into_iter().zip(samples(1, 700, &[b, c], 1.0));
    assert!(parts.zip(all).all(|((a, rest), all)| (a + rest - all).abs() < 1e-5));
}

#[test]
fn vector_instructions_change_no_bit() {
    let line = |shape: &'static Distribution| term(shape.as_ref(), [1.0, 2.0, 5.0], *shape);
    let terms: Vec<Term> = Distribution::VARIANTS.iter().map(line).collect();
    for correlation in [0.0, 0.4] {
        let simulation = Simulation::new(5, 1234, correlation);
        let sources = || simulation.sources(&terms).1;
        assert_eq!(
            draw::draw(&mut sources(), 1234, simulation.market()),
            draw::draw_portably(&mut sources(), 1234, simulation.market())
        );
    }
}

#[test]
fn the_histogram_counts_the_samples() {
    let terms = [term("a", [1.0, 2.0, 5.0], Distribution::Lognormal)];
    for draws in [1, 2, 3000] {
        let Forecast { histogram, samples, .. } = run(&Simulation::new(0, draws, 0.0), &terms, 1.0);
        assert_eq!(histogram.iter().map(|bar| bar.draws as usize).sum::<usize>(), draws);
        for Bar { low, high, draws } in histogram {
            let inside = samples.iter().filter(|saving| (low..high).contains(saving)).count();
            assert!(inside.abs_diff(draws as usize) <= 2);
        }
    }
}
