//! The caps. A call is sent only if its reservation fits beside all that is spent or reserved, so a
//! cap holds however many calls are in flight.

use indexmap::IndexSet;
use itertools::Itertools;

use super::reservation::{Load, Meter};
use super::{Account, Quote, Reservation};
use crate::model::Route;
use crate::{ItemId, Tokens, Usd};

const DEFAULT_COST: Usd = Usd(20.0);
const DEFAULT_TOKENS: Tokens = Tokens(20_000_000);
/// What a model that has yet to show its ways may bill for a reply, whatever its output limit.
const UNCHECKED_OUTPUT: Tokens = Tokens(32_768);
/// A run that a cap has stopped is told how to make room for this many calls at once.
const SOME_CALLS: usize = 16;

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

/// Whether a reservation fits under the caps.
#[derive(Debug, PartialEq)]
pub(in crate::model) enum Room {
    Now,
    /// It may, once calls in flight have ended.
    Later,
    /// It does not, for this reason.
    Never(String),
}

#[derive(Debug)]
struct Cap {
    meter: Meter,
    limit: f64,
    /// Once an ordinary call is turned away all are, or the run would end on its cheapest items.
    /// This holds the reservation of that call.
    reached: Option<f64>,
    /// The items with a call so large that it alone was turned away.
    too_large: IndexSet<ItemId>,
    /// One of the calls that were turned away since it was reached, and how many were.
    turned_away: Option<(Quote, usize)>,
}

#[derive(Debug)]
pub(in crate::model) struct Budget {
    pub account: Account,
    caps: [Cap; 2],
    reserved: Load,
    reservations: usize,
}

impl Budget {
    pub fn new(limits: &Limits, account: Account) -> Self {
        let cost = match limits.max_cost {
            Some(typed) => (Meter::Cost, typed.0),
            None => (Meter::RealCost, DEFAULT_COST.0),
        };
        let tokens = match limits.max_tokens {
            Some(typed) => (Meter::Tokens, typed.0 as f64),
            None => (Meter::UnpricedTokens, DEFAULT_TOKENS.0 as f64),
        };
        let caps = [cost, tokens].map(|(meter, limit)| Cap {
            meter,
            limit: limit / f64::from(limits.shards.max(1)),
            reached: None,
            too_large: IndexSet::new(),
            turned_away: None,
        });
        Self { account, caps, reserved: Load::default(), reservations: 0 }
    }

    /// Whether any cap cares about `claim`.
    pub fn limits(&self, claim: &Reservation) -> bool {
        self.caps.iter().any(|cap| claim.load().on(cap.meter) > 0.0)
    }

    /// What is spent or may be, without the calls in flight and the open batches.
    fn spent(&self, meter: Meter) -> f64 {
        self.account.spent.greatest.on(meter) + self.account.unknown_load.on(meter)
    }

    /// `in_flight` counts the calls of the same model.
    pub fn room(
        &mut self,
        item: &ItemId,
        quote: &Quote,
        claim: &Reservation,
        in_flight: usize,
    ) -> Room {
        let Account { habits, queued_load, .. } = &self.account;
        // No more calls are at risk of a bill beyond their reservation than have shown what is billed.
        let is_ahead = matches!(quote.route, Route::Local | Route::Remote)
            && in_flight as u64 > habits.answers(quote.model);
        let spent = self.caps.each_ref().map(|cap| self.spent(cap.meter));
        let mut room = Room::Now;
        for (cap, spent) in self.caps.iter_mut().zip(spent) {
            let [claimed, queued, reserved] =
                [claim.load(), *queued_load, self.reserved].map(|load| load.on(cap.meter));
            if claimed == 0.0 {
                continue;
            }
            let on = |prompt, output| quote.sized(prompt, output).load().on(cap.meter);
            let left = cap.limit - spent - queued;
            if cap.reached.is_none() && claimed > left {
                let is_large = claimed > cap.limit || habits.is_outsized(quote);
                if is_large && claimed - on(claim.prompt(), Tokens(0)) <= left {
                    cap.too_large.insert(item.clone());
                    let (claimed, name) = (cap.show(claimed), cap.name());
                    return Room::Never(format!(
                        "a call could take {claimed}, too much for {name}"
                    ));
                }
                cap.reached = Some(claimed);
            }
            if cap.reached.is_some() {
                cap.turned_away.get_or_insert((*quote, 0)).1 += 1;
                return Room::Never(format!("{} is reached", cap.name()));
            }
            let at_risk = || (in_flight + 1) as f64 * on(Tokens(0), UNCHECKED_OUTPUT);
            if reserved > 0.0 && reserved + claimed > at_once(left, quote.route)
                || is_ahead && at_risk() > left
            {
                room = Room::Later;
            }
        }
        room
    }

    pub fn reserve(&mut self, claim: &Reservation) {
        self.reserved += claim.load();
        self.reservations += 1;
    }

    pub fn release(&mut self, claim: &Reservation) {
        self.reserved -= claim.load();
        self.reservations -= 1;
        if self.reservations == 0 {
            // Rounding must not leave a remainder that a call would wait on forever.
            self.reserved = Load::default();
        }
    }

    /// Starts a new pass.
    pub fn reopen(&mut self) {
        for cap in &mut self.caps {
            (cap.reached, cap.turned_away) = (None, None);
            cap.too_large.clear();
        }
    }

    /// If a typed cap has no room for `wanted` calls like this one at once, what would give it room.
    pub fn advice(&self, quote: &Quote, wanted: usize) -> Option<String> {
        self.caps.iter().find_map(|cap| self.advice_on(cap, quote, wanted))
    }

    fn advice_on(&self, cap: &Cap, quote: &Quote, wanted: usize) -> Option<String> {
        let claim = self.account.habits.reserve(quote);
        let (each, left) = (claim.load().on(cap.meter), cap.limit - self.spent(cap.meter));
        // A cap that is half spent is being reached, and no setting would change that.
        let room = if wanted > 1 { at_once(left, quote.route) } else { left };
        if !cap.is_typed() || each * wanted as f64 <= room || left < cap.limit / 2.0 {
            return None;
        }
        let fixed = quote.sized(claim.prompt(), claim.beyond).load().on(cap.meter);
        let per_token = (each - fixed) / quote.output_limit.0 as f64;
        let limit = ((room / wanted as f64 - fixed) / per_token).floor();
        let higher = format!("a higher {}", cap.flag());
        let remedy = match limit >= 1.0 {
            true => format!("--set max_output_tokens={limit}, or {higher},"),
            false => higher,
        };
        Some(format!(
            "{} holds the run back: each call reserves {}, so {} fit at once\n  hint: {remedy} would make room for {wanted}",
            cap.name(),
            cap.show(each),
            (room / each).floor().max(f64::from(each <= left)),
        ))
    }

    /// Each cap that turned calls away, and how to go on.
    pub fn notices(&self) -> Vec<String> {
        let mut notices = Vec::new();
        for cap in &self.caps {
            let flag = cap.flag();
            if !cap.too_large.is_empty() {
                let named = cap.too_large.iter().take(5).map(|item| format!("`{item}`")).join(", ");
                let more = match cap.too_large.len().saturating_sub(5) {
                    0 => String::new(),
                    more => format!(" and {more} more"),
                };
                notices.push(format!(
                    "{} has no room for the long prompt of item {named}{more}\n  hint: resume with a higher {flag}",
                    cap.name()
                ));
            }
            let hint = match self.account.queued.is_empty() {
                true => format!("resume with a higher {flag}"),
                false => {
                    "resume when the batches have ended, which frees what they did not use".into()
                }
            };
            if let Some(claim) = cap.reached {
                let Account { unknown_load, queued_load, .. } = &self.account;
                let (unknown, queued) = (unknown_load.on(cap.meter), queued_load.on(cap.meter));
                let reason = cap.explain(self.spent(cap.meter), unknown, queued, claim);
                notices.push(format!("{reason}\n  hint: {hint}"));
            }
            if let Some((quote, count)) = cap.turned_away {
                let is_batch = quote.route == Route::Batch;
                let wanted = if is_batch {
                    count + self.account.queued.len()
                } else {
                    count.min(SOME_CALLS)
                };
                notices.extend(self.advice_on(cap, &quote, wanted));
            }
        }
        notices
    }
}

/// How much of what is left may be reserved at once. One outage can turn every call in flight into an
/// unknown bill, and the run must be able to go on after it.
fn at_once(left: f64, route: Route) -> f64 {
    if matches!(route, Route::Local | Route::Remote) { left / 2.0 } else { left }
}

impl Cap {
    fn is_typed(&self) -> bool {
        matches!(self.meter, Meter::Cost | Meter::Tokens)
    }

    fn flag(&self) -> &'static str {
        match self.meter {
            Meter::Cost | Meter::RealCost => "--max-cost",
            Meter::Tokens | Meter::UnpricedTokens => "--max-tokens",
        }
    }

    fn show(&self, amount: f64) -> String {
        match self.meter {
            Meter::Cost | Meter::RealCost => Usd(amount).to_string(),
            Meter::Tokens | Meter::UnpricedTokens => format!("{} tokens", Tokens(amount as u64)),
        }
    }

    fn name(&self) -> String {
        let limit = self.show(self.limit);
        match self.meter {
            Meter::Cost | Meter::Tokens => format!("the {} budget of {limit}", self.flag()),
            Meter::RealCost => format!("the default budget of {limit}"),
            Meter::UnpricedTokens => format!("the default budget of {limit} on unpriced models"),
        }
    }

    fn explain(&self, spent: f64, unknown: f64, queued: f64, claim: f64) -> String {
        let parts =
            [("tries with no known bill count as", unknown), ("open batches reserve", queued)];
        let parts = parts.iter().filter(|(_, amount)| *amount > 0.0);
        let parts = parts.map(|(what, amount)| format!(", {what} {}", self.show(*amount))).join("");
        let (name, spent, claim) = (self.name(), self.show(spent - unknown), self.show(claim));
        format!("{name} is reached: {spent} spent{parts}, and the next call could take {claim}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::account::{ModelId, StepId, Try};

    /// A call of so many tokens, all of them output.
    fn claim(tokens: u64, cost: Option<f64>, route: Route) -> (Quote, Reservation) {
        let (model, step, none) = (ModelId::of("m"), StepId::default(), Tokens(0));
        let output_limit = Tokens(tokens);
        let rates =
            cost.map(|cost| format!("input = 0\noutput = {:?}", cost * 1e6 / tokens as f64));
        let rates = rates.map(|rates| toml::from_str(&rates).unwrap());
        let quote = Quote {
            model,
            step,
            route,
            counted: none,
            framing: none,
            output_limit,
            rates,
            terms: Default::default(),
        };
        (quote, quote.sized(none, output_limit))
    }

    fn room(budget: &mut Budget, (quote, claim): (Quote, Reservation)) -> Room {
        budget.room(&"item".into(), &quote, &claim, 0)
    }

    #[test]
    fn the_default_caps_spare_what_is_free() {
        let room = |claim| room(&mut Budget::new(&Limits::default(), Account::default()), claim);
        assert_eq!(room(claim(30_000_000, None, Route::Local)), Room::Now);
        assert_eq!(room(claim(30_000_000, Some(99.0), Route::StandIn)), Room::Now);
        assert_eq!(room(claim(40_000_000, Some(20.0), Route::Remote)), Room::Now);
        assert_eq!(room(claim(20_000_000, None, Route::Remote)), Room::Now);
        assert!(matches!(room(claim(1, Some(20.01), Route::Local)), Room::Never(_)));
        assert!(matches!(room(claim(20_000_001, None, Route::Remote)), Room::Never(_)));
    }

    #[test]
    fn a_shard_waits_on_reservations_and_stops_for_good_at_its_share() {
        let limits = Limits { max_tokens: Some(Tokens(200)), shards: 2, ..Limits::default() };
        let mut budget = Budget::new(&limits, Account::default());
        let sixty = claim(60, None, Route::Local);
        budget.reserve(&sixty.1);
        assert_eq!(room(&mut budget, sixty), Room::Later);
        budget.release(&sixty.1);
        assert_eq!(room(&mut budget, sixty), Room::Now);

        let (quote, reserved) = claim(41, None, Route::Local);
        budget.account.lose(&Try { model: quote.model, counted: quote.counted, reserved });
        assert!(matches!(room(&mut budget, sixty), Room::Never(_)));
        assert!(matches!(room(&mut budget, claim(1, None, Route::Local)), Room::Never(_)));
    }
}
