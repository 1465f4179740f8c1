//! The distinct words of some documents, and finding those that have certain letters in them.

use foldhash::HashSet;

use super::language::{lower, without_umlauts};

/// Stands before and after each word.
const EDGE: &str = "\n";
const BUCKET_BITS: u32 = 13;

/// Words by number, with a table of the three-byte stretches that each has.
#[derive(Debug)]
pub(super) struct Vocabulary {
    spellings: Vec<Box<str>>,
    /// Each word in lower case and without umlauts, between two edges.
    plain: Vec<Box<str>>,
    buckets: Vec<Vec<u32>>,
    /// The same words, without their edges.
    known: HashSet<Box<str>>,
}

fn bucket(stretch: &[u8]) -> usize {
    let bytes = u32::from_le_bytes([stretch[0], stretch[1], stretch[2], 0]);
    (bytes.wrapping_mul(0x9e37_79b1) >> (u32::BITS - BUCKET_BITS)) as usize
}

impl Vocabulary {
    pub fn new(spellings: Vec<Box<str>>) -> Self {
        let plain = |word: &str| [EDGE, &without_umlauts(&lower(word)), EDGE].concat().into();
        let plain: Vec<Box<str>> = spellings.iter().map(|word| plain(word)).collect();
        let mut buckets = vec![Vec::new(); 1 << BUCKET_BITS];
        for (word, number) in plain.iter().zip(0..) {
            for stretch in word.as_bytes().windows(3) {
                let numbers = &mut buckets[bucket(stretch)];
                if numbers.last() != Some(&number) {
                    numbers.push(number);
                }
            }
        }
        let known =
            plain.iter().map(|word| word[EDGE.len()..word.len() - EDGE.len()].into()).collect();
        Self { spellings, plain, buckets, known }
    }

    /// The words that have these plain letters in them, with their numbers. Two letters have to begin
    /// the word, and one has to be all of it.
    pub fn with(&self, letters: &str) -> impl Iterator<Item = (usize, &str)> {
        let letters = match letters.len() {
            0 | 1 => [EDGE, letters, EDGE].concat(),
            2 => [EDGE, letters].concat(),
            _ => letters.to_owned(),
        };
        let buckets = letters.as_bytes().windows(3).map(|stretch| &self.buckets[bucket(stretch)]);
        let fewest = buckets.min_by_key(|numbers| numbers.len());
        let numbers = fewest.into_iter().flatten().map(|&number| number as usize);
        numbers
            .filter(move |&number| self.plain[number].contains(&letters))
            .map(|number| (number, &*self.spellings[number]))
    }

    /// Whether it has a word, which is given in lower case.
    pub fn has(&self, word: &str) -> bool {
        self.known.contains(&*without_umlauts(word))
    }
}
