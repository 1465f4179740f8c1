//! OpenAI's Responses API.

use std::borrow::Cow;
use std::ops::Not;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::cache::{Mark, Options, gpt_version};
use super::chat::{arguments_of, sound_arguments};
use super::ending::ended;
use super::logprobs::align;
use super::parts::{Content, Joined, Marked, Piece};
use super::usage::complete;
use super::{PDF_NAME, Shaping};
use crate::Tokens;
use crate::model::fault::Fault;
use crate::model::http::Http;
use crate::model::{Message, Model, Outcome, Reply, Request, Said, Speaker, Tool, ToolCall};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    input: Vec<Item<'a>>,
    max_output_tokens: Tokens,
    /// Unless told otherwise, the vendor keeps every prompt for a month.
    store: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<Reasoning<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<Format<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Offered<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    include: Vec<&'a str>,
    #[serde(skip_serializing_if = "Not::not")]
    stream: bool,
    #[serde(flatten)]
    cache: Option<Options>,
}

#[derive(Serialize)]
struct Reasoning<'a> {
    effort: &'a str,
}

#[derive(Serialize)]
struct Format<'a> {
    format: &'a RawValue,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Offered<'a> {
    #[serde(flatten)]
    tool: &'a Tool,
    /// Left out, it would make every optional argument required.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: Speaker,
        content: Content<'a, ContentPart<'a>>,
    },
    FunctionCall {
        call_id: &'a str,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Joined<'a>,
    },
    #[serde(untagged)]
    Native(Cow<'a, Value>),
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum ContentPart<'a> {
    #[serde(rename = "input_text")]
    Text {
        text: Joined<'a>,
        #[serde(flatten)]
        mark: Mark,
    },
    #[serde(rename = "input_image")]
    Image { image_url: &'a str, detail: &'a str },
    #[serde(rename = "input_file")]
    File { filename: &'a str, file_data: &'a str },
}

pub(super) fn write(
    http: &Http,
    model: &Model,
    request: &Request,
    out: &mut Vec<u8>,
) -> serde_json::Result<()> {
    let shaping = Shaping::of_openai(http, model, request);
    let (marks, mut words) = (http.caching.marks(request), shaping.words());
    let part = |piece| match piece {
        Piece::Text { text, is_marked } => {
            ContentPart::Text { text, mark: Mark::new(http.caching, is_marked) }
        }
        Piece::Image(image) => ContentPart::Image { image_url: image.text(), detail: "auto" },
        Piece::Pdf(pdf) => ContentPart::File { filename: PDF_NAME, file_data: pdf.text() },
    };
    let mut input = Vec::with_capacity(request.messages.len());
    for marked in Marked::all(request, &marks) {
        let message = marked.message;
        match message.speaker {
            Speaker::Assistant => input.extend(assistant_items(message)),
            Speaker::Tool => input.push(Item::FunctionCallOutput {
                call_id: message.tool_call_id.as_deref().unwrap_or_default(),
                output: Joined(&message.text.0, ""),
            }),
            role => {
                let ending = if role == Speaker::User { std::mem::take(&mut words) } else { "" };
                input.push(Item::Message { role, content: marked.content(ending, part) });
            }
        }
    }
    let wants_logprobs = model.settings.logprobs == Some(true);
    // A model that cannot reason refuses to be asked for its reasoning.
    let goes_on_reasoning = !request.tools.is_empty()
        && gpt_version(model.real_name()).is_none_or(|version| version >= (5, 0));
    let include = [
        goes_on_reasoning.then_some("reasoning.encrypted_content"),
        wants_logprobs.then_some("message.output_text.logprobs"),
    ];
    let is_openai = http.endpoint.address.is_openai;
    let body = Body {
        model: &http.model,
        input,
        max_output_tokens: model.output_limit,
        store: false,
        temperature: model.settings.temperature,
        reasoning: model.effort().map(|effort| Reasoning { effort }),
        text: shaping
            .enforced()
            .map(|forms| Format { format: &forms.formats(is_openai).responses }),
        tools: request.tools.iter().map(|tool| Offered { tool, strict: false }).collect(),
        include: include.into_iter().flatten().collect(),
        stream: http.streams,
        cache: Options::new(http.caching, request, &marks),
    };
    serde_json::to_writer(out, &body)
}

/// An earlier reply as it came, with its reasoning and its phases, or else made from its text and calls.
fn assistant_items(message: &Message) -> Vec<Item<'_>> {
    if let Some(items) = message.native.as_ref().and_then(|native| native["output"].as_array()) {
        return items.iter().map(echoed).collect();
    }
    let content = Content::Plain(Joined(&message.text.0, ""));
    let says = message.tool_calls.is_empty() || message.text.bytes() > 0;
    let calls = message.tool_calls.iter().map(|call| Item::FunctionCall {
        call_id: &call.id,
        name: &call.name,
        arguments: sound_arguments(&call.arguments),
    });
    let text = says.then_some(Item::Message { role: Speaker::Assistant, content });
    text.into_iter().chain(calls).collect()
}

fn echoed(item: &Value) -> Item<'_> {
    let mut item = Cow::Borrowed(item);
    if item["arguments"].as_str().is_some_and(|written| written != sound_arguments(written)) {
        item.to_mut()["arguments"] = "{}".into();
    }
    Item::Native(item)
}

#[derive(Deserialize)]
struct Response<'a> {
    model: Option<String>,
    status: Option<String>,
    output: Option<Vec<Value>>,
    #[serde(default)]
    incomplete_details: Value,
    #[serde(default)]
    service_tier: Value,
    #[serde(borrow)]
    usage: Option<&'a RawValue>,
    error: Option<Value>,
}

/// `None` if `body` is no response at all.
pub(super) fn read(body: &str) -> Option<Result<Reply, Fault>> {
    let Response { model, status, output, incomplete_details, service_tier, usage, error } =
        serde_json::from_str(body).ok()?;
    let complete = |reply| complete(reply, model, &service_tier, usage);
    if let Some(error) = error {
        let billed = complete(Reply::saying(Outcome::Error, Said::default()));
        return Some(Err(Fault::of_error(None, &error).billed(billed)));
    }
    let items = output.or_else(|| status.is_some().then(Vec::new))?;
    let refusal: String = parts(&items).filter_map(|part| part["refusal"].as_str()).collect();
    Some(match refusal.is_empty() {
        true => {
            let reason = incomplete_details["reason"].as_str().or(status.as_deref());
            ended(reason, said(items), complete)
        }
        false => ended(Some("refusal"), refusal.into(), complete),
    })
}

/// The parts of the messages. Commentary is no part of an answer that follows it.
fn parts(items: &[Value]) -> impl Iterator<Item = &Value> {
    let messages = items.iter().filter(|item| item["type"] == "message");
    let is_aside = |message: &Value| message["phase"] == "commentary";
    let has_answer = !messages.clone().all(is_aside);
    let kept = messages.filter(move |message| !(has_answer && is_aside(message)));
    kept.filter_map(|message| message["content"].as_array()).flatten()
}

fn said(items: Vec<Value>) -> Said {
    let text: String = parts(&items).filter_map(|part| part["text"].as_str()).collect();
    let tokens = parts(&items).filter_map(|part| part["logprobs"].as_array()).flatten();
    let logprobs = align(&text, tokens);
    let field = |item: &Value, name: &str| item[name].as_str().unwrap_or_default().to_owned();
    let calls = items.iter().filter(|item| item["type"] == "function_call").map(|call| ToolCall {
        id: field(call, "call_id"),
        name: field(call, "name"),
        arguments: arguments_of(call),
    });
    let tool_calls: Vec<_> = calls.collect();
    // Nothing is stored at the vendor, so reasoning that is only an id could not be found again.
    let is_only_an_id = |item: &Value| {
        item["type"] == "reasoning"
            && item["encrypted_content"].is_null()
            && item["content"].as_array().is_none_or(Vec::is_empty)
    };
    let goes_back = !tool_calls.is_empty() && !items.iter().any(is_only_an_id);
    Said {
        text,
        tool_calls,
        logprobs,
        native: goes_back.then(|| json!({"output": items})),
        ..Said::default()
    }
}
