//! The inverted index, and a term's BM25 score in each document.

use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use parking_lot::Mutex;

use super::language::{Language, words};
use super::term::{Kinship, Term, parts};
use super::vocabulary::Vocabulary;
use crate::documents::{Document, Documents};

/// BM25's usual constants: how fast repeats stop counting, and how much length is held against a text.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
/// The languages are told from the start of this many documents.
const SAMPLED: usize = 256;
const SAMPLE_BYTES: usize = 2000;
/// Fewer documents are not worth a thread.
const SMALLEST_SHARD: usize = 200;
/// A longer run of letters is data, such as an encoded image.
const LONGEST_WORD: usize = 128;

/// Where each word stands in some documents.
#[derive(Debug)]
pub struct Index {
    languages: Vec<Language>,
    shards: Vec<Shard>,
    /// For each document, how much its length holds a term's repeats back.
    damping: Vec<f64>,
    /// The terms that have been looked up, by name.
    known: Mutex<HashMap<(String, bool), Arc<Matches>>>,
}

/// What a term finds.
#[derive(Debug)]
pub(super) struct Matches {
    /// The positions of the documents, with its score in each.
    pub scores: Vec<(u32, f64)>,
    /// The words that count as the term.
    pub spellings: HashSet<Box<str>>,
    /// Its inverse document frequency.
    pub rarity: f64,
}

/// One thread's share of the index. A question asks each, so they are never merged.
#[derive(Debug)]
struct Shard {
    vocabulary: Vocabulary,
    /// For each of its words.
    postings: Vec<Vec<Posting>>,
}

#[derive(Debug)]
struct Posting {
    document: u32,
    times: u32,
}

impl Index {
    /// Builds it on threads of its own. A rayon thread that waited for its jobs would take up other
    /// cells meanwhile, and one that needs this index would then wait for itself.
    pub fn new(documents: &Documents) -> Self {
        let sample = documents.iter().step_by(documents.len() / SAMPLED + 1).map(|it| it.body());
        let languages =
            Language::of(sample.map(|body| &body[..body.floor_char_boundary(SAMPLE_BYTES)]));
        let (count, language) = (documents.len(), languages[0]);
        let share = count.div_ceil(rayon::current_num_threads()).max(SMALLEST_SHARD);
        let shard = |start| Shard::new(documents, start..count.min(start + share), language);
        let (shards, lengths): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
            let starts = (0..count).step_by(share);
            let threads = starts.map(|start| scope.spawn(move || shard(start))).collect_vec();
            threads.into_iter().map(|it| it.join().expect("indexing does not panic")).unzip()
        });
        let lengths = lengths.into_iter().flatten().map(f64::from).collect_vec();
        let mean = lengths.iter().sum::<f64>() / count as f64;
        let damping = |length| SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * (length / mean));
        let damping = lengths.into_iter().map(damping).collect();
        Self { languages, shards, damping, known: Mutex::default() }
    }

    /// The distinct terms of a question. A compound that no document has is sought as its parts.
    pub(super) fn look_up(&self, question: &str, compounds: bool) -> Vec<Arc<Matches>> {
        let mut terms = Vec::new();
        let counts = |word: &&str| word.len() <= LONGEST_WORD && !self.languages[0].ignores(word);
        for word in words(question).filter(counts) {
            let whole = self.matches(word, compounds);
            if whole.scores.is_empty() && compounds {
                let parts = parts(word, |part| self.has(part));
                terms.extend(parts.iter().map(|part| self.matches(part, compounds)));
            } else {
                terms.push(whole);
            }
        }
        terms.into_iter().unique_by(Arc::as_ptr).collect()
    }

    fn has(&self, word: &str) -> bool {
        self.shards.iter().any(|shard| shard.vocabulary.has(word))
    }

    fn matches(&self, word: &str, compounds: bool) -> Arc<Matches> {
        let term = Term::new(word, if compounds { &self.languages } else { &self.languages[..1] });
        let name = (term.name(), compounds);
        if let Some(known) = self.known.lock().get(&name) {
            return known.clone();
        }
        let found = self.find(&term, compounds).into();
        self.known.lock().entry(name).or_insert(found).clone()
    }

    fn find(&self, term: &Term, compounds: bool) -> Matches {
        let (clue, mut spellings) = (term.clue(), HashSet::default());
        let mut weights = vec![0; self.damping.len()];
        for Shard { vocabulary, postings } in &self.shards {
            for (number, spelling) in vocabulary.with(&clue) {
                let Some(kinship) = term.kinship(spelling, |word| self.has(word)) else { continue };
                if kinship == Kinship::Compound && !compounds {
                    continue;
                }
                spellings.insert(spelling.into());
                for Posting { document, times } in &postings[number] {
                    weights[*document as usize] += times * kinship as u32;
                }
            }
        }
        let total = weights.len() as f64;
        let holders = weights.iter().filter(|&&weight| weight > 0).count() as f64;
        let rarity = ((total - holders + 0.5) / (holders + 0.5)).ln_1p();
        let score = |(at, weight): (u32, u32)| {
            let times = f64::from(weight) / f64::from(Kinship::Inflection as u32);
            (at, rarity * times * (SATURATION + 1.0) / (times + self.damping[at as usize]))
        };
        let scores = (0..).zip(weights).filter(|&(_, weight)| weight > 0).map(score).collect();
        Matches { scores, spellings, rarity }
    }
}

impl Shard {
    /// Also gives the number of words in each document.
    fn new(documents: &Documents, range: Range<usize>, language: Language) -> (Self, Vec<u32>) {
        let (mut spellings, mut postings) = (Vec::new(), Vec::<Vec<Posting>>::new());
        let mut numbers: HashMap<&str, Option<u32>> = HashMap::default();
        let mut lengths = Vec::with_capacity(range.len());
        for position in range {
            let (document, mut length) = (position as u32, 0);
            for word in searched(documents.at(position)).flat_map(words) {
                let number = numbers.entry(word).or_insert_with(|| {
                    (word.len() <= LONGEST_WORD && !language.ignores(word)).then(|| {
                        spellings.push(word.into());
                        postings.push(Vec::new());
                        postings.len() as u32 - 1
                    })
                });
                let Some(number) = *number else { continue };
                let postings = &mut postings[number as usize];
                match postings.last_mut() {
                    Some(posting) if posting.document == document => posting.times += 1,
                    _ => postings.push(Posting { document, times: 1 }),
                }
                length += 1;
            }
            lengths.push(length);
        }
        (Self { vocabulary: Vocabulary::new(spellings), postings }, lengths)
    }
}

/// The file's name, the frontmatter without its keys, the body, and the title once more for weight.
fn searched(document: Document<'_>) -> impl Iterator<Item = &str> {
    let values = (document.frontmatter().unwrap_or_default().lines())
        .map(|line| line.split_once(':').map_or(line, |(_, value)| value));
    document.id.rsplit('/').take(1).chain(values).chain(document.heading()).chain([document.body()])
}
