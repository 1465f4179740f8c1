//! Prices: the user's own, else those of the `genai-prices` catalogue.

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use genai_prices::{Calculator, PriceRequest, ProviderInfo, UsageKey};
use parking_lot::Mutex;
use reqwest::Url;
use serde::Deserialize;

use super::{Outcome, Reply, Route, Usage};
use crate::{Tokens, Usd};

const MILLION: f64 = 1e6;

/// The table `[prices]`, by model name.
pub(super) type UserPrices = HashMap<String, Rates>;

/// Dollars per million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(try_from = "WrittenRates")]
pub(super) struct Rates {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
    cache_write_1h: f64,
    /// Dollars per request.
    fee: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRates {
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    cache_write_1h: Option<f64>,
}

impl TryFrom<WrittenRates> for Rates {
    type Error = &'static str;

    fn try_from(written: WrittenRates) -> Result<Self, Self::Error> {
        let WrittenRates { input, output, .. } = written;
        let cache_read = written.cache_read.unwrap_or(input);
        let cache_write = written.cache_write.unwrap_or(input);
        let cache_write_1h = written.cache_write_1h.unwrap_or(cache_write);
        let all = [input, output, cache_read, cache_write, cache_write_1h];
        if all.iter().all(|rate| rate.is_finite() && *rate >= 0.0) {
            Ok(Self { input, output, cache_read, cache_write, cache_write_1h, fee: 0.0 })
        } else {
            Err("a price is a number of dollars per million tokens, 0 or more")
        }
    }
}

impl Rates {
    fn cost(&self, usage: &Usage, written_1h: Option<Tokens>) -> Option<Usd> {
        let count = |tokens: Option<Tokens>| tokens.unwrap_or_default().0 as f64;
        let written_1h = count(written_1h.min(usage.cache_write));
        let sum = usage.input?.0 as f64 * self.input
            + usage.output?.0 as f64 * self.output
            + count(usage.cache_read) * self.cache_read
            + (count(usage.cache_write) - written_1h) * self.cache_write
            + written_1h * self.cache_write_1h;
        Some(Usd(sum / MILLION + self.fee))
    }

    pub fn uncached(&self, prompt: Tokens, output: Tokens, route: Route) -> Usd {
        let sum = prompt.0 as f64 * self.input + output.0 as f64 * self.output;
        discounted(Usd(sum / MILLION + self.fee), route)
    }

    /// The most that a request of this size can cost.
    pub fn at_most(&self, prompt: Tokens, output: Tokens, route: Route) -> Usd {
        let dearest = Self { input: self.input.max(self.cache_write), ..*self };
        dearest.uncached(prompt, output, route)
    }

    pub fn rewards_caching(&self) -> bool {
        self.cache_read < self.input
    }
}

fn discounted(cost: Usd, route: Route) -> Usd {
    if route == Route::Batch { Usd(cost.0 / 2.0) } else { cost }
}

/// One seller's part of the catalogue. Loading that takes tens of milliseconds.
#[derive(Debug, Clone, Copy)]
pub(super) struct Seller(ProviderInfo<'static>);

impl Seller {
    pub fn at(url: &Url) -> Option<Self> {
        Calculator::bundled().find_provider(None, Some(url.as_str())).ok()?.map(Self)
    }

    pub fn named(id: &str) -> Option<Self> {
        Calculator::bundled().find_provider(Some(id), None).ok()?.map(Self)
    }

    /// The vendor whose names start like this. Other models don't pay for loading the catalogue.
    pub fn maker_of(model: &str) -> Option<Self> {
        match model.as_bytes() {
            [b'g', b'p', b't', b'-', b'0'..=b'9', ..] | [b'o', b'0'..=b'9', ..] => {
                Self::named("openai")
            }
            _ if model.starts_with("claude-") => Self::named("anthropic"),
            _ => None,
        }
    }

    pub fn context_window(self, model: &str) -> Option<Tokens> {
        let usage = genai_prices::Usage::new();
        let request = PriceRequest::new(model, &usage).with_provider_id(self.0.id());
        let id = genai_prices::calculate(&request).ok()?.model_id;
        // A reseller's entry can be the maker's own.
        let makers = ["openai", "anthropic"].into_iter().filter_map(Self::named);
        let mut models = [self].into_iter().chain(makers).flat_map(|seller| seller.0.models());
        models.find(|model| model.id() == id)?.context_window().map(Tokens)
    }

    /// The catalogue prices whole requests and hides its rates, so they are read off a few.
    fn rates(self, model: &str, at: DateTime<Utc>, prompt: u64) -> Option<Rates> {
        let size = prompt as f64;
        let price = |keys: &[UsageKey]| {
            let mut usage = genai_prices::Usage::new();
            keys.iter().for_each(|key| _ = usage.insert(key.clone(), size));
            let request = PriceRequest::new(model, &usage).with_provider_id(self.0.id());
            Some(genai_prices::calculate(&request.with_timestamp(at)).ok()?.total_price)
        };
        let (input, written) = (UsageKey::INPUT_TOKENS, UsageKey::CACHE_WRITE_TOKENS);
        let (fee, plain) = (price(&[])?, price(std::slice::from_ref(&input))?);
        let rate = |dollars: f64| (dollars / size * MILLION * 1e9).round() / 1e9;
        Some(Rates {
            input: rate(plain - fee),
            output: rate(price(&[input.clone(), UsageKey::OUTPUT_TOKENS])? - plain),
            cache_read: rate(price(&[input.clone(), UsageKey::CACHE_READ_TOKENS])? - fee),
            cache_write: rate(price(&[input.clone(), written.clone()])? - fee),
            cache_write_1h: rate(price(&[input, written, UsageKey::CACHE_WRITE_1H_TOKENS])? - fee),
            fee,
        })
    }
}

/// Where one model's rates come from.
#[derive(Debug)]
pub(super) enum Pricing {
    Unknown,
    Fixed(Rates),
    Listed { seller: Seller, model: String, known: Mutex<HashMap<(i64, u64), Option<Rates>>> },
}

impl Pricing {
    /// Listed rates change with the date, the time of day and the prompt's size, but only on the
    /// half hour, and not below this size.
    const FIRST_TIER: u64 = 8_000;

    pub fn listed(seller: Seller, model: &str) -> Self {
        let pricing = Self::Listed { seller, model: model.to_owned(), known: Mutex::default() };
        if pricing.rates(Utc::now(), Tokens(0)).is_some() { pricing } else { Self::Unknown }
    }

    pub fn rates(&self, at: DateTime<Utc>, prompt: Tokens) -> Option<Rates> {
        match self {
            Self::Unknown => None,
            Self::Fixed(rates) => Some(*rates),
            Self::Listed { seller, model, known } => {
                let sized = |size: u64| {
                    let look_up = || seller.rates(model, at, size);
                    *known.lock().entry((at.timestamp() / 1800, size)).or_insert_with(look_up)
                };
                if prompt.0 <= Self::FIRST_TIER {
                    return sized(Self::FIRST_TIER);
                }
                // Only a prompt near a tier's edge needs a look-up of its own.
                let below = prompt.0 - prompt.0 % Self::FIRST_TIER;
                let rates = sized(below);
                if rates == sized(below + Self::FIRST_TIER) { rates } else { sized(prompt.0) }
            }
        }
    }

    /// Sets both costs of `reply`. The user's rates go before a cost that the provider reported.
    pub fn price(&self, reply: &mut Reply) {
        let usage = reply.usage;
        let rates = match (self, &reply.model_reported) {
            (Self::Listed { seller, .. }, Some(other)) if reply.outcome == Outcome::WrongModel => {
                usage.prompt().and_then(|prompt| seller.rates(other, reply.at, prompt.0.max(1)))
            }
            _ => usage.prompt().and_then(|prompt| self.rates(reply.at, prompt)),
        };
        let cost = rates.and_then(|rates| rates.cost(&usage, reply.cache_write_1h));
        let cost = cost.map(|cost| discounted(cost, reply.route));
        reply.cost = match self {
            Self::Fixed(_) => cost,
            _ => reply.cost_reported.or(cost),
        };
        reply.cost_without_cache = rates
            .and_then(|rates| Some(rates.uncached(usage.prompt()?, usage.output?, reply.route)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn priced(pricing: &Pricing, [input, read, write, output]: [u64; 4], route: Route) -> Reply {
        let at = "2026-12-01T12:00:00Z".parse().unwrap();
        let [input, cache_read, cache_write, output] =
            [input, read, write, output].map(|count| Some(Tokens(count)));
        let usage = Usage { input, cache_read, cache_write, output, reasoning: None };
        let mut reply = Reply { usage, route, ..Reply::bare(Outcome::Ok, at) };
        pricing.price(&mut reply);
        reply
    }

    fn assert_costs(cost: Option<Usd>, dollars: f64) {
        assert!((cost.unwrap().0 - dollars).abs() < 1e-9, "{cost:?} is not {dollars}");
    }

    #[test]
    fn a_cache_write_is_billed_once_and_a_batch_at_half() {
        let sonnet = Pricing::listed(Seller::named("anthropic").unwrap(), "claude-sonnet-4-5");
        let mut reply = priced(&sonnet, [3, 0, 12_304, 550], Route::Remote);
        assert_costs(reply.cost, 0.054399);
        assert_costs(reply.cost_without_cache, 0.045171);
        assert_costs(priced(&sonnet, [3, 0, 12_304, 550], Route::Batch).cost, 0.054399 / 2.0);

        reply.cache_write_1h = Some(Tokens(10_000));
        sonnet.price(&mut reply);
        assert_costs(reply.cost, 0.054399 + 0.01 * (6.0 - 3.75));
    }

    #[test]
    fn remembered_rates_agree_with_the_catalogue_around_its_tiers() {
        for seller in ["openai", "anthropic", "x-ai", "deepseek", "perplexity"] {
            let seller = Seller::named(seller).unwrap();
            for model in seller.0.models().step_by(3) {
                let pricing = Pricing::listed(seller, model.id());
                for prompt in [900, 128_001, 199_999, 200_000, 200_001, 272_001] {
                    let reply = priced(&pricing, [prompt - 500, 500, 0, 70], Route::Remote);
                    let usage = genai_prices::Usage::from([
                        (UsageKey::INPUT_TOKENS, prompt as f64),
                        (UsageKey::CACHE_READ_TOKENS, 500.0),
                        (UsageKey::OUTPUT_TOKENS, 70.0),
                    ]);
                    let request = PriceRequest::new(model.id(), &usage)
                        .with_provider_id(seller.0.id())
                        .with_timestamp(reply.at);
                    match genai_prices::calculate(&request) {
                        Ok(price) => assert_costs(reply.cost, price.total_price),
                        Err(_) => assert_eq!(reply.cost, None),
                    }
                }
            }
        }
    }

    #[test]
    fn an_unknown_model_or_host_has_no_price() {
        let pricing = Pricing::listed(Seller::named("openai").unwrap(), "my-own-model");
        assert_eq!(priced(&pricing, [10, 0, 0, 10], Route::Remote).cost, None);
        assert!(Seller::at(&"https://models.example/v1".parse().unwrap()).is_none());
    }
}
