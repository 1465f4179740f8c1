//! The HTTP APIs' formats. Each writes a request straight from its blocks, and reads a reply from
//! bytes into a [`Reply`] with disjoint usage. None does any I/O.

mod anthropic;
mod cache;
mod chat;
mod claude_schema;
mod embeddings;
mod ending;
mod logprobs;
mod parts;
mod responses;
mod schema;
mod stream;
mod usage;

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

pub(super) use cache::{Caching, gpt_version};
use schema::Forms;
pub(super) use schema::Schemas;
pub(super) use usage::{Count, complete as with_usage};

use super::fault::Fault;
use super::http::Http;
use super::{Model, OutputSchema, Reply, Request};

/// OpenAI wants a name with each file, and the user's own could give an answer away.
const PDF_NAME: &str = "document.pdf";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Api {
    Chat,
    Responses,
    Anthropic,
    Embeddings,
}

impl Api {
    /// Where it lies under an endpoint's base URL.
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Responses => "responses",
            Self::Anthropic => "messages",
            Self::Embeddings => "embeddings",
        }
    }

    /// Appends the request's body to `out`.
    pub fn write(self, model: &Model, request: &Request, out: &mut Vec<u8>) {
        let (http, start) = (model.http().expect("only HTTP models have an API"), out.len());
        let written = match self {
            Self::Chat => chat::write(http, model, request, out),
            Self::Responses => responses::write(http, model, request, out),
            Self::Anthropic => anthropic::write(http, model, request, out),
            Self::Embeddings => embeddings::write(http, request, out),
        };
        let extra = model.settings.extra_body.as_ref();
        written
            .and_then(|()| extra.map_or(Ok(()), |extra| extend(&out.split_off(start), extra, out)))
            .expect("a request has only text keys");
    }

    /// Reads the body of a success, which can be a stream of events, and can still hold an error.
    pub fn read(self, body: &[u8]) -> Result<Reply, Fault> {
        // Small models emit broken UTF-8, and the rest of such a reply was still paid for.
        let (text, _) = encoding_rs::UTF_8.decode_without_bom_handling(body);
        if !stream::is_stream(&text) {
            return self.read_whole(&text).unwrap_or_else(|| Err(Fault::garbled(body)));
        }
        match stream::assemble(self, &text).and_then(|whole| self.read_whole(&whole.to_string())) {
            Some(Ok(reply)) => Ok(reply),
            // The model had begun by then.
            Some(Err(fault)) => Err(Fault { maybe_billed: true, ..fault }),
            None => Err(Fault::unanswered("the stream ended before the reply did")),
        }
    }

    fn read_whole(self, body: &str) -> Option<Result<Reply, Fault>> {
        match self {
            // A batch's results are in the form of the API that it was submitted to.
            Self::Chat | Self::Responses => match body.contains(r#""choices""#) {
                true => chat::read(body).or_else(|| responses::read(body)),
                false => responses::read(body).or_else(|| chat::read(body)),
            },
            Self::Anthropic => anthropic::read(body),
            Self::Embeddings => embeddings::read(body),
        }
    }
}

impl Model {
    /// Gives the values of an enum their listed letter case, which Anthropic's grammar lets a model change.
    pub fn respell(&self, schema: &OutputSchema, reply: &mut Reply) {
        if self.http().is_some_and(|http| http.api == Api::Anthropic)
            && self.settings.structured_output != Some(false)
            && let Some(format) = &self.learned.schemas.of(schema).anthropic
            && let Some(text) = claude_schema::in_listed_case(&format["schema"], &reply.said.text)
        {
            reply.said.text = text;
        }
    }
}

/// Writes `body` with the user's fields laid over it. Where both have an object or a list, they are joined.
fn extend(body: &[u8], extra: &Map<String, Value>, out: &mut Vec<u8>) -> serde_json::Result<()> {
    let mut fields: IndexMap<&str, &RawValue> = serde_json::from_slice(body)?;
    let joined = extra.iter().map(|(name, theirs)| {
        let ours = fields.get(name.as_str()).map(|ours| serde_json::from_str(ours.get()));
        to_raw_value(&match (ours.transpose()?, theirs.clone()) {
            (Some(Value::Object(ours)), Value::Object(theirs)) => {
                ours.into_iter().chain(theirs).collect()
            }
            (Some(Value::Array(ours)), Value::Array(theirs)) => {
                ours.into_iter().chain(theirs).collect()
            }
            (_, theirs) => theirs,
        })
    });
    let joined = joined.collect::<serde_json::Result<Vec<_>>>()?;
    fields.extend(extra.keys().map(String::as_str).zip(joined.iter().map(|value| &**value)));
    serde_json::to_writer(out, &fields)
}

/// How a request's schema reaches the model: enforced by the API, or told in the prompt.
enum Shaping {
    None,
    Enforced(Arc<Forms>),
    Told(Arc<Forms>),
}

impl Shaping {
    fn new(model: &Model, request: &Request, is_enforced: impl Fn(&Forms) -> bool) -> Self {
        match request.schema.map(|schema| model.learned.schemas.of(schema)) {
            Some(forms) if is_enforced(&forms) => Self::Enforced(forms),
            Some(forms) => Self::Told(forms),
            None => Self::None,
        }
    }

    /// Other servers than OpenAI's enforce a schema with a grammar, which leaves no way to call a tool.
    fn of_openai(http: &Http, model: &Model, request: &Request) -> Self {
        let usual = http.endpoint.address.is_openai || request.tools.is_empty();
        Self::new(model, request, |_| model.settings.structured_output.unwrap_or(usual))
    }

    fn of_anthropic(model: &Model, request: &Request) -> Self {
        let is_wanted = model.settings.structured_output != Some(false);
        Self::new(model, request, |forms| is_wanted && forms.anthropic.is_some())
    }

    fn enforced(&self) -> Option<&Forms> {
        if let Self::Enforced(forms) = self { Some(forms) } else { None }
    }

    /// What to add to the prompt.
    fn words(&self) -> &str {
        if let Self::Told(forms) = self { &forms.words } else { "" }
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
            input_tokens output_tokens tool_use input thinking finish_reason stop_reason length \
            output function_call refusal logprobs delta index";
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
                (Api::Chat, json!({"choices": [{"message": {"content": part, "tool_calls": [part]}}], "usage": usage})),
                (Api::Chat, json!({"choices": [{"message": part}], "usage": usage})),
                (Api::Chat, json!({"error": part})),
                (Api::Responses, json!({"output": [part, {"type": "message", "content": [part]}], "usage": usage})),
                (Api::Anthropic, json!({"content": [part], "usage": usage})),
                (Api::Anthropic, part.clone()),
            ] {
                drop(api.read(format!("data: {body}\n\ndata: {part}\n\ndata: [DONE]\n\n").as_bytes()));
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
