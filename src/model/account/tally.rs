//! The tries of earlier passes, added up while the journal is read.

use foldhash::HashMap;

use super::bills::{Bill, Bills};
use super::reservation::Load;
use super::{Account, ModelId, Reservation, Try};
use crate::model::price::Pricing;
use crate::model::{Model, Outcome, Reply, Route};
use crate::{Hash, Tokens, Usd};

/// A try whose reply may be amended or is still to come.
#[derive(Debug, Clone)]
struct Open {
    model: ModelId,
    counted: Tokens,
    /// Format 1 did not record it.
    reserved: Option<Reservation>,
    reply: Option<Box<Reply>>,
}

impl Open {
    fn is_queued(&self) -> bool {
        self.reply.as_ref().is_some_and(|reply| reply.outcome == Outcome::Queued)
    }

    /// With no reservation on record, it gets the one that its model would make now.
    fn sent(&self, models: &[Model], account: &Account) -> Try {
        let present = || {
            let named = models.iter().find(|model| ModelId::of(&model.name) == self.model);
            let model = named.or_else(|| models.iter().find(|model| !model.is_stand_in()))?;
            let route = self.reply.as_ref().map_or(model.route, |reply| reply.route);
            let quote = model.plain_quote(self.counted, route);
            let worst = account.habits.reserve(&quote);
            // The default caps go on counting it as they did when it was sent.
            let prompt = quote.sized(self.counted, Tokens(0));
            Some(if route == Route::Batch { worst } else { worst.expecting(&prompt) })
        };
        let bare = Reservation { tokens: self.counted, ..Reservation::default() };
        let reserved = self.reserved.or_else(present).unwrap_or(bare);
        Try { model: self.model, counted: self.counted, reserved }
    }
}

/// Adds up a journal's tries. Each counts once, however often its reply was recorded.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    account: Account,
    /// The latest try of each call that has no answer.
    open: HashMap<Hash, Open>,
    /// Tries that were followed by another, and cannot be counted before the models are known.
    unreserved: Vec<Open>,
    bills: Bills,
}

impl Tally {
    /// A try of the call `key` was sent to the model of this name.
    pub fn intent(
        &mut self,
        key: Hash,
        model: &str,
        counted: Tokens,
        reserved: Option<Reservation>,
    ) {
        let sent = Open { model: ModelId::of(model), counted, reserved, reply: None };
        match self.open.insert(key, sent) {
            // One that was put aside for a batch and is made again was never sent.
            Some(earlier) if earlier.is_queued() => {}
            Some(earlier) if earlier.reserved.is_none() => self.unreserved.push(earlier),
            Some(earlier) => self.close(earlier, &[]),
            None => {}
        }
    }

    /// What came of the latest try of the call `key`. Anything but an answer can be amended.
    pub fn reply(&mut self, key: Hash, reply: &Reply) {
        if !reply.outcome.is_answer() {
            self.open.entry(key).and_modify(|open| open.reply = Some(Box::new(reply.clone())));
        } else if let Some(open) = self.open.remove(&key) {
            self.count(&open.sent(&[], &self.account), open.reserved.is_some(), reply);
        }
    }

    fn close(&mut self, open: Open, models: &[Model]) {
        let sent = open.sent(models, &self.account);
        let Some(mut reply) = open.reply else { return self.account.lose(&sent) };
        if open.reserved.is_none() && reply.outcome == Outcome::Error {
            reply.notes.assumed = reply.notes.assumed.map(|_| sent.reserved);
        }
        self.count(&sent, open.reserved.is_some(), &reply);
    }

    fn count(&mut self, sent: &Try, was_reserved: bool, reply: &Reply) {
        self.bills.add(sent.model, reply);
        match was_reserved {
            true => self.account.record(sent, reply),
            false => self.account.count(sent, reply),
        }
    }

    /// The account as it stands for a pass with these models, at the user's present prices.
    pub(in crate::model) fn open(mut self, models: &[Model]) -> Account {
        for open in std::mem::take(&mut self.unreserved) {
            self.close(open, models);
        }
        for (key, open) in std::mem::take(&mut self.open) {
            match open.is_queued() {
                true => self.account.queue(key, open.sent(models, &self.account)),
                false => self.close(open, models),
            }
        }
        let Self { mut account, bills, .. } = self;
        let mut repriced = Vec::new();
        for model in models {
            let id = ModelId::of(&model.name);
            if let Some(rates) = model.plain_quote(Tokens(0), model.route).rates {
                account.rates.entry(id).or_insert(rates);
            }
            if matches!(model.pricing, Pricing::Fixed(_)) && !repriced.contains(&id) {
                account.reprice(id, &model.pricing, &bills);
                repriced.push(id);
            }
        }
        account.add_up_unknown();
        account
    }
}

impl Account {
    fn reprice(&mut self, model: ModelId, pricing: &Pricing, bills: &Bills) {
        for Bill { calls, sum, .. } in bills.0.iter().filter(|bill| bill.model == model) {
            let (before, mut sum) = (sum.cost, sum.clone());
            pricing.price(&mut sum);
            let (Some(tokens), Some(cost)) = (sum.usage.total(), sum.cost) else { continue };
            self.spent.greatest -= Load::of(tokens, before, sum.route);
            self.spent.greatest += Load::of(tokens, Some(cost), sum.route);
            *self.spent.cost.get_or_insert_default() += Usd(cost.0 - before.unwrap_or_default().0);
            let newly_priced = if before.is_none() { *calls } else { 0 };
            self.spent.unpriced_calls -= newly_priced;
            self.spent.unbounded_calls -= newly_priced;
        }
        let Pricing::Fixed(rates) = pricing else { return };
        for unknown in self.unknown.iter_mut().filter(|unknown| unknown.sum.model == model) {
            let sum = &mut unknown.sum.reserved;
            sum.cost = Some(rates.at_most(sum.prompt(), sum.output, sum.route));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::{Invoice, Usage};

    fn reply() -> impl Strategy<Value = Reply> {
        let tokens = || prop::option::weighted(0.8, (0..1000u64).prop_map(Tokens));
        let route = prop::sample::select(&[Route::Remote, Route::Batch][..]);
        ([(); 5].map(|()| tokens()), route, any::<bool>()).prop_map(|(counts, route, is_priced)| {
            let [input, cache_read, cache_write, output, cache_write_1h] = counts;
            let usage = Usage { input, cache_read, cache_write, output, reasoning: None };
            let cost = usage.total().filter(|_| is_priced).map(|_| Usd(0.5));
            let bare = Reply::bare(Outcome::Ok, Default::default());
            Reply {
                usage,
                invoice: Invoice { cache_write_1h, ..Invoice::default() },
                route,
                cost,
                ..bare
            }
        })
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_new_price_on_the_sums_comes_to_that_of_each_reply_however_often_it_was_recorded(
            replies in prop::collection::vec((prop::sample::select(&["ours", "other"][..]), reply(), 1..4), 0..12),
        ) {
            let rates = "input = 3\noutput = 15\ncache_read = 1\ncache_write = 4\ncache_write_1h = 6";
            let pricing = Pricing::Fixed(toml::from_str(rates).unwrap());
            let (mut summed, mut singly) = (Tally::default(), Tally::default());
            for (number, (model, mut reply, times)) in replies.into_iter().enumerate() {
                let key = Hash::of_json(&number);
                summed.intent(key, model, Tokens(1), None);
                (0..times).for_each(|_| summed.reply(key, &reply));
                if model == "ours" {
                    pricing.price(&mut reply);
                }
                singly.intent(key, model, Tokens(1), None);
                singly.reply(key, &reply);
            }
            summed.account.reprice(ModelId::of("ours"), &pricing, &summed.bills);
            let [summed, singly] = [summed, singly].map(|tally| tally.account.spent());
            let dollars = |cost: Option<Usd>| cost.unwrap_or_default().0;
            prop_assert!((dollars(summed.cost()) - dollars(singly.cost())).abs() < 1e-12);
            prop_assert!((dollars(summed.greatest_cost()) - dollars(singly.greatest_cost())).abs() < 1e-12);
            prop_assert_eq!(summed.unpriced_calls(), singly.unpriced_calls());
        }
    }
}
