//! The encodings that `svep tokens` offers.

use std::collections::HashSet;

use crate::{Error, Result, Tokens};

/// A tokeniser of OpenAI's.
#[derive(Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Encoding {
    /// GPT-4o and later, and the measure of `counted_tokens`.
    #[default]
    O200kBase,
    /// GPT-4, GPT-3.5 and the embedding models.
    Cl100kBase,
    /// Codex and text-davinci.
    P50kBase,
    /// GPT-2 and GPT-3.
    R50kBase,
}

impl Encoding {
    /// The exact count of `text`. What looks like a special token is plain text.
    pub fn count(self, text: &str) -> Result<Tokens> {
        let reference = match self {
            Self::O200kBase => return Ok(super::count(text)),
            Self::Cl100kBase => tiktoken_rs::cl100k_base_singleton(),
            Self::P50kBase => tiktoken_rs::p50k_base_singleton(),
            Self::R50kBase => tiktoken_rs::r50k_base_singleton(),
        };
        // Unlike `count_ordinary`, this does not panic where the regex runs out of stack.
        let count = reference.count(text, &HashSet::new()).map_err(Error::new)?;
        Ok(Tokens(count as u64))
    }
}
