//! Counting a concatenation of texts that were each counted before.

use super::count;
use crate::Tokens;

/// What is kept of a text so that it never has to be counted again.
#[derive(Debug, Clone, Copy)]
pub(super) struct Measure {
    /// The count of the text on its own.
    pub tokens: Tokens,
}

impl Measure {
    pub fn of(text: &str) -> Self {
        Self { tokens: count(text) }
    }
}

/// The exact count of the texts joined with nothing between them.
pub(super) fn count_joined<'a>(texts: impl Iterator<Item = (&'a str, Measure)>) -> Tokens {
    count(&texts.map(|(text, _)| text).collect::<String>())
}
