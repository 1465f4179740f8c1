//! Exact `o200k_base` token counts, and prompts as blocks that are counted once.

mod block;
mod seams;

pub use block::{Block, BlockCache, Text};

use crate::Tokens;

/// The exact `o200k_base` count of `text`. What looks like a special token is plain text.
pub fn count(text: &str) -> Tokens {
    Tokens(tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len() as u64)
}
