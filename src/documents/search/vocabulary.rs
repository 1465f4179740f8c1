//! The distinct words of some documents, and finding those that have certain letters in them.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::language::{lower, without_umlauts};

/// Stands before and after each word.
const EDGE: &str = "\n";
const BUCKET_BITS: u32 = 13;

/// Words by number, with a table of the three-byte stretches that each has.
#[derive(Debug)]
pub(super) struct Vocabulary {
    /// Each word as it is spelt, and its place in `plain`.
    words: Vec<(Box<str>, usize)>,
    /// The words in lower case and without umlauts.
    plain: IndexSet<Box<str>, RandomState>,
    buckets: Vec<Vec<u32>>,
}

fn bucket(stretch: &[u8]) -> usize {
    let bytes = u32::from_le_bytes([stretch[0], stretch[1], stretch[2], 0]);
    (bytes.wrapping_mul(0x9e37_79b1) >> (u32::BITS - BUCKET_BITS)) as usize
}

impl Vocabulary {
    pub fn new(spellings: Vec<Box<str>>) -> Self {
        let mut plain = IndexSet::with_capacity_and_hasher(spellings.len(), RandomState::default());
        let mut words = Vec::with_capacity(spellings.len());
        let mut buckets = vec![Vec::new(); 1 << BUCKET_BITS];
        for (spelling, number) in spellings.into_iter().zip(0..) {
            let word: Box<str> = without_umlauts(&lower(&spelling)).into();
            for stretch in [EDGE, &word, EDGE].concat().as_bytes().windows(3) {
                let numbers = &mut buckets[bucket(stretch)];
                if numbers.last() != Some(&number) {
                    numbers.push(number);
                }
            }
            words.push((spelling, plain.insert_full(word).0));
        }
        Self { words, plain, buckets }
    }

    /// The words that have these plain letters in them, with their numbers. Two letters have to begin
    /// the word, and one has to be all of it.
    pub fn with(&self, letters: &str) -> impl Iterator<Item = (usize, &str)> {
        let (edged, has_them): (_, fn(&str, &str) -> bool) = match letters.len() {
            0 | 1 => ([EDGE, letters, EDGE].concat(), |word, letters| word == letters),
            2 => ([EDGE, letters].concat(), |word, letters| word.starts_with(letters)),
            _ => (letters.to_owned(), |word, letters| word.contains(letters)),
        };
        let buckets = edged.as_bytes().windows(3).map(|stretch| &self.buckets[bucket(stretch)]);
        let fewest = buckets.min_by_key(|numbers| numbers.len());
        fewest.into_iter().flatten().filter_map(move |&number| {
            let (spelling, plain) = &self.words[number as usize];
            has_them(&self.plain[*plain], letters).then_some((number as usize, &**spelling))
        })
    }

    /// Whether it has a word, which is given in lower case.
    pub fn has(&self, word: &str) -> bool {
        self.plain.contains(&*without_umlauts(word))
    }
}
