//! The stored replies of each model, added up. A user's prices are linear in the tokens, so a price
//! that has changed is applied to these sums and no reply is read again.

use super::{Outcome, Reply};
use crate::Tokens;

/// Many replies of one model as if they were one. They took one route, and all or none have a cost.
#[derive(Debug, Clone)]
pub(super) struct Bill {
    pub model: String,
    pub calls: u64,
    pub sum: Reply,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Bills(pub Vec<Bill>);

impl Bills {
    /// Adds a reply, unless it lacks the figures that a price needs.
    pub fn add(&mut self, model: &str, reply: &Reply) {
        if reply.usage.total().is_none() {
            return;
        }
        let kind = |reply: &Reply| (reply.route, reply.cost.is_some());
        let known =
            self.0.iter().position(|bill| bill.model == model && kind(&bill.sum) == kind(reply));
        let Bill { calls, sum, .. } = match known {
            Some(position) => &mut self.0[position],
            None => {
                let sum = Reply { route: reply.route, ..Reply::bare(Outcome::Ok, reply.at) };
                self.0.push_mut(Bill { model: model.to_owned(), calls: 0, sum })
            }
        };
        *calls += 1;
        let (usage, total) = (reply.usage, &mut sum.usage);
        for (total, part) in [
            (&mut total.input, usage.input),
            (&mut total.cache_read, usage.cache_read),
            (&mut total.cache_write, usage.cache_write),
            (&mut total.output, usage.output),
            (&mut sum.cache_write_1h, reply.cache_write_1h.min(usage.cache_write)),
        ] {
            *total.get_or_insert(Tokens(0)) += part.unwrap_or_default();
        }
        sum.cost = reply.cost.map(|cost| sum.cost.unwrap_or_default() + cost);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Usd;
    use crate::model::price::Pricing;
    use crate::model::{Route, Spent, Usage};

    fn reply() -> impl Strategy<Value = Reply> {
        let tokens = || prop::option::weighted(0.8, (0..1000u64).prop_map(Tokens));
        let route = prop::sample::select(&[Route::Remote, Route::Batch][..]);
        ([(); 5].map(|()| tokens()), route, any::<bool>()).prop_map(|(counts, route, is_priced)| {
            let [input, cache_read, cache_write, output, cache_write_1h] = counts;
            let usage = Usage { input, cache_read, cache_write, output, reasoning: None };
            let cost = usage.total().filter(|_| is_priced).map(|_| Usd(0.5));
            Reply {
                usage,
                cache_write_1h,
                route,
                cost,
                ..Reply::bare(Outcome::Ok, Default::default())
            }
        })
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_new_price_on_the_sums_comes_to_that_of_each_reply(
            replies in prop::collection::vec((prop::sample::select(&["ours", "other"][..]), reply()), 0..12),
        ) {
            let rates = "input = 3\noutput = 15\ncache_read = 1\ncache_write = 4\ncache_write_1h = 6";
            let pricing = Pricing::Fixed(toml::from_str(rates).unwrap());
            let reprice = |model: &str, reply: &mut Reply| {
                if model == "ours" {
                    pricing.price(reply);
                }
            };
            let (mut summed, mut singly) = (Spent::default(), Spent::default());
            for (model, mut reply) in replies {
                summed.add_stored(model, &reply);
                reprice(model, &mut reply);
                singly.add(&reply);
            }
            summed.reprice(reprice);
            let dollars = |spent: &Spent| spent.cost().unwrap_or_default().0;
            prop_assert!((dollars(&summed) - dollars(&singly)).abs() < 1e-12);
            prop_assert_eq!(summed.unpriced_calls(), singly.unpriced_calls());
        }
    }
}
