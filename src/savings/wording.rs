//! Comparing short texts by their words, and writing sums for people.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Amount;
use crate::documents::words;

/// Shorter words are mostly particles, in the languages of tenders.
const SHORTEST_WORD: usize = 4;
/// Words are compared by this many letters, which passes over most endings.
const STEM_LETTERS: usize = 6;

/// The words that say what a text is about.
#[derive(Debug, Clone, Default)]
pub struct Topic(BTreeSet<String>);

impl Topic {
    pub fn of(text: &str) -> Self {
        let telling = words(text).filter(|word| word.len() >= SHORTEST_WORD || !word.is_ascii());
        Self(telling.map(|word| word.to_lowercase().chars().take(STEM_LETTERS).collect()).collect())
    }

    /// How much the two have in common, from 0 to 1.
    pub fn likeness(&self, other: &Self) -> f64 {
        overlap(&self.0, &other.0)
    }
}

/// The share of the members of either set that are in both.
pub fn overlap<T: Ord>(a: &BTreeSet<T>, b: &BTreeSet<T>) -> f64 {
    let shared = a.intersection(b).count();
    shared as f64 / (a.len() + b.len() - shared).max(1) as f64
}

/// The text's words in lower case, with one space between them.
pub fn plain(text: &str) -> String {
    words(text).map(str::to_lowercase).join(" ")
}

/// A sum to the cent, as a person reads it: `1,062,500` or `42.50`.
pub fn sum(amount: impl Into<f64>) -> String {
    grouped(format!("{:.2}", amount.into()).trim_end_matches(".00"))
}

/// A quantity or a unit price, with all its digits.
pub fn exactly(amount: Amount) -> String {
    grouped(&amount.to_string())
}

fn grouped(number: &str) -> String {
    let (sign, digits) = number.split_at(usize::from(number.starts_with('-')));
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let groups = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",");
    format!("{sign}{groups}{fraction}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn topics_pass_over_case_endings_and_particles() {
        let likeness = |a, b| Topic::of(a).likeness(&Topic::of(b));
        assert_eq!(likeness("Sprengning av berg", "berg og SPRENGNINGEN"), 1.0);
        assert_eq!(likeness("of the", "of the"), 0.0);
    }

    #[test]
    fn sums_are_grouped() {
        assert_eq!([sum(1_062_500.0), sum(0.05), sum(-42.5)], ["1,062,500", "0.05", "-42.50"]);
    }
}
