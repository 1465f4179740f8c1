//! The usage object of OpenAI's APIs, under all the names that compatible servers give its counts.

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::{Reply, Terms, Usage};
use crate::{Tokens, Usd};

/// A count in a usage object. Anything but a plausible number is unknown.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::model) struct Count(pub Option<Tokens>);

impl Count {
    pub fn or_zero(self) -> Tokens {
        self.0.unwrap_or_default()
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let number = Value::deserialize(input)?.as_f64();
        Ok(Self(number.filter(|n| (0.0..1e12).contains(n)).map(|n| Tokens(n as u64))))
    }
}

/// Several of the names may stand side by side, some of them with a zero for "not known".
fn largest<const N: usize>(counts: [Count; N]) -> Option<Tokens> {
    counts.into_iter().filter_map(|count| count.0).max()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Billed {
    prompt_tokens: Count,
    input_tokens: Count,
    completion_tokens: Count,
    output_tokens: Count,
    total_tokens: Count,
    prompt_tokens_details: Option<Details>,
    input_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
    cached_tokens: Count,
    num_cached_tokens: Count,
    prompt_cache_hit_tokens: Count,
    cache_read_input_tokens: Count,
    cache_creation_input_tokens: Count,
    reasoning_tokens: Count,
    cost: Value,
    is_byok: Value,
    cost_details: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    cached_tokens: Count,
    cache_write_tokens: Count,
    cache_creation_tokens: Count,
    cache_creation_input_tokens: Count,
    reasoning_tokens: Count,
}

impl Billed {
    fn cost(&self) -> Option<Usd> {
        let dollars = |cost: &Value| cost.as_f64().filter(|cost| *cost >= 0.0).map(Usd);
        let own = dollars(self.cost.get("total_cost").unwrap_or(&self.cost))?;
        // With a key of the user's own, OpenRouter's cost is only its fee.
        match self.is_byok == true {
            true => Some(own + dollars(&self.cost_details["upstream_inference_cost"])?),
            false => Some(own),
        }
    }

    fn usage(self) -> Usage {
        let prompt = self.prompt_tokens.0.or(self.input_tokens.0);
        // No prompt is free: a server that says so has filled in zeros for what it does not know.
        if prompt == Some(Tokens(0)) {
            return Usage::default();
        }
        let cache = self.prompt_tokens_details.or(self.input_tokens_details).unwrap_or_default();
        let cache_read = largest([
            cache.cached_tokens,
            self.cached_tokens,
            self.num_cached_tokens,
            self.prompt_cache_hit_tokens,
            self.cache_read_input_tokens,
        ]);
        let cache_write = largest([
            cache.cache_write_tokens,
            cache.cache_creation_tokens,
            cache.cache_creation_input_tokens,
            self.cache_creation_input_tokens,
        ]);
        // A count that exceeds the one that should hold it was billed beside it.
        let cached = cache_read.unwrap_or_default() + cache_write.unwrap_or_default();
        let input = prompt.map(|all| if cached > all { all } else { all.saturating_sub(cached) });

        let thought = self.completion_tokens_details.or(self.output_tokens_details);
        let reasoning =
            largest([thought.unwrap_or_default().reasoning_tokens, self.reasoning_tokens]);
        let output = self.completion_tokens.0.or(self.output_tokens.0);
        // Where reasoning is left out of the output, the total may show it too.
        let stated = input.zip(output).map(|(input, output)| input + cached + output);
        let beyond = stated.map(|stated| self.total_tokens.or_zero().saturating_sub(stated));
        let beside =
            beyond.filter(|beyond| beyond.0 > 0).max(reasoning.filter(|_| reasoning > output));
        Usage {
            input,
            cache_read,
            cache_write,
            output: output.map(|output| output + beside.unwrap_or_default()),
            reasoning: reasoning.filter(|tokens| tokens.0 > 0).or(beside).or(reasoning),
        }
    }
}

/// Adds to `reply` what a body says beside the answer: who gave it, and what it was billed.
pub(in crate::model) fn complete(
    mut reply: Reply,
    model: Option<String>,
    tier: &Value,
    usage: Option<&RawValue>,
) -> Reply {
    let raw = usage.map(RawValue::get);
    let billed: Billed = raw.and_then(|raw| serde_json::from_str(raw).ok()).unwrap_or_default();
    reply.model_reported = model.filter(|name| !name.is_empty());
    reply.invoice.terms = Terms::new(tier.as_str(), None);
    reply.invoice.raw_usage = raw.map(String::from);
    reply.invoice.cost_reported = billed.cost();
    reply.usage = billed.usage();
    reply
}
