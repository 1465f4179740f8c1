//! Comparing short texts by their words, and writing sums for people.

use std::collections::BTreeSet;

use itertools::Itertools;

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

/// A sum as a person reads it: `1,062,500.00`.
pub fn sum(amount: impl Into<f64>) -> String {
    let cents = (amount.into() * 100.0).round();
    let (sign, cents) = (if cents < 0.0 { "-" } else { "" }, cents.abs());
    format!("{sign}{}.{:02}", indicatif::HumanCount((cents / 100.0) as u64), cents % 100.0)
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
        assert_eq!([sum(1_062_500.0), sum(0.05), sum(-42.5)], ["1,062,500.00", "0.05", "-42.50"]);
    }
}
