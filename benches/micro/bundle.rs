//! Reading a bundle, and ranking its concepts.

use divan::{Bencher, black_box, counter::ItemsCount};
use svep::documents::{Bundle, Cut, Limits, Scope, Tables, sample::CONCEPTS};

use crate::{BUNDLE, SAMPLE};

const QUESTION: &str = "Less rock blasting in zone A, and less reinforcing steel";

#[divan::bench(sample_count = 20)]
fn read(bencher: Bencher) {
    let (roots, budget) = ([SAMPLE.bundle.clone()], Limits::default().budget);
    bencher.counter(ItemsCount::new(CONCEPTS)).bench(|| Tables::read(&roots, budget).unwrap());
}

#[divan::bench(sample_count = 20)]
fn index(bencher: Bencher) {
    (bencher.counter(ItemsCount::new(CONCEPTS)))
        .with_inputs(|| Bundle::read(&SAMPLE.bundle).unwrap())
        .bench_refs(|bundle| bundle.concepts().rank("").len());
}

#[divan::bench]
fn rank(bencher: Bencher) {
    bencher.bench(|| BUNDLE.concepts().rank(black_box(QUESTION)).len());
}

#[divan::bench]
fn cut(bencher: Bencher) {
    bencher.bench(|| Cut::make(&BUNDLE, black_box(QUESTION), Limits::default(), &Scope::default()));
}
