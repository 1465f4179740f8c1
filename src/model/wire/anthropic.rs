//! Anthropic's Messages API.

use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::cache::Ephemeral;
use super::ending::ended;
use super::parts::{Joined, Marked, Piece, is_blank, marks};
use super::{Count, Shaping};
use crate::Tokens;
use crate::model::fault::Fault;
use crate::model::http::Http;
use crate::model::{Model, Provider, Reply, Request, Said, Speaker, Terms, ToolCall, Usage};
use crate::tokens::Block;

/// Stands for a blank text, which the API does not take.
const NOTHING: &str = "(nothing)";

#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    heading: Heading<'a>,
    max_tokens: Tokens,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<ContentPart<'a>>,
    messages: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<OutputConfig<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Offered<'a>>,
    #[serde(skip_serializing_if = "Not::not")]
    stream: bool,
}

/// Vertex has the model in the URL, and the API's version in its place.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Heading<'a> {
    Model(&'a str),
    AnthropicVersion(&'a str),
}

#[derive(Serialize)]
struct OutputConfig<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<&'a Value>,
}

#[derive(Serialize)]
struct Offered<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: Speaker,
    content: Vec<ContentPart<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    Text {
        text: Joined<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<Ephemeral>,
    },
    Image {
        source: Source<'a>,
    },
    Document {
        source: Source<'a>,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: Map<String, Value>,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Joined<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<Ephemeral>,
    },
    #[serde(untagged)]
    Native(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

impl<'a> From<Piece<'a>> for ContentPart<'a> {
    fn from(piece: Piece<'a>) -> Self {
        let source = |file: &'a Block| Source {
            media_type: file.name(),
            data: file.text().split_once(',').unwrap_or_default().1,
        };
        match piece {
            Piece::Text { text, is_marked } => {
                Self::Text { text, cache_control: is_marked.then_some(Ephemeral {}) }
            }
            Piece::Image(image) => Self::Image { source: source(image) },
            Piece::Pdf(pdf) => Self::Document { source: source(pdf) },
        }
    }
}

impl ContentPart<'_> {
    /// Asks for everything up to here to be cached.
    fn mark(&mut self) {
        if let Self::Text { cache_control, .. } | Self::ToolResult { cache_control, .. } = self {
            *cache_control = Some(Ephemeral {});
        }
    }
}

pub(super) fn write(
    http: &Http,
    model: &Model,
    request: &Request,
    out: &mut Vec<u8>,
) -> serde_json::Result<()> {
    let shaping = Shaping::of_anthropic(model, request);
    let format = shaping.enforced().and_then(|forms| forms.anthropic.as_ref());
    let (system, mut messages) = conversation(request, shaping.words());
    // With tools, the next turn sends all of this again.
    if !request.tools.is_empty() {
        messages.last_mut().and_then(|turn| turn.content.last_mut()).map(ContentPart::mark);
    }
    let effort = model.effort();
    let tools = request.tools.iter().map(|tool| Offered {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
    });
    let body = Body {
        heading: match model.provider {
            Provider::Vertex => Heading::AnthropicVersion("vertex-2023-10-16"),
            _ => Heading::Model(&http.model),
        },
        max_tokens: model.output_limit,
        system,
        messages,
        temperature: model.settings.temperature,
        output_config: (effort.is_some() || format.is_some())
            .then_some(OutputConfig { effort, format }),
        tools: tools.collect(),
        stream: http.streams,
    };
    serde_json::to_writer(out, &body)
}

/// The system prompt and the turns, with `words` after the first prompt. Messages of one side in a
/// row, such as tool results, are one turn.
fn conversation<'a>(
    request: &Request<'a>,
    mut words: &'a str,
) -> (Vec<ContentPart<'a>>, Vec<Turn<'a>>) {
    let marks = marks(request);
    let (mut system, mut turns) = (Vec::new(), Vec::<Turn>::new());
    for marked in Marked::all(request, &marks) {
        let (role, content) = match marked.message.speaker {
            Speaker::Assistant => (Speaker::Assistant, assistant_parts(marked)),
            Speaker::Tool => {
                let blocks = &marked.message.text.0;
                let tool_use_id = marked.message.tool_call_id.as_deref().unwrap_or_default();
                let content = Joined(blocks, if is_blank(blocks) { NOTHING } else { "" });
                (
                    Speaker::User,
                    vec![ContentPart::ToolResult { tool_use_id, content, cache_control: None }],
                )
            }
            role => {
                let ending = if role == Speaker::User { std::mem::take(&mut words) } else { "" };
                (role, marked.pieces(ending).into_iter().map(ContentPart::from).collect())
            }
        };
        match turns.last_mut() {
            _ if role == Speaker::System => system.extend(content),
            Some(turn) if turn.role == role => turn.content.extend(content),
            _ => turns.push(Turn { role, content }),
        }
    }
    (system, turns)
}

fn assistant_parts<'a>(marked: Marked<'a, '_>) -> Vec<ContentPart<'a>> {
    let message = marked.message;
    if let Some(Value::Array(parts)) = &message.native {
        return parts.iter().map(ContentPart::Native).collect();
    }
    let mut parts: Vec<ContentPart> =
        marked.pieces("").into_iter().map(ContentPart::from).collect();
    parts.extend(message.tool_calls.iter().map(|call| ContentPart::ToolUse {
        id: &call.id,
        name: &call.name,
        input: serde_json::from_str(&call.arguments).unwrap_or_default(),
    }));
    if parts.is_empty() {
        parts.push(ContentPart::Text { text: Joined(&[], NOTHING), cache_control: None });
    }
    parts
}

#[derive(Deserialize)]
struct Answer<'a> {
    model: Option<String>,
    content: Option<Vec<Value>>,
    stop_reason: Option<String>,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Billed {
    input_tokens: Count,
    output_tokens: Count,
    cache_read_input_tokens: Count,
    cache_creation_input_tokens: Count,
    cache_creation: Option<Details>,
    output_tokens_details: Option<Details>,
    speed: Value,
    inference_geo: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    ephemeral_1h_input_tokens: Count,
    thinking_tokens: Count,
}

/// `None` if `body` is no message at all.
pub(super) fn read(body: &str) -> Option<Result<Reply, Fault>> {
    let Answer { model, content, stop_reason, usage, error } = serde_json::from_str(body).ok()?;
    if let Some(error) = &error {
        return Some(Err(Fault::of_error(None, error)));
    }
    let is_message = content.is_some() || stop_reason.is_some() || usage.is_some();
    let said = is_message.then(|| said(content.unwrap_or_default()))?;
    Some(ended(stop_reason.as_deref(), said, |reply| complete(reply, model, usage)))
}

fn complete(mut reply: Reply, model: Option<String>, usage: Option<&RawValue>) -> Reply {
    let raw = usage.map(RawValue::get);
    let billed: Billed = raw.and_then(|raw| serde_json::from_str(raw).ok()).unwrap_or_default();
    reply.usage = Usage {
        input: billed.input_tokens.0,
        cache_read: billed.cache_read_input_tokens.0,
        cache_write: billed.cache_creation_input_tokens.0,
        output: billed.output_tokens.0,
        reasoning: billed.output_tokens_details.and_then(|details| details.thinking_tokens.0),
    };
    if reply.usage.prompt() == Some(Tokens(0)) {
        reply.usage = Usage::default();
    }
    let written_1h = billed.cache_creation.and_then(|split| split.ephemeral_1h_input_tokens.0);
    reply.invoice.cache_write_1h = written_1h.filter(|tokens| tokens.0 > 0);
    reply.invoice.raw_usage = raw.map(String::from);
    reply.model_reported = model.filter(|name| !name.is_empty());
    reply.invoice.terms = Terms::new(billed.speed.as_str(), billed.inference_geo.as_str());
    reply
}

fn said(parts: Vec<Value>) -> Said {
    let of_type = |kind: &'static str| parts.iter().filter(move |part| part["type"] == kind);
    let field = |part: &Value, name: &str| part[name].as_str().unwrap_or_default().to_owned();
    let tool_call = |part: &Value| ToolCall {
        id: field(part, "id"),
        name: field(part, "name"),
        arguments: part.get("input").unwrap_or(&json!({})).to_string(),
    };
    let text = of_type("text").filter_map(|part| part["text"].as_str()).collect();
    let tool_calls: Vec<_> = of_type("tool_use").map(tool_call).collect();
    // The API wants thinking back only within a run of tool calls.
    let has_thought = of_type("thinking").chain(of_type("redacted_thinking")).next().is_some();
    let native = (has_thought && !tool_calls.is_empty()).then(|| parts.into());
    Said { text, tool_calls, native, ..Said::default() }
}
