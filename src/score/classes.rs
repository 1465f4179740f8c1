//! Precision, recall and F1 for each label, and which labels are taken for which.

use arrow::array::Float64Array;
use indexmap::IndexMap;
use itertools::Itertools;

use super::grid::mean;
use super::read::Answer;
use super::results::Results;
use crate::VariantName;
use crate::table::row;

row! {
    /// How well one variant finds one label.
    pub struct ClassRow {
        /// The variant.
        pub variant: VariantName,
        /// The label.
        pub label: String,
        /// Of the times that it gave this label, the share that were right. Null if it never did.
        pub precision: Option<f64>,
        /// Of the items that have this label, the share for which it gave it.
        pub recall: f64,
        /// The harmonic mean of the two.
        pub f1: f64,
        /// The number of items that have this label and a finished cell.
        pub support: usize,
    }
}

row! {
    /// How often one variant gave one answer for one label.
    pub struct ConfusionRow {
        /// The variant.
        pub variant: VariantName,
        /// The right label.
        pub truth: String,
        /// The answer that was read. Null for the cells that failed, stopped or are unread.
        pub parsed: Option<String>,
        /// The number of cells.
        pub n: usize,
    }
}

/// What one label adds up to. An item counts as one, shared among its finished repeats.
#[derive(Debug, Clone, Copy, Default)]
struct Tally {
    right: f64,
    given: f64,
    support: f64,
}

impl Tally {
    fn f1(self) -> f64 {
        if self.right > 0.0 { 2.0 * self.right / (self.given + self.support) } else { 0.0 }
    }

    fn plus(self, other: Self, times: f64) -> Self {
        Self {
            right: self.right + times * other.right,
            given: self.given + times * other.given,
            support: self.support + times * other.support,
        }
    }
}

/// What one item adds to the tallies, by the label's position.
type Share = Vec<(usize, Tally)>;

pub struct Classes<'a> {
    results: &'a Results<'a>,
    /// By key, how each label is shown.
    labels: IndexMap<&'a str, &'a str>,
    /// By item, the position of its label.
    truths: Vec<Option<usize>>,
}

impl<'a> Classes<'a> {
    pub fn new(results: &'a Results<'a>, truths: impl Iterator<Item = Option<&'a Answer>>) -> Self {
        let truths = truths.collect_vec();
        let place = |label: &Answer| label.number().unwrap_or(f64::INFINITY);
        let distinct = truths.iter().flatten().unique_by(|label| label.key());
        let sorted =
            distinct.sorted_by(|a, b| place(a).total_cmp(&place(b)).then(a.key().cmp(b.key())));
        let labels: IndexMap<_, _> = sorted.map(|label| (label.key(), label.shown())).collect();
        let truths = truths.iter().map(|label| labels.get_index_of((*label)?.key())).collect();
        Self { results, labels, truths }
    }

    fn finished(&self, unit: usize) -> impl Iterator<Item = usize> + Clone {
        let grid = self.results.grid;
        grid.cells_of(unit).filter(move |cell| grid.is_finished(*cell))
    }

    /// By item of a variant.
    fn shares(&self, variant: usize) -> Vec<Option<Share>> {
        let given = |cell| self.labels.get_index_of(self.results.answer(cell)?.key());
        let of_item = |(unit, truth): (usize, &Option<usize>)| {
            let answers = self.finished(unit).map(given).collect_vec();
            Some(share((*truth)?, &answers)).filter(|_| !answers.is_empty())
        };
        self.results.grid.units_of(variant).zip(&self.truths).map(of_item).collect()
    }

    /// By unit of the grid, values whose mean is the variant's macro F1.
    pub fn macro_f1(&self) -> Float64Array {
        let variants = 0..self.results.grid.variants.len();
        variants
            .flat_map(|variant| pseudo_values(&self.shares(variant), self.labels.len()))
            .collect()
    }

    pub fn rows(&self) -> Vec<ClassRow> {
        let of_variant = |(index, variant): (usize, &'a VariantName)| {
            let tallies = tallies(&self.shares(index), self.labels.len());
            let found = self.labels.values().zip(tallies).filter(|(_, it)| it.support > 0.0);
            found.map(|(label, tally)| ClassRow {
                variant: variant.clone(),
                label: (*label).to_owned(),
                precision: (tally.given > 0.0).then(|| tally.right / tally.given),
                recall: tally.right / tally.support,
                f1: tally.f1(),
                support: tally.support as usize,
            })
        };
        self.results.grid.variants.iter().enumerate().flat_map(of_variant).collect()
    }

    pub fn confusion(&self) -> Vec<ConfusionRow> {
        let grid = self.results.grid;
        let key = |cell: usize| {
            let answer = self.results.answer(cell);
            let label = answer.and_then(|answer| self.labels.get_full(answer.key()));
            let shown = label.map(|(.., shown)| *shown).or(answer.map(Answer::shown));
            let place = (label.map_or(usize::MAX, |(place, ..)| place), shown.is_none());
            Some((grid.variant_of(cell), self.truths[grid.item_of(cell)]?, place, shown))
        };
        let counts = grid.units().flat_map(|unit| self.finished(unit)).filter_map(key).counts();
        let row = |((variant, truth, _, parsed), n): ((usize, usize, _, Option<&str>), usize)| {
            ConfusionRow {
                variant: grid.variants[variant].clone(),
                truth: self.labels[truth].to_owned(),
                parsed: parsed.map(String::from),
                n,
            }
        };
        counts.into_iter().sorted().map(row).collect()
    }
}

/// The share of an item with this label, whose repeats gave these.
fn share(truth: usize, answers: &[Option<usize>]) -> Share {
    let labels = [truth].into_iter().chain(answers.iter().flatten().copied()).unique();
    let tally = |label| {
        let given =
            answers.iter().filter(|it| **it == Some(label)).count() as f64 / answers.len() as f64;
        let support = f64::from(label == truth);
        (label, Tally { right: given * support, given, support })
    };
    labels.map(tally).collect()
}

fn tallies(shares: &[Option<Share>], labels: usize) -> Vec<Tally> {
    let mut tallies = vec![Tally::default(); labels];
    for (label, tally) in shares.iter().flatten().flatten() {
        tallies[*label] = tallies[*label].plus(*tally, 1.0);
    }
    tallies
}

/// Macro F1 is no mean over items. These values, one per item, have it as their mean and vary as
/// much as it does (Tukey's jackknife), so that it is paired and gets its interval like any metric.
fn pseudo_values(shares: &[Option<Share>], labels: usize) -> Vec<Option<f64>> {
    let tallies = tallies(shares, labels);
    let present = tallies.iter().filter(|tally| tally.support > 0.0);
    let (classes, whole) = (present.clone().count() as f64, mean(present.map(|it| it.f1())));
    let others = shares.iter().flatten().count() as f64 - 1.0;
    let pull = |share: &Share| {
        let of_label = |(label, own): &(usize, Tally)| match tallies[*label].plus(*own, -1.0) {
            rest if rest.given + rest.support < 1e-9 => 0.0,
            rest => tallies[*label].f1() - rest.f1(),
        };
        others * share.iter().map(of_label).sum::<f64>() / classes
    };
    let pulls = shares.iter().map(|share| share.as_ref().map(pull)).collect_vec();
    let drift = mean(pulls.iter().flatten().copied());
    pulls.into_iter().map(|pull| Some(whole? + pull? - drift?)).collect()
}

/// For a simulation: the [`pseudo_values`] of items with these labels and answers.
#[cfg(test)]
pub fn macro_f1_values(items: &[(usize, usize)], labels: usize) -> Vec<f64> {
    let shares = items.iter().map(|&(truth, given)| Some(share(truth, &[Some(given)])));
    pseudo_values(&shares.collect_vec(), labels).into_iter().flatten().collect()
}
