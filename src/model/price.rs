//! What a reply costs: at the user's own prices, else at those of the catalogue.

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::catalogue::Seller;
use super::{Outcome, Reply, Route, Usage};
use crate::table::words;
use crate::{Tokens, Usd};

pub(super) const MILLION: f64 = 1e6;

words! {
    /// How fast a request is served, at a price to match.
    #[derive(Default)]
    pub enum Tier {
        /// At the listed price.
        #[default]
        Standard,
        /// When there is room.
        Flex,
        /// Ahead of others. Both vendors also call it fast mode.
        Priority,
        /// OpenAI's fastest.
        Ultrafast,
    }
}

/// What a vendor charges more or less for, beside the tokens themselves.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// Its tier.
    pub tier: Tier,
    /// Whether Anthropic kept it within the United States.
    pub in_us: bool,
}

impl Terms {
    /// From OpenAI's `service_tier` or Anthropic's `speed`, and Anthropic's `inference_geo`.
    pub(super) fn new(tier: Option<&str>, place: Option<&str>) -> Self {
        let tier = tier.map(|tier| if tier == "fast" { "priority" } else { tier });
        Self {
            tier: tier.and_then(|tier| tier.parse().ok()).unwrap_or_default(),
            in_us: place == Some("us"),
        }
    }

    pub(super) fn is_usual(&self) -> bool {
        *self == Self::default()
    }

    /// The price of its tier as a multiple of the standard one, where no other is listed.
    pub(super) fn usual_factor(self) -> f64 {
        match self.tier {
            Tier::Standard => 1.0,
            Tier::Flex => 0.5,
            Tier::Priority => 2.0,
            Tier::Ultrafast => 6.0,
        }
    }
}

/// The table `[prices]`, by model name.
pub(super) type UserPrices = HashMap<String, Rates>;

/// Dollars per million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(try_from = "WrittenRates")]
pub(super) struct Rates {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub cache_write_1h: f64,
    /// Dollars per request.
    pub fee: f64,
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
    fn join(self, other: Self, both: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            input: both(self.input, other.input),
            output: both(self.output, other.output),
            cache_read: both(self.cache_read, other.cache_read),
            cache_write: both(self.cache_write, other.cache_write),
            cache_write_1h: both(self.cache_write_1h, other.cache_write_1h),
            fee: both(self.fee, other.fee),
        }
    }

    pub fn times(self, factor: f64) -> Self {
        self.join(self, |rate, _| rate * factor)
    }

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

/// The rates that have been looked up, by half hour, size of prompt and tier.
type Known = Mutex<HashMap<(i64, u64, Tier), Option<Rates>>>;

/// Where one model's rates come from.
#[derive(Debug)]
pub(super) enum Pricing {
    Unknown,
    /// Its seller is known, but does not list it. The default cap counts it at these, that seller's highest rates.
    Unlisted(Rates),
    Fixed(Rates),
    Listed {
        seller: Seller,
        model: String,
        known: Known,
    },
}

impl Pricing {
    /// Listed rates change with the date, the time of day and the prompt's size, but only on the
    /// half hour, and not below this size.
    const FIRST_STEP: u64 = 8_000;

    pub fn listed(seller: Seller, model: &str) -> Self {
        let rates = |model| seller.rates(model, Utc::now(), Self::FIRST_STEP, Tier::Standard);
        if rates(model).is_some() {
            return Self::Listed { seller, model: model.to_owned(), known: Known::default() };
        }
        if seller.reports_costs() {
            return Self::Unknown;
        }
        // Speech and pictures have prices far beyond those of any text.
        let writes = |model: &&str| {
            !["tts", "audio", "image", "realtime"].iter().any(|kind| model.contains(kind))
        };
        let all = seller.models().filter(writes).filter_map(rates);
        all.reduce(|a, b| a.join(b, f64::max)).map_or(Self::Unknown, Self::Unlisted)
    }

    pub fn is_known(&self) -> bool {
        matches!(self, Self::Fixed(_) | Self::Listed { .. })
    }

    pub fn rates(&self, at: DateTime<Utc>, prompt: Tokens, terms: Terms) -> Option<Rates> {
        let rates = match self {
            Self::Unknown | Self::Unlisted(_) => return None,
            Self::Fixed(rates) => rates.times(terms.usual_factor()),
            Self::Listed { seller, model, known } => {
                let look_up = |size| {
                    let standard = seller.rates(model, at, size, Tier::Standard)?;
                    let listed = seller.rates(model, at, size, terms.tier)?;
                    // Some sellers name a tier `flex` and give no discount for it.
                    Some(if listed == standard {
                        listed.times(terms.usual_factor().max(1.0))
                    } else {
                        listed
                    })
                };
                let sized = |size: u64| {
                    let key = (at.timestamp() / 1800, size, terms.tier);
                    *known.lock().entry(key).or_insert_with(|| look_up(size))
                };
                // Only a prompt near the edge of a step needs a look-up of its own.
                let below = prompt.0 - prompt.0 % Self::FIRST_STEP;
                match prompt.0 <= Self::FIRST_STEP {
                    true => sized(Self::FIRST_STEP)?,
                    false if sized(below) == sized(below + Self::FIRST_STEP) => sized(below)?,
                    false => sized(prompt.0)?,
                }
            }
        };
        Some(if terms.in_us { rates.times(1.1) } else { rates })
    }

    /// Sets both costs of `reply`. The user's rates go before a cost that the provider reported.
    pub fn price(&self, reply: &mut Reply) {
        let usage = reply.usage;
        // A batch has its discount in place of a tier.
        let tier =
            if reply.route == Route::Batch { Tier::Standard } else { reply.invoice.terms.tier };
        let rates = usage.prompt().and_then(|prompt| match (self, &reply.model_reported) {
            (Self::Listed { seller, .. }, Some(other)) if reply.outcome == Outcome::WrongModel => {
                seller.rates(other, reply.at, prompt.0.max(1), tier)
            }
            _ => self.rates(reply.at, prompt, Terms { tier, ..reply.invoice.terms }),
        });
        let cost = rates.and_then(|rates| rates.cost(&usage, reply.invoice.cache_write_1h));
        let cost = cost.map(|cost| discounted(cost, reply.route));
        reply.cost = match self {
            Self::Fixed(_) => cost,
            _ => reply.invoice.cost_reported.or(cost),
        };
        reply.cost_without_cache = rates
            .and_then(|rates| Some(rates.uncached(usage.prompt()?, usage.output?, reply.route)));
    }
}

#[cfg(test)]
mod tests {
    use genai_prices::{PriceRequest, UsageKey};

    use super::*;
    use crate::model::catalogue::Catalogue;

    fn seller(id: &str) -> Seller {
        Catalogue::default().named(id).unwrap()
    }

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
        let sonnet = Pricing::listed(seller("anthropic"), "claude-sonnet-4-5");
        let mut reply = priced(&sonnet, [3, 0, 12_304, 550], Route::Remote);
        assert_costs(reply.cost, 0.054399);
        assert_costs(reply.cost_without_cache, 0.045171);
        assert_costs(priced(&sonnet, [3, 0, 12_304, 550], Route::Batch).cost, 0.054399 / 2.0);

        reply.invoice.cache_write_1h = Some(Tokens(10_000));
        sonnet.price(&mut reply);
        assert_costs(reply.cost, 0.054399 + 0.01 * (6.0 - 3.75));
    }

    #[test]
    fn remembered_rates_agree_with_the_catalogue_around_its_tiers() {
        for seller in ["openai", "anthropic", "x-ai", "deepseek", "perplexity"].map(seller) {
            for model in seller.models().step_by(3) {
                let pricing = Pricing::listed(seller.clone(), model);
                for prompt in [900, 128_001, 199_999, 200_000, 200_001, 272_001] {
                    let reply = priced(&pricing, [prompt - 500, 500, 0, 70], Route::Remote);
                    let usage = genai_prices::Usage::from([
                        (UsageKey::INPUT_TOKENS, prompt as f64),
                        (UsageKey::CACHE_READ_TOKENS, 500.0),
                        (UsageKey::OUTPUT_TOKENS, 70.0),
                    ]);
                    match seller.total(PriceRequest::new(model, &usage).with_timestamp(reply.at)) {
                        Some(total) => assert_costs(reply.cost, total),
                        None => assert_eq!(reply.cost, None),
                    }
                }
            }
        }
    }

    #[test]
    fn a_tier_or_a_place_changes_the_listed_price() {
        for (vendor, model, tier, place, factor) in [
            ("openai", "gpt-6-luna", "default", None, 1.0),
            ("openai", "gpt-6-luna", "flex", None, 0.5),
            ("openai", "gpt-6-luna", "priority", None, 2.0),
            ("openai", "gpt-5.5", "priority", None, 2.5),
            ("azure", "gpt-6-luna", "priority", None, 2.0),
            ("anthropic", "claude-opus-5-6", "fast", None, 2.0),
            ("anthropic", "claude-opus-5-6", "fast", Some("us"), 2.2),
            ("anthropic", "claude-sonnet-5-6", "standard", Some("global"), 1.0),
        ] {
            let pricing = Pricing::listed(seller(vendor), model);
            let mut reply = priced(&pricing, [900, 400, 0, 50], Route::Remote);
            let standard = reply.cost.unwrap().0;
            reply.invoice.terms = Terms::new(Some(tier), place);
            pricing.price(&mut reply);
            assert_costs(reply.cost, standard * factor);
        }
    }

    #[test]
    fn an_unknown_model_has_no_price_but_its_sellers_ceiling() {
        for vendor in ["openai", "azure"] {
            let pricing = Pricing::listed(seller(vendor), "my-own-model");
            assert_eq!(priced(&pricing, [10, 0, 0, 10], Route::Remote).cost, None);
            let Pricing::Unlisted(highest) = pricing else { panic!("{pricing:?}") };
            assert_eq!((highest.input, highest.output), (150.0, 600.0));
        }
        assert!(Catalogue::default().at(&"https://models.example/v1".parse().unwrap()).is_none());
    }
}
