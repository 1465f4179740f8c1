//! A provider's limit on the tokens that may wait in one model's batches. It is learned from a batch
//! that failed over it.

use foldhash::HashMap;

use super::Batch;
use crate::{Hash, Tokens};

/// What a provider adds to our count of each prompt, at the least.
const FRAMING: Tokens = Tokens(8);

#[derive(Default)]
pub(super) struct Backlog {
    /// By the model's fingerprint.
    limits: HashMap<Hash, Tokens>,
    enqueued: HashMap<Hash, Tokens>,
}

impl Batch {
    fn tokens(&self) -> Tokens {
        self.calls.iter().map(|(_, counted)| *counted + FRAMING).sum()
    }

    /// What to keep under, now that this batch has failed over the limit, which `message` may state.
    pub(super) fn limit_after(&self, message: &str) -> Tokens {
        let stated = stated_limit(message).map(|limit| Tokens(limit.0 / 10 * 9));
        stated.filter(|limit| *limit < self.tokens()).unwrap_or(Tokens(self.tokens().0 / 2))
    }

    /// Whether it is one request, which by itself is over the limit that `message` states.
    pub(super) fn can_never_fit(&self, message: &str) -> bool {
        self.calls.len() == 1 && stated_limit(message).is_some_and(|limit| limit < self.tokens())
    }
}

/// As in `Limit: 90,000 enqueued tokens`.
fn stated_limit(message: &str) -> Option<Tokens> {
    let number = message.split_once("Limit: ")?.1.split(' ').next()?;
    number.replace(',', "").parse().ok().map(Tokens)
}

impl Backlog {
    pub fn limit(&mut self, model: Hash, limit: Tokens) {
        self.limits.insert(model, limit);
    }

    /// Starts a pass in which these batches are open.
    pub fn hold(&mut self, open: &[Batch]) {
        self.enqueued.clear();
        open.iter()
            .for_each(|batch| *self.enqueued.entry(batch.model).or_default() += batch.tokens());
    }

    /// Takes room for one request, if there is any. There is always room for a first.
    pub fn take(&mut self, model: Hash, counted: Tokens) -> bool {
        let enqueued = self.enqueued.entry(model).or_default();
        let after = *enqueued + counted + FRAMING;
        let fits = enqueued.0 == 0 || self.limits.get(&model).is_none_or(|limit| after <= *limit);
        if fits {
            *enqueued = after;
        }
        fits
    }
}
