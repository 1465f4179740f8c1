//! Chat Completions.

use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::cache::{Caching, Ephemeral, Mark, Options};
use super::ending::ended;
use super::logprobs::align;
use super::parts::{Content, Joined, Marked, Piece};
use super::usage::complete;
use super::{PDF_NAME, Shaping};
use crate::Tokens;
use crate::model::fault::Fault;
use crate::model::http::Http;
use crate::model::{Model, Outcome, Reply, Request, Said, Speaker, Tool, ToolCall};
use crate::table::text_of;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<Sent<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<Tokens>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Offered<'a>>,
    #[serde(skip_serializing_if = "Not::not")]
    logprobs: bool,
    #[serde(skip_serializing_if = "Not::not")]
    stream: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stream_options: Option<Value>,
    /// Marks the end of the conversation, which the next turn sends again.
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
    #[serde(flatten)]
    cache: Option<Options>,
}

#[derive(Serialize)]
struct Sent<'a> {
    role: Speaker,
    content: Option<Content<'a, ContentPart<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ContentPart<'a> {
    Text {
        text: Joined<'a>,
        #[serde(flatten)]
        mark: Mark,
    },
    ImageUrl {
        image_url: Image<'a>,
    },
    File {
        file: File<'a>,
    },
}

#[derive(Serialize)]
struct Image<'a> {
    url: &'a str,
}

#[derive(Serialize)]
struct File<'a> {
    filename: &'a str,
    file_data: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Offered<'a> {
    function: &'a Tool,
}

pub(super) fn write(
    http: &Http,
    model: &Model,
    request: &Request,
    out: &mut Vec<u8>,
) -> serde_json::Result<()> {
    let shaping = Shaping::of_openai(http, model, request);
    let (marks, mut words) = (http.caching.marks(request), shaping.words());
    let messages = Marked::all(request, &marks).map(|marked| {
        let is_prompt = marked.message.speaker == Speaker::User;
        sent(marked, if is_prompt { std::mem::take(&mut words) } else { "" }, http.caching)
    });
    let is_openai = http.endpoint.address.is_openai;
    let goes_on = http.caching == Caching::Control && !request.tools.is_empty();
    let body = Body {
        model: &http.model,
        messages: messages.collect(),
        max_completion_tokens: is_openai.then_some(model.output_limit),
        max_tokens: (!is_openai).then_some(model.output_limit),
        temperature: model.settings.temperature,
        reasoning_effort: model.effort(),
        response_format: shaping.enforced().map(|forms| &*forms.formats(is_openai).chat),
        tools: request.tools.iter().map(|function| Offered { function }).collect(),
        logprobs: model.settings.logprobs == Some(true),
        stream: http.streams,
        stream_options: http.streams.then(|| json!({"include_usage": true})),
        cache_control: goes_on.then_some(Ephemeral {}),
        cache: Options::new(http.caching, request, &marks),
    };
    serde_json::to_writer(out, &body)
}

fn sent<'a>(marked: Marked<'a, '_>, ending: &'a str, caching: Caching) -> Sent<'a> {
    let message = marked.message;
    let native = |field: &str| message.native.as_ref()?.get(field).filter(|v| !v.is_null());
    let tool_call = |(index, call): (usize, &ToolCall)| {
        let function = json!({"name": call.name, "arguments": sound_arguments(&call.arguments)});
        let mut sent = json!({"id": call.id, "type": "function", "function": function});
        if let Some(extra) = native("extra_content").map(|all| &all[index]).filter(|e| !e.is_null())
        {
            sent["extra_content"] = extra.clone();
        }
        sent
    };
    let part = |piece| match piece {
        Piece::Text { text, is_marked } => {
            ContentPart::Text { text, mark: Mark::new(caching, is_marked) }
        }
        Piece::Image(image) => ContentPart::ImageUrl { image_url: Image { url: image.text() } },
        Piece::Pdf(pdf) => {
            ContentPart::File { file: File { filename: PDF_NAME, file_data: pdf.text() } }
        }
    };
    let only_calls = !message.tool_calls.is_empty() && message.text.bytes() == 0;
    Sent {
        role: message.speaker,
        content: (!only_calls).then(|| marked.content(ending, part)),
        tool_calls: message.tool_calls.iter().enumerate().map(tool_call).collect(),
        tool_call_id: message.tool_call_id.as_deref(),
        reasoning: native("reasoning"),
        reasoning_content: native("reasoning_content"),
        reasoning_details: native("reasoning_details"),
    }
}

/// Servers parse the history too, and would reject the whole request over broken arguments.
pub(super) fn sound_arguments(written: &str) -> &str {
    if serde_json::from_str::<&RawValue>(written).is_ok() { written } else { "{}" }
}

/// The arguments of a call as JSON text. Some servers give an object, or nothing.
pub(super) fn arguments_of(call: &Value) -> String {
    match &call["arguments"] {
        none if none.is_null() || none == "" => "{}".to_owned(),
        arguments => text_of(arguments),
    }
}

#[derive(Deserialize)]
struct Completion<'a> {
    model: Option<String>,
    choices: Option<Vec<Choice>>,
    #[serde(default)]
    service_tier: Value,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    message: Option<Answer>,
    finish_reason: Option<String>,
    logprobs: Value,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    /// Text, null, or a list of parts.
    content: Value,
    refusal: Option<String>,
    tool_calls: Option<Vec<Value>>,
    reasoning: Value,
    reasoning_content: Value,
    reasoning_details: Value,
}

/// `None` if `body` is no completion at all.
pub(super) fn read(body: &str) -> Option<Result<Reply, Fault>> {
    let Completion { model, choices, service_tier, usage, error } =
        serde_json::from_str(body).ok()?;
    let complete = |reply| complete(reply, model, &service_tier, usage);
    let mut choice = choices.into_iter().flatten().next();
    if let Some(error) = error.or_else(|| choice.as_mut()?.error.take()) {
        let billed = complete(Reply::saying(Outcome::Error, Said::default()));
        return Some(Err(Fault::of_error(None, &error).billed(billed)));
    }
    // What came with a bill is not bought again, though it says nothing.
    let Choice { message, finish_reason, logprobs, .. } =
        choice.or_else(|| usage.map(|_| Choice::default()))?;
    let mut answer = message.unwrap_or_default();
    Some(match answer.refusal.take().filter(|refusal| !refusal.is_empty()) {
        Some(refusal) => ended(Some("refusal"), refusal.into(), complete),
        None => ended(finish_reason.as_deref(), said(answer, &logprobs), complete),
    })
}

fn said(answer: Answer, logprobs: &Value) -> Said {
    let text = match answer.content {
        Value::String(text) => text,
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    let logprobs = logprobs["content"].as_array().map(|tokens| align(&text, tokens.iter()));
    let calls = answer.tool_calls.unwrap_or_default();
    let tool_call = |(index, call): (usize, &Value)| ToolCall {
        id: match call["id"].as_str() {
            Some(id) if !id.is_empty() => id.to_owned(),
            _ => format!("call_{}", index + 1),
        },
        name: call["function"]["name"].as_str().unwrap_or_default().to_owned(),
        arguments: arguments_of(&call["function"]),
    };
    // Reasoning models behind compatible servers need their thoughts back with the tools' results.
    let mut thoughts = Map::new();
    if !calls.is_empty() {
        let signatures: Vec<Value> =
            calls.iter().map(|call| call["extra_content"].clone()).collect();
        let is_signed = !signatures.iter().all(Value::is_null);
        let fields = [
            ("reasoning", answer.reasoning),
            ("reasoning_content", answer.reasoning_content),
            ("reasoning_details", answer.reasoning_details),
            ("extra_content", is_signed.then_some(signatures).into()),
        ];
        let given = fields.into_iter().filter(|(_, thought)| !thought.is_null());
        thoughts.extend(given.map(|(name, thought)| (name.to_owned(), thought)));
    }
    Said {
        text,
        tool_calls: calls.iter().enumerate().map(tool_call).collect(),
        logprobs: logprobs.unwrap_or_default(),
        native: (!thoughts.is_empty()).then(|| thoughts.into()),
        ..Said::default()
    }
}
