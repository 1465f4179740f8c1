//! Lexical similarity between a text and the anchors of a scale.

use foldhash::HashMap;
use itertools::Itertools;

use crate::estimate::rules::scale::Anchor;
use crate::estimate::rules::text::words;

/// The first five letters of a word, which is a crude stem in any language.
type Term = [char; 5];

/// An inverted index of the anchors' tasks, weighted by how rare each term is among them.
#[derive(Debug)]
pub(super) struct Lexicon {
    anchors_with: HashMap<Term, Vec<usize>>,
    /// The length of each anchor's vector.
    norms: Vec<f64>,
}

impl Lexicon {
    pub fn new(anchors: &[Anchor]) -> Self {
        let tasks = anchors.iter().map(|anchor| terms([anchor.task.as_str()])).collect_vec();
        let mut lexicon =
            Self { anchors_with: HashMap::default(), norms: vec![0.0; anchors.len()] };
        for (index, task) in tasks.iter().enumerate() {
            task.iter().for_each(|term| lexicon.anchors_with.entry(*term).or_default().push(index));
        }
        let norm = |task: &Vec<Term>| {
            task.iter().map(|term| lexicon.weight(&lexicon.anchors_with[term])).sum::<f64>().sqrt()
        };
        Self { norms: tasks.iter().map(norm).collect(), ..lexicon }
    }

    /// The squared inverse document frequency of a term that these anchors have.
    fn weight(&self, anchors: &[usize]) -> f64 {
        (1.0 + self.norms.len() as f64 / anchors.len() as f64).ln().powi(2)
    }

    /// The anchors that share a term with the text, the nearest first, each with its similarity.
    pub fn nearest(&self, terms: &[Term]) -> Vec<(usize, f64)> {
        let mut similarity = vec![0.0; self.norms.len()];
        for anchors in terms.iter().filter_map(|term| self.anchors_with.get(term)) {
            let weight = self.weight(anchors);
            anchors.iter().for_each(|&index| similarity[index] += weight / self.norms[index]);
        }
        let shared = similarity.into_iter().enumerate().filter(|(_, similarity)| *similarity > 0.0);
        shared.sorted_by(|a, b| b.1.total_cmp(&a.1)).collect()
    }
}

/// The distinct terms of some texts, in a fixed order so that sums over them never vary.
pub(super) fn terms<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<Term> {
    const FILLERS: [&str; 24] = [
        "the", "and", "for", "that", "with", "this", "are", "from", "should", "when", "which",
        "not", "can", "has", "have", "its", "och", "att", "som", "för", "det", "med", "ska",
        "inte",
    ];
    let tells =
        |word: &&str| word.len() > 2 && !FILLERS.iter().any(|f| f.eq_ignore_ascii_case(word));
    let term = |word: &str| {
        let mut letters = word.trim_end_matches('s').chars().flat_map(char::to_lowercase);
        std::array::from_fn(|_| letters.next().unwrap_or(' '))
    };
    let all = texts.into_iter().flat_map(words).map(|(_, word)| word);
    all.filter(tells).map(term).sorted_unstable().dedup().collect()
}
