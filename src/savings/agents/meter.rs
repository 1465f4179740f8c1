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

    pub fn add(&mut self, later: Self) {
        self.rounds += later.rounds;
        self.tokens += later.tokens;
        self.stop = self.stop.or(later.stop);
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Meter {
    /// For each approach.
    pub max_attempts: u32,
    pub max_rounds: Option<u32>,
    pub max_tokens: Option<Tokens>,
    pub spent: Spent,
}

impl Meter {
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
