//! Lexical similarity between a text and some tasks, such as the anchors of a scale.

use foldhash::HashMap;
use itertools::Itertools;

use super::text::words;

/// The first five letters of a word, which is a crude stem in any language. As one number they sort fast.
type Term = u128;

/// An inverted index of the tasks, weighted by how rare each term is among them.
#[derive(Debug)]
pub(crate) struct Lexicon {
    tasks_with: HashMap<Term, Vec<usize>>,
    /// The length of each task's vector.
    norms: Vec<f64>,
}

impl Lexicon {
    pub fn new<'a>(tasks: impl Iterator<Item = &'a str>) -> Self {
        let tasks = tasks.map(|task| terms([task])).collect_vec();
        let mut lexicon = Self { tasks_with: HashMap::default(), norms: vec![0.0; tasks.len()] };
        for (index, task) in tasks.iter().enumerate() {
            task.iter().for_each(|term| lexicon.tasks_with.entry(*term).or_default().push(index));
        }
        let norm = |task: &Vec<Term>| {
            task.iter().map(|term| lexicon.weight(&lexicon.tasks_with[term])).sum::<f64>().sqrt()
        };
        Self { norms: tasks.iter().map(norm).collect(), ..lexicon }
    }

    /// The squared inverse document frequency of a term that these tasks have.
    fn weight(&self, tasks: &[usize]) -> f64 {
        (1.0 + self.norms.len() as f64 / tasks.len() as f64).ln().powi(2)
    }

    /// The `most` nearest tasks that share a term with the text, each with its similarity.
    pub fn nearest(&self, terms: &[Term], most: usize) -> Vec<(usize, f64)> {
        let mut similarity = vec![0.0; self.norms.len()];
        for tasks in terms.iter().filter_map(|term| self.tasks_with.get(term)) {
            let weight = self.weight(tasks);
            tasks.iter().for_each(|&index| similarity[index] += weight / self.norms[index]);
        }
        let shared = similarity.into_iter().enumerate().filter(|(_, similarity)| *similarity > 0.0);
        shared.k_smallest_by(most, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))).collect()
    }
}

/// The distinct terms of some texts, in a fixed order so that sums over them never vary.
pub(crate) fn terms<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<Term> {
    const FILLERS: [&str; 24] = [
        "the", "and", "for", "that", "with", "this", "are", "from", "should", "when", "which",
        "not", "can", "has", "have", "its", "och", "att", "som", "för", "det", "med", "ska",
        "inte",
    ];
    let tells =
        |word: &&str| word.len() > 2 && !FILLERS.iter().any(|f| f.eq_ignore_ascii_case(word));
    let term = |word: &str| {
        let letters = word.trim_end_matches('s').chars().flat_map(char::to_lowercase);
        letters.pad_using(5, |_| ' ').take(5).fold(0, |term, it| term << 24 | Term::from(it))
    };
    let all = texts.into_iter().flat_map(words).map(|(_, word)| word);
    all.filter(tells).map(term).sorted_unstable().dedup().collect()
}
