//! Reading a bundle, and ranking its concepts.

use divan::{Bencher, black_box, counter::ItemsCount};
use svep::documents::{Cut, Index, Limits, Scope, Tables, sample::CONCEPTS};

use crate::{BUNDLE, SAMPLE};

const QUESTION: &str = "Less rock blasting in zone A, and less reinforcing steel";

#[divan::bench(sample_count = 20)]
fn read(bencher: Bencher) {
    let (roots, budget) = ([SAMPLE.bundle.clone()], Limits::default().budget);
    bencher.counter(ItemsCount::new(CONCEPTS)).bench(|| Tables::read(&roots, budget).unwrap());
}

#[divan::bench(sample_count = 20)]
fn index(bencher: Bencher) {
    let bundle = &*BUNDLE;
    bencher.counter(ItemsCount::new(CONCEPTS)).bench(|| Index::new(black_box(bundle)));
}

#[divan::bench]
fn rank(bencher: Bencher) {
    let index = Index::new(&BUNDLE);
    bencher.bench(|| index.rank(black_box(QUESTION)).len());
}

#[divan::bench]
fn cut(bencher: Bencher) {
    let index = Index::new(&BUNDLE);
    bencher.bench(|| Cut::make(&index, black_box(QUESTION), Limits::default(), &Scope::default()));
}
