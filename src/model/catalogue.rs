//! The vendors' list prices, in the format of the `genai-prices` project.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use chrono::{DateTime, Utc};
use genai_prices::{Calculator, PriceRequest, ProviderInfo, Usage, UsageKey};
use reqwest::Url;

use super::price::{MILLION, Rates, Tier};
use crate::{Error, Result, Tokens};

/// Loading it takes tens of milliseconds, which a run on local models is spared.
static BUILT_IN: LazyLock<Arc<Calculator>> = LazyLock::new(|| {
    let data = include_str!("../../data/prices.json");
    Calculator::from_json(data).expect("a test loads it").into()
});

/// The built-in prices, or those of a user's file.
#[derive(Debug, Clone, Default)]
pub(super) struct Catalogue(Option<Arc<Calculator>>);

impl Catalogue {
    pub fn read(path: &Path) -> Result<Self> {
        let read = Calculator::from_json(fs_err::read(path)?).map_err(|why| {
            Error::new(format!("it is no genai-prices catalogue: {why}")).at(path.display())
        });
        Ok(Self(Some(read?.into())))
    }

    fn seller(&self, id: Option<&str>, url: Option<&str>) -> Option<Seller> {
        let prices = self.0.as_ref().unwrap_or_else(|| &BUILT_IN);
        let id = prices.find_provider(id, url).ok()??.id().to_owned();
        Some(Seller { prices: prices.clone(), id })
    }

    pub fn at(&self, url: &Url) -> Option<Seller> {
        let host = url.host_str().filter(|_| self.0.is_some() || url.scheme() == "https")?;
        // The catalogue knows Bedrock by its other host, and OpenAI without its regional ones.
        if host.starts_with("bedrock-mantle.") && host.ends_with(".api.aws") {
            self.named("aws")
        } else if host.ends_with(".api.openai.com") {
            self.named("openai")
        } else {
            self.seller(None, Some(url.as_str()))
        }
    }

    pub fn named(&self, id: &str) -> Option<Seller> {
        self.seller(Some(id), None)
    }

    /// The vendor whose names start like this.
    pub fn maker_of(&self, model: &str) -> Option<Seller> {
        match model.as_bytes() {
            [b'g', b'p', b't', b'-', b'0'..=b'9', ..] | [b'o', b'0'..=b'9', ..] => {
                self.named("openai")
            }
            _ if model.starts_with("claude-") => self.named("anthropic"),
            _ => None,
        }
    }
}

/// One seller's part of a catalogue.
#[derive(Debug, Clone)]
pub(super) struct Seller {
    prices: Arc<Calculator>,
    id: String,
}

impl Seller {
    /// Its own part, and then those of the makers whose entries a reseller may use.
    fn parts(&self) -> impl Iterator<Item = ProviderInfo<'_>> {
        let part = |id| self.prices.providers().find(|part| part.id() == id);
        [&self.id, "openai", "anthropic"].into_iter().filter_map(part)
    }

    /// Whether each of its replies says what it cost.
    pub fn reports_costs(&self) -> bool {
        self.id == "openrouter"
    }

    pub fn models(&self) -> impl Iterator<Item = &str> {
        // Azure lists few models itself, and sells the rest at their makers' prices.
        let parts = self.parts().take(if self.id == "azure" { 3 } else { 1 });
        parts.flat_map(ProviderInfo::models).map(|model| model.id())
    }

    pub fn context_window(&self, model: &str) -> Option<Tokens> {
        let usage = Usage::new();
        let request = PriceRequest::new(model, &usage).with_provider_id(&self.id);
        let id = self.prices.calculate(&request).ok()?.model_id;
        let mut models = self.parts().flat_map(ProviderInfo::models);
        models.find(|model| model.id() == id)?.context_window().map(Tokens)
    }

    /// The catalogue prices whole requests and hides its rates, so they are read off a few.
    pub fn rates(&self, model: &str, at: DateTime<Utc>, prompt: u64, tier: Tier) -> Option<Rates> {
        let size = prompt as f64;
        let price = |keys: &[UsageKey]| {
            let mut usage = Usage::new();
            keys.iter().for_each(|key| _ = usage.insert(key.clone(), size));
            let mut request = PriceRequest::new(model, &usage).with_provider_id(&self.id);
            if tier != Tier::Standard {
                request = request.with_price_context("service_tier", tier.as_ref());
            }
            if tier == Tier::Priority {
                request = request.with_price_context("speed", "fast");
            }
            Some(self.prices.calculate(&request.with_timestamp(at)).ok()?.total_price)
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

    #[cfg(test)]
    pub fn total(&self, request: PriceRequest) -> Option<f64> {
        Some(self.prices.calculate(&request.with_provider_id(&self.id)).ok()?.total_price)
    }
}
