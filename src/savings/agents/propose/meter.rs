//! The limits on one bundle's run, which all its approaches share.

use parking_lot::Mutex;

use crate::Tokens;
use crate::graph::Conversation;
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
    pub rounds: u32,
    pub tokens: Tokens,
    /// The first limit that kept a call from being made.
    pub stop: Option<StopReason>,
}

pub struct Meter {
    max_rounds: Option<u32>,
    max_tokens: Option<Tokens>,
    spent: Mutex<Spent>,
}

impl Meter {
    pub fn new(max_rounds: Option<u32>, max_tokens: Option<Tokens>) -> Self {
        Self { max_rounds, max_tokens, spent: Mutex::default() }
    }

    /// Whether one approach can use up what another would need.
    pub fn has_limits(&self) -> bool {
        self.max_rounds.is_some() || self.max_tokens.is_some()
    }

    pub fn spent(&self) -> Spent {
        *self.spent.lock()
    }

    pub fn rounds_left(&self) -> Option<u32> {
        self.max_rounds.map(|most| most.saturating_sub(self.spent().rounds))
    }

    /// An agent counts its tokens only under a limit, so there always is one.
    pub fn tokens_left(&self) -> Tokens {
        self.max_tokens.unwrap_or(Tokens(u64::MAX)).saturating_sub(self.spent().tokens)
    }

    pub fn spend<T>(&self, conversation: &Conversation<T>, rounds: u32) {
        let mut spent = self.spent.lock();
        spent.rounds += rounds;
        spent.tokens += conversation.tokens;
        spent.stop = spent.stop.or(conversation.out_of_tokens.then_some(StopReason::Tokens));
    }

    pub fn stop(&self, reason: StopReason) {
        self.spent.lock().stop.get_or_insert(reason);
    }
}
