//! Ranks a bundle's concepts for a question, by BM25.

use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::terms::{Language, words};
use super::{Bundle, Document, Documents, frontmatter};

/// BM25's usual constants: how fast repeats stop counting, and how much length is held against a text.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
/// The language is told from the start of this many concepts.
const SAMPLED: usize = 64;
const SAMPLE_BYTES: usize = 2000;

/// An inverted index of a bundle's concepts. Build it once; a question then costs little.
#[derive(Debug)]
pub struct Index {
    bundle: Bundle,
    language: Language,
    shards: Vec<Shard>,
    /// The number of terms in each concept.
    lengths: Vec<u32>,
}

/// A concept that shares a term with the question.
#[derive(Debug, Clone, Copy)]
pub struct Hit<'a> {
    /// The concept.
    pub concept: Document<'a>,
    /// Its BM25 score, which is above zero.
    pub score: f64,
}

/// One thread's share of the index. A question asks each, so they are never merged.
#[derive(Debug, Default)]
struct Shard {
    terms: HashMap<String, usize>,
    postings: Vec<Vec<Posting>>,
}

#[derive(Debug)]
struct Posting {
    concept: u32,
    times: u32,
}

impl Index {
    /// Indexes the concepts on rayon, so don't call it inside a lock or a `OnceLock`.
    pub fn new(bundle: &Bundle) -> Self {
        let concepts = bundle.concepts();
        let sample = concepts.iter().step_by(concepts.len() / SAMPLED + 1).map(|c| c.body());
        let language =
            Language::of(sample.map(|body| &body[..body.floor_char_boundary(SAMPLE_BYTES)]));
        let share = concepts.len().div_ceil(rayon::current_num_threads()).max(1);
        let shard =
            |start| Shard::new(concepts, start..concepts.len().min(start + share), language);
        let starts = (0..concepts.len()).into_par_iter().step_by(share);
        let (shards, lengths): (Vec<_>, Vec<_>) = starts.map(shard).unzip();
        Self { bundle: bundle.clone(), language, shards, lengths: lengths.concat() }
    }

    /// The bundle that it indexes.
    pub fn bundle(&self) -> &Bundle {
        &self.bundle
    }

    /// The concepts that share a term with `question`, best first, and by id where they tie.
    pub fn rank(&self, question: &str) -> Vec<Hit<'_>> {
        let total = self.lengths.len() as f64;
        let mean_length = self.lengths.iter().map(|&length| f64::from(length)).sum::<f64>() / total;
        let mut scores = vec![0.0; self.lengths.len()];
        for term in words(question).filter_map(|word| self.language.term(word)).unique() {
            let postings = || self.shards.iter().map(|shard| shard.postings(&term));
            let holders = postings().map(<[_]>::len).sum::<usize>() as f64;
            let rarity = ((total - holders + 0.5) / (holders + 0.5)).ln_1p();
            for &Posting { concept, times } in postings().flatten() {
                let length = f64::from(self.lengths[concept as usize]) / mean_length;
                let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length);
                let times = f64::from(times);
                scores[concept as usize] += rarity * times * (SATURATION + 1.0) / (times + damping);
            }
        }
        let mut found = scores.into_iter().enumerate().filter(|(_, s)| *s > 0.0).collect_vec();
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        let hit = |(at, score)| Hit { concept: self.bundle.concepts().at(at), score };
        found.into_iter().map(hit).collect()
    }
}

impl Shard {
    fn new(concepts: &Documents, range: Range<usize>, language: Language) -> (Self, Vec<u32>) {
        let mut shard = Self::default();
        // Each spelling is stemmed once.
        let mut spellings: HashMap<&str, Option<usize>> = HashMap::default();
        let mut lengths = Vec::with_capacity(range.len());
        for position in range {
            let mut length = 0;
            for word in searched(concepts.at(position)).flat_map(words) {
                let number = || language.term(word).map(|term| shard.number(term));
                if let Some(term) = *spellings.entry(word).or_insert_with(number) {
                    shard.add(term, position as u32);
                    length += 1;
                }
            }
            lengths.push(length);
        }
        (shard, lengths)
    }

    fn number(&mut self, term: String) -> usize {
        *self.terms.entry(term).or_insert_with(|| {
            self.postings.push(Vec::new());
            self.postings.len() - 1
        })
    }

    fn add(&mut self, term: usize, concept: u32) {
        match self.postings[term].last_mut() {
            Some(posting) if posting.concept == concept => posting.times += 1,
            _ => self.postings[term].push(Posting { concept, times: 1 }),
        }
    }

    fn postings(&self, term: &str) -> &[Posting] {
        self.terms.get(term).map_or(&[], |&term| &self.postings[term])
    }
}

/// The file's name, the frontmatter without its keys, the body, and the title once more for weight.
fn searched(concept: Document<'_>) -> impl Iterator<Item = &str> {
    let (yaml, body) = frontmatter::split(concept.text);
    let values = (yaml.unwrap_or_default().lines())
        .map(|line| line.split_once(':').map_or(line, |(_, value)| value));
    concept.id.rsplit('/').take(1).chain(values).chain(concept.title).chain([body])
}
