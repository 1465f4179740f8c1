//! The one account of a run's money. Every try is *paid* at the usage that came with it, *free*
//! because it was turned away unread, or *unknown* and counted at its [`Reservation`].
//!
//! A [`Tally`] adds up the journal's tries, and opens as the [`Account`] to which a pass adds its
//! own. The `budget` holds that against the caps, and `habits` decide what the next try reserves.

mod bills;
mod budget;
mod habits;
mod reservation;
mod tally;

use foldhash::HashMap;

pub use budget::Limits;
pub(super) use budget::{Budget, Room};
pub use reservation::Reservation;
pub(super) use reservation::{ModelId, Quote, StepId};
pub use tally::Tally;

use super::fault::Wording;
use super::price::Rates;
use super::{Outcome, Reply};
use crate::{Hash, Tokens, Usd};
use habits::{Excess, Habits};
use reservation::{Load, Meter};

/// What a run has spent, over all its continuations. The true bill lies between the known figures
/// and the greatest.
#[derive(Debug, Clone, Copy, Default)]
pub struct Spent {
    cost: Option<Usd>,
    tokens: Tokens,
    unpriced_calls: u64,
    uncounted_calls: u64,
    /// The tries that have no price even at their reservation.
    unbounded_calls: u64,
    greatest: Load,
}

impl Spent {
    /// The sum of the known costs, if any is known.
    pub fn cost(&self) -> Option<Usd> {
        self.cost
    }

    /// The tokens that providers reported.
    pub fn tokens(&self) -> Tokens {
        self.tokens
    }

    /// The cost if every try with no known bill, and every open batch, took its whole reservation.
    /// It is `None` if a model has no price.
    pub fn greatest_cost(&self) -> Option<Usd> {
        let greatest = self.greatest.on(Meter::Cost).max(self.cost.unwrap_or_default().0);
        (self.unbounded_calls == 0).then_some(Usd(greatest))
    }

    /// The tokens in the same case.
    pub fn greatest_tokens(&self) -> Tokens {
        Tokens(self.greatest.on(Meter::Tokens).round() as u64)
    }

    /// The calls that were or may have been billed, at an unknown cost.
    pub fn unpriced_calls(&self) -> u64 {
        self.unpriced_calls
    }

    /// The calls that were or may have been billed, for an unknown number of tokens.
    pub fn uncounted_calls(&self) -> u64 {
        self.uncounted_calls
    }
}

/// One try, as the account knows it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Try {
    pub model: ModelId,
    pub counted: Tokens,
    pub reserved: Reservation,
}

/// Tries with no known bill, added up. They are of one model and route, and all or none have a price.
#[derive(Debug, Clone)]
struct Unknown {
    tries: u64,
    sum: Try,
}

impl Unknown {
    fn takes(&self, other: &Try) -> bool {
        let kind = |of: &Try| (of.model, of.reserved.route, of.reserved.cost.is_some());
        kind(&self.sum) == kind(other)
    }

    fn add(&mut self, Try { counted, reserved, .. }: &Try) {
        let sum = &mut self.sum.reserved;
        let likely = |of: &Reservation| of.weight() * of.share.map_or(1.0, f64::from);
        let share = (likely(sum) + likely(reserved)) / (sum.weight() + reserved.weight());
        sum.share = (share < 1.0).then_some(share as f32);
        sum.cost = sum.cost.zip(reserved.cost).map(|(sum, cost)| sum + cost);
        sum.tokens += reserved.tokens;
        sum.output += reserved.output;
        sum.beyond += reserved.beyond;
        self.sum.counted += *counted;
        self.tries += 1;
    }

    /// Their reservations, raised to what they would be now that the model is known to bill more.
    fn load(&self, excess: Excess, rates: Option<&Rates>) -> Load {
        let mut sum = self.sum.reserved;
        let prompt = excess.prompt(self.sum.counted, self.tries).saturating_sub(sum.prompt());
        let output = Tokens(self.tries * excess.output.0).saturating_sub(sum.beyond);
        if excess != Excess::default() {
            let more = rates.map(|rates| rates.at_most(prompt, output, sum.route));
            sum.cost = sum.cost.map(|cost| cost + more.unwrap_or_default());
            sum.tokens += prompt + output;
        }
        sum.load()
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Account {
    pub habits: Habits,
    /// The known figures. Its `greatest` holds only the paid tries.
    spent: Spent,
    unknown: Vec<Unknown>,
    unknown_load: Load,
    /// The tries that are in a batch, or put aside for one.
    queued: HashMap<Hash, Try>,
    queued_load: Load,
    rates: HashMap<ModelId, Rates>,
}

impl Account {
    /// Counts a try that has ended in `reply`, and learns from it.
    pub fn record(&mut self, sent: &Try, reply: &Reply) {
        if self.habits.learn(sent.model, sent.counted, &sent.reserved, reply) {
            self.add_up_unknown();
        }
        if let (Outcome::Rejected, Some(error)) = (reply.outcome, &reply.error) {
            self.habits.acquit(sent.reserved.step, Wording::of(error));
        }
        self.count(sent, reply);
    }

    fn count(&mut self, sent: &Try, reply: &Reply) {
        let billed = reply.usage.total();
        self.spent.tokens += billed.unwrap_or_default();
        if let Some(cost) = reply.cost {
            *self.spent.cost.get_or_insert_default() += cost;
        }
        match (reply.notes.assumed, billed) {
            (None, None) => {
                self.spent.greatest += Load::of(Tokens(0), reply.cost, reply.route);
                return;
            }
            (None, Some(tokens)) => {
                self.spent.greatest += Load::of(tokens, reply.cost, reply.route);
                self.spent.unbounded_calls += u64::from(reply.cost.is_none());
            }
            (Some(assumed), _) => {
                let cost = reply.cost.or(assumed.cost);
                let share = assumed.share.filter(|_| reply.cost.is_none());
                let reserved = Reservation { route: reply.route, cost, share, ..assumed };
                self.add_unknown(&Try { reserved, ..*sent });
            }
        }
        self.spent.unpriced_calls += u64::from(reply.cost.is_none());
        self.spent.uncounted_calls += u64::from(billed.is_none());
    }

    /// Counts a try of which no reply will be recorded.
    pub fn lose(&mut self, sent: &Try) {
        self.spent.unpriced_calls += 1;
        self.spent.uncounted_calls += 1;
        self.add_unknown(sent);
    }

    fn add_unknown(&mut self, sent: &Try) {
        match self.unknown.iter_mut().find(|unknown| unknown.takes(sent)) {
            Some(unknown) => unknown.add(sent),
            None => self.unknown.push(Unknown { tries: 1, sum: *sent }),
        }
        self.add_up_unknown();
    }

    fn add_up_unknown(&mut self) {
        self.unknown_load = Load::default();
        for unknown in &self.unknown {
            let model = unknown.sum.model;
            self.unknown_load += unknown.load(self.habits.excess(model), self.rates.get(&model));
        }
    }

    /// Holds a try's reservation until its batch has been collected.
    pub fn queue(&mut self, key: Hash, sent: Try) {
        self.unqueue(key);
        self.queued_load += sent.reserved.load();
        self.queued.insert(key, sent);
    }

    /// Takes a try out of its batch. There is none if its result has been recorded before.
    pub fn unqueue(&mut self, key: Hash) -> Option<Try> {
        let sent = self.queued.remove(&key)?;
        self.queued_load -= sent.reserved.load();
        if self.queued.is_empty() {
            self.queued_load = Load::default();
        }
        Some(sent)
    }

    /// Frees the tries that were put aside for a batch which was never made.
    pub fn keep_queued(&mut self, is_in_batch: impl Fn(Hash) -> bool) {
        let unsent: Vec<Hash> =
            self.queued.keys().copied().filter(|key| !is_in_batch(*key)).collect();
        unsent.into_iter().for_each(|key| _ = self.unqueue(key));
    }

    pub fn spent(&self) -> Spent {
        let mut spent = self.spent;
        spent.greatest += self.unknown_load;
        spent.greatest += self.queued_load;
        let unpriced = self.unknown.iter().filter(|unknown| unknown.sum.reserved.cost.is_none());
        spent.unbounded_calls += unpriced.map(|unknown| unknown.tries).sum::<u64>();
        spent
    }
}
