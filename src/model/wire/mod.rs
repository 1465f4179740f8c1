//! The HTTP APIs' formats. Each writes a request straight from its blocks, and reads a reply from
//! bytes into a [`Reply`] with disjoint usage. None does any I/O.

mod anthropic;
mod openai;
mod schema;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(super) use schema::Schemas;

use super::endpoint::Endpoint;
use super::fault::Fault;
use super::{Model, Provider, Reply, Request};
use crate::Tokens;
use crate::tokens::Block;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Api {
    /// Chat Completions as OpenAI's own models take it.
    Openai,
    /// Chat Completions as other servers take it.
    Compatible,
    Anthropic,
}

impl Api {
    pub fn of(endpoint: &Endpoint) -> Self {
        match endpoint.address.provider {
            Provider::Anthropic => Self::Anthropic,
            _ if endpoint.is_openai => Self::Openai,
            _ => Self::Compatible,
        }
    }

    /// Appends the request's body to `out`.
    pub fn write(self, model: &Model, request: &Request, out: &mut Vec<u8>) {
        match self {
            Self::Anthropic => anthropic::write(model, request, out),
            _ => openai::write(self == Self::Openai, model, request, out),
        }
        .expect("a request has only text keys");
    }

    /// Reads the body of a success, which can still hold an error.
    pub fn read(self, body: &[u8]) -> Result<Reply, Fault> {
        let read = if self == Self::Anthropic { anthropic::read } else { openai::read };
        // Small models emit broken UTF-8, and the rest of such a reply was still paid for.
        let (text, _) = encoding_rs::UTF_8.decode_without_bom_handling(body);
        read(&text).unwrap_or_else(|| Err(Fault::garbled(body)))
    }
}

/// Blocks and then some text, written as one JSON string without being joined first.
#[derive(Clone, Copy)]
struct Joined<'a>(&'a [Block], &'a str);

impl std::fmt::Display for Joined<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|block| f.write_str(block.text()))?;
        f.write_str(self.1)
    }
}

impl Serialize for Joined<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A count in a usage object. Anything but a plausible number is unknown.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Count(pub Option<Tokens>);

impl Count {
    pub fn or_zero(self) -> Tokens {
        self.0.unwrap_or_default()
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let number = serde_json::Value::deserialize(input)?.as_f64();
        Ok(Self(number.filter(|n| (0.0..1e12).contains(n)).map(|n| Tokens(n as u64))))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use serde_json::{Value, json};

    use super::*;
    use crate::model::Outcome;

    /// JSON made of the APIs' own words, nested in any way.
    fn jumble() -> impl Strategy<Value = Value> {
        const WORDS: &str = "choices message content text type tool_calls function arguments error code \
            usage prompt_tokens completion_tokens total_tokens prompt_tokens_details cached_tokens \
            input_tokens output_tokens tool_use input thinking finish_reason stop_reason length";
        let word = || proptest::sample::select(WORDS.split(' ').collect::<Vec<_>>());
        let leaf = prop_oneof![
            Just(Value::Null),
            word().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            (0..1000).prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 24, 4, move |inner| {
            prop_oneof![
                proptest::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                proptest::collection::vec((word(), inner), 0..5).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn no_body_is_an_answer_unless_it_says_something(part in jumble(), usage in jumble(), cut in 0..40usize) {
            for (api, body) in [
                (Api::Openai, json!({"choices": [{"message": {"content": part, "tool_calls": [part]}}], "usage": usage})),
                (Api::Openai, json!({"choices": [{"message": part}], "usage": usage})),
                (Api::Openai, json!({"error": part})),
                (Api::Anthropic, json!({"content": [part], "usage": usage})),
                (Api::Anthropic, part.clone()),
            ] {
                let body = body.to_string().into_bytes();
                if let Ok(reply) = api.read(&body) {
                    let speaks = !reply.said.text.trim().is_empty() || !reply.said.tool_calls.is_empty();
                    prop_assert!(reply.outcome != Outcome::Ok || speaks);
                    prop_assert!(reply.usage.total().is_none_or(|total| total.0 < 1 << 50));
                }
                prop_assert!(api.read(&body[..body.len().saturating_sub(cut + 1)]).is_err());
            }
        }
    }
}
