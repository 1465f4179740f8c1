//! One ranked search, for bundles and repositories.
//!
//! The `index` holds words as they are spelt, so building it stems nothing. A word of a question becomes a
//! `term`, which picks its inflections and compounds out of the `vocabulary` by the rules of each `language`.
//! With embeddings the ranking is `hybrid`.

mod hybrid;
mod index;
mod language;
mod term;
mod vocabulary;

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use regex::{Regex, RegexBuilder};

pub(super) use hybrid::Passages;
pub(super) use index::Index;
use index::Matches;
pub use language::words;

use super::{Document, Documents};

/// How much of a line a hit shows, and how much of that stands before the match.
const LINE_BYTES: usize = 300;
const LEAD_BYTES: usize = 80;
/// Scores are first looked through this many at a time.
const RUN: usize = 256;

/// A document that a question finds.
#[derive(Debug, Clone, Copy)]
pub struct Hit<'a> {
    /// The document.
    pub document: Document<'a>,
    /// How well it fits: by BM25, unless the ranking is hybrid.
    pub score: f64,
}

/// The best hits of a search.
#[derive(Debug)]
pub struct Found<'a> {
    /// How many documents match in all.
    pub total: usize,
    /// The best of them, best first, and by id where they tie.
    pub hits: Vec<Hit<'a>>,
}

/// A question, looked up in the index of some documents.
#[derive(Debug)]
pub struct Query<'a> {
    documents: &'a Documents,
    terms: Vec<Arc<Matches>>,
    /// In a repository, the question as it is written: code is sought by its signs too.
    verbatim: Option<Regex>,
    /// How near each document is in meaning, from -1 to 1.
    likeness: Option<Vec<f64>>,
}

impl Documents {
    /// Looks a question up. The first one builds the index, which clones share.
    pub fn query(&self, question: &str) -> Query<'_> {
        let text = Some(question.trim()).filter(|text| !self.is_bundle() && !text.is_empty());
        let pattern = |text| RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
        Query {
            documents: self,
            terms: self.index().look_up(question, self.finds_compounds()),
            verbatim: text.and_then(|text| pattern(text).ok()),
            likeness: None,
        }
    }

    /// Every document that `question` finds, best first.
    pub fn rank(&self, question: &str) -> Vec<Hit<'_>> {
        self.query(question).best(usize::MAX, |_| true).hits
    }
}

impl<'a> Query<'a> {
    /// The `most` best among the documents whose id is `wanted`.
    pub fn best(&self, most: usize, wanted: impl Fn(&str) -> bool) -> Found<'a> {
        let documents = self.documents;
        let mut scores = vec![0.0; documents.len()];
        for &(at, score) in self.terms.iter().flat_map(|term| &term.scores) {
            scores[at as usize] += score;
        }
        if let Some(verbatim) = &self.verbatim {
            // What holds the very text goes before what only has its words.
            let lead = scores.iter().copied().fold(1.0, f64::max);
            for (document, score) in documents.iter().zip(&mut scores) {
                if verbatim.is_match(document.text) || verbatim.is_match(document.id) {
                    *score += lead;
                }
            }
        }
        let is_wanted = |at: usize| wanted(documents.id(at));
        if let Some(likeness) = &self.likeness {
            let scored = scores.iter().copied().enumerate();
            let mut scored = scored.filter(|&(at, _)| is_wanted(at)).collect_vec();
            hybrid::fuse(&mut scored, likeness);
            scores.fill(0.0);
            scored.into_iter().for_each(|(at, score)| scores[at] = score);
        } else {
            (0..scores.len()).filter(|&at| !is_wanted(at)).for_each(|at| scores[at] = 0.0);
        }
        Found::among(documents, &scores, most)
    }

    /// The lines of a hit that match, each with its number and cut to the stretch around the match.
    /// Those with most of the question come first.
    pub fn lines(&self, document: Document<'_>) -> Vec<(usize, String)> {
        let lines = document.text.lines().zip(1..);
        let matching = lines.filter_map(|(line, number)| Some((self.fit(line)?, number, line)));
        let best_first = matching.sorted_by(|a, b| b.0.0.total_cmp(&a.0.0));
        best_first.map(|((_, at), number, line)| (number, around(line, at))).collect()
    }

    /// How much of the question a line has, and where the part that counts most stands.
    fn fit(&self, line: &str) -> Option<(f64, usize)> {
        if let Some(found) = self.verbatim.as_ref().and_then(|verbatim| verbatim.find(line)) {
            return Some((f64::INFINITY, found.start()));
        }
        let words = words(line).collect_vec();
        let found = self.terms.iter().filter_map(|term| {
            let word = words.iter().find(|word| term.spellings.contains(**word))?;
            Some((term.rarity, word.as_ptr().addr() - line.as_ptr().addr()))
        });
        let rarest_first = found.sorted_by(|a, b| b.0.total_cmp(&a.0));
        rarest_first.reduce(|(sum, at), (rarity, _)| (sum + rarity, at))
    }
}

impl<'a> Found<'a> {
    /// The `most` best of the documents that score above 0.
    fn among(documents: &'a Documents, scores: &[f64], most: usize) -> Self {
        let total = scores.iter().filter(|&&score| score > 0.0).count();
        let most = most.min(total);
        // If `most` runs each hold a score this high, a lower one is not among the best.
        let peaks = scores.chunks(RUN).map(|run| run.iter().copied().fold(0.0, f64::max));
        let bar = peaks.k_largest_by(most + 1, f64::total_cmp).nth(most).unwrap_or_default();
        let least = bar.max(f64::MIN_POSITIVE);
        let best = (scores.iter().copied().enumerate())
            .filter(|&(_, score)| score >= least)
            .k_smallest_relaxed_by(most, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let hits = best.map(|(at, score)| Hit { document: documents.at(at), score }).collect();
        Self { total, hits }
    }
}

/// A line, or of a long one the stretch around the byte `at`.
fn around(line: &str, at: usize) -> String {
    let start = at.saturating_sub(LEAD_BYTES).min(line.len().saturating_sub(LINE_BYTES));
    let shown @ Range { start, end } =
        line.floor_char_boundary(start)..line.floor_char_boundary(start + LINE_BYTES);
    let dots = |is_cut| if is_cut { "..." } else { "" };
    [dots(start > 0), line[shown].trim(), dots(end < line.len())].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unwanted_document_is_not_found_by_its_words_or_by_its_meaning() {
        let texts = vec!["steel beams", "steel steel", "iron girders", "paint"].into();
        let documents = Documents::of_files(vec!["a", "b", "c", "d"].into(), &texts);
        let found = |likeness| {
            let found = Query { likeness, ..documents.query("steel") }.best(9, |id| id != "b");
            found.hits.iter().map(|hit| hit.document.id).collect_vec()
        };
        assert_eq!(found(None), ["a"]);
        assert_eq!(found(Some(vec![0.5, 0.9, 0.8, 0.1])), ["a", "c"]);
    }
}
