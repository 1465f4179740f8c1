//! The limits on one bundle's run, which all its approaches share.

use crate::Tokens;
use crate::graph::Ending;
use crate::table::words;

words! {
    /// The limit that ended a bundle's run.
    pub enum StopReason {
        /// `max_rounds`.
        Rounds,
        /// `bundle_token_limit`.
        Tokens,
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Spent {
    /// Attempts to generate a candidate.
    pub rounds: u32,
    pub tokens: Tokens,
    /// The first limit that kept a call from being made.
    pub stop: Option<StopReason>,
}

impl Spent {
    /// What a `model` node has used.
    pub fn on(ending: &Ending, rounds: u32) -> Self {
        let stop = ending.out_of_tokens.then_some(StopReason::Tokens);
        Self { rounds, tokens: ending.tokens_used, stop }
    }

    pub fn and(self, later: Self) -> Self {
        let Self { rounds, tokens, stop } = later;
        Self {
            rounds: self.rounds + rounds,
            tokens: self.tokens + tokens,
            stop: self.stop.or(stop),
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Meter {
    pub max_rounds: Option<u32>,
    pub max_tokens: Option<Tokens>,
    pub spent: Spent,
}

impl Meter {
    pub fn after(self, more: Spent) -> Self {
        Self { spent: self.spent.and(more), ..self }
    }

    pub fn rounds_left(self) -> Option<u32> {
        self.max_rounds.map(|most| most.saturating_sub(self.spent.rounds))
    }

    /// None are left once any limit has been reached.
    pub fn tokens_left(self) -> Option<Tokens> {
        match self.spent.stop {
            Some(_) => Some(Tokens(0)),
            None => self.max_tokens.map(|most| most.saturating_sub(self.spent.tokens)),
        }
    }
}
