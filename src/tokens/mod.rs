//! Exact `o200k_base` token counts, and prompts as blocks that are counted once.
//!
//! The `counter` cuts a text at its `seams` and looks each stretch up in a per-thread `cache`. Only
//! a new stretch is split into `pieces`, and only a new piece goes through the `merge`. `build.rs`
//! lays out the tables for both. A [`Block`] keeps its count between its outer seams, so a [`Text`]
//! counts only the joints.

mod block;
mod cache;
mod class;
mod counter;
mod encoding;
mod merge;
mod pieces;
mod seams;
#[cfg(test)]
mod tests;

use rayon::prelude::*;

pub use block::{Block, BlockCache, Text};
pub use encoding::Encoding;
pub(crate) use seams::{Measure, count_joined};

use crate::Tokens;

/// How much of a large text one thread takes at a time.
const PART_BYTES: usize = 256 << 10;

/// The exact `o200k_base` count of `text`. What looks like a special token is plain text.
///
/// A large text is counted on rayon, so don't hold a lock that another rayon job could want.
pub fn count(text: &str) -> Tokens {
    if text.len() < 2 * PART_BYTES {
        return Tokens(counter::count_here(text));
    }
    let parts: Vec<&str> = seams::parts(text, PART_BYTES).collect();
    Tokens(parts.into_par_iter().map(counter::count_here).sum())
}

/// The number of words in `text`. A dash or a bullet between spaces is none.
pub fn words(text: &str) -> usize {
    text.split_whitespace().filter(|word| word.contains(char::is_alphanumeric)).count()
}
