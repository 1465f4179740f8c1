//! The counter, and prompts made of known blocks.

use divan::{Bencher, black_box, counter::BytesCount};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use svep::documents::Scope;
use svep::tokens::{Block, Text, count};

use crate::BUNDLE;

/// Small enough to be counted on one thread.
const BYTES: usize = 400_000;

fn markdown(bytes: usize) -> String {
    let mut text = BUNDLE.whole(&Scope::default());
    text.truncate(text.floor_char_boundary(bytes));
    text
}

#[divan::bench]
fn known_words(bencher: Bencher) {
    let text = markdown(BYTES);
    bencher.counter(BytesCount::of_str(&text)).bench(|| count(black_box(&text)));
}

#[divan::bench(sample_count = 10)]
fn known_words_by_tiktoken_rs(bencher: Bencher) {
    let (text, reference) = (markdown(BYTES), tiktoken_rs::o200k_base_singleton());
    bencher.counter(BytesCount::of_str(&text)).bench(|| reference.count_ordinary(black_box(&text)));
}

/// The worst case for the cache: no word comes twice.
#[divan::bench(sample_count = 20)]
fn random_words(bencher: Bencher) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut letter = |at| if at % 8 == 0 { ' ' } else { rng.random_range('a'..='z') };
    bencher
        .counter(BytesCount::new(BYTES))
        .with_inputs(|| (0..BYTES).map(&mut letter).collect::<String>())
        .bench_local_refs(|text| count(text));
}

#[divan::bench(args = [' ', 'a'], sample_count = 5)]
fn a_megabyte_of(bencher: Bencher, character: char) {
    let text = character.to_string().repeat(1 << 20);
    bencher.counter(BytesCount::of_str(&text)).bench(|| count(black_box(&text)));
}

#[divan::bench(args = [1_000, 610_000])]
fn prompt_of_known_blocks(bencher: Bencher, bytes: usize) {
    let blocks = ["Find savings in this tender:\n\n", &markdown(bytes), "\nAnswer in JSON."];
    let text = Text(blocks.map(|text| Block::new("block", text)).into());
    bencher.bench(|| black_box(&text).tokens());
}
