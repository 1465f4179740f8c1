//! The stored replies of each model, added up. A user's prices are linear in the tokens, so a price
//! that has changed is applied to these sums and no reply is read again.

use super::ModelId;
use crate::Tokens;
use crate::model::{Outcome, Reply};

/// Many replies of one model as if they were one. They took one route on the same terms, and all or none have a cost.
#[derive(Debug, Clone)]
pub(super) struct Bill {
    pub model: ModelId,
    pub calls: u64,
    pub sum: Reply,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Bills(pub Vec<Bill>);

impl Bills {
    /// Adds a reply, unless it lacks the figures that a price needs, or counts at a reservation.
    pub fn add(&mut self, model: ModelId, reply: &Reply) {
        if reply.usage.total().is_none() || reply.notes.assumed.is_some() {
            return;
        }
        let kind = |reply: &Reply| (reply.route, reply.invoice.terms, reply.cost.is_some());
        let known =
            self.0.iter().position(|bill| bill.model == model && kind(&bill.sum) == kind(reply));
        let Bill { calls, sum, .. } = match known {
            Some(position) => &mut self.0[position],
            None => {
                let mut sum = Reply { route: reply.route, ..Reply::bare(Outcome::Ok, reply.at) };
                sum.invoice.terms = reply.invoice.terms;
                self.0.push_mut(Bill { model, calls: 0, sum })
            }
        };
        *calls += 1;
        let (usage, total) = (reply.usage, &mut sum.usage);
        for (total, part) in [
            (&mut total.input, usage.input),
            (&mut total.cache_read, usage.cache_read),
            (&mut total.cache_write, usage.cache_write),
            (&mut total.output, usage.output),
            (&mut sum.invoice.cache_write_1h, reply.invoice.cache_write_1h.min(usage.cache_write)),
        ] {
            *total.get_or_insert(Tokens(0)) += part.unwrap_or_default();
        }
        sum.cost = reply.cost.map(|cost| sum.cost.unwrap_or_default() + cost);
    }
}
