//! Anthropic's Messages API.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::{Count, Joined};
use crate::Tokens;
use crate::model::fault::Fault;
use crate::model::{Message, Model, Outcome, Reply, Request, Said, Speaker, ToolCall, Usage};
use crate::tokens::Block;

/// A shared block of this size may be shared with other prompts too, whatever follows it there.
const LARGE_BLOCK: Tokens = Tokens(1024);

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    max_tokens: Tokens,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Part<'a>>,
    messages: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_config: Option<OutputConfig<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Offered<'a>>,
    #[serde(flatten)]
    extra: Option<&'a Map<String, Value>>,
}

#[derive(Serialize)]
struct OutputConfig<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<&'a RawValue>,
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
    content: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text {
        text: Joined<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<Mark>,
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
        cache_control: Option<Mark>,
    },
    #[serde(untagged)]
    Native(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct Mark {}

impl<'a> Part<'a> {
    fn text(blocks: &'a [Block], more: &'a str) -> Self {
        Self::Text { text: Joined(blocks, more), cache_control: None }
    }

    /// Asks for everything up to here to be cached.
    fn mark(&mut self) {
        if let Self::Text { cache_control, .. } | Self::ToolResult { cache_control, .. } = self {
            *cache_control = Some(Mark {});
        }
    }
}

pub(super) fn write(model: &Model, request: &Request, out: &mut Vec<u8>) -> serde_json::Result<()> {
    let forms = request.schema.map(|schema| model.learned.schemas.of(schema));
    let format = forms.as_ref().and_then(|forms| forms.anthropic.as_deref());
    let format = format.filter(|_| model.settings.structured_output != Some(false));
    let (system, mut messages) = conversation(request);
    if let (Some(forms), None, Some(prompt)) = (&forms, format, messages.first_mut()) {
        prompt.content.push(Part::text(&[], &forms.words));
    }
    // With tools, the next turn sends all of this again.
    if !request.tools.is_empty() {
        messages.last_mut().and_then(|turn| turn.content.last_mut()).map(Part::mark);
    }
    let effort = model.effort();
    let tools = request.tools.iter().map(|tool| Offered {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
    });
    let body = Body {
        model: &model.name,
        max_tokens: model.output_limit,
        system,
        messages,
        temperature: model.settings.temperature,
        output_config: (effort.is_some() || format.is_some())
            .then_some(OutputConfig { effort, format }),
        tools: tools.collect(),
        extra: model.settings.extra_body.as_ref(),
    };
    serde_json::to_writer(out, &body)
}

/// The system prompt and the turns. Messages of one side in a row, such as tool results, are one turn.
fn conversation<'a>(request: &Request<'a>) -> (Vec<Part<'a>>, Vec<Turn<'a>>) {
    let marks = marks(request);
    let (mut system, mut turns) = (Vec::new(), Vec::<Turn>::new());
    let mut first_block = 0;
    for message in request.messages {
        let blocks = &message.text.0;
        let is_marked = |index: usize| marks.contains(&(first_block + index));
        let (role, content) = match message.speaker {
            Speaker::Assistant => (Speaker::Assistant, assistant_parts(message)),
            Speaker::Tool => {
                let tool_use_id = message.tool_call_id.as_deref().unwrap_or_default();
                let content = Joined(blocks, if is_blank(blocks) { "(nothing)" } else { "" });
                (
                    Speaker::User,
                    vec![Part::ToolResult { tool_use_id, content, cache_control: None }],
                )
            }
            speaker => (speaker, text_parts(blocks, is_marked)),
        };
        first_block += blocks.len();
        match turns.last_mut() {
            _ if role == Speaker::System => system.extend(content),
            Some(turn) if turn.role == role => turn.content.extend(content),
            _ => turns.push(Turn { role, content }),
        }
    }
    (system, turns)
}

/// The blocks after which the cache is marked: the last shared one, and the two largest before it.
/// That leaves one of the four marks that a request may have.
fn marks(request: &Request) -> Vec<usize> {
    let prefix: Vec<Tokens> = request.shared_prefix().map(Block::tokens).collect();
    let Some(last) = prefix.len().checked_sub(1) else { return Vec::new() };
    let mut marks: Vec<usize> = (0..last).filter(|index| prefix[*index] >= LARGE_BLOCK).collect();
    marks.sort_by_key(|index| std::cmp::Reverse(prefix[*index]));
    marks.truncate(2);
    marks.push(last);
    marks
}

fn is_blank(blocks: &[Block]) -> bool {
    blocks.iter().all(|block| block.text().trim_start().is_empty())
}

/// Cuts a text at its marks. The API takes no blank part, so white space stays with a neighbour.
fn text_parts(blocks: &[Block], is_marked: impl Fn(usize) -> bool) -> Vec<Part<'_>> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for index in (0..blocks.len()).filter(|index| is_marked(*index)) {
        let end = if is_blank(&blocks[index + 1..]) { blocks.len() } else { index + 1 };
        if !is_blank(&blocks[start..end]) {
            parts.push(Part::Text {
                text: Joined(&blocks[start..end], ""),
                cache_control: Some(Mark {}),
            });
            start = end;
        }
    }
    if !is_blank(&blocks[start..]) {
        parts.push(Part::text(&blocks[start..], ""));
    }
    parts
}

fn assistant_parts(message: &Message) -> Vec<Part<'_>> {
    if let Some(Value::Array(parts)) = &message.native {
        return parts.iter().map(Part::Native).collect();
    }
    let mut parts = text_parts(&message.text.0, |_| false);
    parts.extend(message.tool_calls.iter().map(|call| Part::ToolUse {
        id: &call.id,
        name: &call.name,
        input: serde_json::from_str(&call.arguments).unwrap_or_default(),
    }));
    if parts.is_empty() {
        parts.push(Part::text(&[], "(nothing)"));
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
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    ephemeral_1h_input_tokens: Count,
    thinking_tokens: Count,
}

/// `None` if `body` is no message at all.
pub(super) fn read(body: &str) -> Option<Result<Reply, Fault>> {
    let answer: Answer = serde_json::from_str(body).ok()?;
    if let Some(error) = &answer.error {
        return Some(Err(Fault::of_error(None, error)));
    }
    let outcome = match answer.stop_reason.as_deref() {
        Some("max_tokens" | "model_context_window_exceeded") => Outcome::CutOff,
        Some("refusal") => Outcome::Refused,
        None if answer.content.is_none() => return None,
        _ => Outcome::Ok,
    };
    let mut reply = Reply::saying(outcome, said(answer.content.unwrap_or_default()));
    let raw = answer.usage.map(RawValue::get);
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
    reply.cache_write_1h = written_1h.filter(|tokens| tokens.0 > 0);
    reply.raw_usage = raw.map(String::from);
    reply.model_reported = answer.model.filter(|name| !name.is_empty());
    Some(Ok(reply))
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
    Said { text, tool_calls, native }
}
