//! What a run has spent, and the caps on it. A call reserves the most that it can use before it is
//! sent, so a cap holds however many are in flight.

use serde::{Deserialize, Serialize};

use super::bills::{Bill, Bills};
use super::{Model, Reply, Route};
use crate::{Hash, Tokens, Usd};

const DEFAULT_COST: Usd = Usd(20.0);
const DEFAULT_TOKENS: Tokens = Tokens(20_000_000);

/// The limits of a run that come from its flags.
#[derive(Debug, Clone, Copy, Default)]
pub struct Limits {
    /// The most calls in flight per endpoint.
    pub concurrency: Option<usize>,
    /// The cap on the run's cost.
    pub max_cost: Option<Usd>,
    /// The cap on the run's tokens.
    pub max_tokens: Option<Tokens>,
    /// Whether calls go through the providers' batch APIs.
    pub batch: bool,
    /// How many processes share the caps and the rate limits.
    pub shards: u32,
}

/// Some tokens, with their cost if it is known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    /// Prompt and output.
    pub tokens: Tokens,
    /// What they cost.
    pub cost: Option<Usd>,
}

/// What a cap measures.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Meter {
    Cost,
    Tokens,
    /// The cost of real models, without what stand-ins pretend to cost.
    RealCost,
    /// Tokens of unknown price that left this machine.
    UnpricedTokens,
}

/// A reading of every [`Meter`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Load([f64; 4]);

impl Load {
    pub fn of(amount: Amount, route: Route) -> Self {
        let (cost, tokens) = (amount.cost.unwrap_or_default().0, amount.tokens.0 as f64);
        let unpriced = amount.cost.is_none() && matches!(route, Route::Remote | Route::Batch);
        let real_cost = if route == Route::StandIn { 0.0 } else { cost };
        Self([cost, tokens, real_cost, if unpriced { tokens } else { 0.0 }])
    }

    pub fn add(&mut self, other: Self) {
        self.0 = std::array::from_fn(|meter| self.0[meter] + other.0[meter]);
    }

    fn negated(self) -> Self {
        Self(self.0.map(|amount| -amount))
    }

    fn on(self, meter: Meter) -> f64 {
        self.0[meter as usize]
    }
}

/// The total of a run's replies, over all its continuations.
#[derive(Debug, Clone, Default)]
pub struct Spent {
    cost: Option<Usd>,
    tokens: Tokens,
    unpriced_calls: u64,
    uncounted_calls: u64,
    /// What counts against the caps, which includes what may have been billed.
    load: Load,
    /// The prompts of lost requests, which are not yet in `load`.
    lost: Tokens,
    proven: Vec<Hash>,
    /// The stored replies, which are not yet held against the user's present prices.
    bills: Bills,
}

impl Spent {
    /// Counts one reply.
    pub fn add(&mut self, reply: &Reply) {
        let billed = reply.usage.total().map(|tokens| Amount { tokens, cost: reply.cost });
        if let Some(amount) = billed.or(reply.assumed) {
            self.load.add(Load::of(amount, reply.route));
            self.unpriced_calls += u64::from(reply.cost.is_none());
            self.uncounted_calls += u64::from(billed.is_none());
        }
        self.tokens += billed.unwrap_or_default().tokens;
        if let Some(cost) = reply.cost {
            *self.cost.get_or_insert_default() += cost;
        }
        self.proven.extend(reply.proves.filter(|model| !self.proven.contains(model)));
    }

    /// Counts a reply that an earlier pass got from `model`, whose price may have changed since.
    pub fn add_stored(&mut self, model: &str, reply: &Reply) {
        self.add(reply);
        self.bills.add(model, reply);
    }

    /// Counts a request whose reply was never recorded.
    pub fn add_lost(&mut self, counted: Tokens) {
        self.lost += counted;
        self.unpriced_calls += 1;
        self.uncounted_calls += 1;
    }

    /// Takes the stored replies out of the cost, and puts them back in as `reprice` leaves them.
    /// That is done once, when a pass learns its models.
    pub(super) fn reprice(&mut self, reprice: impl Fn(&str, &mut Reply)) {
        for Bill { model, calls, mut sum } in std::mem::take(&mut self.bills).0 {
            let before = sum.cost;
            reprice(&model, &mut sum);
            let (Some(tokens), Some(cost)) = (sum.usage.total(), sum.cost) else { continue };
            self.load.add(Load::of(Amount { tokens, cost: before }, sum.route).negated());
            self.load.add(Load::of(Amount { tokens, cost: Some(cost) }, sum.route));
            *self.cost.get_or_insert_default() += Usd(cost.0 - before.unwrap_or_default().0);
            self.unpriced_calls -= if before.is_none() { calls } else { 0 };
        }
    }

    /// The sum of the known costs, if any is known.
    pub fn cost(&self) -> Option<Usd> {
        self.cost
    }

    /// The tokens that providers reported.
    pub fn tokens(&self) -> Tokens {
        self.tokens
    }

    /// The calls that were or may have been billed, at an unknown cost.
    pub fn unpriced_calls(&self) -> u64 {
        self.unpriced_calls
    }

    /// The calls that were or may have been billed, for an unknown number of tokens.
    pub fn uncounted_calls(&self) -> u64 {
        self.uncounted_calls
    }

    /// Counts the lost prompts against the caps, at the most that any of `models` would bill.
    pub(super) fn charge_lost(&mut self, models: &[Model]) {
        let lost = std::mem::take(&mut self.lost);
        let real = models.iter().filter(|model| lost.0 > 0 && !model.is_stand_in());
        let loads =
            real.map(|model| Load::of(model.at_most(lost, Tokens(0), model.route), model.route));
        let most = |a: Load, b: Load| Load(std::array::from_fn(|meter| a.0[meter].max(b.0[meter])));
        self.load.add(loads.fold(Load::default(), most));
    }

    /// Whether the model with this fingerprint has answered in this run.
    pub(super) fn proves(&self, fingerprint: Hash) -> bool {
        self.proven.contains(&fingerprint)
    }
}

/// Whether a reservation fits under the caps.
#[derive(Debug, PartialEq)]
pub(super) enum Room {
    Now,
    /// It may, once calls in flight have given back what they did not use.
    Later,
    /// It does not, for this reason.
    Never(String),
}

#[derive(Debug)]
struct Cap {
    meter: Meter,
    limit: f64,
    /// Once one call is turned away all are, or the run would end on its cheapest items.
    reached: Option<String>,
}

#[derive(Debug)]
pub(super) struct Budget {
    caps: Vec<Cap>,
    pub spent: Spent,
    /// Reserved by requests in batches, which outlive this pass.
    pub in_batches: Load,
    reserved: Load,
    reservations: usize,
}

impl Budget {
    pub fn new(limits: &Limits, spent: Spent) -> Self {
        let caps = match (limits.max_cost, limits.max_tokens) {
            (None, None) => [
                (Meter::RealCost, Some(DEFAULT_COST.0)),
                (Meter::UnpricedTokens, Some(DEFAULT_TOKENS.0 as f64)),
            ],
            (cost, tokens) => [
                (Meter::Cost, cost.map(|cost| cost.0)),
                (Meter::Tokens, tokens.map(|tokens| tokens.0 as f64)),
            ],
        };
        let shards = f64::from(limits.shards.max(1));
        let cap = |(meter, limit): (_, Option<f64>)| {
            Some(Cap { meter, limit: limit? / shards, reached: None })
        };
        let caps = caps.into_iter().filter_map(cap).collect();
        let nothing = Load::default();
        Self { caps, spent, in_batches: nothing, reserved: nothing, reservations: 0 }
    }

    /// Whether any cap cares about `claim`.
    pub fn limits(&self, claim: Load) -> bool {
        self.caps.iter().any(|cap| claim.on(cap.meter) > 0.0)
    }

    pub fn room(&mut self, claim: Load) -> Room {
        let mut room = Room::Now;
        for cap in self.caps.iter_mut().filter(|cap| claim.on(cap.meter) > 0.0) {
            let [spent, in_batches, reserved, claim] =
                [self.spent.load, self.in_batches, self.reserved, claim].map(|l| l.on(cap.meter));
            if cap.reached.is_none() && spent + in_batches + claim > cap.limit {
                cap.reached = Some(cap.explain(spent, in_batches, claim));
            }
            if let Some(reason) = &cap.reached {
                return Room::Never(reason.clone());
            }
            if spent + in_batches + reserved + claim > cap.limit {
                room = Room::Later;
            }
        }
        room
    }

    pub fn reserve(&mut self, claim: Load) {
        self.reserved.add(claim);
        self.reservations += 1;
    }

    pub fn release(&mut self, claim: Load) {
        self.reserved.add(claim.negated());
        self.reservations -= 1;
        if self.reservations == 0 {
            // Rounding must not leave a remainder that a call would wait on forever.
            self.reserved = Load::default();
        }
    }

    /// Starts a new pass, in which the open batches hold `in_batches`.
    pub fn reopen(&mut self, in_batches: Load) {
        self.in_batches = in_batches;
        self.caps.iter_mut().for_each(|cap| cap.reached = None);
    }

    /// Each cap that was reached, and how to go on.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        self.caps.iter().filter_map(|cap| {
            Some(format!(
                "{}\n  hint: resume with a higher {}. A call reserves its whole output limit, so a \
                 lower `max_output_tokens` lets a new run go further",
                cap.reached.as_ref()?,
                cap.flag(),
            ))
        })
    }
}

impl Cap {
    fn flag(&self) -> &'static str {
        match self.meter {
            Meter::Cost | Meter::RealCost => "--max-cost",
            Meter::Tokens | Meter::UnpricedTokens => "--max-tokens",
        }
    }

    fn explain(&self, spent: f64, in_batches: f64, claim: f64) -> String {
        let show = |amount: f64| match self.meter {
            Meter::Cost | Meter::RealCost => Usd(amount).to_string(),
            Meter::Tokens | Meter::UnpricedTokens => format!("{} tokens", Tokens(amount as u64)),
        };
        let limit = show(self.limit);
        let cap = match self.meter {
            Meter::Cost | Meter::Tokens => format!("the {} budget of {limit}", self.flag()),
            Meter::RealCost => format!("the default budget of {limit}"),
            Meter::UnpricedTokens => format!("the default budget of {limit} on unpriced models"),
        };
        let held = match in_batches > 0.0 {
            true => format!(", open batches reserve {}", show(in_batches)),
            false => String::new(),
        };
        let (spent, claim) = (show(spent), show(claim));
        format!("{cap} is reached: {spent} spent{held}, and the next call could take {claim}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(tokens: u64, cost: Option<f64>, route: Route) -> Load {
        Load::of(Amount { tokens: Tokens(tokens), cost: cost.map(Usd) }, route)
    }

    #[test]
    fn the_default_caps_spare_what_is_free() {
        let room = |claim| Budget::new(&Limits::default(), Spent::default()).room(claim);
        assert_eq!(room(claim(30_000_000, None, Route::Local)), Room::Now);
        assert_eq!(room(claim(30_000_000, Some(99.0), Route::StandIn)), Room::Now);
        assert_eq!(room(claim(30_000_000, Some(20.0), Route::Remote)), Room::Now);
        assert_eq!(room(claim(20_000_000, None, Route::Remote)), Room::Now);
        assert!(matches!(room(claim(1, Some(20.01), Route::Local)), Room::Never(_)));
        assert!(matches!(room(claim(20_000_001, None, Route::Remote)), Room::Never(_)));
    }

    #[test]
    fn a_shard_waits_on_reservations_and_stops_for_good_at_its_share() {
        let limits = Limits { max_tokens: Some(Tokens(200)), shards: 2, ..Limits::default() };
        let mut budget = Budget::new(&limits, Spent::default());
        let sixty = claim(60, None, Route::Local);
        budget.reserve(sixty);
        assert_eq!(budget.room(sixty), Room::Later);
        budget.release(sixty);
        assert_eq!(budget.room(sixty), Room::Now);

        budget.spent.load.add(claim(41, None, Route::Local));
        assert!(matches!(budget.room(sixty), Room::Never(_)));
        assert!(matches!(budget.room(claim(1, None, Route::Local)), Room::Never(_)));
    }
}
