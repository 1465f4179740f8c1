//! The statistics against SciPy and statsmodels (fixtures/statistics/), and in simulation.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{Exp1, StandardNormal};
use serde::de::DeserializeOwned;

use super::kappa::Ratings;
use super::*;

fn cases<T: DeserializeOwned>(name: &str) -> Vec<T> {
    let text = include_str!("../../../fixtures/statistics/expected.json");
    let mut all: serde_json::Value = serde_json::from_str(text).unwrap();
    serde_json::from_value(all[name].take()).unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected} +- {tolerance}");
}

#[track_caller]
fn assert_interval(found: Option<Interval>, [low, high]: [f64; 2], tolerance: f64) {
    assert_near(found.unwrap().low, low, tolerance);
    assert_near(found.unwrap().high, high, tolerance);
}

fn signs(up: usize, down: usize, n: usize) -> Vec<f64> {
    [vec![1.0; up], vec![-1.0; down], vec![0.0; n - up - down]].concat()
}

/// The values that the reference script makes under the same name.
fn skewed(n: usize, power: i32, shift: f64) -> Vec<f64> {
    let value = |i: usize| (-((i as f64 + 0.5) / n as f64).ln()).powi(power) - shift;
    (0..n).map(value).collect()
}

const RESAMPLER: Resampler =
    Resampler { seed: 1, resamples: 19_999, flips: 19_999, any_time: None };

#[test]
fn score_intervals_and_mcnemar_match_the_references() {
    for (yes, n, expected) in cases("wilson") {
        let sample = Sample { kind: Kind::Rates, values: &signs(yes, 0, n) };
        assert_interval(sample.interval(RESAMPLER), expected, 1e-9);
    }
    for (up, down, n, expected, p) in cases::<(_, _, _, _, f64)>("paired") {
        let sample = Sample { kind: Kind::RateDifferences, values: &signs(up, down, n) };
        assert_interval(sample.interval(RESAMPLER), expected, 1e-6);
        assert_near(sample.p_value(RESAMPLER).unwrap(), p, p * 1e-8);
    }
}

#[test]
fn the_bootstrap_matches_scipy() {
    for (n, power, [low, high]) in cases::<(_, _, [f64; 2])>("bootstrap") {
        let found = RESAMPLER.bootstrap(&skewed(n, power, 0.0));
        assert_interval(found, [low, high], (high - low) * 0.025);
    }
    assert_eq!(RESAMPLER.bootstrap(&skewed(19, 1, 0.0)), None);
}

#[test]
fn the_sign_flip_test_matches_scipy() {
    for (n, power, shift, p) in cases::<(_, _, _, f64)>("sign_flip") {
        let tolerance = if n <= 14 { 1e-12 } else { 4.0 * (p / 15_000.0).sqrt() };
        assert_near(RESAMPLER.sign_flip(&skewed(n, power, shift)), p, tolerance);
    }
    assert_eq!(RESAMPLER.sign_flip(&[0.1, 0.2, 0.3, -0.3]), 0.75, "ties count as extreme");
}

#[test]
fn holm_matches_statsmodels() {
    for (p_values, expected) in cases::<(Vec<_>, Vec<f64>)>("holm") {
        for (found, expected) in holm(&p_values).into_iter().zip(expected) {
            assert_near(found.unwrap(), expected, 1e-12);
        }
    }
    assert_eq!(holm(&[None, Some(0.25)]), [None, Some(0.25)]);
}

#[test]
fn kappa_matches_statsmodels() {
    for (table, expected, interval) in cases::<(Vec<Vec<usize>>, _, _)>("kappa") {
        let items = itertools::iproduct!(0..table.len(), 0..table.len())
            .flat_map(|(a, b)| vec![Ratings::from_iter([(a, b)]); table[a][b]]);
        let (_, estimate, found) = weighted_kappa(items, RESAMPLER);
        assert_near(estimate.unwrap(), expected, 1e-12);
        assert_interval(found, interval, 0.012);
    }
    let one_class = vec![Ratings::from_iter([(2, 2)]); 30];
    assert_eq!(weighted_kappa(one_class.into_iter(), RESAMPLER), (30, None, None));
}

#[test]
fn the_order_of_the_items_does_not_matter() {
    let values = skewed(100, 2, 1.7);
    let reversed: Vec<f64> = values.iter().rev().copied().collect();
    let resampler = Resampler::new(7);
    assert_eq!(resampler.bootstrap(&values), resampler.bootstrap(&reversed));
    assert_eq!(resampler.sign_flip(&values), resampler.sign_flip(&reversed));
}

#[test]
fn the_items_needed_are_the_fewest_that_decide() {
    let verdict = |n| {
        let sample = Sample { kind: Kind::RateDifferences, values: &signs(0, 0, n) };
        Margin::judge(sample.interval(RESAMPLER), 0.05)
    };
    let few = Sample { kind: Kind::RateDifferences, values: &signs(0, 0, 10) };
    assert_eq!(few.items_to_decide(0.05), Some(73));
    assert_eq!([verdict(72), verdict(73)], [Margin::Undecided, Margin::Within]);

    let on_the_margin = Sample { kind: Kind::Numbers, values: &[0.0, 2.0] };
    assert_eq!(on_the_margin.items_to_decide(1.0), None);
    assert_eq!(on_the_margin.items_to_decide(0.5), Some(34));
    assert_eq!(Margin::judge(Some(Interval { low: -3.0, high: -2.0 }), 1.0), Margin::Outside);
}

type Random = Xoshiro256PlusPlus;

/// The share of simulated sweeps whose interval holds `truth`, and the share with p below 0.05.
fn simulate(kind: Kind, n: usize, truth: f64, item: fn(&mut Random) -> f64) -> (f64, f64) {
    const SWEEPS: u64 = 600;
    let mut random = Random::seed_from_u64(n as u64);
    let (mut covered, mut significant) = (0.0, 0.0);
    for seed in 0..SWEEPS {
        let values: Vec<f64> = (0..n).map(|_| item(&mut random)).collect();
        let sample = Sample { kind, values: &values };
        let resampler = Resampler { seed, resamples: 199, flips: 199, any_time: None };
        let Interval { low, high } = sample.interval(resampler).unwrap();
        covered += f64::from(low <= truth && truth <= high);
        significant += f64::from(sample.p_value(resampler).unwrap() <= 0.05);
    }
    (covered / SWEEPS as f64, significant / SWEEPS as f64)
}

/// A model's share of right answers over some repeats of an item.
fn right(random: &mut Random, ease: f64, repeats: u32) -> f64 {
    (0..repeats).map(|_| f64::from(random.random_bool(ease))).sum::<f64>() / f64::from(repeats)
}

fn one_model<const REPEATS: u32>(random: &mut Random) -> f64 {
    let ease = random.random_range(0.4..1.0);
    right(random, ease, REPEATS)
}

fn two_copies<const REPEATS: u32>(random: &mut Random) -> f64 {
    let ease = random.random_range(0.4..1.0);
    right(random, ease, REPEATS) - right(random, ease, REPEATS)
}

#[test]
fn intervals_cover_95_percent_of_the_time() {
    let coverage = [
        simulate(Kind::Numbers, 20, 0.0, |random| random.sample(StandardNormal)),
        simulate(Kind::Numbers, 300, 1.0, |random| random.sample(Exp1)),
        simulate(Kind::Rates, 40, 0.7, one_model::<1>),
        simulate(Kind::Rates, 100, 0.7, one_model::<3>),
        simulate(Kind::RateDifferences, 60, 0.2, |random| {
            one_model::<1>(random) - right(random, 0.5, 1)
        }),
    ];
    for (covered, _) in coverage {
        assert_near(covered, 0.95, 0.025);
    }
}

#[test]
fn two_copies_of_a_model_are_called_different_5_percent_of_the_time() {
    let tokens =
        |random: &mut Random| random.sample::<f64, _>(Exp1) - random.sample::<f64, _>(Exp1);
    let sweeps = [
        simulate(Kind::Numbers, 30, 0.0, tokens),
        simulate(Kind::RateDifferences, 400, 0.0, two_copies::<1>),
        simulate(Kind::RateDifferences, 250, 0.0, two_copies::<3>),
    ];
    for (covered, significant) in sweeps {
        assert_near(covered, 0.95, 0.025);
        assert_near(significant, 0.05, 0.025);
    }
}

/// Three classes of unlike size, and a model that is right with this chance and else guesses.
fn classified(random: &mut Random, truth: usize, skill: f64) -> (usize, usize) {
    (truth, if random.random_bool(skill) { truth } else { random.random_range(0..3) })
}

#[test]
fn intervals_of_macro_f1_cover_95_percent_of_the_time() {
    const SWEEPS: usize = 1_000;
    const SHARES: [f64; 3] = [0.6, 0.3, 0.1];
    let exactly = |skill: f64| {
        let stray = (1.0 - skill) / 3.0;
        SHARES.map(|it| 2.0 * it * (skill + stray) / (it + it * skill + stray)).iter().sum::<f64>()
            / 3.0
    };
    for n in [60, 300] {
        let mut random = Random::seed_from_u64(n);
        let mut covered = [0.0; 2];
        for _ in 0..SWEEPS {
            let truth = |_| [0, 0, 0, 0, 0, 0, 1, 1, 1, 2][random.random_range(0..10)];
            let truths: Vec<usize> = (0..n).map(truth).collect();
            let [good, poor] = [0.8, 0.6].map(|skill| {
                let items: Vec<_> =
                    truths.iter().map(|it| classified(&mut random, *it, skill)).collect();
                crate::score::macro_f1_values(&items, 3)
            });
            let gaps: Vec<_> = poor.iter().zip(&good).map(|(poor, good)| poor - good).collect();
            let samples =
                [Sample::of("m", Unit::Rate, &good), Sample::of_gaps("m", Unit::Rate, &gaps)];
            let truths = [exactly(0.8), exactly(0.6) - exactly(0.8)];
            for (covered, sample, truth) in itertools::izip!(&mut covered, samples, truths) {
                let Interval { low, high } = sample.interval(RESAMPLER).unwrap();
                *covered += f64::from(low <= truth && truth <= high) / SWEEPS as f64;
            }
        }
        println!("macro F1 and its difference, {n} items: {covered:?}");
        covered.into_iter().for_each(|covered| assert_near(covered, 0.955, 0.025));
    }
}

#[test]
fn the_intervals_of_ten_slices_hold_together_95_percent_of_the_time() {
    const SWEEPS: usize = 600;
    let mut random = Random::seed_from_u64(10);
    let mut slice = || {
        let gaps: Vec<_> = (0..80).map(|_| two_copies::<1>(&mut random)).collect();
        let Interval { low, high } =
            Sample::of_gaps("m", Unit::Rate, &gaps).interval_among(10, RESAMPLER).unwrap();
        low <= 0.0 && 0.0 <= high
    };
    let covered = (0..SWEEPS).filter(|_| (0..10).all(|_| slice())).count() as f64 / SWEEPS as f64;
    println!("ten slices: {covered}");
    assert_near(covered, 0.96, 0.025);
}

#[test]
fn corrected_estimates_match_ppi_python() {
    for (people, judged, estimate, interval) in cases::<(Vec<f64>, Vec<f64>, _, _)>("corrected") {
        let grades: Vec<_> =
            judged.iter().enumerate().map(|(n, it)| (*it, people.get(n).copied())).collect();
        let values = crate::score::corrected(&grades).unwrap();
        let sample = Sample::of("m.corrected", Unit::Rate, &values);
        assert_near(sample.mean().unwrap(), estimate, 1e-9);
        assert_interval(sample.interval(RESAMPLER), interval, 1e-9);
    }
}

#[test]
fn corrected_intervals_cover_where_a_biased_judges_do_not() {
    const SWEEPS: usize = 1_000;
    let mut random = Random::seed_from_u64(3);
    // The judge passes nearly all that is good, and four in ten of the rest. People grade a tenth.
    let mut grades = |share: f64| {
        let grade = |n| {
            let is_good = random.random_bool(share);
            let passes = random.random_bool(if is_good { 0.95 } else { 0.4 });
            (f64::from(passes), (n < 100).then(|| f64::from(is_good)))
        };
        (0..1_000).map(grade).collect::<Vec<_>>()
    };
    let mut covered = [0.0; 3];
    for _ in 0..SWEEPS {
        let [baseline, variant] = [grades(0.7), grades(0.55)];
        let judged: Vec<_> = baseline.iter().map(|it| it.0).collect();
        let [baseline, variant] =
            [baseline, variant].map(|it| crate::score::corrected(&it).unwrap());
        let gaps: Vec<_> =
            variant.iter().zip(&baseline).map(|(own, theirs)| own - theirs).collect();
        let samples =
            [("m", &judged, 0.7), ("m.corrected", &baseline, 0.7), ("m.corrected", &gaps, -0.15)];
        for (covered, (metric, values, truth)) in covered.iter_mut().zip(samples) {
            let Interval { low, high } =
                Sample::of(metric, Unit::Rate, values).interval(RESAMPLER).unwrap();
            *covered += f64::from(low <= truth && truth <= high) / SWEEPS as f64;
        }
    }
    println!("the judge's own, corrected, and the corrected difference: {covered:?}");
    assert!(covered[0] < 0.05);
    covered[1..].iter().for_each(|covered| assert_near(*covered, 0.95, 0.025));
}
